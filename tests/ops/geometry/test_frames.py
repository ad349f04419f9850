"""Choosing frames, against NumPy's indexing and padding."""

from collections import Counter

import numpy as np
import pytest

import augcfg

pytestmark = pytest.mark.parametrize("backend", ["reference", "numpy"])
CLIP = np.random.default_rng(0).integers(0, 256, (7, 4, 5, 3), np.uint8)


def plan_of(backend, *steps):
    return augcfg.compile({"seed": 0, "steps": steps}, backend=backend)


@pytest.mark.parametrize(
    ("policy", "mode"),
    [("pad", "constant"), ("edge", "edge"), ("reflect", "symmetric"), ("reflect_101", "reflect"), ("wrap", "wrap")],
)
def test_short_clip_is_padded_as_numpy_pads(backend, policy, mode):
    step = {"op": "sample_frames", "count": 9, "stride": 3, "start": -4, "out_of_bounds_policy": policy}
    expected = np.pad(CLIP, [(4, 20), (0, 0), (0, 0), (0, 0)], mode)[:27:3]
    np.testing.assert_array_equal(plan_of(backend, step)(video=CLIP)["video"], expected)


@pytest.mark.parametrize(("start", "kept"), [(-4, [2, 5]), (0, [0, 3, 6]), (6, [6]), (7, []), (-40, [])])
def test_trimming_keeps_the_frames_that_exist(backend, start, kept):
    step = {"op": "sample_frames", "count": 5, "stride": 3, "start": start, "out_of_bounds_policy": "trim_to_shape"}
    np.testing.assert_array_equal(plan_of(backend, step)(video=CLIP)["video"], CLIP[kept])


def test_every_valid_start_is_equally_likely(backend):
    plan = plan_of(backend, {"op": "sample_frames", "count": 3, "stride": 2})
    counts = Counter(clip.tobytes() for clip in plan.batch(video=[CLIP] * 300, index=range(300))["video"])
    assert set(counts) == {CLIP[start::2][:3].tobytes() for start in range(3)}
    assert min(counts.values()) > 75


def test_short_clip_and_still_are_refused(backend):
    plan = plan_of(backend, {"op": "sample_frames", "count": 5, "stride": 2})
    with pytest.raises(augcfg.InputError, match=r"frames 0 up to 9 leave the input's 7.*out_of_bounds_policy"):
        plan(video=CLIP)
    with pytest.raises(augcfg.InputError, match="video="):
        plan(image=CLIP[0])


def test_earlier_steps_keep_their_frames_values(backend):
    shake = {"op": "crop", "crop": [2, 2], "crop_pos_x": {"ramp": [0, 1]}}
    plan = plan_of(
        backend, shake, {"op": "reverse_frames"}, {"op": "sample_frames", "count": 3, "stride": 2, "start": 1}
    )
    np.testing.assert_array_equal(plan(video=CLIP)["video"], plan_of(backend, shake)(video=CLIP)["video"][::-1][1::2])


def test_reversing_leaves_a_still(backend):
    np.testing.assert_array_equal(plan_of(backend, {"op": "reverse_frames"})(image=CLIP[0])["image"], CLIP[0])
