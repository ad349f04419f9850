import numpy as np
import pytest
from scipy import stats

from tests.support import both, run


@both
@pytest.mark.parametrize("per_channel", [True, False])
def test_gaussian_noise_is_normal_and_white(backend, per_channel):
    step = {"op": "gaussian_noise", "std": 0.05, "mean": 0.1, "per_channel": per_channel}
    z = (run(step, np.full((200, 200, 2), 0.4, np.float32), backend) - 0.5) / 0.05
    first = z[..., 0]
    assert stats.kstest(first.ravel(), "norm").pvalue > 0.01
    for shifted in np.roll(first, 1, 0), np.roll(first, 1, 1):
        assert abs(np.mean(first * shifted)) < 0.02
    assert np.mean(first * z[..., 1]) == pytest.approx(0 if per_channel else 1, abs=0.03)
