"""Where the tasks of a run are done."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from typing import TypeAlias

from augcfg._cli.run.stopping import starting_processes
from augcfg._cli.run.work import Outcome, Recipe, Task, augment
from augcfg._core.errors import Error

Engine: TypeAlias = Callable[[Recipe, Sequence[Task], int], Generator[Outcome, None, None]]
"""Calls `augment` on every task with so many workers, and yields each outcome once, in any order.

Once the generator is closed, nothing more is written.
"""

MEMORY_BUDGET = 2**31
"""The decoded bytes in hand at once, as guessed from the files' sizes. A larger task runs alone."""
TASKS_WORTH_PROCESSES = 2000
"""Threads start at once, but share the time spent in Python. From about here, processes make up for their start."""

_worker_recipe: Recipe


def on_threads(recipe: Recipe, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    pool = ThreadPoolExecutor(workers, "augcfg-run")
    return _in_bounded_memory(pool, lambda task: pool.submit(augment, recipe, task), tasks, workers)


def on_processes(recipe: Recipe, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    from concurrent.futures import ProcessPoolExecutor

    with starting_processes():  # This starts the process that tracks the pool's locks.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (recipe,))

    def submit(task: Task) -> Future[Outcome]:
        with starting_processes():
            return pool.submit(_augment_in_worker, task)

    return _in_bounded_memory(pool, submit, tasks, workers)


def local(recipe: Recipe, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    many = workers > 1 and len(tasks) >= TASKS_WORTH_PROCESSES and recipe.backend != "cupy"
    return (on_processes if many else on_threads)(recipe, tasks, workers)


def _in_bounded_memory(
    pool: Executor, submit: Callable[[Task], Future[Outcome]], tasks: Sequence[Task], workers: int
) -> Generator[Outcome, None, None]:
    pending: dict[Future[Outcome], int] = {}

    def next_outcomes() -> Generator[Outcome, None, None]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            del pending[future]
            yield future.result()

    try:
        for task in tasks:
            weight = _weight(task)
            while pending and (len(pending) >= 4 * workers or weight + sum(pending.values()) > MEMORY_BUDGET):
                yield from next_outcomes()
            pending[submit(task)] = weight
        while pending:
            yield from next_outcomes()
    except BrokenExecutor:
        raise Error(
            "a worker was killed, perhaps for want of memory; run again to resume, with fewer --workers"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _weight(task: Task) -> int:
    try:
        return task.input.path.stat().st_size * (500 if task.input.kind == "video" else 30)
    except OSError:
        return 0


def _start_worker(recipe: Recipe) -> None:
    global _worker_recipe
    _worker_recipe = recipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's workers would wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _augment_in_worker(task: Task) -> Outcome:
    return augment(_worker_recipe, task)
