import pytest

from tests.backends.cuda.host_gpu import HostGpu, install


@pytest.fixture
def gpu(monkeypatch):
    return install(monkeypatch, HostGpu())
