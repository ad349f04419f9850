import re

import numpy as np
import pytest

import augcfg
from tests.support import assert_agree, noise, plan


def stages(compiled, **targets):
    return re.findall(r"stage \d+: (.*)", compiled.explain(**targets))


@pytest.mark.parametrize(("preset", "size"), [("imagenet_train", 500), ("imagenet_eval", 500), ("cifar_train", 32)])
@pytest.mark.parametrize("index", range(6))
def test_the_classification_presets_are_one_stage(preset, size, index):
    assert len(stages(augcfg.compile(preset, seed=0), image=noise(size, size, 3), index=index)) == 1


NORMALIZE = {"op": "normalize", "mean": 0.5, "std": 0.25}
TURN = {"op": "affine", "angle": 20}


@pytest.mark.parametrize(
    ("steps", "count"),
    [
        ([{"op": "crop", "crop": [30, 30]}, {"op": "flip"}, {"op": "rotate90"}, NORMALIZE, {"op": "flip"}], 1),
        ([{"op": "resize", "longer": 32}, {"op": "pad", "size": [32, 32]}, NORMALIZE], 1),
        ([TURN, {"op": "crop", "crop": [30, 30]}, TURN, {"op": "salt_and_pepper"}, NORMALIZE], 1),
        ([{"op": "pad", "padding": 4}, TURN], 1),
        ([{"op": "resize", "scale": 2}, TURN], 1),
        ([{"op": "resize", "scale": 0.5}, TURN], 2),
        ([{"op": "affine", "scale": 0.5}, {"op": "affine", "scale": 2}], 2),
        ([TURN, TURN | {"out_of_bounds_policy": "reflect"}], 2),
        ([TURN, TURN | {"interpolation": "nearest"}], 2),
        ([NORMALIZE, TURN], 2),
        ([{"op": "color_jitter", "contrast_factor": 0.5}, NORMALIZE], 2),
    ],
)
def test_how_many_stages(steps, count):
    assert len(stages(plan(*steps), image=noise(48, 64, 3))) == count


def test_unfused_is_a_stage_a_step():
    assert len(stages(plan({"op": "flip"}, TURN, NORMALIZE, fuse=False), image=noise(9, 9, 3))) == 3


def test_a_later_crop_narrows_the_stages_before_it():
    compiled = plan({"op": "resize", "scale": 0.5}, TURN, {"op": "crop", "crop": [10, 10]})
    height, width = re.search(r"→ (\d+)×(\d+)", stages(compiled, image=noise(400, 400, 3))[0]).groups()
    assert max(int(height), int(width)) < 20


def test_a_mean_is_of_the_whole_input_whatever_is_cropped_later():
    image = np.zeros((10, 40, 1), np.uint8)
    image[:, :10] = 200
    out = plan({"op": "color_jitter", "contrast_factor": 0}, {"op": "crop", "crop": [2, 2]})(image=image)["image"]
    assert (out == 50).all()


def test_merged_warps_keep_each_fill_and_bring_nothing_back():
    image = np.full((80, 80, 1), 255, np.uint8)
    image[25:55, 25:55] = 100
    steps = {"op": "affine", "translate": [0.01, 0]}, {"op": "crop", "crop": [24, 24]}, TURN | {"fill_values": 7}
    out = plan(*steps)(image=image)["image"]
    assert (out.min(), out.max()) == (7, 100)
    shifts = ({"op": "affine", "translate": [share, 0], "fill_values": fill} for share, fill in ((0.25, 1), (0.125, 2)))
    assert plan(*shifts)(image=np.full((1, 8), 9, np.uint8))["image"].tolist() == [[2, 1, 1, 9, 9, 9, 9, 9]]


@pytest.mark.parametrize("index", range(8))
def test_merged_warps_of_a_smooth_picture_match_step_by_step(index):
    y, x = np.indices((70, 90)) / 25
    image = (np.sin(np.stack([x, y, x + y], -1)) * 100 + 128).astype(np.uint8)
    turn = {"op": "affine", "angle": {"uniform": [-40, 40]}, "translate": {"uniform": [-0.1, 0.1]}, "fill_values": 128}
    steps = turn, {"op": "random_crop", "size": [50, 60]}, {"op": "flip"}, turn
    fused, unfused = (plan(*steps, fuse=fuse)(image=image, index=index)["image"].astype(int) for fuse in (True, False))
    assert np.abs(fused - unfused).mean() < 0.6


def test_a_filter_saturates_before_the_steps_fused_after_it():
    edge = np.repeat(np.uint8([[0, 255]]), 4, axis=1)
    steps = {"op": "resize", "scale": 3, "interpolation": "cubic"}, {"op": "normalize", "mean": 0, "std": 1}
    out = plan(*steps)(image=edge)["image"]
    assert_agree(np.float32([out.min(), out.max()]), np.float32([0, 1]))


@pytest.mark.parametrize("policy", ["pad", "edge"])
def test_nearest_picks_the_same_side_of_a_boundary_after_padding_and_a_flip(policy):
    steps = (
        {"op": "pad", "padding": [1, 0], "out_of_bounds_policy": policy},
        {"op": "flip"},
        {"op": "resize", "size": [1, 4], "interpolation": "nearest"},
    )
    assert plan(*steps)(image=np.uint8([[1, 2, 3, 4, 5, 6]]))["image"].tolist() == [[6, 4, 2, int(policy == "edge")]]


def test_explain_shows_the_frames_chosen_from_an_array():
    said = plan({"op": "sample_frames", "count": 3, "stride": 2}).explain(video=noise(10, 4, 4, 3))
    assert "read: array; in place; 3 of 10 frames" in said


@pytest.mark.parametrize("policy", ["pad", "reflect", "wrap"])
def test_converting_only_each_frames_part_of_nv12_changes_nothing(policy):
    clip = augcfg.NV12(noise(5, 61, 83), noise(5, 31, 42, 2))
    moves = {"translate": {"uniform": [-0.5, 0.5], "per": "frame"}, "out_of_bounds_policy": policy}
    compiled, rgb = (
        plan({"op": "rotate90"}, TURN | moves, {"op": "crop", "crop": [17, 21]}),
        plan()(video=clip)["video"],
    )
    for index in range(10):
        np.testing.assert_array_equal(
            compiled(video=clip, index=index)["video"], compiled(video=rgb, index=index)["video"]
        )


@pytest.mark.parametrize(
    "beyond",
    [
        {"op": "channel_shift", "shift": [0.5, -0.5, 0.5]},
        {"op": "salt_and_pepper", "prob": 1},
        {"op": "hsv_shift", "value_shift": 0.5},
        {"op": "auto_contrast"},
        {"op": "erase", "fill": "uniform"},
    ],
)
def test_a_stated_range_wider_than_the_type_still_saturates_between_steps(beyond):
    image, stated = noise(6, 7, 3), {"min_value": -500, "max_value": 1000}
    alone = plan(beyond, input=stated)(image=image, index=0)["image"]
    fused = plan(beyond, {"op": "coord_transform"}, input=stated)(image=image, index=0)["image"]
    assert alone.max() == 255
    np.testing.assert_allclose(fused, alone, atol=0.501)


def test_a_lower_clamp_over_full_scale_is_refused():
    with pytest.raises(augcfg.InputError, match=r"full scale is 255, so input\.min_value, 300, must be less"):
        plan({"op": "gaussian_noise", "std": 0.1}, input={"min_value": 300})(image=noise(6, 7, 2))


def test_float16_meets_a_fused_threshold_unrounded():
    steps, image = [{"op": "gamma", "gamma": 0.93}, {"op": "posterize", "bits": 3}], noise(90, 90, 3, dtype="float16")
    fused, apart = (plan(*steps, fuse=fuse)(image=image)["image"] for fuse in (True, False))
    exact = image.astype(float) ** 0.93
    np.testing.assert_array_equal(fused, np.minimum(np.floor(exact * 8), 7) / 8)
    np.testing.assert_array_equal(apart, np.minimum(np.floor(exact.astype(np.float16) * 8), 7) / 8)
    assert (fused != apart).any()
