import colorsys
from functools import partial

import numpy as np
import pytest

from tests.support import assert_agree, both, noise, run


@both
def test_normalize(backend):
    image, mean, std = noise(5, 9, 3, dtype="uint16"), [0.4, 0.5, 0.6], [0.2, 0.3, 0.1]
    step = {"op": "normalize", "mean": mean, "std": std}
    assert_agree(run(step, image, backend), np.float32((image / 65535 - mean) / std))
    assert_agree(run(step, image, backend, input={"max_value": 4095}), np.float32((image / 4095 - mean) / std))
    assert_agree(run(step | {"units": "value"}, image, backend), np.float32((image - np.array(mean)) / std))


@both
@pytest.mark.parametrize("hue", [-170, -20, 0, 75])
@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_color_jitter_is_torchvisions_formulas(backend, hue, color):
    image, luma = noise(9, 11, 3), [0.2989, 0.587, 0.114]
    v = np.clip(image / 255 * 1.3, 0, 1)
    v = np.clip(0.7 * v + 0.3 * (v @ luma).mean(), 0, 1)
    v = np.clip(1.6 * v - 0.6 * (v @ luma)[..., None], 0, 1)
    turned = [
        colorsys.hsv_to_rgb((h + hue / 360) % 1, s, x) for h, s, x in map(colorsys.rgb_to_hsv, *v.reshape(-1, 3).T)
    ]
    expected = np.uint8(np.rint(np.reshape(turned, v.shape) * 255))
    step = {
        "op": "color_jitter",
        "brightness_factor": 1.3,
        "contrast_factor": 0.7,
        "saturation_factor": 1.6,
        "hue_degrees": hue,
    }
    order = partial(np.flip, axis=-1) if color == "bgr" else np.asarray
    assert_agree(order(run(step, order(image), backend, input={"color": color})), expected)
