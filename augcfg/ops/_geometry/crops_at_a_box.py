"""Crops that are placed by one box."""

from functools import partial
from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import MAX_COORDINATE, Move
from augcfg._ir.numbers import Num, Nums, ceil, clip, floor, maximum, minimum, require, rint
from augcfg._ir.target_view import TargetView
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric, Size
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._geometry.borders import WindowOperator
from augcfg.ops._geometry.resize_and_pad import spatial_size

_Box = Annotated[Value, Numeric(rank=1, lengths=(4,), ge=-MAX_COORDINATE, le=MAX_COORDINATE, per_frame=False)]
_NO_AREA = "box is {}, which has no area inside the input of size {}; give [left, top, right, bottom] in pixels"


class BoxAwareCrop(WindowOperator):
    """A window of a given size on a random one of the `boxes`, as Albumentations' `AtLeastOneBBoxRandomCrop`.

    On an axis where the window is too small for the part of the box that it must hold, it lies inside the box. With no
    boxes, every position is equally likely. All frames of a clip share one window.
    """

    examples = ({"size": [24, 32]}, {"size": [20, 70], "erosion_rate": 0.5, "out_of_bounds_policy": "pad"})

    op: Literal["box_aware_crop"] = "box_aware_crop"
    size: Size
    """`[height, width]` or `[depth, height, width]`."""
    erosion_rate: Annotated[Value, Numeric(ge=0, le=1, per_frame=False)] = 0.0
    """The share of each of the box's sides that may be cut off. Even at 1, a pixel of the box is left."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        size, ndim, start = spatial_size(draw, canvas, "size"), len(canvas.size), []
        corners, erosion = _random_box(draw, ndim), draw.value("erosion_rate")
        for axis, (name, extent, limit) in enumerate(zip("zyx"[-ndim:], size, canvas.size, strict=True)):
            first, last = minimum(limit - extent, 0), maximum(limit - extent, 0)
            if corners:
                low, high = corners[ndim - 1 - axis], corners[-1 - axis]
                held = maximum((high - low) * (1 - erosion), minimum(high - low, 1))
                ends = clip(ceil(low + held - extent), first, last), clip(floor(high - held), first, last)
                first, last = minimum(*ends), maximum(*ends)
            start.append(draw.integer(name, first, last))
        yield self.window(draw, canvas, tuple(start), size)


class NearBoxCrop(Operator):
    """Crops to a box whose edges each move in or out at random, as Albumentations' `RandomCropNearBBox`.

    The window is cut to the input, and keeps at least a pixel. All frames of a clip share one window.
    """

    examples = ({"box": [8, 6, 40, 30]}, {"max_shift": [0.1, 0.4]})

    op: Literal["near_box_crop"] = "near_box_crop"
    box: _Box | None = None
    """`[left, top, right, bottom]` in this step's pixels, often as `{arg: name}`. By default it is a random one of the
    `boxes`, or with none the whole image."""
    max_shift: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=0, le=1000, per_frame=False)] = 0.3
    """The farthest that an edge moves, in fractions of the box's width and height: one value, or `[x, y]`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        (*depth, height, width), ndim = canvas.size, len(canvas.size)
        if self.box is None:
            corners = _random_box(draw, ndim)
            left, top, right, bottom = (*corners[:2], *corners[ndim : ndim + 2]) or (0, 0, width, height)
        else:
            left, top, right, bottom = box = draw.vector("box", 4, "edge")
            shown = (minimum(right, width) > maximum(left, 0)) & (minimum(bottom, height) > maximum(top, 0))
            require(shown, _NO_AREA, list(box), canvas.size)
        x_shift, y_shift = draw.vector("max_shift", 2)
        y, rows = _jittered(draw, "y", top, bottom, y_shift, height)
        x, columns = _jittered(draw, "x", left, right, x_shift, width)
        yield Move.window((*[0] * len(depth), y, x), (*depth, rows, columns))


def _jittered(draw: Draws, axis: str, low: Num, high: Num, shift: Num, limit: Num) -> tuple[Num, Num]:
    """The start and the extent of an interval whose ends have each moved at random."""
    reach = rint((high - low) * shift)
    start = clip(floor(low) + draw.integer(f"{axis} start", -reach, reach), 0, limit - 1)
    return start, clip(ceil(high) + draw.integer(f"{axis} end", -reach, reach), start + 1, limit) - start


def _random_box(draw: Draws, ndim: int) -> Nums:
    """The low `x, y(, z)` of one of the boxes and then its high, or `()` if there is none."""
    return draw.observe("box", 2 * ndim, partial(_box_at, draw.unit("box")))


def _box_at(unit: Num, targets: TargetView) -> Nums:
    boxes = targets.boxes()
    return tuple(boxes[int(unit * len(boxes))].tolist()) if len(boxes) else ()
