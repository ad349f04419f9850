import numpy as np
import pytest

import augcfg


@pytest.fixture(params=["reference", "numpy"], scope="session")
def plan(request):
    """Compiles steps, on each backend in turn."""
    return lambda *steps, **config: augcfg.compile({"seed": 0, "steps": steps, **config}, backend=request.param)


@pytest.fixture(scope="session")
def noise():
    """Random values from 0 to 255 in a given shape."""
    return lambda *shape, dtype=np.uint8: np.random.default_rng(shape).uniform(0, 256, shape).astype(dtype)
