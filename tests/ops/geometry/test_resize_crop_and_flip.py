"""Resizing, crops, padding, flips and `affine`, against Pillow, OpenCV, SciPy and NumPy."""

from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, stats

from tests.support import assert_agree, both, noise, plan, run

seeded = settings(derandomize=True, deadline=None, max_examples=40)
sizes = st.tuples(st.integers(1, 90), st.integers(1, 90))


@both
@pytest.mark.parametrize(("name", "filter"), [("linear", Image.BILINEAR), ("cubic", Image.BICUBIC)])
@seeded
@given(sizes, sizes)
def test_resize_is_pillows(backend, name, filter, old, new):
    image = noise(*old, dtype="float32")
    expected = np.asarray(Image.fromarray(image).resize(new[::-1], filter))
    assert_agree(run({"op": "resize", "size": new, "interpolation": name}, image, backend), expected)


@both
@seeded
@given(sizes, sizes)
def test_resize_without_antialiasing_is_opencvs(backend, old, new):
    image = noise(*old, 3, dtype="float32")
    assert_agree(run({"op": "resize", "size": new, "antialias": False}, image, backend), cv2.resize(image, new[::-1]))


@both
@seeded
@given(sizes, sizes)
def test_nearest_takes_the_pixel_under_each_centre(backend, old, new):
    image = noise(*old)
    rows, columns = ((2 * np.arange(n) + 1) * o // (2 * n) for o, n in zip(old, new, strict=True))
    out = run({"op": "resize", "size": new, "interpolation": "nearest"}, image, backend)
    np.testing.assert_array_equal(out, image[np.ix_(rows, columns)])


@both
def test_a_volume_is_resized_on_every_axis(backend):
    volume = noise(5, 6, 7, 1, dtype="float32")
    out = plan({"op": "resize", "scale": 2}, backend=backend)(volume=volume)["volume"]
    assert_agree(out, ndimage.zoom(volume, (2, 2, 2, 1), order=1, mode="nearest", grid_mode=True))


@pytest.mark.parametrize(
    ("arguments", "size"),
    [({"shorter": 20}, (20, 33)), ({"longer": 21}, (13, 21)), ({"scale": 0.25}, (8, 13)), ({"scale": 1e-9}, (1, 1))],
)
def test_resize_keeps_the_aspect(arguments, size):
    assert run({"op": "resize", **arguments}, noise(30, 50)).shape == size


@both
@pytest.mark.parametrize(
    ("policy", "mode"),
    [
        ("pad", "grid-constant"),
        ("edge", "nearest"),
        ("reflect", "reflect"),
        ("reflect_101", "mirror"),
        ("wrap", "grid-wrap"),
    ],
)
def test_affine_is_scipys(backend, policy, mode):
    image, angle, scale, shift = noise(31, 46, dtype="float32"), np.radians(25), 0.6, np.array([-0.1 * 31, 0.2 * 46])
    inverse = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) / scale
    centre = (np.array(image.shape) - 1) / 2
    expected = ndimage.affine_transform(
        image, inverse, centre - inverse @ (centre + shift), order=1, mode=mode, cval=0.5
    )
    step = {"op": "affine", "angle": 25, "scale": scale, "translate": [0.2, -0.1]}
    assert_agree(run(step | {"out_of_bounds_policy": policy, "fill_values": 0.5}, image, backend), expected)


@both
def test_affine_turns_counter_clockwise_and_shears_along_x(backend):
    image = noise(9, 9, 3)
    np.testing.assert_array_equal(run({"op": "affine", "angle": 90}, image, backend), np.rot90(image))
    sheared = run({"op": "affine", "shear": [45, 0], "out_of_bounds_policy": "wrap"}, image, backend)
    np.testing.assert_array_equal(sheared, [np.roll(row, y - 4, 0) for y, row in enumerate(image)])


@both
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32", "float64"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_flips_and_quarter_turns_are_numpys(backend, dtype, channels):
    image = noise(37, 43, channels, dtype=dtype)
    for k in range(-1, 5):
        np.testing.assert_array_equal(run({"op": "rotate90", "k": k}, image, backend), np.rot90(image, k))
    np.testing.assert_array_equal(run({"op": "flip"}, image, backend), image[:, ::-1])
    np.testing.assert_array_equal(run({"op": "flip", "axis": "vertical"}, image, backend), image[::-1])


@both
def test_each_frame_may_turn_its_own_way(backend):
    video = noise(4, 6, 6, 1)
    out = plan({"op": "rotate90", "k": {"frames": [0, 1, 2, 3]}}, backend=backend)(video=video)["video"]
    np.testing.assert_array_equal(out, [np.rot90(frame, k) for k, frame in enumerate(video)])


@both
@pytest.mark.parametrize(
    ("policy", "mode"),
    [("pad", "constant"), ("edge", "edge"), ("reflect", "symmetric"), ("reflect_101", "reflect"), ("wrap", "wrap")],
)
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (9, 20)])
def test_pad_is_numpys_at_any_distance(backend, policy, mode, size):
    image = noise(*size, 3)
    out = run({"op": "pad", "padding": [25, 1, 47, 22], "out_of_bounds_policy": policy}, image, backend)
    np.testing.assert_array_equal(out, np.pad(image, ((1, 22), (25, 47), (0, 0)), mode))


@pytest.mark.parametrize(
    ("arguments", "widths"),
    [
        ({"size": [8, 4]}, ((1, 2), (0, 0))),
        ({"multiple_of": 4}, ((1, 2), (1, 1))),
        ({"size": [9, 9], "multiple_of": 2, "position": "top_left"}, ((0, 5), (0, 4))),
        ({"size": 7, "position": "bottom_right"}, ((2, 0), (1, 0))),
        ({"padding": [1, 2]}, ((2, 2), (1, 1))),
    ],
)
def test_where_padding_goes(arguments, widths):
    image = noise(5, 6)
    np.testing.assert_array_equal(run({"op": "pad", **arguments}, image), np.pad(image, widths))


def test_every_position_of_a_random_crop_is_equally_likely():
    places = np.broadcast_to(np.arange(20, dtype=np.uint8).reshape(4, 5), (6000, 4, 5))
    corners = Counter(plan({"op": "random_crop", "size": [2, 2]}).batch(image=places)["image"][:, 0, 0].tolist())
    assert set(corners) == {5 * y + x for y in range(3) for x in range(4)}
    assert stats.chisquare(list(corners.values())).pvalue > 0.01


def windows(step, height, width, count):
    """The top, left, bottom and right of each draw, read from a picture of coordinates."""
    grid = np.moveaxis(np.indices((height, width), np.uint16), 0, -1)
    step |= {"op": "random_resized_crop", "size": [2 * height, 2 * width], "interpolation": "nearest"}
    out = plan(step).batch(image=[grid] * count, index=range(count))["image"].astype(int)
    return np.hstack([out[:, 0, 0], out[:, -1, -1] + 1])


def test_random_resized_crop_has_torchvisions_distribution():
    rng, expected = np.random.default_rng(0), []
    while len(expected) < 1500:
        area, ratio = 30 * 48 * rng.uniform(0.08, 1), np.exp(rng.uniform(np.log(3 / 4), np.log(4 / 3)))
        h, w = round((area / ratio) ** 0.5), round((area * ratio) ** 0.5)
        if h <= 30 and w <= 48:
            top, left = rng.integers(30 - h + 1), rng.integers(48 - w + 1)
            expected.append((top, left, top + h, left + w))
    for ours, theirs in zip(windows({}, 30, 48, 1500).T, np.transpose(expected), strict=True):
        assert stats.ks_2samp(ours, theirs).pvalue > 0.005


def test_random_resized_crop_falls_back_to_the_centre():
    assert windows({"scale": [0.9, 1]}, 6, 60, 1).tolist() == [[0, 26, 6, 34]]
