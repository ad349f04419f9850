"""Classes, boxes, keypoints and instance masks through the mixing steps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augcfg
from tests import support
from tests.support import noise

CLASSES = {"label": {"kind": "class", "classes": 4, "smoothing": 0.2}}
MOSAIC = {"op": "mosaic", "size": [40, 40]}
MIDDLE = {"op": "cutmix", "weight": 0.75, "center": [0.5, 0.5]}
IMAGE = noise(20, 20, 3)


def scene(seed, height=24, width=30):
    """Two blocks, each painted with its label, and with a box, a mask and a point at its middle."""
    rng, boxes = np.random.default_rng(seed), []
    labels, masks = np.array([2 * seed + 1, 2 * seed + 2]), np.zeros((2, height, width), np.uint8)
    for i in range(2):
        top, left = rng.integers(height - 8), i * width // 2 + rng.integers(width // 2 - 8)
        masks[i, top : top + 8, left : left + 8] = 1
        boxes.append([left, top, left + 8, top + 8])
    mask, boxes = (masks * labels[:, None, None]).sum(0, dtype=np.uint8), np.float32(boxes)
    return {
        "image": mask,
        "mask": mask,
        "masks": masks,
        "boxes": boxes,
        "labels": labels,
        "keypoints": boxes[:, None, :2] + 3.5,
    }


@pytest.mark.parametrize("mixing", [[MOSAIC], [{"op": "cutmix"}], [MOSAIC, {"op": "cutmix", "p": 0.8}]], ids=str)
def test_every_target_stays_on_its_pixels(plan, mixing):
    flip, crop = {"op": "flip", "p": 0.5}, {"op": "random_crop", "size": [22, 26]}
    compiled, pool, seen = plan(flip, *mixing, crop, {"op": "rotate90"}), list(map(scene, range(6))), 0
    for index, sample in enumerate(pool):
        out = compiled(**sample, index=index, mix=pool)
        assert_array_equal(out["image"], out["mask"])
        assert_array_equal((out["masks"] * out["labels"][:, None, None]).sum(0), out["mask"])
        for box, mask, (point,), (shows,) in zip(
            out["boxes"], out["masks"], out["keypoints"], out["keypoints_visible"], strict=True
        ):
            rows, columns = np.nonzero(mask)
            assert box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert shows == ((columns == point[0] - 0.5) & (rows == point[1] - 0.5)).any()
            seen += 1
    assert seen >= 10


def test_cutmix_hides_the_samples_boxes_and_cuts_the_partners():
    boxes = [[6, 6, 14, 14], [0, 7, 10, 12], [0, 0, 10, 10], [4, 4, 16, 16], [0, 7, 20, 12]]
    partner = {"image": IMAGE, "boxes": [[0, 0, 4, 4], [0, 0, 10, 10]], "labels": ["out", "cut"]}
    own = {"image": IMAGE, "boxes": boxes, "labels": ["hidden", "side", "corner", "around", "through"]}
    out = support.plan(MIDDLE)(**own, mix=[partner])
    assert out["labels"] == ["side", "corner", "around", "through", "cut"]
    assert out["boxes"].tolist() == [[0, 7, 5, 12], *boxes[2:], [5, 5, 10, 10]]
    out = support.plan(MIDDLE, targets={"boxes": {"min_visibility": 0.6}})(**own, mix=[partner])
    assert out["labels"] == ["corner"]


def test_the_least_size_and_share_are_judged_at_the_output():
    targets = {"boxes": {"min_size": 3, "min_visibility": 0.3, "output_format": "xywh"}}
    steps = MOSAIC | {"size": 30, "center": [0.5, 0.5]}, {"op": "crop", "crop": [30, 28]}, {"op": "resize", "scale": 2}
    own = {"image": IMAGE, "boxes": [[18, 18, 20, 20], [0, 10, 8, 20]], "labels": [1, 2]}
    out = support.plan(*steps, targets=targets)(**own, mix=[{"image": IMAGE, "boxes": [], "labels": []}])
    assert (out["boxes"].tolist(), out["labels"]) == ([[24, 26, 4, 4]], [1])


def test_a_later_step_sees_every_samples_boxes():
    partner = {"image": IMAGE, "boxes": [[15, 15, 20, 20]]}
    safe = support.plan(MOSAIC | {"center": [0.5, 0.5]}, {"op": "box_safe_crop"})
    for index in range(5):
        boxes = safe(image=IMAGE, boxes=[[0, 0, 5, 5]], index=index, mix=[partner])["boxes"]
        assert (boxes[:, 2:] - boxes[:, :2]).tolist() == [[5, 5]] * 4


@pytest.mark.parametrize("empty_first", [False, True])
def test_a_sample_with_no_instances_takes_the_others_shapes_and_types(empty_first):
    full = scene(1) | {"masks": scene(1)["masks"] > 0}
    empty = full | {"boxes": [], "masks": [], "keypoints": [], "labels": np.array([])}
    own, other = (empty, full) if empty_first else (full, empty)
    out = support.plan({"op": "mixup"})(**own, mix=[other])
    assert_array_equal(out["keypoints"], full["keypoints"])
    for name in "masks", "labels":
        assert_array_equal(out[name], full[name], strict=True)


def test_labels_keep_the_samples_form():
    torch = pytest.importorskip("torch")
    for own in [1], np.array([1]), torch.tensor([1]):
        for other in [2, 3], np.array([2, 3]), torch.tensor([2, 3]):
            labels = support.plan({"op": "mixup"})(image=IMAGE, labels=own, mix=[{"image": IMAGE, "labels": other}])[
                "labels"
            ]
            assert (type(labels), list(labels)) == (type(own), [1, 2, 3])


@pytest.mark.parametrize(
    ("name", "own", "other"),
    [
        ("keypoints", np.ones((1, 2, 2)), np.ones((1, 3, 2))),
        ("labels", np.ones((1, 2)), np.ones((1, 3))),
        ("keypoints", np.ones((1, 0, 2)), np.ones((1, 3, 2))),
        ("labels", np.array([1]), ["cat"]),
        ("masks", np.ones((1, 20, 20), bool), np.ones((1, 20, 20), np.uint8)),
    ],
)
def test_rows_that_cannot_be_joined_name_the_partner(name, own, other):
    with pytest.raises(augcfg.InputError, match=rf"step 1 \(mixup\): partner 0: its {name}"):
        support.plan({"op": "mixup"})(image=IMAGE, **{name: own}, mix=[{"image": IMAGE, name: other}])


@pytest.mark.parametrize("order", [1, -1])
def test_boxes_with_no_keypoints_do_not_take_another_samples(order):
    own, other = [{"image": IMAGE, "boxes": [[0, 0, 9, 9]], "keypoints": k} for k in ([], np.ones((1, 3, 2)))][::order]
    with pytest.raises(augcfg.InputError, match=r"\(mixup\): partner 0: keypoints has 1 entries, but boxes has 2"):
        support.plan({"op": "mixup"})(**own, mix=[other])


def test_a_step_that_looks_at_keypoints_refuses_two_skeletons():
    own, other = ({"image": IMAGE, "boxes": [[0, 0, 9, 9]], "keypoints": np.ones((1, k, 2))} for k in (17, 18))
    with pytest.raises(augcfg.InputError, match="17 points in one frame or partner, but 18"):
        support.plan({"op": "mixup"}, {"op": "box_crop", "size": 8, "half_body_prob": 1})(**own, mix=[other])


def test_clips_join_tracks_and_lists_of_frames(plan):
    video, steps = noise(2, 20, 20, 3), ({"op": "reverse_frames"}, {"op": "mixup", "weight": 0.75})
    tracks = np.float32([[[0, 0, 2, 2]], [[1, 1, 3, 3]]])
    own, other = (
        {
            "video": video,
            "boxes": tracks + i,
            "labels": [[i], [i + 1]],
            "masks": noise(2, 1, 20, 20, seed=i),
            "label": i // 5,
        }
        for i in (0, 5)
    )
    out = plan(*steps, targets=CLASSES)(**own, mix=[other])
    for name in "boxes", "masks", "labels":
        assert_array_equal(out[name], np.concatenate([own[name], other[name]], 1)[::-1])
    own, other = ({"video": video, "boxes": [tracks[0] + i, np.empty((0, 4))], "label": i // 5} for i in (0, 5))
    out = plan(*steps, targets=CLASSES)(**own, mix=[other])
    assert [each.tolist() for each in out["boxes"]] == [[], [[0, 0, 2, 2], [5, 5, 7, 7]]]
    assert_allclose(out["label"], [0.65, 0.25, 0.05, 0.05])
    with pytest.raises(augcfg.InputError, match=r"partner 0: only one .* list of frames"):
        plan(*steps, targets=CLASSES)(**own, mix=[other | {"boxes": tracks}])


def test_classes_are_weighed_by_the_pixels_that_show():
    pool = [{"image": np.full((10 + 5 * i, 25), i + 1, np.uint8), "label": i} for i in range(4)]
    compiled = support.plan(MOSAIC, targets={"label": {"kind": "class", "classes": 4}})
    out = compiled.batch(**{name: [item[name] for item in pool] for name in pool[0]})
    counts = np.array([np.bincount(image.ravel(), minlength=5)[1:] for image in out["image"]])
    assert_allclose(out["label"], counts / counts.sum(1, keepdims=True), atol=1e-7)


@pytest.mark.parametrize("count", [2, 40])
def test_a_class_is_smoothed_and_stacks_with_no_mixing_step(count):
    compiled, labels = support.plan({"op": "flip"}, targets=CLASSES), [np.int64(3), [0.5, 0.5, 0, 0]] * (count // 2)
    out = compiled.batch(image=[IMAGE] * count, label=labels)["label"]
    assert_array_equal(
        out, np.float32([[0.05, 0.05, 0.05, 0.85], [0.45, 0.45, 0.05, 0.05]] * (count // 2)), strict=True
    )
    assert isinstance(compiled.batch(image=[IMAGE] * count, label=labels, stack=False)["label"], list)


def test_a_tensor_of_classes_gives_a_tensor():
    torch = pytest.importorskip("torch")
    out = support.plan({"op": "mixup"}, targets=CLASSES).batch(image=[IMAGE] * 2, label=torch.tensor([0, 1]))["label"]
    torch.testing.assert_close(out, torch.tensor([[0.45, 0.45, 0.05, 0.05]] * 2))


@pytest.mark.parametrize("label", [4, -1, 1.5, np.nan, "cat", [1], [0, 0, 2, 0], [0, np.nan, 0, 0], True])
def test_a_bad_class_is_refused(label):
    with pytest.raises(augcfg.InputError, match=r"^label"):
        support.plan(targets=CLASSES)(image=IMAGE, label=label)
