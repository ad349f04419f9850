"""A map-style dataset whose items go through a plan."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import torch
from torch.utils.data import Dataset, IterableDataset

from augcfg._errors import InputError
from augcfg._runtime.plan import Plan, engine_of
from augcfg._runtime.plan_lists import PlanList
from augcfg._runtime.pool import is_sequence
from augcfg._runtime.rows import RowReader
from augcfg._runtime.warming import warm_for_unseen_input
from augcfg.torch._batches import BatchRunner
from augcfg.torch._collate import only_stacks
from augcfg.torch._fetches import Fetch, Key
from augcfg.torch._items import Fields, GivenFields, Item, objects_of, without_objects
from augcfg.torch._stacks import Fetched, Stacks
from augcfg.torch._stale import warn_of_unmoved
from augcfg.torch._torch_internals import collate_fn_behind

_SEARCHED = 100
"""How many items are read, once, to find one that has annotations."""
_NEEDS_SAMPLER = (
    "a plain index has none; give the DataLoader sampler=augcfg.torch.EpochSampler(RandomSampler(dataset)), "
    "or ask for dataset[index, epoch]"
)


class AugmentedDataset(Dataset[Any]):
    """Augments the items of a dataset: dicts, tuples such as `(image, label)`, or bare images or paths.

    An item keeps its form. Its targets become tensors, and all else passes through. If a config has views, a dict item
    has an entry for each in place of its targets, and in a tuple each target becomes a dict by view.

    Args:
        dataset: Anything with a length and an index, such as a list.
        plan: What `augcfg.compile` gave. With a list of plans, each augments the item with draws of its own, and the
            result is a tuple of such items.
        fields: The target that each entry of a tuple is; by default the first is `image`, and the rest pass through.
            As a dict it maps keys to targets, nested ones too, as in `{"objects.bbox": "boxes"}`.
        with_index: Whether to give `(item, index, epoch)`, for a second plan to go on with the same draws.
        mix: Where mixing steps take their partners from: the `DataLoader`'s `"batch"`, the whole `"dataset"`, or a
            sequence of dicts of targets, such as reference pictures for `match_histogram`.
        unmixed: The keys that are meant to pass through a mixing step, so that they are not warned of.
    """

    def __init__(
        self,
        dataset: Any,
        plan: Plan | Sequence[Plan],
        *,
        fields: GivenFields = ("image",),
        with_index: bool = False,
        mix: Literal["batch", "dataset"] | Sequence[Mapping[str, Any]] = "batch",
        unmixed: Collection[str] = (),
    ) -> None:
        if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__"):
            raise InputError(
                f"a {type(dataset).__name__} cannot be indexed; call plan(..., index=, epoch=) as you iterate over it"
            )
        if not (mix in ("batch", "dataset") if isinstance(mix, str) else is_sequence(mix)):
            raise InputError(
                "mix says where partners come from, and must be 'batch' or 'dataset', or a sequence of dicts of "
                f"targets, not {mix!r:.80}"
            )
        self._dataset, self._with_index = dataset, with_index
        self._multi_view = isinstance(plan, list | tuple) and bool(plan)
        plans: Any = plan if self._multi_view else [plan]
        self._views = list(map(RowReader, plans))
        self._plans = PlanList(self._views)
        self._batches = BatchRunner.if_needed(self._views, mix, unmixed)
        self._fields = Fields.of(fields, self._views, [unmixed] if isinstance(unmixed, str) else unmixed)
        self._objects: list[Any] | None = None
        """One item's annotations in COCO's form, if any has been looked for."""
        for view in self._views:  # No item is read here: that could open a handle that must not cross a fork.
            warm_for_unseen_input(engine_of(view.plan), self._fields.targets)

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, key: Any) -> Any:
        """`key` comes from an `EpochSampler`, or is `(index, epoch)`. For a plain index, Torch draws the epoch."""
        key = Key.of(key)
        if self._batches:
            fetch = Fetch.serving(self, key)
            return fetch.take(self._run_batch) if fetch else self._run_batch([key], alone=True)[0]
        return self._run_one(key)

    @property
    def __getitems__(self) -> Callable[[Sequence[Any]], list[Any]]:
        """Gives the items for a batch's keys. They go through `__getitem__`, if a subclass overrides it."""
        if type(self).__getitem__ is _OWN_GETITEM:
            pixel_targets = [name for view in self._views for name in view.declared.pixel_targets]
            if only_stacks(collate_fn_behind(inspect.currentframe(), self), pixel_targets):
                return self._fetch_into_stacks
        return partial(Fetch.run, self) if self._batches else _Unadvertised(Fetch.run, self)

    def _fetch_into_stacks(self, given: Sequence[Any]) -> list[Any]:
        """For a batch whose items no user's code will see, so that their pixels can be the rows of the batch itself."""
        if not (keys := list(map(Key.of, given))):
            return []
        stacks = Stacks(len(keys))
        if self._batches:
            return [Fetched(self._run_batch(keys, stacks=stacks), stacks)]
        return [Fetched([self._run_one(key, stacks, turn) for turn, key in enumerate(keys)], stacks)]

    def _run_one(self, key: Key, stacks: Stacks | None = None, turn: int = 0) -> Any:
        outs = [stacks and stacks.of_plan(view, turn) for view in range(len(self._views))]
        epoch = self._drawn_epoch() if key.epoch is None else key.epoch
        given, index = self._dataset[key.position], key.number(len(self))
        try:
            item = self._checked(Item(given, self._fields, self._views), key.position)
            return self._result(item, self._plans.run(item.row, item.rows, index, epoch, outs), index, epoch)
        except InputError as error:
            raise InputError(f"item {key.position}: {error}") from error.__cause__

    def _run_batch(self, keys: Sequence[Key], alone: bool = False, stacks: Stacks | None = None) -> list[Any]:
        assert self._batches
        if len(epochs := {key.epoch for key in keys}) > 1:
            raise InputError(
                f"a batch's items must share their epoch to mix or to draw together, but these have "
                f"{' and '.join(sorted(map(str, epochs)))}; end each epoch's last batch with it"
            )
        if (epoch := keys[0].epoch) is None:
            epoch, keys = self._drawn_epoch(), Key.with_repeats(keys, len(self))
        items, results = self._batches.run(self._read, len(self), keys, epoch, alone, stacks), []
        for key, (item, outs) in zip(keys, items, strict=True):
            try:
                results.append(self._result(item, outs, key.number(len(self)), epoch))
            except InputError as error:
                raise InputError(f"item {key.position}: {error}") from error.__cause__
        return results

    def _read(self, position: int) -> Item:
        given = self._dataset[position]
        if self._objects is None and (found := objects_of(given)):
            self._objects = [found]
        example = self._some_objects(position) if without_objects(given) else None
        return self._checked(Item(given, self._fields, self._views, example), position)

    def _some_objects(self, start: int) -> Any:
        """Items that mix need the same targets, and an image with no annotations does not show which those are."""
        if self._objects is None:
            later = (objects_of(self._dataset[(start + i) % len(self)]) for i in range(1, min(len(self), _SEARCHED)))
            self._objects = [next(filter(None, later), None)]
        return self._objects[0]

    def _checked(self, item: Item, position: int) -> Item:
        for reader, row in zip(self._views, item.rows, strict=True):
            if reader.still_checks(row):
                warn_of_unmoved(reader, row, item, position)
        return item

    def _drawn_epoch(self) -> int:
        for view in self._views:
            if timeline := view.declared.pipeline.timeline:
                raise timeline.unknown_epoch(_NEEDS_SAMPLER)
        return int(torch.randint(2**62, ()))

    def _result(self, item: Item, outs: Sequence[dict[str, Any]], index: int, epoch: int) -> Any:
        views = tuple(map(item.rebuilt, self._views, item.rows, outs))
        result = views if self._multi_view else views[0]
        return (result, index, epoch) if self._with_index else result


_OWN_GETITEM = AugmentedDataset.__getitem__


class _Unadvertised(partial[list[Any]]):
    """A `__getitems__` that works, but that a `DataLoader` passes over, for plans that have no use for batches.

    Otherwise it would find it through a wrapper that forwards attributes, and skip the wrapper's `__getitem__`.
    """

    def __bool__(self) -> bool:
        return False
