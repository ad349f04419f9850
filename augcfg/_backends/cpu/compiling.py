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
from typing import Any

import numpy as np
from filelock import FileLock

Kernel = Callable[[Any, int, int], int]
"""Takes a table, its number of rows and the bytes in each, and returns 0 if it ran out of memory. Releases the GIL."""

NO_MEMORY = "a kernel could not allocate its working memory"
_PACKAGE = Path(__file__).parents[2]
_SOURCES = (
    "_backends/cpu/kernels/*.py",
    "_backends/tables.py",
    "_backends/programs.py",
    *[f"_core/{name}.py" for name in ("keys", "geometry", "bends", "histograms", "instructions")],
    "_tape/opcodes.py",
)

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked during an import or a compilation would inherit locks that nothing will release. Hooks run
    # newest first, and this one must wait before filelock's own stops the compiling thread, so that is imported above.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_WITH_EPILOGUE = "byte_mean", "byte_median", "convolve", "copy", "levels", "median", "resize", "unsharp", "warp"
_extras = {real: ctypes.c_int64() for real in (np.float32, np.float64)}


def kernel_address(name: str, wide: bool) -> int:
    with _lock:
        return _load(name, np.float64 if wide else np.float32).address  # type: ignore[no-any-return]


@cache
def get_kernel(name: str, wide: bool) -> Kernel:
    """The kernel of that module, computing in `float64` if `wide` and otherwise in `float32`."""
    return _PROTOTYPE(kernel_address(name, wide))


@cache
def link_extras(wide: bool) -> None:
    """Lets the kernels of that precision run the less common instructions."""
    _extras[np.float64 if wide else np.float32].value = kernel_address("extras", wide)


@cache
def _load(name: str, real: Any) -> Any:
    from llvmlite.binding import add_symbol

    if name == "epilogue":
        add_symbol(f"augcfg_extras_{real.__name__}", ctypes.addressof(_extras[real]))
    if name in _WITH_EPILOGUE:
        add_symbol(f"augcfg_epilogue_{real.__name__}", _load("epilogue", real).address)
    return _compile(name, real)


@cache
def imported(name: str) -> Any:
    """A library that only some plans need."""
    with _lock:
        return importlib.import_module(name)


@cache
def _source_digest() -> str:
    files = sorted(path for pattern in _SOURCES for path in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]


@cache
def _say_why(message: str) -> None:
    logging.getLogger("augcfg").warning(message)


def _compile(name: str, real: Any) -> Any:
    from numba import cfunc, int64
    from numba.core.caching import FunctionCache

    from augcfg._backends.cpu.kernels.entry import entry_point

    function = entry_point(name, real)
    # Numba notices changes only to that function's file, so the name of the cache entry stands for all the others.
    function.__qualname__ = f"{name}_{real.__name__}_{_source_digest()}"
    build = partial(cfunc, int64(*[int64] * function.__code__.co_argcount), error_model="numpy", _nrt=False)
    try:
        folder = Path(FunctionCache(function).cache_path)
        # Numba's cache has no lock of its own. With this one, workers that start together also compile only once.
        with FileLock(folder / f"{name}.lock"):
            return _through_cache(partial(build(cache=True), function), folder, function.__qualname__)
    except (RuntimeError, OSError):  # No folder can be written, or the disk is full.
        _say_why("augcfg is compiling its CPU kernels. To keep them, set NUMBA_CACHE_DIR to a writable folder.")
        return build()(function)


def _through_cache(build: Callable[[], Any], folder: Path, entry: str) -> Any:
    if files := list(folder.glob(f"*{entry}*.nb[ic]")):
        try:
            return build()
        except (EOFError, pickle.UnpicklingError):
            for file in files:
                file.unlink()
    _say_why("augcfg is compiling its CPU kernels. This takes some seconds, and only the first time.")
    return build()
