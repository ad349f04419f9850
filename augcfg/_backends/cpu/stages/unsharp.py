"""The unsharp mask with a threshold: both of its blurs in one walk down each strip of columns.

The window is symmetric, so reflecting the source also reflects its detail, and the second blur needs no border.
"""

from typing import Any

from augcfg._backends.cpu.pointwise.math import clamp
from augcfg._backends.cpu.pointwise.nonfinite import has_floats, is_finite
from augcfg._backends.cpu.pointwise.planes import PITCH, RUN, plane_bytes
from augcfg._backends.cpu.sampling.borders import load_run
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish, finish_margin
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import REFLECT_101, UNSHARP_WINDOW
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, allocate, item_size, load, pointer, release, store
from augcfg._jit.simd import LANES, Pointer, absolute, fma, select, splat

# Ring buffers of the latest rows of: the source, its horizontal blur, the detail, and the mask's horizontal blur.
_SOURCE, _ACROSS, _DETAIL, _MASK, _RINGS = range(5)


@compiled
def kernel(stage: Any, real: Any) -> bool:
    radius = int(parameters(stage)[UNSHARP_WINDOW])
    ring_bytes = _RINGS * (2 * radius + 1) * stage.source_channels * PITCH * item_size(real)
    scratch = allocate(plane_bytes(stage, real) + ring_bytes + SLACK)
    if not scratch:
        return False
    planes, rings = pointer(aligned(scratch), real), pointer(aligned(scratch) + plane_bytes(stage, real), real)
    run = RUN - 4 * radius
    for x in range(stage.valid_low_x, stage.valid_high_x, run):
        count = min(run, stage.valid_high_x - x)
        for y in range(stage.valid_low_y - 4 * radius, stage.valid_high_y):
            newest = _row(stage, rings, _SOURCE, y + 2 * radius)
            load_run(stage, newest, count + 4 * radius, 0, y + 2 * radius, x - 2 * radius, REFLECT_101)
            _blur(stage, newest, 0, 1, _row(stage, rings, _ACROSS, y + 2 * radius), count + 2 * radius)
            if y >= stage.valid_low_y - 2 * radius:
                _find_detail(stage, rings, planes, y + radius, count, radius)
            if y >= stage.valid_low_y:
                _add_detail(stage, rings, planes, y, count, radius)
                finish(stage, planes, count, 0, y, x)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _row(stage: Any, rings: Pointer, ring: int, y: int) -> Pointer:
    rows = 2 * int(parameters(stage)[UNSHARP_WINDOW]) + 1
    return ahead(rings, (ring * rows + y % rows) * stage.source_channels * PITCH)


@compiled
def _blur(stage: Any, source: Pointer, first: int, step: int, out: Pointer, count: int) -> None:
    """Sums taps that lie `step` apart, starting at tap `first` and wrapping around."""
    window = ahead(parameters(stage), UNSHARP_WINDOW)
    taps = 2 * int(window[0]) + 1
    for c in range(stage.source_channels):
        for i in range(c * PITCH, c * PITCH + count, 2 * LANES):
            left = right = splat(0, out)
            tap = first
            for k in range(1, taps + 1):
                if window[k]:
                    left = fma(load(source, tap * step + i), window[k], left)
                    right = fma(load(source, tap * step + i + LANES), window[k], right)
                tap = tap + 1 if tap + 1 < taps else 0
            store(out, i, left)
            store(out, i + LANES, right)


@inlined
def _blur_down(stage: Any, rings: Pointer, ring: int, y: int, out: Pointer, count: int, radius: int) -> None:
    rows, first = _row(stage, rings, ring, 0), (y - radius) % (2 * radius + 1)
    _blur(stage, rows, first, stage.source_channels * PITCH, out, count)


@inlined
def _find_detail(stage: Any, rings: Pointer, planes: Pointer, y: int, count: int, radius: int) -> None:
    source, details, threshold = _row(stage, rings, _SOURCE, y), _row(stage, rings, _DETAIL, y), parameters(stage)[1]
    _blur_down(stage, rings, _ACROSS, y, planes, count + 2 * radius, radius)
    floats = has_floats(stage)
    for c in range(stage.source_channels):
        for i in range(c * PITCH, c * PITCH + count + 2 * radius, LANES):
            detail = load(source, i + radius) - load(planes, i)
            if floats:
                detail = select(is_finite(detail), detail, 0)
            store(details, i, detail)
            store(planes, i, select(absolute(detail) > threshold, splat(1, planes), 0))
    _blur(stage, planes, 0, 1, _row(stage, rings, _MASK, y), count)


@inlined
def _add_detail(stage: Any, rings: Pointer, planes: Pointer, y: int, count: int, radius: int) -> None:
    source, details, values = _row(stage, rings, _SOURCE, y), _row(stage, rings, _DETAIL, y), parameters(stage)
    amount, low, high, floats = values[0], values[2], values[3], has_floats(stage)
    _blur_down(stage, rings, _MASK, y, planes, count, radius)
    for c in range(stage.source_channels):
        for i in range(c * PITCH, c * PITCH + count, LANES):
            value = load(source, i + 2 * radius)
            sharp = clamp(fma(load(details, i + radius), amount, value), low, high)
            sharp = fma(load(planes, i), sharp - value, value)
            store(planes, i, select(is_finite(value), sharp, value) if floats else sharp)
