from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augcfg

NAMES = {
    "identity": "Identity",
    "shear_x": "ShearX",
    "shear_y": "ShearY",
    "translate_x": "TranslateX",
    "translate_y": "TranslateY",
    "rotate": "Rotate",
    "brightness": "Brightness",
    "saturation": "Color",
    "contrast": "Contrast",
    "sharpness": "Sharpness",
    "posterize": "Posterize",
    "solarize": "Solarize",
    "auto_contrast": "AutoContrast",
    "equalize": "Equalize",
}


def results_of(torchvision, policy, name, image, bins):
    """What torchvision's policy can make of the image with one operation, by signed bin."""
    from torchvision.transforms import InterpolationMode, v2

    policy = getattr(v2, policy)()
    magnitudes_of, signed = policy._AUGMENTATION_SPACE[name]
    magnitudes = magnitudes_of(31, *image.shape[:2])
    apply = partial(policy._apply_image_or_video_transform, interpolation=InterpolationMode.NEAREST, fill=policy._fill)
    return {
        sign * i: torchvision(apply, image, name, 0.0 if magnitudes is None else sign * float(magnitudes[i]))
        for i in bins
        for sign in ((1, -1) if signed else (1,))
    }


def closest(results, out):
    """The bin whose result this is, bar the border and a few pixels that are sampled on a boundary."""
    wrong = {i: (abs(out - (result + 0.0))[1:-1, 1:-1] > 1).mean() for i, result in results.items()}
    assert min(wrong.values()) < 0.01
    return min(wrong, key=wrong.get)


@pytest.mark.parametrize("operation", NAMES)
def test_rand_augment_matches_torchvision(step, scene, torchvision, operation):
    results = results_of(torchvision, "RandAugment", NAMES[operation], scene, [17])
    outs = [step("rand_augment", scene, n=1, magnitude=17, operations=[operation], index=i) for i in range(6)]
    assert {closest(results, out) for out in outs} == set(results)


@pytest.mark.parametrize("operation", ["shear_y", "translate_x", "rotate", "brightness", "posterize", "solarize"])
def test_trivial_augment_matches_torchvision(step, scene, torchvision, operation):
    image = scene[:48, :54]
    results = results_of(torchvision, "TrivialAugmentWide", NAMES[operation], image, range(31))
    assert (
        len({closest(results, step("trivial_augment", image, operations=[operation], index=i)) for i in range(8)}) > 2
    )


def test_each_operation_is_drawn_apart(step):
    plan = augcfg.compile(
        {"seed": 0, "steps": [{"op": "rand_augment", "operations": ["identity", "solarize"], "magnitude": 30}]},
        backend=step.backend,
    )
    out = plan.batch(image=np.full((200, 1, 1, 3), 10, np.uint8), index=range(200))["image"]
    assert_array_equal(np.unique(out), [10, 245])
    assert 0.4 < (out == 245).mean() < 0.6


def test_a_magnitude_needs_a_bin():
    with pytest.raises(augcfg.ConfigError, match="at most 9"):
        augcfg.load({"steps": [{"op": "rand_augment", "bins": 10, "magnitude": {"uniform": [0, 10]}}]})


@pytest.mark.parametrize("preset", ["imagenet_randaugment", "simclr"])
def test_presets_give_distinct_views(step, scene, preset):
    plan = augcfg.compile(preset, seed=0, backend=step.backend)
    first, second = (plan(image=scene, index=0, view=view)["image"] for view in range(2))
    assert (first.shape, first.dtype) == ((3, 224, 224), np.float32)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("index", range(6))
def test_masks_and_boxes_follow_a_policy(step, index):
    mask = np.zeros((80, 80), np.uint8)
    mask[30:50, 25:55] = 1
    policy = {"op": "rand_augment", "operations": ["shear_x", "shear_y", "translate_x", "translate_y", "rotate"]}
    plan = augcfg.compile({"seed": 0, "steps": [policy]}, backend=step.backend)
    out = plan(image=mask * 200, mask=mask, boxes=[[25, 30, 55, 50]], index=index)
    assert_array_equal(out["mask"] * 200, out["image"])
    rows, columns = out["mask"].nonzero()
    assert_allclose(out["boxes"][0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], 0, 1.5)
