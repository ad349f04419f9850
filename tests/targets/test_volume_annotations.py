"""Landmarks and boxes in a volume."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

import augcfg
from tests.support import plan

SIZE = 20, 24, 28
BLANK = np.zeros(SIZE, np.float32)
STEPS = [
    {"op": "flip", "axis": "depth"},
    {"op": "rotate90"},
    {"op": "resize", "size": [24, 22, 30]},
    {"op": "random_crop", "size": [16, 20, 20], "out_of_bounds_policy": "pad"},
    {"op": "rotate", "angle": {"uniform": [-40, 40]}, "axis": [1, 2, 3], "keep_size": True},
]
cases = given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=3), st.integers(0, 2**32))
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@quick
@cases
def test_a_landmark_stays_on_its_blob(steps, index):
    point = np.random.default_rng(index).uniform(-1, 1, 3) + np.array(SIZE[::-1]) / 2
    blob = np.exp(-((np.moveaxis(np.indices(SIZE), 0, -1)[..., ::-1] + 0.5 - point) ** 2).sum(-1) / 3)
    around = point + 4 * np.vstack([np.eye(3), -np.eye(3)])
    out = plan(*steps)(volume=blob, keypoints=[point, *around], index=index)
    if out["keypoints_visible"].all():
        assert_allclose(out["keypoints"][0], np.add(ndimage.center_of_mass(out["volume"]), 0.5)[::-1], atol=0.1)


@quick
@cases
def test_a_box_holds_just_its_points_that_stay_in_view(steps, index):
    box = np.array([1, 2, 0.5, 17, 14, 11])
    lattice = np.stack(np.meshgrid(*np.linspace(box[:3], box[3:], 61)[1::2].T), -1).reshape(-1, 3)
    given = {"volume": BLANK, "boxes": [box], "index": index}
    out = plan(*steps)(**given, keypoints=lattice)
    shown, share = out["keypoints"][out["keypoints_visible"]], out["keypoints_visible"].mean()
    if share > 0.05:
        ((low, high),) = out["boxes"].reshape(-1, 2, 3)
        assert ((shown >= low - 1e-6) & (shown <= high + 1e-6)).all()
        assert_allclose([low, high], [shown.min(0), shown.max(0)], atol=2)
        for least, count in (share - 0.04, 1), (share + 0.04, 0):
            if least <= 1:
                assert len(plan(*steps, targets={"boxes": {"min_visibility": least}})(**given)["boxes"]) == count


def test_formats_minimums_and_invert():
    options = {"format": "xywh", "output_format": "yolo", "min_size": [1, 1, 3]}
    flip = plan({"op": "flip", "axis": "depth"}, targets={"boxes": options})
    out = flip(volume=BLANK, boxes=[[0, 0, 0, 14, 6, 4], [0, 0, 0, 9, 9, 2]], labels=["deep", "thin"], record=True)
    assert (out["boxes"].tolist(), out["labels"]) == ([[0.25, 0.125, 0.9, 0.5, 0.25, 0.2]], ["deep"])
    assert_allclose(flip.invert(out["record"], boxes=out["boxes"])["boxes"], [[0, 0, 0, 14, 6, 4]], atol=1e-9)


def test_a_bent_box_holds_its_mask():
    masks = np.zeros((1, *SIZE), bool)
    masks[0, 5:14, 6:18, 8:20] = True
    out = plan({"op": "grid_distortion"})(volume=BLANK, masks=masks, boxes=[[8, 6, 5, 20, 18, 14]], index=0)
    voxels = np.argwhere(out["masks"][0])[:, ::-1]
    assert_allclose(out["boxes"][0], [*voxels.min(0), *voxels.max(0) + 1], atol=0.51)


def test_cutmix_hides_a_side_of_a_box_and_a_landmark():
    sample = {"volume": BLANK, "boxes": [[8, 8, 0, 12, 12, 9], [8, 8, 6, 12, 12, 9]], "keypoints": [[9, 9, 9]]}
    out = plan({"op": "cutmix", "weight": 7 / 8, "center": [0.5] * 3})(**sample, mix=[sample | {"boxes": []}])
    assert out["boxes"].tolist() == [[8, 8, 0, 12, 12, 5]]
    assert out["keypoints_visible"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("given", "targets", "message"),
    [
        ({"boxes": [[1, 2, 3, 4]]}, {}, r"\(N, 6\) on a volume"),
        ({"keypoints": [[1, 2]]}, {}, r"\(K, 3\+\)"),
        ({"keypoints": [[1, 2, 2]]}, {"keypoints": {"visibility_column": 2}}, "at least 3"),
        ({"polygons": []}, {}, "cannot go with a volume"),
        ({"boxes": [], "masks": []}, {"boxes": {"fit": True}}, "cannot be fitted in a volume"),
    ],
)
def test_flat_annotations_are_refused(given, targets, message):
    with pytest.raises(augcfg.InputError, match=message):
        plan(targets=targets)(volume=BLANK, **given)


def test_a_mask_in_nibabels_order_is_told_to_be_transposed():
    with pytest.raises(augcfg.InputError, match="nibabel's arrays are x, y, z"):
        plan({"op": "flip"})(volume=np.zeros((4, 5, 6, 1), np.uint8), mask=np.zeros((6, 5, 4), np.uint8))
