import os
import subprocess
import sys
from pathlib import Path

import pytest

import augcfg
from augcfg._model import registry
from tests.interop import mylab

ROOT = Path(augcfg.__file__).parent.parent


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    for model in mylab.OPERATORS:
        augcfg.register(model)


@pytest.fixture
def python(tmp_path):
    def run(*arguments, status=0, path=()):
        environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, [ROOT, *path]))
        command = [sys.executable, "-P", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
