"""Additive and ISO noise, against SciPy's distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import augcfg
from tests.support import plan, run

DISTRIBUTIONS = [
    ({"distribution": "uniform"}, stats.uniform(-1, 2)),
    ({"distribution": "normal"}, stats.norm()),
    ({"distribution": "laplace"}, stats.laplace()),
    *(
        ({"distribution": "beta", "alpha": a, "beta": b}, stats.beta(a, b, -1, 2))
        for a, b in [(0.5, 0.5), (0.5, 1.5), (2, 5), (300, 40)]
    ),
]
ZEROS, UNCLAMPED = np.zeros((200, 300, 2)), {"clamp": False}


@pytest.mark.parametrize(("arguments", "expected"), DISTRIBUTIONS)
def test_each_pixel_follows_the_distribution(arguments, expected):
    step = {"op": "additive_noise", "scale": 0.1, "mean": 0.2} | arguments
    out = (run(step, ZEROS, input=UNCLAMPED) - 0.2) / 0.1
    assert stats.kstest(out.ravel(), expected.cdf).statistic < 0.008
    assert abs(np.corrcoef(out.reshape(-1, 2).T)[0, 1]) < 0.015
    assert_array_equal(*run(step | {"per_channel": False}, ZEROS, input=UNCLAMPED).T)


@pytest.mark.parametrize(("arguments", "expected"), DISTRIBUTIONS)
def test_each_sample_follows_the_distribution(arguments, expected):
    compiled = plan({"op": "additive_noise", "scale": 1, "per_pixel": False} | arguments, input=UNCLAMPED)
    out = compiled.batch(image=[ZEROS[:2, :2]] * 1000, index=range(1000))["image"]
    assert not np.ptp(out, (1, 2)).any()
    assert stats.kstest(out[:, 0, 0].ravel(), expected.cdf).pvalue > 0.001


def test_only_beta_noise_has_shapes():
    with pytest.raises(augcfg.ConfigError, match="for `distribution: beta`, but it is uniform"):
        plan({"op": "additive_noise", "scale": 0.1, "alpha": 2})


def test_iso_noise_fades_towards_white():
    image = np.tile(np.float32([0.3, 0.5, 0.8]), (200, 300, 1))
    scores = (run({"op": "iso_noise", "std": 0.05, "mean": 0.02, "hue_degrees": 0}, image) - image) / (1 - image)
    assert_allclose(scores, scores[..., [0, 0, 0]], atol=1e-5)
    assert stats.kstest(scores[..., 0].ravel(), stats.norm(0.02, 0.05).cdf).pvalue > 0.001


def test_iso_noise_scatters_only_the_hue():
    cv2, image = pytest.importorskip("cv2"), np.tile(np.float32([0.2, 0.8, 0.8]), (200, 300, 1))
    hsv = cv2.cvtColor(run({"op": "iso_noise", "std": 0, "hue_degrees": 10}, image), cv2.COLOR_RGB2HSV).reshape(-1, 3)
    assert stats.kstest(hsv[:, 0], stats.norm(180, 10).cdf).pvalue > 0.001
    assert_allclose(hsv[:, 1:] - [0.75, 0.8], 0, atol=1e-5)
