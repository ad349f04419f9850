"""Tone curves, colour temperature, PCA colour and `from_float`, against their formulas and published colours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BPoly

import augcfg
from tests.support import both, noise, plan, run

XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@both
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_tone_curve_is_a_bezier_curve(backend, dtype):
    image, top = noise(40, 50, 2, dtype=dtype), np.iinfo(dtype).max
    out = run({"op": "tone_curve", "low": [0.1, 1 / 3], "high": [0.9, 2 / 3]}, image, backend)
    assert_allclose(out[..., 0], top * BPoly([[0], [0.1], [0.9], [1]], [0, 1])(image[..., 0] / top), atol=0.52)
    assert_array_equal(out[..., 1], image[..., 1])


@pytest.mark.parametrize(
    ("illuminant", "kelvin", "chromaticity"),
    [
        ("blackbody", 2856, (0.4476, 0.4074)),  # The CIE's illuminant A.
        ("blackbody", 10000, (0.2807, 0.2884)),
        ("daylight", 5003, (0.3457, 0.3585)),  # D50, D65 and D75.
        ("daylight", 6504, (0.3127, 0.3290)),
        ("daylight", 7504, (0.2990, 0.3149)),
    ],
)
def test_grey_takes_the_colour_of_the_light(illuminant, kelvin, chromaticity):
    step, grey = {"op": "color_temperature", "kelvin": kelvin, "illuminant": illuminant}, np.full((1, 1, 3), 0.25)
    xyz = XYZ @ run(step, grey)[0, 0] ** 2.2
    assert_allclose(xyz[:2] / xyz.sum(), chromaticity, atol=5e-4)


def test_daylight_is_never_warm():
    with pytest.raises(augcfg.ConfigError, match="3000, but daylight starts at 4000"):
        plan({"op": "color_temperature", "illuminant": "daylight", "kelvin": {"uniform": [3000, 9000]}})
    with pytest.raises(augcfg.InputError, match="3000, but daylight starts at 4000"):
        plan({"op": "color_temperature", "illuminant": "daylight", "kelvin": {"arg": "k"}})(
            image=noise(2, 2, 3), args={"k": 3000}
        )


def test_pca_color_shifts_along_each_component_by_its_eigenvalue():
    image = 0.5 + (noise(20, 30, 3, dtype="float64") - 0.5) @ [[0.3, 0.2, 0.1], [0, 0.1, -0.2], [0.05, -0.1, 0]]
    values, vectors = np.linalg.eigh(np.cov(image.reshape(-1, 3).T, bias=True))
    shifts = plan({"op": "pca_color", "std": 0.5}).batch(image=[image] * 1000, index=range(1000))["image"] - image
    assert np.ptp(shifts, (1, 2)).max() < 1e-12
    scores = shifts[:, 0, 0] @ vectors / values
    assert_allclose(np.cov(scores.T), 0.25 * np.eye(3), atol=0.04)
    assert_allclose(scores.mean(0), 0, atol=0.06)


@both
def test_pca_color_measures_only_valid_pixels_and_spares_alpha(backend):
    image, step = noise(20, 30, 4, dtype="float32"), {"op": "pca_color", "std": 1}
    holed = np.concatenate([image, np.full_like(image, np.nan)])
    out = run(step, holed, backend, input={"nodata": "nan"})
    assert_allclose(out[:20, :, :3], run(step, image[..., :3], backend), atol=1e-5)
    assert_array_equal(out[..., 3], holed[..., 3])


@both
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16"])
def test_from_float_undoes_to_float(backend, dtype):
    image, steps = noise(40, 50, 3, dtype=dtype), [{"op": "to_float"}, {"op": "from_float", "dtype": dtype}]
    assert_array_equal(plan(*steps, backend=backend)(image=image)["image"], image, strict=True)
    assert_array_equal(plan(*steps, {"op": "invert"}, backend=backend)(image=image)["image"], ~image)


def test_from_float_warns_of_floats_beyond_full_scale():
    levels = np.float32([[0, 100, 200]])
    with pytest.warns(augcfg.InputWarning, match=r"to 200, but step 1 \(from_float\) clamps"):
        assert run({"op": "from_float"}, levels).tolist() == [[0, 255, 255]]
    assert run({"op": "from_float"}, levels, input={"max_value": 255}).tolist() == [[0, 100, 200]]
    assert run({"op": "from_float", "max_value": 1}, levels).tolist() == [[0, 100, 200]]


def test_from_float_refuses_a_range_that_the_type_would_cut():
    signed, stated = np.float32([[-1, 0.5, 1]]), {"min_value": -1}
    with pytest.raises(augcfg.InputError, match="uint8 would lose all values under 0"):
        run({"op": "from_float"}, signed, input=stated)
    shifted = plan({"op": "to_float", "min_value": -1}, {"op": "from_float"}, input=stated)
    assert shifted(image=signed)["image"].tolist() == [[0, 191, 255]]
    with pytest.raises(augcfg.InputError, match="filling all of uint8 has a meaning only within a range"):
        plan({"op": "z_score"}, {"op": "from_float"})(image=signed)
    thousandths = plan({"op": "z_score"}, {"op": "from_float", "dtype": "int16", "max_value": 1000})
    assert thousandths(image=np.float32([[3, 5]]))["image"].tolist() == [[-1000, 1000]]


def test_from_float_sets_the_full_scale_of_later_steps():
    compiled = plan({"op": "from_float", "dtype": "uint16", "max_value": 1000}, {"op": "invert"})
    assert compiled(image=np.float32([[0, 0.25, 1]]))["image"].tolist() == [[1000, 750, 0]]
