import numpy as np
import pytest

import augcfg


@pytest.fixture(scope="session", params=["reference", "numpy"])
def plan(request):
    """Compiles steps for each host backend."""

    def plan(*steps, **config):
        return augcfg.compile({"seed": 0, "steps": list(steps), **config}, backend=request.param)

    return plan


@pytest.fixture
def random():
    """Seeded integers under `high`."""
    generator = np.random.default_rng(0)
    return lambda *shape, high=256, dtype=np.uint8: generator.integers(0, high, shape).astype(dtype)
