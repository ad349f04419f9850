"""Windows, z-scores and the other intensity steps, against formulas. `test_intensity_peers.py` has the libraries."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import augcfg
from tests.support import assert_agree, noise

MEASURING = [
    {"op": "z_score"},
    {"op": "percentile_window"},
    {"op": "intensity_contrast", "factor": 1.3},
    {"op": "intensity_gamma", "gamma": 0.7},
    {"op": "intensity_gamma", "gamma": 1.5, "invert": True, "keep_stats": True},
]


def scores(*shape, dtype="float32"):
    return np.random.default_rng(0).normal(1, 3, shape).astype(dtype)


def test_a_window_takes_its_ends_or_its_level_and_width(plan):
    ct = np.arange(-1000, 1000, 5, dtype=np.int16).reshape(4, 10, 10)
    expected = (ct + 160) / 400
    for window in {"low": -160, "high": 240}, {"level": 40, "width": 400}:
        assert_agree(plan({"op": "intensity_window", **window})(volume=ct)["volume"], expected.clip(0, 1).astype("f4"))
    loose = plan(
        {"op": "intensity_window", **window, "to": [-1, 1], "clip": False}, {"op": "channel_shift", "shift": 0}
    )
    assert_agree(loose(volume=ct)["volume"], (2 * expected - 1).astype("f4"))


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_a_ct_goes_through_a_window_or_z_scores_into_other_steps(plan, dtype):
    ct = (scores(6, 20, 30) * 200).astype(dtype)
    shift = {"op": "channel_shift", "shift": 0.1}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        standard = plan({"op": "z_score"}, shift)(volume=ct)["volume"]
        windowed = plan({"op": "intensity_window", "low": 0, "high": 510, "to": [0, 255]}, shift)(volume=ct)["volume"]
    assert_agree(standard, ((ct - ct.mean()) / ct.std() + 0.1).astype("f4"))
    assert_agree(windowed, ((ct / 2).clip(0, 255) + 25.5).clip(0, 255).astype("f4"))
    with pytest.raises(augcfg.InputError, match="z_score"):
        plan({"op": "z_score"}, {"op": "equalize"})(volume=ct)


def test_a_window_gives_z_scores_a_range_again_unless_clamping_is_off(plan):
    steps = {"op": "z_score"}, {"op": "percentile_window"}, {"op": "channel_shift", "shift": 0.5}
    assert plan(*steps)(image=scores(9, 9))["image"].max() == 1
    assert plan(*steps, input={"clamp": False})(image=scores(9, 9))["image"].max() == 1.5


@pytest.mark.parametrize("dtype", ["int16", "int32", "float16", "float32", "float64"])
@pytest.mark.parametrize("per_channel", [True, False])
def test_statistics_are_of_each_channel_or_of_all_and_may_skip_zeros(plan, dtype, per_channel):
    volume = (scores(5, 6, 261, 5) * [1, 2, 3, 4, 50]).astype(dtype)
    volume[:, :4] = 0
    values, axes = np.where(volume == 0, np.nan, volume.astype(float)), (0, 1, 2) if per_channel else None
    options = {"per_channel": per_channel, "nonzero": True}
    expected = np.nan_to_num((values - np.nanmean(values, axes)) / np.nanstd(values, axes))
    assert_agree(plan({"op": "z_score", **options})(volume=volume)["volume"], expected.astype("f4"))
    low, high = np.nanpercentile(values, [3.3, 90], axes)
    out = plan({"op": "percentile_window", "low": 3.3, "high": 90, "clip": False, **options})(volume=volume)["volume"]
    assert_agree(out, ((volume - low) / (high - low)).astype("f4"))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    image=st.sampled_from([32, 64]).flatmap(
        lambda bits: arrays.arrays(
            f"float{bits}",
            arrays.array_shapes(min_dims=2, max_dims=2, max_side=20),
            elements=st.integers(-9, 9).map(lambda i: i * 2.0 ** (3 * abs(i) - 9)),
        )
    ),
    low=st.integers(0, 49),
    high=st.integers(50, 100),
)
def test_percentiles_are_exact_whatever_the_outliers(plan, image, low, high):
    out = plan({"op": "percentile_window", "low": low, "high": high, "clip": False})(image=image)["image"]
    low, high = np.percentile(image.astype(float), [low, high])
    np.testing.assert_allclose(out, (image - low) / (high - low or 1), rtol=1e-5, atol=1e-6)


def test_percentiles_tell_apart_the_last_digits_of_doubles(plan):
    image = -1 - np.random.default_rng(0).permutation(101)[None] * 2.0**-52
    out = plan({"op": "percentile_window", "low": 10, "high": 60})(image=image)["image"]
    assert_agree(out, (((image + 1) * 2.0**52 + 90) / 50).clip(0, 1).astype("f4"))


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_z_scores_of_floats_far_from_zero_are_precise_at_any_width_and_stride(plan, layout):
    for width, step in itertools.product([3, 8, 21], [1, -1]):
        planes = (scores(2, 7, width) / 100 + 5000)[..., ::step]
        exact = np.moveaxis(planes, 0, -1).astype(float)
        image = planes if layout == "CHW" else np.moveaxis(planes, 0, -1).copy()
        out = plan({"op": "z_score"}, input={"layout": layout}, output={"layout": "HWC"})(image=image)["image"]
        assert_agree(out, ((exact - exact.mean((0, 1))) / exact.std((0, 1))).astype("f4"))


@pytest.mark.parametrize("step", MEASURING, ids=str)
@pytest.mark.parametrize("value", [0.0, -2.3, 1e20])
def test_a_constant_patch_gives_no_nan(plan, step, value):
    out = plan(step)(volume=np.full((3, 10, 19), value, np.float32))["volume"]
    np.testing.assert_array_equal(out, np.float32(value) if step["op"].startswith("intensity") else 0)


@pytest.mark.parametrize("step", MEASURING, ids=str)
def test_values_that_are_not_finite_change_no_others(plan, step):
    clean = scores(5, 40)
    odd = np.resize(np.float32([np.nan, np.inf, -np.inf]), (5, 3))
    out = plan(step)(image=np.hstack([odd, clean]))["image"]
    assert_agree(out[:, 3:], plan(step)(image=clean)["image"])
    clamps = step["op"] in ("percentile_window", "intensity_contrast")
    np.testing.assert_array_equal(out[:, :3], odd.clip(out[:, 3:].min(), out[:, 3:].max()) if clamps else odd)
    assert np.isnan(plan(step)(image=np.full((2, 9), np.nan, np.float32))["image"]).all()


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float16"])
def test_gamma_that_keeps_statistics_rounds_once_and_keeps_the_range(plan, dtype):
    image = (np.abs(scores(20, 30)) * 15 + 20).astype(dtype)
    curve = ((image.astype(float) - image.min()) / np.ptp(image.astype(float))) ** 0.6
    expected = (curve - curve.mean()) / curve.std() * image.astype(float).std() + image.astype(float).mean()
    steps = {"op": "intensity_gamma", "gamma": 0.6, "keep_stats": True}, {"op": "to_float"}
    out = plan(*steps, input={"min_value": 0, "max_value": 250})(image=image)["image"]
    np.testing.assert_allclose(out * 250, expected.clip(0 if dtype == "uint8" else -np.inf), atol=0.51)


@pytest.mark.parametrize("shape", [(7, 9, 300), (1, 9, 11), (9, 11)])
def test_a_bias_field_is_the_exponential_of_its_drawn_polynomial(plan, shape):
    name = "volume" if len(shape) == 3 else "image"
    out = plan({"op": "bias_field"})(**{name: np.full(shape, -2, np.float32)}, record=True)
    (draws,) = out["record"]["draws"].values()
    assert len(draws["units"]) == (20 if len(shape) == 3 else 10)
    axes = np.meshgrid(*[(np.arange(n) - (n - 1) / 2) / max((n - 1) / 2, 0.5) for n in shape], indexing="ij")
    exponent = sum(
        (unit - 0.5) * np.prod([axis ** int(power) for axis, power in zip(axes, term.split()[3:], strict=True)], 0)
        for term, unit in draws["units"].items()
    )
    np.testing.assert_allclose(out[name], -2 * np.exp(exponent), rtol=1e-5)


@pytest.mark.parametrize("step", [{"op": "bias_field", "per_channel": True}, *MEASURING], ids=str)
def test_later_moves_of_a_volume_change_nothing(plan, step):
    volume = scores(9, 12, 21, 2)
    moves = {"op": "flip", "axis": "depth"}, {"op": "rotate90"}, {"op": "crop", "crop": [4, 9, 7], "crop_pos_x": 0.9}
    alone = plan(step)(volume=volume, index=0)["volume"]
    assert_agree(plan(step, *moves)(volume=volume, index=0)["volume"], plan(*moves)(volume=alone)["volume"])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_crop_of_a_bias_field_has_the_very_bits_of_the_whole(plan, dtype):
    volume, step = scores(6, 20, 301, 1, dtype=dtype), {"op": "bias_field"}
    crop = {"op": "crop", "crop": [3, 9, 190], "crop_pos_x": 1, "crop_pos_y": 1, "crop_pos_z": 1}
    whole = plan(step)(volume=volume, index=0)["volume"]
    np.testing.assert_array_equal(plan(step, crop)(volume=volume, index=0)["volume"], whole[-3:, -9:, -190:])


def test_a_scale_saturates_integers_and_leaves_floats_unclamped(plan):
    twice, half = ({"op": "intensity_scale", "factor": factor} for factor in (2, 0.5))
    image = noise(8, 9)
    assert_agree(plan(twice, half)(image=image)["image"], image.clip(0, 128))
    assert_agree(plan(twice)(image=scores(8, 9))["image"], 2 * scores(8, 9))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "intensity_window"}, "give low and high, or level and width"),
        ({"op": "intensity_window", "low": 0, "width": 5}, "not low and width"),
        ({"op": "intensity_window", "low": 164, "high": -57}, "must be under high"),
        ({"op": "intensity_window", "low": 0, "high": 1, "to": [1, 0]}, "must be over the first"),
        ({"op": "percentile_window", "low": 60, "high": 40}, "must be under high"),
    ],
)
def test_a_window_that_is_none_is_refused(step, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        augcfg.load({"steps": [step]})


def test_drawn_ends_that_cross_are_refused(plan):
    with pytest.raises(augcfg.InputError, match="must be under high"):
        plan({"op": "intensity_window", "low": {"uniform": [5, 6]}, "high": 5})(image=noise(3, 3))
