"""What the plan hands to a backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augcfg._core.canvas import Canvas
from augcfg._core.geometry import Move
from augcfg._core.numbers import Array, DType, Num, Nums
from augcfg._core.pixels import Pixels
from augcfg._core.primitives import Lowered
from augcfg._core.stages import HostStage, Stage
from augcfg._sources.base import Read, Source

Made = tuple[Nums, int | None, str]
"""The size of an array, its count of frames, and what to call it."""


@dataclass(slots=True)
class Job:
    """The work for one pixel target of one sample, or of several that share the shape of a plan."""

    source: Source
    upright: Move | None
    """Undoes the source's orientation, before the primitives."""
    primitives: list[Lowered]
    result: Canvas
    shape: Nums
    """Of one sample's output array."""
    planar: bool
    """Whether the output has its channels before its spatial axes."""
    play: Callable[[Num], None] | None = None
    """If a tape planned the job, it has no primitives or stages, and this runs it into an output's address."""
    members: int | Array = 0
    """The places of the samples in their batch."""
    stages: list[Stage | HostStage] = field(default_factory=list)
    input: Pixels | Read | None = None
    """What the first stage reads: pixels where they lie, or the part of the source to ask for."""
    frames: Sequence[int] | None = None
    """The source's frames that the stages read, if they are a choice of them."""


class Backend(ABC):
    name: str
    fuses = True
    """Whether it runs a job's stages, and not its primitives."""
    plays_tapes = False
    streams = False
    """Whether a batch's jobs go to its `execute` one by one, in place of `run_batch`."""
    host_steps = ""
    """What `explain` adds about a stage that runs on the host."""

    def arrays_made(self, job: Job, max_pixels: int) -> Iterable[Made]:
        """For a backend that does not fuse: sets what the job reads, and lists the arrays to check by the limit."""
        return ()

    def in_place(self, source: Source) -> Pixels | None:
        """The source's pixels, if this backend's kernels can read them where they lie."""
        return None

    def reduces(self, source: Source) -> bool:
        """Whether the decoder that it will use for this source is the source's own, which can shrink."""
        return True

    def describe_read(self, job: Job, request: Read) -> str:
        return job.source.describe(request)

    def together(self) -> AbstractContextManager[None]:
        """Jobs that are run within this may be held back until its end, and only then are their outputs valid."""
        return nullcontext()

    def nothing(self, shape: Nums, dtype: DType) -> Any:
        """An output that holds no values."""
        return np.empty(shape, dtype)

    def to_host(self, result: Any) -> Array:
        return np.asarray(result)

    def group_size(self, pixels: int, count: int, threads: int) -> int:
        """How many of a batch's `count` arrays, of about this many pixels each, to plan together."""
        return 1

    @abstractmethod
    def run(self, job: Job) -> Any:
        """One sample's output."""

    def run_batch(self, jobs: Sequence[Job], count: int, stack: bool, threads: int) -> Any:
        """All the samples' outputs: one array if `stack`, for which their shapes are equal, or else a list."""
        outputs = [self.run(job) for job in jobs]
        return np.stack(outputs) if stack else outputs
