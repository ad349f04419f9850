import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import augcfg

RANGES = {"uint8": (0, 255), "uint16": (0, 65535), "int16": (-32768, 32767), "float32": (0, 1), "float64": (0, 1)}


@pytest.fixture(params=RANGES)
def ramp(request):
    """Five channels that span the range of a type, with that range."""
    low, top = RANGES[request.param]
    values = np.random.default_rng(1).permutation(np.linspace(low, top, 31 * 37 * 5)).reshape(31, 37, 5)
    return values.astype(request.param), low, top


FORMULAS = [
    (
        "brightness_contrast",
        {"brightness_shift": -0.1, "contrast_factor": 1.3},
        lambda v, low, top: 1.3 * v - 0.1 * top,
    ),
    ("brightness_contrast", {"contrast_factor": 2, "contrast_center": 0.5}, lambda v, low, top: 2 * v - top / 2),
    (
        "brightness_contrast",
        {"brightness_shift": [0.2, -1, 0, 1, 3e-3], "contrast_factor": 0.7, "brightness_by": "mean"},
        lambda v, low, top: 0.7 * v + np.array([0.2, -1, 0, 1, 3e-3]) * v.mean(),
    ),
    (
        "channel_shift",
        {"shift": [0.1, 0, -0.2, 1, 0.3]},
        lambda v, low, top: v + np.array([0.1, 0, -0.2, 1, 0.3]) * top,
    ),
    ("gamma", {"gamma": 0.45}, lambda v, low, top: np.where(v > 0, top * abs(v / top) ** 0.45, v)),
    ("gamma", {"gamma": 3, "gain": 1.5}, lambda v, low, top: 1.5 * np.where(v > 0, top * (v / top) ** 3, v)),
    ("invert", {}, lambda v, low, top: top + low - v),
    ("solarize", {"threshold": 0.3}, lambda v, low, top: np.where(v >= 0.3 * top, top + low - v, v)),
]


@pytest.mark.parametrize(("op", "arguments", "formula"), FORMULAS)
def test_formula_at_every_depth(step, ramp, op, arguments, formula):
    image, low, top = ramp
    out = step(op, image, **arguments)
    assert out.dtype == image.dtype
    assert_allclose(out, np.clip(formula(image.astype(float), low, top), low, top), 0, 2e-6 if top == 1 else 0.55)


@pytest.mark.parametrize("by_max", [True, False])
@pytest.mark.parametrize(("brightness", "contrast"), [(0.2, 0.3), (-0.15, -0.4)])
def test_brightness_contrast_matches_albumentations(step, scene, albumentations, by_max, brightness, contrast):
    theirs = albumentations.RandomBrightnessContrast((brightness,) * 2, (contrast,) * 2, by_max, by_max, p=1)
    mode = {"keep_in_range": True} if by_max else {"brightness_by": "mean"}
    ours = step("brightness_contrast", scene, brightness_shift=brightness, contrast_factor=1 + contrast, **mode)
    assert_allclose(ours, theirs(image=scene)["image"].astype(int), 0, 1)


def test_gamma_matches_torchvision(step, scene, torchvision):
    assert_allclose(step("gamma", scene, gamma=1.7, gain=1.2), torchvision("adjust_gamma", scene, 1.7, 1.2) + 0.0, 0, 1)


def test_solarize_turns_exactly_at_each_level(step):
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for level in range(0, 256, 5):
        expected = ImageOps.solarize(Image.fromarray(levels), level)
        assert_array_equal(step("solarize", levels, threshold=level / 255), expected)
        assert_array_equal(step("solarize", levels, threshold=level, units="value"), expected)


@pytest.mark.parametrize("bits", range(1, 9))
def test_posterize_matches_pillow(step, scene, bits):
    assert_array_equal(step("posterize", scene, bits=bits), ImageOps.posterize(Image.fromarray(scene), bits))


def test_posterize_counts_bits_from_full_scale(step, torchvision):
    twelve = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    assert_array_equal(step("posterize", twelve, bits=3, config={"input": {"max_value": 4095}}), twelve & 0xE00)
    signed = np.arange(-32768, 32768, 16).astype(np.int16).reshape(64, 64)
    assert_array_equal(step("posterize", signed, bits=4), signed & -4096)
    floats = np.linspace(0, 1, 4096, dtype=np.float32).reshape(64, 64, 1)
    assert_array_equal(step("posterize", floats, bits=3), torchvision("posterize", floats, 3))


def test_to_float_makes_full_scale_one(step, ramp):
    image, low, top = ramp
    assert_allclose(step("to_float", image), image / top, 2e-7)
    assert step("to_float", image, dtype="float16").dtype == np.float16
    plan = augcfg.compile({"steps": [{"op": "to_float"}, {"op": "invert"}]}, backend=step.backend)
    assert_allclose(plan(image=image)["image"], 1 + low / top - image / top, 0, 1e-6)


def test_a_threshold_sees_rounded_values_when_fused(step):
    steps = [{"op": "channel_shift", "shift": 0.7, "units": "value"}, {"op": "posterize", "bits": 4}]
    plan = augcfg.compile({"steps": steps}, backend=step.backend)
    assert plan(image=np.full((2, 2), 15, np.uint8))["image"][0, 0] == 16


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"op": "channel_shift", "shift": 20}], "units: value"),
        ([{"op": "gamma", "gamma": 0}], "over 0"),
        ([{"op": "brightness_contrast", "brightness_by": "mean", "keep_in_range": True}], "cannot be combined"),
        ([{"op": "normalize", "mean": 0, "std": 1}, {"op": "invert"}], "full scale"),
    ],
)
def test_refused(steps, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        augcfg.load({"steps": steps})
