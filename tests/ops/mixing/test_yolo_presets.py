"""The YOLO presets' boxes and colours, against the recipes' formulas in NumPy."""

import colorsys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import augcfg

DRAWS = 500
IMAGE = np.broadcast_to(np.uint8([150, 100, 75]), (400, 640, 3))
BOXES = np.array([[40.0, 30, 200, 150], [300, 120, 600, 380], [500, 20, 530, 60]])


def boxes_of(preset, epoch):
    compiled, item = augcfg.compile(preset, seed=0), {"image": np.zeros((400, 640), np.uint8), "boxes": BOXES}
    return [compiled(**item, index=index, epoch=epoch, mix=[item] * 50)["boxes"] for index in range(DRAWS)]


def assert_alike(ours, theirs):
    described = [[(len(boxes), *boxes.sum(0).round(3)) for boxes in each] for each in (ours, theirs)]
    assert stats.ks_2samp(*described, method="asymp").pvalue.min() > 0.001


def areas(boxes):
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)


def at_least(boxes, side):
    return (boxes[:, 2:] - boxes[:, :2] >= side).all(1)


def mirrored(rng, boxes, width=640):
    return boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0] if rng.random() < 0.5 else boxes


def mosaic(rng):
    x, y = np.floor(640 * rng.uniform(0.5, 1.5, 2))
    corners = (x - 640, y - 400), (x, y - 400), (x - 640, y), (x, y)
    return np.concatenate([BOXES + np.tile(corner, 2) for corner in corners])


def yolo(rng, epoch):
    placed, side = (mosaic(rng), 1280) if epoch < 90 else (BOXES + np.tile([0, 120], 2), 640)
    scale, shift = rng.uniform(0.5, 1.5), np.tile(rng.uniform(-64, 64, 2), 2)
    boxes = ((placed.clip(0, side) - side / 2) * scale + 320 + shift).clip(0, 640)
    return mirrored(rng, boxes[at_least(boxes, 2) & (areas(boxes) >= 0.1 * areas(placed) * scale**2)])


def yolox(rng):
    placed = mosaic(rng).clip(0, 1280)
    angle, (across, down) = np.radians(rng.uniform(-10, 10)), np.tan(np.radians(rng.uniform(-2, 2, 2)))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = [[1, across], [down, 1]] @ turn * rng.uniform(0.1, 2)
    corners = placed[areas(placed) > 0][:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ linear.T + rng.uniform(-64, 64, 2)
    side = int(640 * rng.uniform(0.8, 1.6))
    partner = mirrored(rng, BOXES * side / 640, side) - np.tile(rng.integers(max(side - 640, 1), size=2), 2)
    boxes = np.concatenate([np.hstack([corners.min(1), corners.max(1)]), partner]).clip(0, 640)
    return mirrored(rng, boxes[at_least(boxes, 1)])


@pytest.mark.parametrize("epoch", [89, 90])
def test_yolos_boxes(epoch):
    rng = np.random.default_rng(0)
    assert_alike(boxes_of("yolo_train", epoch), [yolo(rng, epoch) for _ in range(DRAWS)])


def test_yoloxs_boxes():
    rng = np.random.default_rng(0)
    assert_alike(boxes_of("yolox_train", 284), [yolox(rng) for _ in range(DRAWS)])


def test_from_epoch_285_yolox_only_mirrors_and_pads():
    out = augcfg.compile("yolox_train", seed=0).batch(
        image=[IMAGE] * 8, boxes=[BOXES[:1]] * 8, index=range(8), epoch=285
    )
    assert {tuple(boxes[0]) for boxes in out["boxes"]} == {(40, 30, 200, 150), (440, 30, 600, 150)}
    assert_array_equal(out["image"][:, :, 400:], np.full((8, 3, 240, 640), 114, np.uint8), strict=True)


def colours_of(preset, geometry):
    """The hue in turns, and the saturation and value, of one pixel after the preset's colour steps."""
    config = {"extends": preset, "steps": dict.fromkeys(geometry), "input": {"max_value": 255}}
    pixels = np.broadcast_to(np.float32(IMAGE[0, 0]), (DRAWS, 1, 1, 3))
    out = augcfg.compile(config, seed=0).batch(image=pixels, index=range(DRAWS), epoch=300)["image"]
    return np.array([colorsys.rgb_to_hsv(*pixel) for pixel in out.reshape(-1, 3) / 255]).T


def assert_uniform(values, bound):
    assert_allclose([values.min(), values.max()], [-bound, bound], rtol=0.03)
    assert stats.kstest(values, "uniform", (-bound, 2 * bound)).pvalue > 0.001


def test_yolos_colours():
    hue, saturation, value = colours_of("yolo_train", ["fit", "frame", "warp"])
    assert_uniform(hue - 1 / 18, 0.015)
    assert_uniform(saturation / 0.5 - 1, 0.7)
    assert_uniform(value * 255 / 150 - 1, 0.4)


def test_yoloxs_colours():
    shifts = colours_of("yolox_train", ["fit", "frame"]) - [[1 / 18], [0.5], [150 / 255]]
    for each, bound in zip(shifts, (5 / 180, 30 / 255, 30 / 255), strict=True):
        changed = np.abs(each) > 1e-5
        assert changed.mean() == pytest.approx(0.5, abs=0.06)
        assert_uniform(each[changed], bound)
