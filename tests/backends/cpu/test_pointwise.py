"""The CPU kernels against the reference, on the shapes, layouts and values that the registry's test leaves out."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import augcfg
from tests.support import DTYPES, assert_agree, noise, plan

ANY_CHANNELS = [
    {"op": "brightness_contrast", "brightness_shift": 0.3, "contrast_factor": 0.8, "brightness_by": "mean"},
    {"op": "channel_shift", "shift": {"uniform": [-0.3, 0.3]}},
    {"op": "gamma", "gamma": {"uniform": [0.3, 3]}},
    {"op": "invert"},
    {"op": "solarize", "threshold": {"uniform": [0, 1]}},
    {"op": "posterize", "bits": {"uniform": [0, 9]}},
    {"op": "to_float"},
    {"op": "grayscale"},
    {"op": "grayscale", "method": "midrange", "channels": 2},
    {"op": "channel_shuffle"},
    {"op": "auto_contrast", "cutoff": {"uniform": [0, 0.5]}},
    {"op": "equalize"},
    {"op": "equalize", "method": "pillow"},
    {"op": "clahe", "tiles": [3, 2], "per_channel": True},
    {"op": "shot_noise", "scale": {"log_uniform": [1e-4, 1]}},
    {"op": "multiplicative_noise"},
    {"op": "erase", "holes": 5, "rel_size": {"uniform": [0, 1]}, "fill_values": 1},
    {"op": "erase", "holes": 2, "fill": "uniform"},
    {"op": "grid_dropout", "cells": {"uniform": [1, 9]}, "ratio": {"uniform": [0, 1]}},
    {"op": "grid_dropout", "fill": "color"},
    {"op": "pixel_dropout", "prob": {"uniform": [0, 1]}},
    {"op": "salt_and_pepper", "prob": 0.5},
]
COLOUR = [
    {"op": "hsv_shift", "hue_degrees": 100, "saturation_shift": 0.1, "value_shift": -0.1},
    {"op": "convert_color", "to": "lab"},
    {"op": "equalize", "per_channel": False},
    {"op": "clahe"},
]
MOVES = [
    {"op": "flip"},
    {"op": "flip", "axis": "vertical"},
    {"op": "rotate90"},
    {"op": "slice", "axis_names": "WH", "rel_start": 0.3, "rel_end": 1},
]
EXTENTS = st.sampled_from([1, 2, 7, 8, 11, 33, 57, 270])


@pytest.mark.parametrize("step", ANY_CHANNELS + COLOUR, ids=lambda step: step["op"])
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(
    data=st.data(),
    dtype=st.sampled_from(("uint8",) * 4 + DTYPES),
    moves=st.tuples(*[st.lists(st.sampled_from(MOVES), max_size=2)] * 2),
    layout=st.sampled_from(["HWC", "CHW"]),
    index=st.integers(0, 99),
)
def test_any_shape_and_turn(step, data, dtype, moves, layout, index):
    depth, channels = data.draw(st.sampled_from([(), (), (2,)])), [3, 4] if step in COLOUR else [3, 1, 2, 4, 5]
    size = data.draw(EXTENTS.filter(lambda extent: extent < 50)), data.draw(EXTENTS)
    name = "volume" if depth else "image"
    pixels = {name: noise(*depth, *size, data.draw(st.sampled_from(channels)), dtype=dtype, seed=index)}
    fast, slow = (
        plan(*moves[0], step, *moves[1], backend=backend, output={"layout": layout})(index=index, **pixels)[name]
        for backend in ("numpy", "reference")
    )
    assert_agree(fast, slow)


@pytest.mark.parametrize("step", ANY_CHANNELS + COLOUR, ids=lambda step: step["op"])
def test_wild_values_and_empty_images_are_survived(step):
    image = noise(20, 20, 3, dtype="float32")
    image[0, :6, 0] = np.nan, np.inf, -np.inf, 1e38, -1e38, 1e-44
    out = plan(step)(image=image, index=0)["image"]
    assert step["op"] == "brightness_contrast" or np.isfinite(out[1:]).all()  # That one takes the mean.
    nothing = {"op": "slice", "axis_names": "W", "start": 3, "shape": 0}
    for backend in ("numpy", "reference"):
        if step["op"] == "clahe":
            with pytest.raises(augcfg.InputError, match="empty"):
                plan(nothing, step, backend=backend)(image=image)
        else:
            assert plan(nothing, step, {"op": "pad", "size": [20, 4]}, backend=backend)(image=image)["image"].max() == 0


def test_every_byte_goes_through_its_table():
    levels = np.arange(768).astype(np.uint8).reshape(2, 128, 3)
    for gamma in (0.4, [0.4, 1, 2.5]):
        expected = np.rint(255 * (levels / 255) ** gamma)
        assert_array_equal(plan({"op": "gamma", "gamma": gamma})(image=levels)["image"], expected)


def test_all_backends_put_a_colour_in_the_same_lightness_bin():
    """Small tiles turn a single misplaced count into many levels."""
    image = cv2.resize(noise(32, 32, 3), (256, 256))
    image[:128] //= 4
    step = {"op": "clahe", "clip_limit": 3, "tiles": [32, 32]}
    assert_agree(plan(step)(image=image)["image"], plan(step, backend="reference")(image=image)["image"])


def test_photon_counts_are_the_same_on_both_backends():
    image = noise(200, 200, 3, dtype="uint16")
    for scale in (0.05, 1e-4):
        fast, slow = (plan({"op": "shot_noise", "scale": scale}, backend=name) for name in ("numpy", "reference"))
        assert_agree(fast(image=image, index=0)["image"], slow(image=image, index=0)["image"])


def test_an_empty_range_is_named():
    with pytest.raises(augcfg.InputError, match=r"input\.min_value"):
        plan({"op": "equalize"}, input={"min_value": 255})(image=noise(4, 4, 3))


@pytest.mark.parametrize(
    "step",
    [
        {"op": "brightness_contrast", "brightness_shift": -1e30, "contrast_factor": 1e20, "units": "value"},
        {"op": "gamma", "gamma": [1e-20, 1000, 3]},
        {"op": "solarize", "threshold": [1e30, -1e30, 0], "units": "value"},
        {"op": "posterize", "bits": [0, 16, 8]},
        {"op": "auto_contrast", "cutoff": 0.5, "ignore": 1e30},
        {"op": "clahe", "tiles": [256, 1], "clip_limit": 65536, "per_channel": True, "bins": 2},
        {"op": "shot_noise", "scale": 1e-9, "gamma": 10},
        {"op": "shot_noise", "scale": 1000, "gamma": 0.1},
        {"op": "erase", "holes": 0},
        {"op": "erase", "holes": 4096, "size": [0, 2**30]},
        {"op": "erase", "scale": [1, 1], "ratio": [1e-6, 1e6]},
        {"op": "grid_dropout", "cells": 2**30, "offset": 2**30},
        {"op": "grid_dropout", "cell_size": 2**30, "ratio": 1, "offset": 2**30},
        {"op": "pixel_dropout", "prob": 1, "fill_values": 1e30},
    ],
    ids=lambda step: step["op"],
)
@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_arguments_at_their_limits(step, dtype):
    image = noise(9, 13, 3, dtype=dtype)
    assert_agree(*(plan(step, backend=name)(image=image, index=0)["image"] for name in ("numpy", "reference")))
