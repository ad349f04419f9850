"""`mask_dropout`, against SciPy's connected components."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from scipy import ndimage

import augcfg
from augcfg._ir.label_runs import Runs
from tests import support
from tests.support import DTYPES, noise

DROP = {"op": "mask_dropout"}
MASK = np.zeros((8, 12), np.uint8)
MASK[0, 0] = MASK[1, 1] = MASK[6, 2:5] = 1
MASK[1, 2], MASK[3:7, 7:11] = 2, 3
IMAGE = noise(8, 12, 3) | 1


def regions(mask):
    found = (ndimage.label(mask == label, np.ones((3,) * mask.ndim)) for label in np.unique(mask[mask != 0]))
    return {frozenset(np.flatnonzero(numbers == i + 1)) for numbers, count in found for i in range(count)}


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(arrays(np.int8, array_shapes(min_dims=3, max_dims=4, max_side=6), elements=st.integers(0, 2), fill=st.nothing()))
def test_regions_are_scipys(mask):
    runs, found = Runs.of(mask, ()), set()
    owners = runs.regions()
    for owner in np.unique(owners):
        (window, pixels), whole = runs.painted(owners == owner), np.zeros(mask.shape, bool)
        whole[:, *map(slice, window.low, window.high)] = pixels
        found.add(frozenset(np.flatnonzero(whole)))
    assert found == regions(mask)


def test_long_winding_regions_are_scipys():
    mask = noise(1, 90, 110) > 150
    assert len(np.unique(Runs.of(mask, ()).regions())) == len(regions(mask))


def test_each_region_is_as_likely():
    compiled = support.plan(DROP)
    seen = Counter(
        frozenset(np.flatnonzero(compiled(image=IMAGE, mask=MASK, index=index)["mask"] != MASK)) for index in range(200)
    )
    assert seen.keys() == regions(MASK)
    assert min(seen.values()) > 30


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("target", ["image", "video", "volume"])
def test_the_same_pixels_are_filled_in_the_image_and_the_mask(plan, target, dtype):
    mask = MASK if target == "image" else np.stack([MASK, np.roll(MASK, 1, 1)])
    image = noise(*mask.shape, 3, dtype=dtype)
    out = plan({"op": "flip"}, DROP | {"fill_values": [1, 0, 1], "mask_fill": 9}, {"op": "flip"})(
        **{target: image}, mask=mask, index=1
    )
    dropped = out["mask"] == 9
    assert frozenset(np.flatnonzero(dropped)) in regions(mask)
    assert_array_equal(out["mask"], np.where(dropped, 9, mask))
    assert_array_equal(out[target], np.where(dropped[..., None], np.array([1, 0, 1], dtype), image), strict=True)


def test_64_bit_labels_are_told_apart_and_kept_exactly(plan):
    mask = np.where(MASK, MASK.astype(np.int64) + 2**60, 0)
    out = plan(DROP | {"objects": "classes", "ignore_values": [2**60 + 2, 2**60 + 3]})(image=IMAGE, mask=mask)
    assert_array_equal(out["mask"], mask * (MASK != 1), strict=True)


def test_labels_counts_and_ignored_values():
    def left(index=0, **arguments):
        return support.plan(DROP | arguments)(image=IMAGE, mask=MASK, index=index)["mask"]

    assert_array_equal(left(objects="classes", ignore_values=[2, 3, 1000]), MASK * (MASK != 1))
    assert_array_equal(left(count=0), MASK)
    assert not left(count=9).any()
    assert {len(regions(left(index, count={"uniform": [2, 3]}))) for index in range(12)} == {1, 2}


def test_padding_is_no_object_and_other_targets_take_their_fill():
    targets = {"mask": {"fill": 255}, "heat": {"kind": "heatmap", "fill": -1}, "right": {"kind": "image"}}
    compiled = support.plan({"op": "pad", "padding": 1, "fill_values": 5}, DROP | {"count": 9}, targets=targets)
    out = compiled(image=IMAGE, mask=MASK, heat=np.ones((8, 12), np.float32), right=IMAGE[..., 0])
    assert_array_equal(out["mask"], np.pad((MASK > 0) * 255, 1, constant_values=255))
    assert_array_equal(out["heat"][1:-1, 1:-1], np.where(MASK, -1, 1))
    assert_array_equal(out["right"], np.pad(IMAGE[..., 0] * (MASK == 0), 1, constant_values=5))


def test_boxes_shrink_or_go_and_keypoints_are_hidden():
    targets = {"faces": {"kind": "boxes"}, "label": {"kind": "class", "classes": 2}, "camera": {"kind": "matrix"}}
    compiled = support.plan(DROP | {"ignore_values": [1, 2]}, {"op": "pad", "padding": [1, 0]}, targets=targets)
    boxes = [[7, 3, 11, 7], [5, 3, 9, 7], [0.5, 0, 2, 2]]
    given = {"boxes": boxes, "labels": [1, 2, 3], "faces": boxes[:2], "keypoints": [[8, 4], [1, 1]], "label": 1}
    out = compiled(image=IMAGE, mask=MASK, camera=np.eye(3), **given)
    assert (out["boxes"].tolist(), list(out["labels"])) == ([[6, 3, 8, 7], [1.5, 0, 3, 2]], [2, 3])
    assert out["faces"].tolist() == [[6, 3, 8, 7]]
    assert out["keypoints_visible"].tolist() == [False, True]
    assert (out["label"].tolist(), out["camera"][0, 2]) == ([0, 1], 1)


def test_a_dropped_instance_leaves_every_target(plan):
    masks, boxes = np.uint8([1, 2, 3])[:, None, None] == MASK, [[0, 0, 5, 7], [2, 1, 3, 2], [7, 3, 11, 7]]
    compiled, seen = plan(DROP | {"objects": "instances"}), set()
    for index in range(12):
        out = compiled(image=IMAGE, masks=masks, boxes=boxes, labels=[0, 1, 2], index=index)
        (gone,) = {0, 1, 2} - set(out["labels"])
        assert_array_equal(out["masks"], np.delete(masks, gone, 0))
        assert_array_equal(out["boxes"], np.delete(boxes, gone, 0))
        assert_array_equal(out["image"], IMAGE * ~masks[gone, ..., None])
        seen.add(gone)
    assert seen == {0, 1, 2}


def test_batches_and_records_agree_with_single_calls(plan):
    compiled = plan({"op": "rotate90", "p": 0.5}, DROP)
    batch = compiled.batch(image=[IMAGE] * 9, mask=[MASK] * 9, index=range(9), stack=False)
    for index in range(9):
        out = compiled(image=IMAGE, mask=MASK, index=index, record=True)
        assert_array_equal(batch["image"][index], out["image"])
        assert_array_equal(compiled.replay(out["record"], image=IMAGE, mask=MASK)["image"], out["image"])
        assert compiled.invert(out["record"], mask=out["mask"])["mask"].shape == MASK.shape


def test_what_it_cannot_look_at_is_named():
    with pytest.warns(augcfg.InputWarning, match="drops nothing.*pass mask="):
        assert_array_equal(support.run(DROP, IMAGE), IMAGE)
    with pytest.raises(augcfg.InputError, match="one channel, but this has 3"):
        support.plan(DROP)(image=IMAGE, mask=IMAGE)
    with pytest.raises(augcfg.InputError, match="by their masks or polygons"):
        support.plan(DROP | {"objects": "instances"})(image=IMAGE, mask=MASK)
    with pytest.raises(augcfg.InputError, match="in a clip or a volume, boxes cannot follow it"):
        support.plan(DROP)(video=IMAGE[None], mask=MASK[None], boxes=[[[0, 0, 1, 1]]])
