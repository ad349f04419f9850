"""gaussian_blur and laplacian, against SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage


@pytest.mark.parametrize(
    ("arguments", "sigma", "radius"),
    [
        ({"sigma": 1.1}, (1.1, 1.1), (4, 4)),
        ({"sigma": [1, 6]}, (1, 6), (3, 18)),
        ({"sigma": [0, 2]}, (0, 2), (0, 6)),
        ({"window_size": [7, 3]}, (1.4, 0.8), (3, 1)),
        ({"sigma": 900, "window_size": 5}, (900, 900), (2, 2)),
        ({"sigma": [0, 1], "window_size": [5, 0]}, (1.1, 1), (2, 3)),
        ({"sigma": [0.5, 1, 2]}, (0.5, 1, 2), (2, 3, 6)),
    ],
)
def test_gaussian_blur(plan, noise, arguments, sigma, radius):
    array, target = noise(*(4, 9, 7)[-len(sigma) :], 3), "image" if len(sigma) == 2 else "volume"
    expected = ndimage.gaussian_filter(array.astype(float), (*sigma, 0), radius=(*radius, 0), mode="mirror")
    for dtype, tolerance in ((None, 0.501), ("float32", 0.001)):
        out = plan({"op": "gaussian_blur", "dtype": dtype} | arguments)(**{target: array})[target]
        assert out.dtype == (dtype or "uint8")
        assert_allclose(out, expected, atol=tolerance)


def test_each_frame_has_its_own_radius(plan, noise):
    clip = noise(3, 12, 14, 1, dtype="float32")
    out = plan({"op": "gaussian_blur", "sigma": {"frames": [0.3, 2, 0.9]}})(video=clip)["video"]
    for frame, result, sigma, length in zip(clip, out, (0.3, 2, 0.9), (3, 13, 7), strict=True):
        assert_allclose(result[..., 0], cv2.GaussianBlur(frame, (length, length), sigma), atol=0.001)


@pytest.mark.parametrize(
    ("arguments", "ksize", "scale"),
    [
        ({}, 3, 1),
        ({"smoothing_size": 1, "scale": -0.5}, 1, -0.5),
        ({"window_size": 7, "normalized_kernel": True}, 7, 2**-10),
    ],
)
def test_laplacian(plan, noise, arguments, ksize, scale):
    image, step = noise(9, 11, 3), {"op": "laplacian"} | arguments
    expected = cv2.Laplacian(image, cv2.CV_64F, ksize=ksize) * scale
    assert_allclose(plan(step | {"dtype": "float32"})(image=image)["image"], expected, atol=0.001)
    assert_allclose(plan(step)(image=image)["image"], expected.clip(0, 255), atol=0.501)


@pytest.mark.parametrize(("smoothing", "lengths"), [(None, [(5, 5), (3, 3)]), ([1, 7], [(5, 7), (1, 3)])])
def test_laplacian_with_a_value_an_axis(plan, noise, smoothing, lengths):
    image, expected = noise(9, 11, dtype="float32"), 0
    for orders, sizes, scale in zip([(2, 0), (0, 2)], lengths, (0.1, 0.2), strict=True):
        rows, columns = (
            cv2.getDerivKernels(n, 1, size)[0] if size > 1 else np.ones(1, np.float32)
            for n, size in zip(orders, sizes, strict=True)
        )
        expected += scale * cv2.sepFilter2D(image, -1, columns, rows)
    step = {"op": "laplacian", "window_size": [5, 3], "smoothing_size": smoothing, "scale": [0.1, 0.2]}
    assert_allclose(plan(step)(image=image)["image"], expected, atol=0.01)


def test_laplacian_of_a_volume(plan, noise):
    volume = noise(4, 5, 6, dtype="float32")
    out = plan({"op": "laplacian", "smoothing_size": 1})(volume=volume)["volume"]
    assert_allclose(out, ndimage.laplace(volume, mode="mirror"), atol=0.001)


def test_an_integer_result_saturates_before_the_next_step(plan, noise):
    image = noise(9, 11, 1)
    out = plan({"op": "laplacian"}, {"op": "coord_transform", "T": -1})(image=image)["image"]
    assert_allclose(out[..., 0], cv2.Laplacian(image, cv2.CV_64F, ksize=3).clip(0, 255) - 1)


@pytest.mark.parametrize(
    ("step", "name", "sizes"),
    [
        ({"op": "gaussian_blur"}, "window_size", [3, 9, 1]),
        ({"op": "laplacian", "normalized_kernel": True}, "window_size", [[7, 3], [3, 3], [5, 9]]),
        ({"op": "laplacian", "window_size": 5}, "smoothing_size", [1, 7, 3]),
    ],
)
def test_each_frame_has_its_own_window(plan, noise, step, name, sizes):
    clips = noise(2, 3, 9, 11, 1, dtype="float32")
    by_frame = plan(step | {name: {"arg": "size", "per": "frame"}})
    outs = by_frame.batch(video=clips, args={"size": [sizes, sizes[::-1]]})["video"]
    for clip, out, order in zip(clips, outs, (sizes, sizes[::-1]), strict=True):
        expected = [plan(step | {name: size})(image=frame)["image"] for frame, size in zip(clip, order, strict=True)]
        assert_allclose(out, expected, atol=0.01)
        assert_allclose(plan(step | {name: {"frames": order}})(video=clip)["video"], expected, atol=0.01)
