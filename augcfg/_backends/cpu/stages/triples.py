"""Converts three channels of bytes to grey, or reorders or replaces them. Pixels never leave the registers."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import read_byte_pixels, read_byte_triples, to_byte, write_byte_pixels
from augcfg._backends.cpu.sampling.borders import source_row
from augcfg._backends.cpu.sampling.table_row import dest_of, parameters
from augcfg._backends.programs import OP_MIX
from augcfg._backends.tables import EDGE
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, pointer, store
from augcfg._jit.simd import LANES, Pointer, Vector, fma, permutation, reinterpret, splat

_tripled = permutation([4 * (i // 3) for i in range(3 * LANES)])


@compiled
def kernel(stage: Any, real: Any) -> bool:
    """The rows of the source and the destination must be contiguous, and at least a vector wide."""
    instruction, width = ahead(parameters(stage), stage.program_at), stage.high_x - stage.low_x
    for z in range(stage.low_z, stage.high_z):
        for y in range(stage.low_y, stage.high_y):
            source = source_row(stage, z, y, EDGE) + 3 * (stage.low_x - stage.skipped_x)
            if instruction[0] == OP_MIX:
                _grey(dest_of(stage, z, y, stage.low_x), source, width, ahead(instruction, 3), real)
            else:
                _swizzle(dest_of(stage, z, y, stage.low_x), source, width, ahead(instruction, 3))
    return True


@inlined
def _grey(dest: int, source: int, width: int, row: Pointer, real: Any) -> None:
    red, green, blue, offset = row[0], row[1], row[2], row[3]
    for x in range(0, width, LANES):
        at = 3 * min(x, width - LANES)
        r, g, b = read_byte_triples(source + at, real)
        grey = reinterpret(to_byte(fma(b, blue, fma(g, green, fma(r, red, offset)))), np.uint8)
        store(pointer(dest + at, np.uint8), 0, _tripled(grey, grey))


@inlined
def _route(values: Pointer, c: int) -> tuple[Vector, Vector, int]:
    """For an output channel: the shift and the mask that extract its input from a pixel, and its fill, shifted."""
    index = int(values[c])
    shift, mask = splat(8 * max(index, 0), np.int32), splat(255 * (index >= 0), np.int32)
    return shift, mask, int(values[3 + c]) * (index < 0) << 8 * c


@inlined
def _swizzle(dest: int, source: int, width: int, values: Pointer) -> None:
    first, second, third = _route(values, 0), _route(values, 1), _route(values, 2)
    fill = first[2] | second[2] | third[2]
    for x in range(0, width, LANES):
        at = 3 * min(x, width - LANES)
        pixels = read_byte_pixels(source + at)
        upper = (pixels >> second[0] & second[1]) << 8 | (pixels >> third[0] & third[1]) << 16
        write_byte_pixels(dest + at, pixels >> first[0] & first[1] | upper | fill)
