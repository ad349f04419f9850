"""Each method for the median, against sorting every window."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.support import noise, plan

SMALL = [(dtype, [r, r]) for dtype in ("uint8", "uint16", "int16", "float32") for r in (1, 2)]
LARGE = [("uint8", radius) for radius in ([4, 4], [5, 5], [2, 31], [31, 1])]
every_method = pytest.mark.parametrize(("dtype", "radius"), SMALL + LARGE)


def sorted_windows(image, radius):
    padded = np.pad(image, [(reach, reach) for reach in (*radius, 0)], "edge")
    windows = sliding_window_view(padded, [2 * reach + 1 for reach in radius], (0, 1)).reshape(*image.shape, -1)
    return np.sort(windows)[..., windows.shape[-1] // 2]


def picture(shape, dtype):
    """Noise, and a part that drifts slowly. Floats have every kind of value, and patches of NaN and of infinity."""
    image = noise(*shape, dtype=dtype)
    image[::3] = np.sort(image[::3], 1)
    if dtype == "float32":
        image, kind = image - 0.5, noise(*shape, seed=1)
        unusual = np.choose(kind % 8, [np.nan, -np.nan, np.nan, np.inf, np.inf, -np.inf, 0, image])
        image[: shape[0] // 2] = unusual[: shape[0] // 2]
        image[kind == 9] = -np.nan
    return image


def median(radius):
    return {"op": "median_blur", "radius": radius}


@every_method
def test_every_width_and_layout(dtype, radius):
    compiled = plan(median(radius), input={"clamp": False})
    shapes = [(1 + width % 7, width, 1 + width % 3) for width in range(1, 72)] + [(6, 67, 1), (9, 300, 3), (5, 4, 70)]
    for shape in shapes:
        image = picture(shape, dtype)
        expected, planar = sorted_windows(image, radius), image.transpose(2, 0, 1).copy().transpose(1, 2, 0)
        for same in image, planar, image[::-1, ::-1].copy()[::-1, ::-1]:
            np.testing.assert_array_equal(compiled(image=same)["image"], expected)


@every_method
@pytest.mark.parametrize("output", [{}, {"layout": "CHW"}, {"dtype": "float64"}])
def test_a_part_of_the_result_is_the_same_on_a_tape(dtype, radius, output):
    image = picture((14, 90, 3), dtype)
    crop = {"op": "crop", "crop": [9, 70], "crop_pos_x": {"choice": [0, 0.5, 1]}, "crop_pos_y": 1}
    after = [crop, {"op": "flip", "p": 0.5}]
    fused = plan(median(radius), *after, input={"clamp": False}, output=output)
    filtered = sorted_windows(image, radius)
    rest = plan(median(0), *after, input={"clamp": False}, output=output, backend="reference")
    for index in range(40):
        np.testing.assert_array_equal(
            fused(image=image, index=index)["image"], rest(image=filtered, index=index)["image"]
        )
    assert any("planning: compiled" in fused.explain(image=image, index=index) for index in range(4))


def test_the_largest_window_does_not_overflow():
    bands = np.repeat([[0, 254, 255]], 70, 1).repeat(70, 0).astype(np.uint8)
    np.testing.assert_array_equal(plan(median(31))(image=bands)["image"], bands)
