"""Numbers the repeats of each index over all ranks, with no communication, by running the other ranks' samplers too."""

import random
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler

from augcfg._ir.numbers import Array


def layers(sampler: Any) -> list[Any]:
    """The sampler, and the one inside it if it is a batch sampler."""
    return [each for each in (sampler, getattr(sampler, "sampler", None)) if each is not None]


def set_epoch(sampler: Any, epoch: int) -> None:
    for each in layers(sampler):
        if method := getattr(each, "set_epoch", None):
            method(epoch)


def place_of(sampler: Any) -> tuple[int, int] | None:
    """The rank and the number of ranks, if the sampler states them and may deal one index to several."""
    for each in layers(sampler) if isinstance(sampler, Sized) else ():
        state = getattr(each, "__dict__", {})
        rank, ranks = state.get("rank"), state.get("num_replicas", state.get("world_size"))
        if isinstance(rank, int) and isinstance(ranks, int) and 0 <= rank < ranks and ranks > 1:
            # Torch's own repeats only a few indices, to even out the ranks. Their draws must not depend on that.
            return None if type(each).__iter__ is DistributedSampler.__iter__ else (rank, ranks)
    return None


def forecast(sampler: Any, epoch: int, rank: int, ranks: int) -> Iterable[tuple[int, int]]:
    """This rank's indices, each with its earlier turns on any rank. Empty if the sampler's `rank` is only for show.

    Ranks take turns, so a list that is dealt as `indices[rank::ranks]` is numbered as one process would number it.
    """
    if not _reads_rank(sampler, epoch):
        return ()
    dealt = [_dealt(sampler, epoch, each) for each in range(ranks)]
    places = [np.arange(len(indices)) * ranks + each for each, indices in enumerate(dealt)]
    every = np.concatenate(dealt)
    order = np.lexsort((np.concatenate(places), every))
    repeats, ordered = np.empty_like(order), every[order]
    repeats[order] = np.arange(len(every)) - np.searchsorted(ordered, ordered)
    own = repeats[sum(map(len, dealt[:rank])) :][: len(dealt[rank])]
    return zip(dealt[rank].tolist(), own.tolist(), strict=True)


def _reads_rank(sampler: Any, epoch: int) -> bool:
    """One that chose its share when it was made would seem to give every rank the same indices."""
    try:
        _dealt(sampler, epoch, None)
    except AttributeError:
        return True
    return False


def _dealt(sampler: Any, epoch: int, rank: int | None) -> Array:
    """What a copy of the sampler yields as that rank, or with no `rank` attribute at all."""
    attributes = [pair for each in layers(sampler) for pair in getattr(each, "__dict__", {}).items()]
    data = [value for name, value in attributes if name in ("dataset", "data_source") or isinstance(value, Dataset)]
    copy = deepcopy(sampler, {id(value): value for value in data})
    for each in layers(copy):
        if getattr(each, "__dict__", {}).pop("rank", None) is not None and rank is not None:
            each.rank = rank
    with _generators_restored():
        set_epoch(copy, epoch)
        given = list(islice(copy, len(copy)))
    return np.array([i for batch in given for i in batch] if given and isinstance(given[0], list) else given, np.int64)


@contextmanager
def _generators_restored() -> Iterator[None]:
    """A sampler may shuffle with a global generator, which the real pass must find as it was."""
    python, numpy, of_torch = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(of_torch)
