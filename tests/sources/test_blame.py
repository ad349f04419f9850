"""A bad file is an `InputError`. A mistake in the program is never worded as one."""

import io
import warnings

import imagecodecs
import pytest
import tifffile
from PIL import Image

from augcfg import InputError, InputWarning
from augcfg._sources import SourceOptions
from augcfg._sources.encoded import Decoding
from augcfg._sources.images import colors
from augcfg._sources.images import imagecodecs_decoders as imagecodecs_stills
from tests.sources.files import decoded, encode, picture

PNG = encode(picture(), "PNG")


@pytest.mark.parametrize(
    "call",
    [
        lambda data: imagecodecs.png_decode(data, gone=1),
        lambda data: Image.open(io.BytesIO(data), gone=1),
        lambda data: tifffile.imread(io.BytesIO(encode(picture(), "TIFF")), gone=1),
        lambda data: imagecodecs.png_decode(),
    ],
    ids=["compiled", "python", "passed on", "missing"],
)
def test_a_wrong_call_to_a_library_is_not_a_bad_file(monkeypatch, call):
    monkeypatch.setattr(imagecodecs_stills, "png_decode", call)
    with pytest.raises(TypeError, match="argument"):
        decoded(PNG)


@pytest.mark.parametrize(("name", "raised"), [("_LUMA", TypeError), ("np", AttributeError)])
def test_a_bug_in_our_own_code_is_not_a_bad_file(monkeypatch, name, raised):
    monkeypatch.setattr(colors, name, None)
    with pytest.raises(raised):
        decoded(PNG, color="gray")


def test_whatever_a_library_trips_over_is_a_bad_file():
    with pytest.raises(InputError, match="cut off or corrupt") as caught:
        decoded(b"II*\0\0\0\0\0")
    assert isinstance(caught.value.__cause__, IndexError)


def test_a_warning_raised_as_an_error_passes_through():
    with warnings.catch_warnings(action="error"), pytest.raises(InputWarning, match=r"^odd$"), Decoding("image"):
        SourceOptions().warn("cause", "odd")
