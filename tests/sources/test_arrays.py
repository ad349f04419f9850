import numpy as np
import pytest
from PIL import Image

from augcfg import InputError
from tests.sources.files import decoded, encode, opened, picture, read


@pytest.mark.parametrize(
    ("kind", "layout", "axes"),
    [
        *[("image", "HWC", axes) for axes in ("HW", "HWC")],
        *[("image", "CHW", axes) for axes in ("HW", "CHW")],
        *[("video", "HWC", axes) for axes in ("FHW", "FHWC")],
        ("video", "CHW", "FCHW"),
        *[("volume", "HWC", axes) for axes in ("DHW", "DHWC", "FDHWC")],
        *[("volume", "CHW", axes) for axes in ("CDHW", "FCDHW")],
    ],
)
def test_every_layout_is_viewed_with_channels_last(kind, layout, axes):
    extents = {"F": 2, "D": 3, "H": 5, "W": 6, "C": 4}
    array = np.random.default_rng(0).random([extents[axis] for axis in axes])
    source = opened(array, kind, layout=layout)
    expected = np.einsum(f"{axes}->{''.join(axis for axis in 'FDHWC' if axis in axes)}", array)
    np.testing.assert_array_equal(read(source), expected if "C" in axes else expected[..., None])
    assert (source.axis_names, source.frames) == (axes, 2 if "F" in axes else None)
    assert np.shares_memory(read(source), array)


def test_odd_arrays_give_their_values():
    pixels = picture(bits=16)
    frozen = pixels.copy()
    frozen.flags.writeable = False
    for array in pixels.astype(">u2"), frozen, np.asfortranarray(pixels), np.ma.masked_array(pixels):
        part = read(opened(array), (3, 4), (20, 30))
        assert type(part) is np.ndarray
        assert part.dtype.isnative
        np.testing.assert_array_equal(part, pixels[3:20, 4:30])


def test_dlpack_is_not_copied():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    pixels = picture()
    assert np.shares_memory(decoded(Foreign(pixels)), pixels)


def test_torch_tensors_are_not_copied():
    torch = pytest.importorskip("torch")
    tensor = torch.rand(3, 5, 6, requires_grad=True)
    assert np.shares_memory(decoded(tensor, layout="CHW"), tensor.detach().numpy())
    with pytest.raises(InputError, match="bfloat16"):
        opened(tensor.bfloat16())


def test_arrays_are_never_converted():
    source = opened(picture(), color="bgr")
    assert source.bgr
    np.testing.assert_array_equal(read(source), picture())
    assert opened(picture(), color="gray").channels == 3


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        (np.zeros((4, 4, 3), np.int64), "image", "int64; cast it to one of uint8, .*int32"),
        (np.zeros((4, 4), bool), "image", "dtype bool"),
        (np.zeros((0, 4, 3), np.uint8), "image", "empty"),
        (np.zeros((2, 4, 4, 3), np.uint8), "image", "HW or HWC"),
        (np.zeros(9, np.uint8), "image", "passed as bytes"),
        (np.zeros((4, 4), np.complex64), "mask", "complex64, but a mask holds"),
        (None, "image", "not NoneType"),
        ([[1, 2]], "image", "not list"),
        ([], "video", "empty list"),
    ],
)
def test_what_cannot_be_pixels_is_refused(value, kind, message):
    with pytest.raises(InputError, match=message):
        opened(value, kind)


@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_files_are_read(tmp_path, order):
    path, pixels = tmp_path / "pixels.npy", np.asarray(picture(channels=7, bits=16), order=order)
    np.save(path, pixels)
    for value in path, path.read_bytes():
        np.testing.assert_array_equal(decoded(value), pixels)
        assert not decoded(value).flags.owndata
    with pytest.raises(InputError, match="cut off"):
        opened(path.read_bytes()[:-1])
    np.save(path, np.array([[None]]))
    with pytest.raises(InputError, match="objects"):
        opened(path)


def test_a_list_of_frames_opens_only_those_needed(tmp_path):
    frames = [picture(seed=seed) for seed in range(3)]
    values = [frames[0], encode(frames[1], "PNG"), tmp_path / "missing.png", Image.fromarray(frames[2])]
    source = opened(values, "video")
    assert (source.frames, source.axis_names) == (4, "FHWC")
    expected = np.stack(frames)[[2, 1, 1, 0], 2:9, 3:8]
    np.testing.assert_array_equal(read(source, (2, 3), (9, 8), frames=(3, 1, 1, 0)), expected)
    with pytest.raises(InputError, match=r"video\[2\] file .*missing.png"):
        read(source)


@pytest.mark.parametrize("other", [picture(60), picture(bits=16), encode(picture(60), "PNG")], ids=range(3))
def test_frames_must_be_alike(other):
    with pytest.raises(InputError, match=r"video\[1\] is .* but video\[0\] is 61 × 83 × 3 uint8"):
        decoded([picture(), other], "video")
