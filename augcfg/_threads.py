"""The worker threads that batches share."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _SharedPool:
    """One pool for the process. A call that wants more threads replaces it; a dropped pool's threads end."""

    largest: tuple[int, ThreadPoolExecutor] | None = None

    def with_at_least(self, threads: int) -> ThreadPoolExecutor:
        if (largest := self.largest) is None or largest[0] < threads:
            self.largest = largest = threads, ThreadPoolExecutor(threads, "augcfg")
        return largest[1]


_pool = _SharedPool()
if hasattr(os, "register_at_fork"):  # A pool's threads do not survive a fork.
    os.register_at_fork(after_in_child=lambda: setattr(_pool, "largest", None))


def map_on_threads(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`map` on a pool and the calling thread. If items fail, it waits for all threads and raises the first's error."""
    if threads == 1 or len(items) < 2:
        return list(map(function, items))
    results: list[Any] = [None] * len(items)
    waiting, errors = deque(range(len(items))), {}

    def work() -> None:
        while waiting:
            try:
                i = waiting.popleft()
            except IndexError:
                return
            try:
                results[i] = function(items[i])
            except Exception as error:
                errors[i] = error
                waiting.clear()

    count = min(threads, len(items)) - 1
    pool = _pool.with_at_least(count)
    helpers = [pool.submit(work) for _ in range(count)]
    try:
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return results
