"""Sends the epoch along with each index, since a persistent worker never sees a change to its dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from torch.utils.data import Dataset, Sampler

from augcfg._errors import InputError, WarnOnce
from augcfg._runtime.sample_keys import integer
from augcfg.torch._ranks import forecast, place_of, set_epoch

_REPEATS_A_RANK = 2**20
"""How far apart ranks start their counts, where they cannot count together."""


class EpochSampler(Sampler[Any]):
    """Sends the epoch to a `DataLoader`'s workers with each index, so that a sample's draws can be repeated.

    It turns each index into `(index, epoch, repeat)`, where `repeat` counts how often the index has already come up in
    this pass. Each pass is the next epoch, from 0.

    Args:
        sampler: A sampler, a batch sampler or a `range`. If it has a `rank` and a `num_replicas`, repeats are counted
            over all ranks.
        rank: This process's rank, for any other sampler that gives several ranks the same index. They then get
            different draws.
    """

    def __init__(self, sampler: Iterable[Any], *, rank: int | None = None) -> None:
        if isinstance(sampler, Dataset | Iterator) or not isinstance(sampler, Iterable):
            raise InputError(
                "EpochSampler takes indices that it can go through again each epoch, such as "
                f"RandomSampler(dataset) or range(len(dataset)), not a {type(sampler).__name__}"
            )
        self._rank = None if rank is None else integer("rank", rank)
        if self._rank is not None and self._rank < 0:
            raise InputError(f"rank is {rank}, but ranks count from 0")
        self._sampler: Any = sampler
        self._next_epoch, self._warn = 0, WarnOnce()

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next pass, for the wrapped sampler too. Later passes count on from it."""
        self._next_epoch = integer("epoch", epoch)

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        # A generator, so the epoch advances only when an index is read: a DataLoader also makes unused iterators.
        epoch, seen = self._next_epoch, Counter[int]()
        self._next_epoch += 1
        first_repeat, expected = self._numbering(epoch)
        set_epoch(self._sampler, epoch)

        def key(given: Any) -> tuple[int, int, int]:
            index = integer("a sampler's index", given)
            if (turn := next(expected, None)) and turn[0] == index:
                return index, epoch, turn[1]
            seen[index] += 1
            return index, epoch, first_repeat + seen[index] - 1

        for given in self._sampler:
            yield list(map(key, given)) if isinstance(given, list) else key(given)

    def _numbering(self, epoch: int) -> tuple[int, Iterator[tuple[int, int]]]:
        """Where this rank's own count of repeats starts; and, used before that count, the turns that were forecast."""
        if self._rank is not None or (place := place_of(self._sampler)) is None:
            return (self._rank or 0) * _REPEATS_A_RANK, iter(())
        try:
            turns = forecast(self._sampler, epoch, *place)
        except Exception as error:  # It runs the user's code, in a way that this was not written for.
            self._warn(
                "ranks",
                f"a copy of the {type(self._sampler).__name__} could not be run as the other ranks ({error!r:.120}), "
                "so an index that several ranks get has the same draws on each; pass EpochSampler(sampler, rank=rank) "
                "to set them apart, or rank=0 on all if none repeats",
            )
            turns = ()
        return (place[0] + 1) * _REPEATS_A_RANK if turns else 0, iter(turns)
