"""Data that does not run from 0 to 1 or to 255: z-scores, ranges that start below 0, and 32-bit integers."""

import numpy as np
import pytest

import augcfg
from augcfg._compiler.lowering import lower
from augcfg._compiler.steps import build_nodes
from augcfg._ir.canvas import Canvas
from augcfg._model.registry import operators
from augcfg._random.draws import DrawContext
from augcfg._runtime.range_check import first_to_clamp
from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import assert_agree, noise, plan

EXAMPLES = [
    pytest.param({"op": op, **example}, id=f"{op}-{i}")
    for op, model in operators().items()
    for i, example in enumerate(model.examples)
    if "." not in op and not (model.partners or model.needs_scan)
]
SCORES = 3 * np.random.default_rng(0).standard_normal((40, 50, 3)).astype(np.float32)
UNCLAMPED, CT = {"clamp": False}, {"min_value": -1024, "max_value": 3071}
LUMA = [0.299, 0.587, 0.114]


@pytest.fixture(params=["reference", "numpy", "cupy"])
def backend(request, monkeypatch):
    if request.param == "cupy":
        install(monkeypatch, Unwrapped())
    return request.param


def needs_a_range(step):
    if "3a" in step.get("policy", ""):  # Those three operations have no histogram.
        return False
    by_operations = step["op"].endswith(("_augment", "augmix")) and "equalize" in step.get("operations", ["equalize"])
    named = step["op"] in ("auto_contrast", "equalize", "clahe", "hsv_shift", "hsv_gain", "jpeg_artifacts")
    by_lightness = step["op"] in ("stain_jitter", "snow_cover", "tone_curve")
    by_hue = step["op"] == "iso_noise" and step.get("hue_degrees") != 0
    fills_a_type = step["op"] == "from_float" and "max_value" not in step
    return by_operations or named or by_lightness or by_hue or fills_a_type or "hsv" in step.values()


@pytest.mark.parametrize("step", EXAMPLES)
def test_unclamped_a_step_carries_z_scores_or_refuses_them(step, backend):
    compiled, video = plan(step, backend=backend, input=UNCLAMPED, fuse=False), np.stack([SCORES] * 3)
    if needs_a_range(step):
        with pytest.raises(augcfg.InputError, match=r"input\.clamp is false"):
            compiled(video=video, index=0)
        return
    out = compiled(video=video, index=0)["video"]
    assert_agree(out, plan(step, backend="reference", input=UNCLAMPED)(video=video, index=0)["video"], levels=3)
    sets_a_range = step["op"] == "to_float" or (step["op"].endswith("_window") and step.get("clip", True))
    assert out.dtype.kind != "f" or sets_a_range or out.min() < 0 or out.max() > 1


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"op": "brightness_contrast", "contrast_factor": 1.25, "brightness_shift": 0.5}, 1.25 * SCORES + 0.5),
        ({"op": "gamma", "gamma": 0.7}, np.sign(SCORES) * np.abs(SCORES) ** 0.7),
        ({"op": "invert"}, 1 - SCORES),
        ({"op": "solarize"}, np.where(SCORES >= 0.5, 1 - SCORES, SCORES)),
        ({"op": "posterize", "bits": 2}, np.floor(4 * SCORES) / 4),
        ({"op": "grayscale", "channels": 1}, SCORES @ np.float32(LUMA)[:, None]),
        ({"op": "color_jitter", "hue_degrees": 120}, np.roll(SCORES, 1, -1)),
        ({"op": "multiplicative_noise", "low": 2, "high": 2}, 2 * SCORES),
        ({"op": "gaussian_noise", "std": 0, "mean": -1}, SCORES - 1),
        (
            {
                "op": "sequence",
                "steps": [{"op": "convert_color", "to": "lab"}, {"op": "convert_color", "source": "lab", "to": "rgb"}],
            },
            SCORES,
        ),
    ],
    ids=lambda value: value["op"] if isinstance(value, dict) else "",
)
def test_unclamped_formulas(step, expected, backend):
    image = SCORES.astype(np.float64)
    compiled = plan(step, backend=backend, input=UNCLAMPED)
    for _ in range(8):  # The later calls play a tape.
        np.testing.assert_allclose(compiled(image=image)["image"], expected, atol=1e-5)


def test_unclamped_shot_noise_leaves_what_holds_no_light(backend):
    image = SCORES.copy()
    image[0, 0] = np.inf, -np.inf, np.nan
    out = plan({"op": "shot_noise", "scale": 1e-3}, backend=backend, input=UNCLAMPED)(image=image)["image"]
    dark = (image < 0) | ~np.isfinite(image)
    np.testing.assert_allclose(out[dark], image[dark], rtol=1e-5)
    assert 0 < np.abs(out[~dark] - image[~dark]).mean() < 0.03


def test_a_dumped_config_still_tells_whether_clamp_was_stated():
    for stated in None, True, False:
        config = augcfg.load({"input": {"clamp": stated}})
        assert augcfg.load(config.model_dump()).input.clamp is stated


def test_integers_are_clamped_all_the_same():
    steps, image = [{"op": "channel_shift", "shift": 0.5}, {"op": "equalize"}], noise(9, 9, 3)
    np.testing.assert_array_equal(
        plan(*steps, input=UNCLAMPED)(image=image)["image"], plan(*steps)(image=image)["image"]
    )


@pytest.mark.parametrize("step", [step for step in EXAMPLES if "steps" not in step.values[0]])
def test_a_step_that_clamps_can_be_told_from_its_primitives(step):
    def found(**options):
        canvas = Canvas((40, 50), 3, 3, np.dtype("float32"), 0.0, 1.0, kind="video", **options)
        return first_to_clamp(lower(build_nodes(augcfg.load({"steps": [step]}).steps), DrawContext(0, {}), canvas, []))

    if needs_a_range(step):
        assert step["op"].endswith("_augment") or found() == f"step 1 ({step['op']})"
    else:
        assert found(clamps_floats=False) is None


@pytest.mark.parametrize(
    "step",
    [
        {"op": "gamma", "gamma": 0.7, "gain": 0.9},
        {"op": "shot_noise", "scale": 1e-3},
        {"op": "clahe"},
        {"op": "equalize", "per_channel": False},
        {"op": "grayscale", "method": "lightness"},
        *({"op": "convert_color", "to": space} for space in ("hsv", "lab", "ycbcr")),
        *({"op": "convert_color", "source": space, "to": "gray"} for space in ("hsv", "lab", "ycbcr")),
    ],
    ids=lambda step: step["op"],
)
def test_a_range_that_starts_below_0_is_toned_as_one_that_starts_there(step, backend):
    levels = (noise(40, 50, 3, dtype="uint16") >> 4).astype(np.int16)
    expected = plan(step, backend=backend, input={"min_value": 0, "max_value": 4095})(image=levels, index=0)["image"]
    assert_agree(plan(step, backend=backend, input=CT)(image=levels - 1024, index=0)["image"], expected - 1024)


def test_gamma_on_ct_follows_its_formula_through_to_float(backend):
    scan, gamma = np.arange(-1024, 3072, dtype=np.int16).reshape(64, 64), {"op": "gamma", "gamma": 1.5}
    expected = 4095 * ((scan + 1024) / 4095) ** 1.5 - 1024
    np.testing.assert_allclose(plan(gamma, backend=backend, input=CT)(image=scan)["image"], expected, atol=0.51)
    out = plan({"op": "to_float"}, gamma, backend=backend, input=CT)(image=scan)["image"]
    np.testing.assert_allclose(out, expected / 3071, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "stated", "steps", "expected"),
    [
        (np.int16(2047), CT, [{"op": "to_float"}], 0),
        (np.int16(0), CT, [{"op": "to_float", "min_value": -1024}], 3071 / 4095),
        (
            np.int16(1024),
            CT,
            [{"op": "coord_transform", "M": 2**-12}, {"op": "to_float", "min_value": 0, "max_value": 1}],
            0.75,
        ),
        (np.int16(3071), CT, [{"op": "to_float"}, {"op": "coord_transform", "M": 100, "dtype": "int16"}], -101),
        (np.int16(32767), {}, [{"op": "to_float"}, {"op": "coord_transform", "M": 100, "dtype": "int16"}], -101),
        (
            np.uint8(255),
            {"min_value": 16},
            [{"op": "to_float"}, {"op": "coord_transform", "M": 100, "dtype": "int8"}],
            -101,
        ),
        (np.float32(1), {"min_value": -1}, [{"op": "coord_transform", "M": 100, "dtype": "int8"}], -101),
    ],
)
def test_invert_mirrors_the_range_that_a_rescaling_leaves(given, stated, steps, expected):
    out = plan(*steps, {"op": "invert"}, backend="reference", input=stated)(image=np.full((2, 2), given))["image"]
    np.testing.assert_allclose(out, expected, atol=1e-6)


@pytest.mark.parametrize("backend", ["numpy", "cupy"], indirect=True)
@pytest.mark.parametrize("step", EXAMPLES)
def test_32_bit_integers_agree_with_the_reference(step, backend):
    # Tables and normal noise are made in `float32`, which has one level in 256 of these.
    coarse = step["op"] in ("auto_contrast", "equalize", "clahe", "gaussian_noise", "additive_noise", "iso_noise")
    coarse |= needs_a_range(step)
    for dtype in "int32", "uint32":
        video = noise(3, 40, 50, 3, dtype=dtype)
        fast, slow = (plan(step, backend=b, fuse=False)(video=video, index=0)["video"] for b in (backend, "reference"))
        levels = 2**14 if coarse and "hsv" not in str(step) else len(step.get("steps", [step]))
        assert_agree(fast, slow, levels=levels if fast.dtype.kind != "f" else 1)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_32_bit_integers_keep_their_last_bits(dtype, backend):
    image = noise(40, 50, 3, dtype=dtype)
    image[0, :, 0] = 2**30 + np.arange(-25, 25)

    def run(**step):
        return plan(step, backend=backend)(image=image)["image"]

    np.testing.assert_array_equal(run(op="invert"), ~image, strict=True)
    np.testing.assert_array_equal(run(op="posterize", bits=16), image >> 16 << 16, strict=True)
    np.testing.assert_array_equal(
        run(op="solarize", threshold=2**30 + 1, units="value"), np.where(image > 2**30, ~image, image)
    )
    np.testing.assert_array_equal(run(op="channel_shift", shift=1, units="value"), image + 1)
