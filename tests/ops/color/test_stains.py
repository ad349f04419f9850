"""`stain_jitter` and `pathology_train`."""

import numpy as np
import pytest
from scipy import stats

import augcfg
from tests import support
from tests.support import assert_agree, noise, run

HED = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
HED /= np.linalg.norm(HED, axis=1, keepdims=True)


def amounts(image, top=255):
    return -np.log((image * (255 / top) + 1) / 256) @ np.linalg.inv(HED)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
def test_it_scales_and_shifts_each_stain(plan, dtype):
    image, factor, shift = noise(20, 30, 4, dtype=dtype), [1.2, 0.7, 1], [0.05, -0.1, 0.02]
    top, step = np.iinfo(dtype).max if "int" in dtype else 1, {"op": "stain_jitter", "factor": factor, "shift": shift}
    light = np.exp(-(amounts(image[..., :3].astype(float), top) * factor + shift) @ HED)
    expected = np.dstack([np.clip((light * 256 - 1) * top / 255, 0, top), image[..., 3]])
    expected = (expected.round() if top > 1 else expected).astype(dtype)
    assert_agree(plan(step)(image=image)["image"], expected)
    assert_agree(plan(step, input={"color": "bgr"})(image=image[..., 2::-1])["image"], expected[..., 2::-1])
    assert_agree(plan({"op": "stain_jitter"})(image=image)["image"], image, int(top == 1))


@pytest.mark.parametrize("stains", [[[1, 0, 0], [2, 0, 0]], [[0, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 1, 0], [1, 1, 0]]])
def test_stains_that_cannot_be_unmixed_are_refused(stains):
    with pytest.raises(augcfg.ConfigError, match="cannot be told apart"):
        support.plan({"op": "stain_jitter", "stains": stains})


def test_pathology_train_finds_tissue_in_a_huge_slide_and_draws_each_stain_apart():
    slide, mask = np.broadcast_to(np.uint8([150, 90, 170]), (60_000, 80_000, 3)), np.zeros((60, 80), np.uint8)
    mask[3, 70], mask[50, 2:5] = 1, 255
    compiled = augcfg.compile("pathology_train", seed=0, overrides=["targets.A.kind=matrix", "steps.stain.factor=1"])
    outs = [compiled(image=slide, mask=mask, A=np.eye(3), index=index) for index in range(200)]
    assert all(out["image"].shape == (3, 224, 224) and out["mask"].any() for out in outs)
    assert stats.binomtest(sum(out["mask"].max() == 1 for out in outs), 200, 0.25).pvalue > 1e-3
    assert len({out["A"][:2, :2].round().astype(int).tobytes() for out in outs}) == 8
    assert len({tuple(out["A"][:2, 2]) for out in outs}) == 200
    shifts = amounts(np.array([out["image"][:, 0, 0] for out in outs], float), 1) - amounts(slide[0, 0])
    assert all(stats.kstest(each, "uniform", (-0.1, 0.2)).pvalue > 1e-3 for each in shifts.T)
    assert abs(np.corrcoef(shifts.T) - np.eye(3)).max() < 0.25


@pytest.mark.parametrize("channels", [3, 4])
def test_the_background_may_be_spared(channels):
    image, step = noise(40, 50, channels), {"op": "stain_jitter", "factor": 1.3, "shift": 0.2}
    is_glass = (image[..., :3] @ [0.299, 0.587, 0.114] > 0.6 * 255)[..., None]
    assert_agree(run(step | {"background": 0.6}, image), np.where(is_glass, image, run(step, image)))
