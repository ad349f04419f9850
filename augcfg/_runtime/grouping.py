"""Finds whether a batch's samples can be planned in groups, with arrays in place of scalars."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augcfg._backends.base import Backend
from augcfg._ir.numbers import Array, largest
from augcfg._sources.arrays.groups import ArrayGroup
from augcfg._sources.device.groups import device_group
from augcfg._sources.device.sources import DeviceSource, SurfaceSource
from augcfg._targets.sample import Sample
from augcfg._targets.tensors import host_column

Group = ArrayGroup | SurfaceSource

SMALLEST_GROUP = 6
"""Fewer samples are planned quicker as scalars than as arrays."""


def as_groups(columns: Mapping[str, Any], first: Sample) -> dict[str, Group] | None:
    """Each pixel target as one source, if all are arrays that match. Any that do not are refused one at a time."""
    main = first.start.kind
    if len(columns[main]) < SMALLEST_GROUP or main == "points" or len(columns) > len(first.pixel_targets):
        return None
    groups: dict[str, Group] = {}
    for name, target in first.pixel_targets.items():
        values, like = columns[name], target.source
        group = (
            device_group(values, like) if isinstance(like, DeviceSource) else ArrayGroup.of(host_column(values), like)
        )
        if group is None or any(np.any(a != b) for a, b in zip(group.size, groups.get(main, group).size, strict=True)):
            return None
        groups[name] = group
    return groups


def split_into_parts(count: int, groups: Mapping[str, Group] | None, backend: Backend, threads: int) -> Sequence[Array]:
    """Runs of samples, of about equal length, each for one thread."""
    size = 1
    if groups is not None:
        pixels = sum((group.frames or 1) * largest(math.prod(group.size)) for group in groups.values())
        if (most := backend.group_size(pixels, count, threads)) >= SMALLEST_GROUP:
            parts = math.ceil(count / most)
            size = math.ceil(count / parts)
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]
