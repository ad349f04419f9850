"""The crop of top-down pose estimation: one warp from around a person's box, or around half of the body."""

from functools import partial
from statistics import NormalDist
from typing import Annotated, Literal

from pydantic import Field

from augcfg._errors import InputError
from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array, Num, Nums, concrete, maximum, normal_quantile, where
from augcfg._ir.target_view import TargetView
from augcfg._model.base import Lowering
from augcfg._model.numeric import FlatSize, Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._geometry.borders import WarpOperator
from augcfg.ops._geometry.crops import Bounds

_Chance = Annotated[Value, Numeric(ge=0, le=1, per_frame=False)]
_Margin = Annotated[Value, Numeric(gt=0, le=1e6, per_frame=False)]
_Points = tuple[Annotated[int, Field(ge=0, le=2**30)], ...]
_Count = Annotated[int, Field(ge=1)]
_TAIL = NormalDist().cdf(-1)


class BoxCrop(WarpOperator):
    """Warps the surroundings of one of the `boxes` to a given size, sampling once, as mmpose's top-down pipeline.

    The box is grown by `margin`, or replaced by the bounds of half of the body's visible `keypoints`. It is then
    shifted, scaled and turned, each by a unit normal draw truncated to ±1, and widened to the shape of `size`. By
    default nothing is random, as for evaluation. With no box it takes the whole image. A clip's frames share a window.
    """

    examples = (
        {"size": [96, 72], "scale": [0.5, 1.5], "max_angle": 80, "max_shift": 0.16, "half_body_prob": 0.3},
        {"size": [24, 32], "margin": 1, "out_of_bounds_policy": "edge"},
    )

    op: Literal["box_crop"] = "box_crop"
    size: FlatSize
    """The output's `[height, width]`."""
    instance: Annotated[Value, Numeric(integer=True, ge=0, per_frame=False)] | None = None
    """Which of the boxes that are left, from 0; by default a random one. A call with other targets than the image,
    but not that box, is an error."""
    margin: _Margin = 1.25
    """Multiplies the box's sides."""
    scale: Bounds = (1.0, 1.0)
    """Bounds on a further factor for both sides. Over 1 shows more."""
    max_shift: Annotated[Value, Numeric(ge=0, le=1e6, per_frame=False)] = 0.0
    """The farthest that the centre moves on each axis, in fractions of the side with its margin."""
    shift_prob: _Chance = 1.0
    """The chance of a shift."""
    max_angle: Annotated[Value, Numeric(ge=0, le=180, per_frame=False)] = 0.0
    """The largest turn either way, in degrees."""
    angle_prob: _Chance = 1.0
    """The chance of a turn."""
    half_body_prob: _Chance = 0.0
    """The chance of showing half of the body, centred on the mean of its visible points."""
    upper_prob: _Chance = 0.7
    """The chance of the upper half, if both have enough visible points."""
    half_body_margin: _Margin = 1.5
    """Multiplies the extent of the half's points."""
    upper_body: _Points = tuple(range(11))
    """The keypoints of the upper half. The default is COCO's."""
    lower_body: _Points = tuple(range(11, 17))
    """The keypoints of the lower half."""
    min_points: tuple[_Count, _Count, _Count] = (9, 2, 3)
    """How many points must be visible for half-body: in all, in the upper half, and in the lower."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_flat()
        whole = *canvas.centre, *[extent * draw.value("margin") for extent in canvas.size[::-1]]
        x, y, width, height = draw.observe("window", 4, partial(self._window, draw)) or whole
        shift = where(draw.happens("shifts", draw.value("shift_prob")), draw.value("max_shift"), 0.0)
        centre = x + _truncated(draw, "x") * shift * width, y + _truncated(draw, "y") * shift * height
        turn = where(draw.happens("turns", draw.value("angle_prob")), draw.value("max_angle"), 0.0)
        (least, most), (rows, columns) = self.scale, draw.vector("size", 2)
        factor = (most + least + _truncated(draw, "scale") * (most - least)) / 2
        step = maximum(width / columns, height / rows) * factor
        linear = [[entry * step for entry in row] for row in matrices.rotation(_truncated(draw, "angle") * turn)]
        yield self.warp(draw, canvas, matrices.about(linear, (columns / 2, rows / 2), centre), (rows, columns))

    def _window(self, draw: Draws, targets: TargetView) -> Nums:
        """The centre's `x` and `y`, and the width and height with their margin; `()` if there is no box."""
        boxes = targets.boxes()
        row = concrete(draw.integer("box", 0, len(boxes) - 1) if self.instance is None else draw.value("instance"))
        if row >= len(boxes):
            if self.instance is None:
                return ()
            raise InputError(
                f"instance is {row}, counted from 0, but {len(boxes)} boxes have any area in the image here; pass "
                "that box in boxes, or set instance to null for any box or else the whole image"
            )
        if self.half_body_prob != 0 and (keypoints := targets.keypoints()) is not None and keypoints.size:
            points = keypoints[row * len(keypoints) // len(boxes)]  # Points of no instance serve all a frame's boxes.
            half = self._half(points, draw.happens("upper", draw.value("upper_prob")))
            halves = draw.happens("half", draw.value("half_body_prob"))
            if halves and len(half) and (extent := half.max(0) - half.min(0)).any():
                return *half.mean(0), *extent * draw.value("half_body_margin")
        low, high = boxes[row].reshape(2, 2)
        return *(low + high) / 2, *(high - low) * draw.value("margin")

    def _half(self, points: Array, prefers_upper: Num) -> Array:
        """The `x, y` of one half's visible points. There are none if too few are visible."""
        if (last := max((*self.upper_body, *self.lower_body), default=-1)) >= len(points):
            raise InputError(
                f"keypoints has {len(points)} points, but upper_body and lower_body name point {last}, from 0; list "
                "your skeleton's halves, or set half_body_prob to 0"
            )
        halves = [points[list(half)] for half in (self.upper_body, self.lower_body)]
        visible = [half[half[:, 2] > 0, :2] for half in halves]
        enough = [half for half, least in zip(visible, self.min_points[1:], strict=True) if len(half) >= least]
        if not enough or points[:, 2].sum() < self.min_points[0]:
            return points[:0, :2]
        return enough[0 if prefers_upper else -1]


def _truncated(draw: Draws, name: str) -> Num:
    """A draw from the part of the unit normal distribution between -1 and 1."""
    return normal_quantile(_TAIL + draw.unit(name) * (1 - 2 * _TAIL))
