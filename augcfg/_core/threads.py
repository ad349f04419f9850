"""The worker threads that batches share."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "augcfg")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A pool's threads do not survive a fork.


def map_on_threads(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    if threads == 1 or len(items) < 2:
        return list(map(function, items))
    return list(_pool(threads).map(function, items))
