"""The everyday operators against independent references, on both CPU backends."""

import colorsys
from collections import Counter
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, stats

import augcfg
from tests.support import assert_agree, noise, plan

seeded = settings(derandomize=True, deadline=None, max_examples=40)
sizes = st.tuples(st.integers(1, 90), st.integers(1, 90))
both = pytest.mark.parametrize("backend", ["numpy", "reference"])


def run(step, image, backend="numpy", index=0, **config):
    return plan(step, backend=backend, **config)(image=image, index=index)["image"]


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


@both
def test_normalize(backend):
    image, mean, std = noise(5, 9, 3, dtype="uint16"), [0.4, 0.5, 0.6], [0.2, 0.3, 0.1]
    step = {"op": "normalize", "mean": mean, "std": std}
    assert_agree(run(step, image, backend), np.float32((image / 65535 - mean) / std))
    assert_agree(run(step, image, backend, input={"max_value": 4095}), np.float32((image / 4095 - mean) / std))
    assert_agree(run(step | {"units": "value"}, image, backend), np.float32((image - np.array(mean)) / std))


@both
@pytest.mark.parametrize("hue", [-170, -20, 0, 75])
@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_color_jitter_is_torchvisions_formulas(backend, hue, color):
    image, luma = noise(9, 11, 3), [0.2989, 0.587, 0.114]
    v = np.clip(image / 255 * 1.3, 0, 1)
    v = np.clip(0.7 * v + 0.3 * (v @ luma).mean(), 0, 1)
    v = np.clip(1.6 * v - 0.6 * (v @ luma)[..., None], 0, 1)
    turned = [
        colorsys.hsv_to_rgb((h + hue / 360) % 1, s, x) for h, s, x in map(colorsys.rgb_to_hsv, *v.reshape(-1, 3).T)
    ]
    expected = np.uint8(np.rint(np.reshape(turned, v.shape) * 255))
    step = {
        "op": "color_jitter",
        "brightness_factor": 1.3,
        "contrast_factor": 0.7,
        "saturation_factor": 1.6,
        "hue_degrees": hue,
    }
    order = partial(np.flip, axis=-1) if color == "bgr" else np.asarray
    assert_agree(order(run(step, order(image), backend, input={"color": color})), expected)


@both
@pytest.mark.parametrize("per_channel", [True, False])
def test_gaussian_noise_is_normal_and_white(backend, per_channel):
    step = {"op": "gaussian_noise", "std": 0.05, "mean": 0.1, "per_channel": per_channel}
    z = (run(step, np.full((200, 200, 2), 0.4, np.float32), backend) - 0.5) / 0.05
    first = z[..., 0]
    assert stats.kstest(first.ravel(), "norm").pvalue > 0.01
    for shifted in np.roll(first, 1, 0), np.roll(first, 1, 1):
        assert abs(np.mean(first * shifted)) < 0.02
    assert np.mean(first * z[..., 1]) == pytest.approx(0 if per_channel else 1, abs=0.03)


def add(amount):
    return {"op": "coord_transform", "M": 10, "T": amount, "dtype": "uint8"}


def outcomes(step, count=1200):
    return Counter(plan(step).batch(image=np.zeros((count, 1, 1), np.uint8))["image"].ravel().tolist())


def test_one_of_follows_its_weights_and_skips_disabled_steps():
    seen = outcomes(
        {"op": "one_of", "steps": [add(1), add(2) | {"enabled": False}, add(3), add(4)], "weights": [1, 5, 3, 0]}
    )
    assert set(seen) == {1, 3}
    assert seen[3] == pytest.approx(900, abs=50)


def test_some_of_runs_n_in_the_listed_or_a_drawn_order():
    step = {"op": "some_of", "steps": [add(1), add(2), add(3)], "n": 2}
    assert set(outcomes(step)) == {12, 13, 23}
    shuffled = outcomes(step | {"shuffle": True})
    assert set(shuffled) == {12, 13, 23, 21, 31, 32}
    assert stats.chisquare(list(shuffled.values())).pvalue > 0.01


def test_a_sequence_runs_whole_or_not_at_all():
    seen = outcomes({"op": "sequence", "steps": [add(1), add(2)], "p": 0.25})
    assert set(seen) == {0, 12}
    assert seen[12] == pytest.approx(300, abs=50)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "random_crop", "size": [9, 4]}, r"step 1 \(random_crop\).*\(9, 4\).*\(5, 6\).*out_of_bounds_policy"),
        ({"op": "flip", "axis": "depth"}, "volume"),
        ({"op": "normalize", "mean": [0, 0], "std": 1}, r"mean has 2 values.*\(3\)"),
        ({"op": "affine", "scale": 1e-12}, "coordinates reach"),
        ({"op": "affine", "angle": 30, "out_of_bounds_policy": "error"}, "the warp reads from"),
        ({"op": "resize", "size": [2**30, 2**30]}, "max_pixels"),
    ],
)
def test_what_the_data_cannot_take_is_named(step, message):
    with pytest.raises(augcfg.InputError, match=message):
        run(step, noise(5, 6, 3))
