"""The mean of enlarged copies. Each is separable, so it interpolates a source row once for a whole block of output."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import PITCH, RUN, plane_bytes
from augcfg._backends.cpu.sampling.borders import load_run
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish, finish_margin
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import EDGE
from augcfg._ir.geometry import ZOOM_PARTS
from augcfg._jit import simd
from augcfg._jit.linking import builtin, call_symbol, compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, item_size, load, pointer, release, store
from augcfg._jit.simd import LANES, Pointer, Vector, convert, first_lane, floor, fma, select, splat

_ROWS = 32
"""The height of a block."""
_COLUMN_BYTES = PITCH * (8 + 4)


@compiled
def kernel(stage: Any, real: Any) -> bool:
    pitch, copies = stage.source_channels * PITCH, int(parameters(stage)[3])
    scratch = allocate(plane_bytes(stage, real) + (_ROWS + 2) * pitch * item_size(real) + _COLUMN_BYTES + SLACK)
    if not scratch:
        return False
    planes, sums = pointer(aligned(scratch), real), pointer(aligned(scratch) + plane_bytes(stage, real), real)
    for z in range(stage.valid_low_z, stage.valid_high_z):
        for top in range(stage.valid_low_y, stage.valid_high_y, _ROWS):
            for x in range(stage.valid_low_x, stage.valid_high_x, RUN):
                height, count = min(_ROWS, stage.valid_high_y - top), min(RUN, stage.valid_high_x - x)
                for row in range(height):
                    load_run(stage, ahead(sums, row * pitch), count, z, top + row, x, EDGE)
                for copy in range(copies):
                    _add_copy(stage, planes, sums, 1 / (1 + copy * parameters(stage)[2]), height, count, z, top, x)
                for row in range(height):
                    for plane in range(0, pitch, PITCH):
                        for i in range(plane, plane + count, LANES):
                            store(planes, i, load(sums, row * pitch + i) / (copies + 1))
                    finish(stage, planes, count, z, top + row, x)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _locate(indices: Vector, centre: float, scale: float, like: Pointer) -> tuple[Vector, Vector]:
    """The first taps, and the weights of the second."""
    at = simd.rint(((indices + 0.5 - centre) * scale + centre - 0.5) * ZOOM_PARTS) * (1 / ZOOM_PARTS)
    return floor(at), convert(at - floor(at), like)


@inlined
def _between(near: Vector, far: Vector, share: Vector) -> Vector:
    return fma(select(share > 0, far, 0), share, near * (1 - share))


@builtin(lambda values, lanes: values)
def _picked(context: Any, builder: Any, signature: Any, values: Any, lanes: Any) -> Any:
    """The values in the lanes that `lanes` names."""
    if simd.HAS_AVX2 and signature.return_type.element.bitwidth == 32:
        return call_symbol(builder, "llvm.x86.avx2.permps", values.type, values, lanes)
    picked = values
    for lane in map(lanes.type.element, range(LANES)):
        value = builder.extract_element(values, builder.extract_element(lanes, lane))
        picked = builder.insert_element(picked, value, lane)
    return picked


@compiled
def _add_copy(
    stage: Any, source: Pointer, sums: Pointer, scale: float, height: int, count: int, z: int, top: int, x: int
) -> None:
    """After `sums` lie two interpolated rows, and then the columns' weights and first taps."""
    pitch, centre = stage.source_channels * PITCH, parameters(stage)
    rows, shares = ahead(sums, _ROWS * pitch), ahead(sums, (_ROWS + 2) * pitch)
    columns = pointer(address_of(ahead(shares, PITCH)), np.int32)
    left = first_lane(_locate(splat(x, np.float64), centre[0], scale, sums)[0])
    for i in range(0, count, LANES):
        first, share = _locate(simd.lane_numbers(np.float64) + (x + i), centre[0], scale, sums)
        store(columns, i, convert(first - left, np.int32))
        store(shares, i, share)
    made = -(2**40)
    for row in range(height):
        first, share = _locate(splat(top + row, np.float64), centre[1], scale, sums)
        y = int(first_lane(first))
        for line in range(max(y, made + 1), y + 2):
            load_run(stage, source, columns[count - 1] + 2, z, line, int(left), EDGE)
            _across(source, columns, shares, ahead(rows, (line & 1) * pitch), count, pitch)
        made = y + 1
        upper, lower, out = ahead(rows, (y & 1) * pitch), ahead(rows, (made & 1) * pitch), ahead(sums, row * pitch)
        for plane in range(0, pitch, PITCH):
            for i in range(plane, plane + count, LANES):
                store(out, i, load(out, i) + _between(load(upper, i), load(lower, i), share))


@inlined
def _across(source: Pointer, columns: Pointer, shares: Pointer, out: Pointer, count: int, pitch: int) -> None:
    """A copy only enlarges, so the first taps of a vector of pixels lie within one vector."""
    for i in range(0, count, LANES):
        first, lanes, share = ahead(source, columns[i]), (load(columns, i) - columns[i]) & LANES - 1, load(shares, i)
        for plane in range(0, pitch, PITCH):
            near, far = load(first, plane), load(first, plane + 1)
            store(out, plane + i, _between(_picked(near, lanes), _picked(far, lanes), share))
