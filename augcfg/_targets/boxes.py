"""Bounding boxes: their formats, and their way through the geometry as polygons."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from augcfg._config.targets import BoxesOptions
from augcfg._core import coordinates
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array, DType, Nums
from augcfg._core.values import LARGEST
from augcfg._targets import polygons
from augcfg._targets.numeric import check_frames, read_numbers
from augcfg._targets.routes import Route

_CORNERS, _SIZED, _CENTRED = range(3)
# For each format: what its columns are, and whether they are fractions of the image's size.
_FORMATS = {
    "xyxy": (_CORNERS, False),
    "pascal_voc": (_CORNERS, False),
    "xyxy_normalized": (_CORNERS, True),
    "xywh": (_SIZED, False),
    "coco": (_SIZED, False),
    "cxcywh": (_CENTRED, False),
    "yolo": (_CENTRED, True),
}
_ROUNDING = 1e-9
"""An area or a share that is out by less than this is out by rounding."""


@dataclass(slots=True)
class Boxes:
    corners: Array
    """`([F,] N, 4)`, `xyxy` in pixels."""
    dtype: DType
    options: BoxesOptions

    @staticmethod
    def read(value: Any, name: str, options: BoxesOptions, size: Nums, frames: int | None) -> "Boxes":
        given, dtype = read_numbers(value, name)
        leading = () if frames is None else (frames,)
        if given.shape in ((0,), (*leading, 0), (0, 4)):
            given = given.reshape(*leading, 0, 4)
        if given.ndim != len(leading) + 2 or given.shape[-1] != 4:
            extra = "; pass classes and scores as labels" if given.ndim > 1 and given.shape[-1] > 4 else ""
            raise InputError(f"{name} has shape {given.shape}, but must be ({'F, ' * len(leading)}N, 4){extra}")
        check_frames(name, given.shape, frames)
        _check_rows(np.abs(given) <= LARGEST, given, name, "which is not finite")
        corners = _to_corners(given, options.format, size)
        problem = f"which is inside out in the format {options.format}; set targets.{name}.format if it is in another"
        _check_rows(corners[..., 2:] >= corners[..., :2], given, name, problem)
        return Boxes(corners, dtype, options)

    def moved(self, route: Route) -> tuple[Array, Array]:
        """The corners at the route's end, and the share of each box that is left."""
        if route.frames is None:
            return _follow(self.corners, route)
        parts = [_follow(self.corners[frames].reshape(-1, 4), part) for frames, part in route.parts()]
        corners, share = map(np.concatenate, zip(*parts, strict=True))
        shape = len(route.frames), self.corners.shape[1]
        return corners.reshape(*shape, 4), share.reshape(shape)

    def follow(self, route: Route) -> tuple[Array, Array]:
        """The corners at the route's end, and which boxes are kept. The minimums do not apply to predictions."""
        corners, share = self.moved(route)
        left = share > 0
        if not route.is_backwards and (self.options.min_area or self.options.min_visibility):
            area = (corners[..., 2] - corners[..., 0]) * (corners[..., 3] - corners[..., 1])
            left &= area >= self.options.min_area * (1 - _ROUNDING)
            left &= share >= self.options.min_visibility - _ROUNDING
        return corners, left

    def written(self, corners: Array, size: Nums) -> Array:
        """Corners on an image of this size, in the format and type given."""
        columns, fractions = _FORMATS[self.options.format]
        if columns != _CORNERS:
            low, high = corners[..., :2], corners[..., 2:]
            corners = np.concatenate([low if columns == _SIZED else (low + high) / 2, high - low], -1)
        return (corners / np.maximum(size[::-1] * 2, 1) if fractions else corners).astype(self.dtype, order="C")


def _check_rows(good: Array, given: Array, name: str, problem: str) -> None:
    if not good.all():
        *frame, row = place = np.argwhere(~good)[0, :-1].tolist()
        where = f"row {row}" + "".join(f" of frame {number}" for number in frame)
        raise InputError(f"{name}: {where} is {given[tuple(place)].tolist()}, {problem}")


def _to_corners(given: Array, format: str, size: Nums) -> Array:
    columns, fractions = _FORMATS[format]
    if fractions:
        given = given * (size[::-1] * 2)
    if columns == _CORNERS:
        return given
    first, extent = given[..., :2], given[..., 2:]
    return np.concatenate(
        [first, first + extent] if columns == _SIZED else [first - extent / 2, first + extent / 2], -1
    )


def _follow(corners: Array, route: Route) -> tuple[Array, Array]:
    """The boxes that enclose what is left of these, and the share of each one's area that is."""
    if not len(corners):
        return corners, np.empty(0)
    x, y = _clamped(corners[:, [0, 2, 2, 0]], corners[:, [1, 1, 3, 3]], route.size)
    share, upright = np.ones(len(corners)), True
    for leg in route.legs:
        straight = coordinates.keeps_lines(leg.primitive)
        upright = upright and coordinates.keeps_axes(leg.primitive)
        x, y = leg.move(x, y) if straight else leg.move(*polygons.subdivide(x, y))
        if not upright:
            x, y = polygons.without_lost(x, y)
        if min(x.min(), y.min(), leg.size[1] - x.max(), leg.size[0] - y.max()) < 0:
            before = polygons.area(x, y)
            x, y = _clamped(x, y, leg.size) if upright else polygons.cut(x, y, leg.size)
            share *= polygons.area(x, y) / np.where(before > 0, before, 1)
    enclosing = np.stack([x.min(1), y.min(1), x.max(1), y.max(1)], 1)
    return enclosing, np.where(polygons.area(x, y) > _ROUNDING, share, 0)


def _clamped(x: Array, y: Array, size: Nums) -> tuple[Array, Array]:
    """Cuts upright rectangles."""
    return np.minimum(np.maximum(x, 0), size[1]), np.minimum(np.maximum(y, 0), size[0])
