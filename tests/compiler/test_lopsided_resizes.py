"""Resizes that shrink one axis and enlarge another. In one pass, the largest here would take 2^40 steps."""

import numpy as np
import pytest
from PIL import Image

from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import noise, plan


@pytest.fixture(params=["reference", "numpy", "cupy"])
def backend(request, monkeypatch):
    if request.param == "cupy":
        install(monkeypatch, Unwrapped())
    return request.param


@pytest.mark.parametrize("shape", [(1, -1), (-1, 1)])
def test_a_column_becomes_a_row(shape, backend):
    image = noise(2**12 if backend == "cupy" else 2**20).reshape(shape)  # The GPU's stand-in is slow.
    out = plan({"op": "resize", "size": list(image.shape[::-1])}, backend=backend)(image=image)["image"]
    triangle = 1 - np.abs((np.arange(image.size) + 0.5) / image.size - 0.5)
    assert out.shape == image.shape[::-1]
    assert (out == round(np.average(image.ravel(), weights=triangle))).all()


@pytest.mark.parametrize(("interpolation", "filter"), [("linear", Image.BILINEAR), ("cubic", Image.BICUBIC)])
@pytest.mark.parametrize(("shape", "size"), [((300, 7), (9, 100)), ((7, 300), (100, 9))])
def test_nothing_is_rounded_between_the_passes(shape, size, interpolation, filter, backend):
    image, resize = noise(*shape), {"op": "resize", "size": list(size), "interpolation": interpolation}
    expected = np.asarray(Image.fromarray(image.astype(np.float32)).resize(size[::-1], filter))
    compiled = plan(resize, {"op": "flip"}, backend=backend)
    for _ in range(8):  # The later calls play a tape.
        np.testing.assert_allclose(compiled(image=image)["image"][:, ::-1], expected.clip(0, 255), atol=0.501)


def test_a_batch_equals_its_single_calls(backend):
    compiled = plan({"op": "resize", "size": [9, 100]}, backend=backend)
    images = [noise(60 + 7 * i, 5 + i % 12, 3, seed=i) for i in range(24)]
    for image, out in zip(images, compiled.batch(image=images)["image"], strict=True):
        np.testing.assert_array_equal(out, compiled(image=image)["image"])
