"""slice and crop, against NumPy's padding and indexing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from augcfg import InputError

MODES = {
    "pad": "constant",
    "constant": "constant",
    "edge": "edge",
    "clamp": "edge",
    "reflect": "symmetric",
    "reflect_1001": "symmetric",
    "reflect_101": "reflect",
    "wrap": "wrap",
}
TARGETS = {
    "HW": "image",
    "HWC": "image",
    "CHW": "image",
    "FHWC": "video",
    "FCHW": "video",
    "DHWC": "volume",
    "CDHW": "volume",
    "FDHWC": "volume",
}


def window(array, axis, start, end, policy, fill=0):
    extent = array.shape[axis]
    if policy == "trim_to_shape":
        return array.take(range(max(start, 0), min(end, extent)), axis)
    margin = max(-start, end, 0)
    options = {"constant_values": -1} if MODES[policy] == "constant" else {}
    index = np.pad(np.arange(extent), margin, MODES[policy], **options)[start + margin : end + margin]
    outside = (index < 0).reshape(-1, *[1] * (array.ndim - axis - 1))
    return np.where(outside, np.asarray(fill, array.dtype), array.take(index, axis))


@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.sampled_from(list(TARGETS)), st.sampled_from([*MODES, "trim_to_shape"]), st.data())
def test_any_window_on_any_axes(plan, noise, layout, policy, data):
    shape = [data.draw(st.integers(1, 5)) for _ in layout]
    expected = array = noise(*shape, dtype=data.draw(st.sampled_from(["uint8", "int16", "float16", "float64"])))
    axes = data.draw(st.lists(st.integers(0, len(layout) - 1), min_size=1, unique=True))
    starts = [data.draw(st.integers(-12, 12)) for _ in axes]
    ends = [start + data.draw(st.integers(0, 11)) for start in starts]
    for axis, start, end in zip(axes, starts, ends, strict=True):
        expected = window(expected, axis, start, end, policy, 7)
    spellings = (
        {"axes": axes},
        {"axes": [a - len(layout) for a in axes]},
        {"axis_names": "".join(layout[a] for a in axes)},
    )
    step = {"op": "slice", "start": starts, "end": ends, "out_of_bounds_policy": policy, "fill_values": 7}
    order, target = {"layout": "CHW" if "C" in layout[:-1] else "HWC"}, TARGETS[layout]
    out = plan(step | data.draw(st.sampled_from(spellings)), input=order, output=order)(**{target: array})[target]
    assert_array_equal(out, expected, strict=True)


def test_fill_values_are_those_of_the_output_channels(plan, noise):
    clip = noise(2, 3, 4, 3)
    step = {"op": "slice", "axis_names": "FWC", "start": [-1, 2, 1], "shape": [4, 3, 4], "out_of_bounds_policy": "pad"}
    expected = np.full((4, 3, 3, 4), [1, 2, 3, 4], np.uint8)
    expected[1:3, :, :2, :2] = clip[:, :, 2:, 1:]
    assert_array_equal(plan(step | {"fill_values": [1, 2, 3, 4]})(video=clip)["video"], expected)
    with pytest.raises(InputError, match=r"slice.*fill_values has 3 values.*\(4\)"):
        plan(step | {"fill_values": [1, 2, 3]})(video=clip)


@pytest.mark.parametrize(
    ("arguments", "start", "end"),
    [
        ({"rel_start": 0.25, "rel_shape": 0.25}, 3, 5),
        ({"rel_start": -0.25, "shape": 4}, -3, 2),
        # As a float32, 0.35 is a little less. DALI's float32 product hides that, except in the sum of two shares.
        ({"rel_start": 0.35, "end": 9}, 4, 9),
        ({"rel_start": -0.35, "shape": 6}, -4, 3),
        ({"start": 1, "rel_shape": 0.35}, 1, 5),
        ({"rel_start": 0, "rel_shape": 0.35}, 0, 3),
        ({"rel_start": 0.35, "rel_shape": 0}, 4, 4),
        ({"start": 4}, 4, 10),
        ({"rel_end": 1.25}, 0, 13),
        ({"shape": 3}, 0, 3),
    ],
)
def test_both_edges_are_rounded_away_from_zero(plan, noise, arguments, start, end):
    image, step = noise(2, 10), {"op": "slice", "axes": 1, "out_of_bounds_policy": "wrap"}
    assert_array_equal(plan(step | arguments)(image=image)["image"], window(image, 1, start, end, "wrap"))


def test_a_moving_window_takes_the_least_of_its_rounded_sizes(plan, noise):
    clip = noise(2, 3, 51, 1)
    step = {"op": "slice", "axis_names": "W", "rel_start": {"frames": [0, 0.5]}, "rel_shape": 0.5}
    assert_array_equal(plan(step)(video=clip)["video"], [clip[0, :, :25], clip[1, :, 26:]])


def test_per_frame_values_belong_to_the_input_frames(plan, noise):
    clip = noise(3, 2, 6, 3)
    step = {
        "op": "slice",
        "axis_names": "FWC",
        "start": [1, {"frames": [0, 2, 4]}, {"frames": [2, 0, 1]}],
        "shape": [3, 2, 1],
        "out_of_bounds_policy": "pad",
        "fill_values": {"frames": [5, 6, 7]},
    }
    expected = [clip[1, :, 2:4, :1], clip[2, :, 4:, 1:2], np.full((2, 2, 1), 7)]
    assert_array_equal(plan(step)(video=clip)["video"], expected)


def test_masks_follow_a_slice_of_frames_but_not_of_channels(plan, noise):
    clip, mask = noise(2, 3, 4, 3), noise(2, 3, 4)
    step = {"op": "slice", "axis_names": "FC", "start": 1, "shape": 2, "out_of_bounds_policy": "pad", "mask_fill": 9}
    assert_array_equal(plan(step)(video=clip, mask=mask)["mask"], [mask[1], np.full((3, 4), 9)])


def test_a_padded_frame_has_nothing_in_view(plan, noise):
    step = {"op": "slice", "axis_names": "F", "start": 1, "shape": 2, "out_of_bounds_policy": "pad"}
    out = plan(step)(video=noise(2, 3, 4, 3), keypoints=np.float32([[[1, 1], [4, 2]], [[2, 1], [4, 2]]]))
    assert out["keypoints"][0, 0].tolist() == [2, 1]
    assert out["keypoints_visible"][0, 0]
    assert not out["keypoints_visible"][1].any()


@pytest.mark.parametrize(("rounding", "top", "left"), [("round", 3, -2), ("truncate", 2, -1)])
def test_crop_anchor(plan, noise, rounding, top, left):
    image = noise(9, 6, 3)
    step = {"op": "crop", "crop": [4, 9], "rounding": rounding, "out_of_bounds_policy": "pad", "fill_values": [1, 2, 3]}
    assert_array_equal(
        plan(step)(image=image)["image"], window(image[top : top + 4], 1, left, left + 9, "pad", [1, 2, 3])
    )


def test_crop_of_a_volume(plan, noise):
    volume = noise(6, 7, 8, 2)
    step = {"op": "crop", "crop_pos_x": 1, "crop_pos_y": 0, "crop_pos_z": 0.25}
    assert_array_equal(plan(step | {"crop": [2, 3, 4]})(volume=volume)["volume"], volume[1:3, :3, 4:])
    assert_array_equal(plan(step | {"crop": [3, 4]})(volume=volume)["volume"], volume[:, :3, 4:])
