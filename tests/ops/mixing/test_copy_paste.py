"""`copy_paste`, and the presets that carry instances' shapes."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augcfg
from tests import support
from tests.support import noise
from tests.targets.shapes import BLANK, COCO, HEIGHT, WIDTH, bounds, fill, rectangle, rle, star

ALL, HALF = {"op": "copy_paste", "share": 1}, {"op": "copy_paste"}


def scene(seed, form="bitmaps", count=3):
    shapes = [[star(10 * seed + i)] for i in range(count)]
    masks = np.array(list(map(fill, shapes)), np.uint8).reshape(-1, HEIGHT, WIDTH)
    forms = {"bitmaps": masks, "rle": list(map(rle, masks))}
    return {
        "image": noise(HEIGHT, WIDTH, 3, seed=seed),
        "polygons" if form == "polygons" else "masks": forms.get(form, shapes),
        "boxes": np.reshape(list(map(bounds, masks)), (-1, 4)),
        "labels": [10 * seed + i for i in range(count)],
    }


def masks_of(out):
    return out["masks"] if "masks" in out else [fill(rings, out["image"].shape[:2]) for rings in out["polygons"]]


@pytest.mark.parametrize("form", ["bitmaps", "rle", "rings", "polygons"])
def test_it_equals_pasting_bitmaps_by_hand(plan, form):
    compiled = plan(HALF, {"op": "flip"}, targets=COCO)
    for index in range(5):
        own, partner = scene(index), scene(index + 1)
        out = compiled(**scene(index, form), index=index, mix=[scene(index + 1, form)])
        chosen = np.isin(partner["labels"], out["labels"])
        cover = partner["masks"][chosen].any(0)
        left = own["masks"] * ~cover
        kept = left.any((1, 2))
        masks = np.concatenate([left[kept], partner["masks"][chosen]])[..., ::-1]
        assert out["labels"] == [*np.compress(kept, own["labels"]), *np.compress(chosen, partner["labels"])]
        assert_array_equal(out["image"], np.where(cover[..., None], partner["image"], own["image"])[:, ::-1])
        assert_array_equal(masks_of(out), masks)
        assert out["boxes"].tolist() == list(map(bounds, masks))


@pytest.mark.parametrize("dtype", ["uint8", "bool", "int64", "float16", "float64"])
def test_other_pixel_targets_are_pasted_too(plan, dtype):
    def sample(seed):
        depth = np.where(noise(HEIGHT, WIDTH, seed=seed) < 30, np.nan, seed).astype(np.float32)
        return scene(seed) | {
            "mask": (noise(HEIGHT, WIDTH, seed=seed) % 3).astype(dtype),
            "depth": depth,
            "other": depth,
        }

    own, partner = sample(1), sample(2)
    kinds = {"depth": {"kind": "heatmap"}, "other": {"kind": "image"}}
    out = plan(ALL, targets=kinds, input={"clamp": False})(**own, mix=[partner])
    for name in "mask", "depth", "other":
        assert_array_equal(out[name], np.where(partner["masks"].any(0), partner[name], own[name]), strict=True)


def test_each_instance_has_the_chance():
    partner, compiled = scene(1, "rings", 10), support.plan(HALF | {"share": 0.3}, targets=COCO)
    pasted = [compiled(**scene(0, "rings", 0), index=i, mix=[partner])["labels"] for i in range(150)]
    assert abs(np.mean(list(map(len, pasted))) - 3) < 0.4
    assert len(set(map(tuple, pasted))) > 80


def test_what_happens_to_each_instance_of_the_sample():
    shapes = [rectangle(2, 2, 10, 10), rectangle(20, 20, 40, 30), rectangle(32, 22, 38, 28), rectangle(25, 35, 55, 45)]
    own = {
        "image": BLANK,
        "masks": [[each] for each in shapes],
        "boxes": [[1, 1, 11, 11], [20, 20, 40, 30], [32, 22, 38, 28], [25, 35, 55, 45]],
        "rotated_boxes": [[30, 25, 20, 10, 0]] * 4,
        "keypoints": [[[22, 25, 2], [35, 25, 2]]] * 4,
        "labels": ["apart", "halved", "buried", "a sixth left"],
        "label": 0,
    }
    cover = [[rectangle(30, 0, 60, 48)]]
    partner = {name: value[:1] for name, value in own.items() if name not in ("image", "label")}
    partner |= {"image": BLANK, "masks": cover, "labels": ["pasted"], "label": 1}
    targets = COCO | {"keypoints": {"visibility_column": 2}, "label": {"kind": "class", "classes": 2}}
    out = support.plan(ALL, targets=targets | {"boxes": {"min_visibility": 0.2}})(**own, mix=[partner])
    assert out["labels"] == ["apart", "halved", "pasted"]
    assert out["boxes"].tolist() == [[1, 1, 11, 11], [20, 20, 30, 30], [1, 1, 11, 11]]
    assert out["keypoints"][..., 2].tolist() == [[2, 0], [2, 0], [2, 2]]
    assert_allclose(out["rotated_boxes"], [[30, 25, 20, 10, 0]] * 3)
    assert out["label"].tolist() == [0.5, 0.5]


def test_minimums_are_judged_at_the_output():
    small = {"image": BLANK, "masks": [[rectangle(2, 2, 4, 4)]], "boxes": [[2, 2, 4, 4]]}
    grown = support.plan(ALL, {"op": "resize", "scale": 3}, targets=COCO | {"boxes": {"min_size": 5, "fit": True}})
    assert grown(**small, mix=[small])["boxes"].tolist() == [[6, 6, 12, 12]]


def test_instances_stay_on_their_pixels_among_other_mixing_steps(plan):
    def sample(seed):
        ring = star(seed)
        return {"image": fill([ring]) * (seed + 1), "masks": [[ring]], "boxes": [[0, 0, 1, 1]], "labels": [seed + 1]}

    steps = {"op": "mosaic", "size": [60, 70]}, HALF, {"op": "flip", "p": 0.5}, ALL, {"op": "cutmix"}
    compiled, pool = plan(*steps, targets=COCO | {"boxes": {"fit": True}}), list(map(sample, range(7)))
    for index in range(4):
        out = compiled(**pool[index], index=index, mix=pool)
        assert_array_equal((out["masks"] * np.reshape(out["labels"], (-1, 1, 1))).sum(0), out["image"])
        assert out["boxes"].tolist() == list(map(bounds, out["masks"]))


def test_batches_records_and_views_agree_with_single_calls(plan):
    steps = {"op": "affine", "angle": {"uniform": [-30, 30]}}, HALF | {"p": 0.8}, {"op": "flip", "p": 0.5}
    compiled, pool = plan(*steps, targets=COCO), [scene(i, ("rings", "rle", "bitmaps")[i % 3], i % 4) for i in range(7)]
    batch = compiled.batch(**{name: [each[name] for each in pool] for name in pool[0]}, index=range(7))
    for index, sample in enumerate(pool):
        one = compiled(**sample, index=index, mix=pool, record=True)
        again = compiled.replay(json.loads(json.dumps(one["record"])), mix=pool, **sample)
        in_view = plan(*steps, targets=COCO, views={"a": {"steps": []}})(**sample, index=index, mix=pool)["a"]
        for name in sample:
            for other in batch[name][index], again[name], in_view[name][0]:
                assert_array_equal(other, one[name])


def test_empty_lists_pass_for_no_instances():
    empty = {"image": BLANK, "masks": [], "boxes": [], "labels": [], "keypoints": []}
    full = scene(1, "rings") | {"keypoints": np.ones((3, 2, 2))}
    for own, partner, count in (empty, full, 3), (full, empty, 3), (empty, empty, 0):
        out = support.plan(ALL, targets=COCO)(**own, mix=[partner])
        assert [len(out[name]) for name in empty] == [HEIGHT, *[count] * 4]


@pytest.mark.parametrize(
    ("change", "before", "message"),
    [
        ({"masks": None}, [], "masks or polygons"),
        ({"keypoints": [[1, 2]]}, [], "keypoints has no row for each instance"),
        ({}, [{"op": "pad", "padding": 1, "mask_fill": 255}], r"step 1 \(pad\) is not 0 in masks"),
        ({"image": None, "video": BLANK[None], "masks": None, "boxes": None}, [], "not on clips"),
    ],
)
def test_what_it_cannot_paste_is_named(change, before, message):
    sample = scene(0) | change
    with pytest.raises(augcfg.InputError, match=rf"\(copy_paste\).*{message}"):
        support.plan(*before, ALL)(**sample, mix=[sample])


def test_instance_train():
    pool = [scene(i, ("rings", "rle")[i % 2]) | {"image": np.full_like(BLANK, 20 + i)} for i in range(4)]
    columns = {name: [each[name] for each in pool] for name in pool[0]}
    out = augcfg.compile("instance_train", seed=0).batch(**columns, index=range(4))
    assert (out["image"].shape, out["image"].dtype) == ((4, 3, 1024, 1024), np.uint8)
    assert any(len({label // 10 for label in labels}) > 1 for labels in out["labels"])
    for image, masks, boxes, labels in zip(*map(out.get, ("image", "masks", "boxes", "labels")), strict=True):
        assert boxes.tolist() == list(map(bounds, masks))
        assert all((image[0][mask > 0] == 20 + label // 10).all() for mask, label in zip(masks, labels, strict=True))


def test_yolo_train_carries_polygons_keypoints_and_rotated_boxes():
    diamond = np.array([[30, 14], [40, 24], [30, 34], [20, 24]], float)
    sample = {
        "image": BLANK,
        "boxes": [[20, 14, 40, 34]],
        "labels": [1],
        "polygons": [[diamond]],
        "keypoints": [diamond],
        "rotated_boxes": [[30, 24, 200**0.5, 200**0.5, 45]],
    }
    compiled, whole = augcfg.compile("yolo_train", seed=0), 0
    for index in range(12):
        out = compiled(**sample, index=index, mix=[sample] * 2)
        for (ring,), box, points, rotated in zip(
            *map(out.get, ("polygons", "boxes", "keypoints", "rotated_boxes")), strict=True
        ):
            assert_allclose(box, [*ring.min(0), *ring.max(0)])
            assert_allclose(rotated[:2], points.mean(0))
            whole += len(ring) == 4 and np.allclose(ring, points)
    assert whole


@pytest.mark.parametrize("name", ["polygons", "masks"])
def test_a_box_with_no_shape_is_covered_as_if_it_were_full(name):
    boxes = [[1.5, 1, 9, 9], [20, 20, 40, 30], [32, 22, 38, 28], [29, 35, 55, 45]]
    own = {"image": BLANK, "boxes": boxes, name: [[]] * 4, "labels": ["apart", "halved", "buried", "a sliver"]}
    partner = {"image": BLANK, "boxes": [[30, 0, 60, 48], [0, 0, 9, 9]], name: [[rectangle(30, 0, 60, 48)], []]}
    paste = support.plan(ALL, targets=COCO | {"boxes": {"fit": "auto", "min_visibility": 0.2}})
    out = paste(**own, mix=[partner | {"labels": ["pasted", "only a box"]}])
    assert out["labels"] == ["apart", "halved", "pasted"]
    assert out["boxes"].tolist() == [[1.5, 1, 9, 9], [20, 20, 30, 30], [30, 0, 60, 48]]


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_64_bit_labels_are_carried_exactly(plan, dtype):
    own, other = (support.noise(9, 11, 2, dtype=dtype, seed=seed) for seed in (0, 1))
    image, masks = np.zeros((9, 11), np.uint8), support.noise(1, 9, 11) > 128
    pasting = plan({"op": "copy_paste", "share": 1}, {"op": "flip"})
    out = pasting(image=image, mask=own, masks=masks[:0], mix=[{"image": image, "mask": other, "masks": masks}])
    np.testing.assert_array_equal(out["mask"], np.where(masks[0, ..., None], other, own)[:, ::-1], strict=True)
