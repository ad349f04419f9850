"""The kernels that work on bytes as whole numbers, against formulas and across layouts."""

import numpy as np
import pytest
from scipy import ndimage

from tests.support import assert_agree, noise, plan

MODES = {"pad": "grid-constant", "edge": "nearest", "reflect": "reflect", "reflect_101": "mirror", "wrap": "grid-wrap"}


def layouts(image):
    """The same pixels: planar, mirrored, upside down, and with gaps."""
    yield np.ascontiguousarray(image.transpose(2, 0, 1)).transpose(1, 2, 0)
    yield image[:, ::-1].copy()[:, ::-1]
    yield image[::-1].copy()[::-1]
    yield image.repeat(2, 1)[:, ::2]


@pytest.mark.parametrize("policy", MODES)
@pytest.mark.parametrize("shape", [(23, 37, 3), (9, 300, 1), (2, 2, 4), (1, 5, 2)])
def test_bilinear_warps_are_within_a_fiftieth_of_a_level_whatever_the_layout(policy, shape):
    matrix = np.array([[1.13, 0.41, -19.3], [-0.07, 0.93, -7.7]])
    warp = {"op": "warp_affine", "matrix": matrix.tolist(), "size": [45, 310], "out_of_bounds_policy": policy}
    compiled, image = plan(warp | {"fill_values": 77}, output={"dtype": "float32"}), noise(*shape)
    out, (y, x) = compiled(image=image)["image"], np.indices((45, 310)) + 0.5
    points = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)[::-1] - 0.5
    for c, plane in enumerate(image.transpose(2, 0, 1).astype(float)):
        expected = ndimage.map_coordinates(plane, points, order=1, mode=MODES[policy], cval=77)
        np.testing.assert_allclose(out[..., c], expected, atol=0.02)
    for same in layouts(image):
        np.testing.assert_array_equal(compiled(image=same)["image"], out)


@pytest.mark.parametrize("gain", [1, 0, 0.7, 1.4, 255 / 200, 300])
@pytest.mark.parametrize("shape", [(190, 131, 3), (300, 97, 1), (3, 5, 2)])
def test_the_mean_for_contrast_is_of_the_clamped_brightness(gain, shape):
    jitter = {"op": "color_jitter", "brightness_factor": gain, "contrast_factor": 0}
    compiled, image = plan(jitter, output={"dtype": "float32"}), noise(*shape) | 128
    weights = [0.2989, 0.587, 0.114] if shape[2] == 3 else [1 / shape[2]] * shape[2]
    out = compiled(image=image)["image"]
    np.testing.assert_allclose(out, np.minimum(image * float(gain), 255).mean((0, 1)) @ weights, rtol=1e-6)
    for same in layouts(image):
        np.testing.assert_array_equal(compiled(image=same)["image"], out)


@pytest.mark.parametrize("dtype", ["uint16", "int16"])
def test_a_deep_downscale_rounds_between_its_resizes_as_the_reference_does(dtype):
    step, image = {"op": "downscale", "scale": 0.63, "down": "linear", "up": "cubic"}, noise(301, 307, dtype=dtype)
    out, expected = (plan(step, backend=backend)(image=image)["image"] for backend in ("numpy", "reference"))
    assert np.mean(out != expected) < 1e-3
    assert_agree(out, expected)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("down", ["linear", "cubic"])
def test_a_downscale_of_bytes_is_two_resizes_that_each_agree_with_the_reference(down, antialias):
    """Ramps at this scale shrink to exact halves, which may round either way."""
    y, x = np.indices((120, 180))
    image = np.dstack([x + y // 2, y + x // 3, x % 2 * 255]).astype(np.uint8)
    step = {"op": "downscale", "scale": 5 / 6, "down": down, "up": "cubic", "antialias": antialias}
    out, expected = (plan(step, backend=backend)(image=image)["image"] for backend in ("numpy", "reference"))
    assert_agree(out, expected, levels=2)
    for size, interpolation in ([100, 150], down), ([120, 180], "cubic"):
        step = {"op": "resize", "size": size, "interpolation": interpolation, "antialias": antialias}
        image, expected = (plan(step, backend=backend)(image=image)["image"] for backend in ("numpy", "reference"))
        assert_agree(image, expected)
    np.testing.assert_array_equal(out, image)


@pytest.mark.parametrize("size", [7, 13, 29, 90])
def test_white_stays_within_full_scale_through_a_resize(size):
    out = plan({"op": "resize", "size": size}, {"op": "to_float"})(image=np.full((61, 67, 3), 255, np.uint8))["image"]
    assert 0.99999 < out.min() <= out.max() <= 1


@pytest.mark.parametrize("policy", MODES)
@pytest.mark.parametrize("shape", [(43, 301, 3), (3, 2, 3)])
@pytest.mark.parametrize("matrix", [[[0.93, 0.41, -19.3], [-0.07, 0.93, 2.7]], [[1, 0.3, -4], [0, 1, 0]]])
def test_bicubic_warps_of_packed_rgb_equal_those_of_any_layout(matrix, shape, policy):
    warp = {"op": "warp_affine", "matrix": matrix, "size": [50, 330], "interpolation": "cubic"}
    warp |= {"out_of_bounds_policy": policy, "fill_values": [77, 5, 200]}
    compiled, image = plan(warp, output={"dtype": "float32"}), noise(*shape)
    out = compiled(image=image)["image"]
    expected = plan(warp, backend="reference")(image=image.astype(float))["image"]
    np.testing.assert_allclose(out, expected.clip(0, 255), atol=1e-3)
    for same in layouts(image):
        np.testing.assert_array_equal(compiled(image=same)["image"], out)


@pytest.mark.parametrize("policy", ["pad", "edge", "reflect_101", "wrap"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_an_upright_warp_gives_the_bytes_of_one_that_all_but_is(policy, channels):
    """It keeps each run's columns from row to row, which a turn too small to move any point rules out."""
    image = noise(40, 330, channels)
    for view, scale in (image, 1.7), (image[::-1, ::-1], 0.6), (image[:, :3], 2), (image[:, ::2], 0.9):
        warp = {"op": "affine", "scale": scale, "size": [50, 600], "offset": 0.3, "out_of_bounds_policy": policy}
        upright, turned = (plan(warp | {"angle": angle})(image=view)["image"] for angle in (0, 1e-12))
        np.testing.assert_array_equal(upright, turned)
