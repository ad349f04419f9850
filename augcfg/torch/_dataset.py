"""A map-style dataset whose items go through a plan."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset
from torch.utils.dlpack import from_dlpack

from augcfg._errors import InputError
from augcfg._runtime.plan import Plan
from augcfg._runtime.plan_lists import PlanList
from augcfg._runtime.rows import RowReader
from augcfg._runtime.sample_keys import integer
from augcfg._targets.boxes import check_stated_format
from augcfg._targets.kinds import target_of

_NEEDS_SAMPLER = (
    "a plain index has none; give the DataLoader sampler=augcfg.torch.EpochSampler(RandomSampler(dataset)), "
    "or ask for dataset[index, epoch]"
)


class AugmentedDataset(Dataset[Any]):
    """Augments the items of a dataset: dicts, tuples such as `(image, label)`, or bare images or paths.

    An item keeps its form. Its targets become tensors, and all else passes through. With a list of plans, each makes
    one view, and the result is a tuple of such items. `fields` names a tuple's entries, by default only the first, as
    `image`. `with_index` gives `(item, index, epoch)`, for a second plan to go on with the same draws.

    If a config has views, a dict item has an entry for each in place of its targets, and in a tuple each target becomes
    a dict by view.
    """

    def __init__(
        self,
        dataset: Any,
        plan: Plan | Sequence[Plan],
        *,
        fields: Sequence[str | None] = ("image",),
        with_index: bool = False,
    ) -> None:
        if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__"):
            raise InputError(
                f"a {type(dataset).__name__} cannot be indexed; call plan(..., index=, epoch=) as you iterate over it"
            )
        self._dataset, self._with_index = dataset, with_index
        self._multi_view = isinstance(plan, list | tuple) and bool(plan)
        plans: Any = plan if self._multi_view else [plan]
        self._views = list(map(RowReader, plans))
        self._plans = PlanList(self._views)
        self._fields = (fields,) if isinstance(fields, str) else tuple(fields)
        for name in self._fields:
            if name is not None and not all(name in view.declared.kinds for view in self._views):
                raise InputError(f"fields has {name!r}, which is not a target; write None for an entry to pass through")

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, key: Any) -> Any:
        """`key` comes from an `EpochSampler`, or is `(index, epoch)`. For a plain index, Torch draws the epoch."""
        for view in () if isinstance(key, tuple) else self._views:
            if timeline := view.declared.pipeline.timeline:
                raise timeline.unknown_epoch(_NEEDS_SAMPLER)
        position, epoch, *repeat = key if isinstance(key, tuple) else (key, int(torch.randint(2**62, ())))
        position = integer("index", position)
        item = self._dataset[position]
        index = position % len(self) + sum(repeat) * len(self)
        try:
            views = tuple(self._augment(item, index, epoch))
        except InputError as error:
            raise InputError(f"item {position}: {error}") from error.__cause__
        result = views if self._multi_view else views[0]
        return (result, index, epoch) if self._with_index else result

    def _augment(self, item: Any, index: int, epoch: int) -> list[Any]:
        """The item as each plan leaves it."""
        is_tuple = isinstance(item, tuple) or (isinstance(item, list) and self._fields != ("video",))
        if not (is_tuple or isinstance(item, Mapping)):
            return [result for (result,) in self._augment((item,), index, epoch)]
        row = self._as_row(item) if is_tuple else item
        given = [rows.targets(row) for rows in self._views]
        for rows, targets in zip(self._views, given, strict=True):
            for name, value in targets.items():
                check_stated_format(name, value, rows.declared.options(name))
        results: list[Any] = []
        for rows, out in zip(self._views, self._plans.run(row, given, index, epoch), strict=True):
            out = _views_as_tensors(out) if rows.views else {name: _as_tensor(value) for name, value in out.items()}
            if is_tuple:
                results.append(self._rebuilt(item, _by_target(out) if rows.views else out))
            else:
                results.append(rows.with_views(item, out) if rows.views else dict(item) | out)
        return results

    def _as_row(self, item: Sequence[Any]) -> dict[str, Any]:
        """The named entries, and the keys of any dict after them, as in torchvision's `(image, {"boxes": ...})`."""
        if len(item) < len(self._fields):
            raise InputError(f"fields names {len(self._fields)} entries, but the item has {len(item)}")
        row: dict[str, Any] = {}
        for position, entry in enumerate(item[len(self._fields) :], len(self._fields)):
            if isinstance(entry, Mapping):
                row |= entry
            elif _looks_spatial(entry):
                raise InputError(
                    f"entry {position} looks like a mask or boxes, which would no longer fit the image; name it, as in "
                    "fields=('image', 'mask'), or pass it through with fields=('image', None)"
                )
        return row | {name: entry for name, entry in zip(self._fields, item, strict=False) if name is not None}

    def _rebuilt(self, item: Sequence[Any], out: Mapping[str, Any]) -> tuple[Any, ...]:
        """The inverse of `_as_row`: the tuple, with each target replaced by its output."""
        entries = [out.get(name, entry) if name else entry for name, entry in zip(self._fields, item, strict=False)]
        for entry in item[len(self._fields) :]:
            if isinstance(entry, Mapping):
                names = (name for name in out if target_of(name) in entry and name not in self._fields)
                entry = dict(entry) | {name: out[name] for name in names}
            entries.append(entry)
        return item._make(entries) if hasattr(item, "_make") else tuple(entries)


def _looks_spatial(entry: Any) -> bool:
    """Whether it looks like a mask, boxes or COCO objects, which would have to move with the image."""
    if isinstance(entry, list | tuple) and entry:
        first = entry[0]
        is_box = isinstance(first, list | tuple) and len(first) == 4 and all(isinstance(v, Real) for v in first)
        return is_box or (isinstance(first, Mapping) and "bbox" in first)
    return getattr(entry, "ndim", 0) > 1 or hasattr(entry, "getbands")


def _as_tensor(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value) if value.dtype.kind in "biuf" else value
    return from_dlpack(value) if hasattr(value, "__dlpack__") and not torch.is_tensor(value) else value


def _views_as_tensors(out: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """What is not stacked, such as boxes, is a list with an entry for each copy."""
    return {
        view: {
            name: [*map(_as_tensor, each)] if isinstance(each, list) else _as_tensor(each) for name, each in own.items()
        }
        for view, own in out.items()
    }


def _by_target(by_view: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {name: {view: by_view[view][name] for view in by_view} for name in next(iter(by_view.values()))}
