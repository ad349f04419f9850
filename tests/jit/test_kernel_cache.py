"""The kernel cache."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from filelock import FileLock

import augcfg
from augcfg._jit import object_cache, parallel
from augcfg._jit.names import KernelName

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork")
PRELUDE = """
import augcfg, numpy as np
def flip():
    return augcfg.compile({"steps": [{"op": "flip"}]})(image=np.uint8([[1, 2, 3]]))["image"].tolist()
"""
NAME = KernelName("some.module")
FLIPPED = "[[3, 2, 1]]\n"


def start(code, **environment):
    environment = os.environ | {"PYTHONPATH": str(Path(augcfg.__file__).parent.parent)} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code], env=environment, **pipes)


def test_eight_workers_on_a_cold_cache_compile_once(tmp_path):
    workers = [start("print(flip())", NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(8)]
    said = [worker.communicate(timeout=120) for worker in workers]
    assert [out for out, _ in said] == [FLIPPED] * 8
    assert sum("compiling" in error for _, error in said) == 1
    assert len(list(tmp_path.rglob("*.kernel"))) == 1


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    object_cache._say_once.cache_clear()
    return tmp_path / "augcfg"


def built(code):
    return lambda name: code


def test_a_warm_start_needs_neither_numba_nor_its_jit(tmp_path):
    code = "import sys; print(flip(), 'numba' in sys.modules)"
    for imports_numba in True, False:
        out, _ = start(code, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DISABLE_JIT="1").communicate(timeout=120)
        assert out == f"[[3, 2, 1]] {imports_numba}\n"


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:40] + b"!" + b[41:], lambda b: b + b"!"]
)
def test_a_damaged_entry_is_made_again(cache, damage):
    object_cache.read_or_build(NAME, built(b"the first code, which is long"))
    (entry,) = cache.glob("*.kernel")
    entry.write_bytes(damage(entry.read_bytes()))
    assert object_cache.read_or_build(NAME, built(b"new")) == b"new" == object_cache.read(NAME)


def test_another_kernels_entry_is_not_run(cache):
    object_cache.read_or_build(NAME, built(b"narrow"))
    (entry,) = cache.glob("*.kernel")
    entry.rename(cache / object_cache.file_name(wide := NAME._replace(wide=True)))
    assert object_cache.read(wide) is None


def test_a_read_only_cache_is_read(cache, monkeypatch, caplog):
    object_cache.read_or_build(NAME, built(b"kept"))
    monkeypatch.setattr(os, "open", Mock(side_effect=PermissionError))  # Root may write anywhere.
    caplog.clear()
    assert object_cache.read_or_build(NAME, built(b"new")) == b"kept"
    assert not caplog.text
    assert object_cache.read_or_build(NAME._replace(wide=True), built(b"in memory")) == b"in memory"
    assert "set NUMBA_CACHE_DIR to a writable folder" in caplog.text


def test_a_full_disk_costs_only_time(cache, monkeypatch, caplog):
    monkeypatch.setattr(Path, "replace", Mock(side_effect=OSError(28, "No space left on device")))
    assert object_cache.read_or_build(NAME, built(b"code")) == b"code"
    assert "No space left on device" in caplog.text
    assert not [path for path in cache.iterdir() if path.suffix != ".lock"]


def test_a_wait_for_a_lock_is_told_and_given_up(cache, monkeypatch, caplog):
    monkeypatch.setattr(object_cache, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(object_cache, "_MOST_SECONDS", 0)
    with FileLock(cache / f"{object_cache.file_name(NAME)}.lock"):
        assert object_cache.read_or_build(NAME, built(b"code")) == b"code"
    assert "is waiting" in caplog.text
    assert "goes on without it" in caplog.text


def test_the_digest_covers_every_module_that_kernel_code_is_in():
    package = Path(augcfg.__file__).parent
    covered = {path for pattern in object_cache.KERNEL_SOURCES for path in package.glob(pattern)}
    assert {path for path in package.rglob("*.py") if "_jit.linking import" in path.read_text("utf-8")} <= covered


def test_missing_kernels_are_compiled_by_subprocesses_of_an_unguarded_daemon(tmp_path):
    code = """
import multiprocessing, sys
from augcfg._jit import parallel
parallel.available_cores = lambda: 2
def work():
    augcfg.compile({"steps": [{"op": "flip"}]}).warm(image=np.uint8([[1]]))
    print(flip(), "numba" in sys.modules)
worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
worker.start()
worker.join()
"""
    out, error = start(code, NUMBA_CACHE_DIR=str(tmp_path)).communicate(timeout=120)
    assert (out, error.count("\n")) == ("[[3, 2, 1]] False\n", 1)
    assert len(list(tmp_path.rglob("*.kernel"))) == 2


@pytest.mark.parametrize("executable", ["/no/such/python", "/bin/true", None])
def test_kernels_are_left_to_the_caller_where_no_worker_starts(cache, monkeypatch, executable):
    monkeypatch.setattr(parallel, "available_cores", lambda: 2)
    monkeypatch.setattr(sys, "executable", executable)
    assert list(parallel.build_in_parallel([NAME, NAME._replace(wide=True)])) == []


def test_a_worker_skips_a_kernel_that_is_taken_or_done(cache):
    with FileLock(cache / f"{object_cache.file_name(NAME)}.lock"):
        assert not object_cache.build_if_free(NAME, built(b"first"))
    assert object_cache.build_if_free(NAME, built(b"second"))
    assert not object_cache.build_if_free(NAME, built(b"third"))
    assert object_cache.read(NAME) == b"second"


def test_a_file_system_without_locks_still_keeps_kernels(cache, monkeypatch):
    monkeypatch.setattr(FileLock, "acquire", Mock(side_effect=NotImplementedError))
    assert object_cache.read_or_build(NAME, built(b"code")) == b"code" == object_cache.read(NAME)


def test_shipped_kernels_come_first(cache, monkeypatch):
    object_cache.read_or_build(NAME, built(b"shipped"))
    monkeypatch.setattr(object_cache, "SHIPPED", cache.rename(cache.with_name("shipped")))
    assert object_cache.read_or_build(NAME, built(b"new")) == b"shipped"
    assert not cache.exists()


def test_an_unknown_numba_is_refused_by_name(tmp_path):
    code = "import numba; numba.version_info = numba.version_info._replace(short=(9, 0)); flip()"
    _, error = start(code, NUMBA_CACHE_DIR=str(tmp_path)).communicate(timeout=120)
    assert "BackendError: augcfg compiles its kernels with Numba 0.61 to" in error


def test_a_fork_during_compilation_leaves_both_sides_working(tmp_path):
    code = """
import os, sys, threading, time
compiling = threading.Thread(target=flip)
compiling.start()
while "numba" not in sys.modules:
    time.sleep(0.001)
child = os.fork()
os.write(1, f"{flip()}\\n".encode())  # One write, so that the two lines cannot interleave.
os.waitpid(child, 0) if child else os._exit(0)
"""
    assert start(code, NUMBA_CACHE_DIR=str(tmp_path)).communicate(timeout=120)[0] == FLIPPED * 2
