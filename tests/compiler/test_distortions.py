"""The non-linear warps and the rank filters under the passes: fusion, region push-down and extreme values."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import augcfg
from tests.support import assert_agree, noise, plan

POLICIES = st.sampled_from(["pad", "edge", "reflect", "reflect_101", "wrap"])
MODES = st.sampled_from(["stretch", "stretch_and_crop", "fit", "squeeze"])
DISTORTIONS = [
    {"op": "perspective", "scale": 0.1},
    {"op": "elastic", "displacement": 1.5, "sigma": 8},
    {"op": "grid_distortion"},
    {"op": "lens_distortion", "strength": 0.4},
]
every_distortion = pytest.mark.parametrize("step", DISTORTIONS, ids=lambda step: step["op"])
seeded = settings(max_examples=120, deadline=None, derandomize=True, database=None)
SMOOTH = ndimage.gaussian_filter(noise(60, 80, 3, dtype="float32"), (5, 5, 0)) * 8 - 3.5


def step_of(op, **arguments):
    return st.fixed_dictionaries({"op": st.just(op), **arguments})


def distortions(most):
    """Steps whose strengths reach `most` times what is usual."""
    border = {"out_of_bounds_policy": POLICIES, "interpolation": st.sampled_from(["nearest", "linear", "cubic"])}
    signed = st.floats(-min(most, 100), min(most, 100))
    return st.one_of(
        step_of("perspective", scale=st.floats(0, most / 2), mode=MODES, **border),
        step_of("elastic", displacement=st.floats(0, min(5 * most, 1e6)), sigma=st.floats(0.5, 20 * most), **border),
        step_of(
            "grid_distortion",
            cells=st.integers(1, 64),
            distortion=st.just({"choice": [-min(most, 1), 0, min(most, 100)]}),
            normalized=st.booleans(),
            **border,
        ),
        step_of("lens_distortion", strength=signed, model=st.sampled_from(["camera", "fisheye"]), **border),
    )


FILTERS = st.one_of(
    step_of("median_blur", radius=st.integers(0, 9) | st.just([3, 1])),
    step_of("box_blur", radius=st.integers(0, 9) | st.just([3, 1])),
    step_of("downscale", scale=st.floats(0.01, 1)),
    step_of("unsharp_mask", radius=st.integers(0, 5), threshold=st.just(0.1)),
)
WINDOWS = step_of(
    "slice",
    axis_names=st.just("HW"),
    start=st.tuples(st.integers(-3, 32), st.integers(-3, 32)),
    shape=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    out_of_bounds_policy=st.just("pad"),
)
TURNS = step_of("rotate90", k=st.integers(0, 3))


def stages(*steps):
    return plan(*steps).explain(image=SMOOTH).count("\n  stage ")


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


@seeded
@given(TURNS, distortions(1) | FILTERS, TURNS, WINDOWS)
def test_decoding_only_a_region_is_exact(before, step, after, window):
    image, steps = noise(37, 45, 3), (before, step, after, window)
    found = plan(*steps)(image=png(image), index=0)["image"]
    np.testing.assert_array_equal(found, plan(*steps)(image=image, index=0)["image"])
    assert_agree(found, plan(*steps, backend="reference")(image=image, index=0)["image"])


@every_distortion
def test_a_crop_after_a_distortion_reads_a_small_region(step):
    words = plan(step, {"op": "crop", "crop": [16, 16]}).explain(image=png(noise(200, 200, 3)))
    rows, columns = words.split("region ")[1].split("(")[1].split(")")[0].split("×")
    assert max(int(rows), int(columns)) < 50


@seeded
@given(distortions(1e6), st.tuples(st.integers(1, 20), st.integers(1, 20)), st.integers(0, 99))
def test_extreme_values_give_pixels_of_the_input(step, size, index):
    image, mask = noise(*size, 3) // 2 + 50, noise(*size) % 3 * 2
    out = plan(step | {"fill_values": 100})(
        image=image, mask=mask, boxes=[[0, 0, 1, 1]], keypoints=[[1, 1]], index=index
    )
    assert 10 < out["image"].min() <= out["image"].max() < 220
    assert set(np.unique(out["mask"])) <= {0, 2, 4}
    assert np.isfinite(out["boxes"]).all()


@every_distortion
@pytest.mark.parametrize("size", [(33, 300), (9, 20, 21)])
def test_nearest_picks_the_same_pixels_on_both_backends(step, size):
    given = {"image" if len(size) == 2 else "volume": noise(*size, 1), "mask": np.arange(np.prod(size)).reshape(size)}
    for index in range(3):
        fast, slow = (plan(step, backend=backend)(**given, index=index) for backend in ("numpy", "reference"))
        np.testing.assert_array_equal(fast.pop("mask"), slow.pop("mask"))
        assert_agree(*fast.values(), *slow.values())


@every_distortion
def test_a_distortion_samples_once_with_rigid_steps(step):
    turn = {"op": "affine", "angle": 20, "fill_values": 0.5}
    steps = (
        {"op": "crop", "crop": [50, 70]},
        turn,
        step | {"fill_values": 1},
        turn | {"fill_values": 0.2},
        {"op": "flip"},
    )
    assert stages(*steps) == 1
    fused, unfused = (plan(*steps, fuse=fuse)(image=SMOOTH, index=0)["image"] for fuse in (True, False))
    assert np.median(np.abs(fused - unfused)) < 0.005
    assert np.abs(fused - unfused).max() < 0.3


@every_distortion
def test_a_distortion_never_restores_what_a_shrink_lost(step):
    assert stages({"op": "affine", "scale": 0.5}, step) == 2
    assert stages(step, {"op": "affine", "scale": 2}) == 2
    assert stages(step, step) == 2


def test_only_the_first_merged_step_reads_outside_by_another_policy():
    turn, edge = {"op": "affine", "angle": 20}, {"op": "lens_distortion", "out_of_bounds_policy": "edge"}
    assert stages(turn, edge | {"strength": 0.3}) == 2
    assert stages(edge | {"strength": 0.3}, turn) == 1
    inside = turn, edge | {"strength": -0.3, "center": 0.5}, {"op": "flip"}
    fused, unfused = (plan(*inside, fuse=fuse)(image=SMOOTH, index=0)["image"] for fuse in (True, False))
    assert np.median(np.abs(fused - unfused)) < 0.005


@every_distortion
def test_a_distortion_never_brings_back_what_a_crop_removed(step):
    image = np.full((60, 80), 255, np.uint8)
    image[15:45, 20:60] = 0
    steps = {"op": "affine", "angle": 1}, {"op": "crop", "crop": [26, 36]}, step, {"op": "affine", "angle": 30}
    assert not plan(*steps)(image=image, index=0)["image"].any()


@pytest.mark.parametrize(
    "step", [{"op": "median_blur", "radius": [2, 31]}, {"op": "unsharp_mask", "radius": 15, "threshold": 0.1}]
)
@pytest.mark.parametrize("size", [(5, 530), (1, 1), (70, 2)])
def test_widest_windows_on_long_and_tiny_images(step, size):
    image = noise(*size, 2, dtype="uint16")
    assert_agree(plan(step)(image=image)["image"], plan(step, backend="reference")(image=image)["image"])


@pytest.mark.parametrize(
    ("preset", "target", "shape"),
    [
        ("medical_volume", "volume", (8, 20, 24, 1)),
        ("medical_volume", "image", (20, 24, 1)),
        ("document_scan", "image", (40, 30, 3)),
    ],
)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_presets_vary_the_pixels_and_keep_the_labels(preset, target, shape, dtype):
    compiled, pixels, mask = augcfg.compile(preset, seed=0), noise(*shape, dtype=dtype), noise(*shape[:-1]) % 2 * 7 + 1
    out = compiled.batch(**{target: [pixels] * 30}, mask=[mask] * 30, index=range(30))
    assert (out[target].shape, out[target].dtype) == ((30, *shape), dtype)
    assert len({sample.tobytes() for sample in out[target]}) > 15
    assert set(np.unique(out["mask"])) == {1, 8}


@pytest.mark.parametrize("op", ["box_blur", "median_blur"])
@pytest.mark.parametrize(("radius", "dtype"), [(1, "uint8"), (3, "uint8"), (8, "uint8"), (2, "uint16"), (3, "float32")])
def test_padding_and_a_program_follow_a_window_in_its_stage(op, radius, dtype):
    steps = (
        {"op": op, "radius": radius},
        {"op": "crop", "crop": [30, 290], "crop_pos_x": 0.9, "out_of_bounds_policy": "pad", "fill_values": 1},
        {"op": "flip"},
        {"op": "salt_and_pepper", "prob": 0.1},
    )
    image = noise(20, 310, 3, dtype=dtype)
    assert stages(*steps) == 1
    fast, slow = (plan(*steps, backend=backend, output={"layout": "CHW"}) for backend in ("numpy", "reference"))
    assert_agree(fast(image=image, index=0)["image"], slow(image=image, index=0)["image"])


@pytest.mark.parametrize("size", [(7, 600), (90, 11), (1, 1)])
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("k", [0, 1, 2])
def test_nearest_resize_picks_the_references_pixels(size, layout, k):
    turn, image = {"op": "rotate90", "k": k}, noise(30, 270, 3)
    steps = turn, {"op": "resize", "size": size, "interpolation": "nearest"}, turn
    fast, slow = (plan(*steps, backend=backend, output={"layout": layout}) for backend in ("numpy", "reference"))
    np.testing.assert_array_equal(fast(image=image)["image"], slow(image=image)["image"])
