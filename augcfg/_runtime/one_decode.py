"""Plans several ways through the steps for one sample, on tapes or in Python, so that each file is decoded once.

Every way is planned at the least reduction that any of them wants. The region that they read between them is decoded,
and each is pointed at its own part of that.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from operator import mul, sub
from typing import Protocol, cast

from augcfg._backends.base import Backend
from augcfg._backends.cpu import CpuBackend
from augcfg._compiler.job import Collage, Input, Job
from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array
from augcfg._ir.pixels import Pixels, address_of
from augcfg._runtime.engine import AnyJob
from augcfg._sources import Read, Source, SourceOptions
from augcfg._tape.cache import TapedJob

_Reader = tuple[str, Input]
"""A target's name, and the input of a job that reads its source."""


class Way(Protocol):
    def on_tapes(self, sources: Mapping[str, Source]) -> list[TapedJob] | str:
        """Its jobs on these sources, or else the reason why no tape plans them."""

    def in_python(self) -> list[Job]:
        """Its jobs, not yet scheduled."""


def plan_together(ways: Sequence[Way], sources: Mapping[str, Source], backend: Backend) -> list[Sequence[AnyJob]]:
    """Each way's jobs, ready to be submitted. `sources` are those that the ways read, by target."""
    capped, taped = dict(sources), dict[int, list[TapedJob]]()
    unscheduled: dict[int, list[Job]] = {}
    scheduled: dict[int, list[Job]] = {}
    in_python: list[_Reader] = []
    pending: Sequence[int] = range(len(ways))
    while pending:
        for i in pending:
            if isinstance(found := ways[i].on_tapes(capped), str):
                unscheduled[i] = ways[i].in_python()
                taped.pop(i, None)
            else:
                taped[i] = found
                _lower_caps(capped, _readers(found))
        if len(scheduled) < len(unscheduled):
            scheduled = {i: [_on(job, sources, capped) for job in jobs] for i, jobs in unscheduled.items()}
            jobs = [job for each in scheduled.values() for job in each]
            direct = [job for job in jobs if job.source is capped[job.name]]
            backend.schedule(jobs)
            _lower_caps(capped, in_python := _readers(direct))
        pending = [i for i, jobs in taped.items() if _reduces_too_far(_readers(jobs), capped)]
    if taped:
        readers = _readers(job for jobs in taped.values() for job in jobs) + in_python
        reading = next(iter(taped.values()))[0].sample.pipeline.reading
        for name, source in sources.items():
            if inputs := [each for target, each in readers if target == name]:
                _decode_for(inputs, source, reading, cast(CpuBackend, backend))
    return [taped[i] if i in taped else scheduled[i] for i in range(len(ways))]


def _readers(jobs: Iterable[AnyJob]) -> list[_Reader]:
    return [(job.name, job.input) for job in jobs if job.input is not None and job.input.request is not None]


def _lower_caps(capped: dict[str, Source], readers: Iterable[_Reader]) -> None:
    """Leaves no source a reduction beyond what a reader wants. Each is replaced, as earlier jobs still hold it."""
    for name, each in readers:
        if (most := cast(Read, each.request).reduction) < capped[name].reductions[-1]:
            capped[name] = source = copy(capped[name])
            source.reductions = tuple([factor for factor in source.reductions if factor <= most])


def _reduces_too_far(readers: Iterable[_Reader], capped: Mapping[str, Source]) -> bool:
    return any(cast(Read, each.request).reduction > capped[name].reductions[-1] for name, each in readers)


def _on(job: Job, sources: Mapping[str, Source], capped: Mapping[str, Source]) -> Job:
    """A copy of the job to schedule, on its source as that is capped now."""
    return replace(job, source=capped[job.name] if job.source is sources[job.name] else job.source, input=Input())


def _decode_for(inputs: Sequence[Input], source: Source, reading: SourceOptions, backend: CpuBackend) -> None:
    reads = [cast(Read, each.request) for each in inputs]
    low = tuple(map(min, zip(*[read.box.low for read in reads], strict=True)))
    high = tuple(map(max, zip(*[read.box.high for read in reads], strict=True)))
    whole = Read(Box(low, high), reduction=reads[0].reduction)
    if not source.checks_own_limit:
        reading.check_decoded_size(whole.box.size, "the input")
    pixels = _made(source, whole, backend) if isinstance(source, Collage) else backend.decode(source, whole, None)
    for each, read in zip(inputs, reads, strict=True):
        offset = sum(map(mul, map(sub, read.box.low, low), pixels.strides))
        each.pixels = Pixels(pixels.address + offset, pixels.strides, pixels.channels, pixels.dtype, pixels.owner)


def _made(shared: Collage, read: Read, backend: Backend) -> Pixels:
    """The result of the shared steps, which is a collage of one job."""
    ((_, job),) = shared.narrowed(read).parts
    array = cast(Array, backend.run(job))
    return Pixels.dense(address_of(array), None, read.box.size, shared.channels, shared.dtype, False, array)
