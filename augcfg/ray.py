"""Runs a plan in Ray Data's `map_batches`. This module does not import Ray."""

from collections.abc import Collection, Mapping, Sequence, Sized
from typing import Any, Literal

import numpy as np

from augcfg._errors import InputError, WarnOnce
from augcfg._ir.numbers import Array
from augcfg._random.keys import name_key
from augcfg._runtime.plan import Plan
from augcfg._runtime.rows import RowReader
from augcfg._runtime.sample_keys import integer
from augcfg._targets.stale_keys import stale_keys

__all__ = ["Augment"]


class Augment:
    """The function for `dataset.map_batches`. It augments the columns that are targets, and passes the others through.

    A row's draws come from its value in the column `index`, an integer or text such as a path, so they do not depend on
    blocks, batch sizes, workers or retries. The exception is what the config draws once a batch: that comes from the
    first row of each batch that Ray makes. `epoch` is 0 by default, and required if the config depends on it.

    A step that mixes samples needs `mix`: a sequence of rows, which is its pool. Or `"batch"` takes partners from each
    batch that Ray makes, so that results do depend on the batching. A column that passes through such a step
    and looks like a label gets a warning, unless `unmixed` lists it.

    If the config has views, each target's column gives way to one for each view, such as `local_image`, in which a row
    holds all the copies.
    """

    def __init__(
        self,
        plan: Plan,
        *,
        index: str,
        epoch: int | None = None,
        view: int = 0,
        mix: Sequence[Mapping[str, Any]] | Literal["batch"] | None = None,
        unmixed: Collection[str] = (),
    ) -> None:
        self._rows, self._index = RowReader(plan), index
        if epoch is None and (timeline := self._rows.declared.pipeline.timeline):
            raise timeline.unknown_epoch("Augment was given none; pass epoch=, and map the data set again each epoch")
        self._epoch, self._view = integer("epoch", 0 if epoch is None else epoch), integer("view", view)
        self._mixing_step, self._warn = self._rows.needs(self._epoch).mixes, WarnOnce()
        self._unmixed = [unmixed] if isinstance(unmixed, str) else list(unmixed)
        if mix is None and (step := self._mixing_step):
            raise InputError(
                f"{step} needs partners, and those from Ray's batches would make results depend on the batching; pass "
                "mix=rows, a pool such as dataset.take(1000), or mix='batch' to accept that"
            )
        from_batch = mix is None or (isinstance(mix, str) and mix == "batch")
        self._pool: Any = None if from_batch else _Pool(mix, self._rows, index)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(batch, Mapping):
            kind = type(batch).__name__
            raise InputError(f"a batch must be a dict of columns, not a {kind}; use batch_format='numpy'")
        if self._index not in batch:
            names = list(batch)
            raise InputError(f"index is {self._index!r}, but the columns are {names}; name one that tells rows apart")
        out = self._rows.plan.batch(
            index=list(map(_as_index, batch[self._index])),
            epoch=self._epoch,
            view=self._view,
            args=_as_lists(self._rows.args(batch)),
            mix=self._pool,
            stack=False,
            threads=1,  # Ray gives a task one core.
            **_as_lists(self._rows.targets(batch)),
        )
        if self._mixing_step and len(batch[self._index]):
            self._warn_of_stale(batch)
        may_stack = self._rows.declared.is_stackable
        if self._rows.views:
            columns = {
                f"{view}_{name}": _column([_column(copies, may_stack(name)) for copies in values], may_stack(name))
                for view, own in out.items()
                for name, values in own.items()
            }
            return self._rows.with_views(batch, columns)
        return dict(batch) | {name: _column(values, may_stack(name)) for name, values in out.items()}

    def _warn_of_stale(self, batch: Mapping[str, Any]) -> None:
        row = {
            name: first.item() if isinstance(first := values[0], np.generic) else first
            for name, values in batch.items()
        }
        taken = {self._index, *self._rows.targets(row), *self._rows.args(row), *self._unmixed}
        for what, remedy in stale_keys(row, taken):
            said = f"{self._mixing_step} mixes in other rows, but {what} passes through and tells of its own row only"
            self._warn(what, f"{said}; {remedy}")


class _Pool:
    """Rows as the items of a plan's `mix`, read as they are drawn."""

    def __init__(self, given: Any, rows: RowReader, index: str) -> None:
        if isinstance(given, str | bytes | Mapping) or not (isinstance(given, Sized) and hasattr(given, "__getitem__")):
            raise InputError(
                f"mix must be 'batch' or a sequence of rows, such as dataset.take(1000), not {given!r:.80}"
            )
        if not len(given):
            raise InputError("mix is empty, so there is no partner; give it at least one row")
        self._given: Any = given
        self._rows, self._index = rows, index

    def __len__(self) -> int:
        return len(self._given)

    def __getitem__(self, position: int) -> dict[str, Any]:
        row = self._given[position]
        if not isinstance(row, Mapping) or self._index not in row:
            raise InputError(f"it must be a row like the data set's, a dict with the column {self._index!r}")
        keys = {"index": _as_index(row[self._index]), "args": _as_lists(self._rows.args(row))}
        return _as_lists(self._rows.targets(row)) | keys


def _as_index(value: Any) -> Any:
    return name_key(str(value)) >> 1 if isinstance(value, str) else value


def _as_lists(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _nested_lists(values) for name, values in columns.items()}


def _nested_lists(value: Any) -> Any:
    """Turns object arrays back into lists, as Arrow's nested lists arrive as arrays of arrays."""
    return list(map(_nested_lists, value)) if isinstance(value, np.ndarray) and value.dtype == object else value


def _column(values: Sequence[Any], may_stack: bool) -> Array:
    """A stacked array, or else an object array. Instances never stack, so the form does not depend on their counts."""
    values = [value.get() if hasattr(value, "__cuda_array_interface__") else value for value in values]
    if may_stack and all(value is not None for value in values) and len({(v.shape, v.dtype) for v in values}) == 1:
        return np.stack(values)
    return np.fromiter(values, object, len(values))
