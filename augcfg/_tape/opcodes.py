"""A tape: straight-line code that does one sample's planning and calls its kernels.

An instruction is four `int64`s, `opcode, a, b, c`. Its result is the register of its own number, and operands name
earlier registers. Numbers are `float64`, which holds every integer below `EXACT`; keys are 64 raw bits.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from augcfg._ir.numbers import Untraceable

# Arithmetic on the numbers `a` and `b`. A result that is not within ±EXACT stops the tape.
ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, LESS, AT_MOST, EQUAL = range(10)
ABSOLUTE, FLOOR, CEIL, RINT, TO_FLOAT32, SQRT, EXP, LOG, COS, SIN, TAN = range(10, 21)
NORMAL_QUANTILE, FROM_KEY = 21, 22
LAST_ARITHMETIC = FROM_KEY

# Arithmetic modulo 2^64 on the key `a` and the constant `c`, but for KEY_XOR, which takes the keys `a` and `b`.
# KEY_SCRAMBLE is all of `keys.branch` after its addition.
KEY_ADD, KEY_MULTIPLY, KEY_AND, KEY_SHIFT, KEY_SCRAMBLE, KEY_XOR = range(23, 29)

CONSTANT = 29
"""The bits `c`."""
SELECT = 30
"""`b` if `a`, or else `c`."""
COPY, INTEGER = 31, 32
"""`a` as it is, and as an `int64`. Runs of these and of constants are the rows of kernels' tables."""
INPUT, INPUT_KEY, OUTPUT = range(33, 36)
"""Read and write word `c` of the request."""
EXPECT = 36
"""Goes on if `a` is the integer `b`. If not, it goes to the same instruction of the tape at `c`, or with 0 stops."""
ALLOCATE = 37
"""The address of `a` bytes, zeroed if `b`, which replace buffer `c`."""
CALL = 38
"""Runs the kernel at the address `c` on the row that starts at register `a`."""
STOP = 39
STORE = 40
"""Copies the `b` registers from `a` on to the address in the register `c`. Only a GPU's tapes have it."""
SKIP = 41
"""If `a`, skips the next `c` instructions, and leaves junk in their registers."""

EXACT = 2.0**53
MOST_INSTRUCTIONS = 15_000
INSTRUCTION_WORDS, BUFFERS = 4, 3

# A request starts with these words. With a `DESTINATION` of 0 it only plans: nothing is allocated, run or stored.
FIRST_TAPE, STOPPED_AT, KEY, DESTINATION, FIRST_FREE_WORD = range(5)
KEY_OFFSET = 2**63
"""Subtracted from a key, so that it fits an `int64`."""


class Tape:
    """The instructions of a tape, as it is being written."""

    def __init__(self) -> None:
        self.code: list[tuple[int, int, int, int]] = []
        self._known: dict[tuple[int, int, int, int], int] = {}

    def emit(self, opcode: int, a: int = 0, b: int = 0, c: int = 0) -> int:
        """Appends an instruction, and returns its register."""
        if len(self.code) >= MOST_INSTRUCTIONS - 1 and opcode != STOP:
            raise Untraceable("the pipeline is too long")
        self.code.append((opcode, a, b, c))
        return len(self.code) - 1

    def store(self, words: Sequence[tuple[int, int, int, int]], address: int) -> None:
        """Appends these instructions, and one that copies their results to the address in that register."""
        first, *_ = [self.emit(*word) for word in words]
        self.emit(STORE, first, len(words), address)

    @contextmanager
    def skipped_if(self, condition: int) -> Iterator[None]:
        """Around instructions whose results are not needed where that register is true. None may be an `EXPECT`."""
        at, known = self.emit(SKIP, condition), self._known.copy()
        yield
        self.code[at], self._known = (SKIP, condition, 0, len(self.code) - at - 1), known

    def once(self, opcode: int, a: int = 0, b: int = 0, c: int = 0) -> int:
        """Like `emit`, but reuses the register of an identical earlier instruction."""
        instruction = opcode, a, b, c
        if instruction not in self._known:
            self._known[instruction] = self.emit(*instruction)
        return self._known[instruction]


def bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little", signed=True)
