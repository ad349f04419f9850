"""Each mistake names its step and its values, at load if the config alone shows it."""

import numpy as np
import pytest

import augcfg
from augcfg import ConfigError, InputError

ARG, EACH = {"arg": "a"}, {"arg": "a", "per": "frame"}
TURN, LIFT = {"op": "rotation", "angle": {"uniform": [0, 9]}}, {"op": "translation", "offset": [0, 0, 1]}


def sliced(**arguments):
    return {"op": "slice", "axis_names": "W"} | arguments


def warped(*transforms):
    return {"op": "warp_affine", "transforms": transforms, "inverse_map": False}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "slice", "start": 1}, "one of axis_names, axes"),
        (sliced(), "give a window"),
        (sliced(axis_names="wh", start=1), "F, D, H, W and C.*'wh'"),
        (sliced(axis_names="WW", start=1), "each once"),
        (sliced(start=1, rel_start=0.5), "not start and rel_start"),
        (sliced(start=[1, 2]), r"start has 2 values.*\(1\)"),
        (sliced(start=5, end=3), "ends at 3, before it starts at 5"),
        (sliced(rel_start={"frames": [0, 0.75]}, rel_end=0.5), r"0.5, before it starts at 0.75.*frame 1"),
        (sliced(shape=-1), "shape.*-1"),
        (sliced(shape={"frames": [1, 2]}), "never per-frame"),
        (sliced(rel_start=float("nan")), "rel_start.*finite"),
        (sliced(rel_end=1e30), r"rel_end.*1e\+30"),
        (sliced(start=2**40), "start.*1099511627776"),
        ({"op": "warp_affine", "matrix": [1, 2, 0, 2, 4, 0], "inverse_map": False}, r"\(2.0, 4.0, 0.0\).*singular"),
        ({"op": "warp_affine", "matrix": np.eye(3)}, r"2 rows of 3.*\(3, 3\)"),
        ({"op": "warp_affine", "matrix": 2}, "not one number"),
        ({"op": "warp_affine", "matrix": np.eye(2, 3), "size": [4, 4, 4]}, "size has 3 values"),
        ({"op": "warp_affine", "transforms": [TURN]}, "give inverse_map"),
        (warped({"op": "scale", "scale": {"frames": [1, 0]}}), r"singular.*frame 1"),
        (warped(TURN, {"op": "combine", "transforms": [LIFT]}), "rotation is 2-D.*translation is 3-D"),
        (warped({"op": "rotate", "angle": 1}), "did you mean 'rotation'"),
        (warped({"op": "rotation", "angle": ARG, "axis": [0, 0, 0]}), r"axis is \(0.0, 0.0, 0.0\)"),
        (warped({"op": "crop", "from_start": [1, 0]}), "are 1 and 1"),
        (warped({"op": "shear"}), "one of shear, angles"),
        (warped(*[{"op": "scale", "scale": 1e30}] * 20), "over 1e30"),
        ({"op": "rotate", "angle": 1, "axis": 0}, r"axis is \(0.0, 0.0, 0.0\)"),
        ({"op": "rotate", "angle": 1, "keep_size": True, "size": 4}, "keep_size or size"),
        ({"op": "rotate", "angle": 1, "out_of_bounds_policy": "trim_to_shape"}, "trim_to_shape"),
        ({"op": "coord_transform", "M": 1, "MT": 1}, "not M and MT"),
        ({"op": "coord_transform", "M": [[1, 2]], "T": [1, 2]}, r"T has 2 values.*\(1\)"),
        ({"op": "gaussian_blur"}, "give sigma"),
        ({"op": "gaussian_blur", "sigma": {"uniform": [1, 1e9]}}, r"1e\+09.*1024"),
        ({"op": "gaussian_blur", "window_size": 100_001}, "2049, not 100001"),
        ({"op": "gaussian_blur", "window_size": [3, 4]}, "odd, not 4"),
        ({"op": "gaussian_blur", "window_size": {"uniform": [3, 7]}}, "choice"),
        ({"op": "gaussian_blur", "sigma": [1, 1], "window_size": [3, 3, 3]}, "sigma has 2 and window_size has 3"),
        ({"op": "laplacian", "scale": 2, "normalized_kernel": True}, "not both"),
    ],
)
def test_at_load(step, message):
    with pytest.raises(ConfigError, match=f"'culprit'.*{message}"):
        augcfg.load({"steps": {"culprit": step}})


@pytest.mark.parametrize(
    ("step", "value", "message"),
    [
        (sliced(start=7, shape=4), None, r"\(0, 7\) of size \(8, 4\).*\(8, 9\).*out_of_bounds_policy"),
        (sliced(axis_names="F", end=4), None, "frames 0 up to 4 leave the input's 3"),
        (sliced(axis_names="C", start=-1), None, "channels -1 up to 3"),
        (sliced(axis_names="D", end=4), None, "FHWC, so no axis D"),
        (sliced(axis_names=None, axes=[3, -1], end=1), None, "twice"),
        (sliced(axis_names=None, axes=-5, end=1), None, "no axis -5"),
        (sliced(rel_start=0.5, end=2, out_of_bounds_policy="trim_to_shape"), None, "ends at 2.*starts at 4.5"),
        (sliced(start=EACH, end=9), [0, 1, 2], "equal in size, not from 7 to 9"),
        (sliced(axis_names="F", start=EACH, shape=1), [0, 1, 2], "cannot vary from 0 to 2"),
        (sliced(axis_names="F", shape=2**30, out_of_bounds_policy="wrap"), None, "1073741824 frames.*65536"),
        (sliced(rel_start=-1e9, shape=1, out_of_bounds_policy="wrap"), None, r"-9e\+09.*2\^30"),
        (sliced(shape=ARG), -1, "holds -1"),
        (sliced(start=ARG), 1.5, "holds 1.5.*integer"),
        ({"op": "crop", "crop": 4, "out_of_bounds_policy": "pad", "fill_values": [1, 2]}, None, r"has 2.*\(3\)"),
        ({"op": "crop", "crop": ARG}, [4], r"shape \(1,\).*2 or 3"),
        ({"op": "rotate", "angle": {"frames": [1, 2]}}, None, "2 frames, but the video has 3"),
        ({"op": "rotate", "angle": EACH}, [1] * 5, "5 frames, but the video has 3"),
        ({"op": "rotate", "angle": EACH}, 1, "a number for each frame"),
        ({"op": "rotate", "angle": ARG}, [1, 2, 3], r"shape \(3,\)"),
        ({"op": "rotate", "angle": ARG}, "9", "not a number"),
        ({"op": "rotate", "angle": EACH}, [0, np.nan, 0], "holds nan"),
        ({"op": "rotate", "angle": {"arg": "b"}}, 1, r"args\['b'\].*'a'"),
        ({"op": "rotate", "angle": 1, "axis": [0, 0, 1]}, None, "input is 2-D"),
        ({"op": "warp_affine", "matrix": ARG}, np.eye(3, 4), r"shape \(3, 4\).*2 rows of 3"),
        ({"op": "warp_affine", "matrix": [1, 0, ARG, 0, 1, 0]}, [1, 2], "must be a number"),
        ({"op": "warp_affine", "matrix": ARG}, [1, 0, np.inf, 0, 1, 0], "holds inf"),
        ({"op": "warp_affine", "matrix": [1, 0, 1e12, 0, 1, 0]}, None, r"1e\+12.*2\^30"),
        (warped({"op": "scale", "scale": EACH}), [1, 1, 0], r"singular.*frame 2"),
        (warped({"op": "scale", "scale": ARG}), 1e-25, r"2\^30"),
        (warped(TURN, {"op": "translation", "offset": ARG}), [1, 2, 3], r"transform 2 \(translation\): offset has 3"),
        ({"op": "coord_transform", "transforms": [TURN | {"axis": ARG}]}, [0, 0, 0], r"axis is \(0.0, 0.0, 0.0\)"),
        ({"op": "coord_transform", "MT": np.eye(3)}, None, r"\(3, 3\).*rows of 4.*3 channels"),
        ({"op": "coord_transform", "T": {"ramp": [ARG, [1, 2, 3]]}}, [1, 2], r"\(2,\) and \(3,\)"),
        ({"op": "gaussian_blur", "sigma": EACH}, [1, 1e29, 1], r"1e\+29.*1024.*frame 1"),
        ({"op": "gaussian_blur", "window_size": ARG}, 4, "odd, not 4"),
        ({"op": "laplacian", "scale": [1, 2, 3]}, None, r"scale has 3 values.*\(2\)"),
    ],
)
def test_at_the_call(plan, noise, step, value, message):
    with pytest.raises(InputError, match=f"culprit.*{message}"):
        plan(step | {"name": "culprit"})(video=noise(3, 8, 9, 3), args={"a": value})


def test_a_step_after_the_last_channel_is_gone(plan, noise):
    with pytest.raises(InputError, match=r"coord_transform.*no channels"):
        plan(sliced(axis_names="C", shape=0), {"op": "coord_transform"})(image=noise(8, 9, 3))


def test_frame_counts_that_disagree_with_each_other(plan):
    transforms = [TURN | {"angle": {"frames": [1, 2, 3]}}, {"op": "scale", "scale": {"frames": [1, 2]}}]
    message = r"transform 2 \(scale\): scale has values for 2 frames.* 3"
    with pytest.raises(InputError, match=message):
        augcfg.matrix(transforms)
    with pytest.raises(InputError, match=message):
        plan({"op": "coord_transform", "transforms": transforms})(points=[[1, 2]])


@pytest.mark.parametrize(
    ("transforms", "error", "message"),
    [
        ([{"op": "rotation", "angel": 3}], ConfigError, r"(?m)^transforms\[0\].angel: .*'angle'"),
        (TURN, ConfigError, "^transforms: must be a list"),
        (None, ConfigError, "^transforms must be a list"),
        ([{"op": "translation", "offset": ARG}], InputError, r"^transform 1 \(translation\).*args\['a'\]"),
    ],
)
def test_matrix(transforms, error, message):
    with pytest.raises(error, match=message):
        augcfg.matrix(transforms)


@pytest.mark.parametrize("points", [[1, 2], [[1, 2], [3]], [["1", "2"]], np.zeros((1, 1, 1, 2))])
def test_points_of_the_wrong_form(plan, points):
    with pytest.raises(InputError, match="points"):
        plan({"op": "coord_transform"})(points=points)
