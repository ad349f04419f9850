"""Boxes, labels and classes of a whole batch at once. Each gives what its kind does for one sample at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.numbers import Array
from augcfg._random.values import LARGEST
from augcfg._targets import boxes
from augcfg._targets.arrays import as_array, host_column, is_tensor, like, read_numbers
from augcfg._targets.boxes import Boxes
from augcfg._targets.class_label import ClassLabel, ClassOptions
from augcfg._targets.declared import DeclaredTargets
from augcfg._targets.labels import Labels
from augcfg._targets.upright_boxes import LEG_WORDS, first_leg, follow_runs


class NeedsPython(Exception):
    """The batch must go one sample at a time, which also words any fault in it. The message says why."""


@dataclass(slots=True)
class Origins:
    """For each of some results, the samples of the batch that are mixed into it, its own first."""

    samples: Array
    """`(N, K)`. A result with fewer has -1 for the rest."""
    shares: Array
    """`(N, K)`."""
    legs: Array
    """`(N, K, L, LEG_WORDS)`: the path from each one's input, as the box kernel takes it. A leg of zeros is none."""

    @classmethod
    def unmixed(cls, size: Sequence[Any], count: int) -> Self:
        legs = np.empty((count, 1, 1, LEG_WORDS))
        for word, value in enumerate(first_leg(*size)):
            legs[:, 0, :, word] = value
        return cls(np.arange(count)[:, None], np.ones((count, 1)), legs)

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.empty((count, 0), np.int64), np.empty((count, 0)), np.empty((count, 0, 0, LEG_WORDS)))

    def mixed(self, positions: Array, shares: Array, legs: Array) -> "Origins":
        """The origins of results that each mix the rows at `positions`, `(N, P)`, and move each along its `legs`."""
        (count, parts), (each, earlier) = positions.shape, self.legs.shape[1:3]
        joined = np.empty((count, parts, each, earlier + legs.shape[2], LEG_WORDS))
        joined[:, :, :, :earlier], joined[:, :, :, earlier:] = self.legs[positions], legs[:, :, None]
        samples, shares = self.samples[positions], self.shares[positions] * shares[..., None]
        return Origins(
            *[values.reshape(count, parts * each, *values.shape[3:]) for values in (samples, shares, joined)]
        )

    def put(self, members: Array, rows: "Origins") -> None:
        """Sets these rows, which it does not have yet."""
        count, most, longest = self.legs.shape[:3]
        if len(members) == count:
            self.samples, self.shares, self.legs = rows.samples, rows.shares, rows.legs
            return
        each, length = rows.legs.shape[1:3]
        if each > most or length > longest:
            more = (0, 0), (0, max(each - most, 0))
            self.samples, self.shares = np.pad(self.samples, more, constant_values=-1), np.pad(self.shares, more)
            self.legs = np.pad(self.legs, (*more, (0, max(length - longest, 0)), (0, 0)))
        self.samples[members, :each], self.shares[members, :each] = rows.samples, rows.shares
        self.legs[members, :each, :length] = rows.legs


class BatchAnnotations:
    """It reads them as it is made, and raises `NeedsPython` for any that it cannot take."""

    def __init__(self, declared: DeclaredTargets, columns: Mapping[str, Any], size: Sequence[Any]) -> None:
        """`size` is that of the inputs: numbers, or `(N, 1)` columns."""
        self._declared, self._given = declared, columns
        self._classes: dict[str, Array] = {}
        self._rows: dict[str, Array] = {}
        self._counts: list[int] | None = None
        for name, values in columns.items():
            try:
                if declared.kinds[name] is ClassLabel:
                    self._classes[name] = _read_classes(values, declared.options(name))
                else:
                    self._rows[name] = self._read_rows(values, name == "boxes")
            except (InputError, TypeError, ValueError) as error:
                raise NeedsPython(f"the samples' {name} are not alike") from error
        if self.has_boxes:
            given, counts = self._rows["boxes"], self._counts or ()
            each = [np.repeat(extent, counts, 0) if isinstance(extent, np.ndarray) else extent for extent in size]
            self._rows["boxes"] = corners = boxes.to_corners(given, declared.options("boxes").format, tuple(each))
            if not (np.abs(given).max(initial=0) <= LARGEST and (corners[:, 2:] >= corners[:, :2]).all()):
                raise NeedsPython("a box is not valid")

    @property
    def has_boxes(self) -> bool:
        return "boxes" in self._given

    def _read_rows(self, values: Any, are_boxes: bool) -> Array:
        """All the samples' rows, end to end. An empty array may be of any type and shape."""
        counts, kinds = list(map(len, values)), set(map(type, values))
        if self._counts not in (None, counts) or len(kinds) > 1:
            raise ValueError
        self._counts = counts
        if kinds == {list} and not are_boxes:
            if not set(map(type, chain.from_iterable(values))) <= {int, float, bool, str}:
                raise TypeError
            return np.fromiter(chain.from_iterable(values), object)
        arrays = [as_array(each, "") for each in values] if kinds == {list} else host_column(values)
        has_gradients = is_tensor(values[0]) and any(each.requires_grad for each in values)
        if set(map(type, arrays)) != {np.ndarray} or has_gradients:
            raise TypeError
        filled = [array for array, count in zip(arrays, counts, strict=True) if count]
        if not are_boxes:
            return np.concatenate(filled or arrays[:1], casting="no")
        dtypes = [array.dtype for array in arrays]
        empty = {array.shape for array, count in zip(arrays, counts, strict=True) if not count}
        if not empty <= {(0,), (0, 4)} or any(dtype.kind not in "iuf" for dtype in set(dtypes)):
            raise ValueError
        self._dtypes = dtypes
        return np.concatenate([np.empty((0, 4)), *filled], dtype=np.float64)

    def results(self, origins: Origins, size: Sequence[Any], stack: bool) -> dict[str, Any]:
        """Each target's values for all the samples. `size` is that of the results."""
        results = {}
        for name, given in self._classes.items():
            mixed, values = _mixed_classes(given, origins, self._declared.options(name)), self._given[name]
            results[name] = (
                like(values[0], mixed, True) if stack else list(map(like, values, mixed, [True] * len(mixed)))
            )
        if self._counts is None:
            return results
        counts = np.array([*self._counts, 0])  # The last is for an origin of -1.
        firsts, counts = (counts.cumsum() - counts)[origins.samples].ravel(), counts[origins.samples].ravel()
        ends = counts.cumsum()
        rows = np.arange(ends[-1]) + np.repeat(firsts - (ends - counts), counts)
        bounds = np.concatenate(([0], ends[origins.samples.shape[1] - 1 :: origins.samples.shape[1]]))
        if self.has_boxes:
            options = self._declared.options("boxes")
            corners, share = follow_runs(self._rows["boxes"], firsts, counts, origins.legs)
            (kept,) = boxes.are_left(corners, share, options).nonzero()
            rows, bounds = rows[kept], kept.searchsorted(bounds)
            each = [np.repeat(one, np.diff(bounds), 0) if isinstance(one, np.ndarray) else one for one in size]
            written = boxes.from_corners(corners.take(kept, 0), options.output_format or options.format, tuple(each))
            results["boxes"] = self._boxes_by_sample(written, bounds)
        for name in self._rows.keys() - {"boxes"}:
            results[name] = self._labels_by_sample(self._given[name], self._rows[name].take(rows, 0), bounds)
        return results

    def _boxes_by_sample(self, rows: Array, bounds: Array) -> list[Any]:
        typed = {each: rows.astype(np.promote_types(each, np.float32), "C") for each in set(self._dtypes)}
        spans = zip(self._dtypes, pairwise(bounds.tolist()), strict=True)
        return _like_each(self._given["boxes"], [typed[dtype][start:end] for dtype, (start, end) in spans])

    @staticmethod
    def _labels_by_sample(given: Any, rows: Any, bounds: Array) -> list[Any]:
        """A sample that is left with none keeps its own type."""
        spans = pairwise(bounds.tolist())
        if type(given[0]) is list:
            rows = rows.tolist()
            return [rows[start:end] for start, end in spans]
        parts = [
            rows[start:end] if start < end else as_array(given[i], "")[:0].copy()
            for i, (start, end) in enumerate(spans)
        ]
        return _like_each(given, parts)


def refusal(declared: DeclaredTargets, name: str) -> str:
    """Why a batch cannot follow this annotation all at once, if its kind or its options are the cause."""
    kind = declared.kinds.get(name)
    is_plain_boxes = kind is Boxes and name == "boxes" and declared.options(name).fit is not True
    return "" if is_plain_boxes or kind in (Labels, ClassLabel) else f"{name} follows the steps one sample at a time"


def _like_each(given: Any, results: list[Array]) -> list[Any]:
    return list(map(like, given, results)) if is_tensor(given[0]) else results


def _read_classes(values: Any, options: ClassOptions) -> Array:
    """`(N,)` integers, or `(N, classes)` shares."""
    values = [as_array(each, "") for each in values] if type(values[0]) is list else host_column(values)
    parts = [values] if isinstance(values, np.ndarray) else values
    forms = {(type(each), getattr(each, "dtype", None)) for each in parts}
    if any(kind not in (int, float) and not _holds_numbers(kind, dtype) for kind, dtype in forms):
        raise TypeError
    given = read_numbers(values, "")[0]
    if given.ndim == 1 and ((given >= 0) & (given < options.classes) & (given % 1 == 0)).all():
        return given.astype(np.int64)
    if given.shape[1:] == (options.classes,) and ((given >= 0) & (given <= 1)).all():
        return given
    raise ValueError


def _holds_numbers(kind: type, dtype: Any) -> bool:
    return (kind is np.ndarray or issubclass(kind, np.generic)) and dtype.kind in "iuf"


def _mixed_classes(given: Array, origins: Origins, options: ClassOptions) -> Array:
    """With integers, only a result's own origins' classes differ from the rest, so just those are worked out."""
    labels, spread = given[origins.samples], options.smoothing / options.classes
    if is_sparse := given.ndim == 1:
        labels = labels[:, :, None] == np.pad(labels, ((0, 0), (0, 1)), constant_values=-1)[:, None]
    weighted = (labels * (1 - options.smoothing) + spread) * origins.shares[..., None]
    sums = weighted[:, 0]
    for origin in range(1, weighted.shape[1]):
        sums = sums + weighted[:, origin]
    if not is_sparse:
        return np.asarray(sums, np.float32)
    mixed = sums[:, -1:].astype(np.float32).repeat(options.classes, 1)
    np.put_along_axis(mixed, given[origins.samples], sums[:, :-1], 1)
    return np.asarray(mixed)
