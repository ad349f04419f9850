"""The tuned CPU backend."""

from collections.abc import Sequence
from dataclasses import replace
from operator import sub
from typing import cast

import numpy as np

from augcfg._backends import families, programs, recycling, tables
from augcfg._backends.base import Backend
from augcfg._backends.cpu import shortcuts
from augcfg._backends.cpu.loading import get_kernel, link_family
from augcfg._backends.stage_runner import StageRunner, call_on_frames, check_decoded
from augcfg._compiler.job import Job
from augcfg._compiler.scheduling import schedule
from augcfg._ir.geometry import Move
from augcfg._ir.numbers import Address, Array, DType, Nums, concrete
from augcfg._ir.pixels import Pixels, address_of, frame_addresses
from augcfg._ir.primitives import Convolve, Host, Median
from augcfg._ir.stages import Stage
from augcfg._jit.compiling import NO_MEMORY
from augcfg._sources.base import Read, Source, Yuv

# A group's source pixels: enough to outweigh planning it, and few enough that its intermediate images stay cached.
_LEAST_GROUP_PIXELS, _MOST_GROUP_PIXELS = 2**17, 2**21


class CpuBackend(Backend, StageRunner):
    name = "numpy"

    def schedule(self, jobs: Sequence[Job]) -> None:
        schedule(jobs, self)

    def submit(self, job: Job, destination: Address) -> None:
        self.execute(job, destination)

    def in_place(self, source: Source) -> Pixels | None:
        return source.in_place()

    def can_reduce(self, source: Source) -> bool:
        return True

    def group_size(self, pixels: int, count: int, threads: int) -> int:
        wanted = min(max(pixels * count // threads, _LEAST_GROUP_PIXELS), _MOST_GROUP_PIXELS)
        return max(wanted // max(pixels, 1), 1)

    def memory(self, shape: Nums, dtype: DType, zeroed: bool) -> tuple[object, int]:
        array = (np.zeros if zeroed else recycling.empty)(concrete(shape), dtype)
        return array, address_of(array)

    def call_host(self, host: Host, image: Pixels, shape: Nums) -> None:
        call_on_frames(host, cast(Array, image.owner))

    def measuring_kernel(self, stage: Stage, source: Pixels) -> str:
        return "byte_sums" if shortcuts.sums_bytes(stage, source) else super().measuring_kernel(stage, source)

    def launch(self, stage: Stage, source: Pixels, dest: Pixels, measured: Address | None, planar: bool) -> None:
        if isinstance(stage.core, (Convolve, Median)) and (name := shortcuts.byte_filter(stage.core, source, dest)):
            wide = tables.TYPE_CODES[dest.dtype] >= tables.FIRST_WIDE_TYPE
            return self.call(name, wide, tables.stage_row(stage, source, dest, measured), dest.address)
        if stage.program:
            if shortcuts.maps_levels(stage, source, planar):
                return self.call("levels", False, tables.stage_row(stage, source, dest, measured), dest.address)
            if shortcuts.only_blanks(stage, source, planar):
                super().launch(replace(stage, program=[]), source, dest, None, planar)
                return self.call("blank", False, tables.stage_row(stage, source, dest, None), dest.address)
            if shortcuts.ends_in_saturation(stage):
                stage = replace(stage, program=stage.program[:-1])
            if shortcuts.maps_triples(stage, source, planar):
                return self.call("triples", False, tables.stage_row(stage, source, dest, None), dest.address)
        return super().launch(stage, source, dest, measured, planar)

    def call(self, name: str, wide: bool, row: tables.Row, dests: Address) -> None:
        for family in families_run(name, row):
            link_family(family, wide)
        if isinstance(dests, np.ndarray):
            table = tables.pack_many(row, dests.shape)
            done = get_kernel(name, wide)(address_of(table), len(table), table.strides[0])
        else:
            done = get_kernel(name, wide)(tables.pack_one(row), 1, 0)
        if not done:
            raise MemoryError(NO_MEMORY)

    def decode(self, source: Source, request: Read, frames: int | None) -> Pixels:
        decoded = source.read(request)
        if isinstance(decoded, Yuv):
            return self._convert_yuv(decoded, request, frames)
        check_decoded(decoded.shape, decoded.dtype, source, (frames or 1, *request.box.size, source.channels))
        return Pixels.of(decoded, frames)

    def _convert_yuv(self, yuv: Yuv, request: Read, frames: int | None) -> Pixels:
        dest = self.allocate(0, frames, yuv.box.size, len(yuv.rows), yuv.y.dtype)
        part = request.by_frame or request.box
        top, left = map(sub, part.low, request.box.low)
        window = Move.window((yuv.box.low[0] + top, yuv.box.low[1] + left), part.size)
        stage = Stage(Move.whole(yuv.y.shape[1:]), window, 1, dest.dtype)
        written = replace(dest, address=dest.address + top * dest.strides[0] + left * dest.strides[1])
        header, _ = tables.stage_row(stage, Pixels.of(yuv.y[..., None], frames), written, None)
        parameters: list[programs.Entry] = []
        for plane in yuv.u, yuv.v:
            parameters += (frame_addresses(address_of(plane), plane.strides[0], frames), *plane.strides[1:])
        parameters += (len(yuv.rows), *(value for row in yuv.rows for value in row), 2**yuv.bits - 1)
        self.call("yuv", False, (header, parameters), dest.address)
        return dest


def families_run(name: str, row: tables.Row) -> tuple[str, ...]:
    """The families of instructions that the kernel will interpret."""
    return () if name in ("blank", "tabulate") else families.in_row(row)
