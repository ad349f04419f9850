"""Cuts the Huffman-coded scan of a baseline JPEG down to a window of its units (MCUs), without decoding coefficients.

Finding where blocks end takes one look-up for about two symbols, several times less work than decoding them. Blocks
in the window are copied bit for bit; only each row's first DC differences are coded anew.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from augcfg._jit.linking import builtin, compiled, inlined
from augcfg._jit.memory import (
    address_of,
    ahead,
    bytes_loader,
    clear_bytes,
    copy_bytes,
    load_from,
    pointer,
    release,
    reserve,
    store_to,
)
from augcfg._jit.simd import Pointer, lane_bits, lowest_bit

_LOOK = 11
"""The number of bits that index the Huffman look-up tables."""
ENTRIES = 1 << _LOOK
_UNSURE, _END = 64, 128
"""Special coefficient steps, for a code longer than `_LOOK` bits and for the end of the block."""
# A component's tables: for DC and AC the length and symbol of the first code; for AC the bits and steps of all codes.
_DC, _AC, _BITS, _STEPS, _TABLES = 0, 2 * ENTRIES, 4 * ENTRIES, 5 * ENTRIES, 6 * ENTRIES
OVERRUN = 1024
"""Zero bytes after the data, more than a block can run past its end."""
LEFT_OVER_BITS = 8 * 16
_load_32 = bytes_loader(32)
_signed: Any = np.int64  # In Numba, arithmetic that mixes signed and unsigned integers gives floats.


@builtin(lambda data, position: types.uint64)
def bits_at(context: Any, builder: Any, signature: Any, data: Any, position: Any) -> Any:
    """At least 57 bits from a bit position on, in the high end of a word."""
    word = load_from(builder, builder.add(data, builder.lshr(position, position.type(3))), ir.IntType(64))
    return builder.shl(builder.bswap(word), builder.and_(position, position.type(7)))


@builtin(lambda address, word: types.void)
def _store_big_endian(context: Any, builder: Any, signature: Any, address: Any, word: Any) -> Any:
    store_to(builder, address, builder.bswap(word))
    return context.get_dummy_value()


@inlined
def first_bits(word: int, count: int) -> int:
    """The first 0 to 63 bits of a word."""
    return _signed(word >> np.uint64(1) >> np.uint64(63 - count))  # type: ignore[no-any-return]


@inlined
def _append(out: int, position: int, word: int, count: int) -> int:
    """Writes the first `count` bits of a word, at most 56, and returns the next position."""
    used = position & 7
    kept = first_bits(bits_at(out, position - used), used) << (63 - used) << 1
    _store_big_endian(out + (position >> 3), np.uint64(kept) | np.uint64(word) >> np.uint64(used))
    return position + count


@compiled
def _copy_bits(out: int, position: int, data: int, first: int, end: int) -> int:
    head = min(-position & 7, end - first)
    position = _append(out, position, bits_at(data, first), head)
    for at in range(first + head, end, 56):
        _store_big_endian(out + (position >> 3), bits_at(data, at))
        position += min(56, end - at)
    return position  # type: ignore[no-any-return]


@inlined
def _next_ff(given: Pointer, i: int, size: int) -> int:
    """The index of the next FF byte, or `size`."""
    while i + 32 <= size:
        found = lane_bits(_load_32(address_of(given) + i) == 255)
        if found:
            return i + lowest_bit(found)  # type: ignore[no-any-return]
        i += 32
    while i < size and given[i] != 255:
        i += 1
    return i


@compiled
def unstuff(source: int, size: int, data: int) -> int:
    """Copies the scan without the zero after each FF byte, up to the first marker. Returns its length in bits."""
    given, start, i, length = pointer(source, np.uint8), 0, 0, 0
    while i < size:
        i = _next_ff(given, i, size)
        stuffed = i + 1 < size and given[i + 1] == 0
        copy_bytes(data + length, source + start, i + stuffed - start)
        length += i + stuffed - start
        if not stuffed:
            break
        start = i = i + 2
    return 8 * length


@compiled
def stuff(data: int, size: int, out: int, room: int) -> int:
    """Copies the data with a zero after each FF byte. Returns the length, or -1 if it does not fit in `room` bytes."""
    given, start, length = pointer(data, np.uint8), 0, 0
    while start < size:
        end = min(_next_ff(given, start, size) + 1, size)
        if length + end - start >= room:
            return -1
        copy_bytes(out + length, data + start, end - start)
        length += end - start
        pointer(out, np.uint8)[length] = 0
        start, length = end, length + (given[end - 1] == 255)
    return length


@compiled
def _find_code(table: Pointer, bits: int) -> tuple[int, int]:
    """The length and symbol of the code that begins 16 bits, by a table as in the file; a length of 0 if none does."""
    first, index = 0, 16
    for length in range(1, 17):
        count, code = _signed(table[length - 1]), bits >> 16 - length
        if 0 <= code - first < count:
            return length, _signed(table[index + code - first])
        first, index = (first + count) << 1, index + count
    return 0, 0


@compiled
def _code_of(table: Pointer, symbol: int) -> tuple[int, int]:
    """The length and code of a symbol; a length of 0 if it has none."""
    code, index = 0, 16
    for length in range(1, 17):
        for _ in range(table[length - 1]):
            if table[index] == symbol:
                return length, code
            code, index = code + 1, index + 1
        code <<= 1
    return 0, 0


@compiled
def index_codes(table: Pointer, out: Pointer) -> None:
    """Builds the look-up table from `_LOOK` bits to the length and symbol of the code that they begin with."""
    entry, index = 0, 16
    for length in range(1, _LOOK + 1):
        for _ in range(table[length - 1]):
            end = min(entry + (ENTRIES >> length), ENTRIES)
            for i in range(entry, end):
                out[2 * i], out[2 * i + 1] = length, table[index]
            entry, index = end, index + 1


@inlined
def _step_of(symbol: int) -> int:
    """How many coefficients an AC symbol moves on."""
    return (symbol >> 4) + 1 if symbol & 15 or symbol == 0xF0 else _END


@compiled
def _index_runs(tables: Pointer) -> None:
    for entry in range(ENTRIES):
        bits, steps = 0, 0
        while bits < _LOOK and steps < _UNSURE - 16:
            at = _AC + 2 * (entry << bits & ENTRIES - 1)
            length, symbol = _signed(tables[at]), _signed(tables[at + 1])
            if not 0 < length <= _LOOK - bits:
                break
            bits, steps = bits + length + (symbol & 15), steps + _step_of(symbol)
        tables[_BITS + entry], tables[_STEPS + entry] = bits, steps if bits else _UNSURE


@inlined
def symbol_of(word: int, index: Pointer, table: Pointer) -> tuple[int, int]:
    entry = 2 * first_bits(word, _LOOK)
    return (
        (_signed(index[entry]), _signed(index[entry + 1])) if index[entry] else _find_code(table, first_bits(word, 16))
    )


@inlined
def _skip(data: int, position: int, bits: int) -> tuple[int, int]:
    """The position up to 31 bits on, and at least 26 bits from there.

    Loading at the old position keeps the load out of the dependency chain between one look-up and the next.
    """
    return position + bits, bits_at(data, position) << np.uint64(bits)


@inlined
def _read_dc(data: int, position: int, word: int, tables: Pointer, table: Pointer) -> tuple[int, int]:
    """The bits that a DC difference takes, or 0 if it is corrupt, and its value."""
    length, size = symbol_of(word, ahead(tables, _DC), table)
    value = first_bits(bits_at(data, position) << np.uint64(length), size & 15)
    negative = _signed(2 * value < 1 << (size & 15))
    return length + size if length and size < 12 else 0, value - negative * ((1 << (size & 15)) - 1)


@inlined
def _skip_ac(data: int, position: int, word: int, tables: Pointer, table: Pointer) -> tuple[int, int]:
    """The position after a block's AC coefficients, or -1 if they are corrupt, and the bits there."""
    coefficient = 1
    while coefficient < 64:
        entry = first_bits(word, _LOOK)
        bits, reached = _signed(tables[_BITS + entry]), coefficient + _signed(tables[_STEPS + entry])
        if reached & _UNSURE:  # The block may end without an end code among these symbols, so take just one.
            length, symbol = symbol_of(word, ahead(tables, _AC), table)
            bits, reached = length + (symbol & 15), coefficient + _step_of(symbol)
            if not length or 64 < reached < _END:
                return -1, word
        (position, word), coefficient = _skip(data, position, bits), reached
    return position, word


@compiled
def _write_dc(out: int, position: int, table: Pointer, difference: int) -> int:
    """Returns the next position, or -1 if the table has no code for it."""
    size = 0
    while abs(difference) >> size:
        size += 1
    length, code = _code_of(table, size)
    if not length or size > 11:
        return -1
    value = difference if difference >= 0 else difference + (1 << size) - 1
    return _append(out, position, (code << size | value) << 64 - length - size, length + size)  # type: ignore[no-any-return]


@compiled
def _cut(request: Pointer, data: int, end: int, out: int, tables: Pointer, levels: Pointer) -> int:
    """The bits written, or -1. `levels` holds each component's DC level in the input, then in the output."""
    room, across, down, components = 8 * request[3], request[4], request[5], request[10]
    top, left, bottom, right = request[6], request[7], request[8], request[9]
    position, word, written, pending = 0, bits_at(data, 0), 0, 0
    for row in range(bottom):
        for column in range(across):
            for c in range(components):
                own, dc, ac = ahead(tables, c * _TABLES), pointer(request[12 + 3 * c], np.uint8), request[13 + 3 * c]
                for block in range(request[11 + 3 * c]):
                    bits, difference = _read_dc(data, position, word, own, dc)
                    if not bits:
                        return -1
                    after, word = _skip(data, position, bits)
                    levels[c] += difference
                    if column == left and block == 0 and row >= top:
                        if written + position - pending + 128 > room:
                            return -1
                        written = _copy_bits(out, written, data, pending, position) if c else written
                        written, pending = _write_dc(out, written, dc, levels[c] - levels[4 + c]), after
                        if written < 0:
                            return -1
                    position, word = _skip_ac(data, after, word, own, pointer(ac, np.uint8))
                    if not 0 <= position <= end:
                        return -1
            if column == right - 1 and row >= top:
                if written + position - pending + 128 > room:
                    return -1
                written, pending = _copy_bits(out, written, data, pending, position), position
                for c in range(components):
                    levels[4 + c] = levels[c]
            if column < left or column >= right or row < top:
                pending = position
    if bottom == down and end - position > LEFT_OVER_BITS:
        return -1
    return _append(out, written, np.uint64(2**64 - 1), -written & 7)  # type: ignore[no-any-return]


@compiled
def kernel(request: Pointer) -> bool:
    """The request is `int64`s: the scan's address and size, the output's, the units across and down, the window's top,
    left, bottom and right, the number of components, and for each its blocks a unit and its two tables' addresses.

    The output's size becomes the bytes written, or -1 if the data is corrupt.
    """
    tables_at = 64 + request[10] * _TABLES
    scratch = reserve(tables_at + request[1] + OVERRUN + request[3] + 16)
    if not scratch:
        return False
    clear_bytes(scratch, tables_at)
    for c in range(request[10]):
        tables = pointer(scratch + 64 + c * _TABLES, np.uint8)
        if c and request[12 + 3 * c] == request[9 + 3 * c] and request[13 + 3 * c] == request[10 + 3 * c]:
            copy_bytes(address_of(tables), address_of(tables) - _TABLES, _TABLES)
            continue
        index_codes(pointer(request[12 + 3 * c], np.uint8), ahead(tables, _DC))
        index_codes(pointer(request[13 + 3 * c], np.uint8), ahead(tables, _AC))
        _index_runs(tables)
    data, out = scratch + tables_at, scratch + tables_at + request[1] + OVERRUN
    end = unstuff(request[0], request[1], data)
    clear_bytes(data + (end >> 3), OVERRUN)
    written = _cut(request, data, end, out, pointer(scratch + 64, np.uint8), pointer(scratch, np.int64))
    request[3] = stuff(out, written >> 3, request[2], request[3]) if written >= 0 else -1
    release(scratch)
    return True
