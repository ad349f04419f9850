"""Full scale, the lower clamp and strengths, wherever their values come from."""

import numpy as np
import pytest

import augcfg
from tests.support import plan

GREY = np.full((2, 2, 3), 100, np.uint8)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        ({"op": "gaussian_noise", "std": {"arg": "a"}}, "std"),
        ({"op": "normalize", "mean": [0.5, {"arg": "a"}, 0.5], "std": 1}, "mean"),
        ({"op": "channel_shift", "shift": {"arg": "a"}}, "shift"),
    ],
)
def test_a_strength_from_the_call_is_a_fraction_too(step, name):
    with pytest.raises(augcfg.InputError, match=rf"{name} is taken from args\['a'\], which holds 25.* to 1$"):
        plan(step, backend="reference")(image=GREY, args={"a": 25})


def test_a_strength_from_the_call_may_be_in_the_images_units():
    step = {"op": "channel_shift", "shift": {"arg": "a"}, "units": "value"}
    assert (plan(step, backend="reference")(image=GREY, args={"a": 25})["image"] == 125).all()


def test_a_normal_draw_of_a_fraction_is_clipped_to_full_scale():
    compiled = plan({"op": "normalize", "mean": {"normal": [0, 1]}, "std": 1}, backend="reference")
    means = -compiled.batch(image=[GREY * 0] * 20, index=range(20))["image"]
    assert (means.min(), means.max()) == (-1, 1)


def test_channel_counts_that_disagree_in_one_step_are_refused_at_load():
    with pytest.raises(augcfg.ConfigError, match="mean has 3 values and std has 2 values"):
        plan({"op": "normalize", "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3]})
    plan({"op": "normalize", "mean": [0.4, 0.5, 0.6], "std": [0.2]})


@pytest.mark.parametrize(
    ("given", "dtype", "min_value", "pepper"),
    [
        ("float32", "int16", -1024, -1024),
        ("uint16", "uint8", 16, 16),
        ("int16", "uint8", -1024, 0),
        ("int16", "uint8", None, 0),
        ("uint8", "int16", None, -32768),
    ],
)
def test_the_lower_clamp_holds_after_a_change_of_type(given, dtype, min_value, pepper):
    steps = {"op": "coord_transform", "M": 1, "dtype": dtype}, {"op": "salt_and_pepper", "prob": 1, "salt_vs_pepper": 0}
    out = plan(*steps, backend="reference", input={"min_value": min_value})(image=GREY.astype(given))["image"]
    assert (out == pepper).all()
