"""The kernel that plays a tape (`opcodes.py`) for one request. Its arithmetic matches Python's bit for bit."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from augcfg._ir.quantile import standard_quantile
from augcfg._jit.linking import builtin, compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, pointer, release, reserve
from augcfg._jit.simd import Pointer
from augcfg._random.keys import FIRST_MULTIPLIER, SECOND_MULTIPLIER
from augcfg._tape import opcodes

_STEP = opcodes.INSTRUCTION_WORDS
_NO_MEMORY = -1
_normal_quantile = compiled(standard_quantile)


@builtin(lambda function, row: types.int64)
def _run_kernel(context: Any, builder: Any, signature: Any, function: Any, row: Any) -> Any:
    word = row.type
    return builder.call(builder.inttoptr(function, ir.FunctionType(word, [word] * 3).as_pointer()), [row, word(1), row])


@compiled
def kernel(request: Pointer) -> bool:
    scratch = reserve(8 * (opcodes.BUFFERS + opcodes.MOST_INSTRUCTIONS))
    if not scratch:
        return False
    buffers = pointer(scratch, np.int64)
    for i in range(opcodes.BUFFERS):
        buffers[i] = 0
    request[opcodes.STOPPED_AT] = _play(request, buffers, scratch + 8 * opcodes.BUFFERS)
    for i in range(opcodes.BUFFERS):
        release(buffers[i])
    release(scratch)
    return request[opcodes.STOPPED_AT] != _NO_MEMORY  # type: ignore[no-any-return]


@inlined
def _play(request: Pointer, buffers: Pointer, registers: int) -> int:
    """Returns the address of the instruction at which it stopped."""
    numbers, words, keys = pointer(registers, np.float64), pointer(registers, np.int64), pointer(registers, np.uint64)
    code, i = pointer(request[opcodes.FIRST_TAPE], np.int64), 0
    while True:
        opcode, a, b, c = code[0], code[1], code[2], code[3]
        if opcode == opcodes.CONSTANT:
            words[i] = c
        elif opcode <= opcodes.LAST_ARITHMETIC:
            numbers[i] = np.float64(keys[a]) if opcode == opcodes.FROM_KEY else compute(opcode, numbers[a], numbers[b])
            if not abs(numbers[i]) < opcodes.EXACT:
                break
        elif opcode <= opcodes.KEY_XOR:
            keys[i] = compute_key(opcode, keys[a], keys[b], np.uint64(c))
        elif opcode == opcodes.SELECT:
            words[i] = words[b if numbers[a] else c]
        elif opcode == opcodes.SKIP:
            if numbers[a]:
                code, i = ahead(code, _STEP * c), i + c
        elif opcode == opcodes.COPY:
            words[i] = words[a]
        elif opcode == opcodes.INTEGER:
            words[i] = int(numbers[a])
        elif opcode == opcodes.EXPECT:
            if numbers[a] != b:
                if not c:
                    break
                code = ahead(pointer(c, np.int64), _STEP * i)
                continue
        elif opcode == opcodes.INPUT:
            numbers[i] = request[c]
        elif opcode == opcodes.INPUT_KEY:
            keys[i] = np.uint64(request[c]) + np.uint64(opcodes.KEY_OFFSET)
        elif opcode == opcodes.OUTPUT:
            request[c] = int(numbers[a])
        elif opcode == opcodes.STOP:
            break
        elif not request[opcodes.DESTINATION]:  # Only planning, so ALLOCATE and CALL do nothing.
            numbers[i] = 0
        elif opcode == opcodes.ALLOCATE:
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
def compute(opcode: int, x: float, y: float) -> Any:
    if opcode == opcodes.ADD:
        return x + y
    if opcode == opcodes.SUBTRACT:
        return x - y
    if opcode == opcodes.MULTIPLY:
        return x * y
    if opcode == opcodes.DIVIDE:
        return x / y
    if opcode == opcodes.FLOOR_DIVIDE:
        return x // y
    if opcode == opcodes.MODULO:
        return x % y
    if opcode == opcodes.POWER:
        return x**y
    if opcode == opcodes.LESS:
        return 1.0 if x < y else 0.0
    if opcode == opcodes.AT_MOST:
        return 1.0 if x <= y else 0.0
    if opcode == opcodes.EQUAL:
        return 1.0 if x == y else 0.0
    if opcode == opcodes.ABSOLUTE:
        return abs(x)
    if opcode == opcodes.FLOOR:
        return np.floor(x) + 0.0  # Integers have no negative zero.
    if opcode == opcodes.CEIL:
        return np.ceil(x) + 0.0
    if opcode == opcodes.RINT:
        return np.rint(x) + 0.0
    if opcode == opcodes.TO_FLOAT32:
        return np.float64(np.float32(x))
    if opcode == opcodes.SQRT:
        return math.sqrt(x)
    if opcode == opcodes.EXP:
        return math.exp(x)
    if opcode == opcodes.LOG:
        return math.log(x)
    if opcode == opcodes.COS:
        return math.cos(x)
    if opcode == opcodes.SIN:
        return math.sin(x)
    if opcode == opcodes.TAN:
        return math.tan(x)
    return _normal_quantile(x) if 0 < x < 1 else math.nan


@inlined
def compute_key(opcode: int, key: Any, other: Any, constant: int) -> Any:
    """The keys are `uint64`s, or vectors of them."""
    if opcode == opcodes.KEY_ADD:
        return key + constant
    if opcode == opcodes.KEY_MULTIPLY:
        return key * constant
    if opcode == opcodes.KEY_AND:
        return key & constant
    if opcode == opcodes.KEY_SCRAMBLE:
        key = (key ^ key >> np.uint64(30)) * np.uint64(FIRST_MULTIPLIER)
        key = (key ^ key >> np.uint64(27)) * np.uint64(SECOND_MULTIPLIER)
        return key ^ key >> np.uint64(31)
    return key >> constant if opcode == opcodes.KEY_SHIFT else key ^ other
