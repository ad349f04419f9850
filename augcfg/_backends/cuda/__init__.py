"""The GPU backend. It records what each job needs, and then launches the same stage of all of them at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from augcfg._backends.base import Backend, Job
from augcfg._backends.cuda import decoding, driver
from augcfg._backends.cuda.borrowing import keep_until_done, release_done
from augcfg._backends.cuda.gpu import Gpu
from augcfg._backends.cuda.launching import queue
from augcfg._backends.cuda.recording import Recorder
from augcfg._core.errors import BackendError, InputError
from augcfg._core.numbers import Array, DType, Nums
from augcfg._core.pixels import Pixels
from augcfg._core.threads import map_on_threads
from augcfg._sources.base import Decoded, Read, Source
from augcfg._sources.device_arrays import device_array
from augcfg._sources.places import HOST, Place, places_of

_LEAST_UPLOAD_PIXELS = 2**20
"""A group of host arrays is worth a thread of its own from this size on."""


def _devices(places: set[Place]) -> list[int]:
    devices = {place.device for place in places if place.device is not None} - {HOST}
    unplaced = [place.address for place in places if place.address]
    return sorted(devices | driver.devices_of(unplaced) if unplaced else devices)


class CudaBackend(Backend):
    """It serves one call, on the device and the stream that were the caller's at its start."""

    name = "cupy"
    host_steps = ", between a download that waits for the stream and an upload"

    def __init__(self, inputs: Sequence[Any]) -> None:
        places = places_of(inputs)
        devices = _devices(places)
        if len(devices) > 1:
            raise InputError(f"the inputs are on GPUs {devices[0]} and {devices[1]}; put them all on one")
        streams = {place.stream for place in places}
        self._gpu: Gpu = driver.open_gpu(devices[0] if devices else None, for_torch="torch" in streams)
        self._uploads = all(place.device == HOST for place in places)
        # The caller may free an input at once, and only its own stream would wait for that.
        foreign = [stream for stream in streams if stream is None or self._gpu.follow(stream)]
        self._foreign = [list(each) if isinstance(each, list) else each for each in inputs] if foreign else []
        self._held: list[Recorder] | None = None
        self._threads = 1

    def in_place(self, source: Source) -> Pixels | None:
        return source.on_device()

    def reduces(self, source: Source) -> bool:
        return decoding.why_on_cpu(self._gpu, source) is not None

    def group_size(self, pixels: int, count: int, threads: int) -> int:
        return max(-(-count // threads), _LEAST_UPLOAD_PIXELS // max(pixels, 1)) if self._uploads else count

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._recording() as self._held:
            try:
                yield
            finally:
                self._held = None

    @contextmanager
    def _recording(self) -> Iterator[list[Recorder]]:
        """Queues the steps of the recorders that are added to this list, unless they are held back for others."""
        if self._held is not None:
            yield self._held
            return
        release_done()  # First, so that this call can reuse it.
        recorders: list[Recorder] = []
        borrowed: list[Any] = [self._foreign]
        try:
            yield recorders
            queue(self._gpu, [recorder.steps for recorder in recorders], borrowed, self._threads)
        except MemoryError as error:
            raise BackendError(f"out of memory on the GPU ({error}); try a smaller batch or output") from None
        finally:
            for recorder in recorders:
                borrowed.append(recorder.borrowed)
                recorder.arrays.clear()  # A traceback would keep them.
            keep_until_done(self._gpu, borrowed)

    def run(self, job: Job) -> Any:
        with self._recording() as recorders:
            recorders.append(recorder := Recorder(self._gpu))
            out = recorder.empty(job.shape, job.result.dtype)
            if out.size:
                recorder.execute(decoding.with_decoded(recorder, [job])[0], out.address)
        return out.owner

    def run_batch(self, jobs: Sequence[Job], count: int, stack: bool, threads: int) -> Any:
        self._threads = threads
        with self._recording() as recorders:
            own = [Recorder(self._gpu) for _ in jobs]
            recorders += own
            outputs, addresses = own[0].outputs(jobs, count, stack)
            if not stack or outputs.size:
                work = list(zip(own, decoding.with_decoded(own[0], jobs), strict=True))
                reads = any(isinstance(job.input, Read) for _, job in work)
                map_on_threads(lambda item: item[0].execute_members(addresses, item[1]), work, threads if reads else 1)
        return outputs.owner if stack else [output.owner for output in outputs]

    def nothing(self, shape: Nums, dtype: DType) -> Any:
        return self._gpu.empty(shape, dtype)[0]

    def to_host(self, result: Any) -> Array:
        array = device_array(result, "the result")
        copy = np.empty(array.shape, array.dtype)
        if copy.size:
            self._gpu.download(array.address, copy)
        return copy

    def describe_read(self, job: Job, request: Read) -> str:
        source = job.source
        if job.input is not request:
            return source.describe(request)
        upload = f"{source.describe(request)}; uploaded through pinned memory"
        if not isinstance(source, Decoded):
            return upload
        reason = decoding.why_on_cpu(self._gpu, source)
        with self._recording() as recorders:  # Only trying it shows whether the decoder takes it.
            recorders.append(recorder := Recorder(self._gpu))
            if decoding.with_decoded(recorder, [job])[0] is not job:
                return "decoded on the GPU by nvImageCodec"
        return f"{upload}, after decoding on the CPU, as {reason or 'nvImageCodec declines this file or region'}"
