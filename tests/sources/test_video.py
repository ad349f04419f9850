import io
import struct
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageOps

import augcfg
from augcfg import InputError, InputWarning
from augcfg._ir.geometry import Box
from augcfg._sources import Read, Yuv, sniff_kind
from tests.sources.files import decoded, distance, encode, opened, picture, read, to_rgb

av = pytest.importorskip("av")

COUNT = 30
FRAMES = [np.roll(picture(48, 64), 2 * number, axis=1) for number in range(COUNT)]
B_FRAMES = {"g": "8", "bf": "3", "x264-params": "b-adapt=0:scenecut=0"}


def video(
    container="mp4", codec="libx264", options=B_FRAMES, pixel_format="yuv420p", times=None, adjust=None, **muxing
):
    buffer = io.BytesIO()
    with av.open(buffer, "w", container, options=muxing) as output:
        stream = output.add_stream(codec, 25, options=options)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = 48, 64, pixel_format
        if adjust:
            adjust(stream)
        for time, pixels in zip(times or range(COUNT), FRAMES, strict=False):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=pixel_format)
            frame.pts, frame.time_base = time, Fraction(1, 25)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return buffer.getvalue()


def in_order(data, bits=8, **conversion):
    """Every frame, decoded from the start and converted by the formula."""
    frames = []
    with av.open(io.BytesIO(data)) as container:
        for frame in container.decode(video=0):
            planes = [np.frombuffer(p, f"u{-(-bits // 8)}").reshape(p.height, -1)[:, : p.width] for p in frame.planes]
            full = [plane.repeat(48 // len(plane), 0).repeat(64 // plane.shape[1], 1) for plane in planes]
            frames.append(to_rgb(*full, bits=bits, **conversion))
    return np.stack(frames)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"times": [number * (number + 1) // 2 for number in range(COUNT)]},
        {"times": range(-5, COUNT - 5)},
        {"options": {**B_FRAMES, "x264-params": "b-adapt=0:scenecut=0:open-gop=1"}},
        {"movflags": "frag_keyframe+empty_moov"},
        *[{"container": name} for name in ("matroska", "mpegts", "avi", "flv", "h264")],
        {"codec": "libx265", "options": {"g": "8", "x265-params": "log-level=none:pools=1"}},
        {"container": "webm", "codec": "libvpx-vp9", "options": {"g": "8", "deadline": "realtime"}},
        {"container": "avi", "codec": "mpeg4", "options": {"g": "8"}},
        {"container": "mpeg", "codec": "mpeg2video", "options": {"g": "9", "bf": "2"}},
        {"container": "mp4", "codec": "mpeg4", "options": {"g": "9", "bf": "2"}},
        {"container": "yuv4mpegpipe", "codec": "rawvideo", "options": {}},
    ],
    ids=lambda arguments: "-".join(value if isinstance(value, str) else key for key, value in arguments.items()),
)
def test_any_frames_are_those_of_a_decode_from_the_start(arguments):
    data = video(**arguments)
    source, expected = opened(data, "video"), in_order(data)
    assert (source.frames, source.size) == (len(expected), (48, 64))
    assert distance(read(source), expected) <= 0.501
    for frames in *([number] for number in range(len(expected))), (20, 3, 3, 9, 17), range(24, 0, -5):
        assert distance(read(source, (3, 5), (20, 22), frames=frames), expected[list(frames), 3:20, 5:22]) <= 0.501


def test_frames_before_the_key_frame_are_not_decoded():
    data = bytearray(video())
    expected = in_order(data)
    with av.open(io.BytesIO(data)) as container:
        damaged = list(container.demux(video=0))[9]
        data[damaged.pos : damaged.pos + damaged.size] = b"\xff" * damaged.size
    source = opened(data, "video")
    assert isinstance(source.read(Read(Box((0, 0), (4, 4)), [20])), Yuv)
    assert distance(read(source, frames=(2, 20)), expected[[2, 20]]) <= 0.501
    with pytest.raises(InputError, match="corrupt"):
        read(source)


@pytest.mark.parametrize(
    ("pixel_format", "tags", "conversion"),
    [
        ("yuv420p", "colormatrix=bt709", {"shares": (0.2126, 0.0722)}),
        ("yuvj420p", "", {"full": True}),
        ("yuv422p", "", {}),
        ("yuv444p", "colormatrix=bt709", {"shares": (0.2126, 0.0722)}),
        ("yuv420p10le", "colormatrix=bt2020nc", {"shares": (0.2627, 0.0593), "bits": 10}),
    ],
)
def test_colour_tags_and_depth_are_followed(pixel_format, tags, conversion):
    data = video(options={"x264-params": tags}, pixel_format=pixel_format, times=range(3))
    source = opened(data, "video", color="bgr")
    assert source.max_value == 2 ** conversion.get("bits", 8) - 1
    assert distance(read(source, (3, 5), (20, 22)), in_order(data, **conversion)[:, 3:20, 5:22, ::-1]) <= 0.501


def tagged(planes, matrix, primaries=2, full=False):
    """A lossless video of one frame of 4:4:4 planes."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", "matroska") as output:
        stream = output.add_stream("ffv1", 25)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = 48, 64, "yuv444p"
        frame = av.VideoFrame.from_ndarray(np.rint(planes).astype(np.uint8), "yuv444p")
        context.colorspace, context.color_primaries, context.color_range = matrix, primaries, 1 + full
        output.mux([*stream.encode(frame), *stream.encode()])
    return buffer.getvalue()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("full", [False, True])
def test_ycgco_gives_the_colours_that_were_encoded(full):
    r, g, b = np.moveaxis(FRAMES[0] * 1.0 if full else FRAMES[0] * (219 / 255) + 16, -1, 0)
    planes = np.stack([g / 2 + (r + b) / 4, g / 2 - (r + b) / 4 + 128, (r - b) / 2 + 128]).clip(0, 255)
    assert distance(decoded(tagged(planes, 8, full=full), "video")[0], FRAMES[0]) <= 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("primaries", "corners", "white"),
    [
        (1, [(0.64, 0.33), (0.3, 0.6), (0.15, 0.06)], (0.3127, 0.329)),
        (4, [(0.67, 0.33), (0.21, 0.71), (0.14, 0.08)], (0.31, 0.316)),
        (5, [(0.64, 0.33), (0.29, 0.6), (0.15, 0.06)], (0.3127, 0.329)),
        (6, [(0.63, 0.34), (0.31, 0.595), (0.155, 0.07)], (0.3127, 0.329)),
        (9, [(0.708, 0.292), (0.17, 0.797), (0.131, 0.046)], (0.3127, 0.329)),
        (11, [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)], (0.314, 0.351)),
        (12, [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)], (0.3127, 0.329)),
    ],
)
def test_a_matrix_that_follows_from_the_primaries(primaries, corners, white):
    *lights, total = ([x / y, 1, (1 - x - y) / y] for x, y in [*corners, white])
    red, _, blue = np.linalg.solve(np.transpose(lights), total)
    planes = np.moveaxis(FRAMES[0], -1, 0)
    assert distance(decoded(tagged(planes, 12, primaries), "video")[0], to_rgb(*planes, shares=(red, blue))) <= 0.6


@pytest.mark.parametrize("matrix", [0, 10, 11, 12, 13, 14])
def test_a_matrix_that_cannot_be_converted_is_warned_of_once(matrix):
    plan, data = augcfg.compile({"steps": []}), tagged(np.moveaxis(FRAMES[0], -1, 0), matrix)
    with pytest.warns(InputWarning, match="colour matrix") as given:
        plan(video=data), plan(video=data)
    assert len(given) == 1


@pytest.mark.parametrize("container", ["mp4", "matroska", "avi"])
def test_metadata_need_not_be_utf_8(container):
    def title(stream):
        stream.metadata["title"] = stream.metadata["handler_name"] = stream.container.metadata["title"] = "cafQQQQ"

    data = video(container, times=range(3), adjust=title)
    assert b"QQQQ" in data
    np.testing.assert_array_equal(decoded(data.replace(b"QQQQ", b"\xe9\xff\xfe\xe9"), "video"), decoded(data, "video"))


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [("mpegts", "libx264", B_FRAMES), ("mpegts", "mpeg2video", {"g": "5"}), ("mpeg", "mpeg2video", {"g": "5"})],
)
@pytest.mark.parametrize("starts", [(0, 0, 0), (500, 0, 250), (0, 11, 24), (9000, 0, 5)])
def test_streams_joined_end_to_end_are_read_in_order(container, codec, options, starts):
    times = [range(start, start + count) for start, count in zip(starts, (11, 13, 6), strict=True)]
    parts = [video(container, codec, options, times=each) for each in times]
    source, expected = opened(b"".join(parts), "video"), np.concatenate(list(map(in_order, parts)))
    assert distance(read(source), expected) <= 0.501
    assert distance(read(source, frames=(29, 11, 10, 24)), expected[[29, 11, 10, 24]]) <= 0.501


def test_a_transport_stream_that_lost_packets_is_still_refused():
    data = video("mpegts", options={"qp": "0", "g": "15"})
    with av.open(io.BytesIO(data)) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    for number in 0, 5, 14, 15, 28:
        at = starts[number] + 188
        with pytest.raises(InputError, match="corrupt"):
            decoded(data[:at] + data[at + 188 :], "video")


def test_a_frame_lost_before_a_key_frame_is_not_taken_for_a_join():
    data = video("mpegts", "mpeg2video", {"g": "5"})
    with av.open(io.BytesIO(data)) as container:
        at = [packet.pos for packet in container.demux(video=0)][9]
    with pytest.raises(InputError, match="corrupt"):
        decoded(data[:at] + data[at + 188 :], "video")


def test_rgb_grey_and_animated_gif():
    np.testing.assert_array_equal(decoded(video("matroska", "ffv1", {}, "bgr0"), "video"), FRAMES)
    assert decoded(video("matroska", "ffv1", {}, "gray"), "video", color="unchanged").shape == (COUNT, 48, 64, 1)
    first, *rest = stills = [Image.fromarray(frame).quantize(16) for frame in FRAMES[:3]]
    gif = encode(first, "GIF", save_all=True, append_images=rest)
    np.testing.assert_array_equal(read(opened(gif, "video"), frames=[2])[0], stills[2].convert("RGB"))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_becomes_an_orientation(degrees, mirrored):
    data, sign = bytearray(video(times=range(2))), -1 if mirrored else 1
    cos, sin = (round(2**16 * function(np.radians(degrees))) for function in (np.cos, np.sin))
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, sign * cos, -sin, 0, sign * sin, cos)  # The display matrix.
    image = Image.fromarray(FRAMES[0])
    image.getexif()[0x0112] = opened(data, "video").orientation
    turned = np.rot90(FRAMES[0], degrees // 90)
    np.testing.assert_array_equal(ImageOps.exif_transpose(image), turned[:, ::-1] if mirrored else turned)
    assert opened(data, "video", exif_orientation=False).orientation == 1


@pytest.mark.parametrize("container", ["mp4", "matroska", "avi"])
def test_a_cut_off_file_is_an_error_that_names_it(tmp_path, container):
    path, data = tmp_path / "short.clip", video(container)
    for kept in 20, 300, len(data) // 2, len(data) - 50:
        path.write_bytes(data[:kept])
        assert sniff_kind(path) == "video"
        with pytest.raises(InputError, match=r"short\.clip' is cut off"):
            decoded(path, "video")


@pytest.mark.parametrize(
    ("container", "codec", "pixels"), [("gif", "gif", "rgb8"), ("yuv4mpegpipe", "rawvideo", "yuv420p")]
)
def test_a_stream_cut_inside_a_frame_is_not_a_shorter_video(container, codec, pixels):
    data = video(container, codec, {}, pixels)
    assert opened(data, "video").frames == COUNT
    for kept in len(data) // 3 + 100, len(data) - 50:
        with pytest.raises(InputError, match="is cut off"):
            opened(data[:kept], "video")


def test_a_video_as_a_mask_is_told_what_works():
    with pytest.raises(InputError, match="is a video; pass a clip's masks as an array or a list of pictures"):
        opened(video(), "mask")


def test_playlists_are_not_followed(tmp_path):
    (tmp_path / "clip.ts").write_bytes(video("mpegts"))
    lists = {
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1,\nclip.ts\n#EXT-X-ENDLIST\n",
        "list.ffconcat": "ffconcat version 1.0\nfile clip.ts\n",
    }
    for name, text in lists.items():
        (tmp_path / name).write_text(text)
        with pytest.raises(InputError, match="no known video format"):
            opened(tmp_path / name, "video")
    with pytest.raises(InputError, match="does not exist"):
        opened(f"file:{tmp_path}/clip.ts", "video")


def test_the_wrong_kind_and_too_many_pixels():
    data = video()
    with pytest.raises(InputError, match="pass it as video"):
        opened(data)
    with pytest.raises(InputError, match="pass it as image"):
        opened(encode(FRAMES[0], "PNG"), "video")
    source = opened(data, "video", max_pixels=2 * 48 * 64)
    assert len(read(source, frames=(5, 6))) == 2
    with pytest.raises(InputError, match="max_pixels"):
        read(source)
