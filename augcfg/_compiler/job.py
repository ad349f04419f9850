"""Jobs: what the compiler hands to a backend."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from operator import add, ge, sub
from typing import NoReturn, cast

import numpy as np

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Box, Move, Resize, TakeFrames
from augcfg._ir.numbers import Address, DType, Nums, Symbolic, concrete, maybe
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Lowered, Primitive
from augcfg._ir.stages import AnyStage, Stage
from augcfg._sources.arrays.host import ArraySource
from augcfg._sources.base import Read, Source
from augcfg._sources.images.exif import ORIENTATIONS

_NOT_SHARED = nullcontext()


@dataclass(slots=True)
class Input:
    """What a job's first stage reads. Jobs that share one have their source decoded once."""

    frames: Sequence[int] | None = None
    """The source's frames that are read; `None` for all."""
    request: Read | None = None
    """The part of the source to decode, unless it is read in place."""
    pixels: Pixels | None = None
    """The pixels in memory: known at once if they are read in place, or else after decoding."""
    lock: AbstractContextManager[object] = _NOT_SHARED
    """Held while the pixels are made, as the jobs that share them may be on several threads."""
    launches_before: int = 0
    """On a backend that defers its kernels: how many, in a row, must run before the pixels are there."""

    def without_pixels(self) -> "Input":
        return Input(self.frames, self.request, None, self.lock, self.launches_before)


@dataclass(slots=True)
class Job:
    """One target's work for a backend, for a sample or a group: a source, its primitives and the output's form."""

    name: str
    """The target's name."""
    source: Source
    primitives: list[Lowered]
    result: Canvas
    planar: bool
    """Whether the output has its channels before its spatial axes."""
    fuse: bool
    max_pixels: int
    reduces_alone: bool = False
    """Whether it shares a decode only with jobs that want the same reduction, so that they cannot change its result."""
    before_frames: bool = False
    """Whether a planar output has its channels before its frames too."""
    stages: list[AnyStage] = field(default_factory=list)
    """Filled in, with `input`, when a backend schedules the job. The reference backend makes none."""
    input: Input = field(default_factory=Input)

    @property
    def dtype(self) -> DType:
        return self.result.dtype

    @property
    def shape(self) -> Nums:
        """The shape of one sample's output array."""
        result = self.result
        shape = result.size[1:] if result.kind == "points" else result.size
        if self.planar:
            shape = (result.channels, *shape)
        elif result.channels != 1 or "C" in result.axis_names:
            shape = (*shape, result.channels)
        if result.frames is None:
            return shape
        return (shape[0], result.frames, *shape[1:]) if self.before_frames else (result.frames, *shape)

    def output_at(self, address: Address) -> Pixels:
        """The output array that starts there."""
        form = self.result.frames, self.result.size, self.result.channels, self.dtype
        if self.before_frames:
            return Pixels.by_channel(address, *form)
        return Pixels.dense(address, *form, self.planar, None)

    @property
    def upright(self) -> Move | None:
        """The move that undoes the source's EXIF orientation, before the primitives."""
        if self.source.orientation == 1:
            return None
        swap, down, across = ORIENTATIONS[self.source.orientation]
        height, width = size = self.source.size
        start, order = (height - 1 if down < 0 else 0, width - 1 if across < 0 else 0), -1 if swap else 1
        return Move(size[::order], start[::order], (down, across)[::order], (0, 1)[::order])

    @property
    def only_copies(self) -> bool:
        """Whether, as scheduled, it gives one window of its source as it is, the same in every frame."""
        only, *others = self.stages
        if others or not isinstance(only, Stage):
            return False
        moves = () if self.result.frames is None else (only.view, only.place)
        if any(np.ndarray in map(type, (*move.start, *move.step)) for move in moves):
            return False
        upright = -1 not in only.place.step and list(only.place.axes) == sorted(only.place.axes)
        return only.is_view and upright and only.dtype == self.source.dtype

    @property
    def is_its_collage(self) -> bool:
        """Whether its result is all that is made of its collage, so that the parts can write the output themselves."""
        if self.input.lock is not _NOT_SHARED or self.input.pixels is not None or not self.only_copies:
            return False
        only, whole = cast(Stage, self.stages[0]), Move.whole(cast(Read, self.input.request).box.size)
        return only.view.then(only.place) == whole

    def leaves(self) -> Iterator["Job"]:
        """The jobs that read files or arrays: this one, or those in its collage."""
        if isinstance(self.source, Collage):
            for _, job in self.source.parts:
                yield from job.leaves()
        else:
            yield self

    def then(self, primitive: Primitive, step: str = "") -> "Job":
        """A job, not yet scheduled, that goes on with one more primitive, by default as part of its last step."""
        step = step or (self.primitives[-1].step if self.primitives else "the part that is read")
        result = self.result.copy()
        result.advance(primitive)
        return self.reading(self.source, [*self.primitives, Lowered(primitive, step, self.result.size)], result)

    def reading(self, source: Source, primitives: list[Lowered], result: Canvas) -> "Job":
        """Another job for the same target, not yet scheduled."""
        options = self.planar, self.fuse, self.max_pixels, self.reduces_alone, self.before_frames
        return Job(self.name, source, primitives, result, *options)

    def shared(self) -> "Job":
        """A job with the same result. However many go on from it, this one's work is done once, for what they read."""
        work = [item for item in self.primitives if not _resizes_to_itself(item)]
        if all(isinstance(item.primitive, Move | TakeFrames) for item in work):
            return self.reading(self.source, work, self.result)
        size = self.result.size
        return self.reading(Collage(size, [((0,) * len(size), self)]), [], self.result)


class Collage(Source):
    """The results of several jobs as one source. Each writes its own window of one buffer, later ones on top.

    The windows must cover the canvas between them, and the jobs agree in type, channels and frames. If they are
    `stacked`, each covers the whole canvas instead, and has its own channels, after those of the one before.
    """

    def __init__(self, size: Nums, parts: Sequence[tuple[Nums, Job]], stacked: bool = False, step: str = "") -> None:
        """Each part is where its window starts, and the job that fills it. `step` is the one that mixes them."""
        like = parts[0][1].result
        self.size, self.frames, self.parts, self.stacked, self.step = concrete(size), like.frames, parts, stacked, step
        self.dtype, self.axis_names = like.dtype, like.axis_names
        self.channels = sum([job.result.channels for _, job in parts]) if stacked else like.channels
        self.depth: int = 1 + max([job.source.depth if isinstance(job.source, Collage) else 0 for _, job in parts])
        """How many collages deep it is."""
        self.planar = stacked
        """Whether its buffer holds each channel as a plane."""

    def narrowed(self, request: Read, planar: bool = False) -> "Collage":
        """The collage with each job cropped to the requested region, so that its source is read only there."""
        shown = []
        for start, job in self.parts:
            first, size = concrete(start), concrete(job.result.size)
            window = request.box.overlap(Box(first, tuple(map(add, first, size))))
            if maybe(math.prod(window.size) > 0):
                job = _without_unread_source(job, Move.window(tuple(map(sub, window.low, first)), window.size))
                job = job if request.frames is None else job.then(TakeFrames(tuple(request.frames)))
                job.planar, job.before_frames = planar or self.stacked, False
                shown.append((window.low, job))
        narrowed = Collage(self.size, shown, self.stacked, self.step)
        narrowed.frames, narrowed.planar = self.frames, planar or self.stacked
        return narrowed

    def read(self, request: Read) -> NoReturn:
        raise NotImplementedError("a backend runs the jobs of a collage")

    def describe(self, request: Read) -> str:
        return f"mixed by {self.step}" if self.step else "bands" if self.stacked else "made once for all that read it"


def _resizes_to_itself(item: Lowered) -> bool:
    """As when a data set's files already have the size that its first step asks for."""
    resize = item.primitive
    return isinstance(resize, Resize) and resize.size == item.size and {*resize.scale} == {1} and not any(resize.offset)


def _without_unread_source(job: Job, window: Move) -> Job:
    """The job for a window of its result. If that is all padding, it reads a blank pixel in place of its source."""
    last = job.primitives[-1] if job.primitives else None
    if last and isinstance(pad := last.primitive, Move) and pad.border and pad.border.policy == "pad":
        joined, ndim, like = pad.then(window), len(window.size), job.result
        read = joined.covered()
        if np.ndarray in map(type, read.low):
            edges = zip(read.low, read.high, last.size, strict=True)
            is_outside = any(np.all((low >= extent) | (high <= 0)) for low, high, extent in edges)
        elif isinstance(read.low[0], Symbolic):  # A tape reads only what is in place, so it would save nothing.
            is_outside = False
        else:
            is_outside = any(map(ge, read.low, last.size)) or min(concrete(read.high)) <= 0
        if is_outside:
            blank = np.zeros((like.frames or 1, *(1,) * ndim, like.channels), like.dtype)
            outside = Lowered(Move.window((1,) * ndim, window.size, pad.border), last.step, (1,) * ndim)
            source = ArraySource(blank, like.frames, like.axis_names)
            return job.reading(source, [outside], replace(like, size=window.size))
        joined.border, result = pad.border, like.copy()
        result.size = window.size
        return job.reading(job.source, [*job.primitives[:-1], Lowered(joined, last.step, last.size)], result)
    return job.then(window)
