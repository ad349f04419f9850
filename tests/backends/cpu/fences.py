"""Bounds checks for kernels, which work through raw addresses that Numba cannot check.

Every input, output, intermediate image and scratch buffer ends, or begins, at a page that cannot be touched. A stray
load or store is then a crash, not a silently wrong pixel. Memory that is not promised to be zero is filled with junk.
"""

import ctypes
import math
import mmap

import numpy as np
from llvmlite.binding import add_symbol

from augcfg._backends.cpu import CpuBackend
from augcfg._tape import array_fast_path

_LIBC, _PAGE = ctypes.CDLL(None), mmap.PAGESIZE


class Fences:
    def __init__(self):
        """It must be made before any kernel is loaded."""
        self.at_start, self.lent = False, {}
        word = ctypes.c_size_t
        self._callbacks = {
            "malloc": ctypes.CFUNCTYPE(word, word)(lambda size: self._lend(self.empty(size))),
            "calloc": ctypes.CFUNCTYPE(word, word, word)(lambda count, size: self._lend(self.zeros(count * size))),
            "free": ctypes.CFUNCTYPE(None, word)(self._take_back),
        }
        for name, callback in self._callbacks.items():
            add_symbol(name, ctypes.cast(callback, ctypes.c_void_p).value)
        CpuBackend.empty = CpuBackend.memory = self.memory
        array_fast_path.empty = self.empty

    def memory(self, shape, dtype, zeroed=False):
        array = (self.zeros if zeroed else self.empty)(shape, dtype)
        return array, array.ctypes.data

    def zeros(self, shape, dtype=np.uint8):
        size = int(math.prod(np.ravel(shape)) * np.dtype(dtype).itemsize)
        room = -(-size // _PAGE) * _PAGE
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * _PAGE), np.uint8)
        for offset in 0, room + _PAGE:
            assert _LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), _PAGE, 0) == 0
        start = _PAGE + (room - size) * (not self.at_start)
        return memory[start : start + size].view(dtype).reshape(shape)

    def empty(self, shape, dtype=np.uint8):
        array = self.zeros(shape, dtype)
        array.reshape(-1).view(np.uint8)[:] = 0x5A
        return array

    def _lend(self, array):
        self.lent[array.ctypes.data] = array
        return array.ctypes.data

    def _take_back(self, address):
        if address:
            del self.lent[address]
