"""Runs a `DataLoader`'s batch as one call of each plan, for plans that mix or that draw once a batch."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch.utils.data import get_worker_info

from augcfg._errors import InputError, OutOfMemory, WarnOnce
from augcfg._runtime.plan import Plan, engine_of, plan_on
from augcfg._runtime.pool import FromDataSet
from augcfg._runtime.rows import BatchNeeds, RowReader
from augcfg._runtime.sample_keys import SampleKeys
from augcfg._targets import tv
from augcfg._targets.declared import present
from augcfg._targets.kinds import target_of
from augcfg.torch._fetches import Key
from augcfg.torch._items import Item, as_tensor
from augcfg.torch._stacks import Stacks
from augcfg.torch._stale import left_unmixed

_ALONE = (
    "this item was asked for alone, as by dataset[i], batch_size=None, a wrapper such as ConcatDataset, or a "
    "__getitem__ that changes its key; give the AugmentedDataset itself to a DataLoader with a batch_size"
)


@dataclass(slots=True)
class _Items:
    """Reads each of the data set's items once for a batch."""

    read: Callable[[int], Item]
    length: int
    by_position: dict[int, Item] = field(default_factory=dict)

    def at(self, position: int) -> Item:
        if position not in self.by_position:
            self.by_position[position] = self.read(position)
        return self.by_position[position]


@dataclass(slots=True)
class _Partners:
    """The data set as one plan's `mix`."""

    items: _Items
    as_partner: Callable[[Item], Mapping[str, Any]]

    def __len__(self) -> int:
        return self.items.length

    def __getitem__(self, position: int) -> Mapping[str, Any]:
        return self.as_partner(self.items.at(position))


@dataclass(slots=True)
class BatchRunner:
    readers: Sequence[RowReader]
    mix: Any
    """`"batch"`, `"dataset"` or a pool of its own."""
    unmixed: frozenset[str]
    warn: WarnOnce = field(default_factory=WarnOnce)

    @classmethod
    def if_needed(cls, readers: Sequence[RowReader], mix: Any, unmixed: Collection[str]) -> Self | None:
        if not any(any(reader.needs()) for reader in readers):
            return None
        return cls(readers, mix, frozenset([unmixed] if isinstance(unmixed, str) else unmixed))

    def _takes_from(self, place: str) -> bool:
        return isinstance(self.mix, str) and self.mix == place

    def run(
        self,
        read: Callable[[int], Item],
        length: int,
        keys: Sequence[Key],
        epoch: int,
        alone: bool,
        stacks: Stacks | None,
    ) -> list[tuple[Item, Sequence[dict[str, Any]]]]:
        """Each key's item, and what a single call of each plan would give for it in this batch."""
        items, own = _Items(read, length), []
        for key in keys:
            try:
                own.append(items.at(key.position))
            except InputError as error:
                raise InputError(f"item {key.position}: {error}") from error.__cause__
        by_plan = []
        for view, reader in enumerate(self.readers):
            self._check_batch(needs := reader.needs(epoch), keys, length, alone)
            if step := needs.mixes_targets:
                for key, item in zip(keys, own, strict=True):
                    if unlike := _unlike(item.targets[view], own[0].targets[view], keys[0].position):
                        raise InputError(f"item {key.position}: {step}: {unlike}")
                    self._warn_of_stale(step, view, item, key.position)
            by_plan.append(self._call(view, items, keys, epoch, stacks, bool(needs.mixes_targets)))
        return list(zip(own, zip(*by_plan, strict=True), strict=True))

    def _check_batch(self, needs: BatchNeeds, keys: Sequence[Key], length: int, alone: bool) -> None:
        if needs.mixes and self._takes_from("batch"):
            if alone:
                raise InputError(
                    f"item {keys[0].position}: {needs.mixes} takes partners from the batch, but {_ALONE}, or pass "
                    "mix='dataset'"
                )
            if length > 1 and len({key.position % length for key in keys}) == 1:
                self.warn(
                    "one item",
                    f"{needs.mixes} takes partners from the batch, but one holds only item {keys[0].position}, which "
                    "is mixed with itself; use a larger batch_size and drop_last=True, or pass mix='dataset'",
                )
        if needs.draws_per_batch and alone:
            self.warn("alone", f"{needs.draws_per_batch} draws once a batch, but draws for each item, since {_ALONE}")

    def _warn_of_stale(self, step: str, view: int, item: Item, position: int) -> None:
        reader, row = self.readers[view], item.rows[view]
        if not (row.others or item.unnamed()):
            return
        for what, remedy in left_unmixed(reader, row, item, {*reader.args(item.row), *self.unmixed}):
            said = f"item {position}: {step} mixes in other items, but {what} passes through and tells of this one only"
            self.warn(what, f"{said}; {remedy}")

    def _call(
        self, view: int, items: _Items, keys: Sequence[Key], epoch: int, stacks: Stacks | None, mixes_targets: bool
    ) -> list[dict[str, Any]]:
        reader, own = self.readers[view], [items.at(key.position) for key in keys]
        given, positions = [present(item.targets[view]) for item in own], [key.position for key in keys]

        def as_partner(item: Item) -> dict[str, Any]:
            if mixes_targets and (unlike := _unlike(item.targets[view], given[0], positions[0])):
                raise InputError(unlike)
            return item.targets[view] | {"args": reader.args(item.row)}

        plan = reader.plan_for([item.rows[view] for item in own])
        if isinstance(mix := self.mix, str):
            mix = FromDataSet(_Partners(items, as_partner) if mix == "dataset" else None, items.length)
        rows: Any = stacks.of_plan(view) if stacks and not reader.views else None
        try:
            out = plan.batch(
                index=[key.number(items.length) for key in keys],
                epoch=epoch,
                view=view,
                args=_columns([reader.args(item.row) for item in own]),
                stack=False,
                threads=1 if get_worker_info() else None,
                mix=mix,
                out=rows,
                **_columns(given),
            )
        except InputError as error:
            raise type(error)(self._naming_items(error, view, items, positions)) from error.__cause__
        if not reader.views:
            return [_of_sample(out, i, targets) for i, targets in enumerate(given)]
        return [
            {name: _stacked(_of_sample(out[name], i, targets), plan, name, positions[i]) for name in reader.views}
            for i, targets in enumerate(given)
        ]

    def _naming_items(self, error: InputError, view: int, items: _Items, positions: Sequence[int]) -> str:
        """The message, with positions in the data set for those in the batch."""
        said, partners = str(error), range(items.length) if self._takes_from("dataset") else positions
        if isinstance(self.mix, str):
            said = re.sub(r"(?<=: )partner (\d+)(?=:| is )", lambda m: f"partner item {partners[int(m[1])]}", said)
        if found := re.match(r"sample (\d+): ", said):
            return f"item {positions[int(found[1])]}: {said[found.end() :]}"
        if not isinstance(error, OutOfMemory) and (unreadable := self._unreadable(view, items)):
            return unreadable
        return f"in the batch of items {', '.join(map(str, positions))}: {said}"

    def _unreadable(self, view: int, items: _Items) -> str | None:
        """A batch's files are decoded together, so to learn whose failed, each is decoded again with no steps."""
        engine = engine_of(self.readers[view].plan)
        plain = Plan(engine.config.model_copy(update={"steps": [], "views": {}}), engine.backend_name, SampleKeys(0))
        for position, item in items.by_position.items():
            try:
                plan_on(plain, engine_of(plain).variant(item.rows[view].changes))(**item.targets[view])
            except InputError as error:
                return f"item {position}: {error}"
        return None


def _unlike(targets: Mapping[str, Any], others: Mapping[str, Any], position: int) -> str | None:
    """A partner's boxes would be lost with no word if the sample had no such key."""
    own, theirs = present(targets).keys(), present(others).keys()
    if own == theirs:
        return None
    name = min(own ^ theirs)
    found = f"has {name}, which item {position} lacks" if name in own else f"lacks {name}, which item {position} has"
    return f"it {found}; items that mix need the same targets, left empty where there are no instances"


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}


def _of_sample(out: Mapping[str, Any], i: int, given: Collection[str]) -> dict[str, Any]:
    return {name: values[i] for name, values in out.items() if target_of(name) in given and values[i] is not None}


def _stacked(copies: Mapping[str, Any], plan: Plan, view: str, position: int) -> dict[str, Any]:
    """A view's results as a single call gives them."""
    results, declared = dict(copies), engine_of(plan).declared
    for name in copies.keys() & {*declared.pixel_targets, *declared.per_sample}:
        if len({tuple(each.shape) for each in copies[name]}) > 1:
            raise InputError(f"item {position}: the copies of {name} in view {view} differ; end it with a fixed size")
        results[name] = tv.like(copies[name][0], torch.stack(list(map(as_tensor, copies[name]))))
    return results
