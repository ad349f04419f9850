"""Turns jobs into rows of tables, each with its kernel and its depth: how many launches must run before it, in turn."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, cast

import numpy as np

from augcfg._backends import families, tables
from augcfg._backends.cuda.modules import (
    FIELDS,
    LIMBS,
    MOST_UNSHARP_RADIUS,
    QUAD,
    SURFACE_FIELDS,
    TALLY_LENGTH,
    Kernel,
    general_kernels,
)
from augcfg._backends.cuda.workspace import Workspace, aligned
from augcfg._backends.programs import DIGIT_BITS, NARROW_DIGITS, RANKS, WIDE_DIGITS
from augcfg._backends.stage_runner import StageRunner
from augcfg._compiler.job import Collage, Input, Job
from augcfg._errors import BackendError
from augcfg._ir.dtypes import FLOAT32
from augcfg._ir.instructions import Dropout
from augcfg._ir.numbers import Address, Array, DType, Nums, concrete
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Host, Statistics, Unsharp
from augcfg._ir.stages import Stage
from augcfg._sources.base import Read, Source
from augcfg._sources.device.arrays import DeviceArray
from augcfg._sources.device.sources import Scattered, Surface

_MOST_CHANNELS, _COLOUR_AT = FIELDS.index("most_channels"), FIELDS.index("colour_at")
_NO_SURFACE = (0,) * (len(SURFACE_FIELDS) + 1)
CONVERTING = {"move": "copy", "pick": "warp"}
_INT64 = np.dtype(np.int64)

KERNELS = general_kernels()
_NUMBERS = {kernel: number for number, kernel in enumerate(KERNELS)}

Entry = tuple[int, int, int]
"""What queuing needs to know of a row, but for where it starts: its depth and its kernel's number as one number, the
most channels that a pixel has at any point of its program, and how many blocks of work it takes."""
ENTRY_WORDS = 4
BY_TILE = -1
"""In place of a number of blocks: one for each tile."""


@dataclass(slots=True)
class Launch:
    """Rows that are waiting to be queued."""

    table: Array
    entry: Entry


@dataclass(slots=True)
class HostCall:
    """A Python function that is waiting to run on an image, between a download and an upload."""

    host: Host
    clip: DeviceArray
    depth: int


class GpuRunner(StageRunner):
    """Makes the GPU's rows. A subclass says where they go, and where memory comes from."""

    depth = 0
    """Of the next row."""
    _written = 0
    """The depth by which the parts so far of the collage in hand have been written."""
    _window: Pixels | None = None

    @abstractmethod
    def add(self, row: tables.Row, dests: Address, entry: Entry) -> None: ...

    def decode(self, source: Source, request: Read, frames: int | None) -> NoReturn:
        raise NotImplementedError("all the inputs are on the device before any job is run")

    def execute(self, job: Job, destination: Address, window: Pixels | None = None) -> None:
        outer, self._window = self._window, window
        super().execute(job, destination, window)
        self._window, self._written = outer, max(self._written, self.depth)

    def input_of(self, job: Job, samples: Address) -> Pixels:
        pixels = super().input_of(job, samples)
        self.depth = job.input.launches_before
        return pixels

    def paste(self, collage: Collage, shared: Input, frames: int | None, samples: Address) -> Pixels:
        outer, self._written = self._written, 0
        pixels = super().paste(collage, shared, frames, samples)
        shared.launches_before, self._written = self._written, outer
        return pixels

    def stage_row(self, stage: Stage, source: Pixels, dest: Pixels, measured: Address | None) -> tables.Row:
        header, parameters = tables.stage_row(stage, source, dest, measured)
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

    def call(self, name: str, wide: bool, row: tables.Row, dests: Address, pieces: int = BY_TILE) -> None:
        channels = concrete(row[0][_MOST_CHANNELS])
        name = CONVERTING.get(name, name) if row[0][_COLOUR_AT] else name
        kernel = Kernel.choose(name, wide, channels > QUAD, families.EFFECTS in families.in_row(row))
        self.add(row, dests, (self.depth * len(KERNELS) + _NUMBERS[kernel], channels, pieces))
        self.depth += 1

    def launch(self, stage: Stage, source: Pixels, dest: Pixels, measured: Address | None, planar: bool) -> None:
        if dest is self._window:  # Windows may overlap, and later ones are on top.
            self.depth = max(self.depth, self._written)
        if isinstance(stage.core, Unsharp) and len(stage.core.window) // 2 > MOST_UNSHARP_RADIUS:
            raise BackendError(f"on the GPU, an unsharp mask's radius is at most {MOST_UNSHARP_RADIUS}")
        blanks = stage.program and all(isinstance(instruction, Dropout) for instruction, _ in stage.program)
        if blanks and source.dtype == dest.dtype and source.dtype.kind != "f" and source.dtype.itemsize == 8:
            # Only a mask is of such a type. Its labels may have more digits than any float, so they are only moved.
            super().launch(replace(stage, program=[]), source, dest, None, planar)
            self.call("blank", True, self.stage_row(stage, source, dest, None), dest.address)
        else:
            super().launch(stage, source, dest, measured, planar)

    def measure(self, stage: Stage, source: Pixels, samples: Address, frames: int | None) -> Pixels:
        histogram = stage.histogram
        length, dtype = (stage.channels * (1 + LIMBS), _INT64) if histogram is None else (histogram.entries, FLOAT32)
        dest = self.allocate(samples, frames, (1,), length, dtype, zeroed=True)
        dest.strides = (0,) * len(source.strides)
        row = self.stage_row(stage, source, dest, None)
        self.call("copy", tables.TYPE_CODES[source.dtype] >= tables.FIRST_WIDE_TYPE, row, dest.address)
        name, pieces = ("total", 1) if histogram is None else ("tabulate", histogram.entries // histogram.bins)
        self.call(name, True, row, dest.address, pieces)
        return dest

    def find_statistics(
        self, stage: Stage, source: Pixels, found: Pixels, samples: Address, frames: int | None
    ) -> None:
        """Each round tallies the values, and then works out from that what the next one needs."""
        statistics, wide = cast(Statistics, stage.statistics), tables.is_wide(source.dtype)
        groups = 1 if statistics.together else stage.channels
        rounds, length = 2, TALLY_LENGTH + 2 * LIMBS
        if statistics.quantiles is not None:
            rounds, length = WIDE_DIGITS if wide else NARROW_DIGITS, TALLY_LENGTH + (RANKS << DIGIT_BITS) // 2
        tallies = self.allocate(samples, frames, (groups,), length, _INT64, zeroed=True)
        tallies.strides = found.strides
        header, parameters = self.stage_row(stage, source, tallies, found.address)
        for number in range(rounds):
            parameters[0] = number  # In place of a border policy, which it has no use for.
            self.call("statistics", wide, (header, parameters), tallies.address)
            self.call("summarize", True, (header, parameters), tallies.address, 1)


class LaunchList(GpuRunner):
    """The work of a call's jobs that were planned in Python."""

    def __init__(self, workspace: Workspace, jobs: Sequence[tuple[Job, Address]]) -> None:
        self.launches, self.host_calls, self._workspace = list[Launch](), list[HostCall](), workspace
        for job, destination in jobs:
            self._written = 0
            self.execute(job, destination)

    def memory(self, shape: Nums, dtype: DType, zeroed: bool) -> tuple[object, int]:
        return None, self._workspace.take(int(math.prod(shape)) * dtype.itemsize, zeroed)

    def add(self, row: tables.Row, dests: Address, entry: Entry) -> None:
        if isinstance(dests, np.ndarray):
            table = tables.pack_many(row, dests.shape)
        else:
            table = np.frombuffer(tables.pack_one(row), np.int64)[None]
        self.launches.append(Launch(table, entry))

    def call_host(self, host: Host, image: Pixels, shape: Nums) -> None:
        address = int(np.ravel(concrete(image.address))[0])
        clip = DeviceArray.dense(address, tuple(map(int, shape)), image.dtype, None)
        self.host_calls.append(HostCall(host, clip, self.depth))
        self.depth += 1


class Sizing(GpuRunner):
    """Walks jobs as a `LaunchList` will, but only adds up the memory that they take. It leaves them as they are."""

    def __init__(self, jobs: Sequence[tuple[Job, Address]]) -> None:
        self.sizes = [0, 0]
        """Plain and zeroed."""
        self._pasted: dict[int, Pixels] = {}
        for job, destination in jobs:
            self.execute(job, destination)

    def memory(self, shape: Nums, dtype: DType, zeroed: bool) -> tuple[object, int]:
        self.sizes[zeroed] += aligned(int(math.prod(shape)) * dtype.itemsize)
        return None, 0

    def input_of(self, job: Job, samples: Address) -> Pixels:
        if (shared := job.input).pixels is None and id(shared) not in self._pasted:
            self._pasted[id(shared)] = self.paste(cast(Collage, job.source), shared, job.result.frames, samples)
        return shared.pixels or self._pasted[id(shared)]

    def _paste_into(self, pixels: Pixels, collage: Collage, shared: Input, samples: Address) -> None:
        for _, part in collage.parts:
            self.execute(part, samples, pixels)

    def stage_row(self, stage: Stage, source: Pixels, dest: Pixels, measured: Address | None) -> tables.Row:
        return [], [0]

    def _nothing(self, *_: Any, **__: Any) -> None:
        pass

    launch = call = call_host = add = _nothing
