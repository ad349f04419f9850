"""Runs the passes in order, to give jobs their stages and to say what each source must decode."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from augcfg._compiler.job import Collage, Input, Job
from augcfg._compiler.merge import Merger
from augcfg._compiler.pushdown import narrow, push_frames, push_reduction, push_region
from augcfg._ir.numbers import Nums, require
from augcfg._ir.pixels import Pixels
from augcfg._ir.stages import Stage
from augcfg._sources.base import Source


class Reader(Protocol):
    """What scheduling needs to know about how a backend reads a source."""

    def in_place(self, source: Source) -> Pixels | None:
        """The source's pixels, if kernels can read them without a decode or a copy."""

    def can_reduce(self, source: Source) -> bool:
        """Whether the decoder that will be used is the source's own, which can shrink as it decodes."""


def schedule(jobs: Sequence[Job], reader: Reader) -> None:
    """Fills in each job's stages and input. Jobs with the same source share one decode of all that they need."""
    jobs = list(jobs)
    decoded: dict[object, tuple[list[Job], list[Stage]]] = {}
    for job in jobs:  # The list grows by the jobs of each collage.
        source = job.source
        primitives, frames = (job.primitives, None) if source.frames is None else push_frames(job.primitives)
        job.stages = Merger(source.size, job.upright, source.channels, source.dtype).merge(primitives, job.fuse)
        job.input.frames, job.input.pixels = frames, reader.in_place(source)
        if job.input.pixels is not None:
            if len(job.stages) > 1:
                push_region(job.stages, into_source=False)
            if frames is not None:
                job.input.pixels.take_frames(np.array(frames, np.intp))
        elif isinstance(source, Collage):
            _share_input([job], push_region(job.stages, into_source=True), reader)
            assert job.input.request is not None
            job.source = source.narrowed(job.input.request)
            jobs += [part for _, part in job.source.parts]
        else:
            sharers, first_stages = decoded.setdefault((id(source), frames), ([], []))
            sharers.append(job)
            first_stages += push_region(job.stages, into_source=True)
    for sharers, first_stages in decoded.values():
        _share_input(sharers, first_stages, reader)
    for job in jobs:
        for stage in job.stages:
            if isinstance(stage, Stage):
                check_limit(job, stage.place.size, job.result.frames, stage.steps[-1] if stage.steps else "the output")


def _share_input(jobs: Sequence[Job], first_stages: list[Stage], reader: Reader) -> None:
    """Gives the jobs one `Input`, which asks their source for no more than these stages read."""
    source, frames = jobs[0].source, jobs[0].input.frames
    reduces = len(source.reductions) > 1 and all(job.fuse for job in jobs) and reader.can_reduce(source)
    reduction = push_reduction(first_stages, source) if reduces else 1
    request = narrow(first_stages)
    request.frames, request.reduction = frames, reduction
    if not source.checks_own_limit:
        check_limit(jobs[0], request.box.size, source.frames if frames is None else len(frames), "the input")
    shared = Input(frames, request)
    for job in jobs:
        job.input = shared


def check_limit(job: Job, size: Nums, frames: int | None, what: str) -> None:
    pixels, limit = math.prod(size, start=float(frames or 1)), job.max_pixels
    require(pixels <= limit, "{}: {:.0f} pixels (size {}) are over input.max_pixels, {}", what, pixels, size, limit)
