"""What a user's own operator sees of the targets, and its antialiased resize."""

import json
from typing import Literal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import augcfg
from augcfg.lowering import Move, Operator, Resize
from tests.support import assert_agree, noise

IMAGE = noise(20, 30, 3)
BOXES = np.array([[1, 1, 4, 4], [12, 4, 18, 10], [20, 10, 30, 20]], float)
POINTS = np.array([[[2, 2, 2], [3, 3, 2]], [[13, 5, 2], [9, 5, 2]], [[25, 15, 1], [26, 16, 0]]], float)
MASKS = noise(3, 20, 30) // 128
EARLIER = {"op": "crop", "crop": [20, 20], "crop_pos_x": 1}, {"op": "flip"}, {"op": "pad", "padding": [2, 0]}
TARGETS = {
    "boxes": {"output_format": "yolo"},
    "mask": {"fill": 9},
    "masks": {"fill": 7},
    "keypoints": {"visibility_column": 2, "flip_pairs": [[0, 1]]},
}


def own(lower):
    class Own(Operator):
        op: Literal["mylab.own"] = "mylab.own"

        def lower(self, draw, canvas):
            yield from lower(draw, canvas)

    augcfg.register(Own)
    return {"op": "mylab.own"}


def seen(plan, **targets):
    found = {}

    def look(view):
        names = "boxes", "labels", "keypoints", "masks", "mask", "foreground"
        return found.update({name: getattr(view, name)() for name in names}) or ()

    plan(*EARLIER, own(lambda draw, canvas: draw.observe("all", 1, look)), targets=TARGETS)(**targets)
    return found


def moved(pixels, fill):
    return np.pad(pixels[..., :9:-1], [(0, 0)] * (pixels.ndim - 1) + [(2, 2)], constant_values=fill)


def test_the_targets_are_seen_as_they_stand_and_in_step(plan):
    found = seen(plan, image=IMAGE, boxes=BOXES, labels=list("abc"), keypoints=POINTS, masks=MASKS, mask=MASKS[0])
    assert found["boxes"].tolist() == [[14, 4, 20, 10], [2, 10, 12, 20]]
    assert found["labels"] == ["b", "c"]
    assert found["keypoints"].tolist() == [[[23, 5, 0], [19, 5, 1]], [[6, 16, 0], [7, 15, 1]]]
    assert_array_equal(found["masks"], moved(MASKS[1:], 7), strict=True)
    assert_array_equal(found["mask"], moved(MASKS[:1], 9)[..., None], strict=True)
    assert_array_equal(found["foreground"], moved(MASKS[:1], 0)[..., None], strict=True)


def test_absent_and_empty_targets(plan):
    found = seen(plan, image=IMAGE, keypoints=POINTS[1])
    assert (found.pop("boxes").shape, found.pop("keypoints").shape) == ((0, 4), (1, 2, 3))
    assert set(found.values()) == {None}
    found = seen(plan, image=IMAGE, boxes=[], labels=[], masks=[], keypoints=np.empty((0, 2, 3)))
    assert (found["labels"], found["masks"].shape, found["keypoints"].shape) == ([], (0, 20, 24), (0, 2, 3))


@pytest.mark.parametrize("form", [np.array, list])
def test_a_clips_instances_come_frame_after_frame(plan, form):
    order = [[0, 1, 2], [2, 0, 1]]
    given = {"boxes": BOXES, "labels": np.arange(3), "keypoints": POINTS, "masks": MASKS}
    found = seen(plan, video=noise(2, 20, 30, 3), **{name: form(rows[order]) for name, rows in given.items()})
    assert found["labels"] == [1, 2, 2, 1]
    assert found["boxes"][:, 0].tolist() == [14, 2, 2, 14]
    assert found["keypoints"][:, 1, 0].tolist() == [19, 7, 7, 19]
    assert_array_equal(found["masks"], moved(MASKS[[1, 2, 2, 1]], 7))


def to_last_box(draw, canvas):
    if box := draw.observe("box", 4, lambda targets: targets.boxes()[-1]):
        yield Move.window([box[1], box[0]], [box[3] - box[1], box[2] - box[0]])


def test_what_was_seen_is_each_samples_own_and_is_replayed(plan):
    compiled = plan(own(to_last_box))
    boxes = [[[i, 2, i + 5, 8]] for i in range(20)]
    out = compiled.batch(image=[IMAGE] * 20, boxes=boxes)
    assert_array_equal(out["image"], [IMAGE[2:8, i : i + 5] for i in range(20)])
    record = json.loads(json.dumps(compiled(image=IMAGE, boxes=BOXES, record=True)["record"]))
    assert_array_equal(compiled.replay(record, image=IMAGE)["image"], IMAGE[10:, 20:])
    assert_array_equal(compiled(image=IMAGE)["image"], IMAGE)


@pytest.mark.parametrize("found", [None, 3, [1], [1, np.nan], ["a", "b"], np.ones((2, 2))])
def test_an_observation_that_no_record_could_hold_is_refused(plan, found):
    step = own(lambda draw, canvas: draw.observe("pair", 2, lambda targets: found))
    with pytest.raises(augcfg.InputError, match=r"mylab.own.*'pair' must return 2 finite numbers"):
        plan(step)(image=IMAGE, boxes=BOXES)


def test_a_resize_is_antialiased_and_the_targets_follow(plan):
    step = own(lambda draw, canvas: [Resize.between(canvas.size, [5, 6], "linear", antialias=True)])
    out = plan(step)(image=IMAGE, boxes=BOXES)
    assert_agree(out["image"], np.asarray(Image.fromarray(IMAGE).resize((6, 5), Image.Resampling.BILINEAR)))
    assert_allclose(out["boxes"], BOXES / [5, 4, 5, 4])


@pytest.mark.parametrize(
    ("resize", "message"),
    [
        (Resize.between([40, 30], [5, 6], "linear", True), "leaves its input"),
        (Resize([0, 6], [4, 5], [0, 0], "linear", True), "is empty"),
        (Resize([5, 6], [-1, 5], [9, 0], "linear", True), "is empty"),
        (Resize.between([20, 30], [5.5, 6], "linear", True), "whole pixels"),
        (Resize.between([20, 30], [5, 6], "area", True), "one of nearest"),
        (Resize.between([20], [5], "linear", True), "2 entries"),
        (Resize([5, 6], [np.array([1, 2]), 5], [0, 0], "linear", True), "frame to frame"),
    ],
)
def test_a_faulty_resize_is_refused(plan, resize, message):
    with pytest.raises(augcfg.InputError, match=message):
        plan(own(lambda draw, canvas: [resize]))(video=noise(2, 20, 30, 3))
