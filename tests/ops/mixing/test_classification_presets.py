"""The classification presets against their owners' code, on tiny crops."""

import numpy as np
import pytest
from PIL import Image

import augcfg
from tests.sampling import DIFFERENT, SAME, gap, own_draws, peer_draws, seed_peers, tiny

SIDE, DRAWS, CLASSES = 16, 2000, 1000
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def deit(timm, v2):
    policy = {"auto_augment": "rand-m9-mstd0.5-inc1", "color_jitter": 0.3, "interpolation": "bicubic"}
    transform = timm.create_transform(SIDE, is_training=True, re_prob=0.25, re_mode="pixel", re_count=1, **policy)
    return transform, timm.Mixup(0.8, 1.0, label_smoothing=0.1)


def deit3(timm, v2):
    """timm's `3a` is its author's copy of DeiT III's own."""
    transform = timm.create_transform(
        SIDE, is_training=True, auto_augment="3a", color_jitter=0.3, interpolation="bicubic"
    )
    return transform, timm.Mixup(0.8, 1.0, label_smoothing=0.0)


def resnet_v2(timm, v2):
    policy = v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR)
    to_floats = v2.PILToTensor(), v2.ConvertImageDtype(), v2.Normalize(MEAN, STD)
    steps = v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip(), policy, *to_floats, v2.RandomErasing(0.1)
    mix = v2.RandomChoice([v2.MixUp(alpha=0.2, num_classes=CLASSES), v2.CutMix(alpha=1.0, num_classes=CLASSES)])

    def mix_and_smooth(images, labels):
        images, labels = mix(images, labels)
        return images, 0.9 * labels + 0.1 / CLASSES

    return v2.Compose(steps), mix_and_smooth


OWNERS = {"deit_train": deit, "deit3_train": deit3, "resnet_v2_train": resnet_v2}
each_preset = pytest.mark.parametrize("name", OWNERS)


def owners(name):
    return OWNERS[name](pytest.importorskip("timm.data"), pytest.importorskip("torchvision.transforms.v2"))


def unmixed(name, image, *overrides):
    steps = [f"steps.crop.size=[{SIDE}, {SIDE}]", "steps.mix.enabled=false", *overrides]
    return own_draws(augcfg.compile(name, seed=0, overrides=steps), image, DRAWS)


@each_preset
def test_the_windows_are_distributed_as_the_owners(name):
    """The image holds its own coordinates, so two corners of a crop give its window and whether it is mirrored."""
    image, (crop, flip, *_) = (
        np.uint8(6 * np.indices((30, 40))[[0, 1, 0]].transpose(1, 2, 0)),
        owners(name)[0].transforms,
    )
    theirs = peer_draws(lambda image: flip(crop(image)), Image.fromarray(image), DRAWS)[:, [0, -1], [0, -1]]
    later = [f"steps.{step.name}.enabled=false" for step in augcfg.load(name).steps[2:]]
    same, other = (unmixed(name, image, *later, *more) for more in ([], ["steps.crop.scale=[0.2, 1]"]))
    assert gap(same.transpose(0, 2, 3, 1)[:, [0, -1], [0, -1]], theirs) < SAME
    assert gap(other.transpose(0, 2, 3, 1)[:, [0, -1], [0, -1]], theirs) > DIFFERENT


@each_preset
def test_the_pixels_before_mixing_are_distributed_as_the_owners(scene, name):
    """Pixel by pixel, the crop's place hides much else, so each channel's mean and deviation are compared as well."""
    image, (transform, _) = tiny(scene, 40, 30), owners(name)
    theirs = peer_draws(lambda image: transform(image).numpy(), Image.fromarray(image), DRAWS)
    same, other = unmixed(name, image), unmixed(name, image, "steps.policy.p=0.7")
    assert gap(same, theirs) < SAME
    same, other, theirs = (np.hstack([each.mean((2, 3)), each.std((2, 3))]) for each in (same, other, theirs))
    assert gap(same, theirs) < SAME
    assert gap(other, theirs) > DIFFERENT


@each_preset
def test_weights_boxes_and_labels_are_distributed_as_the_owners(name):
    """A black and a white image mix, so the first result is the share that each pixel takes from the partner."""
    torch, (_, mix), side, count = pytest.importorskip("torch"), owners(name), 64, 600
    images = np.stack([np.zeros((side, side, 1), np.float32), np.ones((side, side, 1), np.float32)])
    config = augcfg.load(name)
    compiled = augcfg.compile({"seed": 0, "targets": config.targets, "steps": config.steps[-1:]})
    outs = [compiled.batch(image=images, label=[0, 1], index=[0, 1], epoch=epoch) for epoch in range(count)]
    seed_peers()
    mixed = [mix(torch.tensor(images).permute(0, 3, 1, 2).clone(), torch.arange(2)) for _ in range(count)]
    ours = [np.array([out[key] for out in outs]).squeeze() for key in ("image", "label")]
    theirs = [np.array([each[i].numpy() for each in mixed]).squeeze() for i in range(2)]
    assert gap(ours[0][:, 0], theirs[0][:, 0]) < SAME
    assert gap(ours[1][:, 0, :3], theirs[1][:, 0, :3]) < SAME
    np.testing.assert_allclose(ours[1][..., 2:], theirs[1][..., 2:], rtol=1e-5)
    np.testing.assert_allclose(ours[0].sum(1), 1, atol=1e-6)  # A batch has one choice, one weight and one box.


@pytest.mark.parametrize(("name", "side"), [("deit_train", 224), ("deit3_train", 192), ("resnet_v2_train", 176)])
def test_a_batch_of_any_size_gives_tensors_and_soft_labels(scene, name, side):
    out = augcfg.compile(name, seed=0).batch(image=[scene] * 3, label=[5, 6, 999], index=range(3))
    assert (out["image"].shape, out["image"].dtype, out["label"].shape) == (
        (3, 3, side, side),
        np.float32,
        (3, CLASSES),
    )
    np.testing.assert_allclose(out["label"].sum(1), 1, atol=1e-4)
