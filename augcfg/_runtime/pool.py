"""The pool that one call's mixing steps take partners from, and what has been made of each item so far."""

import os
from collections.abc import Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from operator import index as as_integer
from typing import Any, NamedTuple

from augcfg._backends.base import Backend
from augcfg._errors import InputError
from augcfg._ir.numbers import concrete
from augcfg._random.draws import DrawContext
from augcfg._random.keys import branch
from augcfg._runtime.sample_keys import integer
from augcfg._sources import Source
from augcfg._targets import tv
from augcfg._targets.declared import DeclaredTargets
from augcfg._targets.mixed_pixels import SampleSoFar
from augcfg._targets.sample import Sample
from augcfg._targets.tv.forms import plain_partner

_HOW = 'a sequence of dicts of the same targets, such as [{"image": path}, ...]'


def is_sequence(given: Any) -> bool:
    return isinstance(given, Sized) and hasattr(given, "__getitem__") and not isinstance(given, Mapping | str | bytes)


class Item(NamedTuple):
    targets: Mapping[str, Any]
    args: Mapping[str, Any]
    number: int
    """Its `index`."""
    key: int


@dataclass(frozen=True, slots=True)
class FromDataSet:
    """A `mix` for samples of a data set, where a repeat of an item adds a multiple of its `length` to the index."""

    items: Any
    """`None` for the batch itself."""
    length: int | None
    keys: Mapping[str, str] = field(default_factory=dict)
    """The key under which the items have each target, where that is not its name."""


@dataclass(slots=True)
class Pool:
    """Each item is read, opened and taken through a given list of steps once, however many samples use it."""

    declared: DeclaredTargets
    given: Any = None
    """The call's `mix`."""
    indices: Sequence[Any] | None = None
    """Those of the call's own samples, if it gave any."""
    stream: int = 0
    """The key that items' keys are made from."""
    batch: Sequence[Item] = ()
    """The call's own samples, if they are the pool."""
    snapshots: dict[Hashable, SampleSoFar] = field(default_factory=dict)
    contexts: list[DrawContext] = field(default_factory=list)
    items_read: dict[int, Item] = field(default_factory=dict)
    _samples: dict[Hashable, Sample] = field(default_factory=dict)
    _sources: dict[Hashable, tuple[object, Source]] = field(default_factory=dict)
    _period: int | None = None
    """Indices that are a multiple of this apart are of the same item."""
    _keys: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.given, FromDataSet):
            self.given, self._period, self._keys = self.given.items, self.given.length, self.given.keys

    def use_batch(self, targets: Mapping[str, Any], args: Mapping[str, Any], keys: Sequence[int]) -> None:
        """Makes the call's own samples the pool. `targets` and `args` have an entry for each key."""
        indices = range(len(keys)) if self.indices is None else self.indices
        self.batch = [
            Item({name: targets[name][i] for name in targets}, {name: args[name][i] for name in args}, *numbers)
            for i, numbers in enumerate(zip(map(as_integer, indices), keys, strict=True))
        ]

    def size(self) -> int:
        if self.batch:
            return len(self.batch)
        if (given := self.given) is None:
            raise InputError(f"it needs partners; pass mix=, {_HOW}, or call plan.batch, whose samples mix together")
        if not is_sequence(given):
            raise InputError(f"mix must be {_HOW}, not a {type(given).__name__}")
        if not (size := len(given)):
            raise InputError("mix is empty, so there is no partner; give it at least one item")
        return size

    def draw(self, unit: float, own_index: int | None) -> int:
        """The position that `unit` falls on, or the next whose index is not the sample's own, if there is one."""
        size = self.size()
        first = min(int(unit * size), size - 1)
        later = (position % size for position in range(first, first + size))
        return next((position for position in later if not self._is_own(position, own_index)), first)

    def item(self, position: int) -> Item:
        if self.batch:
            return self.batch[position]
        if position not in self.items_read:
            try:
                self.items_read[position] = self._read(position)
            except InputError as error:
                raise InputError(f"partner {position}: {error}") from error.__cause__
        return self.items_read[position]

    def require_alike(self, position: int, names: tuple[str, ...]) -> None:
        """For a partner that brings all its targets."""
        item = self.item(position)
        if missing := [name for name in names if item.targets.get(name) is None]:
            raise InputError(f"it has no {missing[0]}, which the sample has; give all the same targets")
        others = [name for name, value in item.targets.items() if name not in names and value is not None]
        if self.batch and others:  # The call asks for them, and they would be lost.
            raise InputError(f"it has {others[0]}, but the sample's is None; give empty ones, or give all None")

    def shared_names(self, position: int, names: tuple[str, ...], main: str) -> tuple[str, ...]:
        """For a partner that only lends its look: those of the sample's targets that it has too."""
        targets = self.item(position).targets
        if targets.get(main) is None:
            remedy = 'give a picture as a clip of one frame, {"video": [picture]}' if main == "video" else "give it one"
            raise InputError(f"it has no {main}, which the sample has; {remedy}")
        return tuple([name for name in names if targets.get(name) is not None])

    def partner(self, position: int, names: tuple[str, ...], backend: Backend) -> Sample:
        """The item with the targets of these names. Any others that an item of `mix` has are not read."""
        self.require_alike(position, names)
        return self.opened(position, names, backend)

    def opened(self, position: int, names: tuple[str, ...], backend: Backend) -> Sample:
        """As `partner`, for names that the item is known to have."""
        if (position, names) not in self._samples:
            item = self.item(position)
            given = {name: item.targets[name] for name in names}
            if not self.batch:
                if tv.any_in(given.values()):
                    given = plain_partner(self.declared, given)
                backend.admit([value for name, value in given.items() if name in self.declared.with_pixels])
            self._samples[position, names] = self.sharing_files(self.declared.open(given, item.args), given)
        return self._samples[position, names]

    def sharing_files(self, sample: Sample, given: Mapping[str, Any]) -> Sample:
        """Gives the sample the sources that the call has already opened, so that a file is decoded once."""
        for name, target in sample.pixel_targets.items():
            value = given[name]
            key = name, os.fspath(value) if isinstance(value, str | os.PathLike) else id(value)
            target.source = self._sources.setdefault(key, (value, target.source))[1]  # Holding it keeps its id taken.
        return sample

    def close(self) -> None:
        """Breaks the cycles between draws and snapshots, which would keep the inputs alive until a full collection."""
        for context in self.contexts:
            context.mixer = None

    def _is_own(self, position: int, own_index: int | None) -> bool:
        number = self.item(position).number
        if self._period is None or own_index is None:
            return number == own_index
        return (number - own_index) % self._period == 0

    def _read(self, position: int) -> Item:
        item = self.given[position]
        if not isinstance(item, Mapping):
            raise InputError(f"it is a {type(item).__name__}, but mix must be {_HOW}")
        index, args = item.get("index"), {} if item.get("args") is None else item["args"]
        if not isinstance(args, Mapping):
            raise InputError(f"its args must be a mapping of name to value, not {type(args).__name__}")
        index = position if index is None else integer("index", index)
        if self._keys:
            item = {name: item.get(key) for name, key in self._keys.items()}
        return Item(item, args, index, concrete(branch(self.stream, index)))
