"""A batch's columns, each with one entry a sample: checking them, grouping them and dividing them among threads."""

import math
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from augcfg._backends.base import Backend
from augcfg._errors import InputError
from augcfg._ir.numbers import Array, largest
from augcfg._sources.arrays.groups import ArrayGroup
from augcfg._sources.arrays.lazy import LazyRow, is_lazy
from augcfg._sources.device.groups import device_group
from augcfg._sources.device.sources import DeviceSource, SurfaceSource
from augcfg._targets.arrays import host_column
from augcfg._targets.kinds import MAIN_TARGETS
from augcfg._targets.mask import Mask
from augcfg._targets.sample import Sample

Group = ArrayGroup | SurfaceSource
_NOT_COLUMNS = str, bytes, bytearray, Mapping, Set
_READ_BY_REGION = *MAIN_TARGETS, *Mask.built_in_names

SMALLEST_GROUP = 6
"""Fewer samples are planned quicker as scalars than as arrays."""


def count_samples(columns: Mapping[str, Any]) -> int:
    """The number of entries that every one of a batch's targets, indices and arguments has."""
    lengths: dict[str, int] = {}
    for name, values in columns.items():
        if type(values) is not list and is_lazy(values) and len(values.shape):  # Zarr's have no `len`.
            lengths[name] = values.shape[0]
            continue
        if isinstance(values, _NOT_COLUMNS) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
            kind = type(values).__name__
            raise InputError(f"in a batch, {name} needs a sequence with one entry a sample, not one {kind}")
        lengths[name] = len(values)
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"a batch needs one entry a sample, but {found}")
    return next(iter(lengths.values()))


def by_position(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns with sample `i` at `[i]`. A pandas column would take that as a label, and a dict view has no `[]`."""
    return {name: _by_position(name, values) for name, values in columns.items()}


def _by_position(name: str, values: Any) -> Any:
    if name in _READ_BY_REGION and is_lazy(values) and len(values.shape) > 2:
        return [LazyRow(values, i) for i in range(values.shape[0])]
    if hasattr(values, "iloc"):
        return np.asarray(values)
    if type(values) is list or hasattr(values, "shape"):
        return values
    # A sequence that reads its entries from an archive or a database may not be thread-safe, so it is read now.
    return [values[i] for i in range(len(values))] if hasattr(values, "__getitem__") else list(values)


def as_groups(columns: Mapping[str, Any], first: Sample) -> dict[str, Group] | None:
    """Each pixel target's column as one source, or `None` unless all are matching arrays, of sizes that fit."""
    main = first.start.kind
    if len(columns[main]) < SMALLEST_GROUP or main == "points" or len(columns) > len(first.pixel_targets):
        return None
    groups: dict[str, Group] = {}
    for name, target in first.pixel_targets.items():
        each, like = columns[name], target.source
        group = device_group(each, like) if isinstance(like, DeviceSource) else ArrayGroup.of(host_column(each), like)
        must_match = groups and not target.options.stretch
        if group is None or (must_match and any(map(np.any, map(np.not_equal, group.size, groups[main].size)))):
            return None
        groups[name] = group
    return groups


def split_into_parts(count: int, groups: Mapping[str, Group] | None, backend: Backend, threads: int) -> Sequence[Array]:
    """Runs of samples, of about equal length, each for one thread."""
    if groups is not None and not backend.is_on_host and ArrayGroup not in map(type, groups.values()):
        return [np.arange(count)]  # Nothing has to be uploaded, so a thread would have nothing to do.
    size = 1
    if groups is not None:
        pixels = sum((group.frames or 1) * largest(math.prod(group.size)) for group in groups.values())
        if (most := backend.group_size(pixels, count, threads)) >= SMALLEST_GROUP:
            parts = math.ceil(count / most)
            size = math.ceil(count / parts)
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]
