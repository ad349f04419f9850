"""The non-linear part of a warp. It moves a point after the warp's matrix has, within the warp's input.

Points and per-axis tuples are in `x, y, z` order. Every distortion has `apply` and its inverse, `undo`. Unless it keeps
lines straight it also has `bounds`: a box around all that `apply` makes of a box. Samplers clip the result of `apply`
to `±MAX_COORDINATE`. `undo`, and the `apply` of a ripple, a mesh or a shuffle, take only one frame's plain numbers.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, pairwise, product
from operator import add, sub
from typing import Any, Literal, TypeAlias

import numpy as np

from augcfg._ir.numbers import Array, Key, Num, Nums, absolute, clip, concrete, maximum, minimum, where
from augcfg._ir.pixel_hash import pixel_hash
from augcfg._ir.solvers import solve_increasing, solve_near_identity

LEAST_DIVISOR = 2.0**-20
"""The floor on a projection's divisor, so that points on or behind its horizon land far away, not at infinity."""
LATTICE_STEPS = 1, 0x10003, 0x2545F491
"""A lattice node's position, for `pixel_hash`, is the sum of its indices times these, modulo 2^32."""
NODE_BITS = 10
"""Axis `a` takes bits `NODE_BITS × a` and up of a node's hash."""
NODE_MIDDLE = (2**NODE_BITS - 1) / 2
_OUTSIDE = 2  # No part of a frame lies at a larger `r`.
_CHUNK = 1024
_OVERSHOOT = 1.25**2  # The greatest sum of the magnitudes of a Catmull-Rom patch's weights.
Between: TypeAlias = Literal["triangles", "bilinear", "spline"]


@dataclass(slots=True)
class Projection:
    """Perspective: `centre + d / max(1 + tilt · d, LEAST_DIVISOR)`, with `d` the offset from `centre` in `x, y`."""

    centre: Nums
    tilt: Nums

    def divisor(self, point: Nums) -> Num:
        return 1 + self.tilt[0] * (point[0] - self.centre[0]) + self.tilt[1] * (point[1] - self.centre[1])

    def apply(self, point: Nums) -> Nums:
        return _scaled(point, self.centre, 1 / maximum(self.divisor(point), LEAST_DIVISOR))

    def undo(self, point: Nums) -> Nums:
        """A point behind the horizon, which the output never shows, becomes NaN."""
        divisor = self.inverse().divisor(point)
        return _scaled(point, self.centre, 1 / where(divisor > LEAST_DIVISOR, divisor, math.nan))

    def inverse(self) -> "Projection":
        return Projection(self.centre, (-self.tilt[0], -self.tilt[1]))


@dataclass(slots=True)
class Radial:
    """A lens: `centre + d × (1 + k1 r² + k2 r⁴)`, with `d` the offset from `centre` and `r` the length of `d × scale`.

    Depth is left alone. `k1` and `k2` never differ in sign.
    """

    centre: Nums
    scale: Nums
    k1: Num
    k2: Num

    def apply(self, point: Nums) -> Nums:
        return _scaled(point, self.centre, self._gain(self._radius_squared(point)))

    def undo(self, point: Nums) -> Nums:
        """With negative coefficients the mapped radius has a maximum. Points beyond it are put outside the frame."""
        radius = limit = np.sqrt(self._radius_squared(point))
        if self.k1 + self.k2 < 0:
            turning = math.sqrt(2 / (math.sqrt(9 * self.k1 * self.k1 - 20 * self.k2) - 3 * self.k1))
            limit = np.minimum(turning, 2 * radius)
        solved = solve_increasing(lambda r: r * self._gain(r * r), radius, limit)
        reached = limit * self._gain(limit * limit) >= radius
        outside = 1 + _OUTSIDE / np.where(reached, 1, radius)
        return _scaled(point, self.centre, np.where(reached, 1 / self._gain(solved * solved), outside))

    def bounds(self, low: Nums, high: Nums) -> tuple[Nums, Nums]:
        axes = list(zip(self.centre, low, high, strict=False))
        nearest = tuple([clip(middle, first, last) for middle, first, last in axes])
        farthest = tuple([where(middle - first > last - middle, first, last) for middle, first, last in axes])
        gains = self._gain(self._radius_squared(nearest)), self._gain(self._radius_squared(farthest))
        return _scaled_box(low, high, self.centre, *gains)

    def _radius_squared(self, point: Nums) -> Num:
        x, y = (point[0] - self.centre[0]) * self.scale[0], (point[1] - self.centre[1]) * self.scale[1]
        return x * x + y * y

    def _gain(self, squared: Num) -> Num:
        return 1 + squared * (self.k1 + squared * self.k2)


@dataclass(slots=True)
class Stretch:
    """Grid distortion, on each axis: `slopes[0] × x + sum((slopes[i + 1] − slopes[i]) × max(x − knots[i], 0))`.

    Slopes are positive, and knots are positive and ascend. Every axis has equally many.
    """

    knots: tuple[Nums, ...]
    slopes: tuple[Nums, ...]

    def apply(self, point: Nums) -> Nums:
        return tuple(map(_piecewise, point, self.knots, self.slopes))

    def undo(self, point: Nums) -> Nums:
        return self.inverse().apply(point)

    def inverse(self) -> "Stretch":
        knots = [tuple([_piecewise(x, *axis) for x in axis[0]]) for axis in zip(self.knots, self.slopes, strict=True)]
        return Stretch(tuple(knots), tuple([tuple([1 / slope for slope in slopes]) for slopes in self.slopes]))

    def bounds(self, low: Nums, high: Nums) -> tuple[Nums, Nums]:
        return self.apply(low), self.apply(high)


@dataclass(slots=True)
class Ripple:
    """Elastic distortion: adds `amplitude ×` the cubic B-spline of a lattice of hashed values from -1 to 1.

    A point lies at `point × frequency + phase` on the lattice, whose nodes are at the integers. A node's value for an
    axis is `bits / NODE_MIDDLE − 1`, with the bits from `pixel_hash(key, 0, place)`.
    """

    key: Key
    """Under 2^32."""
    frequency: Nums
    phase: Nums
    amplitude: Nums
    shared: bool
    """Whether all axes use the same random field, that of the first."""

    def apply(self, point: Nums) -> Nums:
        return _in_chunks(self._moved, point)

    def undo(self, point: Nums) -> Nums:
        return _in_chunks(partial(solve_near_identity, self._moved, np.array(self.amplitude)), point)

    def bounds(self, low: Nums, high: Nums) -> tuple[Nums, Nums]:
        return _widened(low, high, self.amplitude)

    def _moved(self, points: Array) -> Array:
        count = points.shape[1]
        places, weights = np.zeros((1, count), np.uint32), np.ones((1, count))
        for x, frequency, phase, step in zip(points, self.frequency, self.phase, LATTICE_STEPS, strict=False):
            nodes, shares = _spline_taps(x * frequency + phase)
            places = (places[:, None] + (nodes * step).astype(np.uint32)).reshape(-1, count)
            weights = (weights[:, None] * shares).reshape(-1, count)
        hashes, moved = pixel_hash(self.key, 0, places), points.copy()
        for axis, amplitude in enumerate(self.amplitude):
            bits = hashes >> (0 if self.shared else NODE_BITS * axis) & 2**NODE_BITS - 1
            moved[axis] += amplitude * ((weights * bits).sum(0) / NODE_MIDDLE - 1)
        return moved


@dataclass(slots=True)
class Mesh:
    """Adds a move that is interpolated between the nodes of a regular mesh. Depth is left alone.

    A point lies at `point × frequency`, clamped to the mesh, whose nodes are at the integers. `triangles` cuts each
    cell from its top left corner, and `spline` is Catmull and Rom's, which needs a further ring of nodes.
    """

    cells: tuple[int, int]
    frequency: Nums
    between: Between
    moves: tuple[Nums, ...]
    """For `x` and for `y`: each node's, row by row."""

    @staticmethod
    def through(moves: Sequence[Sequence[Sequence[Num]]], size: Nums, between: Between) -> "Mesh":
        """The mesh that spans a `(width, height)`, from each axis's rows of moves."""
        cells = len(moves[0][0]) - 1, len(moves[0]) - 1
        if between == "spline":
            moves = [list(zip(*map(_extended, zip(*map(_extended, rows), strict=True)), strict=True)) for rows in moves]
        frequency = cells[0] / size[0], cells[1] / size[1]
        return Mesh(cells, frequency, between, tuple([tuple(chain(*rows)) for rows in moves]))

    def apply(self, point: Nums) -> Nums:
        return *_in_chunks(partial(self._moved, np.array(self.moves)), point[:2]), *point[2:]

    def undo(self, point: Nums) -> Nums:
        solve = partial(solve_near_identity, partial(self._moved, np.array(self.moves)), 2 * np.array(self._reach()))
        return *_in_chunks(solve, point[:2]), *point[2:]

    def bounds(self, low: Nums, high: Nums) -> tuple[Nums, Nums]:
        return _widened(low, high, (*self._reach(), 0.0)[: len(low)])

    def _reach(self) -> Nums:
        gain = _OVERSHOOT if self.between == "spline" else 1.0
        return tuple([gain * reduce(maximum, map(absolute, axis)) for axis in self.moves])

    def _moved(self, moves: Array, points: Array) -> Array:
        cells = np.array(self.cells)[:, None]
        position = (points * np.array(self.frequency)[:, None]).clip(0, cells)
        cell = np.minimum(position.astype(np.intp), cells - 1)
        x, y = position - cell
        if self.between == "spline":
            side, weights = 4, (_catmull_rom(y)[:, None] * _catmull_rom(x)).reshape(16, -1)
        else:
            both = x * y if self.between == "bilinear" else np.minimum(x, y)
            side, weights = 2, np.array([1 - x - y + both, x - both, y - both, both])
        pitch = self.cells[0] + side - 1
        taps = (np.arange(side)[:, None] * pitch + np.arange(side)).reshape(-1, 1)
        return np.asarray(points + (moves[:, cell[1] * pitch + cell[0] + taps] * weights).sum(1))


@dataclass(slots=True)
class Shuffle:
    """Cuts the input into cells of whole pixels, each of which shows another of its own size. Depth is left alone.

    Where the size does not divide, the first cells are a pixel larger. A point outside the input stays where it is.
    """

    size: Nums
    cells: tuple[int, int]
    shown: Nums
    """For each cell, row by row, the number of the one that it shows."""

    def apply(self, point: Nums) -> Nums:
        x, y = np.broadcast_arrays(*point[:2])
        column, row = (np.searchsorted(self.edges(axis)[1:-1], at, "right") for axis, at in enumerate((x, y)))
        inside = (x >= 0) & (x <= self.size[0]) & (y >= 0) & (y <= self.size[1])
        across, down = np.array(self.shifts()).T[:, row * self.cells[0] + column] * inside
        return x + across, y + down, *point[2:]

    def undo(self, point: Nums) -> Nums:
        return self.inverse().apply(point)

    def inverse(self) -> "Shuffle":
        return Shuffle(self.size, self.cells, tuple(np.argsort(concrete(self.shown)).tolist()))

    def bounds(self, low: Nums, high: Nums) -> tuple[Nums, Nums]:
        return (0.5, 0.5, *low[2:]), (self.size[0] - 0.5, self.size[1] - 0.5, *high[2:])

    def edges(self, axis: int) -> list[Any]:
        return [self._start(axis, i) for i in range(self.cells[axis] + 1)]

    def shifts(self) -> list[Nums]:
        """What `apply` adds in each cell."""
        columns = self.cells[0]
        corners = product(self.edges(1)[:-1], self.edges(0)[:-1])
        pairs = zip(self.shown, corners, strict=True)
        return [(self._start(0, i % columns) - x, self._start(1, i // columns) - y) for i, (y, x) in pairs]

    def _start(self, axis: int, index: Num) -> Num:
        extent, count = self.size[axis], self.cells[axis]
        return index * (extent // count) + minimum(index, extent % count)


@dataclass(slots=True)
class Undone:
    """A distortion's inverse, where that has no closed form. Such a warp keeps the size, and runs in NumPy."""

    distortion: "Distortion"

    def apply(self, point: Nums) -> Nums:
        return self.distortion.undo(point)

    def undo(self, point: Nums) -> Nums:
        return self.distortion.apply(point)

    def bounds(self, low: Nums, high: Nums) -> tuple[Nums, Nums]:
        return (-math.inf,) * len(low), (math.inf,) * len(high)


Distortion: TypeAlias = Projection | Radial | Stretch | Ripple | Mesh | Shuffle | Undone


def _scaled(point: Nums, centre: Nums, gain: Num) -> Nums:
    return centre[0] + (point[0] - centre[0]) * gain, centre[1] + (point[1] - centre[1]) * gain, *point[2:]


def _scaled_box(low: Nums, high: Nums, centre: Nums, *gains: Num) -> tuple[Nums, Nums]:
    """The bounds of a box that is scaled about the centre by anything between the gains."""
    axes = list(zip(*[_scaled(corner, centre, gain) for corner in (low, high) for gain in gains], strict=True))
    return tuple([reduce(minimum, axis) for axis in axes]), tuple([reduce(maximum, axis) for axis in axes])


def _widened(low: Nums, high: Nums, reach: Nums) -> tuple[Nums, Nums]:
    return tuple(map(sub, low, reach)), tuple(map(add, high, reach))


def _extended(line: Sequence[Num]) -> Nums:
    """The values, and one more in a straight line from each end."""
    return 2 * line[0] - line[1], *line, 2 * line[-1] - line[-2]


def _catmull_rom(t: Array) -> Array:
    s = 1 - t
    return np.array([-0.5 * t * s * s, 1 + t * t * (1.5 * t - 2.5), 1 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t])


def _piecewise(x: Num, knots: Nums, slopes: Nums) -> Num:
    result = slopes[0] * x
    for (before, after), knot in zip(pairwise(slopes), knots, strict=True):
        result = result + (after - before) * maximum(x - knot, 0.0)
    return result


def _spline_taps(position: Array) -> tuple[Array, Array]:
    """The four nodes around each position on one axis, and their weights."""
    cell = np.floor(position)
    t = position - cell
    s = 1 - t
    weights = s * s * s / 6, 2 / 3 + t * t * (t / 2 - 1), 2 / 3 + s * s * (s / 2 - 1), t * t * t / 6
    return cell.astype(np.int64) + np.arange(-1, 3)[:, None], np.array(weights)


def _in_chunks(function: Callable[[Array], Array], point: Nums) -> Nums:
    """Calls a function of `(axes, N)` on a few points at a time. Those that are not finite stay as they are."""
    points = np.array(np.broadcast_arrays(*point), np.float64, order="C")
    flat = points.reshape(len(point), -1)
    finite = np.flatnonzero((np.abs(flat) < 2.0**40).all(0))
    for first in range(0, len(finite), _CHUNK):
        chunk = finite[first : first + _CHUNK]
        flat[:, chunk] = function(flat[:, chunk])
    return tuple(points)
