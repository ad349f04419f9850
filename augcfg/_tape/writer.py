"""A CPU backend that runs nothing: it writes its allocations and kernel calls on a tape."""

import math

import numpy as np

from augcfg._backends import tables
from augcfg._backends.cpu import CpuBackend, families_run
from augcfg._backends.cpu.loading import kernel_address, link_family
from augcfg._ir.numbers import Address, Array, DType, Nums, Symbolic, concrete
from augcfg._ir.pixels import Pixels
from augcfg._tape import opcodes
from augcfg._tape.opcodes import Tape
from augcfg._tape.traced import Traced, register

_MEASURES = 2
"""The buffer for sums and tables. Images take turns in the other two."""


class TapeWriter(CpuBackend):
    def __init__(self) -> None:
        self.tape, self._images = Tape(), 0
        self._calls: dict[int, tuple[str, bool, tuple[str, ...]]] = {}
        """For each `CALL`, its kernel's name, whether that is wide, and the families of instructions that it runs."""

    def linked(self) -> Array:
        """The tape, with its kernels loaded and their addresses filled in."""
        code = np.array(self.tape.code, np.int64)
        for i, (name, wide, families) in self._calls.items():
            for family in families:
                link_family(family, wide)
            code[i, 3] = kernel_address(name, wide)
        return code

    def allocate(
        self, samples: Address, frames: int | None, size: Nums, channels: int, dtype: DType, zeroed: bool = False
    ) -> Pixels:
        tape = self.tape
        self._images += not zeroed
        length = register(tape, math.prod(size, start=channels * dtype.itemsize))
        at = tape.emit(opcodes.ALLOCATE, length, zeroed, _MEASURES if zeroed else self._images % 2)
        return Pixels.dense(Traced(tape, at, 0), None, size, channels, dtype, False, None)

    def call(self, name: str, wide: bool, row: tables.Row, dests: Address) -> None:
        tape, words = self.tape, row_words(self.tape, row)
        first, *_ = [tape.emit(*word) for word in words]
        self._calls[tape.emit(opcodes.CALL, first)] = name, wide, families_run(name, row)

    def finish(self) -> None:
        """Each call has been written in its place."""


def row_words(tape: Tape, row: tables.Row) -> list[tuple[int, int, int, int]]:
    """The instructions that put a row in consecutive registers."""
    words = [
        (opcodes.INTEGER, register(tape, value), 0, 0)
        if isinstance(value, Symbolic)
        else (opcodes.CONSTANT, 0, 0, int(concrete(value)))
        for value in row[0]
    ]
    return words + [
        (opcodes.COPY, register(tape, value), 0, 0)
        if isinstance(value, Symbolic | np.ndarray)
        else (opcodes.CONSTANT, 0, 0, opcodes.bits_of(float(concrete(value))))
        for value in row[1]
    ]
