"""Maps bytes to bytes through a lookup table for each channel, made by running the program on all 256 levels."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import PITCH, plane_bytes
from augcfg._backends.cpu.sampling.borders import source_row
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish
from augcfg._backends.cpu.sampling.table_row import dest_of, header_at, parameters
from augcfg._backends.tables import EDGE, HEADER
from augcfg._jit.linking import builtin, call_symbol, compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, bytes_loader, copy_bytes, pointer, release, store
from augcfg._jit.simd import HAS_AVX2, LANES, Pointer, lane_numbers, permutation, select

_LEVELS, _BLOCK = 256, 32
_HEADER_BYTES = HEADER.itemsize
_load_16, _load_block, _doubled = bytes_loader(16), bytes_loader(_BLOCK), permutation(range(_BLOCK))


@compiled
def kernel(stage: Any, real: Any) -> bool:
    channels, width = stage.source_channels, stage.high_x - stage.low_x
    row_bytes = _HEADER_BYTES + 8 * stage.program_end
    scratch = allocate(plane_bytes(stage, real) + (channels + 2) * _LEVELS + row_bytes + SLACK)
    if not scratch:
        return False
    parts = aligned(scratch) + plane_bytes(stage, real)
    tables = pointer(parts + 2 * _LEVELS, np.uint8)
    _make_tables(stage, pointer(aligned(scratch), real), tables, address_of(tables) + channels * _LEVELS, row_bytes)
    dense = stage.source_x == stage.dest_x == channels and (channels == 1 or stage.source_c == stage.dest_c == 1)
    alike = dense and width * channels >= _BLOCK and _all_alike(tables, channels)
    bitwise = alike and _is_bitwise(tables)
    _split(address_of(tables), parts)
    for z in range(stage.low_z, stage.high_z):
        for y in range(stage.low_y, stage.high_y):
            source = source_row(stage, z, y, EDGE) + (stage.low_x - stage.skipped_x) * stage.source_x
            dest = dest_of(stage, z, y, stage.low_x)
            if bitwise:
                _mask_bits(dest, source, width * channels, tables[0] ^ tables[_LEVELS - 1], tables[0])
            elif alike and HAS_AVX2:
                _shuffle_blocks(dest, source, width * channels, parts)
            elif dense and channels == 3:
                _map_triples(pointer(dest, np.uint8), pointer(source, np.uint8), width, tables)
            else:
                _map_channels(stage, pointer(dest, np.uint8), pointer(source, np.uint8), width, tables)
    release(scratch)
    return True


@inlined
def _make_tables(stage: Any, planes: Pointer, tables: Pointer, room: int, row_bytes: int) -> None:
    """Runs the program on a ramp of all levels, with a copy of the stage (at `room`) that writes to the tables."""
    copy_bytes(room, address_of(parameters(stage)) - _HEADER_BYTES, row_bytes)
    ramp = header_at(room)
    ramp.dest, ramp.dest_x, ramp.dest_c = address_of(tables), 1, _LEVELS
    for c in range(stage.source_channels):
        for i in range(0, _LEVELS, LANES):
            store(planes, c * PITCH + i, lane_numbers(planes) + i)
    finish(ramp, planes, _LEVELS, 0, 0, 0)


@inlined
def _all_alike(tables: Pointer, channels: int) -> bool:
    differing = 0
    for i in range(_LEVELS, channels * _LEVELS):
        differing |= tables[i] ^ tables[i - _LEVELS]
    return differing == 0


@inlined
def _is_bitwise(table: Pointer) -> bool:
    """Whether the table only keeps, flips, sets or clears each bit, as inverting and posterising do."""
    kept, differing = table[0] ^ table[_LEVELS - 1], 0
    for i in range(_LEVELS):
        differing |= table[i] ^ (i & kept) ^ table[0]
    return differing == 0


@inlined
def _mask_bits(dest: int, source: int, count: int, kept: int, flipped: int) -> None:
    for first in range(0, count, _BLOCK):
        i = min(first, count - _BLOCK)
        store(pointer(dest + i, np.uint8), 0, _load_block(source + i) & kept ^ flipped)


@inlined
def _split(table: int, parts: int) -> None:
    """Splits the table into parts of 16 entries for `_shuffle_blocks`, repeated to fill a vector.

    Each part but the first in its half of the table is XORed with the one before it.
    """
    for k in range(16):
        part = _load_16(table + 16 * k)
        if k % 8:
            part ^= _load_16(table + 16 * k - 16)
        store(pointer(parts, np.uint8), _BLOCK * k, _doubled(part, part))


@builtin(lambda part, indices: indices)
def _shuffle(context: Any, builder: Any, signature: Any, part: Any, indices: Any) -> Any:
    """x86's `pshufb`: the entry at each index's low four bits, or 0 if it is negative. LLVM has no portable form."""
    return call_symbol(builder, "llvm.x86.avx2.pshuf.b", part.type, part, indices) if HAS_AVX2 else indices


@compiled
def _shuffle_blocks(dest: int, source: int, count: int, parts: int) -> None:
    """Looks up 32 bytes at a time. A byte takes an entry from every part up to its own; their XOR is its result."""
    for first in range(0, count, _BLOCK):
        i = min(first, count - _BLOCK)
        values = _load_block(source + i)
        index = values & 127
        low = high = values & 0
        for k in range(8):
            low ^= _shuffle(_load_block(parts + _BLOCK * k), index)
            high ^= _shuffle(_load_block(parts + _BLOCK * (8 + k)), index)
            index -= 16
        store(pointer(dest + i, np.uint8), 0, select(values > 127, high, low))


@compiled
def _map_triples(dest: Pointer, source: Pointer, count: int, tables: Pointer) -> None:
    second, third = ahead(tables, _LEVELS), ahead(tables, 2 * _LEVELS)
    for i in range(0, 3 * count, 3):
        dest[i], dest[i + 1], dest[i + 2] = tables[source[i]], second[source[i + 1]], third[source[i + 2]]


@compiled
def _map_channels(stage: Any, dest: Pointer, source: Pointer, count: int, tables: Pointer) -> None:
    source_step, dest_step = stage.source_x, stage.dest_x
    for c in range(stage.source_channels):
        values, out = ahead(source, c * stage.source_c), ahead(dest, c * stage.dest_c)
        table = ahead(tables, c * _LEVELS)
        for i in range(count):
            out[i * dest_step] = table[values[i * source_step]]
