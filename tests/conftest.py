import gc
import os

import numpy as np
import pytest
from scipy import ndimage

import augcfg
from tests.backends.cuda.host_gpu import Unwrapped, install

os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")


def pytest_collection_modifyitems(items):
    """Repeating other backends' tests on the CUDA kernels' code would take a quarter of a plain run."""
    if os.environ.get("AUGCFG_CUDA_ON_HOST"):
        return
    skip = pytest.mark.skip("set AUGCFG_CUDA_ON_HOST=1 to repeat it on the CUDA kernels' code")
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        is_own = item.path.parent.name == "cuda" or item.get_closest_marker("gpu")
        if not is_own and any(isinstance(value, str) and value == "cupy" for value in values):
            item.add_marker(skip)


def pytest_collection_finish():
    gc.freeze()  # Every full collection would otherwise walk the objects of all the tests.


@pytest.fixture(scope="session", autouse=True)
def bytecode_for_subprocesses(tmp_path_factory):
    """Where bytecode is switched off, each of the many processes that tests start would compile augcfg again."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("PYTHONDONTWRITEBYTECODE"):
            patch.delenv("PYTHONDONTWRITEBYTECODE")
            patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_a_peer_is_missing((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_a_peer_is_missing((yield))


def _fail_if_a_peer_is_missing(report):
    """CI installs every library that the tests compare with, so there a skip for want of one is a fault."""
    if report.skipped and os.environ.get("AUGCFG_REQUIRE_PEERS") and "could not import" in str(report.longrepr):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


@pytest.fixture(params=["reference", "numpy"])
def step(request):
    """Runs one operator on an image, on each host backend in turn."""

    def run(op, image, *, index=0, config=None, **arguments):
        plan = augcfg.compile({"seed": 1, "steps": [{"op": op, **arguments}], **(config or {})}, backend=request.param)
        return plan(image=image, index=index)["image"]

    run.backend = request.param
    return run


@pytest.fixture(scope="session")
def scene():
    """An 8-bit RGB image with smooth colours, grain and a flat grey patch, that reaches neither end of the range."""
    rng = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(rng.normal(size=(90, 117, 3)), (5, 5, 0.5))
    image = np.clip(120 + 45 * smooth / smooth.std() + rng.normal(0, 4, smooth.shape), 11, 238).astype(np.uint8)
    image[10:20, 10:30] = 90
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def albumentations():
    return pytest.importorskip("albumentations")


@pytest.fixture(scope="session")
def torchvision():
    """Calls one of torchvision's functions on an `HWC` array."""
    functions, torch = pytest.importorskip("torchvision.transforms.v2.functional"), pytest.importorskip("torch")

    def call(function, image, *arguments):
        function = getattr(functions, function) if isinstance(function, str) else function
        return function(torch.tensor(image).permute(2, 0, 1), *arguments).permute(1, 2, 0).numpy()

    return call


@pytest.fixture(params=["reference", "numpy", "cupy"], scope="module")
def plan(request):
    """Compiles steps, on each backend in turn. The CUDA kernels run on the host."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "cupy":
            install(patch, Unwrapped())
        yield lambda *steps, **config: augcfg.compile({"seed": 0, "steps": steps, **config}, backend=request.param)


@pytest.fixture(scope="session")
def noise():
    """Random values from 0 to 255 in a given shape."""
    return lambda *shape, dtype=np.uint8: np.random.default_rng(shape).uniform(0, 256, shape).astype(dtype)


@pytest.fixture
def random():
    """Seeded integers under `high`."""
    generator = np.random.default_rng(0)
    return lambda *shape, high=256, dtype=np.uint8: generator.integers(0, high, shape).astype(dtype)
