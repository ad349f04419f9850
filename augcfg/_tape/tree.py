"""The tapes of one target on one kind of source, in memory where the tape kernel can play them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array
from augcfg._ir.pixels import address_of
from augcfg._jit.compiling import NO_MEMORY, request_kernel
from augcfg._tape import opcodes
from augcfg._tape.opcodes import FIRST_TAPE, STOPPED_AT
from augcfg._tape.requests import Request

_PLAYER = f"{__package__}.player"
_INSTRUCTION_BYTES = 8 * opcodes.INSTRUCTION_WORDS


@dataclass(slots=True)
class Output:
    """What all the results of one whole tape have in common. The tape writes each one's shape into its request."""

    canvas: Canvas
    ndim: int
    planar: bool
    in_place: bool
    """Whether the source needs no decoding."""


class TapeTree:
    """Each tape after the first begins as an earlier one does, and takes over at an `EXPECT` that fails there.

    A request stops at some instruction. The dicts are by that instruction's address, which is 0 while there is no tape.
    """

    def __init__(self) -> None:
        self.outputs: dict[int, Output] = {}
        self.dead_ends: dict[int, str] = {}
        """Where tracing could go no further, and why."""
        self.misses = Counter[int]()
        self._first = 0
        self._tapes: dict[int, Array] = {}

    def plan(self, request: Request) -> Output | None:
        """Plays the request on the tapes that there are now. `None` if it stops short."""
        if first := self._first:
            request[FIRST_TAPE] = first
            play(request)
        return self.outputs.get(request[STOPPED_AT])

    def plan_all(self, group: Array) -> dict[int, Output | None]:
        """The same for each row, by where they stop."""
        if first := self._first:
            group[:, FIRST_TAPE] = first
            if not request_kernel(_PLAYER)(address_of(group), len(group), group.strides[0]):
                raise MemoryError(NO_MEMORY)
        return {stop: self.outputs.get(stop) for stop in set(group[:, STOPPED_AT].tolist())}

    def branches_at(self, stop: int) -> bool:
        """Whether a further tape could take a request on from where it stopped."""
        if not stop:
            return not self._first
        code, i = self._find(stop)
        return bool(code[i, 0] == opcodes.EXPECT and not code[i, 3])

    def add(self, stop: int, tape: Array, output: Output | None, reason: str) -> bool:
        """Sends the requests that stop there on to this tape, if it is the same up to that point."""
        start, end = address_of(tape), address_of(tape[-1])
        self._tapes[start] = tape
        if output is None:
            self.dead_ends[end] = reason
        else:
            self.outputs[end] = output
        if not stop:
            self._first = start
            return True
        code, i = self._find(stop)
        before = code[:i].copy()
        before[before[:, 0] == opcodes.EXPECT, 3] = 0
        if not (np.array_equal(before, tape[:i]) and np.array_equal(code[i, :2], tape[i, :2])):
            return False
        code[i, 3] = start
        return True

    def _find(self, address: int) -> tuple[Array, int]:
        start = max(start for start in list(self._tapes) if start <= address)  # Another thread may be adding one.
        return self._tapes[start], (address - start) // _INSTRUCTION_BYTES


def play(request: Request) -> None:
    if not request_kernel(_PLAYER)(request.buffer_info()[0], 1, 0):
        raise MemoryError(NO_MEMORY)
