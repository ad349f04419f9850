import json
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import augcfg
from tests import support

CROP = {"op": "class_balanced_crop", "size": [4, 4]}


def passes(window, share=0.75):
    labels, counts = np.unique(window, return_counts=True)
    counts = counts[labels != 255]
    return len(counts) > 1 and counts.max() / counts.sum() < share


def test_windows_have_the_chances_of_ten_tries_and_one_unchecked():
    mask = np.zeros((4, 43), np.uint8)
    mask[:, 8:12], mask[:, 20:22], mask[:, 30:33], mask[:, 33] = 1, 255, 255, 2
    good = np.array([passes(mask[:, x : x + 4]) for x in range(40)])
    failing = (1 - good.mean()) ** 10
    chances = good * (1 - failing) / good.sum() + failing / 40
    image, crop = np.tile(np.arange(43, dtype=np.uint8), (4, 1)), support.plan(CROP)
    starts = Counter(crop(image=image, mask=mask, index=index)["image"][0, 0] for index in range(1500))
    assert 0.3 < failing < 0.7
    assert stats.chisquare([starts[x] for x in range(40)], chances * 1500).pvalue > 0.001


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_the_mask_is_counted_as_it_stands_with_padding_as_its_fill(plan, dtype):
    mask = np.ones((3, 4), dtype)
    mask[:, 0] = 2
    earlier = {"op": "resize", "scale": 2}, {"op": "flip"}, {"op": "pad", "padding": 3}
    crop = plan(*earlier, CROP | {"attempts": 200}, targets={"mask": {"fill": 255}})
    assert all(passes(crop(image=np.uint8(mask), mask=mask, index=index)["mask"]) for index in range(15))


def test_volumes_clips_and_records(plan, random):
    mask = np.zeros((6, 9, 9), bool)
    mask[:, :, 5:] = True
    for name, size in ("volume", [2, 4, 4]), ("video", [4, 4]):
        crop, pixels = plan(CROP | {"size": size, "attempts": 100}), random(6, 9, 9)
        out = crop(**{name: pixels}, mask=mask, record=True)
        assert out["mask"].mean() == 0.5
        assert_array_equal(crop.replay(json.loads(json.dumps(out["record"])), **{name: pixels})[name], out[name])


def test_a_mask_of_several_channels_is_refused(plan, random):
    with pytest.raises(augcfg.InputError, match=r"3 channels.*targets.mask.colors"):
        plan(CROP)(image=random(8, 8), mask=random(8, 8, 3))


def test_the_ade20k_preset_scales_crops_and_pads_as_mmsegmentation(random):
    preset, sides = augcfg.compile("ade20k_train", seed=0), set()
    image, mask = np.full((30, 40, 3), 150, np.uint8), random(30, 40, high=4)
    for index in range(12):
        out = preset(image=image, mask=mask, index=index, record=True)
        side = int(512 * out["record"]["draws"]["/fit"]["values"]["jitter"])
        shown = np.zeros((512, 512), bool)
        shown[:side, : int(side * 4 / 3 + 0.5)] = True
        assert_array_equal(out["mask"] != 255, shown)
        assert not out["image"][:, ~shown].any()
        grey = out["image"][:, 0, 0] * [58.395, 57.12, 57.375] + [123.675, 116.28, 103.53]
        draws = [step.get("values", {}) for step in out["record"]["draws"].values()]
        drawn = {name: np.ravel(value)[0] for values in draws for name, value in values.items()}
        expected = (150 + 255 * drawn.get("brightness_shift", 0)) * drawn.get("contrast_factor", 1)
        assert_allclose(grey, min(expected, 255), atol=1)
        sides.add(side < 512)
    assert sides == {True, False}
