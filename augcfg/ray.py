"""A plan as a stage of Ray Data. This module does not import Ray."""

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
    blocks, batch sizes, workers or retries.
    """

    def __init__(self, plan: Plan, *, index: str, epoch: int = 0, view: int = 0) -> None:
        self._rows, self._index = RowReader(plan), index
        self._epoch, self._view = integer("epoch", epoch), integer("view", view)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(batch, Mapping):
            raise InputError(
                f"a batch must be a dict of columns, not a {type(batch).__name__}; use batch_format='numpy'"
            )
        if self._index not in batch:
            raise InputError(
                f"index is {self._index!r}, but the columns are {list(batch)}; name one that tells rows apart"
            )
        plan = self._rows.plan
        out = plan.batch(
            index=[name_key(str(value)) >> 1 if isinstance(value, str) else value for value in batch[self._index]],
            epoch=self._epoch,
            view=self._view,
            args=_regular_columns(self._rows.args(batch)),
            stack=False,
            threads=1,  # Ray gives a task one core.
            **_regular_columns(self._rows.targets(batch)),
        )
        return dict(batch) | {
            name: _column(values, self._rows.declared.has_fixed_form(name)) for name, values in out.items()
        }


def _regular_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _regular(values) for name, values in columns.items()}


def _regular(value: Any) -> Any:
    """Arrow's nested lists arrive as arrays of arrays."""
    return list(map(_regular, value)) if isinstance(value, np.ndarray) and value.dtype == object else value


def _column(values: Sequence[Any], may_stack: bool) -> Array:
    """Instances are never stacked, so that a column's form does not depend on how many each row happens to have."""
    values = [value.get() if hasattr(value, "__cuda_array_interface__") else value for value in values]
    if may_stack and all(value is not None for value in values) and len({(v.shape, v.dtype) for v in values}) == 1:
        return np.stack(values)
    return np.fromiter(values, object, len(values))
