"""The GPU backend. It holds a call's jobs back, and then launches the same stage of all of them at once."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import product
from operator import add
from typing import Any

import numpy as np

from augcfg._backends.base import Backend
from augcfg._backends.cpu import CpuBackend
from augcfg._backends.cuda import driver
from augcfg._backends.cuda.borrowing import keep_until_done, release_done
from augcfg._backends.cuda.decoding import Decoder, Reader
from augcfg._backends.cuda.gpu import Gpu
from augcfg._backends.cuda.launch_list import CONVERTING, LaunchList, Sizing
from augcfg._backends.cuda.launching import queue
from augcfg._backends.cuda.modules import PARTS, QUAD, Kernel
from augcfg._backends.cuda.taped import Taped
from augcfg._backends.cuda.uploading import upload
from augcfg._backends.cuda.workspace import Workspace
from augcfg._compiler.job import Input, Job
from augcfg._compiler.scheduling import schedule
from augcfg._errors import BackendError, InputError
from augcfg._ir.numbers import Address, Array, DType, Nums
from augcfg._ir.pixels import Pixels
from augcfg._sources.base import Decoded, Read, Source
from augcfg._sources.device.arrays import device_array
from augcfg._sources.device.locations import HOST, Location, locations_of

_LEAST_UPLOAD_PIXELS = 2**20
"""A group of host arrays is worth a thread of its own from this size on."""


def _devices(locations: set[Location]) -> list[int]:
    devices = {location.device for location in locations if location.device is not None} - {HOST}
    unplaced = [location.address for location in locations if location.address]
    return sorted(devices | driver.devices_of(unplaced) if unplaced else devices)


def _waiting(readers: Iterable[Reader]) -> list[Reader]:
    """One for each input that has no pixels yet."""
    return list({id(each.input): each for each in readers if each.input.pixels is None}.values())


class CudaBackend(Backend):
    """One instance serves one call, on the device and the stream that were current when the call began."""

    name = "cupy"
    is_on_host = False

    def __init__(self, inputs: Sequence[object]) -> None:
        locations = locations_of(inputs)
        devices = _devices(locations)
        if len(devices) > 1:
            raise InputError(f"the inputs are on GPUs {devices[0]} and {devices[1]}; put them all on one")
        self._device = devices[0] if devices else None
        self._gpu: Gpu = driver.open_gpu(self._device, for_torch=any(each.stream == "torch" for each in locations))
        self._kept_inputs: list[object] = []
        self._follow_streams(inputs, locations)
        self._decoder = Decoder(self._gpu)
        self._submitted: list[tuple[Job, Address]] = []
        self._taped: dict[Callable[[list[Any]], Taped], list[Any]] = {}

    def admit(self, inputs: Sequence[object]) -> None:
        locations = locations_of(inputs)
        if others := [device for device in _devices(locations) if device != self._device]:
            own = "the host" if self._device is None else f"GPU {self._device}"
            raise InputError(f"it is on GPU {others[0]}, but the sample is on {own}; put them on one")
        self._follow_streams(inputs, locations)

    def _follow_streams(self, inputs: Sequence[object], locations: set[Location]) -> None:
        """Inputs are kept alive unless they are known to be freed in the order of our stream.

        Only Torch and CuPy are known to do that. The stream that any other array names is just where it is ready.
        """
        streams = {location.stream for location in locations}
        if [stream for stream in streams if stream is None or self._gpu.follow(stream) or type(stream) is int]:
            self._kept_inputs += [list(each) if isinstance(each, list) else each for each in inputs]

    @contextmanager
    def running(self, threads: int) -> Iterator[None]:
        self._submitted, self._taped = [], {}
        with self._borrowing() as (owned, borrowed):
            try:
                yield
                taped = next((together(jobs) for together, jobs in self._taped.items()), Taped())
                self._bring_inputs(taped, owned, borrowed, threads)
                taped.ready()
                plain, zeroed = map(add, Sizing(self._submitted).sizes, taped.sizes)
                owned.append(workspace := Workspace(self._gpu, plain, zeroed))
                queue(self._gpu, LaunchList(workspace, self._submitted), taped, workspace, borrowed, threads)
            finally:
                self._submitted.clear()
                self._taped.clear()

    def _bring_inputs(self, taped: Taped, owned: list[object], borrowed: list[object], threads: int) -> None:
        """Gets every input's pixels onto the device."""
        jobs = {id(leaf): leaf for job, _ in self._submitted for leaf in job.leaves() if leaf.input.pixels is None}
        readers = _waiting([*jobs.values(), *taped.readers])
        if failed := self._decoder.decode(readers, owned, borrowed):
            # They were planned at full size, and the CPU can shrink them as it decodes.
            again = [job for job in jobs.values() if job.source in failed and job.input.pixels is None]
            for job in again:
                job.input = Input()
            self.schedule(again)
            self._submitted += (given_up := taped.give_up(failed, self))
            readers = _waiting([*jobs.values(), *(job for job, _ in given_up), *taped.readers])
        owned.append(upload(self._gpu, _waiting(readers), borrowed, threads))

    @contextmanager
    def _borrowing(self) -> Iterator[tuple[list[object], list[object]]]:
        """Yields two lists for memory. The first is kept until the work is queued, and the second until it is done."""
        release_done()  # First, so that this call can reuse it.
        borrowed: list[object] = [self._kept_inputs]
        owned: list[object] = []
        try:
            yield owned, borrowed
        except MemoryError as error:
            raise BackendError(f"out of memory on the GPU ({error}); try a smaller batch or output") from None
        finally:
            keep_until_done(self._gpu, borrowed)
            self._gpu.release(owned)

    def schedule(self, jobs: Sequence[Job]) -> None:
        schedule(jobs, self)

    def empty(self, shape: Nums, dtype: DType) -> tuple[object, int]:
        return self._gpu.empty(tuple(map(int, shape)), dtype)

    def submit(self, job: Job, destination: Address) -> None:
        self._submitted.append((job, destination))

    def submit_taped(self, job: object, together: Callable[[list[Any]], Taped]) -> None:
        """Holds back a job that a tape has planned. At the call's end, `together` makes one of them all."""
        self._taped.setdefault(together, []).append(job)

    def evaluate(self, job: Job) -> Array:
        if all(leaf.source.on_device() is None for leaf in job.leaves()):
            return CpuBackend().evaluate(job)
        apart = copy(self)  # The call's other jobs stay held back, to be launched together.
        with apart.running(1):
            array = device_array(apart.run(job), "the result")
        result = np.empty(array.shape, array.dtype)
        if result.size:
            self._gpu.download(array.address, result)
        return result

    def load_device_kernels(self, kernels: Collection[tuple[str, bool]], channels: int, effects: bool) -> None:
        wanted = {*kernels, *((CONVERTING[name], wide) for name, wide in kernels if name in CONVERTING)}
        wanted |= {("total", True)} if any(name == "copy" for name, _ in wanted) else set()
        wanted |= {("summarize", True)} if any(name == "statistics" for name, _ in wanted) else set()
        choices = product(
            sorted(each for each in wanted if each[0] in PARTS), {False, channels > QUAD}, {False, effects}
        )
        for kernel in dict.fromkeys(Kernel.choose(*kernel, *switches) for kernel, *switches in choices):
            for variant in kernel.variants():
                self._gpu.load(variant)

    def in_place(self, source: Source) -> Pixels | None:
        return source.on_device()

    def can_reduce(self, source: Source) -> bool:
        return self._decoder.why_on_cpu(source) is not None

    def group_size(self, pixels: int, count: int, threads: int) -> int:
        return max(math.ceil(count / threads), _LEAST_UPLOAD_PIXELS // max(pixels, 1))

    def planning_threads(self, threads: int, opens_files: bool) -> int:
        return threads if opens_files else 1  # Planning holds the GIL, except while it waits for a file's header.

    def describe_read(self, job: Job, request: Read) -> str:
        source = job.source
        if job.input.request is None:
            return source.describe(request)
        uploaded = f"{source.describe(request)}; uploaded through pinned memory"
        if not isinstance(source, Decoded):
            return uploaded
        with self._borrowing() as lists:  # The only way to know whether the decoder accepts a file is to try.
            failed = self._decoder.decode([job], *lists)
        if job.input.pixels is not None:
            return "decoded on the GPU by nvImageCodec"
        again = "; it is then planned again, to be shrunk as it is decoded" if failed and source.reductions[1:] else ""
        return f"{uploaded}, after decoding on the CPU, as {self._decoder.why_on_cpu(source)}{again}"

    def describe_host_stage(self) -> str:
        return f"{super().describe_host_stage()}, between a download that waits for the stream and an upload"
