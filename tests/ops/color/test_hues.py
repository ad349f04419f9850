import colorsys
from collections import Counter

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import augcfg

BGR = {"input": {"color": "bgr"}}
SHIFT = {"hue_degrees": -50, "saturation_shift": 0.2, "value_shift": -0.1}


def shifted(pixel):
    h, s, v = colorsys.rgb_to_hsv(*pixel)
    return colorsys.hsv_to_rgb((h - 50 / 360) % 1, min(s + 0.2, 1) if s else 0, max(v - 0.1, 0))


@pytest.mark.parametrize(("dtype", "top"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
def test_hsv_shift_matches_colorsys(step, scene, dtype, top):
    part = scene[:24, :40] / 255
    out = step("hsv_shift", (part * top + (top > 1) / 2).astype(dtype), **SHIFT)
    assert_allclose(out, np.apply_along_axis(shifted, -1, part) * top, 0, 1e-5 if top == 1 else 0.6)


def test_hsv_shift_is_near_albumentations(step, scene, albumentations):
    theirs = albumentations.HueSaturationValue((10, 10), (30, 30), (-20, -20), p=1)(image=scene)["image"]
    ours = step("hsv_shift", scene, hue_degrees=20, saturation_shift=30 / 255, value_shift=-20 / 255)
    assert_allclose(ours, theirs + 0.0, 0, 5)
    assert abs(ours - (theirs + 0.0)).mean() < 0.8


def test_no_hsv_shift_keeps_signed_values(step, scene):
    signed = scene.astype(np.int16) * 100 - 12000
    assert_array_equal(step("hsv_shift", signed), signed)


MIXERS = [
    ("hsv_shift", SHIFT),
    ("grayscale", {}),
    ("grayscale", {"method": "midrange"}),
    ("grayscale", {"method": "lightness"}),
    ("clahe", {}),
    ("equalize", {"per_channel": False}),
]


@pytest.mark.parametrize(("op", "arguments"), MIXERS)
def test_bgr_and_alpha_give_the_same_colours(step, scene, op, arguments):
    expected = step(op, scene, **arguments).astype(int)
    assert_allclose(step(op, scene[..., ::-1], config=BGR, **arguments)[..., ::-1], expected, 0, 1)
    rgba = np.dstack([scene, 255 - scene[..., 0]])
    out = step(op, rgba, **arguments)
    assert_allclose(out[..., :3], expected, 0, 1)
    assert_array_equal(out[..., 3], rgba[..., 3])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("luma", "weighted_average"),
        ("mean", "average"),
        ("max", "max"),
        ("midrange", "desaturation"),
        ("lightness", "from_lab"),
    ],
)
def test_grayscale_matches_albumentations(step, scene, albumentations, ours, theirs):
    expected = albumentations.ToGray(method=theirs, p=1)(image=scene)["image"]
    assert_allclose(step("grayscale", scene, method=ours), expected + 0.0, 0, 1)


def test_grayscale_of_many_channels_and_of_one(step, scene):
    bands = np.dstack([scene, scene[::-1]]).astype(np.float32) / 255
    assert_allclose(step("grayscale", bands, channels=1), bands.mean(-1, keepdims=True), 1e-6)
    assert_array_equal(step("grayscale", scene[..., 0], channels=3), scene[..., [0, 0, 0]])
    assert step("grayscale", np.full((2, 2, 3), 65535, np.uint16)).min() == 65535


def test_convert_color_matches_opencv_and_pillow(step, scene):
    assert_array_equal(step("convert_color", scene, to="bgr"), scene[..., ::-1])
    assert_array_equal(step("convert_color", scene, to="rgb", config=BGR), scene[..., ::-1])
    assert_allclose(
        step("convert_color", scene, to="gray")[..., 0], cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY) + 0.0, 0, 1
    )
    for space, mode in (("ycbcr", "YCbCr"), ("hsv", "HSV")):
        assert_allclose(
            step("convert_color", scene, to=space), np.array(Image.fromarray(scene).convert(mode), int), 0, 1
        )
    lab = cv2.cvtColor(scene / np.float32(255), cv2.COLOR_RGB2Lab) * [2.55, 1, 1] + [0, 128, 128]
    assert_allclose(step("convert_color", scene, to="lab"), lab, 0, 1)


@pytest.mark.parametrize("space", ["bgr", "ycbcr", "hsv", "lab"])
def test_convert_color_goes_there_and_back(step, scene, space):
    image = scene / np.float32(255)
    there = step("convert_color", image, to=space)
    assert_allclose(step("convert_color", there, source=space, to="rgb"), image, 0, 2e-5)


def test_later_steps_know_the_converted_order(step, scene):
    plan = augcfg.compile({"steps": [{"op": "convert_color", "to": "bgr"}, {"op": "grayscale"}]}, backend=step.backend)
    assert_allclose(plan(image=scene)["image"], step("grayscale", scene) + 0.0, 0, 1)


def test_every_channel_order_is_equally_likely(step):
    plan = augcfg.compile({"seed": 0, "steps": [{"op": "channel_shuffle"}]}, backend=step.backend)
    images = np.tile(np.uint8([0, 1, 2]), (600, 1, 1, 1))
    orders = Counter(map(tuple, plan.batch(image=images, index=range(600))["image"][:, 0, 0]))
    assert all(sorted(order) == [0, 1, 2] for order in orders)
    assert_allclose(list(orders.values()), [100] * 6, 0, 30)


def test_channel_dropout_fills_that_many_channels(step):
    image = np.ones((2, 3, 6), np.uint16)
    dropped = np.array([step("channel_dropout", image, count=2, fill_values=9, index=i)[1, 1] for i in range(30)])
    assert_array_equal(np.sort(dropped), [[1, 1, 1, 1, 9, 9]] * 30)
    assert (dropped == 9).any(0).all()


@pytest.mark.parametrize(
    ("op", "channels", "arguments", "message"),
    [
        ("hsv_shift", 5, {}, "3 or 4 channels, or 1, but the image has 5"),
        ("convert_color", 2, {"to": "lab"}, "has 2"),
        ("convert_color", 3, {"source": "gray", "to": "rgb"}, "source is gray"),
        ("channel_shuffle", 3, {"order": [0, 1, 3]}, "channel 3"),
        ("channel_dropout", 3, {"count": 3}, "at least one"),
        ("channel_dropout", 1, {}, "one channel"),
    ],
)
def test_wrong_channel_counts_are_named(step, op, channels, arguments, message):
    with pytest.raises(augcfg.InputError, match=f"{op}.*{message}"):
        step(op, np.zeros((4, 4, channels), np.uint8), **arguments)


GAINS = {"hue_degrees": -50, "saturation_factor": 2.5, "value_factor": 1.4}


def gained(pixel):
    h, s, v = colorsys.rgb_to_hsv(*pixel)
    return colorsys.hsv_to_rgb((h - 50 / 360) % 1, min(s * 2.5, 1), min(v * 1.4, 1))


@pytest.mark.parametrize(("dtype", "top"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
def test_hsv_gain_matches_colorsys(step, noise, dtype, top):
    part = noise(24, 40, 3) / 255
    part[0, :4] = [0, 0, 0], [1, 1, 1], [0.4, 0.4, 0.4], [1, 0, 0]
    image, expected = (part * top + (top > 1) / 2).astype(dtype), np.apply_along_axis(gained, -1, part) * top
    assert_allclose(step("hsv_gain", image, **GAINS), expected, 0, 1e-5 if top == 1 else 0.6)
    assert_allclose(step("hsv_gain", image[..., ::-1], config=BGR, **GAINS)[..., ::-1], expected, 0, top / 400)


def test_hsv_gain_is_near_tables_on_opencvs_hsv(step, scene):
    h, s, v = np.moveaxis(cv2.cvtColor(scene, cv2.COLOR_RGB2HSV).astype(float), -1, 0)
    hsv = np.stack([(h + 2) % 180, s * 1.5, v * 1.2], -1).clip(0, 255).round().astype(np.uint8)
    ours = step("hsv_gain", scene, hue_degrees=4, saturation_factor=1.5, value_factor=1.2)
    assert np.abs(ours - cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).astype(float)).mean() < 0.6


def test_hsv_gain_on_grey_alpha_a_range_and_values_that_are_not_finite(step, scene):
    assert step("hsv_gain", np.uint8([[100, 200]]), **GAINS).tolist() == [[140, 255]]
    assert_array_equal(step("hsv_gain", np.dstack([scene, scene[..., 0]]), **GAINS)[..., 3], scene[..., 0])
    signed = step("hsv_gain", scene / 127.5 - 1, config={"input": {"min_value": -1}}, **GAINS)
    assert_allclose(signed, step("hsv_gain", scene / 255, **GAINS) * 2 - 1, atol=1e-5)
    odd = np.float32([[[np.nan, 0.2, 0.3], [np.inf, 0.2, 0.3]]])
    assert_allclose(step("hsv_gain", odd, **GAINS), [[[np.nan, 0.2, 0.3], [1, 0.2, 0.3]]])
