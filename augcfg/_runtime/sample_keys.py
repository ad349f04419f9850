"""Turns the seed and a call's index, epoch and view into each sample's key."""

import os
import secrets
import struct
from collections.abc import Sequence
from itertools import count, islice
from operator import index as as_integer
from typing import Any

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.numbers import Array
from augcfg._random.keys import branch, name_key


class SampleKeys:
    """Calls with no index are counted. A forked or pickled copy adds entropy to those, so that workers differ."""

    def __init__(self, seed: int | None, copied: bool = False) -> None:
        self.seed = secrets.randbits(64) if seed is None else seed
        self._calls = count()
        self._process = os.getpid()
        self._entropy = secrets.randbits(64) if copied else 0

    def __reduce__(self) -> tuple[Any, ...]:
        return SampleKeys, (self.seed, True)

    def one(self, index: Any, epoch: Any, view: Any) -> int:
        if type(index) is type(epoch) is type(view) is int:
            return branch(name_key(self.seed, epoch, view), index)  # type: ignore[return-value]
        key = self._stream(index is None, epoch, view)
        return branch(key, next(self._calls) if index is None else integer("index", index))  # type: ignore[return-value]

    def several(self, samples: int, indices: Sequence[Any] | None, epoch: Any, view: Any) -> Array:
        key = self._stream(indices is None, epoch, view)
        indices = list(islice(self._calls, samples)) if indices is None else indices
        try:
            listed = indices.tolist() if hasattr(indices, "tolist") else indices  # A tensor iterates slowly.
            given = np.frombuffer(struct.pack(f"{samples}q", *listed), np.uint64)
        except (TypeError, struct.error):
            given = np.array([integer("index", index) % 2**64 for index in indices], np.uint64)
        return np.asarray(branch(key, given))

    def of_partners(self, counted_key: int | None, epoch: Any, view: Any) -> int:
        """What a partner's key is made from. If the call was counted, its partners' draws are new each time too."""
        return self._stream(False, epoch, view) if counted_key is None else counted_key

    def _stream(self, counted: bool, epoch: Any, view: Any) -> int:
        key = name_key(self.seed, integer("epoch", epoch), integer("view", view))
        if not counted:
            return key
        if self._process != (process := os.getpid()):
            self._entropy, self._process = secrets.randbits(64), process
        return key ^ self._entropy


def integer(name: str, value: Any) -> int:
    try:
        return as_integer(value)
    except TypeError:
        raise InputError(f"{name} must be an integer, not {value!r:.80}") from None
