"""The local engine, which runs tasks on threads or processes within a memory budget."""

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from functools import lru_cache, partial
from typing import TypeAlias

from augcfg._cli.annotations.base import reading_options
from augcfg._cli.inputs import Input
from augcfg._cli.run.stopping import starting_processes
from augcfg._cli.run.tasks import Outcome, Run, Task, augment, augment_remotely
from augcfg._errors import Error
from augcfg._sources import SourceOptions, open_source

Engine: TypeAlias = Callable[[Run, Sequence[Task], int], Generator[Outcome, None, None]]
"""Calls `augment` on every task with the given number of workers, and yields each outcome once, in any order.

Once the generator is closed, nothing more is written.
"""

MEMORY_BUDGET = 2**31
"""The most decoded bytes in flight at once, as estimated from the files' headers. A larger task runs alone."""
_COPIES_HELD = 4
"""Copies of a task's pixels in memory: the input, the result, and the decoder's and the encoder's buffers."""
TASKS_WORTH_PROCESSES = 2000
"""Threads start at once but share the GIL. From about this many tasks, processes make up for their start-up time."""
_MOST_WINDOWS_PROCESSES = 61
"""A pool can wait on no more there."""

_worker_run: Run


def _start_pool(run: Run, workers: int, processes: bool) -> tuple[Executor, Callable[[Task], Future[Outcome]]]:
    """A pool, and the function that submits a task to it."""
    if not processes:
        threads = ThreadPoolExecutor(workers, "augcfg-run")
        return threads, lambda task: threads.submit(augment, run, task)
    from concurrent.futures import ProcessPoolExecutor

    if sys.platform == "win32":
        workers = min(workers, _MOST_WINDOWS_PROCESSES)
    with starting_processes():  # This starts the process that tracks the pool's locks.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (run,))

    def submit(task: Task) -> Future[Outcome]:
        with starting_processes():
            return pool.submit(_augment_in_worker, task)

    return pool, submit


def local(run: Run, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    many = workers > 1 and len(tasks) >= TASKS_WORTH_PROCESSES and run.backend != "cupy"
    pool, submit = _start_pool(run, workers, processes=many)
    pending: dict[Future[Outcome], int] = {}
    estimate = lru_cache(1)(partial(_memory_for, reading=reading_options(run.config)))  # A file's copies are adjacent.

    def next_outcomes() -> Generator[Outcome, None, None]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            del pending[future]
            yield future.result()

    try:
        for task in tasks:
            memory = estimate(task.input)
            while pending and (len(pending) >= 4 * workers or memory + sum(pending.values()) > MEMORY_BUDGET):
                yield from next_outcomes()
            pending[submit(task)] = memory
        while pending:
            yield from next_outcomes()
    except BrokenExecutor:
        advice = "run again to resume, with fewer --workers"
        raise Error(f"a worker was killed, perhaps for want of memory; {advice}") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _memory_for(item: Input, reading: SourceOptions) -> int:
    """A task's bytes, estimated from the header, since a PNG can decode to hundreds of times its file's size."""
    try:
        source = open_source(item.path, item.kind, reading, item.kind)
    except Exception:  # The file's task reports the error.
        return 0
    return _COPIES_HELD * (source.frames or 1) * math.prod(source.size) * source.channels * source.dtype.itemsize


def _start_worker(run: Run) -> None:
    global _worker_run
    _worker_run = run
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Ends a worker whose parent was killed, which would otherwise wait for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _augment_in_worker(task: Task) -> Outcome:
    return augment_remotely(_worker_run, task)
