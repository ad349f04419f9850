"""Each transform, saved by Albumentations, imported, and run beside the original."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from augcfg._importer.groups import CONVERTERS
from tests.importer.measures import assert_alike, picture, summary

A = pytest.importorskip("albumentations")


def fixed(value):
    return value, value


# Each with the levels that a value may differ by. OpenCV's warps place samples to a 32nd of a pixel.
FIXED = [
    (0, A.HorizontalFlip(p=1)),
    (0, A.VerticalFlip(p=1)),
    (0, A.TimeReverse(p=1)),
    (0, A.Transpose(p=1)),
    (0, A.NoOp()),
    (0, A.CenterCrop(21, 33)),
    (0, A.CenterCrop(55, 33, pad_if_needed=True, fill=9)),
    (0, A.Crop(3, 5, 40, 30)),
    (0, A.Crop(3, 5, 75, 59, pad_if_needed=True, border_mode=1)),
    (0, A.Pad((1, 2, 3, 4), fill=(1, 2, 3))),
    (0, A.Pad((5, 2), border_mode=3)),
    (0, A.PadIfNeeded(61, 77, border_mode=4)),
    (0, A.PadIfNeeded(None, None, 20, 30, position="top_right", border_mode=2)),
    (1, A.Resize(21, 90)),
    (6, A.Resize(70, 90, interpolation=2)),
    (1, A.LongestMaxSize(46)),
    (1, A.LongestMaxSize(max_size_hw=(30, 70))),
    (1, A.LongestMaxSize(max_size_hw=(30, None))),
    (1, A.SmallestMaxSize(max_size_hw=(None, 90))),
    (1, A.SmallestMaxSize(max_size_hw=(30, 55))),
    (1, A.SmallestMaxSize(max_size_hw=(60, 55))),
    (0, A.CropAndPad((1, -2, 3, -4), keep_size=False, fill=9)),
    (0, A.CropAndPad((0, 30, 5, -50), keep_size=False, border_mode=3)),
    (0, A.CropAndPad(percent=-0.107, keep_size=False)),
    (1, A.CropAndPad(percent=(0.1, -0.2, 0.3, -0.4), border_mode=4)),
    (1, A.SmallestMaxSize(35)),
    (1, A.SmallestMaxSize(max_size_hw=(35, 35))),
    (1, A.RandomScale(fixed(-0.3), p=1)),
    (4, A.Rotate(fixed(25), fill=90, p=1)),
    (2, A.ShiftScaleRotate(fixed(0.125), fixed(0.3), fixed(-20), border_mode=4, p=1)),
    (2, A.Affine({"x": 1.2, "y": 0.8}, None, {"x": 5, "y": -3}, 30, {"x": 15, "y": -8}, border_mode=1, p=1)),
    (1, A.RandomBrightnessContrast(fixed(0.1), fixed(-0.3), p=1)),
    (1, A.RandomBrightnessContrast(fixed(0.3), fixed(0.2), brightness_by_max=False, p=1)),
    (1, A.RandomBrightnessContrast(fixed(0.2), fixed(0.4), ensure_safe_range=True, p=1)),
    (2, A.ColorJitter(fixed(1), fixed(1.4), fixed(1), fixed(0), p=1)),
    (7, A.ColorJitter(fixed(1), fixed(1), fixed(1), fixed(0.2), p=1)),
    (7, A.HueSaturationValue(fixed(20), fixed(-30), fixed(10), p=1)),
    (1, A.RGBShift(fixed(20), fixed(-10), fixed(0.2), p=1)),
    (1, A.RandomGamma(fixed(160), p=1)),
    (0, A.Equalize(p=1)),
    (1, A.AutoContrast(p=1)),
    (0, A.Solarize(fixed(0.4), p=1)),
    (0, A.Posterize(3, p=1)),
    (0, A.Posterize([(2, 2), (4, 4), (6, 6)], p=1)),
    (0, A.InvertImg(p=1)),
    (1, A.ToGray(p=1)),
    (1, A.ToGray(method="desaturation", p=1)),
    (0, A.ToRGB()),
    (1, A.ToSepia(p=1)),
    (1, A.Blur(fixed(5), p=1)),
    (0, A.MedianBlur(fixed(5), p=1)),
    (1, A.GaussianBlur(sigma_limit=fixed(1.7), p=1)),
    (1, A.GaussianBlur(fixed(5), fixed(3), p=1)),
    (1, A.MotionBlur(fixed(9), False, fixed(30), fixed(0.5), p=1)),
    (1, A.Defocus(fixed(4), fixed(0.3), p=1)),
    (1, A.Sharpen(fixed(0.4), fixed(0.8), p=1)),
    (1, A.Emboss(fixed(0.4), fixed(0.6), p=1)),
    (1, A.UnsharpMask(fixed(7), fixed(2), fixed(0.8), 4, p=1)),
    (1, A.Downscale(fixed(0.5), {"downscale": 1, "upscale": 1}, p=1)),
    (0, A.GridDropout(holes_number_xy=(4, 2), random_offset=False, shift_xy=(3, 1), fill=7, p=1)),
    (1e-5, A.Normalize()),
    (1e-4, A.Normalize(0.5, 2, max_pixel_value=1)),
    (1e-6, A.ToFloat()),
    (1e-6, A.ToFloat(100)),
]


def marks():
    return [A.InvertImg(p=0.6), A.VerticalFlip(p=0.2), A.Transpose(p=0.4)]


RANDOM = [
    A.HorizontalFlip(p=0.2),
    A.RandomRotate90(),
    A.D4(),
    A.SquareSymmetry(p=0.5),
    A.LongestMaxSize([30, 50, 70]),
    A.RandomScale(0.5),
    A.RandomCrop(20, 30),
    A.RandomCrop(60, 30, pad_if_needed=True, pad_position="random", p=0.8),
    A.RandomCropFromBorders(0.3, 0.1, 0.2, 0.4),
    A.RandomResizedCrop((24, 32), (0.2, 0.9)),
    A.RandomSizedCrop((20, 44), (24, 32), 1.3),
    A.RandomSizedBBoxSafeCrop(24, 32, 0.2),
    A.BBoxSafeRandomCrop(),
    A.AtLeastOneBBoxRandomCrop(20, 24),
    A.AtLeastOneBBoxRandomCrop(8, 10, 0.8),
    A.CropAndPad((-6, 2), keep_size=False, fill=(20, 250)),
    A.CropAndPad((-9, 9), keep_size=False, sample_independently=False, fill=(0, 100, 255)),
    A.CropAndPad(percent=((0, 0.3), (-0.3, 0), (0.1, 0.1), (-0.1, 0.2))),
    A.CropNonEmptyMaskIfExists(20, 24, ignore_values=[2]),
    A.PadIfNeeded(70, 90, position="random"),
    A.Rotate((-10, 60), p=0.8),
    A.Rotate((-100, 60), crop_border=True, p=1),
    A.SafeRotate((10, 60), p=1),
    A.ShiftScaleRotate(0.2, 0.5, 20, p=1),
    A.Affine((0.5, 1.5), (-0.1, 0.3), None, (-20, 20), (-20, 5), p=1),
    A.Affine((0.4, 1.2), keep_ratio=True, p=1),
    A.Affine((0.3, 1.1), balanced_scale=True, p=1),
    A.Affine((0.8, 1.3), rotate=(10, 40), fit_output=True, border_mode=1, p=1),
    A.Perspective((0.05, 0.15), p=1),
    A.Perspective(keep_size=False, p=1),
    A.Perspective(fit_output=True, p=1),
    A.ElasticTransform(60, 3, border_mode=4, p=1),
    A.ElasticTransform(40, 4, approximate=True, noise_distribution="uniform", border_mode=4, p=1),
    A.GridDistortion(4, border_mode=4, p=1),
    A.OpticalDistortion(0.6, border_mode=4, p=1),
    A.OpticalDistortion(0.3, mode="fisheye", border_mode=4, p=1),
    A.RandomBrightnessContrast(),
    A.ColorJitter(0.3, 0.3, 0.3, 0.1, p=1),
    A.HueSaturationValue(p=1),
    A.RGBShift(40, 10, 20, p=1),
    A.RandomGamma((50, 200)),
    A.CLAHE(tile_grid_size=(2, 4), p=1),
    A.Equalize(mode="pil"),
    A.Solarize((0.3, 0.9), p=1),
    A.Posterize((2, 6), p=1),
    A.ChannelShuffle(),
    A.ChannelDropout((1, 2), 30, p=1),
    A.Blur((3, 15), p=1),
    A.MedianBlur((3, 9), p=1),
    A.GaussianBlur((3, 9), (1, 6), p=1),
    A.MotionBlur((5, 15), p=1),
    A.Defocus((1, 6), p=1),
    A.Sharpen(p=1),
    A.Emboss(p=1),
    A.UnsharpMask(p=1),
    A.GaussNoise((0.02, 0.1), (-0.05, 0.1), p=1),
    A.SaltAndPepper(p=1),
    A.ShotNoise((0.005, 0.02), p=1),
    A.MultiplicativeNoise((0.5, 1.2), p=1),
    A.MultiplicativeNoise((0.8, 1.2), per_channel=True, elementwise=True, p=1),
    A.CoarseDropout((1, 5), p=1),
    A.CoarseDropout((1, 3), (4, 20), (8, 12), "random_uniform", p=1),
    A.Erasing((0.02, 0.1), (0.5, 2), p=1),
    A.GridDropout(unit_size_range=(8, 17), p=1),
    A.PixelDropout(0.1, drop_value=255, p=1),
    A.PixelDropout(0.3, drop_value=None, p=1),
    A.XYMasking((1, 3), (1, 2), (2, 8), (3, 6), p=1),
    A.TimeMasking(20, p=1),
    A.FrequencyMasking(20, p=1),
    A.Downscale((0.3, 0.8), {"downscale": 3, "upscale": 2}, p=1),
    A.ImageCompression(quality_range=(30, 90), p=1),
    A.OneOf(marks(), p=0.8),
    A.OneOf([A.Sequential(marks(), p=0.1), A.SomeOf(marks(), 2, p=0.3), A.NoOp(p=0.1)], p=1),
    A.OneOrOther(A.InvertImg(p=0.1), A.Transpose(p=0.1), p=0.2),
    A.SomeOf(marks(), 2, p=0.9),
    A.SomeOf(marks(), 1),
    A.SomeOf([A.InvertImg(p=1), A.VerticalFlip(p=0.5)], 3, replace=True),
    A.RandomOrder([A.VerticalFlip(p=1), A.Transpose(p=1)], 2),
    A.Sequential(marks(), p=0.3),
    A.Compose(marks(), p=0.6),
]


def title(value):
    return type(value).__name__


@pytest.mark.parametrize(("levels", "transform"), FIXED, ids=[title(transform) for _, transform in FIXED])
def test_fixed_values_give_the_same_pixels(levels, transform, compiled):
    pipeline, image = A.Compose([transform]), picture()
    ours, theirs = compiled(pipeline, "yaml")(image=image)["image"], pipeline(image=image)["image"]
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=levels)


@pytest.mark.parametrize("transform", RANDOM, ids=title)
def test_random_values_give_the_same_distribution(transform, imported, compiled):
    ours, theirs, boxes = {}, {}, None
    if "BBox" in title(transform):
        boxes, theirs["bboxes"] = A.BboxParams("pascal_voc"), np.array([[20.0, 10, 34, 22], [30, 18, 44, 30]])
        ours["boxes"] = theirs["bboxes"]
    if "IfExists" in title(transform):
        ours["mask"] = theirs["mask"] = np.zeros((48, 64), np.uint8)
        ours["mask"][30:40, 45:60], ours["mask"][:9, :9] = 1, 2
    pipeline = A.Compose([transform], boxes)
    # Its `seed` would give every transform the same numbers.
    pipeline.set_random_state(np.random.default_rng(0), random.Random(0))
    plan, approximate = compiled(pipeline), "  # " in imported(pipeline)
    assert_alike(
        summary(lambda image, index: plan(image=image, index=index, **ours)["image"]),
        summary(lambda image, index: pipeline(image=image, **theirs)["image"]),
        slack=3 if approximate else 1,
    )


def test_every_converter_of_the_current_release_is_compared():
    sources = [path.read_text() for path in Path(__file__).parent.glob("test_*.py") if path.stem != "test_count"]
    compared = set(re.findall(r"\bA\.(\w+)", "".join(sources)))
    assert {name for name in CONVERTERS if hasattr(A, name)} <= compared
