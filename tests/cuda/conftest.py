import pytest

from tests.cuda.host_gpu import HostGpu, install


@pytest.fixture
def gpu(monkeypatch):
    return install(monkeypatch, HostGpu())
