"""The results of a batch for one pixel target."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from augcfg._backends.base import Job
from augcfg._core.errors import InputError
from augcfg._core.numbers import largest
from augcfg._core.pixels import address_of, addresses_of


class Outputs:
    """Host arrays that threads fill in as they plan. The first job to come gives a stack its shape."""

    def __init__(self, name: str, count: int, stack: bool) -> None:
        self._name, self._count, self._stack = name, count, stack
        self._first: Job | None = None
        self._lock = threading.Lock()
        self.result: Any = [None] * count

    def fill(self, job: Job | None, member: Any, backend: Any) -> None:
        """`member` is the place of a sample that has no job."""
        if job is None:
            return check_present(self._name, member, self._stack)
        if self._stack:
            stacked = self._stacked(job, backend)
            addresses, is_empty = address_of(stacked) + stacked.strides[0] * job.members, not stacked.size
        else:
            each = np.broadcast(np.reshape(job.members, (-1, 1)), *job.shape)
            for i, *shape in each:
                self.result[i] = backend.empty(tuple(shape), job.result.dtype)
            addresses = addresses_of([self.result[i] for i in np.ravel(job.members)])
            addresses, is_empty = addresses if np.ndim(job.members) else addresses.item(), job.result.frames == 0
        if not is_empty:
            backend.execute(job, addresses if isinstance(addresses, int) else addresses[:, None])
        return None

    def _stacked(self, job: Job, backend: Any) -> Any:
        with self._lock:
            if self._first is None:
                check_stackable(self._name, [job])
                self.result = backend.empty((self._count, *job.shape), job.result.dtype)
                self._first = job
        if job is not self._first:
            check_stackable(self._name, [self._first, job])
        return self.result


def check_present(name: str, missing: int, stack: bool) -> None:
    if stack:
        raise InputError(f"sample {missing}: {name} is None, which cannot be stacked; pass stack=False")


def check_stackable(name: str, jobs: Sequence[Job]) -> None:
    """Makes the jobs' shapes plain integers, which they can be if all are equal."""
    kinds = set()
    for job in jobs:
        smallest = tuple([-largest(-extent) for extent in job.shape])
        job.shape = tuple(map(largest, job.shape))
        kinds |= {(smallest, job.result.dtype), (job.shape, job.result.dtype)}
    if len(kinds) > 1:
        some = " and ".join(sorted(f"{shape} {dtype}" for shape, dtype in kinds)[:2])
        remedy = "end with a fixed size" if len({shape for shape, _ in kinds}) > 1 else "set output.dtype"
        raise InputError(f"the results for {name} differ, such as {some}; {remedy}, or pass stack=False")
