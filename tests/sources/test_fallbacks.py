"""Each fast decoder is removed from a process of its own, which must then give the same pixels."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from augcfg._sources import decoder_report
from tests.sources.files import distance, encode, opened, picture, read

SCRIPT = """
import pickle, sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
from augcfg import InputError
from augcfg._sources import decoder_report
from tests.sources.files import described, opened, read

results = {"report": decoder_report()}
for name, (data, kind, reduction) in pickle.load(sys.stdin.buffer).items():
    try:
        source = opened(data, kind, color="unchanged")
        results[name] = described(source), read(source, (3, 5), (29, 40), reduction)
    except InputError as error:
        results[name] = str(error), None
pickle.dump(results, sys.stdout.buffer)
"""
RGB = picture()
PALETTE = Image.fromarray(RGB).quantize(9)
TILED = encode(RGB, "JPEG2000", tile_size=(24, 20), offset=(7, 3), tile_offset=(2, 1), num_resolutions=2)
SIGNED = (picture(channels=1, bits=12).astype(np.int16) - 2048)[..., 0]
CASES = {
    "jpeg": (encode(RGB, "JPEG"), "image", 1),
    "jpeg halved": (encode(RGB, "JPEG"), "image", 2),
    "jpeg cmyk": (encode(Image.fromarray(RGB).convert("CMYK"), "JPEG"), "image", 1),
    "jp2": (TILED, "image", 1),
    "jp2 5 bits": (imagecodecs.jpeg2k_encode(picture(bits=5), bitspersample=5), "image", 1),
    "jp2 signed": (imagecodecs.jpeg2k_encode(SIGNED, bitspersample=12), "image", 1),
    "png": (encode(picture(channels=4), "PNG"), "image", 1),
    "png palette": (encode(PALETTE, "PNG", transparency=2), "image", 1),
    "png mask": (encode(PALETTE, "PNG"), "mask", 1),
    "png bilevel": (encode(RGB[..., 0] > 99, "PNG"), "mask", 1),
    "png deep grey": (encode(picture(channels=1, bits=16), "PNG"), "image", 1),
    "tiff": (encode(RGB, "TIFF", compression="tiff_lzw"), "image", 1),
    "tiff palette": (encode(PALETTE, "TIFF", compression="tiff_lzw"), "image", 1),
    "webp": (encode(picture(channels=4), "WEBP"), "image", 1),
}
DEEP = {
    "jp2 deep": (imagecodecs.jpeg2k_encode(picture(bits=16)), "image", 1),
    "png deep": (imagecodecs.png_encode(picture(bits=16)), "image", 1),
    "tiff deep": (imagecodecs.tiff_encode(picture(bits=16), photometric="rgb"), "image", 1),
}


def without(modules, cases):
    command = [sys.executable, "-c", SCRIPT, *modules]
    root = Path(__file__).parents[2]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(cases), cwd=root))


@pytest.mark.parametrize(
    ("modules", "affected", "refused"),
    [
        (["simplejpeg", "glymur"], ("jpeg", "jp2"), ()),
        (["imagecodecs"], ("png", "webp", "tiff", "tiff palette"), ("png deep",)),
        (["glymur", "imagecodecs", "tifffile"], ("jp2", "png", "tiff", "webp"), tuple(DEEP)),
    ],
)
def test_the_next_decoder_gives_the_same_pixels_or_refuses(modules, affected, refused):
    results = without(modules, CASES | DEEP)
    for name, (data, kind, reduction) in (CASES | DEEP).items():
        words, pixels = results[name]
        if name in refused:
            assert pixels is None
            assert "pip install" in words
            continue
        expected = read(opened(data, kind, color="unchanged"), (3, 5), (29, 40), reduction)
        assert pixels is not None, words
        assert pixels.dtype == expected.dtype
        assert distance(pixels, expected) <= (name == "jpeg cmyk"), name
        if name in CASES:
            assert ("fallback" in words and any(module in words for module in modules)) == name.startswith(affected)
    assert {status.decoder for status in results["report"] if not status.works} - {"PyAV"} == set(modules)


def test_video_without_pyav_says_how_to_get_it():
    results = without(["av"], {"clip": (b"\0\0\0\x10ftypisom\0\0\0\0", "video", 1)})
    assert "pip install av" in results["clip"][0]
    [missing] = [status for status in results["report"] if not status.works]
    assert (missing.format, missing.remedy) == ("video", "pip install av")


def test_heic_without_its_library_names_the_extra():
    results = without(["pi_heif"], {"photo": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "image", 1)})
    assert "pip install 'augcfg[heic]'" in results["photo"][0]


def test_every_decoder_works():
    assert [status for status in decoder_report() if not status.works] == []


@pytest.mark.parametrize(
    ("name", "replacement", "format", "reason"),
    [
        ("av.open", lambda file: None, "video", "TypeError: .*argument"),
        ("simplejpeg.decode_jpeg", lambda *_, buffer, **__: buffer.fill(0), "JPEG", "wrong pixels"),
    ],
)
def test_a_decoder_that_imports_but_fails_is_reported_with_the_reason(monkeypatch, name, replacement, format, reason):
    monkeypatch.setattr(name, replacement)
    [broken] = [status for status in decoder_report() if not status.works]
    assert (broken.format, broken.remedy) == (format, "")
    assert re.search(reason, broken.reason)


def test_decoders_are_imported_only_when_needed():
    script = "import sys, augcfg; print({'PIL', 'simplejpeg', 'imagecodecs', 'tifffile', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).strip() == b"set()"
