"""Pixels as plain bytes, for stages that only move them. Any type comes through exactly."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels.finishing import made_columns, target_of
from augcfg._backends.cpu.kernels.formats import write_each
from augcfg._backends.cpu.kernels.linking import Function, compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, bytes_loader, copy_bytes, parameters, pointer, prefetch, store
from augcfg._backends.cpu.kernels.simd import Pointer, permutation, splat

FILL_PIXELS = 64
"""How many copies of the margin's pixel are kept, to fill from in blocks."""

_load_16, _load_48 = bytes_loader(16), bytes_loader(48)
_mirror_1, _mirror_2, _mirror_4, _mirror_8 = (
    permutation([16 - size - i // size * size + i % size for i in range(16)]) for size in (1, 2, 4, 8)
)
_mirror_triples = permutation([45 - i // 3 * 3 + i % 3 for i in range(48)])
_mirror_3 = permutation([*(13 - i // 3 * 3 + i % 3 for i in range(15)), 0])


@inlined
def units(job: Any) -> tuple[int, int]:
    """How many parts a pixel is moved in, and the bytes of each: whole if its channels lie together on both sides."""
    if job.source_c == job.source_item and job.target_c == job.source_item:
        return 1, job.source_channels * job.source_item
    return job.source_channels, job.source_item


@compiled
def encode_pixel(job: Any, address: int, values: Pointer) -> None:
    for c in range(job.source_channels):
        write_each(splat(address + c * job.source_item, np.int64), job.source_type, splat(values[c], np.float64))


def with_known_size(copy: Function) -> Function:
    """Specialises a loop for the common values of its last argument, so that each copy in it is a plain move."""

    def dispatch(target: int, step: int, source: Any, offset: int, count: int, size: int) -> None:
        if size == 1:
            copy(target, step, source, offset, count, 1)
        elif size == 2:
            copy(target, step, source, offset, count, 2)
        elif size == 3:
            copy(target, step, source, offset, count, 3)
        elif size == 4:
            copy(target, step, source, offset, count, 4)
        elif size == 8:
            copy(target, step, source, offset, count, 8)
        else:
            copy(target, step, source, offset, count, size)

    return compiled(dispatch)


@with_known_size
@inlined
def _copy_each(target: int, target_step: int, source: int, source_step: int, count: int, size: int) -> None:
    for i in range(count):
        copy_bytes(target + i * target_step, source + i * source_step, size)


@inlined
def _mirror_blocks(target: int, source: int, count: int, size: int) -> int:
    """Copies pixels 16 bytes at a time, reading down from `source`, and returns how many."""
    done = 0
    while size == 3 and count - done >= 16:
        lowest = source - 3 * done - 45
        prefetch(lowest + 3 * count)  # In a contiguous array, that is the next row.
        prefetch(target + 3 * (done + count))
        pixels = _load_48(lowest)
        store(pointer(target + 3 * done, np.uint8), 0, _mirror_triples(pixels, pixels))
        done += 16
    while (count - done) * size >= 16:
        block = _load_16(source + size - done * size - 16)
        if size == 3:
            block = _mirror_3(block, block)
        elif size <= 2:
            block = _mirror_1(block, block) if size == 1 else _mirror_2(block, block)
        else:
            block = _mirror_4(block, block) if size == 4 else _mirror_8(block, block)
        store(pointer(target + done * size, np.uint8), 0, block)
        done += 5 if size == 3 else 16 // size
    return done


@compiled
def copy_run(target: int, target_step: int, source: int, source_step: int, count: int, size: int) -> None:
    if target_step < 0:
        target, target_step = target + (count - 1) * target_step, -target_step
        source, source_step = source + (count - 1) * source_step, -source_step
    if target_step == size and source_step == size:
        return copy_bytes(target, source, count * size)  # type: ignore[no-any-return]
    if target_step == size and source_step == -size and (size <= 4 or size == 8):
        # A constant size leaves one shuffle in the loop.
        if size == 3:
            done = _mirror_blocks(target, source, count, 3)
        else:
            done = (
                _mirror_blocks(target, source, count, 1) if size == 1 else _mirror_blocks(target, source, count, size)
            )
        target, source, count = target + done * size, source - done * size, count - done
    return _copy_each(target, target_step, source, source_step, count, size)  # type: ignore[no-any-return]


@compiled
def fill_margin(job: Any, scratch: int) -> None:
    """`scratch` has room for `FILL_PIXELS + 1` pixels."""
    if job.margin_at == job.program_at:
        return
    encode_pixel(job, scratch, ahead(parameters(job), job.margin_at))
    parts, size = units(job)
    copies = scratch + parts * size
    for part in range(parts):
        copy_run(copies, size, scratch + part * size, 0, FILL_PIXELS, size)
        step = size if job.target_x > 0 else -size
        source = copies if step > 0 else copies + (FILL_PIXELS - 1) * size
        for z in range(job.low_z, job.high_z):
            for y in range(job.low_y, job.high_y):
                made_from, made_to = made_columns(job, z, y)
                for first, end in ((job.low_x, made_from), (made_to, job.high_x)):
                    for x in range(first, end, FILL_PIXELS):
                        at = target_of(job, z, y, x) + part * job.target_c
                        copy_run(at, job.target_x, source, step, min(FILL_PIXELS, end - x), size)
