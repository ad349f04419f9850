"""Turns a job into the steps that will run it. Memory is taken and inputs go up now; kernels are launched later."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from augcfg._backends import tables
from augcfg._backends.cuda.gpu import Gpu
from augcfg._backends.cuda.modules import FIELDS, LIMBS, MOST_UNSHARP_RADIUS, QUAD, SURFACE_FIELDS, Kernel
from augcfg._backends.running import Runner, broken_promise
from augcfg._core.dtypes import FLOAT32
from augcfg._core.errors import BackendError
from augcfg._core.numbers import Array, DType, Num, Nums
from augcfg._core.pixels import Pixels
from augcfg._core.primitives import Host, Unsharp
from augcfg._core.stages import Stage
from augcfg._sources.base import Read, Source, Yuv
from augcfg._sources.device import Scattered, Surface, device_pixels
from augcfg._sources.device_arrays import DeviceArray
from augcfg._sources.groups import ArrayGroup

_MOST_CHANNELS, _COLOUR_AT = FIELDS.index("most_channels"), FIELDS.index("colour_at")
_NO_SURFACE = (0,) * (len(SURFACE_FIELDS) + 1)
_CONVERTING = {"move": "copy", "pick": "warp"}
_INT64 = np.dtype(np.int64)


@dataclass(slots=True)
class Launch:
    kernel: Kernel
    table: Array
    channels: int
    """The most that a pixel has."""
    pieces: int | None
    """How many pieces of work each row is; `None` for one a tile."""


@dataclass(slots=True)
class HostCall:
    host: Host
    clip: DeviceArray


class Recorder(Runner):
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.steps: list[Launch | HostCall] = []
        self.arrays: list[Any] = []
        """What the steps use, to be kept until they are queued."""
        self.borrowed: list[Any] = []
        """Memory that the stream does not own, to be kept until it is done with it."""

    address_of = staticmethod(lambda array: array.address)
    pixels_of = staticmethod(device_pixels)

    def empty(self, shape: Nums, dtype: DType) -> DeviceArray:
        shape = tuple(map(int, shape))
        owner, address = self.gpu.empty(shape, dtype)
        self.arrays.append(owner)
        return DeviceArray.dense(address, shape, dtype, owner)

    def zeros(self, shape: Nums, dtype: DType) -> DeviceArray:
        array = self.empty(shape, dtype)
        self.gpu.clear(array.address, array.size * dtype.itemsize)
        return array

    def describe(self, stage: Stage, source: Pixels, target: Pixels, measured: Num) -> tables.Row:
        header, parameters = tables.describe(stage, source, target, measured)
        if isinstance(source, Surface):
            luma, chroma = source.luma, source.chroma
            header += (luma.address, *luma.strides[:2], chroma.address, *chroma.strides, len(parameters), 0)
            parameters += [value for row in source.rows for value in row]
        elif isinstance(source, Scattered):
            header += (*_NO_SURFACE, len(parameters))
            parameters += source.channel_offsets.tolist()
        else:
            header += (*_NO_SURFACE, 0)
        return header, parameters

    def call(self, name: str, wide: bool, row: tables.Row, targets: Num, pieces: int | None = None) -> None:
        channels = row[0][_MOST_CHANNELS]
        kernel = Kernel.choose(_CONVERTING.get(name, name) if row[0][_COLOUR_AT] else name, wide, channels > QUAD)
        if isinstance(targets, np.ndarray):
            table = tables.pack_many(row, targets.shape)
        else:
            table = np.frombuffer(tables.pack_one(row), np.int64)[None]
        self.steps.append(Launch(kernel, table, channels, pieces))

    def launch(self, stage: Stage, source: Pixels, target: Pixels, measured: Pixels | None, planar: bool) -> None:
        if isinstance(stage.core, Unsharp) and len(stage.core.window) // 2 > MOST_UNSHARP_RADIUS:
            raise BackendError(f"on the GPU, an unsharp mask's radius is at most {MOST_UNSHARP_RADIUS}")
        if stage.program and source.dtype == target.dtype and source.dtype.kind != "f" and source.dtype.itemsize == 8:
            # Only a mask is of such a type. Its labels may have more digits than any float, so they are only moved.
            super().launch(replace(stage, program=[]), source, target, None, planar)
            self.call("blank", True, self.describe(stage, source, target, None), target.address)
        else:
            super().launch(stage, source, target, measured, planar)

    def measure(self, stage: Stage, source: Pixels, samples: Num, frames: int | None) -> Pixels:
        histogram = stage.histogram
        length, dtype = (stage.channels * (1 + LIMBS), _INT64) if histogram is None else (histogram.entries, FLOAT32)
        target = self.allocate(samples, frames, (1,), length, dtype, self.zeros)
        target.strides = (0,) * len(source.strides)
        row = self.describe(stage, source, target, None)
        self.call("copy", tables.TYPE_CODES[source.dtype] >= tables.FIRST_WIDE_TYPE, row, target.address)
        name, pieces = ("total", 1) if histogram is None else ("tabulate", histogram.entries // histogram.bins)
        self.call(name, True, row, target.address, pieces)
        return target

    def run_host(self, host: Host, clip: Any) -> None:
        self.steps.append(HostCall(host, clip))

    def fetch(self, source: Source, request: Read, frames: int | None) -> Pixels:
        if isinstance(source, ArrayGroup):
            pixels = self.allocate(source.address, frames, request.box.size, source.channels, source.dtype, self.empty)
            self._upload(pixels.owner, source.parts(request))
            return pixels
        decoded = source.read(request)
        if isinstance(decoded, Yuv):
            luma, chroma = decoded.y[..., None], np.stack((decoded.u, decoded.v), -1)
            return Surface.over(self._copy(luma, frames), self._copy(chroma, frames), decoded.rows, decoded.box.low)
        expected = (frames or 1, *request.box.size, source.channels)
        if decoded.shape != expected or decoded.dtype != source.dtype:
            raise broken_promise(decoded, source, expected)
        return self._copy(decoded, frames)

    def _copy(self, array: Array, frames: int | None) -> Pixels:
        """A planar array stays planar, as the host is slow to interleave it."""
        planar = abs(array.strides[-1]) > abs(array.strides[-2]) and array.shape[-1] > 1
        array = np.moveaxis(array, -1, 1) if planar else array
        copy = self.empty(array.shape, array.dtype)
        self._upload(copy, [array])
        return device_pixels(copy.transpose((0, *range(2, copy.ndim), 1)) if planar else copy, frames)

    def _upload(self, target: DeviceArray, parts: Any) -> None:
        """Fills the target with the parts, one after another."""
        if not target.size:
            return
        pinned, start = self.gpu.pinned(target.size * target.dtype.itemsize).view(target.dtype), 0
        self.borrowed.append(pinned)
        for part in parts:
            pinned[start : start + part.size].reshape(part.shape)[...] = part
            start += part.size
        self.gpu.upload(target.address, pinned)
