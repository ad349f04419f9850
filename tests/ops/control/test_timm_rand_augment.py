import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import augcfg
from augcfg._tape import cache
from augcfg.ops import TimmRandAugment
from tests.sampling import DIFFERENT, SAME, gap, own_draws, peer_draws, tiny
from tests.support import noise, plan

GEOMETRY = {"shear_x": "ShearX", "shear_y": "ShearY", "rotate": "Rotate"}
GEOMETRY |= {"translate_x": "TranslateXRel", "translate_y": "TranslateYRel"}
EXACT = {"equalize": "Equalize", "invert": "Invert", "posterize": "Posterize"}
EXACT |= {"solarize": "Solarize", "solarize_add": "SolarizeAdd"}
ROUNDED = {"saturation": "Color", "contrast": "Contrast", "brightness": "Brightness", "sharpness": "Sharpness"}
ROUNDED |= {"auto_contrast": "AutoContrast", "desaturate": "Desaturate", "gaussian_blur": "GaussianBlur"}
NAMES = GEOMETRY | EXACT | ROUNDED
FILTERS = {"nearest": Image.Resampling.NEAREST, "linear": Image.Resampling.BILINEAR, "cubic": Image.Resampling.BICUBIC}
ONE = {"op": "timm_rand_augment", "n": 1, "prob": 1}


@pytest.fixture(scope="module")
def timm():
    return pytest.importorskip("timm.data.auto_augment")


@pytest.fixture
def both_results(timm, monkeypatch):
    """One operation's result here and in timm, at the same magnitude and with each sign."""

    def results(image, operation, magnitude, increasing=True, interpolation="linear", backend="numpy"):
        step = ONE | {"operations": [operation], "magnitude": magnitude, "magnitude_max": 30, "increasing": increasing}
        compiled = plan(step | {"interpolation": interpolation}, backend=backend)
        name = NAMES[operation]
        name += "Increasing" * (increasing and f"{name}Increasing" in timm.NAME_TO_OP)
        options = {"interpolation": FILTERS[interpolation], "magnitude_max": 30}
        options["img_mean"] = (128,) * 3 if image.ndim == 3 else 128
        record = compiled(image=image, index=0, record=True)["record"]
        for sign in 1, -1:
            monkeypatch.setattr(timm, "_randomly_negate", lambda value, sign=sign: sign * value)
            record["draws"]["#0*0"]["units"]["sign"] = 0.5 + sign / 4
            theirs = timm.AugmentOp(name, 1, magnitude, options)(Image.fromarray(image))
            yield compiled.replay(record, image=image)["image"].astype(int), np.array(theirs)

    return results


@pytest.mark.parametrize("increasing", [False, True])
@pytest.mark.parametrize("operation", EXACT | ROUNDED)
def test_a_colour_operation_is_timms_to_a_level(both_results, scene, operation, increasing):
    """Pillow truncates, rounds between the passes of its blur, and treats a filter's border in its own way.

    It also rounds the grey that it blends with, and the large factors of magnitudes over 10 enlarge that.
    """
    margin = {"sharpness": 1, "gaussian_blur": 6}.get(operation, 0)
    inside = (slice(margin, -margin or None),) * 2
    levels = 0 if operation in EXACT else 2 if operation == "gaussian_blur" else 1
    for magnitude, image in (0, scene), (2.5, scene[..., 0]), (6.7, scene), (10, scene), (14, scene), (25, scene):
        for ours, theirs in both_results(image, operation, magnitude, increasing):
            assert_allclose(ours[inside], theirs[inside], 0, levels if magnitude <= 10 else 3 * levels)


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("operation", GEOMETRY)
def test_a_geometric_operation_is_timms_but_for_the_edge_of_the_fill(both_results, scene, operation, interpolation):
    """Pillow's nearest filter rotates in fixed point, and its cubic one is sharper: Keys' with a = -1, not -0.5."""
    whites = both_results(np.full_like(scene, 255), operation, 7.3, interpolation="nearest")
    pairs = both_results(scene, operation, 7.3, interpolation=interpolation)
    for (ours, theirs), (_, white) in zip(pairs, whites, strict=True):
        picture, fill = (ndimage.binary_erosion(white[..., 0] == value, iterations=3) for value in (255, 128))
        assert (ours[fill] == 128).all()
        assert fill.sum() > 100
        errors = abs(ours - theirs)[picture]
        if interpolation == "nearest":
            assert (errors > 0).mean() < 0.002
        else:
            assert errors.max() <= (1 if interpolation == "linear" else 12)
            assert errors.mean() < 1


@pytest.mark.parametrize(
    ("policy", "near_miss"),
    [
        ("rand-m9-mstd0.5-inc1", "rand-m9-mstd0.5"),
        ("rand-m7-n4-mstd0.5-inc1", "rand-m7-n3-mstd0.5-inc1"),
        ("rand-m3-p0.8", "rand-m3-p0.6"),
        ("rand-m8-inc1-mstd101-p1", "rand-m8-inc1-p1"),
        ("rand-m12-mmax20-mstd100-inc1", "rand-m12-mstd100-inc1"),
        ("rand-m6-p0.9-t3aw", "rand-m6-p0.9-t3a"),
        ("rand-p0.9-tweights", "rand-p0.9-t3aw"),
    ],
)
def test_a_policy_draws_what_timms_does(timm, scene, policy, near_miss):
    """Fused warps sample once and the blur has its own border. Both show on so small an image, so they are left out."""
    image, inside = tiny(scene, 16, 12), np.s_[:, 2:-2, 2:-2]
    step = {"op": "timm_rand_augment", "interpolation": "nearest", "fill_values": [20, 240, 90]}
    transform = timm.rand_augment_transform(policy, {"interpolation": FILTERS["nearest"], "img_mean": (20, 240, 90)})
    theirs = peer_draws(transform, Image.fromarray(image), 2000)[inside]
    same, other = (own_draws(plan(step | {"policy": each}, fuse=False), image, 2000) for each in (policy, near_miss))
    assert gap(same[inside], theirs) < SAME
    assert gap(other[inside], theirs) > DIFFERENT


@pytest.mark.parametrize("policy", ["rand", "rand-t3a", "rand-t3aw", "rand-tweights"])
def test_the_sets_of_operations_are_timms(timm, policy):
    theirs, ours = timm.rand_augment_transform(policy), TimmRandAugment(policy=policy)
    names = [op.name.removesuffix("Increasing") for op in theirs.ops]
    chances = np.ones(len(names)) if theirs.choice_weights is None else theirs.choice_weights
    weights = np.array(ours.setting("weights") or np.ones(len(names)))
    assert dict(zip(map(NAMES.get, ours.setting("operations")), weights / weights.sum(), strict=True)) == pytest.approx(
        dict(zip(names, chances / chances.sum(), strict=True))
    )


def test_with_weights_no_operation_is_drawn_twice():
    step = ONE | {"n": 2, "operations": ["invert", "solarize_add", "posterize"], "weights": [6, 3, 1]}
    values, counts = np.unique(own_draws(plan(step), np.full((1, 1), 10, np.uint8), 4000), return_counts=True)
    # 10 becomes 245, 120 or 0 first. The chances are 0.6 × 3/4, 0.6 × 1/4, 0.3 × 6/7, 0.3 × 1/7, 0.1 × 2/3, 0.1 × 1/3.
    expected = {245: 0.45, 240: 0.15, 135: 0.257, 112: 0.043, 255: 0.067, 110: 0.033}
    assert dict(zip(values.tolist(), counts / 4000, strict=True)) == pytest.approx(expected, abs=0.02)


def test_plain_arguments_equal_the_string_and_replace_parts_of_it(scene):
    plain = {"magnitude": 12, "n": 3, "prob": 0.7, "magnitude_std": 2, "magnitude_max": 13, "increasing": True}
    steps = {"policy": "rand-m12-n3-p0.7-mstd2-mmax13-inc1"}, plain, {"policy": "rand-m2-n1-p0-mstd101-inc0"} | plain
    first, *others = (own_draws(plan({"op": "timm_rand_augment"} | step), tiny(scene), 40) for step in steps)
    assert len(np.unique(first, axis=0)) > 30
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policy": ""}, "must start with rand"),
        ({"policy": "augmix-m5"}, "for `op: timm_augmix`"),
        ({"policy": "v0-mstd0.5"}, "for `op: timm_auto_augment`"),
        ({"policy": "rand-m9-w0"}, r"its part 'w0'.*the keys are m \(magnitude\), n"),
        ({"policy": "rand-m9-inc"}, "its part 'inc', there must be a key and then its value"),
        ({"policy": "rand-mstdinf"}, "its part 'mstdinf'"),
        ({"policy": "rand-m9-"}, "its part ''"),
        ({"policy": "rand-m9.5"}, "m must be followed by a whole number"),
        ({"policy": "rand-p1.5"}, "p must be followed by a number from 0 to 1"),
        ({"policy": "rand-mmax0"}, "from 1 to"),
        ({"policy": "rand-m9-m8"}, "m is already given"),
        ({"policy": "rand-tcolor"}, "t must be followed by one of 3a, 3aw, weights"),
        ({"policy": "rand-n15-t3aw"}, "none of the 14 operations is drawn twice"),
        ({"op": "rand_augment", "policy": "rand-m9"}, "for `op: timm_rand_augment`"),
        ({"operations": ["invert"], "weights": [1, 2]}, "one for each of 1 operations"),
        ({"magnitude": {"uniform": [5, 15]}}, "raise magnitude_max"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        plan({"op": "timm_rand_augment"} | arguments)


@pytest.mark.parametrize("index", range(6))
def test_masks_and_boxes_follow_and_a_clips_frames_share_their_draws(index):
    mask = np.zeros((80, 80), np.uint8)
    mask[30:50, 25:55] = 1
    step = ONE | {"n": 2, "magnitude": 4, "operations": list(GEOMETRY), "interpolation": "nearest", "fill_values": 0}
    out = plan(step)(image=mask * 200, mask=mask, boxes=[[25, 30, 55, 50]], index=index)
    assert_array_equal(out["mask"] * 200, out["image"])
    rows, columns = out["mask"].nonzero()
    assert_allclose(out["boxes"][0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], 0, 1.5)
    videomae, frame = plan({"op": "timm_rand_augment", "policy": "rand-m7-n4-mstd0.5-inc1"}), noise(20, 30, 3)
    assert_array_equal(
        videomae(video=[frame] * 3, index=index)["video"], [videomae(image=frame, index=index)["image"]] * 3
    )


@pytest.mark.parametrize("operation", sorted(NAMES.keys() - {"equalize", "auto_contrast", "posterize"}))
def test_deep_images_change_as_bytes_do_and_alpha_keeps_its_tone(scene, operation):
    compiled = plan(ONE | {"operations": [operation], "magnitude": 6})
    expected = compiled(image=scene, index=0)["image"]
    for image, level in (scene * np.uint16(257), 257), (scene / np.float32(255), 1 / 255):
        assert_allclose(compiled(image=image, index=0)["image"] / level, expected, 0, 0.6)
    out = compiled(image=np.dstack([scene, np.full(scene.shape[:2], 255, np.uint8)]), index=0)["image"]
    assert_allclose(out[..., :3], expected, 0, 1)
    assert (out[..., 3] == 255).all()


def test_the_geometric_operations_share_one_tape(monkeypatch):
    monkeypatch.setattr(cache, "PATIENCE", 1)
    traces, trace = [], cache.trace
    monkeypatch.setattr(cache, "trace", lambda *arguments: traces.append(1) or trace(*arguments))
    compiled, image = plan(ONE | {"operations": list(GEOMETRY), "interpolation": "cubic"}), noise(20, 30, 3)
    for index in range(30):
        assert_array_equal(
            compiled(image=image, index=index)["image"], compiled(image=image, index=index, record=True)["image"]
        )
    assert len(traces) == 1
    assert all("planning: compiled" in compiled.explain(image=image, index=index) for index in range(30))
