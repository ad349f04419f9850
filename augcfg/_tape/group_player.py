"""The kernel that plays tapes for a GPU's batch: many requests at a time, one in each lane of a vector.

It gives what `player.py` does, but runs no kernels and allocates nothing. Where requests part at an `EXPECT`, those
that leave wait until the others have stopped. Registers are written once, so theirs are still there when they go on.
"""

from typing import Any

import numpy as np

from augcfg._jit import simd
from augcfg._jit.linking import builtin, compiled, inlined, with_short_loops
from augcfg._jit.memory import WORD, address_of, ahead, load_from, pointer, release, reserve, store
from augcfg._jit.simd import Pointer, Vector, VectorType, convert, lane_bits, lowest_bit, reinterpret, select
from augcfg._tape import opcodes
from augcfg._tape.player import compute, compute_key

_STEP = opcodes.INSTRUCTION_WORDS
_WIDTH = 16
"""More lanes share the cost of reading an instruction, but are wasted on a request that has gone its own way."""
# For each lane: its request's address, the address and the number of the instruction at which it waits, and the number
# of the first instruction that it does not skip.
_REQUEST, _CODE, _NUMBER, _WAKES, _STATE = range(0, 5 * _WIDTH, _WIDTH)
_CACHE_LINE = 64


@builtin(lambda values, index: VectorType(values.dtype, _WIDTH))
def _load(context: Any, builder: Any, signature: Any, values: Any, index: Any) -> Any:
    address = builder.ptrtoint(builder.gep(values, [index]), WORD)
    return load_from(builder, address, context.get_value_type(signature.return_type))


@compiled
def kernel(group: Pointer) -> bool:
    """`group` is the first request's address, how many there are, and the bytes between them."""
    scratch = reserve(_CACHE_LINE + 8 * (_STATE + _WIDTH * opcodes.MOST_INSTRUCTIONS))
    if not scratch:
        return False
    state = pointer((scratch + _CACHE_LINE) & -_CACHE_LINE, np.int64)
    for first in range(0, group[1], _WIDTH):
        count = min(_WIDTH, group[1] - first)
        for lane in range(count):
            state[_REQUEST + lane] = request = group[0] + group[2] * (first + lane)
            state[_CODE + lane] = pointer(request, np.int64)[opcodes.FIRST_TAPE]
            state[_NUMBER + lane] = state[_WAKES + lane] = 0
        waiting = (1 << count) - 1
        while waiting:
            leader, lanes = lowest_bit(waiting), 0
            for lane in range(count):  # The furthest goes first, as it overwrites the registers after its place.
                if waiting >> lane & 1 and state[_NUMBER + lane] > state[_NUMBER + leader]:
                    leader = lane
            for lane in range(count):
                lanes |= waiting & int(state[_CODE + lane] == state[_CODE + leader]) << lane
            waiting = waiting & ~lanes | _play(state, lanes, state[_CODE + leader], state[_NUMBER + leader])
    release(scratch)
    return True


@inlined
def _play(state: Pointer, lanes: int, start: int, i: int) -> int:
    """Plays the lanes, a bit each, from instruction `i` at the address `start`. Returns those that went elsewhere."""
    registers, code, parted = address_of(ahead(state, _STATE)), pointer(start, np.int64), 0
    numbers, words, keys = pointer(registers, np.float64), pointer(registers, np.int64), pointer(registers, np.uint64)
    while lanes:
        opcode, a, b, c, at = code[0], _WIDTH * code[1], _WIDTH * code[2], code[3], _WIDTH * i
        if opcode == opcodes.CONSTANT:
            store(words, at, (_load(state, 0) & 0) + c)
        elif opcode <= opcodes.LAST_ARITHMETIC:
            if opcode == opcodes.FROM_KEY:
                store(numbers, at, convert(_load(keys, a), numbers))
            elif not _compute(opcode, _load(numbers, a), _load(numbers, b), ahead(numbers, at)):
                _compute_each(opcode, numbers, at, a, b, _awake(state, lanes, i))
            inexact = lanes & ~lane_bits(simd.absolute(_load(numbers, at)) < opcodes.EXACT)
            if inexact:
                lanes &= ~_stop(state, _awake(state, inexact, i), code)
        elif opcode <= opcodes.KEY_XOR:
            store(keys, at, compute_key(opcode, _load(keys, a), _load(keys, b), np.uint64(c)))
        elif opcode == opcodes.SELECT:
            store(words, at, select(_load(numbers, a) == 0, _load(words, _WIDTH * c), _load(words, b)))
        elif opcode == opcodes.COPY:
            store(words, at, _load(words, a))
        elif opcode == opcodes.INTEGER:
            store(words, at, convert(_load(numbers, a), words))
        elif opcode == opcodes.SKIP:
            awake, goes_on = _awake(state, lanes, i), lane_bits(_load(numbers, a) == 0)
            if awake & goes_on:
                _skip(state, awake & ~goes_on, i + c + 1)
            else:
                code, i = ahead(code, _STEP * c), i + c
        elif opcode == opcodes.EXPECT:
            others = lanes & ~lane_bits(_load(numbers, a) == code[2])
            if others and c:
                parted |= others
                _wait(state, others, c + 8 * _STEP * i, i)
            elif others:
                _stop(state, others, code)
            lanes &= ~others
        elif opcode == opcodes.STOP:
            lanes &= ~_stop(state, lanes, code)
        else:
            _exchange(state, registers, code, at, _awake(state, lanes, i))
        code, i = ahead(code, _STEP), i + 1
    return parted


@inlined
def _awake(state: Pointer, lanes: int, i: int) -> int:
    """Those of the lanes that do not skip instruction `i`."""
    return lanes & lane_bits(_load(state, _WAKES) <= i)  # type: ignore[no-any-return]


@with_short_loops
def _stop(state: Pointer, lanes: int, code: Pointer) -> int:
    for lane in range(_WIDTH):
        if lanes >> lane & 1:
            pointer(state[_REQUEST + lane], np.int64)[opcodes.STOPPED_AT] = address_of(code)
    return lanes


@inlined
def _skip(state: Pointer, lanes: int, until: int) -> None:
    while lanes:
        state[_WAKES + lowest_bit(lanes)] = until
        lanes &= lanes - 1


@with_short_loops
def _wait(state: Pointer, lanes: int, code: int, i: int) -> None:
    for lane in range(_WIDTH):
        if lanes >> lane & 1:
            state[_CODE + lane], state[_NUMBER + lane] = code, i


@compiled
def _exchange(state: Pointer, registers: int, code: Pointer, at: int, lanes: int) -> None:
    """Runs an instruction that reads or writes the requests or other memory."""
    opcode, a, count, c = code[0], _WIDTH * code[1], code[2], code[3]
    while lanes:
        lane = lowest_bit(lanes)
        request, own = pointer(state[_REQUEST + lane], np.int64), registers + 8 * lane
        numbers, words = pointer(own, np.float64), pointer(own, np.int64)
        if opcode == opcodes.INPUT:
            numbers[at] = request[c]
        elif opcode == opcodes.INPUT_KEY:
            pointer(own, np.uint64)[at] = np.uint64(request[c]) + np.uint64(opcodes.KEY_OFFSET)
        elif opcode == opcodes.OUTPUT:
            request[c] = int(numbers[a])
        elif request[opcodes.DESTINATION]:
            row = pointer(int(numbers[_WIDTH * c]), np.int64)
            for word in range(count):
                row[word] = words[a + _WIDTH * word]
        lanes &= lanes - 1


@inlined
def _compute(opcode: int, x: Vector, y: Vector, result: Pointer) -> bool:
    """False if the operation has no vector form."""
    zeros = reinterpret(reinterpret(x, np.int64) & 0, x)
    if opcode == opcodes.ADD:
        store(result, 0, x + y)
    elif opcode == opcodes.SUBTRACT:
        store(result, 0, x - y)
    elif opcode == opcodes.MULTIPLY:
        store(result, 0, x * y)
    elif opcode == opcodes.DIVIDE:
        store(result, 0, x / y)
    elif opcode == opcodes.LESS:
        store(result, 0, select(x < y, 1, zeros))
    elif opcode == opcodes.AT_MOST:
        store(result, 0, select(x <= y, 1, zeros))
    elif opcode == opcodes.EQUAL:
        store(result, 0, select(x == y, 1, zeros))
    elif opcode == opcodes.ABSOLUTE:
        store(result, 0, simd.absolute(x))
    elif opcode == opcodes.FLOOR:
        store(result, 0, simd.floor(x) + 0.0)
    elif opcode == opcodes.CEIL:
        store(result, 0, 0.0 - simd.floor(0.0 - x))
    elif opcode == opcodes.RINT:
        store(result, 0, simd.rint(x) + 0.0)
    elif opcode == opcodes.SQRT:
        store(result, 0, simd.sqrt(x))
    else:
        return False
    return True


@compiled
def _compute_each(opcode: int, numbers: Pointer, at: int, a: int, b: int, lanes: int) -> None:
    while lanes:
        lane = lowest_bit(lanes)
        numbers[at + lane] = compute(opcode, numbers[a + lane], numbers[b + lane])
        lanes &= lanes - 1
