import numpy as np
import pytest
from numpy.testing import assert_array_equal

import augcfg
from augcfg._tape.traced import TracedKey
from augcfg._targets.sample import Sample

STEPS = (
    {"op": "random_resized_crop", "size": [12, 12], "scale": [0.2, 0.6]},
    {"op": "affine", "angle": {"uniform": [-30, 30], "per": "frame"}, "mask_fill": {"uniform": [9, 20]}},
    {"op": "flip", "p": 0.5},
    {"op": "pixel_dropout", "prob": 0.2, "mask_fill": 3},
    {"op": "gaussian_noise", "std": 0.1},
)
TARGETS = {"depth": {"kind": "heatmap"}, "other": {"kind": "image"}, "keypoints": {"flip_pairs": [[0, 1]]}}
COUNT = 32


def samples(random, frames, sizes):
    for i in range(COUNT):
        size, count = sizes[i % len(sizes)], i % 4
        corners = random(*frames, count, 2, high=16)
        yield {
            "video" if frames else "image": random(*frames, *size, 3),
            "mask": random(*frames, *size, dtype=np.int32),
            "depth": random(*frames, *size, dtype=np.float32),
            "other": random(*frames, *size, 2),
            "masks": random(*frames, count, *size),
            "boxes": np.concatenate([corners, corners + 5], -1),
            "labels": np.arange(count),
            "keypoints": random(*frames, count, 2, 2, high=20),
        }


def columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("frames", [(), (2,)])
@pytest.mark.parametrize("sizes", [[(20, 24)], [(20, 24), (31, 22)]])
@pytest.mark.parametrize("first", [(), ({"op": "box_safe_crop"},)])
def test_a_batch_equals_its_single_calls(plan, random, frames, sizes, first):
    compiled, rows = plan(*first, *STEPS, targets=TARGETS), list(samples(random, frames, sizes))
    out = compiled.batch(index=range(COUNT), threads=1, **columns(rows))
    assert [name for name in out if isinstance(out[name], np.ndarray)] == list(rows[0])[:4]
    for i, row in enumerate(rows):
        single = compiled(index=i, **row)
        assert list(single) == list(out)
        for name in single:
            assert_array_equal(out[name][i], single[name], strict=True)


@pytest.mark.parametrize("form", ["arrays", "tensor", "tensors"])
def test_arrays_with_masks_and_boxes_are_lowered_together_and_once(random, monkeypatch, form):
    images, masks = random(COUNT, 8, 8, 3), random(COUNT, 8, 8)
    if form != "arrays":
        torch = pytest.importorskip("torch")
        images, masks = torch.from_numpy(images), torch.from_numpy(masks)
    kind, lowerings, draw = type(images), [], Sample.draw
    if form == "tensors":
        images, masks = list(images), list(masks)
    monkeypatch.setattr(Sample, "draw", lambda *args: lowerings.append(type(args[1].key)) or draw(*args))
    crop = augcfg.compile({"steps": [{"op": "random_crop", "size": [4, 4]}]})
    out = crop.batch(image=images, mask=masks, boxes=[[[0, 0, 8, 8]]] * COUNT, threads=1)
    assert [kind for kind in lowerings if kind is not TracedKey] == [np.ndarray]
    assert type(out["image"]) is type(out["mask"]) is kind


def test_a_bad_sample_is_named(plan, random):
    images, masks, boxes = random(COUNT, 8, 8), list(random(COUNT, 8, 8)), [[]] * COUNT
    masks[9], boxes[11] = random(8, 9), [[4, 4, 0, 0]]
    with pytest.raises(augcfg.InputError, match="sample 9: mask is 8×9"):
        plan(*STEPS).batch(image=images, mask=masks)
    with pytest.raises(augcfg.InputError, match="sample 0: step 1"):
        plan({"op": "crop", "crop": [9, 9]}).batch(image=images)
    with pytest.raises(augcfg.InputError, match="sample 11: boxes: row 0"):
        plan(*STEPS).batch(image=images, boxes=boxes)


@pytest.mark.parametrize("missing", [0, 3])
def test_a_sample_may_lack_a_target(plan, random, missing):
    images, masks, boxes = random(8, 4, 4), list(random(8, 4, 4)), [[[0, 0, 1, 1]]] * 8
    masks[missing] = boxes[missing] = None
    out = plan({"op": "flip"}).batch(image=images, mask=masks, boxes=boxes, keypoints=None, stack=False)
    assert list(out) == ["image", "mask", "boxes"]
    assert out["mask"][missing] is out["boxes"][missing] is None
    assert_array_equal(out["mask"][5], masks[5][:, ::-1])
    assert plan({"op": "flip"}).batch(image=images, boxes=boxes)["boxes"][5].tolist() == [[3, 0, 4, 1]]
    with pytest.raises(augcfg.InputError, match=f"sample {missing}: mask is None.*stack=False"):
        plan({"op": "flip"}).batch(image=images, mask=masks)


def test_a_batch_has_a_record_for_each_sample(plan, random):
    compiled, images = plan(*STEPS), random(8, 20, 20, 3)
    out = compiled.batch(image=images, record=True)
    for image, result, record in zip(images, out["image"], out["record"], strict=True):
        assert_array_equal(compiled.replay(record, image=image)["image"], result)
