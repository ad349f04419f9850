"""Masks, boxes, keypoints and inversion follow the pixels through the non-linear warps."""

import numpy as np
import pytest
from scipy import ndimage

import augcfg

pytestmark = pytest.mark.parametrize("backend", ["reference", "numpy"])
SIZE = 60, 80
IMAGE = np.zeros(SIZE, np.uint8)
CENTRES = np.indices(SIZE)[::-1] + 0.5
STEPS = [
    {"op": "transpose"},
    *({"op": "perspective", "scale": 0.1, "mode": mode} for mode in ("stretch", "stretch_and_crop", "fit", "squeeze")),
    {"op": "perspective", "scale": 0.1, "mode": "fit", "keep_size": False},
    {"op": "elastic", "displacement": 2, "sigma": 10},
    {"op": "grid_distortion"},
    {"op": "grid_distortion", "normalized": False},
    {"op": "lens_distortion", "strength": 0.6, "center": [0.4, 0.55]},
    {"op": "lens_distortion", "strength": -0.25, "model": "fisheye"},
]
every_warp = pytest.mark.parametrize("step", STEPS, ids=lambda step: "-".join(map(str, step.values())))


def plan_of(backend, *steps):
    return augcfg.compile({"seed": 3, "steps": steps, "targets": {"heat": {"kind": "heatmap"}}}, backend=backend)


def value_at(image, points):
    return ndimage.map_coordinates(image, np.transpose(points)[::-1] - 0.5, order=1)


@every_warp
def test_keypoint_stays_on_its_blob(backend, step):
    points = np.array([[25.3, 20.8], [55, 38.2], [30.5, 41]])
    blobs = np.dstack([np.exp(-((CENTRES[0] - x) ** 2 + (CENTRES[1] - y) ** 2) / 2) for x, y in points])
    out = plan_of(backend, {"op": "flip"}, step, {"op": "affine", "angle": 10})(image=blobs, keypoints=points, index=0)
    found = [np.array(ndimage.center_of_mass(out["image"][..., i]))[::-1] + 0.5 for i in range(3)]
    np.testing.assert_allclose(out["keypoints"], found, atol=0.35)
    assert out["keypoints_visible"].all()


@every_warp
def test_box_encloses_its_mask(backend, step):
    boxes = np.array([[10, 8, 50, 30], [40, 25, 80, 60], [0, 0, 80, 60]])
    masks = np.zeros((3, *SIZE), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, boxes, strict=True):
        mask[top:bottom, left:right] = 1
    for index in range(3):
        out = plan_of(backend, step)(image=IMAGE, masks=masks, boxes=boxes * 1.0, index=index)
        assert len(out["boxes"]) == 3
        for mask, box in zip(out["masks"], out["boxes"], strict=True):
            rows, columns = ndimage.find_objects(mask)[0]
            gaps = np.array([columns.start - box[0], rows.start - box[1], box[2] - columns.stop, box[3] - rows.stop])
            assert (gaps > -0.55).all()
            assert (gaps < 1.6).all()


@every_warp
def test_invert_puts_predictions_back(backend, step):
    plan, points = plan_of(backend, step), np.array([[25.3, 20.8], [55, 38.2]])
    heat, mask = np.dstack(CENTRES).astype(np.float32), (CENTRES[0] // 16 + CENTRES[1] // 20 * 5).astype(np.uint8)
    out = plan(image=IMAGE, heat=heat, mask=mask, keypoints=points, index=0, record=True)
    back = plan.invert(out["record"], heat=out["heat"], mask=out["mask"], keypoints=out["keypoints"])
    middle = np.s_[18:40, 24:54]
    np.testing.assert_allclose(back["keypoints"], points, atol=1e-5)
    np.testing.assert_allclose(back["heat"][middle], heat[middle], atol=0.15)
    assert (back["mask"][middle] == mask[middle]).mean() > 0.93


def test_keypoints_find_their_pixels_where_the_field_folds(backend):
    points = np.random.default_rng(0).uniform(20, 40, (200, 2))
    plan = plan_of(backend, {"op": "elastic", "displacement": 4, "sigma": 4})
    out = plan(image=np.dstack(CENTRES), keypoints=points, index=0)
    shown = np.transpose([value_at(out["image"][..., axis], out["keypoints"]) for axis in range(2)])
    np.testing.assert_allclose(shown, points, atol=0.3)


def test_what_a_lens_never_shows_is_out_of_view(backend):
    plan = plan_of(backend, {"op": "lens_distortion", "strength": -2})
    out = plan(image=IMAGE, keypoints=[[1, 1], [40, 30], [np.nan, 3]], boxes=[[0, 0, 80, 60], [0, 0, 5, 5]])
    assert out["keypoints_visible"].tolist() == [False, True, False]
    np.testing.assert_allclose(out["boxes"], [[0, 0, 80, 60]])


def test_each_frame_has_its_own_bend(backend):
    step, points = {"op": "elastic", "sigma": 10, "field_per": "frame"}, np.full((3, 1, 2), 30.0)
    clip = np.stack([np.dstack(CENTRES)] * 3)
    plan = plan_of(backend, step)
    out = plan(video=clip, heat=clip, keypoints=points, index=0, record=True)
    assert len(np.unique(out["keypoints"])) == 6
    for frame, moved in zip(out["video"], out["keypoints"], strict=True):
        np.testing.assert_allclose([value_at(frame[..., axis], moved)[0] for axis in range(2)], 30, atol=0.02)
    back = plan.invert(out["record"], heat=out["heat"])["heat"]
    np.testing.assert_allclose(back[:, 15:-15, 15:-15], clip[:, 15:-15, 15:-15], atol=0.1)


def test_downscale_changes_only_the_image(backend):
    noise = np.random.default_rng(0).integers(0, 9, SIZE, np.uint8)
    targets = {"mask": noise, "heat": noise * 1.0, "boxes": [[3.3, 4, 17, 9]], "keypoints": [[5.5, 7.25]]}
    out = plan_of(backend, {"op": "downscale", "scale": 0.13})(image=noise, **targets)
    assert (out["image"] != noise).mean() > 0.5
    for name, given in targets.items():
        np.testing.assert_array_equal(out[name], given)


def test_targets_follow_sampled_frames(backend):
    step = {"op": "sample_frames", "count": 3, "stride": 2, "start": 0, "out_of_bounds_policy": "pad", "mask_fill": 9}
    frames = np.arange(1, 5, dtype=np.uint8).reshape(4, 1, 1)
    plan = plan_of(backend, {"op": "reverse_frames"}, step)
    out = plan(video=np.zeros((4, 8, 8, 1), np.uint8), mask=np.tile(frames, (8, 8)), keypoints=np.tile(frames * 1.0, 2))
    assert out["mask"][:, 0, 0].tolist() == [4, 2, 9]
    assert out["keypoints"][:2, 0, 0].tolist() == [4, 2]
    assert out["keypoints_visible"][:, 0].tolist() == [True, True, False]
