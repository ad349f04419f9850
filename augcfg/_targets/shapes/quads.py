"""Boxes as convex polygons, many at once: `x` and `y` are `(N, V)`, and one with fewer vertices repeats its last."""

from collections.abc import Iterable

import numpy as np

from augcfg._ir import coordinates
from augcfg._ir.geometry import Box, Move
from augcfg._ir.numbers import Array, Nums
from augcfg._targets.point_path import PointPath

PIECE = 2.0
"""The length, in pixels, to which edges are subdivided. A smooth distortion hardly bends so short a piece."""
ROUNDING = 1e-9
"""A length, an area or a share of one that is only a rounding error."""
_MOST_PIECES, MOST_VERTICES = 256, 2**21


def follow(x: Array, y: Array, path: PointPath, upright: bool) -> tuple[Array, Array]:
    """Moves polygons that lie in the input. Returns the bounds of what stays in view, and that part's share of each."""
    share = np.ones(len(x))
    owners: Array | None = None  # Once a shuffle has cut the polygons up: for each piece, ascending, whose it is.
    for leg in path.legs:
        if (cells := leg.cells()) is not None:
            x, y, rows, parts = _pieces(x, y, cells)
            share, owners = share[rows] * parts, rows if owners is None else owners[rows]
            continue
        straight = coordinates.keeps_lines(leg.primitive)
        upright = upright and coordinates.keeps_axes(leg.primitive)
        x, y = leg.move(x, y) if straight else leg.move(*_subdivide(x, y))
        if not upright:
            x, y = _finite_vertices(x, y)
        if leg.drops_by_centre:
            bounds = _bounds(x, y) if owners is None else _joined(x, y, share, owners)[0][owners]
            share *= centred_within(bounds.T[::2], bounds.T[1::2], leg.size)
        if isinstance(leg.primitive, Move) and leg.primitive.hidden:
            x, y, left = _behind(x, y, leg.primitive.hidden)
            share *= left
        if min(x.min(), y.min(), leg.size[1] - x.max(), leg.size[0] - y.max()) < 0:
            before = area(x, y)
            x, y = clamped(x, y, leg.size) if upright else cut(x, y, leg.size)
            share *= area(x, y) / np.where(before > 0, before, 1)
    if owners is not None:
        return _joined(x, y, share, owners)
    return _bounds(x, y), np.where(area(x, y) > ROUNDING, share, 0)


def _bounds(x: Array, y: Array) -> Array:
    return np.stack([x.min(1), y.min(1), x.max(1), y.max(1)], 1)


def _pieces(x: Array, y: Array, cells: Array) -> tuple[Array, Array, Array, Array]:
    """Cuts polygons by a shuffle's cells and moves the pieces. Also gives each one's row, and its share of that."""
    bounds, whole = _bounds(x, y)[:, None], area(x, y)
    touches = np.asarray(((bounds[..., :2] < cells[:, 2:4]) & (bounds[..., 2:] > cells[:, :2])).all(-1))
    touches[:, 0] |= ~touches.any(1)  # Every polygon keeps a piece, if only an empty one.
    rows, touched = touches.nonzero()
    left, top, right, bottom, across, down = cells[touched].T[..., None]
    x, y = cut(x[rows] - left, y[rows] - top, (bottom - top, right - left))
    return x + (left + across), y + (top + down), rows, area(x, y) / np.where(whole > 0, whole, 1)[rows]


def _joined(x: Array, y: Array, share: Array, owners: Array) -> tuple[Array, Array]:
    """The bounds and the share of each polygon, from those of its pieces that are left."""
    left, firsts = (area(x, y) > ROUNDING) & (share > 0), np.flatnonzero(np.diff(owners, prepend=-1))
    signs = np.array([1, 1, -1, -1])
    bounds = np.minimum.reduceat(np.where(left[:, None], _bounds(x, y) * signs, np.inf), firsts) * signs
    return np.where(np.isfinite(bounds), bounds, 0), np.add.reduceat(share * left, firsts)


def centred_within(x: Iterable[Array], y: Iterable[Array], size: Nums) -> Array:
    """Whether the point between each box's two ends is strictly inside the window."""
    across, down = sum(x) / 2, sum(y) / 2
    return np.asarray((across > 0) & (across < size[1]) & (down > 0) & (down < size[0]))


def clamped(x: Array, y: Array, size: Nums) -> tuple[Array, Array]:
    """Clips upright rectangles to the window."""
    return np.minimum(np.maximum(x, 0), size[1]), np.minimum(np.maximum(y, 0), size[0])


def area(x: Array, y: Array) -> Array:
    x, y = x - x[:, :1], y - y[:, :1]
    return np.asarray(np.abs((x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(1)) / 2)


def cut(x: Array, y: Array, size: Nums) -> tuple[Array, Array]:
    """The parts inside a window, by Sutherland and Hodgman's method. A polygon wholly outside becomes a point."""
    height, width = size
    x, y = _cut_at(x, y, x)
    x, y = _cut_at(x, y, width - x)
    x, y = _cut_at(x, y, y)
    x, y = _cut_at(x, y, height - y)
    return x.clip(0, width), y.clip(0, height)


def _behind(x: Array, y: Array, cover: Box[int]) -> tuple[Array, Array, Array]:
    """The polygons less any whole side that a box covers, and the share of each that it leaves in view."""
    (top, left), (bottom, right), before = cover.low, cover.high, area(x, y)
    covered = area(*cut(x - left, y - top, cover.size))
    sides = (0, left, -1), (0, right, 1), (1, top, -1), (1, bottom, 1)
    reaches = [(sign * ((x, y)[axis] - edge) > 0).any(1, keepdims=True) for axis, edge, sign in sides]
    on_one_side = np.sum(reaches, 0) == 1
    for (axis, edge, sign), here in zip(sides, reaches, strict=True):
        x, y = _cut_at(x, y, np.where(here & on_one_side, sign * ((x, y)[axis] - edge), 1))
    share = 1 - covered / np.where(before > 0, before, 1)
    return x, y, np.where(share > ROUNDING, share, 0)


def _subdivide(x: Array, y: Array) -> tuple[Array, Array]:
    """The same polygons, with vertices along their edges."""
    dx, dy = _next_vertex(x) - x, _next_vertex(y) - y
    wanted = int(np.hypot(dx, dy).max() / PIECE) + 1
    pieces = max(min(wanted, _MOST_PIECES, MOST_VERTICES // x.size), 1)
    shares = np.arange(pieces) / pieces
    return tuple((v[..., None] + d[..., None] * shares).reshape(len(v), -1) for v, d in ((x, dx), (y, dy)))


def _finite_vertices(x: Array, y: Array) -> tuple[Array, Array]:
    """The polygons without the vertices that a warp turned into NaN or infinity."""
    found = np.isfinite(x + y)
    return (x, y) if found.all() else _keep_vertices(x, y, found)


def _cut_at(x: Array, y: Array, depth: Array) -> tuple[Array, Array]:
    """Keeps the side of a line on which `depth` is not negative."""
    inside = depth >= 0
    if inside.all():
        return x, y
    crosses = inside != _next_vertex(inside)
    share = depth / np.where(crosses, depth - _next_vertex(depth), 1)
    x, y = (_interleaved(v, v + share * (_next_vertex(v) - v)) for v in (x, y))
    return _keep_vertices(x, y, _interleaved(inside, crosses))


def _keep_vertices(x: Array, y: Array, keep: Array) -> tuple[Array, Array]:
    counts, rows = keep.sum(1, keepdims=True), np.arange(len(keep))[:, None]
    places = np.minimum(np.arange(max(counts.max(), 1)), counts - 1)
    columns = np.argsort(~keep, axis=1, kind="stable")[rows, places]
    return np.where(counts, x[rows, columns], 0), np.where(counts, y[rows, columns], 0)


def _next_vertex(values: Array) -> Array:
    return np.concatenate([values[:, 1:], values[:, :1]], 1)


def _interleaved(first: Array, second: Array) -> Array:
    return np.stack([first, second], -1).reshape(len(first), -1)
