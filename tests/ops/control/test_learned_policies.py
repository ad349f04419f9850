import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg.ops._control import learned_policies
from tests.sampling import DIFFERENT, SAME, gap, own_draws, peer_draws, tiny
from tests.support import plan

FILL = 20, 240, 90


def as_entry(name, chance, magnitude):
    name = name.removesuffix("Rel").removesuffix("Increasing").removesuffix("Original").lower()
    name = {"color": "saturation", "gaussianblurrand": "randomblur"}.get(name, name)
    return name, chance, 0 if name in ("equalize", "invert", "autocontrast") else magnitude


def entries(table):
    return [[(name.replace("_", ""), *rest) for name, *rest in line] for line in table]


def each_result(compiled, image):
    """The results of each line of the table, with all its operations run and with each pair of signs."""
    for line in range(25):
        for signs in (0.25, 0.75), (0.75, 0.25):
            record = compiled(image=image, index=0, record=True)["record"]
            record["draws"] = {f"#0*{i}": {"units": {"runs": 0.0, "sign": sign}} for i, sign in enumerate(signs)}
            record["draws"]["#0"] = {"units": {"line": (line + 0.5) / 25}}
            yield line, [1 if sign > 0.5 else -1 for sign in signs], compiled.replay(record, image=image)["image"]


def assert_close(ours, theirs, line):
    """Each library rounds in its own way, which a second operation can enlarge, or take over a threshold."""
    errors = abs(ours - np.array(theirs, int))[1:-1, 1:-1]
    assert np.median(errors) <= 2, line
    assert (errors > 8).mean() < 0.03, line


@pytest.mark.parametrize("policy", ["imagenet", "cifar10", "svhn"])
def test_each_line_is_torchvisions(scene, policy):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    theirs = v2.AutoAugment(v2.AutoAugmentPolicy(policy), v2.InterpolationMode.BILINEAR, FILL)
    assert entries(learned_policies._TABLES[policy]) == [
        [as_entry(*each) for each in line] for line in theirs._policies
    ]
    compiled = plan({"op": "auto_augment", "policy": policy, "fill_values": FILL, "interpolation": "linear"})
    for line, signs, ours in each_result(compiled, scene):
        image = Image.fromarray(scene)
        for (name, chance, index), sign in zip(theirs._policies[line], signs, strict=True):
            magnitudes, signed = theirs._AUGMENTATION_SPACE[name]
            amount = 0 if index is None else float(magnitudes(10, *scene.shape[:2])[index]) * (sign if signed else 1)
            if chance:
                image = theirs._apply_image_or_video_transform(image, name, amount, theirs.interpolation, theirs._fill)
        assert_close(ours, image, line)


@pytest.mark.parametrize("policy", ["v0", "v0r", "original", "originalr"])
def test_each_line_is_timms(scene, policy, monkeypatch):
    timm = pytest.importorskip("timm.data.auto_augment")
    theirs = timm.auto_augment_policy(policy, {"interpolation": Image.Resampling.NEAREST})
    expected = [[as_entry(op.name, op.prob, op.magnitude) for op in line] for line in theirs]
    assert entries(learned_policies._TIMM_TABLES[policy]) == expected
    compiled = plan({"op": "timm_auto_augment", "policy": policy, "interpolation": "nearest"}, fuse=False)
    for line, signs, ours in each_result(compiled, scene):
        image = Image.fromarray(scene)
        for op, sign in zip(theirs[line], signs, strict=True):
            monkeypatch.setattr(timm, "_randomly_negate", lambda value, sign=sign: sign * value)
            op.prob = float(op.prob > 0)
            image = op(image) if op.prob else image
        assert_close(ours, image, line)


@pytest.mark.parametrize(("policy", "other"), [("imagenet", "cifar10"), ("cifar10", "svhn"), ("svhn", "imagenet")])
def test_a_policy_draws_what_torchvisions_does(scene, policy, other):
    v2, image = pytest.importorskip("torchvision.transforms.v2"), tiny(scene, 24, 18)
    theirs = peer_draws(v2.AutoAugment(v2.AutoAugmentPolicy(policy)), Image.fromarray(image), 2000)
    assert gap(own_draws(plan({"op": "auto_augment", "policy": policy}), image, 2000), theirs) < SAME
    assert gap(own_draws(plan({"op": "auto_augment", "policy": other}), image, 2000), theirs) > DIFFERENT


@pytest.mark.parametrize(
    ("policy", "other"), [("v0", "v0-mstd5"), ("original-mstd2", "originalr-mstd2"), ("3a", "3a-mstd3")]
)
def test_a_policy_draws_what_timms_does(scene, policy, other):
    timm, image = pytest.importorskip("timm.data.auto_augment"), tiny(scene, 24, 18)
    transform = timm.auto_augment_transform(policy, {"interpolation": Image.Resampling.NEAREST})
    theirs, step = (
        peer_draws(transform, Image.fromarray(image), 2000),
        {"op": "timm_auto_augment", "interpolation": "nearest"},
    )
    inside = np.s_[:, 4:-4, 4:-4]  # The blur's border is not Pillow's.
    assert gap(own_draws(plan(step | {"policy": policy}), image, 2000)[inside], theirs[inside]) < SAME
    assert gap(own_draws(plan(step | {"policy": other}), image, 2000)[inside], theirs[inside]) > DIFFERENT


@pytest.mark.parametrize(
    ("policy", "message"),
    [("v1", "must start with v0 or v0r"), ("v0-m9", "the keys are mstd"), ("svhn", "for `op: auto_augment`")],
)
def test_a_bad_string_is_refused(policy, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        plan({"op": "timm_auto_augment", "policy": policy})
