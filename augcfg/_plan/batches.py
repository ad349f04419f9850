"""Plans a batch: arrays in groups that share the shape of a plan, and anything else one sample at a time."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from augcfg._backends.base import Backend, Job
from augcfg._core.draws import Samples
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array, Split, largest, map_arrays
from augcfg._core.threads import map_on_threads
from augcfg._plan.planner import Planner
from augcfg._plan.samples import Sample, is_layer, present
from augcfg._sources.device import DeviceSource, SurfaceSource
from augcfg._sources.device_groups import device_group
from augcfg._sources.groups import ArrayGroup
from augcfg._targets.layers import seen_by_masks
from augcfg._targets.tensors import host_column, like

Group = ArrayGroup | SurfaceSource

SMALLEST_GROUP = 6
"""Fewer samples are planned quicker as scalars than as arrays."""


@dataclass(slots=True)
class Batch:
    planner: Planner
    backend: Backend
    targets: Mapping[str, Sequence[Any]]
    args: Mapping[str, Sequence[Any]]
    keys: Array
    record: bool
    threads: int
    samples: dict[int, Sample] = field(default_factory=dict)
    """Those planned so far. The members of a group are here only if they have more than pixels."""

    def run(self, stack: bool) -> dict[str, Any]:
        planned = self._plan()
        with self.backend.together():
            return self._results(planned, stack)

    def _results(self, planned: list[dict[str, Job]], stack: bool) -> dict[str, Any]:
        results = {}
        for name in self.targets:
            if name in planned[0] or is_layer(self.planner, name):
                results[name] = self._pixels(name, [jobs.get(name) for jobs in planned], stack)
        if self.record or len(results) < len(self.targets):
            threads = self.threads if "masks" in self.targets else 1  # The rest would only contend for the GIL.
            rest = map_on_threads(self._finish, range(len(self.keys)), threads)
            names = dict.fromkeys(name for of_sample in (self.targets, *rest) for name in of_sample)
            return {name: results[name] if name in results else [each.get(name) for each in rest] for name in names}
        return results

    def _pixels(self, name: str, jobs: list[Any], stack: bool) -> Any:
        given = self.targets[name]
        if not all(jobs):
            if stack:
                raise InputError(
                    f"sample {jobs.index(None)}: {name} is None, which cannot be stacked; pass stack=False"
                )
            return [job and like(given[i], self.backend.run(job)) for i, job in enumerate(jobs)]
        if stack:
            check_stackable(name, jobs)
        result, first = self.backend.run_batch(jobs, len(self.keys), stack, self.threads), given[0]
        if stack:
            return like(first, result)
        kinds = given if isinstance(given, list | tuple) else [first] * len(result)
        return list(map(like, kinds, result))

    def _finish(self, i: int) -> dict[str, Any]:
        with _in_sample(i):
            return self.samples[i].finish()

    def _plan(self) -> list[dict[str, Job]]:
        count, first = len(self.keys), self._open(0)
        groups = self._groups(first)
        if groups is None:
            # Planning holds the GIL, so threads help only where it waits for files' headers.
            waits = isinstance(self.targets[first.start.kind][0], str | os.PathLike)
            threads = self.threads if waits else 1
            return map_on_threads(lambda i: self._plan_one(i, None if i else first), range(count), threads)
        pixels = sum((group.frames or 1) * int(np.mean(math.prod(group.size))) for group in groups.values())
        size = self.backend.group_size(pixels, count, self.threads)
        pending, planned = np.array_split(np.arange(count), -(-count // size))[::-1], []
        while pending:
            members = pending.pop()
            if len(members) < SMALLEST_GROUP:
                planned += [self._plan_one(i, None) for i in members.tolist()]
                continue
            try:
                planned.append(self._plan_group(members, groups, first))
            except (Split, InputError) as stop:  # A fault is met again in its own sample, and so named.
                if isinstance(stop, Split) and stop.groups is not None:
                    pending += [members[stop.groups == value] for value in np.unique(stop.groups)]
                else:
                    pending += list(members[::-1, None])
        return sorted(planned, key=lambda jobs: np.min(next(iter(jobs.values())).members))

    def _groups(self, first: Sample) -> dict[str, Group] | None:
        """Every pixel target as a group. Samples that do not match are left to be refused one at a time."""
        if len(self.keys) < SMALLEST_GROUP or self.record or "points" in first.sources:
            return None
        if any(name not in first.sources and is_layer(self.planner, name) for name in self.targets):
            return None
        groups: dict[str, Group] = {}
        for name, source in first.sources.items():
            values, on_device = self.targets[name], isinstance(source, DeviceSource)
            group = device_group(values, source) if on_device else ArrayGroup.of(host_column(values), source)  # type: ignore[arg-type]
            if group is None:
                return None
            if groups and any(np.any(a != b) for a, b in zip(group.size, groups[first.start.kind].size, strict=True)):
                return None
            groups[name] = group
        return groups

    def _plan_group(self, members: Array, groups: Mapping[str, Group], first: Sample) -> dict[str, Job]:
        args = {name: [values[i] for i in members.tolist()] for name, values in self.args.items()}
        sources = {name: group.take(members) for name, group in groups.items()}
        taped = self.backend.plays_tapes and not args and len(groups) == len(self.targets)
        if taped and (jobs := self.planner.tapes.plan(sources, self.keys[members, None], self.backend)):
            return _for_members(jobs, members)
        # A step that looks at the scene has the samples planned apart, so this one stands only for there being one.
        scene = Sample(self.planner, self.backend, {}, first.start) if len(self.targets) > 1 else None
        jobs = self.planner.plan(sources, Samples(self.keys[members, None], args, scene), self.backend)
        if len(groups) < len(self.targets):
            self._share_out(jobs[first.start.kind], members, first)
        return _for_members(jobs, members)

    def _share_out(self, main: Job, members: Array, first: Sample) -> None:
        """Gives each member of a group its own part of the geometry, for its boxes, keypoints and instance masks."""
        columns = {name: values for name, values in self.targets.items() if name not in first.sources}
        shared = main.source.size, seen_by_masks(main.primitives)
        for row, i in enumerate(members.tolist()):
            size, geometry = map_arrays(shared, lambda values, row=row: _of_row(values, row))  # type: ignore[misc]
            sample = Sample(self.planner, self.backend, present(_entry(columns, i)), replace(first.start, size=size))
            sample.primitives = geometry
            self.samples[i] = sample.read_annotations()

    def _plan_one(self, i: int, sample: Sample | None) -> dict[str, Job]:
        self.samples[i] = sample = sample or self._open(i)
        with _in_sample(i):
            return _for_members(sample.plan(int(self.keys[i]), _entry(self.args, i), self.record), i)

    def _open(self, i: int) -> Sample:
        with _in_sample(i):
            return Sample.open(self.planner, present(_entry(self.targets, i)), _entry(self.args, i), self.backend)


@contextmanager
def _in_sample(i: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"sample {i}: {error}") from error.__cause__


def _of_row(values: Array, row: int) -> Any:
    if values.ndim == 1:
        return values
    return values.item(row) if values.shape[1] == 1 else values[row]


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
    return values if hasattr(values, "__getitem__") else list(values)


def check_stackable(name: str, jobs: Sequence[Job]) -> None:
    """Makes the jobs' shapes plain integers, which they can be if all are equal."""
    kinds = set()
    for job in jobs:
        smallest = tuple([-largest(-extent) for extent in job.shape])
        job.shape = tuple(map(largest, job.shape))
        kinds |= {(smallest, job.result.dtype), (job.shape, job.result.dtype)}
    if len(kinds) > 1:
        some = " and ".join(sorted(f"{shape} {dtype}" for shape, dtype in kinds)[:2])
        remedy = "end with a fixed size" if len({shape for shape, _ in kinds}) > 1 else "set output.dtype"
        raise InputError(f"the results for {name} differ, such as {some}; {remedy}, or pass stack=False")
