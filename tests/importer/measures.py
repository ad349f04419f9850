"""A picture, and summary statistics of what a pipeline does to it. Runs under every release of Albumentations."""

from functools import cache

import numpy as np

DRAWS = 200


@cache
def picture(height=48, width=64):
    """Smooth enough for warps to compare, with an edge for filters, and with no symmetry."""
    y, x = np.mgrid[:height, :width] / 50
    planes = 40 + 130 * x + 25 * np.sin(9 * y), 60 + 120 * y + 30 * np.cos(7 * x), 130 + 70 * np.sin(5 * x + 8 * y)
    disc = np.clip((0.25 - np.hypot(x - 0.4, y - 0.3)) * 25, 0, 1)
    return np.clip(np.dstack(planes) + disc[..., None] * (70, -40, 30), 0, 255).astype(np.uint8)


def features(result):
    """The size; the mean of each channel and of each quarter; the spread, the detail on each axis, and the change."""
    values, original = np.atleast_3d(result).astype(float) * np.ones(3), picture()
    quarters = [part.mean() for half in np.array_split(values, 2) for part in np.array_split(half, 2, axis=1)]
    detail = [4 * np.abs(np.diff(values, axis=axis)).mean() for axis in (0, 1)]
    change = np.abs(values - original).mean() if values.shape == original.shape else 0
    return [*values.shape[:2], *values.mean((0, 1)), *quarters, values.std(), *detail, change]


def summary(run, draws=DRAWS):
    """The mean and the deviation of each feature, over draws of `run(image, index)`."""
    image = picture()
    measured = np.array([features(run(image, index)) for index in range(draws)])
    return measured.mean(0), measured.std(0)


def assert_alike(ours, theirs, slack=1.0):
    """Within four standard errors, and some levels for rounding."""
    (our_mean, our_std), (mean, std) = ours, np.array(theirs)
    error = 4 * np.hypot(our_std, std) / np.sqrt(DRAWS) + slack
    np.testing.assert_array_less(np.abs(our_mean - mean), error, f"means {our_mean.round(1)} and {mean.round(1)}")
    np.testing.assert_array_less(np.abs(our_std - std), error, f"deviations {our_std.round(1)} and {std.round(1)}")
