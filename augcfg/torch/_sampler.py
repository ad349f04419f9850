"""Sends the epoch along with each index, since a persistent worker never sees a change to its dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from torch.utils.data import Dataset, Sampler

from augcfg._errors import InputError
from augcfg._runtime.sample_keys import integer


class EpochSampler(Sampler[Any]):
    """Wraps a sampler, a batch sampler or a `range`, and turns each index into `(index, epoch, repeat)`.

    `repeat` counts how often the index has already come up in this pass. Each pass is the next epoch, from 0.
    """

    def __init__(self, sampler: Iterable[Any]) -> None:
        if isinstance(sampler, Dataset | Iterator) or not isinstance(sampler, Iterable):
            raise InputError(
                "EpochSampler takes indices that it can go through again each epoch, such as "
                f"RandomSampler(dataset) or range(len(dataset)), not a {type(sampler).__name__}"
            )
        self._sampler: Any = sampler
        self._next_epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next pass, for the wrapped sampler too. Later passes count on from it."""
        self._next_epoch = integer("epoch", epoch)

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        # A generator, so the epoch advances only when an index is read: a DataLoader also makes unused iterators.
        epoch, seen = self._next_epoch, Counter[int]()
        self._next_epoch += 1
        for sampler in (self._sampler, getattr(self._sampler, "sampler", None)):
            if set_epoch := getattr(sampler, "set_epoch", None):
                set_epoch(epoch)

        def key(given: Any) -> tuple[int, int, int]:
            index = integer("a sampler's index", given)
            seen[index] += 1
            return index, epoch, seen[index] - 1

        for given in self._sampler:
            yield list(map(key, given)) if isinstance(given, list) else key(given)
