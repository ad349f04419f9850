"""Keeps the reference backend within `input.max_pixels`. It makes every step's whole result, so each is checked."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from augcfg._compiler.job import Input, Job
from augcfg._ir.geometry import Move, Resize, TakeFrames
from augcfg._ir.numbers import Array, Nums, concrete
from augcfg._sources import ArraySource
from augcfg._sources.base import Read


class Window(NamedTuple):
    """A job's leading crops, flips, turns and choices of frames, as one view of the source."""

    move: Move
    frames: Sequence[int] | None
    primitives: int
    """How many of the job's primitives it replaces."""

    def view(self, part: Array) -> Array:
        """Applies the flips and turns to one decoded frame of the region that the move covers."""
        turned = part.transpose(*self.move.axes, -1)
        return turned[tuple(slice(None, None, step) for step in self.move.step)]


def window_of(job: Job) -> Window:
    move = job.upright or Move.whole(job.source.size)
    frames: Sequence[int] | None = None
    for count, item in enumerate(job.primitives):
        match item.primitive:
            case TakeFrames(index) if index:
                frames = index if frames is None else [frames[i] for i in index]
            case Move(size, start, border=None) if all(size) and not any(map(np.ndim, start)):
                move = move.then(item.primitive)
            case _:
                return Window(move, frames, count)
    return Window(move, frames, len(job.primitives))


def arrays_made(job: Job) -> Iterator[tuple[Nums, int | None, str]]:
    """The size, frame count and name of each array that running the job makes. It also sets what the job reads.

    An input within the limit is read whole, so that tests have an independent check on region decoding.
    """
    source, later = job.source, job.primitives
    frames, is_view = source.frames, False
    if math.prod(source.size, start=frames or 1) > job.max_pixels:
        window = window_of(job)
        job.input = Input(window.frames, Read(concrete(window.move.covered()), window.frames))
        later, frames = later[window.primitives :], frames if window.frames is None else len(window.frames)
        is_view = isinstance(source, ArraySource) and source.pixels.dtype.isnative and window.frames is None
    for item in later:
        if not (is_view and isinstance(item.primitive, Move)):
            yield item.size, frames, f"the input of {item.step}"
        is_view = False
        if isinstance(item.primitive, TakeFrames):
            frames = len(item.primitive.index)
        elif isinstance(item.primitive, Resize):
            size = item.size
            for part in item.primitive.passes(size):
                for done in range(1, len(size)):
                    yield (*part.size[:done], *size[done:]), None, f"{item.step}, after {done} of its axes"
                size = part.size
    yield job.result.size, frames, "the output"
