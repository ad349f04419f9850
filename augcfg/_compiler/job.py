"""Jobs: what the compiler hands to a backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Box, Move, TakeFrames
from augcfg._ir.numbers import DType, Nums, clip, concrete, ever
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Lowered
from augcfg._ir.stages import HostStage, Stage
from augcfg._sources.base import Read, Source
from augcfg._sources.images.exif import ORIENTATIONS


@dataclass(slots=True)
class Input:
    """What a job's first stage reads. Jobs that share one have their source decoded once."""

    frames: Sequence[int] | None = None
    """The source's frames that are read; `None` for all."""
    request: Read | None = None
    """The part of the source to decode, unless it is read in place."""
    pixels: Pixels | None = None
    """The pixels in memory: known at once if they are read in place, or else after decoding."""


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
    stages: list[Stage | HostStage] = field(default_factory=list)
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
        return shape if result.frames is None else (result.frames, *shape)

    @property
    def upright(self) -> Move | None:
        """The move that undoes the source's EXIF orientation, before the primitives."""
        if self.source.orientation == 1:
            return None
        swap, down, across = ORIENTATIONS[self.source.orientation]
        height, width = size = self.source.size
        start, order = (height - 1 if down < 0 else 0, width - 1 if across < 0 else 0), -1 if swap else 1
        return Move(size[::order], start[::order], (down, across)[::order], (0, 1)[::order])

    def leaves(self) -> Iterator["Job"]:
        """The jobs that read files or arrays: this one, or those in its collage."""
        if isinstance(self.source, Collage):
            for _, job in self.source.parts:
                yield from job.leaves()
        else:
            yield self

    def then(self, primitive: Move | TakeFrames) -> "Job":
        """A job, not yet scheduled, for a window of this one's result or for some of its frames."""
        result, last = replace(self.result), Lowered(primitive, "collage", self.result.size)
        result.advance(primitive)
        return replace(self, primitives=[*self.primitives, last], result=result, stages=[], input=Input())


class Collage(Source):
    """The results of several jobs as one source. Each writes its own window of one buffer, later ones on top.

    The windows must cover the canvas between them, and the jobs agree with it in type, channels and frames.
    """

    def __init__(self, size: Nums, parts: Sequence[tuple[Nums, Job]]) -> None:
        """Each part is where its window starts, and the job that fills it."""
        like = parts[0][1].result
        self.size, self.frames, self.parts = concrete(size), like.frames, parts
        self.channels, self.dtype, self.axis_names = like.channels, like.dtype, like.axis_names

    def narrowed(self, request: Read) -> "Collage":
        """The collage with each job cropped to the requested region, so that its source is read only there."""
        shown, box = [], request.box
        for start, job in self.parts:
            ends = [first + extent for first, extent in zip(start, job.result.size, strict=True)]
            window = Box(*(tuple(map(clip, edge, box.low, box.high)) for edge in (start, ends)))
            if all(ever(extent > 0) for extent in window.size):
                job = job.then(Move.window(Box(start, window.low).size, window.size))
                job = job if request.frames is None else job.then(TakeFrames(tuple(request.frames)))
                shown.append((window.low, job))
        narrowed = Collage(self.size, shown)
        narrowed.frames = self.frames
        return narrowed

    def read(self, request: Read) -> NoReturn:
        raise NotImplementedError("a backend runs the jobs of a collage")

    def describe(self, request: Read) -> str:
        return f"collage of {len(self.parts)} jobs"
