import textwrap

import pytest

import augcfg
from augcfg._model import registry


@pytest.fixture
def write(tmp_path):
    def write(text, name="config.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def refusal():
    def refusal(config, *overrides):
        with pytest.raises(augcfg.ConfigError) as caught:
            augcfg.load(config, overrides=overrides)
        return str(caught.value)

    return refusal


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
