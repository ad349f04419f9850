"""The unsharp mask with a threshold: both of its blurs in one walk down each strip of columns.

The window is symmetric, so the detail of a reflected image is the reflected detail, and only the source has a border.
"""

from typing import Any

from augcfg._backends.cpu.kernels.copy import load_run
from augcfg._backends.cpu.kernels.finishing import SLACK, aligned, finish, finish_margin
from augcfg._backends.cpu.kernels.functions import clamp
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, allocate, item_size, load, parameters, pointer, release, store
from augcfg._backends.cpu.kernels.nonfinite import has_floats, is_finite
from augcfg._backends.cpu.kernels.planes import PITCH, RUN, plane_bytes
from augcfg._backends.cpu.kernels.simd import LANES, Pointer, absolute, fma, select, splat
from augcfg._backends.tables import REFLECT_101, UNSHARP_WINDOW

# Each of these keeps the last rows of: the source, its blur across, the detail, and the mask's blur across.
_SOURCE, _ACROSS, _DETAIL, _MASK, _RINGS = range(5)


@compiled
def kernel(job: Any, real: Any) -> bool:
    radius = int(parameters(job)[UNSHARP_WINDOW])
    ring_bytes = _RINGS * (2 * radius + 1) * job.source_channels * PITCH * item_size(real)
    scratch = allocate(plane_bytes(job, real) + ring_bytes + SLACK)
    if not scratch:
        return False
    planes, rings = pointer(aligned(scratch), real), pointer(aligned(scratch) + plane_bytes(job, real), real)
    run = RUN - 4 * radius
    for x in range(job.valid_low_x, job.valid_high_x, run):
        count = min(run, job.valid_high_x - x)
        for y in range(job.valid_low_y - 4 * radius, job.valid_high_y):
            newest = _row(job, rings, _SOURCE, y + 2 * radius)
            load_run(job, newest, count + 4 * radius, 0, y + 2 * radius, x - 2 * radius, REFLECT_101)
            _blur(job, newest, 0, 1, _row(job, rings, _ACROSS, y + 2 * radius), count + 2 * radius)
            if y >= job.valid_low_y - 2 * radius:
                _find_detail(job, rings, planes, y + radius, count, radius)
            if y >= job.valid_low_y:
                _add_detail(job, rings, planes, y, count, radius)
                finish(job, planes, count, 0, y, x)
    finish_margin(job, planes)
    release(scratch)
    return True


@inlined
def _row(job: Any, rings: Pointer, ring: int, y: int) -> Pointer:
    rows = 2 * int(parameters(job)[UNSHARP_WINDOW]) + 1
    return ahead(rings, (ring * rows + y % rows) * job.source_channels * PITCH)


@compiled
def _blur(job: Any, source: Pointer, first: int, step: int, out: Pointer, count: int) -> None:
    """Sums taps that lie `step` apart, starting at tap `first` and wrapping around."""
    window = ahead(parameters(job), UNSHARP_WINDOW)
    taps = 2 * int(window[0]) + 1
    for c in range(job.source_channels):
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
def _blur_down(job: Any, rings: Pointer, ring: int, y: int, out: Pointer, count: int, radius: int) -> None:
    _blur(job, _row(job, rings, ring, 0), (y - radius) % (2 * radius + 1), job.source_channels * PITCH, out, count)


@inlined
def _find_detail(job: Any, rings: Pointer, planes: Pointer, y: int, count: int, radius: int) -> None:
    source, details, threshold = _row(job, rings, _SOURCE, y), _row(job, rings, _DETAIL, y), parameters(job)[1]
    _blur_down(job, rings, _ACROSS, y, planes, count + 2 * radius, radius)
    floats = has_floats(job)
    for c in range(job.source_channels):
        for i in range(c * PITCH, c * PITCH + count + 2 * radius, LANES):
            detail = load(source, i + radius) - load(planes, i)
            if floats:
                detail = select(is_finite(detail), detail, 0)
            store(details, i, detail)
            store(planes, i, select(absolute(detail) > threshold, splat(1, planes), 0))
    _blur(job, planes, 0, 1, _row(job, rings, _MASK, y), count)


@inlined
def _add_detail(job: Any, rings: Pointer, planes: Pointer, y: int, count: int, radius: int) -> None:
    source, details, values = _row(job, rings, _SOURCE, y), _row(job, rings, _DETAIL, y), parameters(job)
    amount, low, high, floats = values[0], values[2], values[3], has_floats(job)
    _blur_down(job, rings, _MASK, y, planes, count, radius)
    for c in range(job.source_channels):
        for i in range(c * PITCH, c * PITCH + count, LANES):
            value = load(source, i + 2 * radius)
            sharp = clamp(fma(load(details, i + radius), amount, value), low, high)
            sharp = fma(load(planes, i), sharp - value, value)
            store(planes, i, select(is_finite(value), sharp, value) if floats else sharp)
