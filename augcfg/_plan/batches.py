"""Plans a batch: arrays in groups that share the shape of a plan, and anything else one sample at a time."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from augcfg._backends.base import Backend, Job
from augcfg._core.draws import Samples
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array, Split, largest, map_arrays
from augcfg._core.threads import map_on_threads
from augcfg._plan.outputs import Outputs, check_present, check_stackable
from augcfg._plan.samples import Sample, is_layer, present
from augcfg._plan.taped import TapedPlanner
from augcfg._sources.device import DeviceSource, SurfaceSource
from augcfg._sources.device_groups import device_group
from augcfg._sources.groups import ArrayGroup
from augcfg._targets.layers import seen_by_masks
from augcfg._targets.tensors import host_column, like

Group = ArrayGroup | SurfaceSource
Planned = list[dict[str, Job]]

SMALLEST_GROUP = 6
"""Fewer samples are planned quicker as scalars than as arrays."""


@dataclass(slots=True)
class Batch:
    planner: TapedPlanner
    backend: Backend
    targets: Mapping[str, Sequence[Any]]
    args: Mapping[str, Sequence[Any]]
    keys: Array
    record: bool
    threads: int
    samples: dict[int, Sample] = field(default_factory=dict)
    """Those that are planned, and have more than pixels still to give."""

    def run(self, stack: bool) -> dict[str, Any]:
        first = self._open(0)
        groups = self._groups(first)
        parts, plan = self._parts(groups), partial(self._plan_part, groups, first)
        names = [name for name in self.targets if name == first.start.kind or is_layer(self.planner, name)]
        has_more = self.record or len(names) < len(self.targets)
        if self.backend.streams:
            pixels, rest = self._stream(parts, plan, names, stack, has_more)
        else:
            # Planning holds the GIL, so threads help only where it waits for files' headers.
            waits = isinstance(self.targets[first.start.kind][0], str | os.PathLike)
            planned = list(chain.from_iterable(map_on_threads(plan, parts, self.threads if waits else 1)))
            planned.sort(key=lambda jobs: np.min(jobs[first.start.kind].members))
            with self.backend.together():
                pixels = {name: self._run_together(name, [jobs.get(name) for jobs in planned], stack) for name in names}
                threads = self.threads if "masks" in self.targets else 1
                rest = map_on_threads(self._finish, range(len(self.keys) * has_more), threads)
        results = {name: _like_each(self.targets[name], result) for name, result in pixels.items()}
        every_name = dict.fromkeys(chain(self.targets, *rest))
        return {name: results[name] if name in results else [each.get(name) for each in rest] for name in every_name}

    def _stream(
        self, parts: Sequence[Array], plan: Callable[[Array], Planned], names: list[str], stack: bool, has_more: bool
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Each thread takes a part from start to end, so that one plans while the others' kernels run."""
        outputs = {name: Outputs(name, len(self.keys), stack) for name in names}

        def run_part(members: Array) -> list[dict[str, Any]]:
            for jobs in plan(members):
                for name, output in outputs.items():
                    output.fill(jobs.get(name), next(iter(jobs.values())).members, self.backend)
            return list(map(self._finish, members.tolist())) if has_more else []

        rest = list(chain.from_iterable(map_on_threads(run_part, parts, self.threads)))
        return {name: output.result for name, output in outputs.items()}, rest

    def _run_together(self, name: str, jobs: list[Any], stack: bool) -> Any:
        if not all(jobs):
            check_present(name, jobs.index(None), stack)
            return [job and self.backend.run(job) for job in jobs]
        if stack:
            check_stackable(name, jobs)
        return self.backend.run_batch(jobs, len(self.keys), stack, self.threads)

    def _finish(self, i: int) -> dict[str, Any]:
        with _in_sample(i):
            return self.samples.pop(i).finish()

    def _parts(self, groups: Mapping[str, Group] | None) -> Sequence[Array]:
        """Runs of samples, each of which one thread plans."""
        count, size = len(self.keys), 1
        if groups is not None:
            pixels = sum((group.frames or 1) * largest(math.prod(group.size)) for group in groups.values())
            size = self.backend.group_size(pixels, count, self.threads)
        size = -(-count // -(-count // size)) if size >= SMALLEST_GROUP else 1
        return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]

    def _plan_part(self, groups: Mapping[str, Group] | None, first: Sample, part: Array) -> Planned:
        pending, planned = [part], []
        while pending:
            members = pending.pop()
            if groups is None or len(members) < SMALLEST_GROUP:
                planned += [self._plan_one(i, None if i or groups else first) for i in members.tolist()]
                continue
            try:
                planned.append(self._plan_group(members, groups, first))
            except (Split, InputError) as stop:  # A fault is met again in its own sample, and so named.
                if isinstance(stop, Split) and stop.groups is not None:
                    pending += [members[stop.groups == value] for value in np.unique(stop.groups)]
                else:
                    pending += list(members[::-1, None])
        return planned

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
        only_pixels = not args and len(groups) == len(self.targets)
        if only_pixels and (
            jobs := self.planner.taped(sources, self.keys[members, None], self.backend, len(groups) > 1)
        ):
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
        sample = sample or self._open(i)
        if self.record or len(sample.sources) < len(self.targets):
            self.samples[i] = sample
        with _in_sample(i):
            return _for_members(sample.plan(int(self.keys[i]), _entry(self.args, i), self.record), i)

    def _open(self, i: int) -> Sample:
        with _in_sample(i):
            return Sample.open(self.planner, present(_entry(self.targets, i)), _entry(self.args, i), self.backend)


def _like_each(given: Sequence[Any], result: Any) -> Any:
    if not isinstance(result, list):
        return like(given[0], result)
    return list(map(like, given if isinstance(given, list | tuple) else [given[0]] * len(result), result))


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
