"""Plain NumPy in `float64`, one primitive at a time: the definition of what each step means."""

from collections.abc import Iterable

import numpy as np

from augcfg._backends.base import Backend, Job, Made
from augcfg._backends.reference import pointwise, sampling, sizes
from augcfg._core.dtypes import cast
from augcfg._core.geometry import Box, Move, Resize, TakeFrames, Warp
from augcfg._core.numbers import Array, at_frame
from augcfg._core.primitives import Convolve, Host, Measure, Median, Pointwise, Primitive, Unsharp
from augcfg._sources.base import Read, Source, Yuv


class ReferenceBackend(Backend):
    name = "reference"
    fuses = False

    def arrays_made(self, job: Job, max_pixels: int) -> Iterable[Made]:
        return sizes.arrays_made(job, max_pixels)

    def run(self, job: Job) -> Array:
        frames, done = _first_frames(job)
        measured: list[Array] = []
        with np.errstate(all="ignore"):
            for item in job.primitives[done:]:
                primitive = item.primitive
                if isinstance(primitive, TakeFrames):
                    frames = [frames[i] for i in primitive.index]
                    continue
                each = [at_frame(primitive, i) for i in range(len(frames))]
                if isinstance(primitive, Measure):
                    measured = list(map(pointwise.measure, frames, each))  # type: ignore[arg-type]
                else:
                    frames = list(map(_apply, frames, each, measured or [np.empty(0)] * len(frames)))
                    measured = []
        out = np.empty(job.shape, job.result.dtype)
        if out.size:
            stacked = np.stack(frames)
            out[...] = (np.moveaxis(stacked, -1, 1) if job.planar else stacked).reshape(job.shape)
        return out


def _first_frames(job: Job) -> tuple[list[Array], int]:
    """The upright frames, and how many primitives they have already been through."""
    if isinstance(job.input, Read):
        window = sizes.window_of(job)
        return list(map(window.view, _decode(job.source, job.input))), window.primitives
    frames = _decode(job.source, Read(Box((0,) * len(job.source.size), job.source.size)))
    return frames if job.upright is None else [sampling.move(frame, job.upright) for frame in frames], 0


def _decode(source: Source, request: Read) -> list[Array]:
    pixels = source.read(request)
    if not isinstance(pixels, Yuv):
        return list(pixels)
    rows, columns = np.ix_(*map(range, pixels.box.low, pixels.box.high))
    matrix, frames = np.array(pixels.rows), []
    for y, u, v in zip(pixels.y, pixels.u, pixels.v, strict=True):
        yuv = np.stack([y[rows, columns], u[rows // 2, columns // 2], v[rows // 2, columns // 2]], -1)
        frames.append(cast(yuv @ matrix[:, :3].T + matrix[:, 3], np.dtype(np.uint8)))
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
        case Unsharp():
            return cast(sampling.unsharp(frame, primitive), frame.dtype)
        case Pointwise(program, dtype):
            values = pointwise.run(frame, program, measured)
            if dtype is not None or values.shape != frame.shape:
                return cast(values, frame.dtype if dtype is None else dtype)
            # A 64-bit label that the program left alone may have more digits than a float.
            return np.where(values == frame.astype(np.float64), frame, cast(values, frame.dtype))
        case Host():
            return primitive.call(frame.copy())
    raise NotImplementedError(primitive)
