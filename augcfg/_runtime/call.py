"""The one route from a call to its results: open, plan, submit, finish. A single call is a batch of one."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self, cast

import numpy as np

from augcfg._backends.base import Backend
from augcfg._compiler.job import Job
from augcfg._compiler.scheduling import Reader
from augcfg._errors import InputError, OutOfMemory
from augcfg._garbage import collection_paused
from augcfg._ir.canvas import CanvasKind
from augcfg._ir.numbers import Array, Key, Split
from augcfg._runtime.batches import SMALLEST_GROUP, Group, as_groups, split_into_parts
from augcfg._runtime.engine import AnyJob, CallDraws, Engine, plan_in_python
from augcfg._runtime.mixer import open_for_mixing
from augcfg._runtime.outputs import Destinations, Outputs
from augcfg._runtime.pool import Pool
from augcfg._runtime.range_check import OutOfRange
from augcfg._tape.file_groups import FileGroup, Files, by_kind, is_plain_file
from augcfg._targets.annotations import Origin, results_of
from augcfg._targets.arrays import stacked
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.sample import Sample
from augcfg._targets.target import PixelTarget
from augcfg._threads import map_on_threads

DrawsFor = Callable[[Key, Mapping[str, Any], int, Key], CallDraws]
"""Makes the draws of a sample, or of a group, from its key, its `args`, the epoch and the batch's first key."""


@dataclass(slots=True)
class Call:
    """One call of a plan, on one sample or many, with the results that it has so far."""

    engine: Engine
    backend: Backend
    targets: Mapping[str, Sequence[Any]]
    """Like `args` and `keys`, each has one entry a sample."""
    args: Mapping[str, Sequence[Any]]
    keys: Array | Sequence[int]
    epoch: int
    draws_for: DrawsFor
    stack: bool = False
    threads: int = 1
    is_batch: bool = False
    """Whether error messages start with the sample's position."""
    pool: Pool | None = None
    """Set if any step mixes."""
    out: Destinations | None = None
    jobs: Sequence[AnyJob] = ()
    """The jobs that were submitted last, for the array fast path and the CLI."""
    _out_of_range: OutOfRange | None = None
    """Of the first sample."""
    _outputs: dict[str, Outputs] = field(default_factory=dict)
    _other_results: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By sample: its annotations, and its record."""

    @classmethod
    def of_one(
        cls,
        engine: Engine,
        given: Mapping[str, Any],
        args: Mapping[str, Any],
        key: int,
        epoch: int,
        draw: DrawsFor,
        pool: Pool | None = None,
    ) -> Self:
        targets = {name: (value,) for name, value in given.items() if value is not None}
        by_sample = {name: (args[name],) for name in args} if args else args
        return cls(engine, engine.backend(given), targets, by_sample, (key,), epoch, draw, pool=pool)

    def run_one(self) -> dict[str, Any]:
        return {name: value for name, (value,) in self.run().items()}

    def planned_jobs(self) -> list[Job]:
        """The first sample's jobs, with their primitives and stages. Nothing is decoded or run."""
        return plan_in_python(*self._open(0), self.backend)[0]

    def run(self) -> dict[str, Any]:
        """Each result's values for all the samples: a list, or for pixel targets under `stack` one array."""
        count, first, backend = len(self.keys), self._open(0), self.backend
        for name in self.targets:
            if name in self.engine.declared.pixel_targets:
                self._outputs[name] = Outputs(name, count, self.stack, backend, self.out)
        try:
            self._out_of_range = self.engine.range_check.out_of_range(first[0])
            with backend.running(self.threads):
                if count == 1:
                    self._run_sample(0, first)
                elif self.pool and self.engine.takes_partners(self.epoch):
                    # All the samples' plans live until the end, so they would age into full collections.
                    with collection_paused(all_survive=False):
                        self._run_together(*first)
                else:
                    self._run_batch(*first)
        except MemoryError as error:
            raise OutOfMemory(f"out of memory ({error}); try a smaller size or batch") from None
        finally:
            if self.pool:
                self.pool.close()
        results = {name: outputs.results(self.targets[name]) for name, outputs in self._outputs.items()}
        if len(results) == len(self.targets) and not self._other_results:
            return results
        others = [self._other_results.get(i, {}) for i in range(count)]
        names = dict.fromkeys(chain(self.targets, *others))
        results = {name: results[name] if name in results else [each.get(name) for each in others] for name in names}
        stack = self.engine.declared.per_sample.intersection(results) if self.stack else ()
        return results | {name: stacked(results[name], name) for name in stack}

    def _run_batch(self, first: Sample, draws: CallDraws) -> None:
        """Each thread takes a part of the batch from start to end, so that one plans while others' kernels run."""
        arrays = None if draws.uses_record else as_groups({name: self.targets[name] for name in self._outputs}, first)
        groups: Mapping[str, Group | Files] | None = arrays

        def run_part(part: Array) -> None:
            if groups is None:
                return self._run_sample(i := part.item(), None if i else (first, draws))
            try:
                return self._run_grouped(part, groups, first)
            except InputError as error:
                found = error
            for i in part.tolist():  # Groups run out of order, and it is the earliest bad sample that is reported.
                self._run_sample(i, None)
            raise found

        opens_files = isinstance(self.targets.get(first.start.kind, [None])[0], str | os.PathLike)  # Not in `invert`.
        threads = self.backend.planning_threads(self.threads, opens_files)
        if not self.backend.is_on_host and self._may_group_files(first, draws):
            opened = [first.pixel_targets, *map_on_threads(self._open_files, range(1, len(self.keys)), threads)]
            groups = {name: Files(opened, name) for name in first.pixel_targets}
            parts: Sequence[Array] = by_kind(opened, len(self.targets), cast(Reader, self.backend))
        else:
            parts = split_into_parts(len(self.keys), arrays, self.backend, self.threads)
        map_on_threads(run_part, parts, threads)

    def _may_group_files(self, first: Sample, draws: CallDraws) -> bool:
        files = sum(is_plain_file(target.source) for target in first.pixel_targets.values())
        needs_python = draws.uses_record or self.args or self.pool
        return files == len(self.targets) and len(self.keys) >= SMALLEST_GROUP and not needs_python

    def _run_together(self, first: Sample, first_draws: CallDraws) -> None:
        """Schedules all the samples as one, so that what several of them mix in is decoded and made only once."""
        opened = [(first, first_draws), *map(self._open, range(1, len(self.keys)))]
        waiting: dict[int, Sequence[Job]] = {}
        for i, (sample, draws) in enumerate(opened):
            try:
                steps = draws.steps(sample, self.backend)
                waiting[i] = [target.job(steps) for target in sample.pixel_targets.values()]
                self._warn_of_range(steps)
                self._finish(i, sample, draws, steps)
            except InputError as error:
                raise self._sample_error(i, error) from error.__cause__
        self.backend.schedule([job for jobs in waiting.values() for job in jobs])
        threads = self.backend.planning_threads(self.threads, False)
        map_on_threads(lambda i: self._submit(waiting.pop(i), i), range(len(opened)), threads)  # `pop` frees pixels.

    def _run_grouped(self, part: Array, groups: Mapping[str, Group | Files], first: Sample) -> None:
        """Plans the samples together, and splits them wherever their draws call for different plans."""
        pending, has_annotations = [part], len(groups) < len(self.targets)
        while pending:
            members = pending.pop()
            if len(members) < SMALLEST_GROUP:
                for i in members.tolist():
                    self._run_sample(i, None)
                continue
            args = {name: [values[i] for i in members.tolist()] for name, values in self.args.items()}
            draws = self.draws_for(np.asarray(self.keys)[members, None], args, self.epoch, int(self.keys[0]))
            group = first.with_sources({name: group.take(members) for name, group in groups.items()})
            try:
                jobs, steps = self._plan(group, draws, has_annotations)
            except (Split, InputError) as stop:  # An error is raised again for its own sample, and names it.
                if isinstance(stop, Split) and stop.groups is not None:
                    pending += [members[stop.groups == value] for value in np.unique(stop.groups)]
                else:
                    pending += list(members[::-1, None])
                continue
            self._submit(jobs, members)
            if steps is not None and has_annotations:
                for i, own in zip(members.tolist(), steps.by_sample(len(members)), strict=True):
                    try:
                        annotations = self.engine.declared.read_annotations(self._given(i), own.start)
                        self._other_results[i] = (
                            results_of([Origin(annotations, own)], self.backend) if annotations else {}
                        )
                    except InputError as error:
                        raise self._sample_error(i, error) from error.__cause__

    def _run_sample(self, i: int, opened: tuple[Sample, CallDraws] | None) -> None:
        sample, draws = opened or self._open(i)
        try:
            jobs, steps = self._plan(sample, draws, sample.annotations is not None and sample.annotations.need_steps)
            self._finish(i, sample, draws, steps)
        except InputError as error:
            raise self._sample_error(i, error) from error.__cause__
        self._submit(jobs, i)

    def _finish(self, i: int, sample: Sample, draws: CallDraws, steps: DrawnSteps | None) -> None:
        """Makes the results that are not a job's. `steps` is `None` if a tape planned, and none of them needs any."""
        if draws.uses_record or sample.annotations:
            steps = steps or DrawnSteps(sample.pipeline, draws, sample.start, [], sample.start)
            self._other_results[i] = sample.annotation_results(steps, self.backend) | draws.added_results(steps)
        if self.stack and len(sample.pixel_targets) < len(self._outputs):
            missing = next(name for name in self._outputs if name not in sample.pixel_targets)
            raise InputError(f"{missing} is None, which cannot be stacked; pass stack=False")

    def _plan(self, sample: Sample, draws: CallDraws, needs_steps: bool) -> tuple[Sequence[AnyJob], DrawnSteps | None]:
        """Scheduled jobs, from tapes or else from Python. With `needs_steps` the drawn steps are always returned."""
        jobs: Sequence[AnyJob] | str = self.engine.tapes.jobs(sample, draws, self.backend)
        if isinstance(jobs, str):  # The reason why there is no tape.
            if draws.is_group and type(sample.pixel_targets[sample.start.kind].source) is FileGroup:
                raise Split
            jobs, steps = plan_in_python(sample, draws, self.backend)
        elif needs_steps or self._out_of_range:
            steps = draws.steps(sample, self.backend)
        else:
            return jobs, None
        self._warn_of_range(steps)
        return jobs, steps

    def _warn_of_range(self, steps: DrawnSteps) -> None:
        if self._out_of_range is not None:
            self.engine.range_check.warn_if_clamped(self._out_of_range, steps)

    def _submit(self, jobs: Sequence[AnyJob], members: int | Array) -> None:
        self.jobs = jobs
        for job in jobs:
            self._outputs[job.name].fill(job, members)

    def _open(self, i: int) -> tuple[Sample, CallDraws]:
        args = self.args and {name: each[i] for name, each in self.args.items()}
        draws = self.draws_for(int(self.keys[i]), args, self.epoch, int(self.keys[0]))
        try:
            if self.pool is None:
                return draws.open(self.engine.declared, self._given(i)), draws
            return open_for_mixing(self.pool, self.backend, i, self._given(i), draws), draws
        except InputError as error:
            raise self._sample_error(i, error) from error.__cause__

    def _open_files(self, i: int) -> Mapping[str, PixelTarget]:
        """Just the sample's pixel targets. With one, that is a fifth less work than all of `_open`."""
        (name, values), *others = self.targets.items()
        if others or values[i] is None:
            return self._open(i)[0].pixel_targets
        try:
            return {name: self.engine.declared.open_main(cast(CanvasKind, name), values[i], {})}
        except InputError as error:
            raise self._sample_error(i, error) from error.__cause__

    def _given(self, i: int) -> dict[str, Any]:
        return {name: value for name, values in self.targets.items() if (value := values[i]) is not None}

    def _sample_error(self, i: int, error: InputError) -> InputError:
        return InputError(f"sample {i}: {error}") if self.is_batch else error
