import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import augcfg


def by_channel(function, image):
    return np.dstack([function(np.ascontiguousarray(image[..., c])) for c in range(image.shape[-1])]).astype(int)


@pytest.mark.parametrize("percent", [0, 1, 12])
def test_auto_contrast_matches_pillow(step, scene, percent):
    expected = np.array(ImageOps.autocontrast(Image.fromarray(scene), percent), int)
    assert_allclose(step("auto_contrast", scene, cutoff=percent / 100), expected, 0, 1)


@pytest.mark.parametrize("ignore", [None, 90])
@pytest.mark.parametrize(("ours", "theirs"), [("linear", "pil"), ("cdf", "cdf")])
def test_auto_contrast_matches_albumentations(step, scene, albumentations, ours, theirs, ignore):
    expected = albumentations.AutoContrast(ignore=ignore, method=theirs, p=1)(image=scene)["image"]
    assert_allclose(step("auto_contrast", scene, method=ours, ignore=ignore), expected + 0.0, 0, 1)


@pytest.mark.parametrize(("dtype", "low", "top"), [("uint16", 0, 65535), ("int16", -32768, 32767), ("float32", 0, 1)])
def test_auto_contrast_keeps_the_depth(step, dtype, low, top):
    image = (low + (top - low) * np.random.default_rng(0).uniform(0.2, 0.6, (30, 40, 5))).astype(dtype)
    shares = (image - image.min((0, 1)).astype(float)) / np.ptp(image.astype(float), (0, 1))
    assert_allclose(step("auto_contrast", image), low + shares * (top - low), 0, 5e-5 if top == 1 else 0.51)


def test_equalize_matches_opencv_and_pillow(step, scene):
    assert_allclose(step("equalize", scene), by_channel(cv2.equalizeHist, scene), 0, 1)
    assert_array_equal(step("equalize", scene, method="pillow"), ImageOps.equalize(Image.fromarray(scene)))


@pytest.mark.parametrize("method", ["opencv", "pillow"])
def test_equalize_means_the_same_at_any_depth(step, scene, method):
    expected = step("equalize", scene, method=method)
    assert_allclose(step("equalize", scene * np.uint16(257), method=method) / 257, expected, 0, 0.51)
    assert_allclose(step("equalize", scene / np.float32(255), method=method) * 255, expected, 0, 0.51)


def test_equalize_of_luma_matches_albumentations(step, scene, albumentations):
    expected = albumentations.Equalize(by_channels=False, p=1)(image=scene)["image"] + 0.0
    errors = abs(step("equalize", scene, per_channel=False) - expected)
    assert errors.mean() < 0.6
    assert np.quantile(errors, 0.99) <= 2  # It rounds chroma to 8 bits, and blue is 1.77 times that.


@pytest.mark.parametrize("op", ["auto_contrast", "equalize"])
def test_a_flat_image_is_left_alone(step, op):
    flat = np.full((20, 30, 3), 77, np.uint8)
    assert_array_equal(step(op, flat), flat)


@pytest.mark.parametrize("size", [(88, 112), (90, 117), (88, 117), (5, 3)])
@pytest.mark.parametrize(("limit", "tiles"), [(4, (8, 8)), (2.5, (2, 7)), (0, (1, 1)), (40, (4, 1))])
def test_clahe_matches_opencv(step, scene, size, limit, tiles):
    image = scene[: size[0], : size[1], :2]
    expected = by_channel(cv2.createCLAHE(limit, tiles[::-1]).apply, image)
    assert_allclose(step("clahe", image, clip_limit=limit, tiles=tiles), expected, 0, 1)


def test_clahe_at_16_bits(step, scene):
    deep = scene[..., 0] * np.uint16(257)
    expected = cv2.createCLAHE(3, (2, 2)).apply(deep) + 0.0
    assert_allclose(step("clahe", deep, clip_limit=3, tiles=[2, 2], bins=65536), expected, 0, 1)
    assert_allclose(step("clahe", deep) / 257, step("clahe", scene[..., 0]), 0, 0.51)


def test_clahe_of_colour_is_near_albumentations(step, scene, albumentations):
    expected = albumentations.CLAHE((3, 3), (3, 3), p=1)(image=scene)["image"] + 0.0
    errors = abs(step("clahe", scene, clip_limit=3, tiles=[3, 3]) - expected)
    assert errors.mean() < 1
    assert np.quantile(errors, 0.99) <= 3


@pytest.mark.parametrize("op", ["auto_contrast", "equalize", "clahe"])
def test_the_histogram_is_of_the_whole_input(step, scene, op):
    steps = [
        {"op": "flip"},
        {"op": op},
        {"op": "rotate90"},
        {"op": "crop", "crop": [20, 30], "crop_pos_x": 0, "crop_pos_y": 1},
    ]
    out = augcfg.compile({"steps": steps}, backend=step.backend)(image=scene)["image"]
    assert_allclose(out, np.rot90(step(op, scene[:, ::-1]))[-20:, :30] + 0.0, 0, 1)


@pytest.mark.parametrize("op", ["auto_contrast", "equalize", "clahe"])
def test_each_frame_has_its_own_histogram(step, scene, op):
    clip = np.stack([scene, scene // 3])
    out = augcfg.compile({"steps": [{"op": op}]}, backend=step.backend)(video=clip)["video"]
    assert_array_equal(out, [step(op, frame) for frame in clip])
