"""Holes on the boxes, and on the connected regions of the mask."""

import numpy as np
import pytest

import augcfg

WHITE = np.full((40, 60), 255, np.uint8)
BOXES = [[2, 4, 22, 14], [30, 10, 58, 38]]
HALF = {"op": "constrained_dropout", "rel_height": [0.5, 0.5], "rel_width": [0.5, 0.5]}


def test_holes_lie_anywhere_inside_the_chosen_boxes_as_they_stand(plan):
    compiled = plan({"op": "flip"}, HALF | {"labels": ["cat"]})
    outs = [compiled(image=WHITE, boxes=BOXES, labels=np.array(["cat", "dog"]), index=i) for i in range(150)]
    holes, expected = np.array([out["image"] == 0 for out in outs]), np.zeros((40, 60), bool)
    expected[4:14, 38:58] = True
    assert set(holes.sum((1, 2))) == {5 * 10}
    np.testing.assert_array_equal(holes.any(0), expected)
    assert len(outs[0]["boxes"]) == 2


def test_each_region_that_scipy_finds_gets_a_hole_on_itself(plan):
    ndimage = pytest.importorskip("scipy.ndimage")
    coarse = np.random.default_rng(0).choice(4, (10, 15), p=[0.4, 0.2, 0.2, 0.2]).astype(np.uint8)
    mask, step = coarse.repeat(4, 0).repeat(4, 1), {"objects": "mask", "labels": [1, 3], "mask_fill": 9}
    out = plan(HALF | step)(image=WHITE, mask=mask, record=True)
    holes = np.reshape(out["record"]["draws"]["#0"]["observed"]["holes"], (-1, 2, 2)).astype(int)
    sides = holes[:, 1] - holes[:, 0]
    first, second = (ndimage.label(mask == label, np.ones((3, 3)))[0] for label in (1, 3))
    regions = np.where(second > 0, second + first.max(), first)
    hit = regions[*(holes[:, 0] + sides // 2).T]
    assert sorted(hit) == list(range(1, regions.max() + 1))
    np.testing.assert_array_equal(sides[:, 0], np.sqrt(np.bincount(regions.ravel())[hit]) // 2)
    np.testing.assert_array_equal(out["mask"], np.where(out["image"] == 0, 9, mask))


@pytest.mark.parametrize(
    ("objects", "targets", "remedy"),
    [
        ("boxes", {}, "pass boxes=$"),
        ("boxes", {"mask": WHITE}, "pass boxes=, or set `objects: mask`"),
        ("mask", {"boxes": BOXES}, "pass mask=, or set `objects: boxes`"),
    ],
)
def test_a_call_without_the_target_of_the_objects_is_warned_of_once(plan, objects, targets, remedy):
    compiled = plan(HALF | {"objects": objects})
    with pytest.warns(augcfg.InputWarning, match=rf"step 1 \(constrained_dropout\) makes no holes.*{remedy}") as caught:
        results = [compiled(image=WHITE, **targets)["image"] for _ in range(3)]
    assert len(caught) == 1
    np.testing.assert_array_equal(results, [WHITE] * 3)


@pytest.mark.filterwarnings("error::augcfg.InputWarning")
def test_with_no_objects_nothing_changes(plan):
    for step, targets in (
        ({}, {"polygons": []}),
        ({"labels": [1]}, {"boxes": []}),
        ({"objects": "mask"}, {"mask": WHITE * 0}),
    ):
        np.testing.assert_array_equal(plan(HALF | step)(image=WHITE, **targets)["image"], WHITE)


@pytest.mark.filterwarnings("error::augcfg.InputWarning")
def test_a_record_repeats_the_holes_without_the_boxes_and_is_not_trusted(plan):
    compiled = plan(HALF | {"holes": 2})
    out = compiled(image=WHITE, boxes=BOXES, record=True)
    np.testing.assert_array_equal(compiled.replay(out["record"], image=WHITE)["image"], out["image"])
    out["record"]["draws"]["#0"]["observed"] = {"count": [1], "holes": [1e9, 30, -1e9, -5]}
    np.testing.assert_array_equal(compiled.replay(out["record"], image=WHITE)["image"].any(0), np.arange(60) >= 30)


@pytest.mark.parametrize(
    ("step", "targets", "words"),
    [
        ({"labels": [1]}, {"image": WHITE, "boxes": BOXES}, "pass labels="),
        ({"labels": [1]}, {"image": WHITE, "boxes": BOXES, "labels": np.eye(2)}, "one number or name"),
        ({"holes": 3000}, {"image": WHITE, "boxes": BOXES}, "limit is 4096"),
        ({"objects": "mask"}, {"image": WHITE, "mask": np.dstack([WHITE] * 2)}, "2 channels"),
        ({"objects": "mask"}, {"video": WHITE[None], "mask": WHITE[None]}, "not on clips"),
        ({}, {"volume": WHITE[None]}, "not on volumes"),
    ],
)
def test_what_it_cannot_do_is_named(plan, step, targets, words):
    with pytest.raises(augcfg.InputError, match=words):
        plan(HALF | step)(**targets)


@pytest.mark.parametrize("labels", [[0], ["cat"]])
def test_labels_that_no_region_can_have_are_refused(labels):
    with pytest.raises(augcfg.ConfigError, match="integer labels other than 0"):
        augcfg.load({"steps": [HALF | {"objects": "mask", "labels": labels}]})
