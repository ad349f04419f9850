"""Where the tasks of a run are done."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from functools import lru_cache, partial
from typing import TypeAlias

from augcfg._cli.annotations.base import reading_options
from augcfg._cli.inputs import Input
from augcfg._cli.run.stopping import starting_processes
from augcfg._cli.run.work import Outcome, Recipe, Task, augment, augment_remotely
from augcfg._errors import Error
from augcfg._sources import SourceOptions, open_source

Engine: TypeAlias = Callable[[Recipe, Sequence[Task], int], Generator[Outcome, None, None]]
"""Calls `augment` on every task with so many workers, and yields each outcome once, in any order.

Once the generator is closed, nothing more is written.
"""

MEMORY_BUDGET = 2**31
"""The decoded bytes in hand at once, as guessed from the files' headers. A larger task runs alone."""
_COPIES_HELD = 4
"""Of a task's pixels: the input, the result, and the decoder's and the encoder's own."""
TASKS_WORTH_PROCESSES = 2000
"""Threads start at once, but share the time spent in Python. From about here, processes make up for their start."""

_worker_recipe: Recipe


def on_threads(recipe: Recipe, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    pool = ThreadPoolExecutor(workers, "augcfg-run")
    return _in_bounded_memory(pool, lambda task: pool.submit(augment, recipe, task), recipe, tasks, workers)


def on_processes(recipe: Recipe, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    from concurrent.futures import ProcessPoolExecutor

    with starting_processes():  # This starts the process that tracks the pool's locks.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (recipe,))

    def submit(task: Task) -> Future[Outcome]:
        with starting_processes():
            return pool.submit(_augment_in_worker, task)

    return _in_bounded_memory(pool, submit, recipe, tasks, workers)


def local(recipe: Recipe, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    many = workers > 1 and len(tasks) >= TASKS_WORTH_PROCESSES and recipe.backend != "cupy"
    return (on_processes if many else on_threads)(recipe, tasks, workers)


def _in_bounded_memory(
    pool: Executor, submit: Callable[[Task], Future[Outcome]], recipe: Recipe, tasks: Sequence[Task], workers: int
) -> Generator[Outcome, None, None]:
    pending: dict[Future[Outcome], int] = {}
    weigh = lru_cache(1)(partial(_weight, reading=reading_options(recipe.config)))  # A file's copies come together.

    def next_outcomes() -> Generator[Outcome, None, None]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            del pending[future]
            yield future.result()

    try:
        for task in tasks:
            weight = weigh(task.input)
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


def _weight(item: Input, reading: SourceOptions) -> int:
    """By the header, since a file's size says little: a plain PNG decodes to hundreds of times its own."""
    try:
        source = open_source(item.path, item.kind, reading, item.kind)
    except Exception:  # Whatever is wrong with the file, its task will name it.
        return 0
    return _COPIES_HELD * (source.frames or 1) * math.prod(source.size) * source.channels * source.dtype.itemsize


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
    return augment_remotely(_worker_recipe, task)
