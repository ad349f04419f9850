"""The tuned CPU backend."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augcfg._backends import tables
from augcfg._backends.base import Backend, Job
from augcfg._backends.cpu.compiling import get_kernel
from augcfg._core.errors import InputError
from augcfg._core.geometry import Border, Move, Resize
from augcfg._core.numbers import Array, DType, Num, Nums, at_frame
from augcfg._core.pixels import Pixels, address_of, frame_addresses
from augcfg._core.primitives import Convolve, Host
from augcfg._core.stages import HostStage, Stage, Warps
from augcfg._core.threads import map_on_threads
from augcfg._sources.base import Read, Source, Yuv

_KERNELS = {type(None): "copy", Border: "copy", Resize: "resize", Warps: "warp", Convolve: "convolve"}
_UINT8, _FLOAT64 = np.dtype(np.uint8), np.dtype(np.float64)
# A group's source pixels: enough to outweigh planning it, and few enough that its intermediate images stay cached.
_LEAST_GROUP_PIXELS, _MOST_GROUP_PIXELS = 2**19, 2**21


class CpuBackend(Backend):
    name = "numpy"

    def in_place(self, source: Source) -> Pixels | None:
        return source.in_place()

    def group_size(self, pixels: int, count: int, threads: int) -> int:
        wanted = min(max(pixels * count // threads, _LEAST_GROUP_PIXELS), _MOST_GROUP_PIXELS)
        return max(wanted // max(pixels, 1), 1)

    def run(self, job: Job) -> Array:
        out = np.empty(job.shape, job.result.dtype)
        if out.size:
            _execute(job, address_of(out))
        return out

    def run_batch(self, jobs: Sequence[Job], count: int, stack: bool, threads: int) -> Any:
        if stack:
            outputs: Any = np.empty((count, *jobs[0].shape), jobs[0].result.dtype)
            addresses = address_of(outputs) + outputs.strides[0] * np.arange(count)
            if not outputs.size:
                return outputs
        else:
            outputs = [None] * count
            for job in jobs:
                for member, *shape in np.broadcast(np.reshape(job.members, (-1, 1)), *job.shape):
                    outputs[member] = np.empty(shape, job.result.dtype)
            addresses = np.array(list(map(address_of, outputs)))

        def execute(job: Job) -> None:
            if job.result.frames != 0:
                own = addresses[job.members]
                _execute(job, own[:, None] if own.ndim else int(own))

        map_on_threads(execute, jobs, threads)
        return outputs


def _execute(job: Job, address: Num) -> None:
    """Runs the stages, the last of them into the output at `address`."""
    frames, last = job.result.frames, job.stages[-1]
    pixels: Any = job.input
    if isinstance(pixels, Read):
        pixels = _fetch(job.source, pixels, frames)
    sums = None
    for stage in job.stages:
        if isinstance(stage, HostStage):
            _run_host(stage.host, pixels.owner)
            continue
        if stage.measures:
            sums = _allocate(address, frames, (1,), stage.channels, _FLOAT64, np.zeros)
            _launch(stage, pixels, replace(sums, strides=(0,) * len(pixels.strides)), None)
            continue
        if stage is last:
            target = Pixels.dense(address, frames, stage.place.size, stage.channels, stage.dtype, job.planar, None)
        else:
            target = _allocate(address, frames, stage.place.size, stage.channels, stage.dtype, np.empty)
        _launch(stage, pixels, target, sums, job.planar and stage is last)
        pixels = target


def _allocate(samples: Num, frames: int | None, size: Nums, channels: int, dtype: DType, make: Any) -> Pixels:
    """An intermediate image for each sample; `samples` is any value that has one entry for each."""
    if not isinstance(samples, np.ndarray):
        return Pixels.of(make((frames or 1, *size, channels), dtype), frames)
    values = np.broadcast_to(math.prod(size, start=channels * (frames or 1)), samples.shape)
    ends = np.cumsum(values, 0)
    memory = make(ends[-1, 0], dtype)
    return Pixels.dense(
        address_of(memory) + (ends - values) * dtype.itemsize, frames, size, channels, dtype, False, memory
    )


def _launch(stage: Stage, source: Pixels, target: Pixels, sums: Pixels | None, planar: bool = False) -> None:
    name, core = _KERNELS[type(stage.core)], stage.core
    wide = max(tables.TYPE_CODES[source.dtype], tables.TYPE_CODES[target.dtype]) >= tables.FIRST_WIDE_TYPE
    if not stage.program and not stage.measures and source.dtype == target.dtype:
        # Splitting channels into planes is quicker through vectors of floats, where those are exact.
        if name == "copy" and (wide or not planar or source.channels != 3):
            name, wide = "move", False
        elif isinstance(core, Warps) and core.interpolation == "nearest":
            name, wide = "pick", False
    _call(name, wide, tables.describe(stage, source, target, sums and sums.address), target.address)


def _call(name: str, wide: bool, row: tables.Row, targets: Num) -> None:
    if isinstance(targets, np.ndarray):
        table = tables.pack_many(row, targets.shape)
        done = get_kernel(name, wide)(address_of(table), len(table), table.strides[0])
    else:
        done = get_kernel(name, wide)(tables.pack_one(row), 1, 0)
    if not done:
        raise MemoryError(f"the {name} kernel could not allocate its working memory")


def _fetch(source: Source, request: Read, frames: int | None) -> Pixels:
    decoded = source.read(request)
    if isinstance(decoded, Yuv):
        return _convert(decoded, frames)
    expected = (frames or 1, *request.box.size, source.channels)
    if decoded.shape != expected or decoded.dtype != source.dtype:  # Kernels trust these.
        raise InputError(
            f"the decoder gave {decoded.dtype} {decoded.shape}, but the header promised {source.dtype} {expected}"
        )
    return Pixels.of(decoded, frames)


def _convert(yuv: Yuv, frames: int | None) -> Pixels:
    target = _allocate(0, frames, yuv.box.size, len(yuv.rows), _UINT8, np.empty)
    stage = Stage(Move.whole(yuv.y.shape[1:]), Move.window(yuv.box.low, yuv.box.size), 1, _UINT8)
    header, _ = tables.describe(stage, Pixels.of(yuv.y[..., None], frames), target, None)
    parameters: list[Num] = []
    for plane in yuv.u, yuv.v:
        parameters += (frame_addresses(address_of(plane), plane.strides[0], frames), *plane.strides[1:])
    _call(
        "yuv",
        False,
        (header, [*parameters, len(yuv.rows), *(value for row in yuv.rows for value in row)]),
        target.address,
    )
    return target


def _run_host(host: Host, clip: Array) -> None:
    for i, frame in enumerate(clip):
        clip[i] = at_frame(host, i).call(frame)
