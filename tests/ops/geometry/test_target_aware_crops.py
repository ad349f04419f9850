import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augcfg

EARLIER = {"op": "flip"}, {"op": "resize", "scale": 1.5}, {"op": "pad", "padding": 9, "mask_fill": 5}


def test_a_safe_crop_keeps_every_box_whole_as_it_stands(plan, random):
    crop, sizes = plan(*EARLIER, {"op": "box_safe_crop"}), set()
    for index in range(30):
        out = crop(image=random(40, 50), boxes=[[3.3, 20, 9.5, 30.1], [12, 5.5, 20, 8]], index=index)
        assert_allclose(out["boxes"][:, 2:] - out["boxes"][:, :2], [[9.3, 15.15], [12, 3.75]])
        sizes.add(out["image"].shape)
    assert len(sizes) > 20


def test_erosion_lets_a_safe_crop_cut_that_much_and_no_more(plan, random):
    crop = plan({"op": "box_safe_crop", "erosion_rate": 0.4})
    widths = [crop(image=random(10, 10), boxes=[[0, 0, 10, 10]], index=i)["boxes"][0, 2] for i in range(80)]
    assert set(widths) == {6, 7, 8, 9, 10}


def test_with_no_boxes_a_safe_crop_keeps_the_aspect_ratio(plan, random):
    crop = plan({"op": "box_safe_crop", "erosion_rate": 0.2})
    shapes = {crop(image=random(10, 20), boxes=[], index=i)["image"].shape for i in range(30)}
    assert shapes == {(8, 16), (9, 18), (10, 20)}


@pytest.mark.parametrize("name", ["mask", "masks"])
def test_a_mask_aware_crop_finds_the_label_as_it_stands(plan, random, name):
    mask = np.zeros((40, 50), np.uint8)
    mask[30:32, 6:8], mask[:20] = 1, 255
    crop = {"op": "mask_aware_crop", "size": [8, 8], "ignore_values": [255]}
    given, places = {"image": random(40, 50), name: mask if name == "mask" else [mask == 1]}, set()
    earlier = EARLIER if name == "mask" else EARLIER[:2]
    for index in range(20):
        fused, unfused = (plan(*earlier, crop, fuse=fuse)(**given, index=index)[name] for fuse in (True, False))
        assert_array_equal(fused, unfused)
        places.add(np.flatnonzero(fused == 1)[0])
    assert len(places) > 8


def test_with_an_empty_mask_every_position_is_possible(plan):
    image, crop = np.arange(9, dtype=np.uint8).reshape(3, 3), plan({"op": "mask_aware_crop", "size": [2, 2]})
    assert {crop(image=image, mask=image * 0, index=i)["image"][0, 0] for i in range(40)} == {0, 1, 3, 4}


def test_a_mask_aware_crop_works_on_volumes_and_channels(plan, random):
    mask = np.zeros((9, 9, 9, 2), bool)
    mask[7, 1, 4, 0] = mask[..., 1] = True
    crop = plan({"op": "mask_aware_crop", "size": [2, 2, 2], "ignore_channels": [1]})
    assert all(crop(volume=random(9, 9, 9), mask=mask, index=i)["mask"][..., 0].any() for i in range(10))


@pytest.mark.parametrize("step", [{"op": "box_safe_crop", "size": [8, 8]}, {"op": "mask_aware_crop", "size": [8, 8]}])
def test_a_record_needs_neither_boxes_nor_mask(plan, random, step):
    compiled, video = plan(step, targets={"other": {"kind": "image"}}), random(2, 30, 30)
    targets = {"mask": video > 250, "boxes": np.array([[[5, 5, 9, 9]], [[15, 15, 19, 19]]]), "other": video}
    out = compiled(video=video, record=True, **targets)
    assert_array_equal(out["other"], out["video"])
    record = json.loads(json.dumps(out["record"], allow_nan=False))
    assert_array_equal(compiled.replay(record, video=video)["video"], out["video"])


@pytest.mark.parametrize(
    ("preset", "size"),
    [
        ("segmentation_train", (512, 512)),
        ("detection_train", (640, 640)),
        ("detection_eval", (640, 640)),
        ("pose_train", (256, 192)),
    ],
)
def test_presets(random, preset, size):
    targets = {"mask": random(60, 45, high=4), "boxes": [[0, 0, 45, 60]], "keypoints": np.full((17, 3), [22, 30, 2])}
    out = augcfg.compile(preset, seed=0)(image=random(60, 45, 3), index=0, **targets)
    assert (out["image"].shape, out["image"].dtype, out["mask"].shape) == ((3, *size), np.float32, size)
    assert len(out["boxes"]) == 1
    assert out["keypoints_visible"].all()
