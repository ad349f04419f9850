"""Labels: anything at all, one an instance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augcfg._core.errors import InputError
from augcfg._core.numbers import Array


@dataclass(slots=True)
class Labels:
    values: Any
    """A list, an array or a tensor."""
    per_frame: bool

    @staticmethod
    def read(value: Any, frames: int | None, instances: int | None) -> "Labels":
        """On a clip they may have a frame axis, or hold for every frame."""
        if isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
            raise InputError(f"labels must be a list or an array with one entry an instance, not {value!r:.80}")
        if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
            value = list(value)
        lengths = {_length(row) for row in value} if frames and len(value) == frames else {None}
        return Labels(value, None not in lengths and len(lengths) == 1 and instances in (None, *lengths))

    def __len__(self) -> int:
        return len(self.values[0] if self.per_frame else self.values)

    def take(self, kept: Array | None, frames: Sequence[int] | None) -> Any:
        """A copy, of these instances or of all."""
        kept = np.arange(len(self)) if kept is None else kept
        if not self.per_frame:
            return _take(self.values, kept)
        chosen = np.array(frames, np.intp)
        if isinstance(self.values, list):
            return [_take(self.values[frame], kept) for frame in chosen]
        return _take(self.values, np.ix_(chosen, kept))


def _length(row: Any) -> int | None:
    return len(row) if isinstance(row, list | tuple) or getattr(row, "ndim", 0) > 0 else None


def _take(values: Any, places: Any) -> Any:
    if isinstance(values, list | tuple):
        return [values[i].copy() if isinstance(values[i], np.ndarray | list) else values[i] for i in places.tolist()]
    return np.ascontiguousarray(values[places]) if isinstance(values, np.ndarray) else values[places]
