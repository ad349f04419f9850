"""Gamma, Beta and Dirichlet draws, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import augcfg
from augcfg._random.distributions import beta, dirichlet, log_gamma
from augcfg._random.keys import branch

KEYS = branch(7, np.arange(20_000, dtype=np.uint64))[:, None]


@pytest.mark.parametrize("shape", [0.01, 0.3, 1, 2.5, 400, 1e9])
def test_gamma(shape):
    assert stats.kstest(log_gamma(KEYS, shape)[:, 0], stats.loggamma(shape).cdf).pvalue > 0.001


@pytest.mark.parametrize(("a", "b"), [(0.1, 0.3), (0.2, 0.2), (0.8, 0.8), (1, 1), (32, 32), (0.1, 300), (500, 2)])
def test_beta(a, b):
    values = beta(KEYS, a, b)[:, 0]
    assert stats.kstest(values, stats.beta(a, b).cdf).pvalue > 0.001
    assert values[:300].tolist() == [beta(key, a, b) for key in KEYS[:300, 0].tolist()]


def test_a_beta_of_tiny_shapes_is_a_coin():
    values = beta(KEYS, 1e-20, 3e-20)
    assert set(values.ravel()) == {0, 1}
    assert values.mean() == pytest.approx(0.25, abs=0.01)


def test_dirichlet():
    shares = np.hstack(dirichlet(KEYS, (0.5, 1, 3)))
    np.testing.assert_allclose(shares.sum(1), 1)
    np.testing.assert_allclose(shares.mean(0), stats.dirichlet([0.5, 1, 3]).mean(), atol=0.005)
    np.testing.assert_allclose(np.cov(shares.T), stats.dirichlet([0.5, 1, 3]).cov(), atol=0.002)


def test_a_beta_argument_is_the_same_on_tapes_in_batches_and_in_records():
    plan = augcfg.compile({"seed": 0, "steps": [{"op": "brightness_contrast", "contrast_factor": {"beta": [0.8, 3]}}]})
    image = np.ones((2, 2, 1), np.float32)
    singles = [plan(image=image, index=i)["image"][0, 0, 0] for i in range(400)]
    assert stats.kstest(singles, stats.beta(0.8, 3).cdf).pvalue > 0.001
    assert "planning: compiled" in plan.explain(image=image)
    assert plan.batch(image=[image] * 400, index=range(400))["image"][:, 0, 0, 0].tolist() == singles
    for i in range(50):
        record = plan(image=image, index=i, record=True)["record"]
        assert plan.replay(record, image=image)["image"][0, 0, 0] == singles[i]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "flip", "p": {"beta": [0, 1]}}, "must be over 0"),
        ({"op": "flip", "p": {"beta": 0.8}}, r"needs a list of two, \[a, b\]"),
        ({"op": "resize", "shorter": {"beta": [1, 1]}}, "draws from 0 to 1, but this argument must be an integer"),
    ],
)
def test_a_bad_beta_is_refused(step, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        augcfg.load({"steps": [step]})
