"""Recorded tapes, in memory where a kernel can play them."""

import numpy as np

from augcfg._core import tapes
from augcfg._core.numbers import Array
from augcfg._core.pixels import address_of

_INSTRUCTION_BYTES = 8 * tapes.INSTRUCTION_WORDS


class TapeTree:
    """Each tape after the first begins as an earlier one does, and takes over at an `EXPECT` that fails there."""

    def __init__(self) -> None:
        self.first = 0
        """The address of the first tape."""
        self._tapes: dict[int, Array] = {}

    def branches_at(self, stop: int) -> bool:
        """Whether a further tape could take a request on from the address where it stopped."""
        if not stop:
            return not self.first
        code, i = self._find(stop)
        return bool(code[i, 0] == tapes.EXPECT and not code[i, 3])

    def add(self, code: Array) -> tuple[int, int]:
        """Keeps a tape, which nothing yet leads to. Returns the addresses of its first and last instructions."""
        self._tapes[address_of(code)] = code
        return address_of(code), address_of(code[-1])

    def link(self, stop: int, start: int) -> bool:
        """Sends the requests that stop there on to the tape at `start`, if it is the same up to that point."""
        if not stop:
            self.first = start
            return True
        (code, i), new = self._find(stop), self._tapes[start]
        ahead = code[:i].copy()
        ahead[ahead[:, 0] == tapes.EXPECT, 3] = 0
        if not (np.array_equal(ahead, new[:i]) and np.array_equal(code[i, :2], new[i, :2])):
            return False
        code[i, 3] = start
        return True

    def _find(self, address: int) -> tuple[Array, int]:
        start = max(start for start in self._tapes if start <= address)
        return self._tapes[start], (address - start) // _INSTRUCTION_BYTES
