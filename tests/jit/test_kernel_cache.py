"""The kernel cache, in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import augcfg

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork")
PRELUDE = """
import augcfg, numpy as np
def flip():
    return augcfg.compile({"steps": [{"op": "flip"}]})(image=np.uint8([[1, 2, 3]]))["image"].tolist()
"""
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
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_damaged_cache_is_made_again(tmp_path):
    start("flip()", NUMBA_CACHE_DIR=str(tmp_path)).communicate(timeout=120)
    (entry,) = tmp_path.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:100])
    assert start("print(flip())", NUMBA_CACHE_DIR=str(tmp_path)).communicate(timeout=120)[0] == FLIPPED
    assert entry.stat().st_size > 100


def test_with_nowhere_to_write_kernels_are_compiled_in_memory():
    # Root may write anywhere, so the refusal is made where Numba probes for a folder.
    code = """
import tempfile
def refuse(*_, **__): raise PermissionError
tempfile.TemporaryFile = refuse
print(flip())
"""
    out, error = start(code).communicate(timeout=120)
    assert out == FLIPPED
    assert "NUMBA_CACHE_DIR" in error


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
