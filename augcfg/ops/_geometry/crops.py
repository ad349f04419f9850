"""Windows on the input."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Interpolation, Move, Resize
from augcfg._ir.numbers import (
    Condition,
    Num,
    Nums,
    absolute,
    ceil,
    exp,
    floor,
    maximum,
    minimum,
    plain,
    rint,
    round_away,
    sqrt,
    to_float32,
    where,
)
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import ASCENDING, FlatSize, Numeric, Size
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._geometry.borders import WindowOperator
from augcfg.ops._geometry.resize_and_pad import spatial_size

_Position = Annotated[Value, Numeric(ge=0, le=1)]
_Bound = Annotated[float, Field(gt=0, le=1e6)]
_Bounds = Annotated[tuple[_Bound, _Bound], ASCENDING]
_CORNER = "z", "y", "x"
_AREAS, _RATIOS = ([f"{name} {attempt}" for attempt in range(10)] for name in ("area", "ratio"))


class Crop(WindowOperator):
    """A window of a given size at a relative position, as DALI's `crop`.

    The anchor is `pos × (extent − crop)`, which is negative when the window is larger than the input.
    """

    examples = (
        {"crop": [24, 32], "crop_pos_x": {"uniform": [0, 1]}},
        {"crop": [20, 70], "out_of_bounds_policy": "pad", "fill_values": 9},
        {"crop": [90, 16], "crop_pos_y": {"uniform": [0, 1], "per": "frame"}, "out_of_bounds_policy": "reflect"},
    )

    op: Literal["crop"] = "crop"
    crop: Size
    """`[height, width]` or `[depth, height, width]`."""
    crop_pos_x: _Position = 0.5
    """0 is the left edge and 1 the right."""
    crop_pos_y: _Position = 0.5
    """0 is the top and 1 the bottom."""
    crop_pos_z: _Position = 0.5
    """0 is the front of a volume and 1 the back."""
    rounding: Literal["round", "truncate"] = "round"
    """How the anchor becomes whole: halves away from zero, or toward zero."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        size, start = spatial_size(draw, canvas, "crop"), []
        for axis, extent, limit in zip(_CORNER[-len(size) :], size, canvas.size, strict=True):
            anchor = to_float32(draw.value(f"crop_pos_{axis}")) * (limit - extent)
            start.append(
                round_away(anchor) if self.rounding == "round" else where(anchor < 0, ceil(anchor), floor(anchor))
            )
        yield self.window(draw, canvas, tuple(start), size)


class RandomCrop(WindowOperator):
    """A window of a given size. Every whole-pixel position is equally likely, and it holds over a clip.

    Under a policy that allows it, a window larger than the input holds the input at a random place.
    """

    examples = ({"size": [24, 32]}, {"size": [20, 70], "out_of_bounds_policy": "edge"})

    op: Literal["random_crop"] = "random_crop"
    size: Size
    """`[height, width]` or `[depth, height, width]`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        size, start = spatial_size(draw, canvas, "size"), []
        for axis, extent, limit in zip(_CORNER[-len(size) :], size, canvas.size, strict=True):
            room = limit - extent
            start.append(draw.integer(axis, 0, absolute(room)) + room * (room < 0))
        yield self.window(draw, canvas, tuple(start), size)


class RandomResizedCrop(Operator):
    """A window of random area and aspect ratio, resized to a given size.

    Windows follow torchvision's distribution: ten tries, then the largest centred window within `ratio`.
    """

    examples = (
        {"size": [64, 64]},
        {"size": [24, 24]},
        {"size": [70, 60], "scale": [0.3, 0.6], "interpolation": "cubic"},
    )

    op: Literal["random_resized_crop"] = "random_resized_crop"
    size: FlatSize
    """The output's `[height, width]`."""
    scale: _Bounds = (0.08, 1.0)
    """Bounds on the window's share of the input's area."""
    ratio: _Bounds = (3 / 4, 4 / 3)
    """Bounds on the window's width over its height."""
    interpolation: Interpolation = "linear"
    """The resampling filter."""
    antialias: bool = True
    """Whether the filter widens when shrinking."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_flat()
        canvas.require_pixels()
        size, found = self._draw_size(draw, *canvas.size)
        start = tuple(
            where(found, draw.integer(axis, 0, limit - extent), (limit - extent) // 2)
            for axis, extent, limit in zip("yx", size, canvas.size, strict=True)
        )
        yield Move.window(start, size)
        yield Resize.between(size, draw.vector("size", 2), self.interpolation, self.antialias)

    def _draw_size(self, draw: Draws, height: Num, width: Num) -> tuple[Nums, Condition]:
        """The first attempt that fits, or else the largest window of an allowed ratio."""
        if draw.context.is_group:  # All the attempts at once cost arrays less than a few in turn.
            heights, widths, fitting = plain(self._attempt(draw.units(_AREAS), draw.units(_RATIOS), height, width))
            first = np.arange(len(fitting))[:, None], fitting.argmax(1, keepdims=True)
            h, w, fits = heights[first], widths[first], fitting[first]
        else:
            h, w, fits = 0, 0, False
            for area_name, ratio_name in zip(_AREAS, _RATIOS, strict=True):
                attempt = self._attempt(draw.unit(area_name), draw.unit(ratio_name), height, width)
                h, w, fits = where(fits, h, attempt[0]), where(fits, w, attempt[1]), fits | attempt[2]
                if fits is True:  # A tape makes all ten attempts, and so serves every sample.
                    return (h, w), True
        rows = maximum(minimum(height, rint(width / self.ratio[0])), 1)
        columns = maximum(minimum(width, rint(height * self.ratio[1])), 1)
        return (where(fits, h, rows), where(fits, w, columns)), fits

    def _attempt(self, for_area: Num, for_ratio: Num, height: Num, width: Num) -> tuple[Num, Num, Condition]:
        (least, most), (narrowest, widest) = self.scale, self.ratio
        area = height * width * (least + for_area * (most - least))
        ratio = narrowest * exp(for_ratio * math.log(widest / narrowest))
        h, w = rint(sqrt(area / ratio)), rint(sqrt(area * ratio))
        return h, w, (h > 0) & (h <= height) & (w > 0) & (w <= width)
