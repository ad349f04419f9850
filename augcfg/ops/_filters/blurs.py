"""Blurs. A window is `2 × radius + 1` pixels wide, so that any drawn radius gives an odd size."""

import math
from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Num, Nums, always, most_over_frames, require, settled
from augcfg._ir.primitives import Convolve, Median
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import NonNegative, Number, Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._filters import taps


class BoxBlur(Operator):
    """The mean of a window, with a `reflect_101` border, as OpenCV's `blur` and Albumentations' `Blur`."""

    examples = ({"radius": 3}, {"radius": {"uniform": [1, 4], "per": "frame"}}, {"radius": [0, 5]})

    op: Literal["box_blur"] = "box_blur"
    radius: Annotated[Value, Numeric(rank=1, lengths=(2, 3), integer=True, ge=0, le=255, shared_draw=True)] = 1
    """The window is `2 × radius + 1` wide: one value up to 255, or one an axis, outermost first."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        radii = draw.vector("radius", len(canvas.size))
        reaches = [settled(most_over_frames(radius)) for radius in radii]
        if all(always(radius == reach) for radius, reach in zip(radii, reaches, strict=True)):
            yield Convolve((tuple(map(_box, reaches, reaches)),), is_mean=True)
        else:
            yield Convolve((tuple(map(_box, radii, reaches)),))


def _box(radius: Num, reach: int) -> Nums:
    """A box window of this radius, zero-padded to the radius `reach`."""
    return tuple([(abs(x) <= radius) / (2 * radius + 1) for x in range(-reach, reach + 1)])


class MedianBlur(Operator):
    """The median of a window in each channel, with the edge repeated, as OpenCV's `medianBlur`.

    Every type keeps its precision, where Albumentations' `MedianBlur` takes floats through 8 bits. NaN counts as the
    largest value.
    """

    examples = ({"radius": 2}, {"radius": {"uniform": [1, 3], "per": "frame"}}, {"radius": [0, 2]})

    op: Literal["median_blur"] = "median_blur"
    radius: Annotated[Value, Numeric(rank=1, lengths=(2, 3), integer=True, ge=0, le=31, shared_draw=True)] = 1
    """The window is `2 × radius + 1` wide: one value up to 31, or one an axis, outermost first. It may hold 4096
    values, so in a volume an equal radius is at most 7."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        radius = draw.vector("radius", len(canvas.size))
        values = math.prod([2 * reach + 1 for reach in radius])
        require(values <= 4096, "radius {} makes a window of {} values, but the limit is 4096", radius, values)
        yield Median(radius)


class MotionBlur(Operator):
    """The mean along a line, with a `reflect_101` border, as Albumentations' `MotionBlur`.

    Its `allow_shifted` is `shift: {uniform: [-1, 1]}`. A volume is blurred slice by slice.
    """

    examples = (
        {"radius": 5, "angle": 30},
        {"radius": {"uniform": [1, 4], "per": "frame"}, "direction": 0.5, "shift": {"uniform": [-1, 1]}},
    )

    op: Literal["motion_blur"] = "motion_blur"
    radius: Annotated[Value, Numeric(integer=True, ge=0, le=127)] = 2
    """How far the line reaches each way, up to 127 pixels."""
    angle: Number = Uniform(0.0, 360.0)
    """Degrees, clockwise from the horizontal, as in Albumentations."""
    direction: Annotated[Value, Numeric(ge=-1, le=1)] = 0.0
    """Shortens one end: 1 keeps only the half ahead of a pixel, and -1 only the half behind it."""
    shift: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=-1, le=1)] = 0.0
    """Moves the line within its window by `[x, y]` times half the radius."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        values = draw.value("radius"), draw.value("angle"), draw.value("direction"), *draw.vector("shift", 2)
        yield taps.convolve_2d(taps.for_each_frame(draw, taps.line, *values), canvas)


class Defocus(Operator):
    """The mean over a disc, as a lens out of focus gives, with a `reflect_101` border.

    As Albumentations' `Defocus`, except that from a radius of 8 its window cuts the softened rim, which brightens the
    image by a percent or two. A volume is blurred slice by slice.
    """

    examples = ({"radius": 4}, {"radius": {"uniform": [1, 9], "per": "frame"}, "alias_blur": {"uniform": [0.1, 0.5]}})

    op: Literal["defocus"] = "defocus"
    radius: Annotated[Value, Numeric(integer=True, ge=0, le=63)] = 3
    """The disc's radius, up to 63 pixels."""
    alias_blur: NonNegative = 0.3
    """The sigma of a small Gaussian that softens the disc's rim; 0 leaves it hard."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        terms = taps.for_each_frame(draw, taps.disc, draw.value("radius"), draw.value("alias_blur"))
        yield taps.convolve_2d(terms, canvas)
