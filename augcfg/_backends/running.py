"""What the CPU and GPU backends share: walking a job's stages, sizing what lies between them, and choosing kernels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augcfg._backends import tables
from augcfg._backends.base import Job
from augcfg._core.dtypes import FLOAT32
from augcfg._core.errors import InputError
from augcfg._core.geometry import Border, Resize
from augcfg._core.numbers import Array, DType, Num, Nums, at_frame
from augcfg._core.pixels import Pixels
from augcfg._core.primitives import Convolve, Host, Median, Unsharp
from augcfg._core.stages import HostStage, Stage, Warps
from augcfg._sources.base import Read, Source

KERNELS = {
    type(None): "copy",
    Border: "copy",
    Resize: "resize",
    Warps: "warp",
    Convolve: "convolve",
    Median: "median",
    Unsharp: "unsharp",
}
_FLOAT64: DType = np.dtype(np.float64)


class Runner(ABC):
    """A subclass says where arrays live and how a kernel is called."""

    # Plain functions, so that on the CPU they cost no call of their own.
    empty: Callable[..., Any]
    zeros: Callable[..., Any]
    address_of: Callable[[Any], int]
    pixels_of: Callable[[Any, int | None], Pixels]
    describe: Callable[[Stage, Pixels, Pixels, Num], tables.Row] = staticmethod(tables.describe)

    @abstractmethod
    def call(self, name: str, wide: bool, row: tables.Row, targets: Num) -> None:
        """Runs a kernel, in `float64` if `wide`, on as many rows as there are addresses in `targets`."""

    @abstractmethod
    def fetch(self, source: Source, request: Read, frames: int | None) -> Pixels:
        """Reads part of a source to where kernels can reach it."""

    @abstractmethod
    def run_host(self, host: Host, clip: Any) -> None:
        """Replaces each frame of an intermediate image with what a Python function makes of it."""

    def outputs(self, jobs: Sequence[Job], count: int, stack: bool) -> tuple[Any, Array]:
        """A batch's result, not yet filled in, and the address of each sample in it."""
        if stack:
            stacked = self.empty((count, *jobs[0].shape), jobs[0].result.dtype)
            return stacked, self.address_of(stacked) + stacked.strides[0] * np.arange(count)
        apart: list[Any] = [None] * count
        for job in jobs:
            for member, *shape in np.broadcast(np.reshape(job.members, (-1, 1)), *job.shape):
                apart[member] = self.empty(tuple(shape), job.result.dtype)
        return apart, np.array(list(map(self.address_of, apart)))

    def execute_members(self, addresses: Array, job: Job) -> None:
        """Runs one of a batch's jobs."""
        if job.result.frames != 0:
            own = addresses[job.members]
            self.execute(job, own[:, None] if own.ndim else int(own))

    def execute(self, job: Job, address: Num) -> None:
        """Runs the stages, the last of them into the output at `address`."""
        frames, last = job.result.frames, job.stages[-1]
        pixels: Any = job.input
        if isinstance(pixels, Read):
            pixels = self.fetch(job.source, pixels, frames)
        measured = None
        for stage in job.stages:
            if isinstance(stage, HostStage):
                self.run_host(stage.host, pixels.owner)
                continue
            if stage.measures:
                measured = self.measure(stage, pixels, address, frames)
                continue
            if stage is last:
                target = Pixels.dense(address, frames, stage.place.size, stage.channels, stage.dtype, job.planar, None)
            else:
                target = self.allocate(address, frames, stage.place.size, stage.channels, stage.dtype, self.empty)
            self.launch(stage, pixels, target, measured, job.planar and stage is last)
            pixels = target

    def allocate(self, samples: Num, frames: int | None, size: Nums, channels: int, dtype: DType, make: Any) -> Pixels:
        """An intermediate image for each sample; `samples` is any value that has one entry for each."""
        if not isinstance(samples, np.ndarray):
            return self.pixels_of(make((frames or 1, *size, channels), dtype), frames)
        values = np.broadcast_to(math.prod(size, start=channels * (frames or 1)), samples.shape)
        ends = np.cumsum(values, 0)
        memory = make((ends[-1, 0],), dtype)
        addresses = self.address_of(memory) + (ends - values) * dtype.itemsize
        return Pixels.dense(addresses, frames, size, channels, dtype, False, memory)

    def measure(self, stage: Stage, source: Pixels, samples: Num, frames: int | None) -> Pixels:
        """Each frame's channel sums, or the tables that the `tabulate` kernel makes of its counts."""
        length, dtype = stage.channels, _FLOAT64
        if stage.histogram is not None:
            length, dtype = stage.histogram.entries, FLOAT32
            length *= tables.COPIES if length <= tables.MOST_COPIED_ENTRIES else 1
        target = self.allocate(samples, frames, (1,), length, dtype, self.zeros)
        target.strides = (0,) * len(source.strides)
        row, wide = (
            tables.describe(stage, source, target, None),
            tables.TYPE_CODES[source.dtype] >= tables.FIRST_WIDE_TYPE,
        )
        self.call(self.measuring_kernel(stage, source), wide, row, target.address)
        if stage.histogram is not None:
            self.call("tabulate", False, row, target.address)
        return target

    def measuring_kernel(self, stage: Stage, source: Pixels) -> str:
        return KERNELS[type(stage.core)]

    def launch(self, stage: Stage, source: Pixels, target: Pixels, measured: Pixels | None, planar: bool) -> None:
        name, core = KERNELS[type(stage.core)], stage.core
        wide = max(tables.TYPE_CODES[source.dtype], tables.TYPE_CODES[target.dtype]) >= tables.FIRST_WIDE_TYPE
        if name == "unsharp" and source.dtype.itemsize > 1:
            wide = True  # A rounding error at the threshold would change a deep pixel by many levels.
        if isinstance(core, Resize) and core.appearance_only and source.dtype.itemsize > 1:
            wide = True  # The step rounds between its two resizes, and a cubic one would enlarge a wrong rounding.
        if not stage.program and source.dtype == target.dtype:
            # Splitting channels into planes is quicker through vectors of floats, where those are exact.
            if name == "copy" and (wide or not planar or source.channels != 3):
                name, wide = "move", False
            elif isinstance(core, Warps) and core.interpolation == "nearest":
                name, wide = "pick", False
        self.call(name, wide, self.describe(stage, source, target, measured and measured.address), target.address)


def broken_promise(decoded: Any, source: Source, expected: Nums) -> InputError:
    """Kernels trust a header's size and type, so a decoder that departs from them is refused."""
    return InputError(
        f"the decoder gave {decoded.dtype} {decoded.shape}, but the header promised {source.dtype} {expected}"
    )


def call_on_frames(host: Host, clip: Array) -> None:
    for i, frame in enumerate(clip):
        clip[i] = at_frame(host, i).call(frame)
