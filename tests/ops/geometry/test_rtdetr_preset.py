import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import stats

import augcfg

BOXES = np.float32([[2, 3, 20, 25], [25, 2, 41, 14], [30, 20, 36, 28], [10, 10, 38, 28]])
SIDE, DRAWS = 48, 1000


def described(image, boxes):
    """Statistics of a `CHW` image from 0 to 1, of the part of it that is not fill, and of its boxes."""
    shown = image.max(0) > 0
    picture = image[:, shown]
    colours = *picture.mean(1), picture.std(), np.ptp(picture, axis=0).mean()
    return shown.mean(), *colours, len(boxes), *boxes.sum(0).round(4)


def test_pixels_and_boxes_are_distributed_as_under_torchvision(scene):
    torch, v2 = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms.v2")
    from torchvision.tv_tensors import BoundingBoxes

    image = np.uint8(scene[::3, :88:2] * [1, 0.8, 0.5])
    crops = v2.RandomZoomOut(0), v2.RandomApply([v2.RandomIoUCrop()], 0.8), v2.SanitizeBoundingBoxes()
    fit = v2.RandomHorizontalFlip(), v2.Resize([SIDE, SIDE]), v2.SanitizeBoundingBoxes()
    recipe = v2.Compose([v2.RandomPhotometricDistort(), *crops, *fit, v2.ConvertBoundingBoxFormat("CXCYWH")])
    objects = {"boxes": BoundingBoxes(BOXES, format="XYXY", canvas_size=image.shape[:2]), "labels": torch.arange(4)}
    torch.manual_seed(0)
    torch.set_num_threads(1)  # On images this small, its threads only wait for each other.
    # Floats, since truncating after each adjustment darkens by about a level, which the preset says that it does not.
    results = (recipe(torch.tensor(image).permute(2, 0, 1) / 255, objects) for _ in range(DRAWS))
    theirs = [described(pixels.numpy(), left["boxes"].numpy() / SIDE) for pixels, left in results]
    config = augcfg.load({"extends": "rtdetr_train", "steps": {"fit": {"size": [SIDE, SIDE]}}})
    preset = augcfg.compile(config, seed=0)
    out = preset.batch(image=[np.float32(image / 255)] * DRAWS, boxes=[BOXES] * DRAWS, index=range(DRAWS), epoch=0)
    ours = list(map(described, out["image"], out["boxes"]))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 0.001


def test_a_batch_has_one_size_of_the_recipes():
    preset, image = augcfg.compile("rtdetr_train", seed=0), np.zeros((30, 44, 3), np.uint8)
    batches = (preset.batch(image=[image] * 2, boxes=[BOXES] * 2, index=[i, i + 50], epoch=70) for i in range(12))
    shapes = {out["image"].shape for out in batches}
    assert len(shapes) > 3
    assert shapes <= {(2, 3, side, side) for side in range(480, 801, 32)}


def test_from_epoch_71_it_only_mirrors_and_resizes(scene):
    preset, mirrored = augcfg.compile("rtdetr_train", seed=0), set()
    expected = np.asarray(Image.fromarray(scene).resize((640, 640), Image.Resampling.BILINEAR)).transpose(2, 0, 1) / 255
    for index in range(6):
        out = preset(image=scene, boxes=[[0, 9, 23.4, 45], [5, 5, 5.1, 50]], labels=[1, 2], index=index, epoch=71)
        mirrored.add(flips := out["boxes"][0, 0] > 0.5)
        assert_allclose(out["boxes"], [[0.9 if flips else 0.1, 0.3, 0.2, 0.4]], atol=1e-6)
        assert_allclose(out["image"], expected[..., :: -1 if flips else 1], atol=1.01 / 255)
        assert out["labels"] == [1]
    assert mirrored == {True, False}
