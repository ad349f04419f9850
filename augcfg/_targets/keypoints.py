"""Keypoints: where they go, which stay in view, and which swap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from augcfg._config.targets import KeypointsOptions
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array, DType, Nums
from augcfg._targets.numeric import check_frames, read_numbers
from augcfg._targets.routes import Route

_NUDGE = 1e-6
"""A point on a pixel's edge is in view if that pixel is, so a twin this far inside the pixel is what is tested."""


@dataclass(slots=True)
class Keypoints:
    rows: Array
    """`([F,] [N,] K, 2+)`, as given."""
    dtype: DType
    options: KeypointsOptions
    instances: int | None
    """`N`, where there is such an axis."""

    @staticmethod
    def read(value: Any, name: str, options: KeypointsOptions, frames: int | None) -> "Keypoints":
        rows, dtype = read_numbers(value, name)
        leading, column = () if frames is None else (frames,), options.visibility_column
        if rows.shape in ((0,), (*leading, 0)):
            rows = rows.reshape(*leading, 0, 2 if column is None else column + 1)
        if rows.ndim - len(leading) not in (2, 3) or rows.shape[-1] < 2:
            lead = "F, " * len(leading)
            raise InputError(f"{name} has shape {rows.shape}, but must be ({lead}K, 2+) or ({lead}N, K, 2+)")
        check_frames(name, rows.shape, frames)
        if rows.size and column is not None and column >= rows.shape[-1]:
            raise InputError(f"{name} has {rows.shape[-1]} columns, but its visibility_column is {column}, from 0")
        if rows.size and (last := max(map(max, options.flip_pairs), default=0)) >= rows.shape[-2]:
            raise InputError(f"{name} has {rows.shape[-2]} points, but its flip_pairs name point {last}, from 0")
        return Keypoints(rows, dtype, options, rows.shape[-3] if rows.ndim - len(leading) == 3 else None)

    def follow(self, route: Route) -> tuple[Array, Array]:
        """The rows at the route's end, and which are in view."""
        with np.errstate(all="ignore"):  # NaN and infinity are common marks of a missing point.
            if route.frames is None:
                rows, visible = self._follow(self.rows.copy(), route)
            else:
                parts = [self._follow(self.rows[frames], part) for frames, part in route.parts()]
                rows, visible = map(np.concatenate, zip(*parts, strict=True))
            return rows.astype(self.dtype, order="C"), visible.copy()

    def _follow(self, rows: Array, route: Route) -> tuple[Array, Array]:
        if not rows.size:
            return rows, np.zeros(rows.shape[:-1], bool)
        shift, column = 0.5 * (self.options.coordinates == "index"), self.options.visibility_column
        x, y = rows[..., 0] + shift, rows[..., 1] + shift
        visible = _inside(x, y, route.size)
        height, width = route.size
        x, y = (np.stack([v, np.minimum(v + _NUDGE, extent - _NUDGE)]) for v, extent in ((x, width), (y, height)))
        for leg in route.legs:
            x, y = leg.move(x, y)
            visible &= _inside(x[1], y[1], leg.size)
        moved = np.stack([x[0], y[0]], -1) - shift
        if column is not None:
            unlabelled = rows[..., column] == 0
            moved[unlabelled & ~rows[..., :2].any(-1)] = 0  # COCO's placeholder.
            visible &= ~unlabelled
            rows[~visible, column] = 0
        rows[..., :2] = moved
        if not (self.options.flip_pairs and route.mirrors):
            return rows, visible
        order, pairs = np.arange(rows.shape[-2]), np.array(self.options.flip_pairs)
        order[pairs] = pairs[:, ::-1]
        return rows[..., order, :], visible[..., order]


def _inside(x: Array, y: Array, size: Nums) -> Array:
    return np.asarray((x >= 0) & (x <= size[1]) & (y >= 0) & (y <= size[0]))
