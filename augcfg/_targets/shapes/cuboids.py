"""Boxes in a volume. Each moves as a convex solid, a list of `(K, 3)` faces, and is enclosed once at the end."""

import numpy as np

from augcfg._ir import coordinates
from augcfg._ir.geometry import Box, Move
from augcfg._ir.numbers import Array, concrete
from augcfg._targets.point_path import Leg, PointPath
from augcfg._targets.shapes.quads import ROUNDING

Solid = list[Array]
_SQUARE = (0, 0), (1, 0), (1, 1), (0, 1)
_FACES = np.array(
    [[np.roll((side, *corner), axis) for corner in _SQUARE] for axis in range(3) for side in (0, 1)], bool
)
_SHARES = np.linspace(0, 1, 5)[:, None, None]


def follow(corners: Array, path: PointPath) -> tuple[Array, Array]:
    """The `(N, 6)` bounds of what stays in view, and that part's share of each box."""
    bounds, shares, limits = np.zeros_like(corners), np.zeros(len(corners)), np.array(path.size[::-1] * 2)
    for row, box in enumerate(corners.clip(0, limits)):
        solid, share = _cuboid(box), 1.0
        for leg in path.legs:
            if _volume(solid) > ROUNDING:
                solid, left = _through(solid, leg)
                share *= left
        if share > ROUNDING and _volume(solid) > ROUNDING:
            bounds[row], shares[row] = _bounds(np.concatenate(solid)), share
    return bounds, shares


def _through(solid: Solid, leg: Leg) -> tuple[Solid, float]:
    leg.require_whole("boxes in a volume", "a mask or keypoints")
    if coordinates.keeps_lines(leg.primitive):
        solid = np.split(np.stack(leg.move(*np.concatenate(solid).T), 1), np.cumsum(list(map(len, solid[:-1]))))
    else:  # A bent solid is not convex, so it goes on as the box around points spread over its faces.
        edges = [(face + _SHARES * (np.roll(face, 1, 0) - face)).reshape(-1, 3) for face in solid]
        spread = np.concatenate([(edge + _SHARES * (edge.mean(0) - edge)).reshape(-1, 3) for edge in edges])
        points = np.stack(leg.move(*spread.T), 1)
        if not len(points := points[np.isfinite(points).all(1)]):
            return [], 0
        solid = _cuboid(_bounds(points))
    before, shown = _volume(solid), _within(solid, Box((0, 0, 0), concrete(leg.size)))
    volume = before if shown is solid else _volume(shown)
    if isinstance(leg.primitive, Move) and (cover := leg.primitive.hidden) and shown:
        volume -= _volume(_within(shown, cover))
        points = np.concatenate(shown)
        reached = [side for side in _sides(cover) if (side[2] * (points[:, side[0]] - side[1]) < 0).any()]
        if len(reached) == 1:  # As in an image, a box shrinks only if one whole side of it is hidden.
            axis, edge, inward = reached[0]
            shown = _cut(shown, axis, edge, -inward)
    return shown, volume / before if before else 0


def _cuboid(box: Array) -> Solid:
    return list(np.where(_FACES, box[3:], box[:3]))


def _bounds(points: Array) -> Array:
    return np.concatenate([points.min(0), points.max(0)])


def _volume(solid: Solid) -> float:
    """The sum of the pyramids from one vertex to each face's triangles."""
    triangles = [face[[0, i, i + 1]] for face in solid for i in range(1, len(face) - 1)]
    return float(np.abs(np.linalg.det(triangles - solid[0][0])).sum() / 6) if triangles else 0.0


def _sides(box: Box[int]) -> list[tuple[int, int, int]]:
    """Each as an axis of `x, y, z`, a place on it, and the direction that is in."""
    return [(axis, ends[2 - axis], inward) for axis in range(3) for ends, inward in ((box.low, 1), (box.high, -1))]


def _within(solid: Solid, box: Box[int]) -> Solid:
    for side in _sides(box):
        solid = _cut(solid, *side) if solid else solid
    return solid


def _cut(solid: Solid, axis: int, edge: int, inward: int) -> Solid:
    if ((np.concatenate(solid)[:, axis] - edge) * inward >= -ROUNDING).all():
        return solid
    faces, cap = [], []
    for face in solid:
        depths, kept = ((face[:, axis] - edge) * inward).tolist(), []
        for i, depth in enumerate(depths):
            if (depth > 0) != (depths[i - 1] > 0):
                crossing = face[i] + (face[i - 1] - face[i]) * depth / (depth - depths[i - 1])
                crossing[axis] = edge
                kept.append(crossing)
                cap.append(crossing)
            kept += [face[i]] * (depth > 0)
        faces += [np.array(kept)] if kept else []
    if cap:
        across, down = np.delete(cap - np.mean(cap, 0), axis, 1).T
        faces.append(np.array(cap)[np.arctan2(down, across).argsort()])
    return faces
