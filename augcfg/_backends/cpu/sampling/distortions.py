"""Applies a warp's distortion to a run of points, in place. The formulas are those of `_ir/distortions.py`."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.math import clamp, pixel_hash
from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.tables import (
    DISTORTION_VALUES,
    MESH,
    MESH_MOVES,
    PROJECTION,
    RIPPLE,
    SHUFFLE,
    SHUFFLE_SHIFTS,
    SPLINE,
    STRETCH,
    TRIANGLES,
)
from augcfg._ir.distortions import LATTICE_STEPS, LEAST_DIVISOR, NODE_BITS, NODE_MIDDLE
from augcfg._ir.geometry import MAX_COORDINATE
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, gather, load, store
from augcfg._jit.simd import (
    LANES,
    Pointer,
    Vector,
    all_lanes,
    convert,
    floor,
    fma,
    maximum,
    minimum,
    reinterpret,
    splat,
)

# The scratch of a ripple or a mesh, in vectors: each axis's cell, its four weights, and its value at 4×4×4 nodes.
_WEIGHTS, _NODES, _MOST_NODES = 3 * LANES, 15 * LANES, 64
NODE_BYTES = (_NODES + 3 * _MOST_NODES * LANES) * 8
_WHOLE = 1.5 * 2.0**52
"""Added to a whole number of either sign, it leaves that number in the low bits."""


@compiled
def apply_distortion(stage: Any, distortion: Pointer, points: Pointer, count: int, scratch: Pointer) -> None:
    kind, values = distortion[0], ahead(distortion, DISTORTION_VALUES)
    if kind == STRETCH:
        knots = int(values[0])
        for axis in range(stage.ndim):
            _stretch(ahead(values, 1 + axis * (1 + 2 * knots)), knots, ahead(points, axis * PITCH), count)
    elif kind == MESH:
        _mesh(values, points, count, scratch)
    elif kind == SHUFFLE:
        _shuffle(values, points, count)
    elif kind != RIPPLE:
        _scale_about_centre(values, points, count, kind == PROJECTION)
    elif stage.ndim == 2:  # A constant count unrolls the axes.
        _ripple(values, points, count, scratch, 2)
    else:
        _ripple(values, points, count, scratch, 3)


@inlined
def _store_clamped(points: Pointer, index: int, values: Vector) -> None:
    store(points, index, clamp(values, -MAX_COORDINATE, MAX_COORDINATE))


@inlined
def _scale_about_centre(values: Pointer, points: Pointer, count: int, projects: bool) -> None:
    """A projection or a radial distortion: both scale each point's offset from a centre."""
    centre_x, centre_y, per_x, per_y = values[0], values[1], values[2], values[3]
    k1, k2 = (0.0, 0.0) if projects else (values[4], values[5])
    for i in range(0, count, LANES):
        x, y = load(points, i) - centre_x, load(points, PITCH + i) - centre_y
        if projects:
            gain = 1 / maximum(fma(x, per_x, fma(y, per_y, 1)), LEAST_DIVISOR)
        else:
            across, down = x * per_x, y * per_y
            squared = fma(across, across, down * down)
            gain = fma(squared, fma(squared, k2, k1), 1)
        _store_clamped(points, i, fma(x, gain, centre_x))
        _store_clamped(points, PITCH + i, fma(y, gain, centre_y))


@inlined
def _stretch(values: Pointer, knots: int, along: Pointer, count: int) -> None:
    for i in range(0, count, LANES):
        at = load(along, i)
        moved = at * values[0]
        for knot in range(1, 2 * knots, 2):
            moved = fma(maximum(at - values[knot], 0), values[knot + 1], moved)
        _store_clamped(along, i, moved)


@inlined
def _cell_of(at: Vector, axis: Pointer) -> Vector:
    """On one axis of a shuffle, whose larger cells come first."""
    return minimum(maximum(floor(maximum(at / (axis[1] + 1), (at - axis[2]) / axis[1])), 0), axis[0] - 1)


@compiled
def _shuffle(values: Pointer, points: Pointer, count: int) -> None:
    for i in range(0, count, LANES):
        x, y = load(points, i), load(points, PITCH + i)
        offsets = convert(fma(_cell_of(y, ahead(values, 3)), values[0], _cell_of(x, values)), np.int64) * 16
        store(points, i, x + gather(offsets, address_of(ahead(values, SHUFFLE_SHIFTS)), points))
        store(points, PITCH + i, y + gather(offsets, address_of(ahead(values, SHUFFLE_SHIFTS + 1)), points))


@inlined
def _on_mesh(at: Vector, cells: float, frequency: float) -> tuple[Vector, Vector]:
    """A coordinate's cell, and how far through that it lies."""
    position = minimum(maximum(at * frequency, 0), cells)
    cell = minimum(floor(position), cells - 1)
    return cell, position - cell


@compiled
def _mesh(values: Pointer, points: Pointer, count: int, scratch: Pointer) -> None:
    """As in a ripple, the nodes are kept for as long as no lane changes cell."""
    is_spline, is_triangles, weights = values[4] == SPLINE, values[4] == TRIANGLES, ahead(scratch, _WEIGHTS)
    side = 4 if is_spline else 2
    pitch, known = int(values[0]) + side - 1, splat(-1, points)
    for i in range(0, count, LANES):
        column, x = _on_mesh(load(points, i), values[0], values[2])
        row, y = _on_mesh(load(points, PITCH + i), values[1], values[3])
        first = fma(row, pitch, column)
        if not all_lanes(first == known):
            known = first
            _gather_nodes(convert(first, np.int64) * 16, ahead(values, MESH_MOVES), side, pitch, scratch)
        if is_spline:
            _catmull_rom_weights(x, weights)
            _catmull_rom_weights(y, ahead(weights, 4 * LANES))
        else:
            both = minimum(x, y) if is_triangles else x * y
            for tap, weight in enumerate((1 - x - y + both, x - both, y - both, both)):
                store(weights, tap * LANES, weight)
        for axis in range(2):
            nodes = ahead(scratch, _NODES + axis * _MOST_NODES * LANES)
            move = _on_square(nodes, weights) if is_spline else _on_row(nodes, 0, weights)
            _store_clamped(points, axis * PITCH + i, load(points, axis * PITCH + i) + move)


@inlined
def _gather_nodes(offsets: Vector, moves: Pointer, side: int, pitch: int, scratch: Pointer) -> None:
    for j in range(side):
        for k in range(side):
            for axis in range(2):
                move = gather(offsets, address_of(ahead(moves, 2 * (j * pitch + k) + axis)), scratch)
                store(scratch, _NODES + (axis * _MOST_NODES + j * side + k) * LANES, move)


@inlined
def _catmull_rom_weights(t: Vector, out: Pointer) -> None:
    s = 1 - t
    both = t * s * -0.5
    store(out, 0, both * s)
    store(out, LANES, fma(t * t, fma(t, 1.5, -2.5), 1))
    store(out, 2 * LANES, fma(s * s, fma(s, 1.5, -2.5), 1))
    store(out, 3 * LANES, both * t)


@inlined
def _ripple(values: Pointer, points: Pointer, count: int, scratch: Pointer, ndim: int) -> None:
    """Displaces points by a cubic B-spline over hashed nodes, which are kept for as long as no lane changes cell."""
    axes, weights = ahead(values, 2), ahead(scratch, _WEIGHTS)
    for i in range(0, count, LANES):
        same_cells = i > 0
        for axis in range(ndim):
            position = fma(load(points, axis * PITCH + i), axes[3 * axis], axes[3 * axis + 1])
            cell = floor(position)
            same_cells &= all_lanes(cell == load(scratch, axis * LANES))
            store(scratch, axis * LANES, cell)
            _spline_weights(position - cell, ahead(weights, 4 * axis * LANES))
        if not same_cells:
            _hash_nodes(int(values[0]), 0 if values[1] else NODE_BITS, scratch, ndim)
        for axis in range(ndim):
            nodes = ahead(scratch, _NODES + axis * _MOST_NODES * LANES)
            total = _on_square(nodes, weights) if ndim == 2 else _in_cube(nodes, weights)
            moved = fma(fma(total, 1 / NODE_MIDDLE, -1), axes[3 * axis + 2], load(points, axis * PITCH + i))
            _store_clamped(points, axis * PITCH + i, moved)


@inlined
def _spline_weights(t: Vector, out: Pointer) -> None:
    s = 1 - t
    store(out, 0, s * s * (s * (1 / 6)))
    store(out, LANES, fma(t * t, fma(t, 0.5, -1), 2 / 3))
    store(out, 2 * LANES, fma(s * s, fma(s, 0.5, -1), 2 / 3))
    store(out, 3 * LANES, t * t * (t * (1 / 6)))


@inlined
def _hash_nodes(key: int, shift: int, scratch: Pointer, ndim: int) -> None:
    first = splat(0, np.uint32)
    for axis in range(ndim):
        cell = convert(reinterpret(load(scratch, axis * LANES) + _WHOLE, np.uint64), np.uint32)
        first += (cell - 1) * LATTICE_STEPS[axis]
    for node in range(1 << 2 * ndim):
        offset = (node & 3) * LATTICE_STEPS[0] + (node >> 2 & 3) * LATTICE_STEPS[1] + (node >> 4) * LATTICE_STEPS[2]
        hashes = pixel_hash(key, 0, 0, first + offset)
        for axis in range(ndim):
            bits = reinterpret(hashes >> axis * shift & (1 << NODE_BITS) - 1, np.int32)
            store(scratch, _NODES + (axis * _MOST_NODES + node) * LANES, convert(bits, scratch))


@inlined
def _mix(a: Vector, b: Vector, c: Vector, d: Vector, weights: Pointer) -> Vector:
    near = fma(a, load(weights, 0), b * load(weights, LANES))
    return fma(c, load(weights, 2 * LANES), fma(d, load(weights, 3 * LANES), near))


@inlined
def _on_row(nodes: Pointer, row: int, weights: Pointer) -> Vector:
    at = ahead(nodes, 4 * row * LANES)
    return _mix(load(at, 0), load(at, LANES), load(at, 2 * LANES), load(at, 3 * LANES), weights)


@inlined
def _on_square(nodes: Pointer, weights: Pointer) -> Vector:
    a, b = _on_row(nodes, 0, weights), _on_row(nodes, 1, weights)
    return _mix(a, b, _on_row(nodes, 2, weights), _on_row(nodes, 3, weights), ahead(weights, 4 * LANES))


@inlined
def _in_cube(nodes: Pointer, weights: Pointer) -> Vector:
    total = splat(0, nodes)
    for layer in range(4):
        total = fma(_on_square(ahead(nodes, 16 * layer * LANES), weights), load(weights, (8 + layer) * LANES), total)
    return total
