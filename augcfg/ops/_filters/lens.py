"""Faults of a lens, and blurs that move light across the picture. Masks, boxes and keypoints are left alone."""

import math
from typing import Annotated, Literal, cast

from augcfg._errors import InputError
from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.distortions import Radial, Ripple
from augcfg._ir.geometry import Border, Interpolation, Warp
from augcfg._ir.numbers import Key, Num, absolute, ceil, maximum, minimum, where
from augcfg._ir.primitives import ByChannel, Zooms
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import DrawnInterpolation, Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Per, Uniform, Value
from augcfg.ops._filters import taps
from augcfg.ops._filters.separable import gaussian_window

_RedAndBlue = Annotated[Value, Numeric(rank=1, lengths=(2,), ge=-100, le=100)]
MOST_COPIES = 128
_NODES_A_PIXEL = 4.0  # So that no two pixels share a node of a ripple.
_ENERGY_AT_A_NODE = 0.5  # The sum of the squares of a cubic B-spline's weights there.


def _in_place(canvas: Canvas, distortion: Radial | Ripple, interpolation: Interpolation) -> Warp:
    same = matrices.identity(len(canvas.size))
    return Warp(canvas.size, same, interpolation, Border("edge"), distortion, appearance_only=True)


class ChromaticAberration(Operator):
    """Gives edges coloured fringes that widen towards the corners, by taking red and blue through lenses of their own.

    In each, the pixel at an offset `d` from the centre shows the input at `d × (1 + k₁ r² + k₂ r⁴)`, with `r` in widths
    and heights. Green, any further channel, masks, boxes and keypoints are left alone. As Albumentations'
    `ChromaticAberration`, whose centre is half a pixel off the image's and which takes floats through 8 bits.
    """

    examples = (
        {"strength": [0.1, 0.15], "fringes": "red_blue"},
        {"strength": {"uniform": [-0.3, 0.3], "per": "frame"}, "corner_strength": 1, "interpolation": "cubic"},
    )

    op: Literal["chromatic_aberration"] = "chromatic_aberration"
    strength: _RedAndBlue = Uniform(-0.02, 0.02)
    """`k₁`: one value, or `[red, blue]`. A draw is made for each. A positive one shrinks that colour's picture."""
    corner_strength: _RedAndBlue = Uniform(-0.05, 0.05)
    """`k₂`, which acts mostly in the corners: one value, or `[red, blue]`. Each takes the sign of its `k₁`,
    unless that is 0."""
    fringes: Literal["green_purple", "red_blue", "either"] = "green_purple"
    """`green_purple` gives blue the sign of red, `red_blue` gives it the other sign, and `either` leaves it its own."""
    interpolation: DrawnInterpolation = "linear"
    """The sampling filter."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        if canvas.channels < 3:
            raise InputError(f"it needs channels for red, green and blue, but the image has {canvas.channels}")
        if canvas.nodata is not None and canvas.nodata_by_pixel:
            raise InputError("it would make pixels that are missing in one colour alone; leave out input.nodata")
        canvas.require_pixels()
        (height, width), interpolation = canvas.size[-2:], draw.value("interpolation")
        strengths, corners = draw.vector("strength", 2), draw.vector("corner_strength", 2)
        red, blue = [where(where(k1 == 0, k2, k1) < 0, -1.0, 1.0) for k1, k2 in zip(strengths, corners, strict=True)]
        signs = red, {"green_purple": red, "red_blue": -red, "either": blue}[self.fringes]

        def lens(sign: Num, k1: Num, k2: Num) -> tuple[Warp]:
            radial = Radial(canvas.centre[:2], (1 / width, 1 / height), sign * absolute(k1), sign * absolute(k2))
            return (_in_place(canvas, radial, interpolation),)

        first, third = list(map(lens, signs, strengths, corners))[:: -1 if canvas.bgr else 1]
        yield ByChannel((first, (), third, *[()] * (canvas.channels - 3)))


class ZoomBlur(Operator):
    """Streaks the picture away from a centre, as zooming during the exposure does.

    The result is the mean of the image and of its copies enlarged by `1`, `1 + step`, `1 + 2 × step`, and so on below
    `zoom`. Masks, boxes and keypoints are left alone. As Albumentations' `ZoomBlur`, which rounds each copy's size to
    whole pixels. A volume is blurred slice by slice.
    """

    examples = (
        {"zoom": 1.2, "step": 0.01},
        {"zoom": {"uniform": [1, 3], "per": "frame"}, "step": 0.3, "center": {"uniform": [0, 1]}},
    )

    op: Literal["zoom_blur"] = "zoom_blur"
    zoom: Annotated[Value, Numeric(ge=1, le=100)] = Uniform(1.0, 1.31)
    """The enlargement at the end of the exposure. 1 changes nothing."""
    step: Annotated[Value, Numeric(ge=0, le=100)] = 0.02
    """The enlargement from one copy to the next. A smaller step is smoother and slower. It is widened if there would
    be over 128 copies."""
    center: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=0, le=1)] = 0.5
    """`[x, y]`, in fractions of the size."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        (height, width), (x, y), span = canvas.size[-2:], draw.vector("center", 2), draw.value("zoom") - 1
        step = maximum(maximum(draw.value("step"), span / MOST_COPIES), 1e-9)
        # The margin keeps a `zoom` that is a whole number of steps from counting as more.
        yield Zooms((x * width, y * height), step, minimum(ceil(span / step - 1e-9), MOST_COPIES))


class GlassBlur(Operator):
    """Frosted glass: blurs the image, replaces each pixel with a random one nearby, and blurs it again.

    Masks, boxes and keypoints are left alone. As Albumentations' `GlassBlur`, whose pixels move by the sum of several
    uniform steps, and stay still along the edges. Each slice of a volume has moves of its own.
    """

    examples = (
        {"displacement": 2},
        {"sigma": {"uniform": [0.3, 1.5], "per": "frame"}, "displacement": {"uniform": [1, 4]}, "field_per": "frame"},
    )

    op: Literal["glass_blur"] = "glass_blur"
    sigma: Annotated[Value, Numeric(ge=0, le=100)] = 0.7
    """The standard deviation of each Gaussian blur, in pixels. 0 does not blur."""
    displacement: Annotated[Value, Numeric(ge=0, le=1000)] = 3.0
    """The standard deviation of the moves on each axis, in pixels."""
    field_per: Per = "sample"
    """Whether a clip keeps one pattern of moves, or each frame gets a new one."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        ndim, window = len(canvas.size), gaussian_window(draw.value("sigma"), 0)
        amplitude = draw.value("displacement") * math.sqrt(3 / _ENERGY_AT_A_NODE**ndim)
        key = cast(Key, draw.integer("field", 0, 2**32 - 1, self.field_per == "frame"))
        frost = Ripple(key, (_NODES_A_PIXEL,) * ndim, (0.0,) * ndim, (amplitude, amplitude, 0.0)[:ndim], False)
        blur = [taps.convolve_2d(((window, window),), canvas)] * (len(window) > 1)
        yield from blur
        yield _in_place(canvas, frost, "nearest")
        yield from blur
