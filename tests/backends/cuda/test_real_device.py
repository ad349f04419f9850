"""What only a real device shows: streams, allocators, DLPack and nvImageCodec."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import augcfg
from tests.backends.cuda.real_gpu import real_cupy
from tests.support import assert_agree, noise, plan

pytestmark = pytest.mark.gpu

STEPS = {"op": "random_resized_crop", "size": [64, 64]}, {"op": "color_jitter", "contrast_factor": 0.5}
IMAGES = noise(8, 90, 120, 3)
LONG_WAIT = 2 * 10**9
"""In clock cycles: about a second."""


@pytest.fixture(autouse=True)
def cupy():
    return real_cupy()


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this Torch cannot use CUDA")
    return torch


def augmented(images, backend="auto"):
    return plan(*STEPS, backend=backend).batch(image=images, index=range(8))["image"]


def assert_right(pixels):
    assert_agree(pixels, augmented(IMAGES), levels=2)


def test_cupy_in_gives_cupy_out(cupy):
    for given in cupy.asarray(IMAGES), list(map(cupy.asarray, IMAGES)), IMAGES:
        out = augmented(given, "cupy")
        assert type(out) is cupy.ndarray
        assert_right(out.get())


def test_torch_in_gives_torch_out(torch):
    tensor = torch.from_numpy(IMAGES)
    for given in tensor.cuda(), list(tensor.cuda()), tensor:
        out = augmented(given, "cupy")
        assert out.is_cuda
        assert_right(out.cpu().numpy())


def late_copy(torch):
    """The images, which reach their tensor only after a long wait on the current stream."""
    ready = torch.from_numpy(IMAGES).cuda()
    augmented(ready)  # Compiling and first allocations may wait.
    torch.cuda.synchronize()
    late = torch.zeros_like(ready)
    torch.cuda._sleep(LONG_WAIT)
    return late.copy_(ready)


def test_it_runs_on_torchs_stream_and_does_not_wait(torch):
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        out = augmented(late_copy(torch))
        assert not stream.query()
        assert_right(out.cpu().numpy())


def test_it_runs_on_cupys_stream_and_does_not_wait(cupy, torch):
    with cupy.cuda.Stream(non_blocking=True) as stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        augmented(cupy.asarray(IMAGES)).get()
        out = augmented(cupy.asarray(late_copy(torch)))
        assert not stream.done
        assert_right(out.get())


def test_an_array_with_only_dlpack_is_waited_for(cupy, torch):
    class Exported:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        assert_right(augmented(Exported(late_copy(torch))).get())
        assert_right(augmented(list(map(Exported, late_copy(torch)))).get())


def test_a_stream_chosen_by_use_stays_current(cupy):
    stream = cupy.cuda.Stream().use()
    try:
        assert_right(augmented(IMAGES, "cupy").get())
        assert cupy.cuda.get_current_stream() is stream
    finally:
        cupy.cuda.Stream.null.use()


def test_the_per_thread_stream_with_workers(cupy):
    with cupy.cuda.Stream.ptds:
        images = noise(8, 1100, 1000, 3)
        out = plan({"op": "flip"}, backend="cupy").batch(image=images, threads=4)["image"]
        np.testing.assert_array_equal(out.get(), images[:, :, ::-1])


def test_queued_calls_keep_their_own_parameters_and_uploads(torch):
    compiled, images = plan({"op": "random_crop", "size": [9, 9]}, backend="cupy"), torch.from_numpy(IMAGES)
    compiled(image=images[0])
    torch.cuda._sleep(LONG_WAIT)
    outs = [compiled(image=images[i % 8], index=i)["image"] for i in range(40)]
    for i, out in enumerate(outs):
        expected = plan({"op": "random_crop", "size": [9, 9]})(image=IMAGES[i % 8], index=i)["image"]
        np.testing.assert_array_equal(out.cpu(), expected)


def test_the_output_is_on_the_inputs_device(cupy):
    last = cupy.cuda.runtime.getDeviceCount() - 1
    with cupy.cuda.Device(last):
        given = cupy.asarray(IMAGES)
    for each in given, SimpleNamespace(__cuda_array_interface__=given.__cuda_array_interface__):
        out = augmented(each)
        assert out.device.id == last
        assert_right(out.get())


def test_running_out_of_memory_leaves_the_plan_usable(cupy):
    compiled, image = plan({"op": "resize", "size": [2**14, 2**14]}, backend="cupy"), cupy.ones((2, 2), np.uint8)
    with pytest.raises(augcfg.BackendError, match="out of memory"):
        compiled.batch(image=[image] * 2**13)
    assert compiled(image=image)["image"].all()


def test_nv12_with_a_pitch(cupy):
    data, steps = noise(2, 60, 64), [{"op": "affine", "angle": 20}]
    ours, expected = (augcfg.NV12.from_buffer(each, 45, 35, surface_height=40) for each in (cupy.asarray(data), data))
    assert_agree(plan(*steps, backend="auto")(video=ours)["video"].get(), plan(*steps)(video=expected)["video"])


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("format", ["JPEG", "JPEG2000"])
def test_nvimagecodec_decodes_the_region_that_the_cpu_does(format, mode):
    pytest.importorskip("nvidia.nvimgcodec")
    file, step = io.BytesIO(), {"op": "random_crop", "size": [101, 75]}
    Image.fromarray(noise(12, 16, 3)).resize((320, 240), Image.BICUBIC).convert(mode).save(file, format)
    compiled, files = plan(step, backend="cupy"), [file.getvalue()] * 4
    assert "on the GPU by nvImageCodec" in compiled.explain(image=files[0])
    ours, expected = (each.batch(image=files, index=range(4))["image"] for each in (compiled, plan(step)))
    assert np.abs(ours.get().astype(int) - expected).mean() < (1 if format == "JPEG" else 1e-9)
