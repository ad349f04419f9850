"""Keyed randomness. Released configs depend on every constant here, so none of them may change."""

from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from augcfg._ir.numbers import Array, Key, Num, Symbolic

_MASK = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15
FIRST_MULTIPLIER, SECOND_MULTIPLIER = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


@lru_cache(4096)
def name_key(*names: str | int) -> int:
    """A 64-bit key of names and integers that is the same in every process."""
    return int.from_bytes(blake2b(ascii(names).encode(), digest_size=8).digest(), "little")


def branch(key: Key, counter: Key) -> Key:
    """Output number `counter` of SplitMix64 seeded with `key`. Either may be a `uint64` array."""
    x: Any = (key + ((counter + 1) * _GOLDEN & _MASK)) & _MASK
    if type(x) is not int and isinstance(x, Symbolic):
        return x.scrambled()
    x = (x ^ x >> 30) * FIRST_MULTIPLIER & _MASK
    x = (x ^ x >> 27) * SECOND_MULTIPLIER & _MASK
    return x ^ x >> 31  # type: ignore[no-any-return]


def branches(key: Key, count: int) -> Array:
    """The first `count` branches of one key."""
    return np.asarray(branch(key, np.arange(count, dtype=np.uint64)))


def to_unit(key: Key) -> Num:
    """A float in `[0, 1)`."""
    return (key >> 11) * 2.0**-53  # type: ignore[return-value]
