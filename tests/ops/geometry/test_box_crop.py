import json
import re

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import augcfg
from tests import support

CROP, BOX = {"op": "box_crop", "size": [32, 24]}, [30, 20, 70, 60]
POINTS = np.c_[np.random.default_rng(0).uniform([30, 20], [70, 60], (17, 2)), np.full(17, 2)]
FLAGS = {"keypoints": {"visibility_column": 2}}


def window(before, after, size=(24, 32)):
    """The centre, width, angle and mirroring of the window that took these points there."""
    matrix = np.linalg.lstsq(np.c_[after[:, :2], np.ones(len(after))], before[:, :2], rcond=None)[0]
    area = np.linalg.det(matrix[:2])
    angle = np.degrees(np.arctan2(-matrix[1, 0], matrix[1, 1]))
    return *(np.array([size[0] / 2, size[1] / 2, 1]) @ matrix), abs(area) ** 0.5 * size[0], angle, area < 0


def test_it_is_opencvs_warp_of_the_box_with_its_margin(plan, scene):
    out = plan(CROP)(image=scene, boxes=[BOX], keypoints=POINTS)
    assert_allclose(window(POINTS, out["keypoints"]), [50, 40, 50, 0, 0], atol=1e-6)
    step = 50 / 24
    matrix = np.array([[step, 0, 49.5 - 11.5 * step], [0, step, 39.5 - 15.5 * step]])
    support.assert_agree(out["image"], cv2.warpAffine(scene, matrix, (24, 32), flags=cv2.WARP_INVERSE_MAP | 1), 2)


def mmpose_window(random, size=(192, 256)):
    unit = stats.truncnorm.ppf(random.random(4), -1, 1)
    centre, sides = np.array([50.0, 40]), np.array([50.0, 50])
    if random.random() < 0.3:
        half = POINTS[:11, :2] if random.random() < 0.7 else POINTS[11:, :2]
        centre, sides = half.mean(0), np.ptp(half, axis=0) * 1.5
    centre = centre + unit[:2] * 0.16 * sides * (random.random() < 0.3)
    width = max(sides[0], sides[1] * size[0] / size[1]) * (1 + unit[2] / 2)
    return *centre, width, unit[3] * 80 * (random.random() < 0.6), random.random() < 0.5


def test_the_presets_windows_are_distributed_as_mmposes():
    overrides = ["steps.crop.size=[32,24]", "targets.keypoints.flip_pairs=[]"]
    preset, image = (
        augcfg.compile(augcfg.load("topdown_pose_train", overrides=overrides), seed=0),
        np.zeros((80, 100, 3)),
    )
    results = (preset(image=np.uint8(image), boxes=[BOX], keypoints=POINTS, index=index) for index in range(1500))
    ours, random = [window(POINTS, out["keypoints"]) for out in results], np.random.default_rng(0)
    theirs = [mmpose_window(random) for _ in range(1500)]
    assert stats.ks_2samp(np.round(ours, 3), np.round(theirs, 3), method="asymp").pvalue.min() > 0.001


def test_the_preset_is_one_warp_and_swaps_mirrored_points(scene):
    preset, mirrored = augcfg.compile("topdown_pose_train", seed=0), set()
    swapped = [0, *np.arange(1, 17).reshape(-1, 2)[:, ::-1].ravel()]
    for index in range(6):
        targets = {"image": scene, "boxes": [BOX], "keypoints": POINTS[None], "index": index}
        assert len(re.findall(r"stage \d", preset.explain(**targets))) == 1
        out = preset(record=True, **targets)
        assert (out["image"].shape, out["keypoints"].shape) == ((3, 256, 192), (1, 17, 3))
        mirrored.add(flips := "step mirror (flip)" in out["record"]["taken"])
        assert window(POINTS[swapped] if flips else POINTS, out["keypoints"][0])[-1] == flips
        back = preset.invert(json.loads(json.dumps(out["record"])), keypoints=out["keypoints"])["keypoints"]
        assert_allclose(back[0, :, :2], POINTS[:, :2])
    assert mirrored == {True, False}


@pytest.mark.parametrize(
    ("visible", "options", "shown"),
    [
        (range(17), {"upper_prob": 1}, range(11)),
        (range(2, 16), {"upper_prob": 0}, range(11, 16)),
        (range(13), {"upper_prob": 0}, range(11)),
        (range(10, 17), {"upper_prob": 1, "min_points": [7, 2, 3]}, range(11, 17)),
        (range(8), {}, None),
        (range(17), {"upper_body": [3], "lower_body": [], "min_points": [1, 1, 1]}, None),
    ],
)
def test_half_body_needs_enough_visible_points(scene, visible, options, shown):
    points = POINTS * np.c_[np.ones((17, 2)), np.isin(range(17), visible)]
    crop = support.plan(CROP | {"half_body_prob": 1} | options, targets=FLAGS)
    out = crop(image=scene, boxes=[BOX], keypoints=points)
    half = POINTS[shown or [0], :2]
    expected = [*half.mean(0), max(np.ptp(half, axis=0) * [1.5, 1.125])] if shown else [50, 40, 50]
    assert_allclose(window(POINTS, out["keypoints"])[:3], expected)


def test_which_box_is_taken(scene):
    boxes, people = [BOX, [35, 25, 75, 65]], np.stack([POINTS, POINTS + np.array([5, 5, 0])])

    def centre(step, index=0, **call):
        out = support.plan(step)(image=scene, keypoints=people, index=index, **call)
        return tuple(np.round(window(POINTS, out["keypoints"][0])[:2], 3))

    assert {centre(CROP, index, boxes=boxes) for index in range(12)} == {(50, 40), (55, 45)}
    half = CROP | {"instance": {"arg": "who"}, "half_body_prob": 1, "upper_prob": 1}
    assert_allclose(centre(half, boxes=boxes, args={"who": 1}), people[1, :11, :2].mean(0), atol=1e-3)
    assert centre(CROP) == (58.5, 45)


def test_a_clip_and_a_batch_equal_their_stills(plan, scene):
    crop, boxes = plan(CROP | {"max_angle": 40, "instance": 0}), [[[i, 20, 70, 60]] for i in range(16)]
    batch = crop.batch(image=[scene] * 16, boxes=boxes, index=range(16))["image"]
    assert_array_equal(batch, [crop(image=scene, boxes=boxes[i], index=i)["image"] for i in range(16)])
    assert_array_equal(crop(video=np.stack([scene] * 2), boxes=np.array(boxes[:2]), index=0)["video"][1], batch[0])


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({"boxes": [[5, 5, 5, 9]]}, "instance is 0, counted from 0, but 0 boxes"),
        ({"keypoints": POINTS}, "instance is 0"),
        ({"boxes": [BOX], "keypoints": POINTS[:5]}, "5 points, but upper_body and lower_body name point 16"),
    ],
)
def test_refusals(scene, targets, message):
    with pytest.raises(augcfg.InputError, match=message):
        support.plan(CROP | {"instance": 0, "half_body_prob": 0.01})(image=scene, **targets)
