"""The route of a call that makes several copies of each sample: open, plan, submit and finish, as in `Call`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Any, Self, cast

from augcfg._compiler.job import Job
from augcfg._errors import InputError, OutOfMemory
from augcfg._runtime.call import Call
from augcfg._runtime.engine import AnyJob, CallDraws
from augcfg._runtime.one_decode import plan_together
from augcfg._runtime.outputs import Outputs
from augcfg._runtime.range_check import OutOfRange, RangeCheck
from augcfg._runtime.view_records import whole_record
from augcfg._runtime.views import CopyOfSample, SharedPart, Views, schedule_in_python
from augcfg._targets.arrays import stacked
from augcfg._targets.sample import Sample
from augcfg._threads import map_on_threads

_Opened = tuple[Sample, CallDraws]


@dataclass(slots=True, kw_only=True)
class ViewsCall(Call):
    views: Views
    draws_of_copies: Sequence[CallDraws] = ()
    """For a single sample, each copy's draws, if they do not come from `draws_for`."""
    _by_view: dict[str, dict[str, Outputs]] = field(default_factory=dict)
    _others: dict[tuple[str, int], dict[str, Any]] = field(default_factory=dict)
    """By view and row: a copy's annotations, and its record. A view has a row for each copy of each sample."""
    _ranges: dict[RangeCheck, OutOfRange | None] = field(default_factory=dict)

    @classmethod
    def of(cls, call: Call, views: Views, draws_of_copies: Sequence[CallDraws] = (), stack: bool = True) -> Self:
        """A batch says for itself whether to `stack`."""
        given = {each.name: getattr(call, each.name) for each in fields(call)}
        given["stack"] = call.stack if call.is_batch else stack
        return cls(**given, views=views, draws_of_copies=draws_of_copies)

    def run(self) -> dict[str, Any]:
        """For each view, each result's values for all its copies; in a batch, for each sample."""
        count, first, backend = len(self.keys), self._open(0), self.backend
        names = [name for name in self.targets if name in self.engine.declared.pixel_targets]
        for view, copies in self.views.counts.items():
            axes = self._leading_axes(view)
            self._by_view[view] = {
                name: Outputs(name, count * copies, self.stack, backend, self.out, view, axes) for name in names
            }
        try:
            checks = dict.fromkeys(copy.whole.range_check for copy in self.views.copies)
            self._ranges = {check: check.out_of_range(first[0]) for check in checks}
            with backend.running(self.threads):
                self._run_all(first)
        except MemoryError as error:
            raise OutOfMemory(f"out of memory ({error}); try a smaller size or batch, or fewer copies") from None
        finally:
            if self.pool:
                self.pool.close()
        results = {view: self._results_of(view) for view in self.views.counts}
        return results | whole_record(results, self.is_batch)

    def _run_all(self, first: _Opened) -> None:
        samples, backend = range(len(self.keys)), self.backend
        if self.pool and self.engine.takes_partners(self.epoch):  # Scheduled as one, as they share their partners.
            waiting = {i: self._planned(i, None if i else first, False) for i in samples}
            backend.schedule([cast(Job, job) for each in waiting.values() for jobs in each for job in jobs])
            map_on_threads(
                lambda i: self._fill(i, waiting.pop(i)), samples, backend.planning_threads(self.threads, False)
            )
        else:
            opens_files = isinstance(self.targets[first[0].start.kind][0], str | os.PathLike)
            threads = backend.planning_threads(self.threads, opens_files)
            map_on_threads(lambda i: self._run_one(i, None if i else first), samples, threads)

    def _run_one(self, i: int, opened: _Opened | None) -> None:
        self._fill(i, self._planned(i, opened, True))

    def _planned(self, i: int, opened: _Opened | None, schedule: bool) -> Sequence[Sequence[AnyJob]]:
        """Each copy's jobs. Its other results are made on the way."""
        sample, draws = opened or self._open(i)
        try:
            if self.stack and (missing := next(iter(self._by_view.values())).keys() - sample.pixel_targets):
                raise InputError(f"{min(missing)} is None, which cannot be stacked; pass stack=False")
            ways = self._copies_of(sample, draws)
            if not schedule:
                jobs: Sequence[Sequence[AnyJob]] = [way.in_python() for way in ways]
            elif self.pool:
                jobs = schedule_in_python(ways)
            else:
                jobs = plan_together(ways, ways[0].shared.sources, self.backend)
            for way in ways:
                found = self._ranges[check := way.copy.whole.range_check]
                if found or (found is not None and self.pool):
                    check.warn_if_clamped(found, way.steps)
                if others := way.other_results():
                    self._others[way.copy.view, i * self.views.counts[way.copy.view] + way.copy.number] = others
        except InputError as error:
            raise self._sample_error(i, error) from error.__cause__
        return jobs

    def _copies_of(self, sample: Sample, draws: CallDraws) -> list[CopyOfSample]:
        shared, copies = SharedPart(self.views.shared, sample, draws, self.backend), self.views.copies
        given = draws.key, draws.args, self.epoch, int(self.keys[0])
        each = self.draws_of_copies or [self.draws_for(*given) for _ in copies]
        return [CopyOfSample(copy, shared, own) for copy, own in zip(copies, each, strict=True)]

    def _fill(self, i: int, planned: Sequence[Sequence[AnyJob]]) -> None:
        for copy, jobs in zip(self.views.copies, planned, strict=True):
            for job in jobs:
                self._by_view[copy.view][job.name].fill(job, i * self.views.counts[copy.view] + copy.number)

    def _leading_axes(self, view: str) -> tuple[int, ...]:
        return (len(self.keys),) * self.is_batch + (self.views.counts[view],)

    def _results_of(self, view: str) -> dict[str, Any]:
        copies, outputs, results = self.views.counts[view], self._by_view[view], {}
        rows = range(len(self.keys) * copies)
        others = [self._others.get((view, row), {}) for row in rows]
        for name in dict.fromkeys(chain(self.targets, *others)):
            if name in outputs:
                values = outputs[name].results(_repeated(self.targets[name], copies))
            else:
                values = [each.get(name) for each in others]
                if self.stack and name in self.engine.declared.per_sample:
                    stack = stacked(values, name)
                    values = stack.reshape(*self._leading_axes(view), *stack.shape[1:])
            if self.is_batch and isinstance(values, list):
                values = [values[row : row + copies] for row in rows[::copies]]
            results[name] = values
        return results


def _repeated(given: Sequence[Any], copies: int) -> Sequence[Any]:
    return [value for value in given for _ in range(copies)] if isinstance(given, list | tuple) else given
