"""Maps a run of output pixels to points in the source, in `float64`. Each of the merged warps is a link of a chain."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.cpu.sampling.distortions import NODE_BYTES, apply_distortion
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import DISTORTION_LINK, LINK_FILL, LINK_SIZE, MESH, NEAREST, RIPPLE
from augcfg._ir.geometry import LEAST_WEIGHT, NEAREST_BIAS
from augcfg._jit import simd
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, load, store
from augcfg._jit.simd import LANES, Pointer, Vector, floor, fma, maximum, minimum, select, splat

_ROWS_AHEAD, _SLICES_AHEAD = 5.0, 2.5
_WHOLE = 2.0**52
"""Added to a smaller whole number, it leaves that number in the low bits."""


@inlined
def link_count(stage: Any) -> int:
    return int(parameters(stage)[1])


@inlined
def link_at(stage: Any, index: int) -> Pointer:
    return ahead(parameters(stage), 2 + index * (LINK_FILL + stage.source_channels))


@inlined
def point_bytes(stage: Any) -> int:
    """The scratch of `map_points`: planes for x, y, z and the coverage of each link but the last, and any nodes."""
    has_nodes = RIPPLE <= link_at(stage, link_count(stage))[0] <= MESH
    return (2 + link_count(stage)) * PITCH * 8 + has_nodes * NODE_BYTES  # type: ignore[no-any-return]


@inlined
def coverage(points: Pointer, link: int) -> Pointer:
    """For each pixel, how much of it comes from inside that link's input; the rest is the link's fill."""
    return ahead(points, (3 + link) * PITCH)


@inlined
def bytes_ahead(stage: Any) -> int:
    """The prefetch distance: about how many bytes further on in the source the output reads a few rows later."""
    if stage.ndim == 3:  # Rows lie close together, and it is the next slice that brings new memory.
        link = link_at(stage, 0)
        x, y, z = int(link[2] * _SLICES_AHEAD), int(link[6] * _SLICES_AHEAD), int(link[10] * _SLICES_AHEAD)
        return x * stage.source_x + y * stage.source_y + z * stage.source_z  # type: ignore[no-any-return]
    across, down = 0.0, _ROWS_AHEAD
    for index in range(link_count(stage)):
        link = link_at(stage, index)
        across, down = link[0] * across + link[1] * down, link[4] * across + link[5] * down
    return int(across) * stage.source_x + int(down) * stage.source_y  # type: ignore[no-any-return]


@inlined
def blend(planes: Pointer, channels: int, share: Vector, fill: Pointer) -> None:
    """Blends a vector of pixels with the fill, in place. `share` is the weight of the pixels."""
    if not simd.all_lanes(share == 1):
        for c in range(channels):
            own = load(planes, c * PITCH)
            blended = fma(share, own, (1 - share) * fill[c])
            if fill[c] != fill[c]:
                blended = select(1 - share > LEAST_WEIGHT, blended, own)
            store(planes, c * PITCH, select(share > LEAST_WEIGHT, blended, fill[c]))


@inlined
def to_addresses(addresses: Vector) -> Vector:
    """Converts addresses to `int64`. They are computed in `float64`, which holds them exactly and multiplies faster."""
    return simd.reinterpret(addresses + _WHOLE, np.int64) & (2**52 - 1)


@inlined
def _first_tap(at: Vector, skipped: int, extent: int) -> tuple[Vector, Vector, Vector]:
    at = at - skipped - 0.5
    first = floor(at)
    return first, minimum(first, extent - 2 - first), at - first


@inlined
def interior_taps(stage: Any, point: Pointer) -> tuple[Vector, Vector, Vector, Vector, Vector]:
    """For a vector of points under a linear filter: the first tap's address, the room that the taps have, and the
    second tap's weight in `x`, `y` and `z`. All taps are inside if the room is 0 or more, and none if under -1."""
    x, room, right = _first_tap(load(point, 0), stage.skipped_x, stage.width)
    y, below, down = _first_tap(load(point, PITCH), stage.skipped_y, stage.height)
    at, room, deep = fma(y, stage.source_y, fma(x, stage.source_x, stage.source)), minimum(room, below), splat(0, x)
    if stage.ndim == 3:
        z, behind, deep = _first_tap(load(point, 2 * PITCH), stage.skipped_z, stage.depth)
        at, room = fma(z, stage.source_z, at), minimum(room, behind)
    return to_addresses(at), room, right, down, deep


@inlined
def at_row(matrix_row: Pointer, z: int, y: int) -> Any:
    """One coordinate of the first link's point, before the part that depends on the column."""
    return matrix_row[1] * (y + 0.5) + matrix_row[2] * (z + 0.5) + matrix_row[3]


@compiled
def map_points(stage: Any, points: Pointer, count: int, z: int, y: int, x: int) -> None:
    """Writes each pixel's point in the source to `points`. The stage's `skipped` offsets are not yet subtracted."""
    link = link_at(stage, 0)
    for axis in range(stage.ndim):
        row, out = ahead(link, 4 * axis), ahead(points, axis * PITCH)
        slope, offset = row[0], at_row(row, z, y)
        columns = simd.lane_numbers(points) + (x + 0.5)
        for i in range(0, count, LANES):
            store(out, i, fma(columns, slope, offset))
            columns += LANES
    links = link_count(stage)
    distortion = link_at(stage, links)
    for index in range(links):
        if index:
            _enter_window(stage, link, points, count, coverage(points, index - 1))
            link = link_at(stage, index)
            _transform(stage, link, points, count)
        if index == distortion[DISTORTION_LINK]:
            apply_distortion(stage, distortion, points, count, coverage(points, links - 1))


@inlined
def _enter_window(stage: Any, link: Pointer, points: Pointer, count: int, covered: Pointer) -> None:
    """Clamps points to the centres of a link's outer pixels, and stores how much of each pixel lay inside."""
    nearest = parameters(stage)[0] == NEAREST
    for axis in range(stage.ndim):
        along, extent = ahead(points, axis * PITCH), link[LINK_SIZE + axis]
        for i in range(0, count, LANES):
            at = load(along, i)
            if nearest:
                share = select((at >= -NEAREST_BIAS) & (at < extent - NEAREST_BIAS), splat(1, at), 0)
            else:
                share = minimum(maximum(minimum(at, extent - at) + 0.5, 0), 1)
            store(covered, i, share * load(covered, i) if axis else share)
            store(along, i, minimum(maximum(at, 0.5), extent - 0.5))


@inlined
def _transform(stage: Any, link: Pointer, points: Pointer, count: int) -> None:
    for i in range(0, count, LANES):
        x, y, z = load(points, i), load(points, PITCH + i), load(points, 2 * PITCH + i)
        for axis in range(stage.ndim):
            row = ahead(link, 4 * axis)
            store(points, axis * PITCH + i, fma(x, row[0], fma(y, row[1], fma(z, row[2], row[3]))))
