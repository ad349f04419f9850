"""The forms that a data set's items take: each is read as a row of named values, and rebuilt from the results."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

from augcfg._errors import InputError
from augcfg._runtime.rows import RowReader
from augcfg._targets.boxes import check_stated_format
from augcfg._targets.kinds import target_of


class Item:
    """A dict, a tuple whose entries `fields` names, or a bare target."""

    __slots__ = ("_fields", "_is_bare", "entries", "row", "targets")

    def __init__(self, given: Any, fields: tuple[str | None, ...], readers: Sequence[RowReader]) -> None:
        is_tuple = isinstance(given, tuple) or (isinstance(given, list) and fields != ("video",))
        self._fields, self._is_bare = fields, not (is_tuple or isinstance(given, Mapping))
        self.entries: Any = (given,) if self._is_bare else given if is_tuple else ()
        self.row: Mapping[str, Any] = self._as_row() if is_tuple or self._is_bare else given
        self.targets = [reader.targets(self.row) for reader in readers]
        """For each plan."""
        for reader, targets in zip(readers, self.targets, strict=True):
            for name, value in targets.items():
                check_stated_format(name, value, reader.declared.options(name))

    def rebuilt(self, reader: RowReader, out: Mapping[str, Any]) -> Any:
        """The item in its own form, with each target replaced by that plan's result, as a tensor."""
        out = _views_as_tensors(out) if reader.views else {name: as_tensor(value) for name, value in out.items()}
        if not self.entries:
            return reader.with_views(self.row, out) if reader.views else dict(self.row) | out
        entries = self._as_entries(_by_target(out) if reader.views else out)
        if self._is_bare:
            return entries[0]
        return self.entries._make(entries) if hasattr(self.entries, "_make") else tuple(entries)

    def unnamed(self) -> list[int]:
        """The positions of a tuple's entries that `fields` says nothing of, and that are not dicts."""
        return [i for i in range(len(self._fields), len(self.entries)) if not isinstance(self.entries[i], Mapping)]

    def _as_row(self) -> dict[str, Any]:
        """The named entries, and the keys of any dict after them, as in torchvision's `(image, {"boxes": ...})`."""
        item, fields = self.entries, self._fields
        if len(item) < len(fields):
            raise InputError(f"fields names {len(fields)} entries, but the item has {len(item)}")
        row: dict[str, Any] = {}
        for position, entry in enumerate(item[len(fields) :], len(fields)):
            if isinstance(entry, Mapping):
                row |= entry
            elif _looks_spatial(entry):
                raise InputError(
                    f"entry {position} looks like a mask or boxes, which would no longer fit the image; name it, as in "
                    "fields=('image', 'mask'), or pass it through with fields=('image', None)"
                )
        return row | {name: entry for name, entry in zip(fields, item, strict=False) if name is not None}

    def _as_entries(self, out: Mapping[str, Any]) -> list[Any]:
        """The inverse of `_as_row`, with each target replaced by its output."""
        item, fields = self.entries, self._fields
        entries = [out.get(name, entry) if name else entry for name, entry in zip(fields, item, strict=False)]
        for entry in item[len(fields) :]:
            if isinstance(entry, Mapping):
                names = (name for name in out if target_of(name) in entry and name not in fields)
                entry = dict(entry) | {name: out[name] for name in names}
            entries.append(entry)
        return entries


def _looks_spatial(entry: Any) -> bool:
    """Whether it looks like a mask, boxes or COCO objects, which would have to move with the image."""
    if isinstance(entry, list | tuple) and entry:
        first = entry[0]
        is_box = isinstance(first, list | tuple) and len(first) == 4 and all(isinstance(v, Real) for v in first)
        return is_box or (isinstance(first, Mapping) and "bbox" in first)
    return getattr(entry, "ndim", 0) > 1 or hasattr(entry, "getbands")


def as_tensor(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value) if value.dtype.kind in "biuf" else value
    return from_dlpack(value) if hasattr(value, "__dlpack__") and not torch.is_tensor(value) else value


def _views_as_tensors(out: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """What is not stacked, such as boxes, is a list with an entry for each copy."""
    return {
        view: {
            name: [*map(as_tensor, each)] if isinstance(each, list) else as_tensor(each) for name, each in own.items()
        }
        for view, own in out.items()
    }


def _by_target(by_view: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {name: {view: by_view[view][name] for view in by_view} for name in next(iter(by_view.values()))}
