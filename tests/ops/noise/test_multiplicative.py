import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats


@pytest.mark.parametrize("mean", [0.05, 3, 31, 33, 500])
def test_shot_noise_counts_are_poisson(step, mean):
    counts = step("shot_noise", np.full((200, 200), mean / 1024, np.float32), scale=1 / 1024, gamma=1) * 1024
    assert_allclose(counts, np.rint(counts), 0, 1e-3)
    levels = np.arange(1024)
    seen = np.cumsum(np.bincount(np.rint(counts).astype(int).ravel(), minlength=1024)) / counts.size
    assert_allclose(seen, stats.poisson.cdf(levels, mean), 0, 0.008)


def test_shot_noise_has_the_distribution_of_albumentations(step, albumentations):
    image = np.tile(np.uint8([0, 90, 230]), (150, 150, 1))
    theirs = albumentations.Compose([albumentations.ShotNoise((0.1, 0.1), p=1)], seed=0)(image=image)["image"]
    ours = step("shot_noise", image, scale=0.1)
    assert_allclose(ours.mean((0, 1)), theirs.mean((0, 1)), 0, 1.5)
    assert_allclose(ours.std((0, 1)), theirs.std((0, 1)), 0, 1.5)


def test_multiplicative_noise_is_uniform_and_independent(step):
    factors = step("multiplicative_noise", np.full((100, 100, 5), 10000, np.uint16), low=0.5, high=2) / 10000
    assert stats.kstest(factors.ravel(), stats.uniform(0.5, 1.5).cdf).statistic < 0.008
    assert_allclose(np.corrcoef(factors.reshape(-1, 5).T), np.eye(5), 0, 0.04)


@pytest.mark.parametrize("per_pixel", [True, False])
@pytest.mark.parametrize("per_channel", [True, False])
def test_multiplicative_noise_varies_where_asked(step, per_pixel, per_channel):
    out = step(
        "multiplicative_noise", np.full((8, 8, 3), 0.5, np.float32), per_pixel=per_pixel, per_channel=per_channel
    )
    assert_array_equal([np.ptp(out, (0, 1)).any(), np.ptp(out, 2).any()], [per_pixel, per_channel])
    assert 0.45 <= out.min() <= out.max() <= 0.55
