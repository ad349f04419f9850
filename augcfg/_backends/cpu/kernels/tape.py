"""Plays a tape (`_core/tapes.py`) for one request. Each operation gives the very bits that Python's does."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from augcfg._backends.cpu.kernels.linking import builtin, compiled, inlined
from augcfg._backends.cpu.kernels.memory import address_of, ahead, allocate, pointer, release, reserve
from augcfg._backends.cpu.kernels.simd import Pointer
from augcfg._core import tapes

_STEP = tapes.INSTRUCTION_WORDS
_NO_MEMORY = -1


@builtin(lambda function, x: types.float64)
def _normal_quantile(context: Any, builder: Any, signature: Any, function: Any, x: Any) -> Any:
    real = x.type
    return builder.call(
        builder.inttoptr(function, ir.FunctionType(real, [real] * 3).as_pointer()), [x, real(0), real(1)]
    )


@builtin(lambda function, row: types.int64)
def _run_kernel(context: Any, builder: Any, signature: Any, function: Any, row: Any) -> Any:
    word = row.type
    return builder.call(builder.inttoptr(function, ir.FunctionType(word, [word] * 3).as_pointer()), [row, word(1), row])


@compiled
def kernel(request: Any, real: Any) -> bool:
    scratch = reserve(8 * (tapes.BUFFERS + tapes.MOST_INSTRUCTIONS))
    if not scratch:
        return False
    words, buffers = pointer(address_of(request), np.int64), pointer(scratch, np.int64)
    for i in range(tapes.BUFFERS):
        buffers[i] = 0
    words[tapes.STOPPED_AT] = _play(words, buffers, scratch + 8 * tapes.BUFFERS)
    for i in range(tapes.BUFFERS):
        release(buffers[i])
    release(scratch)
    return words[tapes.STOPPED_AT] != _NO_MEMORY  # type: ignore[no-any-return]


@inlined
def _play(request: Pointer, buffers: Pointer, registers: int) -> int:
    """Returns the address of the instruction at which it stopped."""
    numbers, words, keys = pointer(registers, np.float64), pointer(registers, np.int64), pointer(registers, np.uint64)
    code, i = pointer(request[tapes.FIRST_TAPE], np.int64), 0
    while True:
        opcode, a, b, c = code[0], code[1], code[2], code[3]
        if opcode == tapes.CONSTANT:
            words[i] = c
        elif opcode <= tapes.LAST_ARITHMETIC:
            numbers[i] = (
                np.float64(keys[a]) if opcode == tapes.FROM_KEY else _compute(opcode, numbers[a], numbers[b], c)
            )
            if not abs(numbers[i]) < tapes.EXACT:
                break
        elif opcode <= tapes.KEY_XOR:
            keys[i] = _mix(opcode, keys[a], keys[b], np.uint64(c))
        elif opcode == tapes.SELECT:
            words[i] = words[b if numbers[a] else c]
        elif opcode == tapes.COPY:
            words[i] = words[a]
        elif opcode == tapes.INTEGER:
            words[i] = int(numbers[a])
        elif opcode == tapes.EXPECT:
            if numbers[a] != b:
                if not c:
                    break
                code = ahead(pointer(c, np.int64), _STEP * i)
                continue
        elif opcode == tapes.INPUT:
            numbers[i] = request[c]
        elif opcode == tapes.INPUT_KEY:
            keys[i] = np.uint64(request[c]) + np.uint64(tapes.KEY_OFFSET)
        elif opcode == tapes.OUTPUT:
            request[c] = int(numbers[a])
        elif opcode == tapes.STOP:
            break
        elif not request[tapes.TARGET]:
            numbers[i] = 0
        elif opcode == tapes.ALLOCATE:
            release(buffers[c])
            size = max(int(numbers[a]), 1)
            numbers[i] = buffers[c] = allocate(size) if b else reserve(size)
            if not buffers[c]:
                return _NO_MEMORY
        elif not _run_kernel(c, registers + 8 * a):
            return _NO_MEMORY
        code, i = ahead(code, _STEP), i + 1
    return address_of(code)  # type: ignore[no-any-return]


@inlined
def _compute(opcode: int, x: float, y: float, function: int) -> Any:
    if opcode == tapes.ADD:
        return x + y
    if opcode == tapes.SUBTRACT:
        return x - y
    if opcode == tapes.MULTIPLY:
        return x * y
    if opcode == tapes.DIVIDE:
        return x / y
    if opcode == tapes.FLOOR_DIVIDE:
        return x // y
    if opcode == tapes.MODULO:
        return x % y
    if opcode == tapes.POWER:
        return x**y
    if opcode == tapes.LESS:
        return 1.0 if x < y else 0.0
    if opcode == tapes.AT_MOST:
        return 1.0 if x <= y else 0.0
    if opcode == tapes.EQUAL:
        return 1.0 if x == y else 0.0
    if opcode == tapes.ABSOLUTE:
        return abs(x)
    if opcode == tapes.FLOOR:
        return np.floor(x) + 0.0  # Integers have no negative zero.
    if opcode == tapes.CEIL:
        return np.ceil(x) + 0.0
    if opcode == tapes.RINT:
        return np.rint(x) + 0.0
    if opcode == tapes.TO_FLOAT32:
        return np.float64(np.float32(x))
    if opcode == tapes.SQRT:
        return math.sqrt(x)
    if opcode == tapes.EXP:
        return math.exp(x)
    if opcode == tapes.LOG:
        return math.log(x)
    if opcode == tapes.COS:
        return math.cos(x)
    if opcode == tapes.SIN:
        return math.sin(x)
    if opcode == tapes.TAN:
        return math.tan(x)
    return _normal_quantile(function, x) if 0 < x < 1 else math.nan


@inlined
def _mix(opcode: int, key: int, other: int, constant: int) -> int:
    if opcode == tapes.KEY_ADD:
        return key + constant
    if opcode == tapes.KEY_MULTIPLY:
        return key * constant
    if opcode == tapes.KEY_AND:
        return key & constant
    return key >> constant if opcode == tapes.KEY_SHIFT else key ^ other
