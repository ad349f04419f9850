"""Plans a batch: arrays in groups that share the shape of a plan, and anything else one sample at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augcfg._backends.base import Backend, Job
from augcfg._core.draws import Samples
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array, Split, largest
from augcfg._core.threads import map_on_threads
from augcfg._plan.planner import Planner
from augcfg._sources import Source
from augcfg._sources.groups import ArrayGroup

SMALLEST_GROUP = 6
"""Fewer samples are planned quicker as scalars than as arrays."""


@dataclass(slots=True)
class Batch:
    targets: Mapping[str, Sequence[Any]]
    args: Mapping[str, Sequence[Any]]
    keys: Array

    def plan(self, planner: Planner, backend: Backend, threads: int) -> list[dict[str, Job]]:
        count, first = len(self.keys), self._open(planner, 0)
        groups = self._groups(first)
        if groups is None:
            return map_on_threads(
                lambda i: self._plan_one(planner, backend, i, None if i else first), range(count), threads
            )
        pixels = sum((group.frames or 1) * int(np.mean(math.prod(group.size))) for group in groups.values())
        size = backend.group_size(pixels, count, threads)
        pending, planned = np.array_split(np.arange(count), -(-count // size)), []
        while pending:
            members = pending.pop()
            if len(members) < SMALLEST_GROUP:
                planned += [self._plan_one(planner, backend, i, None) for i in members.tolist()]
                continue
            try:
                planned.append(self._plan_group(planner, backend, members, groups))
            except Split as split:
                if split.groups is None:
                    pending += list(members[::-1, None])
                else:
                    pending += [members[split.groups == value] for value in np.unique(split.groups)]
        return sorted(planned, key=lambda jobs: np.min(next(iter(jobs.values())).members))

    def _groups(self, first: Mapping[str, Source]) -> dict[str, ArrayGroup] | None:
        if len(self.keys) < SMALLEST_GROUP or "points" in first:
            return None
        groups = {name: group for name, source in first.items() if (group := ArrayGroup.of(self.targets[name], source))}
        return groups if len(groups) == len(self.targets) else None

    def _plan_group(
        self, planner: Planner, backend: Backend, members: Array, groups: Mapping[str, ArrayGroup]
    ) -> dict[str, Job]:
        args = {name: [values[i] for i in members.tolist()] for name, values in self.args.items()}
        sources = {name: group.take(members) for name, group in groups.items()}
        return _for_members(planner.plan(sources, Samples(self.keys[members, None], args), backend), members)

    def _plan_one(
        self, planner: Planner, backend: Backend, i: int, sources: Mapping[str, Source] | None
    ) -> dict[str, Job]:
        sources = sources or self._open(planner, i)
        try:
            return _for_members(planner.plan(sources, Samples(int(self.keys[i]), _entry(self.args, i)), backend), i)
        except InputError as error:
            raise InputError(f"sample {i}: {error}") from error.__cause__

    def _open(self, planner: Planner, i: int) -> dict[str, Source]:
        try:
            return planner.open(_entry(self.targets, i), _entry(self.args, i))
        except InputError as error:
            raise InputError(f"sample {i}: {error}") from error.__cause__


def _entry(columns: Mapping[str, Sequence[Any]], i: int) -> dict[str, Any]:
    return {name: values[i] for name, values in columns.items()}


def _for_members(jobs: dict[str, Job], members: int | Array) -> dict[str, Job]:
    for job in jobs.values():
        job.members = members
    return jobs


def count_samples(columns: Mapping[str, Any]) -> int:
    """The number of entries that every one of a batch's targets, indices and arguments has."""
    lengths = {}
    for name, values in columns.items():
        if (
            isinstance(values, str | bytes | bytearray | Mapping)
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


def check_stackable(name: str, jobs: Sequence[Job]) -> None:
    """Makes the jobs' shapes plain integers, which they can be if all are equal."""
    kinds = set()
    for job in jobs:
        smallest = tuple([-largest(-extent) for extent in job.shape])
        job.shape = tuple(map(largest, job.shape))
        kinds |= {(smallest, job.result.dtype), (job.shape, job.result.dtype)}
    if len(kinds) > 1:
        some = " and ".join(sorted(f"{shape} {dtype}" for shape, dtype in kinds)[:2])
        raise InputError(f"the results for {name} differ, such as {some}; end with a fixed size, or pass stack=False")
