"""Runs a plan in Ray Data's `map_batches`. This module does not import Ray."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.numbers import Array
from augcfg._random.keys import name_key
from augcfg._runtime.plan import Plan
from augcfg._runtime.rows import RowReader
from augcfg._runtime.sample_keys import integer

__all__ = ["Augment"]


class Augment:
    """The function for `dataset.map_batches`. It augments the columns that are targets, and passes the others through.

    A row's draws come from its value in the column `index`, an integer or text such as a path, so they do not depend on
    blocks, batch sizes, workers or retries. The exception is what the config draws once a batch: that comes from the
    first row of each batch that Ray makes. `epoch` is 0 by default, and required if the config depends on it.
    """

    def __init__(self, plan: Plan, *, index: str, epoch: int | None = None, view: int = 0) -> None:
        self._rows, self._index = RowReader(plan), index
        if epoch is None and (timeline := self._rows.declared.pipeline.timeline):
            raise timeline.unknown_epoch("Augment was given none; pass epoch=, and map the data set again each epoch")
        self._epoch, self._view = integer("epoch", 0 if epoch is None else epoch), integer("view", view)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(batch, Mapping):
            kind = type(batch).__name__
            raise InputError(f"a batch must be a dict of columns, not a {kind}; use batch_format='numpy'")
        if self._index not in batch:
            columns = list(batch)
            raise InputError(f"index is {self._index!r}, but the columns are {columns}; name one that tells rows apart")
        out = self._rows.plan.batch(
            index=[name_key(str(value)) >> 1 if isinstance(value, str) else value for value in batch[self._index]],
            epoch=self._epoch,
            view=self._view,
            args=_as_lists(self._rows.args(batch)),
            stack=False,
            threads=1,  # Ray gives a task one core.
            **_as_lists(self._rows.targets(batch)),
        )
        may_stack = self._rows.declared.is_stackable
        return dict(batch) | {name: _column(values, may_stack(name)) for name, values in out.items()}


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
