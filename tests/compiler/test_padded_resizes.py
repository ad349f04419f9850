"""A resize of a widely padded picture makes only a rim of the fill."""

import numpy as np
import pytest

from tests import support
from tests.support import assert_agree, noise

ZOOM = {"op": "zoom_out", "scale": {"uniform": [1, 6]}, "fill_values": [200, 0, 90]}
WINDOW = {"op": "random_crop", "size": {"uniform": [5, 60]}, "out_of_bounds_policy": "trim_to_shape"}
TURNS = {"op": "flip", "p": 0.5}, {"op": "rotate90", "k": {"uniform": [0, 3]}}
SIZE = {"op": "resize", "size": {"uniform": [3, 70]}}


@pytest.mark.parametrize("options", [{}, {"antialias": False}, {"interpolation": "cubic"}])
@pytest.mark.parametrize("between", [(), (WINDOW, *TURNS)])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_it_equals_the_steps_one_by_one(plan, options, between, dtype):
    zoom = ZOOM if dtype == "uint8" else ZOOM | {"fill_values": 0.7}
    steps = zoom, *between, SIZE | options, {"op": "invert"}
    fused, slow = plan(*steps), support.plan(*steps, backend="reference")
    images = [noise(13, 17, 3, dtype=dtype)] * 20
    batch = fused.batch(image=images, index=range(20), stack=False)["image"]
    for index, image in enumerate(images):
        assert_agree(batch[index], slow(image=image, index=index)["image"])
        np.testing.assert_array_equal(batch[index], fused(image=image, index=index)["image"])


def test_volumes_and_windows_that_move_through_a_clip(plan):
    pan = {"op": "crop", "crop": [60, 60], "crop_pos_x": {"ramp": [0, 1]}, "out_of_bounds_policy": "pad"}
    steps = pan, {"op": "resize", "scale": 0.4}
    for given in {"video": noise(4, 9, 11, 3)}, {"volume": noise(5, 9, 11, 3)}:
        expected = support.plan(*steps, backend="reference")(**given)
        assert_agree(*plan(*steps)(**given).values(), *expected.values())


def test_the_canvas_is_never_made():
    """A limit on the pixels of any stage, which the canvas passes a hundredfold."""
    steps = ZOOM | {"scale": 30}, {"op": "crop", "crop": [1100, 1100]}, {"op": "resize", "size": [100, 100]}
    targets = {"image": noise(40, 40, 3), "mask": noise(40, 40), "index": 0}
    out = support.plan(*steps, input={"max_pixels": 12_000})(**targets)
    expected = support.plan(*steps, fuse=False)(**targets)
    assert_agree(out["image"], expected["image"])
    np.testing.assert_array_equal(out["mask"], expected["mask"])
    assert np.ptp(out["image"][..., 0]) > 30
