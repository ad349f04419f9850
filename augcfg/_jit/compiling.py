"""Compiles each kernel once, on first use, and keeps it in Numba's cache on disk."""

import ctypes
import hashlib
import importlib
import logging
import os
import pickle
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from filelock import FileLock

Kernel = Callable[[Any, int, int], int]
"""Takes a table, its number of rows and the bytes in each, and returns 0 if it ran out of memory. Releases the GIL."""

NO_MEMORY = "a kernel could not allocate its working memory"
_PACKAGE = Path(__file__).parents[1]
KERNEL_SOURCES = (
    "_jit/*.py",
    "_backends/cpu/*/*.py",
    "_backends/cpu/entry.py",
    "_backends/tables.py",
    "_backends/programs.py",
    *[f"_ir/{name}.py" for name in ("pixel_hash", "geometry", "distortions", "histograms", "instructions")],
    "_sources/jpeg/*_kernel.py",
    "_tape/opcodes.py",
    "_tape/player.py",
)
"""Every file that kernels take code or constants from. A change to any of them empties the cache."""

lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked during an import or a compilation would inherit locks that nothing will release, so a fork waits.
    # It must wait before filelock's hook stops the compiling thread. Hooks run newest first, so that is imported above.
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

as_callable = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


@cache
def request_kernel(module: str) -> Kernel:
    """Compiles or loads a module's `kernel`, which takes each row of its table as a pointer to `int64`s."""
    with lock:
        from augcfg._jit.entry import each_request

        return as_callable(load_kernel(module, each_request, np.float32).address)


@cache
def imported(name: str) -> Any:
    """Imports a library that only some plans need, under the lock that makes it safe to fork meanwhile."""
    with lock:
        return importlib.import_module(name)


@cache
def _source_digest() -> str:
    files = sorted(path for pattern in KERNEL_SOURCES for path in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("augcfg").warning(message)


@cache
def load_kernel(module: str, entry: Callable[..., Any], real: type) -> Any:
    """Compiles `entry` as a C function, bound to the module's `kernel` and the float type `real`. Hold `lock`."""
    from numba import cfunc, int64
    from numba.core.caching import FunctionCache

    # These are globals of a copy of `entry`. In a closure, Numba's cache would key on their pickles.
    bound = {"kernel": importlib.import_module(module).kernel, "real": real}
    function, name = FunctionType(entry.__code__, entry.__globals__ | bound), module.rpartition(".")[2]
    # Numba notices changes only to the file of `entry`, so the cache entry's name has a digest of all the sources.
    function.__qualname__ = f"{name}_{real.__name__}_{_source_digest()}"
    build = partial(cfunc, int64(*[int64] * function.__code__.co_argcount), error_model="numpy", _nrt=False)
    try:
        folder = Path(FunctionCache(function).cache_path)
        # Numba's cache has no lock of its own. With this one, workers that start together also compile only once.
        with FileLock(folder / f"{name}.lock"):
            return _through_cache(partial(build(cache=True), function), folder, function.__qualname__)
    except (RuntimeError, OSError):  # No folder can be written, or the disk is full.
        _warn_once("augcfg is compiling its CPU kernels. To keep them, set NUMBA_CACHE_DIR to a writable folder.")
        return build()(function)


def _through_cache(build: Callable[[], Any], folder: Path, entry: str) -> Any:
    """Loads a cache entry. If it is missing or damaged, tells the user about the wait and compiles it."""
    if files := list(folder.glob(f"*{entry}*.nb[ic]")):
        try:
            return build()
        except (EOFError, pickle.UnpicklingError):
            for file in files:
                file.unlink()
    _warn_once("augcfg is compiling its CPU kernels. This takes some seconds, and only the first time.")
    return build()
