"""The filters, against OpenCV, SciPy, Pillow and Albumentations."""

import io
import random
import sys

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import augcfg
from augcfg.ops._filters import artifacts

pytestmark = pytest.mark.parametrize("backend", ["reference", "numpy"])
KINDS = [("uint8", 3), ("uint8", 5), ("uint16", 1), ("int16", 2), ("float16", 3), ("float32", 4), ("float64", 6)]
every_kind = pytest.mark.parametrize(("dtype", "channels"), KINDS)


def picture(dtype="uint8", channels=3, size=(37, 70)):
    """Noise that is smooth enough for a threshold to pick only part of it."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random((*size, channels)), (*[0.7] * len(size), 0))
    noise = (noise - noise.min()) / np.ptp(noise)
    if np.dtype(dtype).kind == "f":
        return noise.astype(dtype)
    return (np.iinfo(dtype).min + noise * (np.iinfo(dtype).max - np.iinfo(dtype).min)).astype(dtype)


def run(step, image, backend, target="image"):
    return augcfg.compile({"seed": 0, "steps": [step]}, backend=backend)(index=0, **{target: image})[target]


def assert_close(found, expected, levels=1):
    if found.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, atol=3e-3 if found.dtype == "float16" else 1e-5)
    else:
        expected = np.clip(np.rint(np.float64(expected)), np.iinfo(found.dtype).min, np.iinfo(found.dtype).max)
        np.testing.assert_allclose(found, expected, atol=levels)


def disc(radius):
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    inside = x * x + y * y <= radius * radius
    return inside / inside.sum()


SPOT = np.pad([[1.0]], 1)
BINOMIAL = np.outer([1, 2, 1], [1, 2, 1]) / 16
KERNELS = [
    ({"op": "box_blur", "radius": [1, 3]}, np.full((3, 7), 1 / 21)),
    ({"op": "box_blur", "radius": [40, 0]}, np.full((81, 1), 1 / 81)),
    ({"op": "motion_blur", "radius": 2, "angle": 90}, np.full((5, 1), 0.2)),
    ({"op": "motion_blur", "radius": 2, "angle": 0, "direction": 1}, np.array([[0, 0, 1, 1, 1]]) / 3),
    ({"op": "motion_blur", "radius": 1, "angle": 45}, np.eye(3) / 3),
    ({"op": "defocus", "radius": 9, "alias_blur": 0}, disc(9)),
    ({"op": "sharpen", "alpha": 0.4, "lightness": 0.7}, 0.6 * SPOT + 0.4 * (9.7 * SPOT - 1)),
    ({"op": "emboss", "alpha": 0.5, "strength": 1}, 0.5 * SPOT + 0.5 * np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])),
    ({"op": "unsharp_mask", "radius": 1, "alpha": 2}, 3 * SPOT - 2 * BINOMIAL),
]


@pytest.mark.parametrize(("step", "kernel"), KERNELS)
def test_linear_filter_is_its_kernel(backend, step, kernel):
    for kind in KINDS:
        image = picture(*kind)
        expected = ndimage.correlate(image.astype(float), kernel[..., None], mode="mirror")
        assert_close(run(step, image, backend), expected)


@pytest.mark.parametrize(
    ("step", "name", "arguments", "levels"),
    [
        ({"op": "box_blur", "radius": 3}, "Blur", {"blur_limit": (7, 7)}, 1),
        ({"op": "median_blur", "radius": 3}, "MedianBlur", {"blur_limit": (7, 7)}, 0),
        ({"op": "defocus", "radius": 5, "alias_blur": 0.5}, "Defocus", {"radius": (5, 5), "alias_blur": (0.5, 0.5)}, 1),
        ({"op": "defocus", "radius": 9, "alias_blur": 0.1}, "Defocus", {"radius": (9, 9), "alias_blur": (0.1, 0.1)}, 1),
        (
            {"op": "sharpen", "alpha": 0.4, "lightness": 0.6},
            "Sharpen",
            {"alpha": (0.4, 0.4), "lightness": (0.6, 0.6)},
            1,
        ),
        ({"op": "emboss", "alpha": 0.4, "strength": 0.6}, "Emboss", {"alpha": (0.4, 0.4), "strength": (0.6, 0.6)}, 1),
        *[
            (
                {"op": "unsharp_mask", "radius": radius, "sigma": sigma, "alpha": 0.9, "threshold": 10.01 / 255},
                "UnsharpMask",
                {"blur_limit": (2 * radius + 1,) * 2, "sigma_limit": (sigma,) * 2, "alpha": (0.9, 0.9)},
                1,
            )
            for radius, sigma in [(3, 0), (4, 0), (6, 0), (3, 1.7)]
        ],
    ],
)
def test_filter_is_albumentations(backend, step, name, arguments, levels):
    theirs = getattr(pytest.importorskip("albumentations"), name)(**arguments, p=1)
    theirs.threshold = 10.01
    assert_close(run(step, picture(), backend), theirs(image=picture())["image"], levels)


def test_motion_blur_has_albumentations_kernels(backend):
    blur = pytest.importorskip("albumentations.augmentations.blur.functional")
    spot = np.pad(np.ones((1, 1), np.float32), 15)
    for seed in range(60):
        draw = random.Random(seed)
        radius, angle, direction = draw.randint(1, 7), draw.uniform(0, 360), draw.uniform(-1, 1)
        state = draw.getstate()
        step = {"op": "motion_blur", "radius": radius, "angle": angle, "direction": direction}
        step["shift"] = [draw.uniform(-1, 1), draw.uniform(-1, 1)]
        draw.setstate(state)
        kernel = blur.create_motion_kernel(2 * radius + 1, angle, direction, True, draw)
        assert_close(run(step, spot, backend), cv2.filter2D(spot, -1, kernel / kernel.sum()))


@every_kind
@pytest.mark.parametrize("radius", [[1, 1], [2, 2], [3, 3], [0, 4], [5, 1]])
def test_median_is_scipys(backend, dtype, channels, radius):
    image = picture(dtype, channels)
    expected = ndimage.median_filter(image.astype(float), (*(2 * r + 1 for r in radius), 1), mode="nearest")
    np.testing.assert_array_equal(run({"op": "median_blur", "radius": radius}, image, backend), expected)


@pytest.mark.parametrize("radius", [1, 2, 3, 4, 6, 7, 8, [0, 0], [9, 2], [31, 1]])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_windows_on_bytes_are_exact(backend, radius, channels):
    image = np.random.default_rng(0).integers(0, 256, (40, 90, channels), np.uint8)
    image[:20, :20], image[20:, 70:] = 255, image[20:, 70:] // 128 * 255
    size = *np.broadcast_to(radius, 2) * 2 + 1, 1
    found = run({"op": "median_blur", "radius": radius}, image, backend)
    np.testing.assert_array_equal(found, ndimage.median_filter(image, size, mode="nearest"))
    found = run({"op": "box_blur", "radius": radius}, image, backend)
    assert_close(found, ndimage.uniform_filter(image * 1.0, size, mode="mirror"), 0)


@pytest.mark.parametrize("radius", [128, 129, [128, 255]])
def test_widest_box_does_not_overflow(backend, radius):
    assert (run({"op": "box_blur", "radius": radius}, np.full((5, 9), 255, np.uint8), backend) == 255).all()


def test_median_sorts_nan_last(backend):
    image = picture("float32", 1) - 0.5
    image[np.random.default_rng(0).random(image.shape) < 0.3] = -np.nan
    expected = ndimage.median_filter(np.nan_to_num(image, nan=9), (3, 3, 1), mode="nearest")
    np.testing.assert_array_equal(np.nan_to_num(run({"op": "median_blur"}, image, backend), nan=9), expected)


def test_volumes_are_blurred_in_three_dimensions(backend):
    volume = picture("int16", 2, (6, 9, 11))
    found = run({"op": "median_blur"}, volume, backend, "volume")
    np.testing.assert_array_equal(found, ndimage.median_filter(volume, (3, 3, 3, 1), mode="nearest"))
    found = run({"op": "box_blur"}, volume, backend, "volume")
    assert_close(found, ndimage.uniform_filter(volume.astype(float), (3, 3, 3, 1), mode="mirror"))
    found = run({"op": "sharpen"}, volume, backend, "volume")
    assert_close(found, [run({"op": "sharpen"}, image, backend) for image in volume])


@every_kind
def test_unsharp_threshold_follows_its_formula(backend, dtype, channels):
    image = picture(dtype, channels)
    values, floating = image.astype(float), image.dtype.kind == "f"
    detail = values - ndimage.correlate(values, BINOMIAL[..., None], mode="mirror")
    strong = np.abs(detail) > 0.0301 * (1 if floating else np.iinfo(dtype).max) * (1 + 2**-14)
    assert 0.1 < strong.mean() < 0.9
    sharp = values + 3 * detail
    sharp = sharp if floating else sharp.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    expected = values + ndimage.correlate(strong * 1.0, BINOMIAL[..., None], mode="mirror") * (sharp - values)
    assert_close(run({"op": "unsharp_mask", "radius": 1, "alpha": 3, "threshold": 0.0301}, image, backend), expected)


@pytest.mark.parametrize(
    "step",
    [
        {"op": "box_blur"},
        {"op": "median_blur"},
        {"op": "motion_blur", "angle": 70},
        {"op": "defocus"},
        {"op": "unsharp_mask"},
        {"op": "unsharp_mask", "threshold": 0.02},
    ],
)
def test_each_frame_has_its_own_radius(backend, step):
    radii = [2, 0, 9, 1]
    found = run(step | {"radius": {"frames": radii}}, np.stack([picture()] * 4), backend, "video")
    assert_close(found, [run(step | {"radius": radius}, picture(), backend) for radius in radii])


@pytest.mark.parametrize("op", ["box_blur", "median_blur", "motion_blur", "defocus", "unsharp_mask"])
def test_absurd_radius_is_refused_with_its_limit(backend, op):
    with pytest.raises(augcfg.ConfigError, match=r"from 0 to \d+, not 100000"):
        run({"op": op, "radius": 100000}, picture(), backend)


@pytest.mark.parametrize(("ours", "theirs"), [("nearest", cv2.INTER_NEAREST_EXACT), ("linear", cv2.INTER_LINEAR)])
def test_downscale_is_two_opencv_resizes(backend, ours, theirs):
    image = picture("float32", 3, (35, 75))
    expected = cv2.resize(cv2.resize(image, (15, 7), interpolation=theirs), (75, 35), interpolation=theirs)
    assert_close(run({"op": "downscale", "scale": 0.2, "down": ours, "up": ours}, image, backend), expected)


JPEG = {"op": "jpeg_artifacts", "quality": 96}  # The least at which both libraries use the same transform.


def through_pillow(image, quality, subsampling="4:2:0"):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2", "4:4:4"])
def test_jpeg_artifacts_are_pillows(backend, subsampling):
    step = {"op": "jpeg_artifacts", "quality": 96, "subsampling": subsampling.replace(":", "")}
    assert_close(run(step, picture(), backend), through_pillow(picture(), 96, subsampling))


@pytest.mark.parametrize(("color", "channels"), [("rgb", 1), ("rgb", 3), ("bgr", 3)])
def test_jpeg_artifacts_without_simplejpeg_are_pillows_and_say_so(backend, monkeypatch, caplog, color, channels):
    monkeypatch.setitem(sys.modules, "simplejpeg", None)
    monkeypatch.setattr(artifacts, "_round_trip", artifacts._round_trip.__wrapped__)
    image, order = picture(channels=channels), slice(None, None, -1 if color == "bgr" else 1)
    config = {"steps": [{"op": "jpeg_artifacts", "quality": 30}], "input": {"color": color}}
    found = augcfg.compile(config, backend=backend)(image=image[..., order])["image"]
    np.testing.assert_array_equal(found[..., order].squeeze(), through_pillow(image.squeeze(), 30, -1))
    assert "simplejpeg is not installed" in caplog.text


@pytest.mark.parametrize("channels", [1, 2, 4, 5])
def test_jpeg_compresses_other_channels_as_grey(backend, channels):
    image, colours = picture(channels=channels), 3 * (channels > 3)
    parts = [image[..., :3]] * (channels > 3) + [image[..., c] for c in range(colours, channels)]
    expected = np.dstack([through_pillow(part, 96, -1) for part in parts])
    assert_close(run(JPEG, image, backend), expected)


@pytest.mark.parametrize(
    ("dtype", "level", "low"), [("uint16", 257, 0), ("int16", 257, -32768), ("float32", 1 / 255, 0)]
)
def test_jpeg_spreads_the_full_range_over_eight_bits(backend, dtype, level, low):
    found = run(JPEG, (picture() * float(level) + low).astype(dtype), backend)
    assert found.dtype == dtype
    assert_close(found, through_pillow(picture(), 96) * float(level) + low)


def test_jpeg_knows_the_channel_order(backend):
    plan = augcfg.compile({"input": {"color": "bgr"}, "steps": [JPEG]}, backend=backend)
    assert_close(plan(image=picture()[..., ::-1])["image"], through_pillow(picture(), 96)[..., ::-1])


@pytest.mark.parametrize("quality", [5, 30, 75])
def test_jpeg_loses_what_pillow_loses(backend, quality):
    ours, theirs = run(JPEG | {"quality": quality}, picture(), backend) * 1.0, through_pillow(picture(), quality) * 1.0
    loss = np.abs(theirs - picture()).mean()
    assert np.abs(ours - picture()).mean() == pytest.approx(loss, rel=0.01)
    assert np.abs(ours - theirs).mean() < 0.15 * loss
