import io

import numpy as np
import pytest
from PIL import Image

import augcfg
from augcfg._ir.geometry import Box
from augcfg._sources import Read, SourceOptions, open_source
from tests.support import noise, plan

jpeg = pytest.importorskip("augcfg._sources.jpeg.source", exc_type=ImportError)  # It needs simplejpeg.


def encoded(mode="RGB", **options):
    buffer = io.BytesIO()
    picture = np.asarray(Image.fromarray(noise(27, 42, 3)).resize((333, 217), Image.BICUBIC)).copy()
    picture[100:140] = noise(40, 333, 3)  # Blocks that use all 64 coefficients, and long codes.
    Image.fromarray(picture).convert(mode).save(buffer, "JPEG", **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"subsampling": 0, "quality": 100},
        {"subsampling": 1, "optimize": True},
        {"mode": "L", "optimize": True, "quality": 20},
        {"mode": "CMYK"},
    ],
)
@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
def test_a_cut_window_is_that_part_of_the_whole(options, reduction, monkeypatch):
    windows, cut = [], jpeg.cut_window
    monkeypatch.setattr(jpeg, "cut_window", lambda *arguments: windows.append(cut(*arguments)) or windows[-1])
    source, rng = open_source(encoded(**options), "image", SourceOptions(), "image"), np.random.default_rng(0)
    size = source.reduced_size(reduction)
    whole = source.read(Read(Box((0, 0), size), None, reduction))
    for _ in range(25):
        rows, columns = (sorted(rng.choice(extent + 1, 2, replace=False).tolist()) for extent in size)
        part = source.read(Read(Box(*zip(rows, columns, strict=True)), None, reduction))
        np.testing.assert_array_equal(part, whole[:, slice(*rows), slice(*columns)])
    assert len(windows) > 15
    assert None not in windows


def test_a_window_below_missing_data_is_an_error():
    data = encoded()
    with pytest.raises(augcfg.InputError, match="cut off or corrupt"):
        plan({"op": "crop", "crop": [20, 20], "crop_pos_y": 1})(image=data[: len(data) // 2] + b"\xff\xd9")


def test_damaged_data_gives_a_picture_or_an_input_error():
    data, rng, refused = encoded(optimize=True), np.random.default_rng(0), 0
    window = plan({"op": "random_crop", "size": [40, 40]})
    for index in range(400):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(170, 700 if index % 2 else len(data) - 2, 3)] = rng.integers(0, 256, 3)
        try:
            assert window(image=damaged.tobytes(), index=index)["image"].shape == (40, 40, 3)
        except augcfg.InputError:
            refused += 1
    assert 0 < refused < 400


@pytest.mark.parametrize(
    ("options", "crop", "said"),
    [
        ({}, [20, 20], "simplejpeg: only a window of 32×48 pixels is decoded;"),
        ({}, [217, 333], "simplejpeg; region"),
        ({}, [200, 320], "rows 0:211 are decoded at full width, as the region is most of them"),
        ({"restart_marker_rows": 1}, [20, 20], "rows 0:121 are decoded at full width, as the file has restart markers"),
        ({"progressive": True}, [20, 20], "rows 0:217 are decoded at full width, as the file is progressive"),
    ],
)
def test_explain_says_how_much_is_decoded(options, crop, said):
    assert said in plan({"op": "crop", "crop": crop}).explain(image=encoded(**options))


def test_explain_says_when_a_scan_cannot_be_cut():
    data = encoded()
    said = plan({"op": "crop", "crop": [20, 20], "crop_pos_y": 1}).explain(image=data[: len(data) // 2] + b"\xff\xd9")
    assert "at full width, as the scan or its tables are irregular" in said


def test_the_size_limit_counts_only_what_is_decoded():
    step, data = {"op": "crop", "crop": [20, 20]}, encoded()
    limited = plan(step, input={"max_pixels": 32 * 48})
    np.testing.assert_array_equal(limited(image=data)["image"], plan()(image=data)["image"][99:119, 157:177])
    with pytest.raises(augcfg.InputError, match="121 × 333 pixels decoded"):
        limited(image=encoded(restart_marker_rows=1))
