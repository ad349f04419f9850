"""Lens faults, shaped blurs and morphology, against SciPy, OpenCV and formulas."""

import numpy as np
import pytest
from scipy import ndimage, special

import augcfg
from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import assert_agree, noise, plan, run

STEPS = [
    {"op": "chromatic_aberration", "strength": 0.5},
    {"op": "zoom_blur", "zoom": 1.5},
    {"op": "glass_blur"},
    {"op": "generalized_blur", "sigma": 2, "noise": 0.3},
    {"op": "ringing"},
    {"op": "morphology", "size": [4, 5]},
]
each_step = pytest.mark.parametrize("step", STEPS, ids=lambda step: step["op"])


@pytest.fixture(params=["reference", "numpy", "cupy"])
def backend(request, monkeypatch):
    if request.param == "cupy":
        install(monkeypatch, Unwrapped())
    return request.param


def sampled(plane, y, x):
    return ndimage.map_coordinates(plane.astype(float), [y - 0.5, x - 0.5], order=1, mode="nearest")


def window_of(step, radius, index=0):
    """The weights, from the response to one bright pixel."""
    dot = np.pad([[1.0]], 2 * radius)
    return run(step, dot, index=index)[radius:-radius, radius:-radius][::-1, ::-1]


@pytest.mark.parametrize(("fringes", "sign"), [("green_purple", -1), ("red_blue", 1), ("either", 1)])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_aberration_takes_red_and_blue_through_their_lenses(backend, fringes, sign, dtype):
    image = noise(30, 44, 4, dtype=dtype)
    step = {"op": "chromatic_aberration", "strength": [-0.3, 0.2], "corner_strength": [0.5, -0.1], "fringes": fringes}
    y, x = np.mgrid[:30, :44] + 0.5 - np.array([15, 22])[:, None, None]
    squared, expected = (x / 44) ** 2 + (y / 30) ** 2, image.copy()
    for channel, k1, k2 in (0, -0.3, -0.5), (2, 0.2 * sign, 0.1 * sign):
        gain = 1 + k1 * squared + k2 * squared**2
        expected[..., channel] = sampled(image[..., channel], 15 + y * gain, 22 + x * gain)
    assert_agree(run(step, image, backend), expected)
    reversed_ = run(step, image[..., 2::-1], backend, input={"color": "bgr"})
    assert_agree(reversed_, expected[..., 2::-1])


@pytest.mark.parametrize("k2", [-0.5, 0.5])
def test_aberration_in_the_corners_alone_keeps_its_sign(backend, k2):
    image = noise(30, 44, 3, dtype="float32")
    y, x = np.mgrid[:30, :44] + 0.5 - np.array([15, 22])[:, None, None]
    gain = 1 + k2 * ((x / 44) ** 2 + (y / 30) ** 2) ** 2
    out = run({"op": "chromatic_aberration", "strength": 0, "corner_strength": k2}, image, backend)
    for channel in 0, 2:
        assert_agree(out[..., channel], np.float32(sampled(image[..., channel], 15 + y * gain, 22 + x * gain)))


def test_aberration_refuses_grey_and_pixels_that_are_missing_as_a_whole():
    with pytest.raises(augcfg.InputError, match="channels for red, green and blue, but the image has 1"):
        run(STEPS[0], noise(8, 8))
    with pytest.raises(augcfg.InputError, match="missing in one colour"):
        run(STEPS[0], noise(8, 8, 3), input={"nodata": 0})


@pytest.mark.parametrize(("zoom", "step", "copies"), [(1.3, 0.1, 3), (1.25, 0.1, 3), (1, 0.1, 0), (9, 2.5, 4)])
def test_zoom_blur_is_the_mean_of_enlarged_copies(backend, zoom, step, copies):
    image, (y, x) = noise(37, 290, dtype="float32"), np.mgrid[:37, :290] + 0.5
    scales = [1, *(1 + i * step for i in range(copies))]
    expected = np.mean([sampled(image, 37 + (y - 37) / scale, 87 + (x - 87) / scale) for scale in scales], 0)
    out = run({"op": "zoom_blur", "zoom": zoom, "step": step, "center": [0.3, 1]}, image, backend)
    assert_agree(out, expected.astype(np.float32))


def test_zoom_blur_widens_a_step_that_would_make_too_many_copies():
    image = noise(20, 20, dtype="float32")
    assert_agree(*(run({"op": "zoom_blur", "zoom": 2, "step": step}, image) for step in (0, 1 / 128)))


def test_zoom_blur_gives_missing_pixels_no_weight():
    image = np.full((40, 40), 90, np.uint16)
    image[14:17, 14:17] = 0
    assert {*run({"op": "zoom_blur", "zoom": 2}, image, input={"nodata": 0}).flat} <= {0, 90}


@pytest.mark.parametrize("shape", [(120, 130), (3, 80, 90)])
def test_glass_moves_each_pixel_by_itself_and_by_the_stated_spread(shape):
    places, name = np.moveaxis(np.indices(shape, np.float32), 0, -1), "image" if len(shape) == 2 else "volume"
    moves = plan({"op": "glass_blur", "sigma": 0, "displacement": 3})(**{name: places})[name] - places
    inner = moves[..., 12:-12, 12:-12, -2:]
    assert not moves[..., :-2].any()
    np.testing.assert_array_equal(moves, moves.round())
    np.testing.assert_allclose([inner.std(), inner.mean()], [3, 0], atol=0.1)
    for one, other in (inner[..., 0], inner[..., 1]), (inner[..., 1:, :], inner[..., :-1, :]):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.04


def test_glass_blurs_twice():
    image = noise(20, 30, dtype="float32")
    expected = ndimage.gaussian_filter(
        ndimage.gaussian_filter(image, 1, mode="mirror", radius=3), 1, mode="mirror", radius=3
    )
    assert_agree(run({"op": "glass_blur", "sigma": 1, "displacement": 0}, image), expected)


@pytest.mark.parametrize("beta", [0.5, 1, 8])
def test_generalized_blur_has_the_stated_window(beta):
    step, (y, x) = (
        {"op": "generalized_blur", "radius": 4, "sigma": [3, 1], "angle": 30, "beta": beta},
        np.mgrid[-4:5, -4:5],
    )
    turned = (x + 1j * y) * np.exp(-1j * np.radians(30))
    expected = np.exp(-0.5 * ((turned.real / 3) ** 2 + turned.imag**2) ** beta)
    np.testing.assert_allclose(window_of(step, 4), expected / expected.sum(), atol=1e-7)


def test_generalized_blur_draws_each_weight_and_still_sums_to_one():
    step = {"op": "generalized_blur", "radius": 5, "sigma": 1000, "noise": 0.5}
    weights = window_of(step, 5) * 121
    assert weights.sum() == pytest.approx(121)
    assert len(np.unique(weights)) == 121
    assert 2.6 < weights.max() / weights.min() < 3.001
    assert not np.allclose(weights, window_of(step, 5, index=1) * 121)


@pytest.mark.parametrize(("radius", "cutoff"), [(1, 0.01), (2, 3.14), (7, 0.8), (7, 3.14), (31, 3.14)])
def test_ringing_has_the_bessel_window(radius, cutoff):
    distance = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]).clip(1e-9)
    expected = special.j1(cutoff * distance) / distance
    actual = window_of({"op": "ringing", "radius": radius, "cutoff": cutoff}, radius)
    np.testing.assert_allclose(actual, expected / expected.sum(), atol=1e-6)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
def test_morphology_equals_opencv(backend, dtype):
    cv2 = pytest.importorskip("cv2")
    sizes = (1, 1), (3, 2), (2, 2), (3, 3), (7, 1), (4, 9), (12, 6), (15, 15), (3, 127), (41, 5)
    for i, size in enumerate(sizes):
        image = noise(11, (300, 7, 50)[i % 3], 3, dtype=dtype, seed=i)
        for shape, flag in ("ellipse", cv2.MORPH_ELLIPSE), ("rectangle", cv2.MORPH_RECT):
            operation = ("dilate", "erode")[(i + flag // 2) % 2]
            out = run({"op": "morphology", "operation": operation, "size": size, "shape": shape}, image, backend)
            expected = getattr(cv2, operation)(image, cv2.getStructuringElement(flag, size[::-1]))
            np.testing.assert_array_equal(out, expected, strict=True)


@pytest.mark.parametrize("operation", ["dilate", "erode"])
def test_morphology_spreads_nan_over_its_window(backend, operation):
    image = noise(20, 60, dtype="float32")
    image[[0, 9], [3, 40]] = np.nan
    out = run({"op": "morphology", "operation": operation, "size": [3, 5], "shape": "rectangle"}, image, backend)
    np.testing.assert_array_equal(np.isnan(out), ndimage.binary_dilation(np.isnan(image), np.ones((3, 5))))


@each_step
def test_only_images_change(step):
    targets = {"mask": noise(24, 30) % 5, "boxes": [[2, 3, 20, 9]], "keypoints": [[1.5, 2]], "depth": noise(24, 30)}
    image, kinds = noise(24, 30, 3), {"depth": {"kind": "heatmap"}, "other": {"kind": "image"}}
    compiled = plan(step | {"only": ["image"]}, targets=kinds)
    out = compiled(image=image, other=image, record=True, **targets)
    back = compiled.invert(out["record"], **targets)
    assert (out["image"] != image).mean() > 0.5
    np.testing.assert_array_equal(out["other"], image)
    for name, given in targets.items():
        np.testing.assert_array_equal(out[name], given)
        np.testing.assert_array_equal(back[name], given)


@pytest.mark.parametrize("step", [step for step in STEPS if step["op"] != "glass_blur"], ids=lambda step: step["op"])
def test_a_volume_is_filtered_slice_by_slice(step, backend):
    volume = noise(3, 14, 18, 3)
    out = plan(step, backend=backend)(volume=volume, index=0)["volume"]
    assert_agree(out, np.stack([run(step, each, backend) for each in volume]))


@each_step
@pytest.mark.parametrize("corner", [0, 0.45, 1])
def test_a_later_crop_reads_enough_of_the_input(step, corner):
    """An array in the other byte order is read only where it is needed."""
    image = noise(90, 120, 3, dtype="uint16")
    crop = {"op": "crop", "crop": [9, 12], "crop_pos_x": corner, "crop_pos_y": 1 - corner}
    steps = {"op": "crop", "crop": [70, 99]}, {"op": "rotate90", "k": 1 if corner == 1 else 2}, step, crop
    expected = plan(*steps, backend="reference")(image=image, index=0)["image"]
    assert_agree(plan(*steps)(image=image.astype(">u2"), index=0)["image"], expected)
