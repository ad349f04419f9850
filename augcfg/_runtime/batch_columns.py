"""What a batch takes as a column: any sequence with one entry a sample."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from augcfg._errors import InputError


def count_samples(columns: Mapping[str, Any]) -> int:
    """The number of entries that every one of a batch's targets, indices and arguments has."""
    lengths = {}
    for name, values in columns.items():
        if (
            isinstance(values, str | bytes | bytearray | Mapping | Set)
            or not hasattr(values, "__len__")
            or getattr(values, "ndim", 1) == 0
        ):
            raise InputError(
                f"in a batch, {name} needs a sequence with one entry a sample, not one {type(values).__name__}"
            )
        lengths[name] = len(values)
    if len(set(lengths.values())) > 1:
        raise InputError(
            "a batch needs one entry a sample, but " + ", ".join(f"{k} has {n}" for k, n in lengths.items())
        )
    return next(iter(lengths.values()))


def by_position(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns with sample `i` at `[i]`. A pandas column would look that up as a label, and a view has no `[]`."""
    return {name: _by_position(values) for name, values in columns.items()}


def _by_position(values: Any) -> Any:
    if hasattr(values, "iloc"):
        return np.asarray(values)
    if type(values) is list or hasattr(values, "shape"):
        return values
    # A sequence that reads its entries from an archive or a database may not bear being indexed by other threads.
    return [values[i] for i in range(len(values))] if hasattr(values, "__getitem__") else list(values)
