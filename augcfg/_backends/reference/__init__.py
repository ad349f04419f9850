"""Plain NumPy in `float64`, one primitive at a time: the definition of what each step means."""

import ctypes
from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from augcfg._backends.base import Backend
from augcfg._backends.reference import pointwise, sampling, sizes
from augcfg._compiler.bands import read_bands
from augcfg._compiler.job import Collage, Job
from augcfg._compiler.scheduling import check_limit
from augcfg._ir.dtypes import cast
from augcfg._ir.geometry import Box, Move, Resize, TakeFrames, Warp
from augcfg._ir.instructions import Stencil
from augcfg._ir.numbers import Address, Array, at_frame, concrete
from augcfg._ir.pixels import address_of
from augcfg._ir.primitives import (
    ByChannel,
    Convolve,
    Extreme,
    Host,
    Measure,
    Median,
    Pointwise,
    Primitive,
    Unsharp,
    Zooms,
)
from augcfg._sources.arrays.host import ArraySource
from augcfg._sources.bands import BandSet
from augcfg._sources.base import Read, Source, Yuv


class ReferenceBackend(Backend):
    name = "reference"

    def schedule(self, jobs: Sequence[Job]) -> None:
        """Runs no passes and makes no stages. It only checks the size of every array that the jobs will make."""
        for job in jobs:
            if isinstance(job.source, BandSet):
                read_bands(job, fuse=False)
            if isinstance(job.source, Collage):
                check_limit(job, job.source.size, job.source.frames, job.source.step or "the input")
                self.schedule([part for _, part in job.source.parts])
            for size, frames, what in sizes.arrays_made(job):
                check_limit(job, size, frames, what)

    def submit(self, job: Job, destination: Address) -> None:
        clip = np.stack(_frames(job))
        clip = np.moveaxis(clip, -1, 0 if job.before_frames else 1) if job.planar else clip
        out = np.ascontiguousarray(clip, job.result.dtype)
        ctypes.memmove(concrete(destination), address_of(out.reshape(concrete(job.shape))), out.nbytes)


def _frames(job: Job) -> list[Array]:
    """Runs the job, and returns the frames of its result."""
    frames, done = _first_frames(job)
    measured = [np.empty(0)] * len(frames)
    with np.errstate(all="ignore"):
        for item in job.primitives[done:]:
            primitive = item.primitive
            if isinstance(primitive, TakeFrames):
                frames, measured = [frames[i] for i in primitive.index], [measured[i] for i in primitive.index]
            elif isinstance(primitive, Measure):
                measures = [at_frame(primitive, i) for i in range(len(frames))]
                measured = list(map(pointwise.measure, frames, measures, measured))
            else:
                each = [at_frame(primitive, i) for i in range(len(frames))]
                frames = list(map(_apply, frames, each, measured))
    return frames


def _first_frames(job: Job) -> tuple[list[Array], int]:
    """The upright frames, and how many primitives they have already been through."""
    if job.input.request is not None:
        window = sizes.window_of(job)
        return list(map(window.view, _decode(job.source, job.input.request))), window.primitives
    frames, upright = _decode(job.source, Read(Box((0,) * len(job.source.size), job.source.size))), job.upright
    return frames if upright is None else [sampling.move(frame, upright) for frame in frames], 0


def _paste(collage: Collage) -> ArraySource:
    if collage.stacked:
        return ArraySource(np.concatenate([_frames(job) for _, job in collage.parts], -1), collage.frames, "")
    clip = np.empty((collage.frames or 1, *collage.size, collage.channels), collage.dtype)
    for start, job in collage.parts:
        clip[:, *map(slice, start, map(add, start, job.result.size))] = _frames(job)
    return ArraySource(clip, collage.frames, collage.axis_names)


def _decode(source: Source, request: Read) -> list[Array]:
    pixels = (_paste(source) if isinstance(source, Collage) else source).read(request)
    if not isinstance(pixels, Yuv):
        return list(pixels)
    rows, columns = np.ix_(*map(range, pixels.box.low, pixels.box.high))
    matrix, frames = np.array(pixels.rows), []
    for y, u, v in zip(pixels.y, pixels.u, pixels.v, strict=True):
        yuv = np.stack([y[rows, columns], u[rows // 2, columns // 2], v[rows // 2, columns // 2]], -1)
        frames.append(cast(np.minimum(yuv @ matrix[:, :3].T + matrix[:, 3], 2**pixels.bits - 1), y.dtype))
    return frames


def _apply(frame: Array, primitive: Primitive, measured: Array) -> Array:
    match primitive:
        case Move():
            return sampling.move(frame, primitive)
        case Resize():
            return cast(sampling.resize(frame, primitive), frame.dtype)
        case Warp():
            return cast(sampling.warp(frame, primitive), frame.dtype)
        case Convolve(dtype=dtype):
            return cast(sampling.convolve(frame, primitive), frame.dtype if dtype is None else dtype)
        case Median():
            return sampling.median(frame, primitive)
        case Extreme():
            return sampling.extreme(frame, primitive)
        case Zooms():
            return cast(sampling.zooms(frame, primitive), frame.dtype)
        case Unsharp():
            return cast(sampling.unsharp(frame, primitive), frame.dtype)
        case Pointwise((Stencil(),)):  # In the frame's own type, which may be of 64-bit labels.
            return np.where(frame[..., -1:], *np.split(frame[..., :-1], 2, -1)[::-1])
        case Pointwise(program, dtype):
            values = pointwise.run(frame, program, measured)
            if dtype is not None or values.shape != frame.shape:
                return cast(values, frame.dtype if dtype is None else dtype)
            # A 64-bit label that the program left alone may have more digits than a float.
            return np.where(values == frame.astype(np.float64), frame, cast(values, frame.dtype))
        case ByChannel(chains):
            planes = zip(chains, np.split(frame, len(chains), -1), strict=True)
            return np.concatenate([reduce(lambda v, link: _apply(v, link, measured), *each) for each in planes], -1)
        case Host():
            return primitive.call(frame.copy())
    raise NotImplementedError(primitive)
