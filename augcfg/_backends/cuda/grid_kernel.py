"""The host's kernel that sorts a call's rows into launches, and finds the variant that serves all the rows of each."""

import numpy as np

from augcfg._backends import programs, tables
from augcfg._backends.cuda.modules import (
    FIELDS,
    MOST_FIXED_LINKS,
    MOST_FIXED_PLACE,
    MOST_FIXED_SLOPE,
    MOST_PLAIN_PARAMETERS,
    SIDE,
)
from augcfg._jit.linking import compiled, inlined, with_short_loops
from augcfg._jit.memory import address_of, ahead, pointer
from augcfg._jit.simd import Pointer

# The request: the addresses of the tables, of the rows' entries and of their order by place, the number of rows, the
# word of the tables at which the directories go, and the address of the grids. The last is replaced by their number.
_WORDS, _ENTRIES, _ORDER, _ROWS, _DIRECTORY, _GRIDS = range(6)
_START, _PLACE, _CHANNELS, _PIECES, _ENTRY_WORDS = range(5)
# A grid, as `launching.py` unpacks it.
_GRID_PLACE, _AT, _COUNT, _TOTAL, _MOST_PIECES, _MOST_CHANNELS, _IS_RGB, _IS_FIXED, _IS_PLAIN, _GRID_WORDS = range(10)

_SOURCE_TYPE, _SOURCE_CHANNELS, _NDIM, _COLOUR_AT, _LISTED_AT, _DEST_TYPE, _MARGIN_AT, _PROGRAM_AT, _PROGRAM_END = map(
    FIELDS.index,
    "source_type source_channels ndim colour_at listed_at dest_type margin_at program_at program_end".split(),  # noqa: SIM905
)
_LOW, _HIGH, _VALID_LOW, _VALID_HIGH = map(FIELDS.index, ("low_z", "high_z", "valid_low_z", "valid_high_z"))
_HEADER, _RGB_LINK = len(FIELDS), tables.LINK_FILL + 3
_SLOPES = 1 << 0 | 1 << 1 | 1 << 4 | 1 << 5
_PLAIN_TYPES = 1 << tables.U8 | 1 << tables.F16 | 1 << tables.F32


@compiled
def kernel(request: Pointer) -> bool:
    """A launch's directory is where each of its rows starts, and then how many blocks come before each."""
    words, order, rows = pointer(request[_WORDS], np.int64), pointer(request[_ORDER], np.int64), request[_ROWS]
    entries, grids, first = pointer(request[_ENTRIES], np.int64), 0, 0
    while first < rows:
        grid, end = ahead(pointer(request[_GRIDS], np.int64), _GRID_WORDS * grids), first
        grid[_GRID_PLACE] = place = entries[_ENTRY_WORDS * order[first] + _PLACE]
        while end < rows and entries[_ENTRY_WORDS * order[end] + _PLACE] == place:
            end += 1
        grid[_AT], grid[_COUNT] = request[_DIRECTORY] + 2 * first, end - first
        grid[_TOTAL] = grid[_MOST_PIECES] = grid[_MOST_CHANNELS] = 0
        grid[_IS_RGB] = grid[_IS_FIXED] = grid[_IS_PLAIN] = 1
        for i in range(end - first):
            entry = ahead(entries, _ENTRY_WORDS * order[first + i])
            words[grid[_AT] + i], words[grid[_AT] + grid[_COUNT] + i] = entry[_START], grid[_TOTAL]
            _add_row(grid, entry, ahead(words, entry[_START]))
        grids, first = grids + 1, end
    request[_GRIDS] = grids
    return True


@inlined
def _add_row(grid: Pointer, entry: Pointer, row: Pointer) -> None:
    pieces = entry[_PIECES]
    if pieces < 0:
        down, across = row[_HIGH + 1] - row[_LOW + 1], row[_HIGH + 2] - row[_LOW + 2]
        pieces = (row[_HIGH] - row[_LOW]) * ((down + SIDE - 1) // SIDE) * ((across + SIDE - 1) // SIDE)
    grid[_TOTAL] += pieces
    grid[_MOST_PIECES] = max(grid[_MOST_PIECES], pieces)
    grid[_MOST_CHANNELS] = max(grid[_MOST_CHANNELS], entry[_CHANNELS])
    is_flat_rgb = (row[_SOURCE_TYPE] == tables.U8) & (row[_SOURCE_CHANNELS] == 3) & (row[_NDIM] == 2)
    grid[_IS_RGB] &= is_flat_rgb & (row[_COLOUR_AT] == 0) & (row[_LISTED_AT] == 0)
    if grid[_IS_RGB]:
        parameters = pointer(address_of(row) + 8 * _HEADER, np.float64)
        grid[_IS_FIXED] = grid[_IS_FIXED] != 0 and _fits_fixed_point(row, parameters)
        grid[_IS_PLAIN] = grid[_IS_PLAIN] != 0 and _is_plain(row, parameters)


@with_short_loops
def _fits_fixed_point(row: Pointer, parameters: Pointer) -> bool:
    """The test that `affine.cu` makes of each warp in the general variant. It reads nothing past any other row."""
    if row[_MARGIN_AT] < 3 + _RGB_LINK or parameters[0] != tables.LINEAR or not 1 <= parameters[1] <= MOST_FIXED_LINKS:
        return False
    length = int(parameters[1]) * _RGB_LINK
    if 2 + length >= row[_MARGIN_AT] or parameters[2 + length] != tables.NO_DISTORTION:
        return False
    fits = True
    for link in range(2, 2 + length, _RGB_LINK):
        for i in range(_RGB_LINK):
            fits &= abs(parameters[link + i]) <= (MOST_FIXED_SLOPE if _SLOPES >> i & 1 else MOST_FIXED_PLACE)
    for axis in range(1, 3):
        fits &= max(abs(row[_VALID_LOW + axis]), abs(row[_VALID_HIGH + axis])) <= MOST_FIXED_PLACE
    return fits


@inlined
def _is_plain(row: Pointer, parameters: Pointer) -> bool:
    """Whether the program has only gains, colour matrices and clamps, each from three channels to three."""
    if not _PLAIN_TYPES >> row[_DEST_TYPE] & 1 or row[_PROGRAM_END] - row[_MARGIN_AT] > MOST_PLAIN_PARAMETERS:
        return False
    at = row[_PROGRAM_AT]
    while at < row[_PROGRAM_END]:
        opcode, length = parameters[at], int(parameters[at + 1])
        is_gain, is_matrix = opcode == programs.OP_LINEAR and length == 8, opcode == programs.OP_MIX and length == 15
        if not (is_gain or is_matrix or opcode == programs.OP_CLAMP):
            return False
        at += length
    return True
