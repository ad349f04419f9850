"""The non-linear warps, against OpenCV, SciPy, torchvision and Albumentations."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import augcfg

HEIGHT, WIDTH = 45, 60
CORNERS = [0.1, 0.2, 0.05, 0.02, 0.25, 0.1, 0.0, 0.15]
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
FRAME = SQUARE * [WIDTH, HEIGHT]
QUAD = (SQUARE + (1 - 2 * SQUARE) * np.reshape(CORNERS, (4, 2))) * [WIDTH, HEIGHT]
CENTRES = np.indices((HEIGHT, WIDTH))[::-1] + 0.5

both_backends = pytest.mark.parametrize("backend", ["reference", "numpy"])


def run(step, image, backend="reference", index=0, target="image"):
    return augcfg.compile({"seed": 1, "steps": [step]}, backend=backend)(index=index, **{target: image})[target]


def sources(step, size=(HEIGHT, WIDTH), backend="reference", index=0):
    """Where each output pixel reads, as `x, y(, z)`, found by warping a ramp. NaN is outside."""
    ramp = np.stack([*(np.indices(size)[::-1] + 0.5), np.ones(size)], -1).astype(np.float32)
    *axes, inside = np.moveaxis(run(step, ramp, backend, index, "image" if len(size) == 2 else "volume"), -1, 0)
    return np.where(inside > 1 - 1e-6, axes, np.nan)


def assert_reads(found, expected, tolerance=1e-3):
    inside = np.isfinite(found)
    assert inside.mean() > 0.3
    np.testing.assert_allclose(found[inside], np.asarray(expected)[inside], atol=tolerance)


def projected(start, end, points=CENTRES):
    matrix = cv2.getPerspectiveTransform(np.float32(start), np.float32(end))
    return np.moveaxis(cv2.perspectiveTransform(np.moveaxis(points, 0, -1).astype(float), matrix), -1, 0)


@both_backends
def test_transpose_swaps_rows_and_columns(backend):
    volume = np.arange(120, dtype=np.uint8).reshape(2, 4, 5, 3)
    np.testing.assert_array_equal(run({"op": "transpose"}, volume[0], backend), volume[0].swapaxes(0, 1))
    np.testing.assert_array_equal(run({"op": "transpose"}, volume, backend, target="volume"), volume.swapaxes(1, 2))


@both_backends
@pytest.mark.parametrize(("mode", "start", "end"), [("stretch", FRAME, QUAD), ("squeeze", QUAD, FRAME)])
def test_perspective_is_opencvs_homography(backend, mode, start, end):
    found = sources({"op": "perspective", "corners": CORNERS, "mode": mode}, backend=backend)
    assert_reads(found, projected(start, end))


@pytest.mark.parametrize("keep_size", [True, False])
@pytest.mark.parametrize("mode", ["stretch_and_crop", "fit"])
def test_perspective_frames_its_view_as_albumentations(mode, keep_size):
    geometric = pytest.importorskip("albumentations.augmentations.geometric.functional")
    matrix, columns, rows = geometric.compute_perspective_params(np.float32(QUAD), (HEIGHT, WIDTH))
    if mode == "fit":
        matrix, columns, rows = geometric.expand_transform(matrix, (HEIGHT, WIDTH))
    ramp = np.dstack(np.float32(CENTRES))
    theirs = geometric.perspective(ramp, matrix, columns, rows, 0, cv2.BORDER_REPLICATE, keep_size, cv2.INTER_LINEAR)
    found = sources({"op": "perspective", "corners": CORNERS, "mode": mode, "keep_size": keep_size})
    assert_reads(found, np.moveaxis(theirs, -1, 0), 0.8)


def test_perspective_scale_draws_half_normal_corners():
    insets = [sources({"op": "perspective", "scale": 0.1}, (40, 40), index=i)[:, 0, 0] - 0.5 for i in range(200)]
    assert np.nanmean(insets) / 40 == pytest.approx(0.1 * np.sqrt(2 / np.pi), rel=0.12)


def test_perspective_refuses_crossed_corners():
    with pytest.raises(augcfg.ConfigError, match="convex"):
        sources({"op": "perspective", "corners": [0.9, 0.9, 0, 0, 0, 0, 0, 0]})
    with pytest.raises(augcfg.InputError, match="convex"):
        sources({"op": "perspective", "corners": [{"uniform": [0.8, 0.9]}, 0.9, 0, 0, 0, 0, 0, 0]})


def test_grid_does_not_take_a_list_for_a_range():
    with pytest.raises(augcfg.ConfigError, match=r"2 values.*10, or 15.*uniform"):
        sources({"op": "grid_distortion", "distortion": [-0.3, 0.3]})


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ({"op": "perspective", "corners": CORNERS}, {"mode": "squeeze"}),
        ({"op": "lens_distortion", "strength": -0.3}, {"strength": 0.3}),
        ({"op": "grid_distortion", "distortion": 0.3}, {"normalized": False}),
    ],
)
def test_error_policy_refuses_only_what_reads_outside(inside, outside):
    inside = inside | {"out_of_bounds_policy": "error"}
    assert np.isfinite(sources(inside)).all()
    with pytest.raises(augcfg.InputError, match="out_of_bounds_policy"):
        sources(inside | outside)


@both_backends
@pytest.mark.parametrize("k", [-0.4, 0.3])
def test_lens_is_opencvs_camera(backend, k):
    camera = np.array([[WIDTH, 0, (WIDTH - 1) / 2], [0, HEIGHT, (HEIGHT - 1) / 2], [0, 0, 1]])
    maps = cv2.initUndistortRectifyMap(camera, np.array([k, k, 0, 0]), None, camera, (WIDTH, HEIGHT), cv2.CV_32FC1)
    assert_reads(sources({"op": "lens_distortion", "strength": k}, backend=backend), np.array(maps) + 0.5)


@pytest.mark.parametrize("model", ["camera", "fisheye"])
def test_lens_is_albumentations_but_for_half_a_pixel(model):
    albumentations = pytest.importorskip("albumentations")
    theirs = albumentations.OpticalDistortion((0.3, 0.3), mode=model)
    maps = theirs.get_params_dependent_on_data({"shape": (HEIGHT, WIDTH)}, {})
    found = sources({"op": "lens_distortion", "strength": 0.3, "model": model})
    assert_reads(found, np.array([maps["map_x"], maps["map_y"]]) + 0.5, 0.51)


@both_backends
@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("size", [(HEIGHT, WIDTH), (9, 14, 20)])
def test_grid_is_piecewise_linear(backend, normalized, size):
    distortion = np.random.default_rng(0).uniform(-0.5, 0.5, (len(size), 4))
    expected = []
    for centres, extent, cells in zip(np.indices(size)[::-1] + 0.5, size[::-1], distortion, strict=True):
        nodes = np.cumsum([0, *(1 + cells)])
        nodes *= extent / (nodes[-1] if normalized else 4)
        expected.append(np.interp(centres, np.linspace(0, extent, 5), nodes))
    step = {"op": "grid_distortion", "cells": 4, "distortion": distortion.ravel(), "normalized": normalized}
    assert_reads(sources(step, size, backend), expected)


def test_grid_is_albumentations_to_a_pixel():
    geometric = pytest.importorskip("albumentations.augmentations.geometric.functional")
    distortion = np.random.default_rng(1).uniform(-0.3, 0.3, (2, 6))
    steps = geometric.normalize_grid_distortion_steps((HEIGHT, WIDTH), 5, *(1 + distortion).tolist())
    maps = geometric.generate_grid((HEIGHT, WIDTH), steps["steps_x"], steps["steps_y"], 5)
    assert_reads(sources({"op": "grid_distortion", "distortion": distortion[:, :5].ravel()}), np.array(maps) + 0.5, 1.2)


def moves(step, size, backend="reference", index=0):
    """The middle of an elastic field, away from the edges."""
    field = sources({"op": "elastic"} | step, size, backend, index) - np.indices(size)[::-1] - 0.5
    return field[(slice(None), *[slice(6, -6)] * len(size))]


def correlation(field, lag, axis):
    return np.mean(field.swapaxes(0, axis)[lag:] * field.swapaxes(0, axis)[:-lag]) / np.mean(field**2)


@both_backends
@pytest.mark.parametrize(("size", "sigma"), [((260, 260), 3), ((44, 44, 44), 1.5)])
def test_elastic_has_the_statistics_of_blurred_noise(backend, size, sigma):
    ours = moves({"alpha": 12, "sigma": sigma, "noise": "uniform"}, size, backend)
    noise = np.random.default_rng(0).uniform(-1, 1, ours.shape)
    blurred = 12 * ndimage.gaussian_filter(noise, (0, *[sigma] * len(size)), mode="wrap")
    assert ours.std() == pytest.approx(blurred.std(), rel=0.08)
    assert abs(ours.mean()) < 0.1 * ours.std()
    assert abs(np.corrcoef(ours[0].ravel(), ours[-1].ravel())[0, 1]) < 0.12
    for axis in range(1, ours.ndim):
        for lag in (1, 3, 6, 10):
            assert correlation(ours, lag, axis) == pytest.approx(np.exp(-((lag / sigma) ** 2) / 4), abs=0.07)


def test_elastic_alpha_is_as_strong_as_albumentations():
    albumentations = pytest.importorskip("albumentations")
    theirs, fields = albumentations.ElasticTransform(alpha=40, sigma=3), []
    for seed in range(6):
        theirs.set_random_seed(seed)
        map_x = theirs.get_params_dependent_on_data({"shape": (260, 260)}, {})["map_x"]
        fields.append((map_x - np.arange(260))[10:-10, 10:-10])
    assert moves({"alpha": 40, "sigma": 3}, (260, 260)).std() == pytest.approx(np.std(fields), rel=0.08)


def test_elastic_takes_values_for_each_axis():
    x, y = moves({"displacement": [1, 0.25], "sigma": [6, 2]}, (260, 260))
    assert (x.std(), y.std()) == pytest.approx((1, 0.25), rel=0.1)
    assert correlation(x, 6, 1) > 0.7 > 0.2 > correlation(x, 6, 0)
    x, y = moves({"displacement": 1, "sigma": 4, "same_on_all_axes": True}, (40, 40))
    np.testing.assert_allclose(x, y, atol=1e-4)


@both_backends
@pytest.mark.parametrize("per", ["sample", "frame"])
def test_elastic_field_holds_over_a_clip_unless_told(backend, per):
    clip = np.repeat(np.random.default_rng(0).integers(0, 256, (1, 20, 20, 3), np.uint8), 2, 0)
    first, second = run({"op": "elastic", "sigma": 5, "field_per": per}, clip, backend, target="video")
    assert np.array_equal(first, second) == (per == "sample")


@both_backends
@pytest.mark.parametrize("step", [{"op": "perspective", "scale": 0.2}, {"op": "lens_distortion", "strength": 0.5}])
def test_volume_is_warped_slice_by_slice(backend, step):
    volume = np.random.default_rng(0).random((3, 20, 24, 1), np.float32)
    slices = [run(step, image, backend) for image in volume]
    np.testing.assert_allclose(run(step, volume, backend, target="volume"), slices, atol=1e-5)
