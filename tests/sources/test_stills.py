import io
import os
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile

from augcfg import InputError
from augcfg._sources import sniff_kind
from tests.sources.files import (
    assert_regions_match_the_whole,
    by_pillow,
    decoded,
    distance,
    encode,
    opened,
    picture,
    read,
)

RGBA = Image.fromarray(picture(channels=4))
MODES = {
    "PNG": ["1", "L", "LA", "P", "RGB", "RGBA"],
    "TIFF": ["1", "L", "LA", "P", "RGB", "RGBA", "YCbCr", "CMYK"],
    "BMP": ["1", "L", "P", "RGB"],
    "PPM": ["1", "L", "RGB"],
    "WEBP": ["RGB", "RGBA"],
    "GIF": ["L", "P"],
    "JPEG": ["L", "RGB"],
    "JPEG2000": ["L", "LA", "RGB", "RGBA"],
    "AVIF": ["RGB"],
    "QOI": ["RGBA"],
    "TGA": ["L", "LA", "P", "RGB", "RGBA"],
}


def in_mode(mode):
    return (RGBA if "A" in mode else RGBA.convert("RGB")).convert(mode)


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def gray_png(width, height, bits, rows):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")


@pytest.mark.parametrize(("format", "mode"), [(format, mode) for format in MODES for mode in MODES[format]])
def test_files_are_what_pillow_shows(format, mode):
    data = encode(in_mode(mode), format)
    if mode == "YCbCr" and Image.open(io.BytesIO(data)).mode != mode:
        with pytest.raises(InputError, match="Pillow misreads uncompressed YCbCr"):
            decoded(data)
        return
    assert distance(decoded(data), by_pillow(data)) <= (mode == "CMYK")
    assert distance(decoded(data, color="gray"), by_pillow(data, "L")) <= (mode in ("CMYK", "YCbCr"))
    np.testing.assert_array_equal(decoded(data, color="bgr"), decoded(data)[..., ::-1])
    if "A" in mode:
        np.testing.assert_array_equal(decoded(data, color="unchanged"), by_pillow(data, mode))
    assert_regions_match_the_whole(opened(data), 2)


@pytest.mark.parametrize("color", ["rgb", "bgr", "gray", "unchanged"])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "I;16B", "F"])
def test_a_pillow_image_is_converted_like_its_file(mode, color):
    image = in_mode("L").convert("I").convert(mode) if ";" in mode else in_mode(mode)
    source = opened(image, color=color)
    assert distance(read(source), decoded(encode(image, "TIFF"), color=color)) <= (mode == "CMYK")
    assert source.bgr == (color == "bgr")
    assert_regions_match_the_whole(source, 2)


@pytest.mark.parametrize(("mode", "key", "shown"), [("P", 3, "RGBA"), ("L", 128, "LA"), ("RGB", (1, 2, 3), "RGBA")])
def test_a_transparent_colour_is_alpha(mode, key, shown):
    data = encode(in_mode(mode), "PNG", transparency=key)
    for value in data, Image.open(io.BytesIO(data)):
        np.testing.assert_array_equal(decoded(value, color="unchanged"), by_pillow(data, shown))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bit_png(channels):
    pixels = picture(channels=channels, bits=16)
    data = imagecodecs.png_encode(pixels)
    np.testing.assert_array_equal(decoded(data, color="unchanged"), pixels)
    luma = pixels[..., :3] @ [[0.299], [0.587], [0.114]] if channels > 2 else pixels[..., :1]
    assert distance(decoded(data, color="gray"), luma) <= 1


def test_shallow_grey_keeps_its_values():
    source = opened(gray_png(4, 1, 2, b"\0\x1b"), color="gray")
    assert (read(source).ravel().tolist(), source.max_value) == ([0, 1, 2, 3], 3)


@pytest.mark.parametrize(
    "data",
    [
        b"P5 # a comment\n2 1\n1023\n\0\x07\x03\xff",
        b"P2\n2 1\n1023\n7 # dim\n1023\n",
        b"P5\r\n2 1\r\n1023\r\n\0\x07\x03\xff",
    ],
)
def test_pnm_keeps_its_values(data):
    source = opened(data, color="unchanged")
    assert (read(source).ravel().tolist(), source.max_value) == ([7, 1023], 1023)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "uint32", "int32", "float16", "float32", "float64"])
@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"rowsperstrip": 7, "compression": "lzw"},
        {"tile": (16, 32), "compression": "zlib", "predictor": True, "bigtiff": True},
        {"tile": (16, 16), "planarconfig": "separate"},
        {"rowsperstrip": 9, "planarconfig": "separate"},
    ],
    ids=["big-endian", "strips", "tiles", "planar tiles", "planar strips"],
)
def test_tiff_keeps_every_channel(dtype, options):
    pixels = picture(channels=6).astype(dtype)
    stored = np.moveaxis(pixels, -1, 0) if "planarconfig" in options else pixels
    data = tiff(stored, photometric="minisblack", **{"planarconfig": "contig", **options})
    source = opened(data, color="unchanged")
    assert source.dtype == dtype
    np.testing.assert_array_equal(read(source), pixels)
    assert_regions_match_the_whole(source, 3)
    with pytest.raises(InputError, match=r"6 channels; set input\.color to unchanged"):
        opened(data)


@pytest.mark.parametrize(
    "data",
    [
        tiff(picture(), compression="jpeg", tile=(32, 32)),
        encode(in_mode("RGB"), "TIFF", compression="jpeg"),
        encode(in_mode("1"), "TIFF", compression="group4"),
        tiff(picture()[..., 0], photometric="miniswhite"),
        tiff(picture()[..., 0] > 128, photometric="miniswhite"),
        encode(RGBA, "WEBP", lossless=True),
        encode(RGBA, "WEBP", save_all=True, append_images=[RGBA.rotate(9)]),
    ],
    ids=range(7),
)
def test_other_codings_are_what_pillow_shows(data):
    assert distance(decoded(data), by_pillow(data)) <= 1


def test_only_the_tiles_of_a_region_are_decoded():
    pixels = picture(64, 64)
    data = bytearray(tiff(pixels, tile=(16, 16), compression="zlib"))
    start = tifffile.TiffFile(io.BytesIO(data)).pages[0].dataoffsets[0]
    data[start : start + 9] = bytes(9)
    np.testing.assert_array_equal(read(opened(data, max_pixels=900), (16, 10), (46, 40)), pixels[16:46, 10:40])
    with pytest.raises(InputError, match="corrupt"):
        decoded(data)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_is_reported_and_pixels_stay_as_stored(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(picture(), format, exif=exif)
    assert opened(data).orientation == (orientation if 1 <= orientation <= 8 else 1)
    assert opened(data, "mask").orientation == opened(data).orientation
    assert opened(data, exif_orientation=False).orientation == 1
    np.testing.assert_array_equal(decoded(data), decoded(encode(picture(), format)))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP", "TGA", None])
@pytest.mark.parametrize("mode", ["1", "L", "P"])
def test_a_mask_gives_its_stored_labels(format, mode):
    image = in_mode("RGB").quantize(13) if mode == "P" else in_mode(mode)
    source = opened(encode(image, format) if format else image, "mask", color="bgr")
    assert (source.dtype, source.axis_names, source.bgr) == (np.asarray(image).dtype, "HW", False)
    np.testing.assert_array_equal(read(source)[..., 0], np.asarray(image))
    assert read(source).view(np.uint8).max() == np.asarray(image).max()


@pytest.mark.parametrize(("bits", "greys"), [(8, [0, 255]), (4, [0, 255]), (4, range(16))])
def test_a_bmp_whose_palette_is_plain_greys(bits, greys):
    labels = np.random.default_rng(0).integers(0, len(greys), (5, 8), np.uint8)
    rows = labels if bits == 8 else labels[:, ::2] << 4 | labels[:, 1::2]
    palette = b"".join(bytes([grey] * 3 + [0]) for grey in greys)
    header = struct.pack("<2s8xIIiiHH16xI4x", b"BM", 54 + len(palette), 40, 8, -5, 1, bits, len(greys))
    data = header + palette + rows.tobytes()
    np.testing.assert_array_equal(decoded(data, "mask")[..., 0], labels)
    np.testing.assert_array_equal(decoded(data), np.uint8(greys)[labels][..., None].repeat(3, -1))


def test_a_tiff_whose_sample_format_is_cut_off_is_not_read_as_unsigned():
    pixels = np.full((4, 4, 3), -5, np.int16)
    data = bytearray(tiff(pixels, photometric="rgb"))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        struct.pack_into("<I", data, file.pages.first.tags["SampleFormat"].offset + 8, len(data))
    data += struct.pack("<3H", 2, 2, 2)
    np.testing.assert_array_equal(decoded(data), pixels)
    with pytest.raises(InputError, match="cut off or corrupt: its SampleFormat tag"):
        decoded(data[:-1])


def test_masks_of_other_kinds():
    labels = picture(channels=1, bits=16)
    np.testing.assert_array_equal(decoded(encode(labels, "PNG"), "mask"), labels)
    assert decoded(tiff(labels[..., 0].astype(np.int32)), "mask").dtype == np.int32
    assert opened(encode(in_mode("L"), "JPEG"), "mask").reductions == (1,)
    np.testing.assert_array_equal(decoded(encode(in_mode("L").convert("RGBA"), "PNG"), "mask")[..., 0], in_mode("L"))
    with pytest.raises(InputError, match=r"in colour.*colors"):
        decoded(encode(RGBA, "PNG"), "mask")


@pytest.mark.parametrize("lenient_pillow", [False, True])
@pytest.mark.parametrize("format", MODES)
def test_a_cut_off_file_is_an_error_that_names_it(tmp_path, monkeypatch, format, lenient_pillow):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_pillow)
    path, data = tmp_path / "short.file", encode(in_mode(MODES[format][-1]), format)
    for kept in 0, 1, 10, 20, 40, len(data) // 2, len(data) - 30:
        path.write_bytes(data[:kept])
        with pytest.raises(InputError, match=r"short\.file"):
            decoded(path)


@pytest.mark.parametrize("format", MODES)
def test_a_decode_over_the_limit_is_refused(format):
    data = encode(in_mode(MODES[format][-1]), format)
    assert decoded(data, max_pixels=61 * 83).shape == (61, 83, 3)
    with pytest.raises(InputError, match=r"61 × 83 pixels decoded, over input\.max_pixels"):
        decoded(data, max_pixels=61 * 83 - 1)


def test_a_png_with_too_few_rows_is_not_painted_black():
    with pytest.raises(InputError, match="corrupt"):
        decoded(gray_png(4, 3, 8, bytes(5)))
    with pytest.raises(InputError, match="max_pixels"):
        read(opened(gray_png(10**5, 10**5, 8, bytes(5))), (0, 0), (1, 1))


def test_what_is_not_a_picture_is_named(tmp_path):
    (tmp_path / "notes.jpg").write_text("BMX riders")
    cases = {"notes.jpg": "no known image format", "gone.jpg": "does not exist", "": "folder", "a\0": "cannot be read"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        cases["pipe"] = "not a regular file"
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            opened(tmp_path / name)
        assert sniff_kind(tmp_path / name) is None


def test_files_are_known_by_content_and_keep_no_descriptor(tmp_path):
    path = tmp_path / "été #1.MP4"
    for format, modes in MODES.items():
        path.write_bytes(encode(in_mode(modes[-1]), format))
        assert sniff_kind(path) == "image"
        with path.open() as before:
            free = before.fileno()
        source = opened(str(path))
        with path.open() as after:
            assert after.fileno() == free
        np.testing.assert_array_equal(read(source), decoded(memoryview(path.read_bytes())))


def test_a_file_replaced_after_its_header_was_read(tmp_path):
    path = tmp_path / "picture.jpg"
    path.write_bytes(encode(picture(300, 300), "JPEG"))
    source = opened(path)
    path.write_bytes(encode(picture(400, 300), "JPEG"))
    with pytest.raises(InputError, match="changed"):
        read(source)
