"""Kernels' object code on disk, shared by processes. An entry is run only if it matches its digest."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from augcfg._jit.machine import processor, system
from augcfg._jit.names import KernelName

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "_kernels"
"""Where a wheel that was built with compiled kernels has them."""
KERNEL_SOURCES = (
    "_jit/*.py",
    "_backends/cpu/*/*.py",
    "_backends/cpu/entry.py",
    "_backends/tables.py",
    "_backends/programs.py",
    "_backends/fields.py",
    *[f"_ir/{name}.py" for name in ("pixel_hash", "geometry", "distortions", "histograms", "instructions")],
    *[f"_ir/{name}.py" for name in ("effects", "overlays", "quantile")],
    "_sources/jpeg/*_kernel.py",
    "_sources/jpeg/scan_verdicts.py",
    "_targets/**/*_kernel.py",
    "_tape/opcodes.py",
    "_tape/*player.py",
    "_backends/cuda/*_kernel.py",
    "_backends/cuda/modules.py",
)
"""Every file that kernels take code or constants from. After a change to any of them, no entry matches."""
_LOADERS = "compiling.py", "object_cache.py", "parallel.py"
"""The files of `_jit` that have no bearing on the code."""
_QUIET_SECONDS, _MOST_SECONDS = 1, 60
_DIGEST_BYTES = 32

Build = Callable[[KernelName], bytes]


def folders() -> list[Path]:
    """Where entries are kept. New ones go to the first that can be written."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / "augcfg"]
    return [_PACKAGE / "__pycache__" / "kernels", user_cache_path("augcfg", appauthor=False) / "kernels"]


def file_name(name: KernelName) -> str:
    return f"{name.symbol}-{processor()}-{_source_digest()}.kernel"


def read(name: KernelName) -> bytes | None:
    """Needs no lock and writes nothing, so a read-only cache serves."""
    return next(filter(None, (_read_from(folder, name) for folder in (SHIPPED, *folders()))), None)


def holder(name: KernelName) -> Path | None:
    """The folder that the kernel would be read from."""
    return next((folder for folder in (SHIPPED, *folders()) if _read_from(folder, name)), None)


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (trial := folder / f"{uuid4().hex}.partial").touch()
            trial.unlink()
            return folder
    return None


def read_or_build(name: KernelName, build: Build) -> bytes:
    """Of processes that start together, one builds and the others wait for it."""
    if code := read(name):
        return code
    if (folder := writable_folder()) is None:
        _say_once("augcfg is compiling its CPU kernels. To keep them, set NUMBA_CACHE_DIR to a writable folder.")
        return build(name)
    turn = _lock(folder, name)
    try:
        with suppress(OSError, NotImplementedError):  # The lock is another user's, or the file system has none.
            _wait_for(turn)
        if not (code := read(name)):
            announce_compiling()
            _write(folder, name, code := build(name))
        return code
    finally:
        turn.release()


def build_if_free(name: KernelName, build: Build) -> bool:
    """Builds a missing entry, unless another process is at it. Returns whether this one has added it."""
    if (folder := writable_folder()) is None:
        return False
    with suppress(Timeout), _lock(folder, name).acquire(0):
        if not read(name):
            _write(folder, name, build(name))
            return bool(read(name))
    return False


def announce_compiling() -> None:
    _say_once("augcfg is compiling its CPU kernels. This takes some seconds, and only the first time.")


def _read_from(folder: Path, name: KernelName) -> bytes | None:
    try:
        entry = (folder / file_name(name)).read_bytes()
    except OSError:
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == _digest(name, code) else None


def _lock(folder: Path, name: KernelName) -> FileLock:
    return FileLock(folder / f"{file_name(name)}.lock")


def _wait_for(turn: FileLock) -> None:
    """Takes the lock, or gives up on it: its holder may be stopped, and two who build one entry do no harm."""
    with suppress(Timeout):
        turn.acquire(_QUIET_SECONDS)
        return
    _say_once("augcfg is waiting for its CPU kernels, which another process is building.")
    try:
        turn.acquire(_MOST_SECONDS)
    except Timeout:
        _say_once(f"augcfg has waited {_MOST_SECONDS} s for the lock {turn.lock_file}, and goes on without it.")


def _write(folder: Path, name: KernelName, code: bytes) -> None:
    partial = folder / f"{uuid4().hex}.partial"
    try:
        with partial.open("xb") as file:
            file.writelines([_digest(name, code), code])
        partial.replace(folder / file_name(name))
    except OSError as error:
        _say_once(f"augcfg cannot keep its CPU kernels in {folder} ({error.strerror}); set NUMBA_CACHE_DIR.")
        with suppress(OSError):
            partial.unlink()


def _digest(name: KernelName, code: bytes) -> bytes:
    """It covers the name, so that one kernel's file cannot pass for another's."""
    return hashlib.sha256(file_name(name).encode() + code).digest()


@cache
def _source_digest() -> str:
    files = [path for pattern in KERNEL_SOURCES for path in sorted(_PACKAGE.glob(pattern)) if path.name not in _LOADERS]
    return hashlib.sha256(b"".join([system().encode(), *map(Path.read_bytes, files)])).hexdigest()[:16]


@cache
def _say_once(message: str) -> None:
    logging.getLogger("augcfg").warning(message)
