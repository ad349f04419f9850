import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import stats

import augcfg
from tests.ops.control.test_auto_augment import NAMES
from tests.sampling import DIFFERENT, SAME, gap, own_draws, peer_draws, tiny
from tests.support import noise, plan

COLORS = ["posterize", "solarize", "contrast", "equalize"]
both_kinds = pytest.mark.parametrize("op", ["augmix", "timm_augmix"])


@pytest.mark.parametrize("operation", [name for name in NAMES if name != "identity"])
def test_an_operation_is_torchvisions_to_a_level(scene, torchvision, operation):
    """With so small an `alpha`, the original or the one chain takes all the weight."""
    v2, image = pytest.importorskip("torchvision.transforms.v2"), scene[:48, :54]
    theirs = v2.AugMix()
    magnitudes, signed = theirs._AUGMENTATION_SPACE[NAMES[operation]]
    magnitudes = magnitudes(10, *image.shape[:2])
    compiled = plan({"op": "augmix", "width": 1, "depth": 1, "alpha": 0.001, "severity": 10, "operations": [operation]})
    changed = [
        out
        for i in range(12)
        if (out := compiled(image=image, index=i, record=True))["image"].tobytes() != image.tobytes()
    ]
    assert len(changed) >= 3
    for out in changed:
        units = out["record"]["draws"]["#0*0*0"]["units"]
        amount = 0.0 if magnitudes is None else float(magnitudes[int(10 * units["magnitude"])])
        amount *= -1 if signed and units["sign"] < 0.5 else 1
        arguments = NAMES[operation], amount, theirs.interpolation, theirs._fill
        expected = torchvision(theirs._apply_image_or_video_transform, image, *arguments)
        levels = 2 if operation == "saturation" else 1  # On tensors, torchvision also truncates the grey.
        assert_allclose(out["image"][1:-1, 1:-1].astype(int), expected[1:-1, 1:-1], 0, levels)


@pytest.mark.parametrize("alpha", [0.4, 1])
def test_the_weights_are_a_beta_draw_and_a_dirichlet_one(alpha):
    """Each chain leaves this pixel as it is or makes it black, so the result is the weight of what kept it."""
    step = {"op": "timm_augmix", "depth": 1, "alpha": alpha, "magnitude": 10, "magnitude_std": 0}
    compiled, rng = plan(step | {"operations": ["posterize", "saturation"]}), np.random.default_rng(0)
    ours = own_draws(compiled, np.ones((1, 1), np.float32), 800).ravel()
    chains = (rng.dirichlet([alpha] * 3, 20000) * rng.integers(0, 2, (20000, 3))).sum(1)
    expected = 1 - rng.beta(alpha, alpha, 20000) * (1 - chains)
    assert stats.ks_2samp(ours.astype(float).round(4), expected.round(4)).pvalue > 0.01


def test_it_draws_what_torchvisions_does(scene):
    v2, image = pytest.importorskip("torchvision.transforms.v2"), tiny(scene, 16, 12)
    theirs = peer_draws(v2.AugMix(severity=7, mixture_width=2), Image.fromarray(image), 1000) + 0.5  # It truncates.
    same, other = (own_draws(plan({"op": "augmix", "width": 2, "severity": each}), image, 1000) for each in (7, 4))
    assert gap(same, theirs) < SAME
    assert gap(other, theirs) > DIFFERENT


@pytest.mark.parametrize(
    ("policy", "other"), [("augmix-m5-w4-d2", "augmix-m5-w4-d1"), ("augmix-m7-w1-a0.5-b1-mstd1", None)]
)
def test_a_policy_draws_what_timms_does(scene, policy, other):
    timm, image = pytest.importorskip("timm.data"), tiny(scene, 16, 16)
    options = {"is_training": True, "interpolation": "nearest", "separate": True, "mean": (0.5, 0.5, 0.5)}
    _, transform, _ = timm.create_transform(16, auto_augment=policy, **options)
    theirs = peer_draws(transform, Image.fromarray(image), 1000) + 0.5  # It truncates.
    step = {"op": "timm_augmix", "interpolation": "nearest"}
    assert gap(own_draws(plan(step | {"policy": policy}), image, 1000), theirs) < SAME
    assert other is None or gap(own_draws(plan(step | {"policy": other}), image, 1000), theirs) > DIFFERENT


@both_kinds
def test_targets_that_cannot_follow_are_refused_by_name(op):
    image, mask, boxes = noise(20, 30, 3), noise(20, 30), [[2, 3, 10, 12]]
    compiled = plan({"op": op}, targets={"label": {"kind": "class", "classes": 3}, "right": {"kind": "image"}})
    with pytest.raises(
        augcfg.InputError, match=rf"step 1 \({op}\): .* so mask and boxes cannot follow; give `operations`"
    ):
        compiled(image=image, mask=mask, boxes=boxes, labels=[1])
    with pytest.raises(augcfg.InputError, match="so boxes cannot follow"):
        compiled(video=[image] * 2, boxes=[np.array(boxes), np.zeros((0, 4))])
    out = compiled(image=image, right=image, label=2, record=True)
    assert_array_equal(out["right"], out["image"])
    assert out["label"].tolist() == [0, 0, 1]
    with pytest.raises(augcfg.InputError, match="cannot be inverted"):
        compiled.invert(out["record"], mask=mask)


@both_kinds
def test_with_no_geometry_the_other_targets_are_left_alone(op):
    image, mask, flip = noise(20, 30, 3), noise(20, 30), {"op": "flip"}
    compiled = plan(flip, {"op": op, "operations": COLORS}, flip | {"axis": "vertical"})
    out = compiled(image=image, mask=mask, boxes=[[2, 3, 10, 12]], index=0, record=True)
    assert_array_equal(out["image"], compiled(image=image, index=0)["image"])
    assert_array_equal(out["mask"], mask[::-1, ::-1])
    assert out["boxes"].tolist() == [[20, 8, 28, 17]]
    assert_array_equal(compiled.invert(out["record"], mask=out["mask"])["mask"], mask)


@both_kinds
def test_a_record_replays_and_a_mixup_can_follow(op):
    pool = [{"image": noise(20, 30, 3, seed=i), "index": i} for i in range(2)]
    alone, mixed = plan({"op": op}), plan({"op": op}, {"op": "mixup"})
    first, second = (alone(**item, record=True) for item in pool)
    again = plan({"op": op}, seed=5).replay(json.loads(json.dumps(first["record"])), image=pool[0]["image"])
    assert_array_equal(again["image"], first["image"])
    assert_allclose(mixed(**pool[0], mix=pool)["image"], first["image"] / 2 + second["image"] / 2, 0, 0.5)


def test_a_chain_that_clamps_z_scores_is_warned_of():
    with pytest.warns(augcfg.InputWarning, match=r"step 1 \(augmix\) clamps floats"):
        plan({"op": "augmix", "operations": COLORS})(image=np.float32([[-2, 0.5, 3]]))


@pytest.mark.parametrize(("policy", "message"), [("augmix-w0", "from 1 to 16"), ("augmix-d-1", "its part 'd'")])
def test_a_bad_string_is_refused(policy, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        plan({"op": "timm_augmix", "policy": policy})
