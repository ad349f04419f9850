"""Jobs: what the compiler hands to a backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Box, Move, TakeFrames
from augcfg._ir.numbers import DType, Nums, clip, ever, plain
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Lowered
from augcfg._ir.stages import HostStage, Stage
from augcfg._sources.base import Read, Source
from augcfg._sources.images.exif import TURNS


@dataclass(slots=True)
class Input:
    """What a job's first stage reads. Jobs that share one have their source decoded once."""

    frames: Sequence[int] | None = None
    """The source's frames that are read, if they are a choice of them."""
    request: Read | None = None
    """The part of the source to decode, unless it is read in place."""
    pixels: Pixels | None = None
    """Where the pixels lie: from the start if they are read in place, or else once they are decoded."""


@dataclass(slots=True)
class Job:
    """Takes a source through primitives, to make one target's pixels for one sample or for a group."""

    name: str
    """Of the target."""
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
        """Of one sample's output array."""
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
        swap, down, across = TURNS[self.source.orientation]
        height, width = size = self.source.size
        start, step, order = ((height - 1) * (down < 0), (width - 1) * (across < 0)), (down, across), -1 if swap else 1
        return Move(size[::order], start[::order], step[::order], (0, 1)[::order])

    def leaves(self) -> Iterator["Job"]:
        """The jobs that read real sources for this one: itself, or those in its collage."""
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
        self.size, self.parts, like = plain(size), parts, parts[0][1].result
        self.channels, self.dtype, self.frames, self.axis_names = (
            like.channels,
            like.dtype,
            like.frames,
            like.axis_names,
        )

    def narrowed(self, request: Read) -> "Collage":
        """Each job cut to what shows in the request, so that its own source is read only there."""
        shown, box = [], request.box
        for start, job in self.parts:
            ends = [first + extent for first, extent in zip(start, job.result.size, strict=True)]
            window = Box(*(tuple(map(clip, edge, box.low, box.high)) for edge in (start, ends)))
            if all(ever(extent > 0) for extent in window.size):
                job = job.then(Move.window(Box(start, window.low).size, window.size))
                shown.append(
                    (window.low, job if request.frames is None else job.then(TakeFrames(tuple(request.frames))))
                )
        narrowed = Collage(self.size, shown)
        narrowed.frames = self.frames
        return narrowed

    def read(self, request: Read) -> NoReturn:
        raise NotImplementedError("a backend runs the jobs of a collage")

    def describe(self, request: Read) -> str:
        return f"collage of {len(self.parts)} jobs"
