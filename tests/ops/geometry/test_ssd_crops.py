"""`iou_crop` and `zoom_out`, against torchvision's over many draws."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import augcfg
from tests.support import noise

HEIGHT, WIDTH = 30, 44
PLACES = np.dstack([*np.mgrid[1 : HEIGHT + 1, 1 : WIDTH + 1], np.ones((HEIGHT, WIDTH))]).astype(np.uint8)
"""Each pixel holds its own row and column, from 1."""
BOXES = np.float32([[2, 3, 20, 25], [25, 2, 41, 14], [30, 20, 36, 28], [10, 10, 38, 28]])


def described(image, boxes):
    picture = np.argwhere(image[..., 2])[0]
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return *image.shape[:2], *picture, *image[*picture, :2], (areas > 0).sum(), areas.sum()


@pytest.mark.parametrize(
    ("step", "name", "options", "count"),
    [
        ({"op": "iou_crop"}, "RandomIoUCrop", {}, 1200),
        ({"op": "zoom_out"}, "RandomZoomOut", {"p": 1}, 2000),
        (
            {"op": "iou_crop", "min_iou": [0.1, 0.5], "rel_size": [0.2, 0.7], "ratio": [1, 3], "attempts": 3},
            "RandomIoUCrop",
            {"sampler_options": [0.1, 0.5], "min_scale": 0.2, "max_scale": 0.7, "trials": 3}
            | {"min_aspect_ratio": 1, "max_aspect_ratio": 3},
            600,
        ),
    ],
)
def test_windows_and_boxes_are_distributed_as_torchvisions(step, name, options, count):
    torch, v2 = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms.v2")
    from torchvision.tv_tensors import BoundingBoxes

    torch.manual_seed(0)
    torch.set_num_threads(1)  # On images this small, its threads only wait for each other.
    given = torch.tensor(PLACES).permute(2, 0, 1), BoundingBoxes(BOXES, format="XYXY", canvas_size=(HEIGHT, WIDTH))
    transform = getattr(v2, name)(**options)
    results = (transform(*given) for _ in range(count))
    theirs = [described(image.permute(1, 2, 0).numpy(), boxes.numpy()) for image, boxes in results]
    compiled = augcfg.compile({"seed": 0, "steps": [step]})
    results = (compiled(image=PLACES, boxes=BOXES, index=index) for index in range(count))
    ours = [described(out["image"], out["boxes"]) for out in results]
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 0.001


def test_a_box_whose_centre_is_outside_goes_with_its_instance_and_the_rest_are_cut(plan):
    compiled, cut_away = plan({"op": "iou_crop", "min_iou": [0.3]}, {"op": "flip"}), 0
    for index in range(25):
        out = compiled(image=PLACES, boxes=BOXES, labels=range(4), masks=noise(4, HEIGHT, WIDTH), index=index)
        image = out["image"][:, ::-1]
        corner, size = image[0, 0, 1::-1] - 1, np.array(image.shape[1::-1])
        moved = BOXES.reshape(4, 2, 2) - corner
        kept, cut = ((moved.mean(1) > 0) & (moved.mean(1) < size)).all(1), moved.clip(0, size)
        assert (out["labels"], len(out["masks"])) == (np.flatnonzero(kept).tolist(), kept.sum())
        assert_array_equal(out["boxes"][:, 1::2], cut[kept, :, 1])
        overlap, areas = np.ptp(cut, axis=1).prod(1), np.ptp(moved, axis=1).prod(1)
        assert (overlap / (areas + size.prod() - overlap))[kept].max() >= 0.3
        cut_away += overlap[~kept].any()
    assert cut_away > 5


@pytest.mark.parametrize("boxes", [None, [], [[0, 0, 0.5, 0.5]]])
def test_nothing_is_cropped_if_no_window_can_pass(plan, boxes):
    assert_array_equal(plan({"op": "iou_crop", "min_iou": [0.9]})(image=PLACES, boxes=boxes)["image"], PLACES)


def test_a_record_replays_and_inverts_and_its_damage_reaches_no_kernel(plan):
    compiled = plan({"op": "zoom_out"}, {"op": "iou_crop", "min_iou": [0]})
    out = compiled(image=PLACES, boxes=BOXES, index=1, record=True)
    record = json.loads(json.dumps(out["record"]))
    assert_array_equal(compiled.replay(record, image=PLACES)["image"], out["image"])
    assert_array_equal(compiled.replay(record, image=PLACES, boxes=BOXES)["boxes"], out["boxes"])
    height, width = out["image"].shape[:2]
    shown = out["image"][out["image"][..., 2] > 0][:, 1::-1]
    back = compiled.invert(record, boxes=[[0, 0, width, height]])["boxes"]
    assert back.tolist() == [[*(shown.min(0) - 1), *shown.max(0)]]
    record["draws"]["#1"]["observed"]["window"] = [-1e9, 1e9, -4, 1e20]
    assert compiled.replay(record, image=PLACES)["image"].shape == (1, 1, 3)


def test_zoom_out_fills_masks_and_grows_a_volume(plan):
    zoom = plan({"op": "zoom_out", "scale": 2.5, "fill_values": 7, "mask_fill": 9})
    out = zoom(volume=np.ones((2, 4, 6), np.uint8), mask=np.ones((2, 4, 6), np.uint8))
    assert out["volume"].shape == (5, 10, 15)
    assert (out["volume"] == 1).sum() == 48
    assert_array_equal(out["mask"], np.where(out["volume"] == 7, 9, 1))
