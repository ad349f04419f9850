from collections import Counter

import numpy as np
import pytest
from scipy import stats

from tests.support import plan


def add(amount):
    return {"op": "coord_transform", "M": 10, "T": amount, "dtype": "uint8"}


def outcomes(step, count=1200):
    return Counter(plan(step).batch(image=np.zeros((count, 1, 1), np.uint8))["image"].ravel().tolist())


def test_one_of_follows_its_weights_and_skips_disabled_steps():
    seen = outcomes(
        {"op": "one_of", "steps": [add(1), add(2) | {"enabled": False}, add(3), add(4)], "weights": [1, 5, 3, 0]}
    )
    assert set(seen) == {1, 3}
    assert seen[3] == pytest.approx(900, abs=50)


def test_some_of_runs_n_in_the_listed_or_a_drawn_order():
    step = {"op": "some_of", "steps": [add(1), add(2), add(3)], "n": 2}
    assert set(outcomes(step)) == {12, 13, 23}
    shuffled = outcomes(step | {"shuffle": True})
    assert set(shuffled) == {12, 13, 23, 21, 31, 32}
    assert stats.chisquare(list(shuffled.values())).pvalue > 0.01


def test_a_sequence_runs_whole_or_not_at_all():
    seen = outcomes({"op": "sequence", "steps": [add(1), add(2)], "p": 0.25})
    assert set(seen) == {0, 12}
    assert seen[12] == pytest.approx(300, abs=50)
