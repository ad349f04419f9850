"""Every form of argument value, on clips, points and batches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augcfg

MATRICES = np.array([[[1, 0, 2], [0, 1, -1]], [[0.9, 0.3, 0], [0.1, 1.2, 1]], [[-1, 0, 9], [0, 1, 0]]])
EACH = {"uniform": [0.2, 1.4], "per": "frame"}
ROTATION = {"op": "rotation", "angle": {"uniform": [-40, 40], "per": "frame"}, "center": {"uniform": [0, 9]}}
STEPS = [
    {"op": "slice", "axis_names": "WH", "rel_start": {"uniform": [-0.5, 0.5], "per": "frame"}, "rel_shape": 0.7}
    | {"out_of_bounds_policy": "reflect"},
    {"op": "slice", "axis_names": "CW", "start": {"uniform": [-2, 2]}, "shape": {"uniform": [2, 4]}}
    | {"out_of_bounds_policy": "pad", "fill_values": {"uniform": [0, 255], "per": "frame"}},
    {"op": "slice", "axes": [-1, -2], "start": {"uniform": [-2, 2]}, "end": 9, "out_of_bounds_policy": "trim_to_shape"},
    {"op": "crop", "crop": [9, 9], "crop_pos_x": {"ramp": [0, {"uniform": [0, 1]}]}, "out_of_bounds_policy": "wrap"},
    {"op": "salt_and_pepper", "prob": {"uniform": [0, 1], "per": "frame"}},
    {"op": "warp_affine", "transforms": [ROTATION, {"op": "scale", "scale": EACH}], "inverse_map": False},
    {"op": "warp_affine", "matrix": {"choice": MATRICES, "per": "frame"}},
    {"op": "rotate", "angle": {"uniform": [-180, 180], "per": "frame"}},
    {"op": "coord_transform", "M": EACH, "T": {"normal": [0, 9]}},
    {"op": "gaussian_blur", "sigma": EACH},
    {"op": "gaussian_blur", "window_size": {"choice": [3, 5]}},
    {"op": "laplacian", "scale": EACH, "dtype": "float32"},
]


def offsets(plan, value, frames=4, **call):
    """The values that an argument of two numbers takes over a sequence."""
    return plan({"op": "coord_transform", "T": value})(points=np.zeros((frames, 1, 2)), **call)["points"][:, 0]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("form", ["frames", "arg"])
def test_a_matrix_for_each_frame(plan, noise, form, flat):
    clip, given = noise(3, 8, 9, 3), MATRICES.reshape(3, 6) if flat else MATRICES
    value = {"frames": given} if form == "frames" else {"arg": "m", "per": "frame"}
    out = plan({"op": "warp_affine", "matrix": value})(video=clip, args={"m": given})["video"]
    for frame, matrix, result in zip(clip, MATRICES, out, strict=True):
        assert_array_equal(result, plan({"op": "warp_affine", "matrix": matrix})(image=frame)["image"])
    points = plan({"op": "coord_transform", "MT": value})(points=[[2, 3]], args={"m": given})["points"]
    assert_allclose(points[:, 0], MATRICES @ [2, 3, 1], rtol=1e-6)


def test_each_element_may_take_its_own_form(plan):
    value = [{"frames": [1, 2, 4, 8]}, {"ramp": [{"arg": "from"}, 0]}]
    assert_allclose(offsets(plan, value, args={"from": 6}), [[1, 6], [2, 4], [4, 2], [8, 0]], atol=1e-6)


def test_a_ramp_between_vectors_from_the_call(plan):
    out = offsets(plan, {"ramp": [{"arg": "a"}, {"arg": "b"}]}, 3, args={"a": [0, 4], "b": [2, 0]})
    assert out.tolist() == [[0, 4], [1, 2], [2, 0]]


@pytest.mark.parametrize(("per", "distinct"), [("sample", 2), ("frame", 8)])
def test_a_draw_is_made_for_each_element_and_perhaps_each_frame(plan, per, distinct):
    assert len(np.unique(offsets(plan, {"uniform": [0, 1], "per": per}))) == distinct


def test_a_still_takes_one_draw_and_the_start_of_a_ramp(plan):
    value = [EACH, {"ramp": [3, 9]}]
    still = plan({"op": "coord_transform", "T": value})(points=[[0, 0]], index=2)["points"]
    assert_array_equal(still, offsets(plan, value, index=2)[:1], strict=True)


def test_a_later_step_may_fix_the_frames_of_points(plan):
    steps = {"op": "coord_transform", "M": {"ramp": [1, 3]}}, {"op": "coord_transform", "T": {"frames": [0, 10, 20]}}
    assert plan(*steps)(points=[[1], [2]])["points"][..., 0].tolist() == [[1, 2], [12, 14], [23, 26]]


def test_a_per_frame_argument_of_no_frames(plan):
    transforms, args = [{"op": "rotation", "angle": {"arg": "a", "per": "frame"}}], {"a": []}
    assert augcfg.matrix(transforms, args=args).shape == (0, 2, 3)
    out = plan({"op": "coord_transform", "transforms": transforms})(points=[[1, 2]], args=args)["points"]
    assert out.shape == (0, 1, 2)


def test_no_angles_for_no_frames(plan, noise):
    steps = {"op": "slice", "axis_names": "F", "shape": 0}, {"op": "rotate", "angle": {"arg": "a", "per": "frame"}}
    assert len(plan(*steps)(video=noise(3, 8, 9, 3), args={"a": []})["video"]) == 0


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step["op"])
def test_a_clip_with_no_frames_left(plan, noise, step):
    nothing, clip = {"op": "slice", "axis_names": "F", "shape": 0}, noise(3, 8, 9, 3)
    for steps in ((nothing, step), (step, nothing), ({"op": "flip"}, step, {"op": "laplacian"}, nothing)):
        out = plan(*steps, fuse=False)(video=clip)["video"]
        assert (out.ndim, len(out)) == (4, 0)


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step["op"])
@pytest.mark.parametrize(("target", "frames"), [("image", ()), ("video", (3,))])
def test_a_batch_of_unequal_sizes_equals_its_single_calls(plan, noise, step, target, frames):
    compiled, samples = plan(step), [noise(*frames, 6 + i % 5, 12 - i % 4, 3) for i in range(40)]
    out = compiled.batch(**{target: samples}, index=range(40), stack=False, threads=1)[target]
    for index, sample in enumerate(samples):
        assert_array_equal(out[index], compiled(**{target: sample}, index=index)[target], strict=True)


@pytest.mark.parametrize("lengths", [[3] * 8, [1, 2, 3, 3, 3, 3, 3, 3]])
def test_call_time_values_in_a_batch(plan, noise, lengths):
    compiled = plan({"op": "warp_affine", "matrix": {"arg": "m", "per": "frame"}, "fill_values": {"arg": "fill"}})
    clips = [noise(frames, 8, 9 + i, 3) for i, frames in enumerate(lengths)]
    args = {"m": [MATRICES[:frames] + i / 16 for i, frames in enumerate(lengths)], "fill": noise(8, 3)}
    for i, out in enumerate(compiled.batch(video=clips, args=args, stack=False)["video"]):
        assert_array_equal(out, compiled(video=clips[i], args={"m": args["m"][i], "fill": args["fill"][i]})["video"])


def test_the_video_presets(noise):
    clip = noise(1, 48, 64, 3).repeat(4, 0)
    shaken = augcfg.compile("camera_shake")(video=clip, index=0)["video"]
    assert (shaken.shape, shaken.dtype, len(np.unique(shaken, axis=0))) == (clip.shape, np.uint8, 4)
    out = augcfg.compile("video_train", overrides=["steps.wobble.p=0"])(video=clip)["video"]
    assert (out.shape, out.dtype, len(np.unique(out, axis=0))) == ((4, 3, 224, 224), np.float32, 1)
