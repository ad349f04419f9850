"""Gives each kernel's address on its first use, from the cache on disk or else by compiling it."""

import ctypes
import importlib
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from augcfg._jit import machine, object_cache
from augcfg._jit.building import build
from augcfg._jit.names import KernelName

Kernel = Callable[[Any, int, int], int]
"""Takes a table, its number of rows and the bytes in each, and returns 0 if it ran out of memory. Releases the GIL."""

NO_MEMORY = "a kernel could not allocate its working memory"

lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked during an import or a compilation would inherit locks that nothing will release, so a fork waits.
    # It must wait before filelock's hook stops the compiling thread. Hooks run newest first, so that is imported above.
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

as_callable = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


@cache
def load_kernel(name: KernelName) -> int:
    with lock:
        return machine.load(object_cache.read_or_build(name, build), name.symbol)


@cache
def request_kernel(module: str) -> Kernel:
    """A module's `kernel`, which takes each row of its table as a pointer to `int64`s."""
    return as_callable(load_kernel(KernelName(module)))


@cache
def imported(name: str) -> Any:
    """Imports a library that only some plans need, under the lock that makes it safe to fork meanwhile."""
    with lock:
        return importlib.import_module(name)
