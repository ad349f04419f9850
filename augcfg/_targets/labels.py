"""Labels: one value of any type for each instance."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.numbers import Array
from augcfg._targets.arrays import is_tensor
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.target import Annotation, JobRunner, ReadContext


@dataclass(slots=True)
class Labels(Annotation):
    built_in_names = ("labels",)
    name: str
    values: Any
    """A list, an array or a tensor."""
    per_frame: bool
    """Whether they have a leading frame axis. If not, they hold for all of a clip's frames."""
    kept: Array
    """The indices of the instances that are left. The values are copied only once, when they are written."""

    @classmethod
    def read(cls, name: str, value: Any, options: None, context: ReadContext) -> Self:
        if isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
            raise InputError(f"{name} must be a list or an array with one entry an instance, not {value!r:.80}")
        if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
            value = list(value)
        frames = context.main.frames
        lengths = {_length(row) for row in value} if frames and len(value) == frames else {None}
        per_frame = None not in lengths and len(lengths) == 1 and context.instances in (None, *lengths)
        return cls(name, value, per_frame, np.arange(len(value[0] if per_frame else value)))

    @property
    def instances(self) -> int:
        return len(self.kept)

    def by_frame(self, steps: DrawnSteps) -> Array:
        """The labels of each frame after the steps, as an `(F, N)` array of objects."""
        frames = (0,) if steps.path.frames is None else steps.path.frames
        rows = (self.values[frame] if self.per_frame else self.values for frame in frames)
        labels = (row[i] for row in rows for i in self.kept.tolist())
        return np.fromiter(labels, object).reshape(len(frames), len(self.kept))

    def take(self, kept: Array) -> Self:
        return type(self)(self.name, self.values, self.per_frame, self.kept[kept])

    def join(self, other: Self) -> Self:
        values = _joined(self.values, other.values, int(self.per_frame))
        own = len(self.values[0] if self.per_frame else self.values)
        return type(self)(self.name, values, self.per_frame, np.concatenate([self.kept, own + other.kept]))

    def write(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        if not self.per_frame:
            return {self.name: _take(self.values, self.kept)}
        frames = np.array(steps.path.frames, np.intp)
        if isinstance(self.values, list):
            return {self.name: [_take(self.values[frame], self.kept) for frame in frames]}
        return {self.name: _take(self.values, np.ix_(frames, self.kept))}


def _joined(first: Any, second: Any, axis: int) -> Any:
    if isinstance(first, list | tuple):
        return [_joined(*rows, 0) for rows in zip(first, second, strict=True)] if axis else [*first, *second]
    return (sys.modules["torch"].cat if is_tensor(first) else np.concatenate)([first, second], axis)


def _length(row: Any) -> int | None:
    return len(row) if isinstance(row, list | tuple) or getattr(row, "ndim", 0) > 0 else None


def _take(values: Any, places: Any) -> Any:
    if isinstance(values, list | tuple):
        return [values[i].copy() if isinstance(values[i], np.ndarray | list) else values[i] for i in places.tolist()]
    return np.ascontiguousarray(values[places]) if isinstance(values, np.ndarray) else values[places]
