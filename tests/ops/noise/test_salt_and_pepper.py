import numpy as np
import pytest
from numpy.testing import assert_array_equal

import augcfg


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("dtype", "pepper", "salt"),
    [("uint8", 0, 255), ("uint16", 0, 65535), ("int16", -32768, 32767), ("float16", 0, 1), ("float64", 0, 1)],
)
def test_rates_and_default_values(plan, dtype, pepper, salt, per_channel):
    config = {"op": "salt_and_pepper", "prob": 0.4, "salt_vs_pepper": 0.75, "per_channel": per_channel}
    image = np.full((120, 120, 3), 9, dtype)
    out = plan(config)(image=image, index=3)["image"]
    assert [(out == value).mean() for value in (pepper, 9, salt)] == pytest.approx([0.1, 0.6, 0.3], abs=0.015)
    alike = 0.1**3 + 0.6**3 + 0.3**3 if per_channel else 1
    assert (out == out[..., :1]).all(-1).mean() == pytest.approx(alike, abs=0.015 * per_channel)
    reference = augcfg.compile({"seed": 0, "steps": [config]}, backend="reference")
    assert_array_equal(out, reference(image=image, index=3)["image"], strict=True)


def test_the_layout_does_not_change_the_noise(plan, noise):
    image, step = noise(20, 30, 3), {"op": "salt_and_pepper", "prob": 0.5, "per_channel": True}
    planar = plan(step, input={"layout": "CHW"})(image=image.transpose(2, 0, 1).copy(), index=0)["image"]
    assert_array_equal(planar, plan(step)(image=image, index=0)["image"])


def test_given_values_are_saturated_and_may_be_one_a_channel(plan, noise):
    step = {"op": "salt_and_pepper", "prob": 1, "salt_val": [300, 2.6, 1], "pepper_val": -5}
    out = plan(step)(volume=noise(4, 5, 6, 3))["volume"]
    assert np.unique(out.reshape(-1, 3), axis=0).tolist() == [[0, 0, 0], [255, 3, 1]]
