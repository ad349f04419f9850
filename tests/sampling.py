"""Compares what a plan draws with what another library draws, when neither's random numbers can serve the other."""

import random

import numpy as np
import pytest
from PIL import Image

from augcfg._tape import cache

SAME, DIFFERENT = 3, 4
"""Bounds on `gap`."""


def tiny(scene, width=12, height=9):
    return np.array(Image.fromarray(scene).resize((width, height), Image.Resampling.BOX))


def seed_peers():
    random.seed(0)
    np.random.seed(0)
    pytest.importorskip("torch").manual_seed(0)


def peer_draws(transform, image, count):
    seed_peers()
    return np.array([np.array(transform(image)) for _ in range(count)])


def own_draws(plan, image, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "PATIENCE", 30)  # A policy's rare paths would not repay their tracing here.
        return plan.batch(image=np.broadcast_to(image, (count, *image.shape)), index=range(count), threads=1)["image"]


def gap(ours, theirs):
    """The energy distance between two equal sets of draws, scaled to be about 1 if they have one distribution.

    It is measured on all the values of each draw together, so it grows with a difference of any kind.
    """
    ours, theirs = (np.reshape(each, (len(each), -1)).astype(np.float32) for each in (ours, theirs))
    ours, theirs = ours - (centre := ours.mean(0)), theirs - centre
    across = _mean_distance(ours, theirs)
    return len(ours) / 2 * (2 * across - _mean_distance(ours, ours) - _mean_distance(theirs, theirs)) / across


def _mean_distance(a, b):
    squares = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    return np.sqrt(np.maximum(squares, 0)).mean(dtype=float)
