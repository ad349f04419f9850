"""What the CPU and GPU backends share: walking a job's stages, sizing what lies between them, and choosing kernels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from operator import mul, sub
from typing import cast

import numpy as np

from augcfg._backends import tables
from augcfg._backends.programs import FOUND_LENGTH
from augcfg._backends.reference import sampling
from augcfg._compiler.job import Collage, Input, Job
from augcfg._errors import InputError
from augcfg._ir.dtypes import FLOAT32, FLOAT64
from augcfg._ir.geometry import Border, Move, Resize, Warp
from augcfg._ir.instructions import Stencil
from augcfg._ir.numbers import Address, Array, DType, Nums, at_frame, total
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Convolve, Extreme, Host, Median, Unsharp, Zooms
from augcfg._ir.stages import ChannelStages, HostStage, Stage, Warps
from augcfg._sources.base import Read, Source

_UINT32 = np.dtype(np.uint32)
KERNELS = {
    type(None): "copy",
    Border: "copy",
    Resize: "resize",
    Warps: "warp",
    Convolve: "convolve",
    Median: "median",
    Extreme: "extreme",
    Zooms: "zooms",
    Unsharp: "unsharp",
}


class StageRunner(ABC):
    """A subclass says where memory comes from, how a source is decoded, and how a kernel is called."""

    stage_row: Callable[[Stage, Pixels, Pixels, Address | None], tables.Row] = staticmethod(tables.stage_row)

    @abstractmethod
    def memory(self, shape: Nums, dtype: DType, zeroed: bool) -> tuple[object, int]:
        """A C-contiguous array for an intermediate image, and its address."""

    @abstractmethod
    def decode(self, source: Source, request: Read, frames: int | None) -> Pixels:
        """Reads part of a source to where kernels can reach it."""

    @abstractmethod
    def call(self, name: str, wide: bool, row: tables.Row, dests: Address) -> None:
        """Runs a kernel, in `float64` if `wide`, on as many rows as there are addresses in `dests`."""

    @abstractmethod
    def call_host(self, host: Host, image: Pixels, shape: Nums) -> None:
        """Replaces each frame of a dense `(F, [D,] H, W, C)` intermediate with what a Python function makes of it."""

    def execute(self, job: Job, destination: Address, window: Pixels | None = None) -> None:
        """Runs the stages. The last writes a dense output at `destination`, or else into `window` of a collage."""
        frames, last, measured = job.result.frames, job.stages[-1], None
        if isinstance(job.source, Collage) and job.source.planar == job.planar and job.is_its_collage:
            dest = window or job.output_at(destination)
            return self._paste_into(dest, job.source, job.input, destination)
        pixels = self.input_of(job, destination)
        size: Nums = job.source.size
        for stage in job.stages:
            if isinstance(stage, HostStage):
                work = Host(sampling.warp, (stage.work,)) if isinstance(stage.work, Warp) else stage.work
                self.call_host(work, pixels, (frames or 1, *size, pixels.channels))
            elif isinstance(stage, ChannelStages):
                pixels = self.run_channels(stage, pixels, destination, frames, size)
            elif stage.statistics is not None:
                if measured is None or not stage.statistics.second:
                    measured = self.allocate(destination, frames, (stage.channels,), FOUND_LENGTH, FLOAT64, zeroed=True)
                    measured.strides = (0,) * len(pixels.strides)
                self.find_statistics(stage, pixels, measured, destination, frames)
            elif stage.measures:
                measured = self.measure(stage, pixels, destination, frames)
            elif stage.can_be_skipped and type(pixels) is Pixels and pixels.dtype == stage.dtype:
                pixels, size = _viewed(pixels, stage), stage.place.size
            else:
                size = stage.place.size
                if stage is last:
                    dest = window or job.output_at(destination)
                else:
                    dest = self.allocate(destination, frames, size, stage.channels, stage.dtype)
                self.launch(stage, pixels, dest, measured.address if measured else None, job.planar and stage is last)
                pixels = dest
        return None

    def input_of(self, job: Job, samples: Address) -> Pixels:
        """The pixels that the job reads. Of the jobs that share them, the first to come decodes or pastes them."""
        if (shared := job.input).pixels is None:
            with shared.lock:
                if shared.pixels is None and isinstance(job.source, Collage):
                    shared.pixels = self.paste(job.source, shared, job.result.frames, samples)
                elif shared.pixels is None:
                    shared.pixels = self.decode(job.source, cast(Read, shared.request), job.result.frames)
        return shared.pixels

    def paste(self, collage: Collage, shared: Input, frames: int | None, samples: Address) -> Pixels:
        """Runs the collage's jobs into a new buffer."""
        box, channels, dtype = cast(Read, shared.request).box, collage.channels, collage.dtype
        pixels = self.allocate(samples, frames, box.size, channels, dtype)
        pixels.strides = Pixels.dense(0, None, box.size, channels, dtype, collage.planar, None).strides
        self._paste_into(pixels, collage, shared, samples)
        return pixels

    def _paste_into(self, pixels: Pixels, collage: Collage, shared: Input, samples: Address) -> None:
        """Each job writes its own window, or if they are stacked its own channels."""
        box, first_channel = cast(Read, shared.request).box, 0
        for start, part in collage.parts:
            offset = total(map(mul, (*map(sub, start, box.low), first_channel), pixels.strides))
            window = Pixels(pixels.address + offset, pixels.strides, part.result.channels, pixels.dtype, pixels.owner)
            self.execute(part, samples, window)
            part.input = part.input.without_pixels()  # The collage may wait for other samples; its parts need not.
            first_channel += part.result.channels * collage.stacked

    def allocate(
        self, samples: Address, frames: int | None, size: Nums, channels: int, dtype: DType, zeroed: bool = False
    ) -> Pixels:
        """An intermediate image for each sample. `samples` is any address, used only for its shape."""
        if isinstance(samples, np.ndarray):
            values = np.broadcast_to(math.prod(size, start=channels * (frames or 1)), samples.shape)
            ends = np.cumsum(values, 0)
            owner, first = self.memory((ends[-1, 0],), dtype, zeroed)
            return Pixels.dense(first + (ends - values) * dtype.itemsize, frames, size, channels, dtype, False, owner)
        owner, first = self.memory((frames or 1, *size, channels), dtype, zeroed)
        return Pixels.dense(first, frames, size, channels, dtype, False, owner)

    def measure(self, stage: Stage, source: Pixels, samples: Address, frames: int | None) -> Pixels:
        """Each frame's channel sums, or the tables that the `tabulate` kernel makes of its counts."""
        length, histogram = stage.channels, stage.histogram
        if histogram is not None:
            length = histogram.entries
            length *= tables.COPIES if length <= tables.MOST_COPIED_ENTRIES else 1
        dest = self.allocate(samples, frames, (1,), length, FLOAT64 if histogram is None else FLOAT32, zeroed=True)
        dest.strides = (0,) * len(source.strides)
        row = tables.stage_row(stage, source, dest, None)
        wide = tables.TYPE_CODES[source.dtype] >= tables.FIRST_WIDE_TYPE
        self.call(self.measuring_kernel(stage, source), wide, row, dest.address)
        if histogram is not None:
            self.call("tabulate", False, row, dest.address)
        return dest

    def find_statistics(
        self, stage: Stage, source: Pixels, found: Pixels, samples: Address, frames: int | None
    ) -> None:
        row = tables.stage_row(stage, source, found, found.address)
        self.call("statistics", tables.is_wide(source.dtype), row, found.address)

    def run_channels(
        self, stages: ChannelStages, source: Pixels, samples: Address, frames: int | None, size: Nums
    ) -> Pixels:
        """Writes each channel as a plane. A tape has only two buffers, so a spare plane lies between two stages."""
        planes = self.allocate(samples, frames, size, source.channels + 1, source.dtype)
        planes.channels = source.channels
        planes.strides = Pixels.dense(0, None, size, 1, source.dtype, True, None).strides
        for channel, (*earlier, last) in enumerate(stages.chains):
            pixels = _channel_of(source, channel)
            for stage in earlier:
                self.launch(stage, pixels, spare := _channel_of(planes, source.channels), None, False)
                pixels = spare
            self.launch(last, pixels, _channel_of(planes, channel), None, False)
        return planes

    def measuring_kernel(self, stage: Stage, source: Pixels) -> str:
        return KERNELS[type(stage.core)]

    def launch(self, stage: Stage, source: Pixels, dest: Pixels, measured: Address | None, planar: bool) -> None:
        """Chooses a stage's kernel and its precision, and calls it on the stage's row."""
        if source.dtype.itemsize == 8 and source.dtype.kind != "f" and _is_stencil(stage):
            for offset in 0, 4:  # No float holds every 64-bit label, so each half is chosen by itself.
                halves = (replace(each, address=each.address + offset, dtype=_UINT32) for each in (source, dest))
                self.call("copy", True, self.stage_row(stage, next(halves), next(halves), None), dest.address)
            return
        name, core = KERNELS[type(stage.core)], stage.core
        wide = max(tables.TYPE_CODES[source.dtype], tables.TYPE_CODES[dest.dtype]) >= tables.FIRST_WIDE_TYPE
        if name == "unsharp" and source.dtype.itemsize > 1:
            wide = True  # A rounding error at the threshold would change a 16-bit pixel by many levels.
        if isinstance(core, Resize) and rounds_in_between(core, source.dtype):
            wide = True
        if not stage.program and source.dtype == dest.dtype:
            # Splitting channels into planes is quicker through vectors of floats, where those are exact.
            is_split = type(source.strides[-1]) is int and source.strides[-1] > 3 * source.dtype.itemsize
            if name == "copy" and (wide or not planar or source.channels != 3 or is_split):
                name, wide = "move", False
            elif isinstance(core, Warps) and core.interpolation == "nearest":
                name, wide = "pick", False
        if isinstance(core, Warps) and core.interpolation == "majority":
            name, wide = "vote", False
        self.call(name, wide, self.stage_row(stage, source, dest, measured), dest.address)


def rounds_in_between(resize: Resize, dtype: DType) -> bool:
    """Whether deep pixels are rounded between it and another resize, which might enlarge a wrong rounding."""
    return resize.appearance_only and dtype.itemsize > 1 and dtype != FLOAT32


def _is_stencil(stage: Stage) -> bool:
    return bool(stage.program) and isinstance(stage.program[0][0], Stencil)


def _viewed(pixels: Pixels, stage: Stage) -> Pixels:
    """What a stage that is only a view would write, where it already lies."""
    move = stage.view
    if stage.skipped is not None:
        move = move.then(Move.window(tuple([-first for first in stage.skipped]), move.size))
    move = move.then(stage.place)
    strides = [pixels.strides[axis] for axis in move.axes]
    address = pixels.address + total(map(mul, move.start, strides))
    return replace(pixels, address=address, strides=(*map(mul, move.step, strides), pixels.strides[-1]))


def _channel_of(pixels: Pixels, channel: int) -> Pixels:
    return replace(pixels, address=pixels.address + channel * pixels.strides[-1], channels=1)


def check_decoded(shape: Nums, dtype: DType, source: Source, expected: Nums) -> None:
    """Kernels trust a header's size and type, so a decoder that departs from them is refused."""
    if shape != expected or dtype != source.dtype:
        raise InputError(f"the decoder gave {dtype} {shape}, but the header promised {source.dtype} {expected}")


def call_on_frames(host: Host, clip: Array) -> None:
    for i, frame in enumerate(clip):
        clip[i] = at_frame(host, i).call(frame)
