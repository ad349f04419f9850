"""The local engine, which runs tasks on threads or processes within a memory budget."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from typing import TypeAlias

from augcfg._cli.run.memory import MemoryEstimates
from augcfg._cli.run.stopping import starting_processes
from augcfg._cli.run.tasks import Outcome, Run, Task, augment, augment_remotely
from augcfg._errors import Error

Engine: TypeAlias = Callable[[Run, Sequence[Task], int], Generator[Outcome, None, None]]
"""Calls `augment` on every task with the given number of workers, and yields each outcome once, in any order.

Once the generator is closed, nothing more is written.
"""

MEMORY_BUDGET = 2**31
"""The most decoded bytes in flight at once, as estimated from the files' headers. A larger task runs alone."""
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
    most_pending = 4 * workers
    estimates = MemoryEstimates(run, tasks, ample=MEMORY_BUDGET // most_pending)
    pool, submit = _start_pool(run, workers, processes=many)
    pending: dict[Future[Outcome], int] = {}

    def next_outcomes() -> Generator[Outcome, None, None]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            del pending[future]
            yield future.result()

    try:
        for task in tasks:
            memory = estimates.of(task)
            while pending and (len(pending) >= most_pending or memory + sum(pending.values()) > MEMORY_BUDGET):
                yield from next_outcomes()
            pending[submit(task)] = memory
        while pending:
            yield from next_outcomes()
    except BrokenExecutor:
        advice = "run again to resume, with fewer --workers"
        raise Error(f"a worker was killed, perhaps for want of memory; {advice}") from None
    finally:
        pool.shutdown(cancel_futures=True)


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
