"""A seeded share of the random pipelines, in a process of its own. AUGCFG_FUZZ_CASES raises the number of cases."""

import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
def test_random_pipelines(pytestconfig):
    command = (
        sys.executable,
        "-m",
        "tests.backends.cpu.random_pipelines",
        "0",
        os.environ.get("AUGCFG_FUZZ_CASES", "1200"),
    )
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
