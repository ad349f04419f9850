"""Jobs that share a source, and jobs that write windows of one buffer, against NumPy on every backend."""

import io
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from augcfg._backends import get_backend
from augcfg._compiler.job import Collage
from augcfg._compiler.lowering import lower
from augcfg._random.draws import DrawContext
from augcfg._runtime.plan import engine_of
from augcfg._sources import SourceOptions, open_source
from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import assert_agree, noise, plan

TURN = {"op": "affine", "angle": 20, "scale": 1.3}


@pytest.fixture(params=["reference", "numpy", "cupy"])
def backend(request, monkeypatch):
    if request.param == "cupy":
        install(monkeypatch, Unwrapped())
    return get_backend(request.param)


def opened(value, kind="image"):
    return open_source(value, kind, SourceOptions(), kind)


def job(source, *steps):
    pipeline = engine_of(plan(*steps)).pipeline
    canvas = pipeline.canvas(source, "image")
    return pipeline.job(
        "image", source, lower(pipeline.nodes, DrawContext(0, {}), canvas, []), canvas, planar=False, cast=False
    )


def run(backend, *jobs):
    with backend.running(1):
        backend.schedule(jobs)
        outputs = [backend.empty(each.shape, each.dtype) for each in jobs]
        for each, (_, address) in zip(jobs, outputs, strict=True):
            backend.submit(each, address)
    return [array for array, _ in outputs]


def window(top, left, height, width):
    return {"op": "slice", "axis_names": "HW", "start": [top, left], "shape": [height, width]}


def png(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_jobs_of_one_source_share_one_decode_of_what_they_need(backend):
    image = noise(60, 80, 3)
    source = opened(png(image))
    with mock.patch.object(source, "read", wraps=source.read) as read:
        a, b = run(backend, job(source, window(5, 10, 10, 10)), job(source, window(20, 30, 8, 9), {"op": "flip"}))
    np.testing.assert_array_equal(a, image[5:15, 10:20])
    np.testing.assert_array_equal(b, image[20:28, 30:39][:, ::-1])
    if backend.name != "reference":
        ((request,),) = [call.args for call in read.call_args_list]
        assert (request.box.low, request.box.high) == ((5, 10), (28, 39))


@pytest.mark.parametrize("steps", [[], [TURN], [window(25, 5, 10, 50), {"op": "gaussian_blur", "sigma": 1}]])
@pytest.mark.parametrize("frames", [(), (3,)], ids=["still", "clip"])
def test_a_collage_is_its_parts_pasted_in_order(backend, steps, frames):
    kind = "video" if frames else "image"
    under, left, right = (noise(*frames, *size, 3, seed=1) for size in ((40, 60), (30, 20), (9, 11)))
    whole = under.copy()
    whole[..., 5:35, :20, :], whole[..., 20:29, 15:26, :] = left[..., ::-1, :], 255 - right
    parts = (
        job(opened(under, kind)),
        job(opened(left, kind), {"op": "flip"}),
        job(opened(right, kind), {"op": "invert"}),
    )
    collage = Collage((40, 60), list(zip([(0, 0), (5, 0), (20, 15)], parts, strict=True)))
    (out,) = run(backend, job(collage, *steps))
    assert_agree(out, plan(*steps, backend="reference")(**{kind: whole})[kind], levels=len(steps))


def test_a_part_of_a_collage_is_read_only_where_it_shows():
    images = noise(40, 30, 3), noise(40, 30, 3, seed=1)
    left, right = (opened(png(image)) for image in images)
    collage = Collage((40, 60), [((0, 0), job(left)), ((0, 30), job(right))])
    with mock.patch.object(left, "read") as hidden, mock.patch.object(right, "read", wraps=right.read) as shown:
        (out,) = run(get_backend("numpy"), job(collage, window(10, 35, 8, 9)))
    np.testing.assert_array_equal(out, images[1][10:18, 5:14])
    assert not hidden.called
    assert shown.call_args.args[0].box.size == (8, 9)
