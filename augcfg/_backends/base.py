"""The interface of a backend. A call schedules its jobs, allocates their outputs and submits them, all in `running`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import cast

from augcfg._backends import recycling
from augcfg._compiler.job import Job
from augcfg._errors import InputError
from augcfg._ir.numbers import Address, Array, DType, Nums, concrete
from augcfg._ir.pixels import address_of
from augcfg._sources.base import Read
from augcfg._sources.device.locations import HOST, locations_of

_AT_ONCE = nullcontext()


class Backend(ABC):
    """The default methods suit a backend that works in host memory and runs each job as it is submitted."""

    name: str
    is_on_host = True
    """Whether its results are NumPy arrays."""

    def running(self, threads: int) -> AbstractContextManager[None]:
        """A context around one call. Jobs may be deferred until it ends, and only then are their outputs valid."""
        return _AT_ONCE

    def admit(self, inputs: Sequence[object]) -> None:
        """Tells the backend of pixel targets that were not given to the call itself: those of a partner."""
        if any(location.device != HOST for location in locations_of(inputs)):
            raise InputError(
                "it is in GPU memory, but this call runs on the host; use backend='cupy', or keep mix on the host"
            )

    @abstractmethod
    def schedule(self, jobs: Sequence[Job]) -> None:
        """Works out how the jobs will run and what they will read, and refuses any that is over its limit."""

    def empty(self, shape: Nums, dtype: DType) -> tuple[object, int]:
        """A new C-contiguous array, of the library that the caller gets back, and its address."""
        try:
            array = recycling.empty(concrete(shape), dtype)
        except ValueError:  # More bytes than an address can count.
            raise MemoryError(f"an array of shape {shape} is too large") from None
        return array, address_of(array)

    @abstractmethod
    def submit(self, job: Job, destination: Address) -> None:
        """Has a scheduled job write its output, which is not empty. A group has a destination for each sample."""

    def run(self, job: Job) -> object:
        """Schedules and submits one sample's job, and returns the new array that it writes."""
        self.schedule([job])
        array, address = self.empty(job.shape, job.result.dtype)
        if math.prod(job.shape):
            self.submit(job, address)
        return array

    def evaluate(self, job: Job) -> Array:
        """The job's output now, and in host memory, for a step that must look at it before planning can go on."""
        return cast(Array, self.run(job))

    def load_device_kernels(self, kernels: Collection[tuple[str, bool]], channels: int, effects: bool) -> None:  # noqa: B027
        """Gets kernels ready, by their names and whether they are wide, for pixels of up to this many channels."""

    def group_size(self, pixels: int, count: int, threads: int) -> int:
        """How many of a batch's `count` arrays, of about this many pixels each, to plan together."""
        return 1

    def planning_threads(self, threads: int, opens_files: bool) -> int:
        """How many of a batch's threads should plan and submit its samples."""
        return threads

    def describe_read(self, job: Job, request: Read) -> str:
        """For `explain`: how the job's source will be read."""
        return job.source.describe(request)

    def describe_host_stage(self) -> str:
        return "Python function on the host"
