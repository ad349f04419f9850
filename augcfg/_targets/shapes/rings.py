"""The polygons of a still's instances, and how they follow a path. An instance is the union of its rings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from augcfg._ir import coordinates
from augcfg._ir.distortions import Projection
from augcfg._ir.geometry import Box, Move
from augcfg._ir.numbers import Array, Nums, concrete
from augcfg._targets.point_path import Leg, PointPath
from augcfg._targets.shapes.quads import MOST_VERTICES, PIECE, ROUNDING, centred_within

_JUST_INSIDE = 1e-6


@dataclass(slots=True)
class Rings:
    count: int
    """How many instances there are. Some may have no ring."""
    points: Array
    """`(V, 2)`: each ring's `x` and `y` in turn."""
    starts: Array
    """Where each ring starts in `points`, and then where the last ends."""
    owners: Array
    """Each ring's instance, ascending."""
    groups: Array
    """The same for the pieces of one ring. They are filled as one, since a ring that crosses itself may hold a hole."""

    @classmethod
    def of(cls, instances: Sequence[Sequence[Array]]) -> Self:
        rings = [ring for each in instances for ring in each]
        owners = np.arange(len(instances)).repeat(list(map(len, instances)))
        return cls(len(instances), *_packed(rings), owners, np.arange(len(rings)))

    def each_ring(self) -> list[Array]:
        return [self.points[first:end] for first, end in pairwise(self.starts.tolist())]

    def by_instance(self) -> list[list[Array]]:
        instances: list[list[Array]] = [[] for _ in range(self.count)]
        for owner, ring in zip(self.owners.tolist(), self.each_ring(), strict=True):
            instances[owner].append(ring)
        return instances

    def bounds(self) -> Array:
        """`(N, 4)`, as `xyxy`. An instance with no ring has zeros."""
        bounds = np.zeros((self.count, 4))
        if len(self.owners):
            firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
            bounds[self.owners[firsts]] = np.hstack(self.extremes(self.starts[firsts]))
        return bounds

    def take(self, kept: Array) -> Self:
        """`kept` ascends."""
        places = np.full(self.count, -1)
        places[kept] = np.arange(len(kept))
        renumbered = replace(self, count=len(kept), owners=places[self.owners])
        return renumbered.only(renumbered.owners >= 0)

    def join(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count,
            np.concatenate([self.points, other.points]),
            np.concatenate([self.starts[:-1], other.starts + len(self.points)]),
            np.concatenate([self.owners, other.owners + self.count]),
            np.concatenate([self.groups, other.groups]),
        )

    def follow(self, path: PointPath) -> tuple[Self, Array]:
        """The rings at the path's end, and whether each instance's centre was in every window that asks for that."""
        rings, centred = self.cut(path.size), np.ones(self.count, bool)
        for leg in path.legs:
            rings = rings.moved(leg)
            if leg.drops_by_centre:
                left, top, right, bottom = rings.bounds().T
                centred &= centred_within((left, right), (top, bottom), leg.size)
            if isinstance(leg.primitive, Move) and leg.primitive.hidden:
                rings = rings.behind(leg.primitive.hidden)
            rings = rings.cut(leg.size)
        return rings.with_area(), centred

    def moved(self, leg: Leg) -> Self:
        if not len(self.points):
            return self
        if (cells := leg.cells()) is not None:
            return self.replaced({i: _shuffled(ring, cells) for i, ring in enumerate(self.each_ring())})
        is_bent = not coordinates.keeps_lines(leg.primitive)
        if not is_bent or isinstance(coordinates.distortion_of(leg.primitive), Projection):
            points = _moved(self.points, leg)
            if not is_bent or np.isfinite(points).all():  # A projection keeps lines straight, short of its horizon.
                return replace(self, points=points)
        fine = self._subdivided()
        points = _moved(fine.points, leg)
        found = np.isfinite(points).all(1)
        lengths = np.add.reduceat(found, fine.starts[:-1], dtype=np.intp)
        return replace(fine, points=points[found], starts=_starts(lengths)).only(lengths > 2)

    def cut(self, size: Nums) -> Self:
        """The parts inside a window. A concave ring may fall into several."""
        height, width = concrete(size)
        if not len(self.points):
            return self
        low, high = self.extremes(self.starts[:-1])
        if low.min() >= 0 and (high <= (width, height)).all():
            return self
        near = self.only(np.all((high > 0) & (low < (width, height)), axis=1))
        if len(near.points):
            low, high = near.extremes(near.starts[:-1])
            crossing = ((low < -ROUNDING) | (high > (width + ROUNDING, height + ROUNDING))).any(1)
            sides = (0, 0, 1), (0, width, -1), (1, 0, 1), (1, height, -1)
            near = near.replaced({i: _within(near.ring(i), sides) for i in np.flatnonzero(crossing).tolist()})
        return replace(near, points=near.points.clip(0, (width, height)))

    def behind(self, cover: Box[int]) -> Self:
        """What a box leaves in view: the parts above it, below it, and on each side."""
        if not len(self.points):
            return self
        (top, left), (bottom, right) = cover.low, cover.high
        level = (1, top, 1), (1, bottom, -1)
        zones = [(1, top, -1)], [(1, bottom, 1)], [*level, (0, left, -1)], [*level, (0, right, 1)]
        low, high = self.extremes(self.starts[:-1])
        touched = np.flatnonzero(((high > (left, top)) & (low < (right, bottom))).all(1)).tolist()
        return self.replaced({i: [part for zone in zones for part in _within(self.ring(i), zone)] for i in touched})

    def with_area(self) -> Self:
        """Without the rings whose points all lie on one line."""
        if not len(self.points):
            return self
        x, y = (self.points - self.points[self.starts[:-1]].repeat(np.diff(self.starts), 0)).T
        triangles = np.append(np.abs(x[:-1] * y[1:] - x[1:] * y[:-1]), 0)
        return self.only(np.add.reduceat(triangles, self.starts[:-1]) > ROUNDING)

    def ring(self, i: int) -> Array:
        return self.points[self.starts[i] : self.starts[i + 1]]

    def extremes(self, starts: Array) -> tuple[Array, Array]:
        return np.minimum.reduceat(self.points, starts), np.maximum.reduceat(self.points, starts)

    def only(self, wanted: Array) -> Self:
        if wanted.all():
            return self
        lengths = np.diff(self.starts)
        points = self.points.compress(wanted.repeat(lengths), 0)
        return type(self)(self.count, points, _starts(lengths[wanted]), self.owners[wanted], self.groups[wanted])

    def replaced(self, pieces: Mapping[int, list[Array]]) -> Self:
        """With these pieces in place of some rings."""
        if not pieces:
            return self
        parts = [pieces.get(i, [ring]) for i, ring in enumerate(self.each_ring())]
        counts, rings = list(map(len, parts)), [ring for each in parts for ring in each]
        return type(self)(self.count, *_packed(rings), self.owners.repeat(counts), self.groups.repeat(counts))

    def _subdivided(self) -> Self:
        """The same rings with vertices along their edges, so that they can bend."""
        following = np.arange(1, len(self.points) + 1)
        following[self.starts[1:] - 1] = self.starts[:-1]
        edges = self.points[following] - self.points
        lengths = np.hypot(*edges.T)
        pieces = (lengths / max(PIECE, lengths.sum() / MOST_VERTICES)).astype(np.intp) + 1
        firsts = _starts(pieces)
        shares = (np.arange(firsts[-1]) - firsts[:-1].repeat(pieces)) / pieces.repeat(pieces)
        points = self.points.repeat(pieces, 0) + edges.repeat(pieces, 0) * shares[:, None]
        return replace(self, points=points, starts=firsts[self.starts])


def _moved(points: Array, leg: Leg) -> Array:
    moved = np.empty_like(points)
    moved[:, 0], moved[:, 1] = leg.move(points[:, 0], points[:, 1])
    return moved


def _shuffled(ring: Array, cells: Array) -> list[Array]:
    """The ring's pieces in each of a shuffle's cells, moved with it."""
    pieces, touched = [], ((ring.min(0) < cells[:, 2:4]) & (ring.max(0) > cells[:, :2])).all(1)
    for left, top, right, bottom, *shift in cells[touched].tolist():
        sides = (0, left, 1), (0, right, -1), (1, top, 1), (1, bottom, -1)
        pieces += [piece + shift for piece in _within(ring, sides)]
    return pieces


def _starts(lengths: Array | Sequence[int]) -> Array:
    starts = np.zeros(len(lengths) + 1, np.intp)
    np.cumsum(lengths, out=starts[1:], dtype=np.intp)
    return starts


def _packed(rings: Sequence[Array]) -> tuple[Array, Array]:
    return np.concatenate([np.empty((0, 2)), *rings], dtype=np.float64), _starts(list(map(len, rings)))


def _within(ring: Array, sides: Iterable[tuple[int, float, int]]) -> list[Array]:
    """The pieces of a ring on the inner side of each line: an axis, a place on it, and the direction that is in."""
    pieces = [ring]
    for side in sides:
        pieces = [part for piece in pieces for part in _split(piece, *side)]
    return pieces


def _split(ring: Array, axis: int, edge: float, inward: int) -> list[Array]:
    """Sutherland and Hodgman's method would join the pieces by edges of no width, which would count in their bounds."""
    depth = (ring[:, axis] - edge) * inward
    if depth[outermost := depth.argmin()] >= -ROUNDING:
        return [ring]
    ring, depth = (np.concatenate([each[outermost:], each[: outermost + 1]]) for each in (ring, depth))
    inside = depth > 0
    (before,) = (inside[1:] != inside[:-1]).nonzero()  # The ring now starts outside, so entries and exits alternate.
    after = before + 1
    start, span, fall = ring[before], ring[after] - ring[before], depth[before] - depth[after]
    crossings = start + span * (depth[before] / fall)[:, None]
    crossings[:, axis] = edge
    # Along the line, the polygon covers the stretch between the nth exit and the nth entry. They are ordered a little
    # way in, as several may meet on the line, where a ring sets out for a hole.
    along = start[:, 1 - axis] + span[:, 1 - axis] * ((depth[before] - _JUST_INSIDE) / fall).clip(0, 1)
    ends = after.tolist()
    following = dict(zip(along[1::2].argsort().tolist(), along[::2].argsort().tolist(), strict=True))
    pieces = []
    while following:
        run, parts = next(iter(following)), list[Array]()
        while run in following:
            entry, leave = 2 * run, 2 * run + 1
            parts += crossings[entry:leave], ring[ends[entry] : ends[leave]], crossings[leave : leave + 1]
            run = following.pop(run)
        pieces.append(np.concatenate(parts))
    return pieces
