"""Properties of random pipelines."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

HEIGHT, WIDTH = 48, 60
STEPS = [
    {"op": "flip", "p": 0.7},
    {"op": "flip", "axis": "vertical"},
    {"op": "rotate90", "k": {"uniform": [0, 3]}},
    {"op": "resize", "scale": {"uniform": [0.8, 1.4]}},
    {"op": "random_resized_crop", "size": [50, 56], "scale": [0.6, 1]},
    {"op": "random_crop", "size": [44, 52], "out_of_bounds_policy": "pad"},
    {"op": "pad", "padding": {"uniform": [0, 6]}},
    {"op": "affine", "angle": {"uniform": [-180, 180]}, "scale": {"uniform": [0.85, 1.2]}},
    {"op": "affine", "shear": {"uniform": [-15, 15]}, "translate": {"uniform": [-0.2, 0.2]}},
    {"op": "rotate", "angle": {"uniform": [-60, 60]}},
]
pipelines = st.lists(st.sampled_from(STEPS), min_size=1, max_size=4)
indices = st.integers(0, 2**32)
points = st.tuples(st.floats(12, WIDTH - 12), st.floats(12, HEIGHT - 12))
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def resamplings(steps):
    return sum(step["op"] in ("resize", "random_resized_crop", "affine", "rotate") for step in steps)


def blocks(index):
    """Labels 10, 20 and 30, in blocks of 12 pixels."""
    return np.kron(np.random.default_rng(index).integers(1, 4, (4, 5)), np.full((12, 12), 10))


@quick
@given(pipelines, indices, points, st.booleans())
def test_a_keypoint_stays_on_its_blob(plan, steps, index, point, fuse):
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    blob = np.exp(-((x - point[0]) ** 2 + (y - point[1]) ** 2) / 8)
    ring = np.array(point) + [(9 * np.cos(a), 9 * np.sin(a)) for a in np.arange(16) * np.pi / 8]
    out = plan(*steps, fuse=fuse)(image=blob, keypoints=[point, *ring], index=index)
    if out["keypoints_visible"].all():
        assert_allclose(out["keypoints"][0], np.add(ndimage.center_of_mass(out["image"]), 0.5)[::-1], atol=0.1)


@quick
@given(pipelines, indices, points, st.booleans())
def test_a_box_encloses_its_instance_mask(plan, steps, index, point, fuse):
    (x, y), masks = map(int, point), np.zeros((1, HEIGHT, WIDTH), bool)
    masks[0, y - 12 : y + 5, x - 12 : x + 9] = True
    out = plan(*steps, fuse=fuse)(
        image=np.zeros((HEIGHT, WIDTH)), masks=masks, boxes=[[x - 12, y - 12, x + 9, y + 5]], index=index
    )
    assert len(out["boxes"]) == len(out["masks"])
    for box, mask in zip(out["boxes"], out["masks"], strict=True):
        centres, slack = np.argwhere(mask)[:, ::-1] + 0.5, max(resamplings(steps) - 1, 0) + 1e-6
        assert ((centres >= box[:2] - slack) & (centres <= box[2:] + slack)).all()
        if not resamplings(steps):
            assert box.tolist() == [*centres.min(0) - 0.5, *centres.max(0) + 0.5]


@quick
@given(pipelines, indices, st.booleans())
def test_a_mask_gains_no_labels(plan, steps, index, fuse):
    mask = blocks(index) + 2**60 + 1
    out = plan(*steps, fuse=fuse, targets={"mask": {"fill": -1}})(image=np.zeros(mask.shape), mask=mask, index=index)
    assert set(np.unique(out["mask"])) <= {*np.unique(mask), -1}


@quick
@given(pipelines, indices, points)
def test_inversion_returns_to_the_start(plan, steps, index, point):
    compiled, mask = plan(*steps, targets={"keypoints": {"flip_pairs": [[0, 1]]}}), blocks(index)
    out = compiled(image=np.zeros(mask.shape), mask=mask, keypoints=[point, (1, 2)], index=index, record=True)
    back = compiled.invert(out["record"], mask=out["mask"], keypoints=out["keypoints"])
    assert_allclose(back["keypoints"], [point, (1, 2)], atol=1e-6)
    width = 1 + 4 * resamplings(steps)
    settled = (ndimage.minimum_filter(mask, width) == ndimage.maximum_filter(mask, width)) & (back["mask"] > 0)
    assert_array_equal(back["mask"][settled], mask[settled])
    assert back["mask"].any()


@quick
@given(pipelines, indices, points)
def test_fused_agrees_with_unfused(plan, steps, index, point):
    mask = blocks(index)
    targets = {"image": np.zeros(mask.shape), "mask": mask, "keypoints": [point], "boxes": [[3, 4, *point]]}
    fused, unfused = (plan(*steps, fuse=fuse)(**targets, index=index) for fuse in (True, False))
    for name in "keypoints", "keypoints_visible", "boxes":
        assert_array_equal(fused[name], unfused[name])
    width = 1 + 2 * resamplings(steps)
    low, high = (
        extreme(unfused["mask"], width, mode="constant") for extreme in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    assert_array_equal(fused["mask"][low == high], unfused["mask"][low == high])
