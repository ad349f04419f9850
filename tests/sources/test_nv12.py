import pickle

import numpy as np
import pytest

from augcfg import NV12, InputError
from augcfg._ir.geometry import Box
from augcfg._sources import Read, Yuv
from tests.sources.files import decoded, distance, opened, read, to_rgb

SHARES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def planes(height, width, *frames):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 256, (*frames, height, width), np.uint8)
    return y, rng.integers(0, 256, (*frames, (height + 1) // 2, (width + 1) // 2, 2), np.uint8)


def expected(y, uv, matrix="bt601", range="limited"):
    uv = uv.repeat(2, -3).repeat(2, -2)[..., : y.shape[-2], : y.shape[-1], :]
    return to_rgb(y, uv[..., 0], uv[..., 1], SHARES[matrix], range == "full")


@pytest.mark.parametrize("range", ["limited", "full"])
@pytest.mark.parametrize("matrix", SHARES)
def test_colours_follow_the_standards(matrix, range):
    y, uv = planes(15, 23)
    frame, rgb = NV12(y, uv, matrix=matrix, range=range), expected(y, uv, matrix, range)
    assert distance(decoded(frame), rgb) <= 0.501
    assert distance(read(opened(frame, color="bgr"), (3, 5), (15, 22)), rgb[3:, 5:22, ::-1]) <= 0.501
    assert distance(decoded(frame, color="gray"), expected(y, np.full_like(uv, 128), matrix, range)[..., :1]) <= 0.501


def test_a_clip_is_viewed_not_copied():
    y, uv = planes(15, 23, 4)
    source = opened(NV12(y, uv), "video")
    part = source.read(Read(Box((1, 1), (8, 8)), range(3, -1, -2)))
    assert np.shares_memory(part.y, y)
    assert np.shares_memory(part.v, uv)
    assert distance(read(source, (1, 1), (8, 8), frames=(2, 2, 0)), expected(y, uv)[[2, 2, 0], 1:8, 1:8]) <= 0.501


def test_a_list_of_frames_stays_yuv_while_they_agree():
    y, uv = planes(9, 11)
    assert isinstance(opened([NV12(y, uv)] * 2, "video").read(Read(Box((1, 1), (8, 8)))), Yuv)
    mixed = read(opened([NV12(y, uv), NV12(y, uv, range="full")], "video"), (1, 3), (8, 8))
    assert distance(mixed, np.stack([expected(y, uv), expected(y, uv, range="full")])[:, 1:8, 3:8]) <= 0.501


@pytest.mark.parametrize(("height", "width"), [(20, 26), (19, 25)])
def test_every_form_of_buffer(height, width):
    y, uv = planes(height, width)
    surface = np.full((42, 64), 99, np.uint8)
    surface[:height, :width], surface[32:, :26] = y, uv.reshape(10, 26)
    clip = np.stack([surface, surface])
    for data in (
        surface,
        surface.data,
        surface.reshape(-1)[:-38],
        np.pad(surface, 3)[3:-3, 3:-3],
        clip,
        clip.reshape(2, -1),
    ):
        frame = NV12.from_buffer(data, width, height, pitch=64, surface_height=32)
        assert frame.y.ndim == (3 if np.shares_memory(data, clip) else 2)
        assert np.shares_memory(frame.uv, data)
        assert (frame.y == y).all()
        assert (frame.uv == uv).all()
    packed = pickle.loads(pickle.dumps(NV12.from_buffer(y.tobytes() + uv.tobytes(), width, height, matrix="bt709")))
    assert distance(decoded(packed), expected(y, uv, "bt709")) <= 0.501


def test_planes_on_a_device_are_not_touched():
    class OnDevice:
        dtype = np.dtype(np.uint8)

        def __init__(self, *shape):
            self.shape = shape

    y = OnDevice(5, 7)
    assert NV12(y, OnDevice(3, 4, 2)).y is y


Y, UV = planes(4, 6)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: NV12(Y, UV[:1]), r"needs \(2, 3, 2\)"),
        (lambda: NV12(Y.astype(np.int8), UV), "uint8, not int8"),
        (lambda: NV12(b"1234", UV), "uint8, not bytes"),
        (lambda: NV12(Y[:0], UV[:0]), "not empty"),
        (lambda: NV12(Y, UV, matrix="709"), "'bt709'"),
        (lambda: NV12(Y, UV, range="tv"), "'limited'"),
        (lambda: NV12.from_buffer(bytes(35), 6, 4), "35 bytes.* needs 36"),
        (lambda: NV12.from_buffer(b"", 6, 4), "0 bytes"),
        (lambda: NV12.from_buffer(np.zeros((5, 6), np.uint8), 6, 4), "5 rows"),
        (lambda: NV12.from_buffer(bytes(99), 6, 4, pitch=5), "pitch is 5"),
        (lambda: NV12.from_buffer(bytes(99), 6, 4, surface_height=3), "surface_height is 3"),
        (lambda: NV12.from_buffer(bytes(99), 6.0, 4), "width is 6.0"),
        (lambda: NV12.from_buffer("frame.yuv", 6, 4), "must be bytes"),
        (lambda: opened(NV12(Y, UV), "video"), "pass it as image"),
        (lambda: opened(NV12(Y[None], UV[None])), "pass it as video"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_rows_of_the_stated_pitch_are_one_frame_however_small():
    surface = np.arange(6 * 32, dtype=np.uint8).reshape(6, 32)
    frame = NV12.from_buffer(surface, 4, 4, pitch=32)
    assert frame.y.tolist() == surface[:4, :4].tolist()
    assert frame.uv.tolist() == surface[4:, :4].reshape(2, 2, 2).tolist()
