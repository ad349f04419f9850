"""The kernels, on the host and on any device, where the contract's small three-channel clips do not reach."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest

import augcfg
from augcfg._backends.cuda import launching
from tests.backends.cuda.host_gpu import HostGpu, OnDevice, install
from tests.backends.cuda.real_gpu import real_cupy
from tests.support import assert_agree, noise, plan

to_device = OnDevice

TURN = {"op": "affine", "angle": 23, "scale": 1.2, "fill_values": 1}
SPECKLE = {"op": "salt_and_pepper", "prob": 0.3}
EVERY_KERNEL = [
    {"op": "resize", "size": [19, 75]},
    {"op": "resize", "size": [3, 2], "interpolation": "cubic"},
    TURN,
    TURN | {"interpolation": "nearest"},
    TURN | {"interpolation": "cubic", "out_of_bounds_policy": "wrap"},
    {"op": "gaussian_blur", "sigma": 7},
    {"op": "median_blur", "radius": 1},
    {"op": "unsharp_mask", "radius": 15, "threshold": 0.1},
    {"op": "crop", "crop": [150, 99], "out_of_bounds_policy": "reflect"},
    {"op": "color_jitter", "contrast_factor": 0.5},
    {"op": "equalize"},
    SPECKLE | {"per_channel": True},
]


@pytest.fixture(autouse=True, params=["host", pytest.param("device", marks=pytest.mark.gpu)])
def place(request, monkeypatch):
    if request.param == "host":
        install(monkeypatch, HostGpu())
    else:
        monkeypatch.setitem(globals(), "to_device", real_cupy().asarray)


def both(*steps, against="numpy", config=None, **targets):
    """The first target's results on the GPU and on the host."""
    name = next(iter(targets))
    moved = {target: to_device(array) for target, array in targets.items()}
    ours = plan(*steps, backend="auto", **config or {})(**moved, index=1)[name].get()
    return ours, plan(*steps, backend=against, **config or {})(**targets, index=1)[name]


@pytest.mark.parametrize("channels", [1, 2, 4, 9])
@pytest.mark.parametrize("step", EVERY_KERNEL, ids=lambda step: step["op"])
def test_any_number_of_channels(step, channels):
    assert_agree(*both(step, against="reference", image=noise(70, 37, channels)))


@pytest.mark.parametrize("step", EVERY_KERNEL, ids=lambda step: step["op"])
def test_a_turned_and_padded_result(step):
    pad = {"op": "crop", "crop": [170, 120], "out_of_bounds_policy": "pad", "fill_values": 9}
    assert_agree(*both(step, {"op": "rotate90"}, pad, {"op": "flip"}, image=noise(70, 37, 3)))


@pytest.mark.parametrize("step", EVERY_KERNEL, ids=lambda step: step["op"])
def test_a_single_pixel(step):
    assert_agree(*both(step, against="reference", image=noise(1, 1, 3)))


@pytest.mark.parametrize(
    "step",
    [
        {"op": "resize", "size": [4, 40, 9]},
        {"op": "rotate", "angle": 30, "axis": [1, 2, 3]},
        {"op": "rotate", "angle": 30, "axis": [1, 2, 3], "interpolation": "nearest"},
        {"op": "gaussian_blur", "sigma": 1},
        {"op": "median_blur", "radius": 1},
        {"op": "elastic"},
        {"op": "crop", "crop": [12, 9, 40], "out_of_bounds_policy": "pad"},
        SPECKLE,
    ],
    ids=lambda step: step["op"],
)
def test_volumes(step):
    assert_agree(*both(step, against="reference", volume=noise(2, 9, 17, 35, 2, dtype="uint16")))


def test_a_shrink_with_more_taps_than_a_tile_keeps():
    assert_agree(*both({"op": "resize", "size": [5, 37]}, against="reference", image=noise(900, 700, 1, dtype="f4")))


def test_a_block_takes_several_tiles_when_scratch_memory_is_short(monkeypatch):
    monkeypatch.setattr(launching, "_MOST_SCRATCH_BLOCKS", 2)
    assert_agree(*both({"op": "gaussian_blur", "sigma": 1}, SPECKLE, image=noise(70, 100, 6)))


@pytest.mark.parametrize("per_channel", [False, True])
def test_nearest_sampling_and_integer_noise_are_identical_to_the_cpus(per_channel):
    steps = (
        {"op": "resize", "size": [90, 60], "interpolation": "nearest"},
        {"op": "affine", "angle": 45, "interpolation": "nearest"},
        SPECKLE | {"per_channel": per_channel},
        {"op": "rotate90"},
    )
    np.testing.assert_array_equal(*both(*steps, video=noise(2, 60, 40, 3, dtype="uint16")))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "bool"])
def test_masks_come_through_exactly(dtype):
    mask = noise(50, 70) > 127 if dtype == "bool" else noise(50, 70, dtype=dtype)
    pad = {"op": "crop", "crop": [60, 60], "out_of_bounds_policy": "pad", "mask_fill": 1}
    steps = pad, {"op": "affine", "angle": 23}, {"op": "pixel_dropout", "prob": 0.2, "mask_fill": 1}
    ours, expected = both(*steps, against="reference", config={"fuse": False}, mask=mask, image=noise(50, 70, 3))
    np.testing.assert_array_equal(ours, expected, strict=True)
    np.testing.assert_array_equal(*both(*steps, mask=mask, image=noise(50, 70, 3)), strict=True)


def test_every_half_comes_back_as_it_was():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    wide = plan(backend="auto", output={"dtype": "float32"})(image=to_device(halves))["image"]
    np.testing.assert_array_equal(wide.get(), halves.astype(np.float32))
    np.testing.assert_array_equal(plan(backend="auto", output={"dtype": "float16"})(image=wide)["image"].get(), halves)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32"])
def test_casts_round_and_saturate(dtype):
    values = np.array([[0.5, 1.5, -2.5, 254.5, 7e4, -7e4, 1e300, -1e300, math.inf, -math.inf, math.nan, 1e-7]])
    ours, expected = both(against="reference", config={"output": {"dtype": dtype}}, image=values)
    np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("step", [{"op": "resize", "size": [40, 80]}, {"op": "median_blur", "radius": 2}, TURN])
def test_a_nan_spreads_only_where_it_has_weight(step):
    image = noise(40, 40, 1, dtype="float32")
    image[9:30, 7:12] = math.nan
    ours, expected = both(step, against="reference", image=image)
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(expected))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e30])
def test_sums_hold_any_magnitude_and_sign(scale):
    image = (noise(70, 70, 1, dtype="float64") - 0.4) * scale
    config = {"input": {"min_value": -scale, "max_value": scale}}
    ours, _ = both({"op": "color_jitter", "contrast_factor": 0}, config=config, image=image)
    np.testing.assert_allclose(ours, image.mean(), rtol=1e-12)


SHARED = Path(__file__).parents[4] / "shared"
RECORDED = Path(os.environ.get("DALI_CASES", SHARED / "acceptance/dali_cases")).with_suffix(".json")


def recorded_cases():
    """DALI's own outputs are not part of the project. The tests of those operators in `tests/ops` need none."""
    if not RECORDED.exists():
        return [pytest.param(None, marks=pytest.mark.skip(f"{RECORDED} is missing; set DALI_CASES"))]
    return [pytest.param(case, id=case["id"]) for case in json.loads(RECORDED.read_text()) if "config" in case]


@pytest.mark.parametrize("case", recorded_cases())
def test_what_dali_gave(case):
    with np.load(RECORDED.with_suffix(".npz")) as arrays:
        given, expected = arrays[case["input"]], arrays.get(case.get("expected"))
    compiled = augcfg.compile(case["config"], backend="cupy")
    for value in given, to_device(given):
        if case.get("raises"):
            with pytest.raises(augcfg.InputError):
                compiled(**{case["target"]: value})
            continue
        out = compiled(**{case["target"]: value})[case["target"]].get()
        assert (out.shape, out.dtype) == (expected.shape, expected.dtype)
        far = ~(np.abs(out.astype(float) - expected) <= case["atol"])
        assert far.sum() <= case["outliers"] * far.size
