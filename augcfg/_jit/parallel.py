"""Compiles missing kernels on all cores.

The workers are plain subprocesses. `multiprocessing` would run the user's `__main__` again, and a daemon cannot use it.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, Popen

from augcfg._jit import object_cache
from augcfg._jit.building import build
from augcfg._jit.compiling import lock
from augcfg._jit.names import KernelName
from augcfg._threads import available_cores

_MOST_WORKERS = 8
"""Each takes some 300 MB, and with more the slowest kernel would set the time."""


def build_in_parallel(names: Sequence[KernelName]) -> Iterator[KernelName]:
    """Yields each kernel that a worker adds to the cache. The caller compiles any others, and so sees their errors."""
    missing = [name for name in names if not object_cache.read(name)]
    count = min(available_cores(), len(missing), _MOST_WORKERS)
    if count < 2 or not _can_start_python() or object_cache.writable_folder() is None:
        return
    object_cache.announce_compiling()
    command = sys.executable, "-P", "-m", __name__, json.dumps(missing)
    # The workers must find the very modules that this process did, and their BLAS threads would only spin.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OMP_NUM_THREADS": "1"}
    with ExitStack() as stack:
        with lock:  # A fork waits for it. A child that held the pipe's end would keep it open.
            reading, writing = os.pipe()
            lines = stack.enter_context(os.fdopen(reading, "rb"))
            with os.fdopen(writing, "wb") as out, suppress(OSError):
                for _ in range(count):
                    stack.callback(_stop, Popen(command, stdin=DEVNULL, stdout=out, stderr=DEVNULL, env=environment))
        waiting = {name.symbol.encode(): name for name in missing}
        yield from filter(None, (waiting.pop(line.strip(), None) for line in lines))


def _can_start_python() -> bool:
    """In a frozen or embedded application, `sys.executable` is the application."""
    return Path(sys.executable or "").name.lower().startswith("python")


def _stop(worker: Popen[bytes]) -> None:
    worker.kill()
    worker.wait()


def _work(names: Sequence[KernelName]) -> None:
    """Every worker goes through the whole list, and skips the kernels that another has taken."""
    for name in names:
        if object_cache.build_if_free(name, build):
            os.write(1, f"{name.symbol}\n".encode())
    os._exit(0)  # Tearing down Numba's objects would take a while.


if __name__ == "__main__":
    _work([KernelName(*name) for name in json.loads(sys.argv[1])])
