"""A mask of floats goes exactly where a mask of integers goes."""

import json

import numpy as np
import pytest

from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import noise, plan

# Labels 0 and 1 are also the fills. The others would not survive any arithmetic.
VALUES = np.array([0, 1, 0.1, -7.25, 6e4, np.inf, -np.inf, np.nan])
LABELS = noise(40, 50) % len(VALUES)
IMAGE = noise(40, 50, 3)
GEOMETRY = (
    {"op": "resize", "size": [57, 44]},
    {"op": "pad", "padding": 3, "mask_fill": 1},
    {"op": "affine", "angle": 17},
    {"op": "elastic"},
    {"op": "flip"},
)


@pytest.fixture(params=["reference", "numpy", "cupy"])
def backend(request, monkeypatch):
    if request.param == "cupy":
        install(monkeypatch, Unwrapped())
    return request.param


def masks(values):
    return {"mask": values, "masks": np.stack([values, values[::-1], values]), "parts": np.dstack([values] * 3)}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ">f4"])
def test_every_kind_of_mask_keeps_its_type_and_values(backend, dtype):
    dropout = {"op": "erase", "mask_fill": 1}, {"op": "pixel_dropout", "prob": 0.1, "mask_fill": 0}
    compiled = plan(*GEOMETRY, *dropout, backend=backend, targets={"parts": {"kind": "mask"}})
    values = VALUES.astype(dtype)
    got, labels = (compiled(image=IMAGE, **masks(mask), index=0) for mask in (values[LABELS], LABELS))
    for name in masks(LABELS):
        np.testing.assert_array_equal(got[name], values[labels[name]].astype(values.dtype.name), strict=True)


def test_invert(backend):
    compiled = plan(*GEOMETRY, backend=backend)
    out = compiled(image=IMAGE, mask=LABELS, index=0, record=True)
    got, labels = (compiled.invert(out["record"], mask=mask)["mask"] for mask in (VALUES[out["mask"]], out["mask"]))
    np.testing.assert_array_equal(got, VALUES[labels], strict=True)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_a_32_bit_image_is_exact_under_moves_and_nearest_sampling(backend, dtype):
    steps = {"op": "affine", "angle": 17, "interpolation": "nearest"}, {"op": "rotate90"}, {"op": "pad", "padding": 3}
    compiled, image = plan(*steps, backend=backend), noise(40, 50, dtype=dtype)
    out = compiled(image=image, mask=np.arange(1, 2001).reshape(40, 50), record=True)
    expected = np.insert(image.ravel(), 0, 0)[out["mask"]]
    np.testing.assert_array_equal(out["image"], expected, strict=True)
    np.testing.assert_array_equal(
        compiled.replay(json.loads(json.dumps(out["record"])), image=image)["image"], expected
    )
