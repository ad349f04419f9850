"""Runs tasks on Ray. Each worker reads and writes the files itself, exactly as a local one does."""

import socket
from collections.abc import Generator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

from augcfg._cli.run.journal import JOURNAL
from augcfg._cli.run.tasks import Outcome, Run, Task, augment_remotely
from augcfg._errors import Error

_MOST_TASKS_A_CALL = 16
_RETRIES = 3
_SECONDS_TO_FINISH = 10


def on_ray(run: Run, tasks: Sequence[Task], workers: int) -> Generator[Outcome, None, None]:
    """An `Engine`. Ray retries the call of a worker that dies, which writes the same bytes and is reported once."""
    import ray

    gpus = 0.25 if run.backend == "cupy" else 0.0
    remote: Any = ray.remote(num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_augment_all)
    shared, folder = ray.put(run), Path.cwd()
    size = min(max(len(tasks) // (4 * workers), 1), _MOST_TASKS_A_CALL)
    pending: dict[Any, Sequence[Task]] = {}

    def next_outcomes() -> Any:
        (done,), _ = ray.wait(list(pending))
        first = pending.pop(done)[0]
        try:
            return ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise Error(
                f"Ray lost the work on '{first.input.path}' or a file after it ({type(error).__name__}), perhaps for "
                "want of memory; run again to resume, with fewer --workers"
            ) from None

    try:
        for start in range(0, len(tasks), size):
            if len(pending) >= workers:
                yield from next_outcomes()
            part = tasks[start : start + size]
            pending[remote.remote(shared, part, folder)] = part
        while pending:
            yield from next_outcomes()
    finally:
        if pending:
            _wind_up(list(pending))


def _wind_up(calls: list[Any]) -> None:
    """Waits for calls, and cancels only the late ones: Ray aborts this process if a call is cancelled as it ends."""
    import ray

    _, late = ray.wait(calls, num_returns=len(calls), timeout=_SECONDS_TO_FINISH)
    for call in late:
        ray.cancel(call, force=True)
    ray.wait(calls, num_returns=len(calls))


def _augment_all(run: Run, tasks: Sequence[Task], folder: Path) -> list[Outcome]:
    if not (folder.is_dir() and (folder / run.output / JOURNAL).exists()):
        raise Error(
            f"the Ray node {socket.gethostname()} does not see '{folder / run.output}'; the working directory, the "
            "inputs and the output must be on a file system that every node has at the same path"
        )
    with chdir(folder):
        return [augment_remotely(run, task) for task in tasks]
