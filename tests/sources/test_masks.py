"""Mask files whose labels are floats, colours or alpha."""

import numpy as np
import pytest
from PIL import Image

from augcfg import ConfigError, InputError, InputWarning
from tests.sources.files import decoded, encode, opened, read
from tests.sources.test_stills import tiff
from tests.support import plan

pytestmark = pytest.mark.filterwarnings("error::augcfg.InputWarning")
FLIP = {"op": "flip"}
IMAGE = np.zeros((48, 64, 3), np.uint8)
COLORS = [[250, 50, 83], [0, 0, 0], [51, 221, 255], [83, 50, 250]]
LABELS = (np.arange(48 * 64).reshape(48, 64) // 7 % 4).astype(np.uint8)
CODED = np.uint8(COLORS)[LABELS]
SHAPE = np.pad(np.full((16, 16), 255, np.uint8), ((4, 28), (4, 44)))


def stored(pixels, format):
    return Image.fromarray(pixels) if format is None else encode(pixels, format, lossless=True, exact=True)


@pytest.mark.parametrize("format", ["TIFF", "PPM", None])
def test_a_mask_of_floats(format):
    mask = LABELS / np.float32(3)
    np.testing.assert_array_equal(
        plan(FLIP)(image=IMAGE, mask=stored(mask, format))["mask"], mask[:, ::-1], strict=True
    )


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG2000", "TGA", None])
@pytest.mark.parametrize("paint", [[0], [255, 255, 255], [255, 0, 0]])
def test_a_shape_that_is_only_in_alpha_is_the_mask_under_any_crop(format, paint):
    mask = stored(np.dstack([np.full((48, 64, len(paint)), paint, np.uint8), SHAPE]), format)
    for low, high in ((0, 0), (48, 64)), ((6, 6), (9, 9)), ((30, 30), (40, 40)):
        with pytest.warns(InputWarning, match="alpha"):
            np.testing.assert_array_equal(read(opened(mask, "mask"), low, high)[..., 0], SHAPE[*map(slice, low, high)])


@pytest.mark.parametrize("format", ["PNG", "TIFF", None])
def test_otherwise_alpha_is_ignored(format):
    assert not decoded(stored(np.dstack([SHAPE * 0, SHAPE | 255]), format), "mask").any()
    source = opened(stored(np.dstack([SHAPE[::-1] // 85, SHAPE]), format), "mask")
    assert not read(source, (0, 0), (10, 10)).any()
    with pytest.warns(InputWarning, match="transparent pixels"):
        np.testing.assert_array_equal(read(source)[..., 0], SHAPE[::-1] // 85)


def test_a_background_that_is_transparent_white_is_warned_of():
    np.testing.assert_array_equal(decoded(stored(np.dstack([SHAPE, SHAPE]), "PNG"), "mask")[..., 0], SHAPE)
    with pytest.warns(InputWarning, match="transparent pixels"):
        np.testing.assert_array_equal(decoded(stored(np.dstack([~SHAPE, SHAPE]), "PNG"), "mask")[..., 0], ~SHAPE)


@pytest.mark.parametrize("format", ["PNG", "TIFF", None])
def test_colours_cannot_come_from_a_shape_that_is_only_in_alpha(format):
    mask = stored(np.dstack([np.full((48, 64, 3), COLORS[0], np.uint8), SHAPE]), format)
    with pytest.raises(InputError, match="only in alpha"):
        plan({"op": "crop", "crop": [4, 4]}, targets={"mask": {"colors": COLORS}})(image=IMAGE, mask=mask)


@pytest.mark.parametrize("name", ["mask", "parts"])
@pytest.mark.parametrize(
    "mask",
    [
        CODED,
        CODED.astype(np.int64),
        LABELS,
        Image.fromarray(CODED),
        encode(np.dstack([CODED, SHAPE]), "PNG"),
        encode(Image.fromarray(CODED).quantize(4), "PNG"),
        encode(CODED, "JPEG2000"),
        tiff(CODED, tile=(16, 16)),
    ],
    ids=["array", "int64", "labels", "pillow", "alpha", "palette", "jpeg 2000", "tiff"],
)
def test_colours_become_their_places_in_the_list(mask, name):
    steps = {"op": "random_crop", "size": [40, 40]}, {"op": "resize", "size": [9, 9]}
    coded, plain = (plan(*steps, targets={name: {"kind": "mask", "colors": each}}) for each in (COLORS, None))
    expected = [plain(image=IMAGE, index=index, **{name: LABELS})[name] for index in range(12)]
    for index in range(12):
        np.testing.assert_array_equal(
            coded(image=IMAGE, index=index, **{name: mask})[name], expected[index], strict=True
        )
    np.testing.assert_array_equal(
        coded.batch(image=[IMAGE] * 12, index=range(12), **{name: [mask] * 12})[name], expected
    )


def test_a_stacked_batch_of_coded_masks():
    compiled = plan(FLIP, targets={"mask": {"colors": COLORS}})
    for _ in range(6):
        out = compiled.batch(image=np.stack([IMAGE] * 9), mask=np.stack([CODED] * 9))["mask"]
        np.testing.assert_array_equal(out, [LABELS[:, ::-1]] * 9)


def test_arrays_are_in_the_order_and_layout_of_the_input_and_files_are_not():
    compiled = plan(input={"color": "bgr", "layout": "CHW"}, targets={"mask": {"colors": COLORS}})
    for mask in CODED.transpose(2, 0, 1)[::-1], encode(CODED, "PNG"):
        np.testing.assert_array_equal(compiled(image=IMAGE.transpose(2, 0, 1), mask=mask)["mask"], LABELS)


@pytest.mark.parametrize("form", [np.stack, list, lambda masks: [encode(mask, "PNG") for mask in masks]])
def test_coded_masks_of_clips_and_instances(form):
    compiled = plan(FLIP, targets={"mask": {"colors": COLORS}, "masks": {"colors": COLORS}})
    masks, expected = form([CODED, CODED[::-1]]), [LABELS[:, ::-1], LABELS[::-1, ::-1]]
    np.testing.assert_array_equal(compiled(video=np.stack([IMAGE] * 2), mask=masks)["mask"], expected)
    np.testing.assert_array_equal(compiled(image=IMAGE, masks=masks)["masks"], expected)


@pytest.mark.parametrize("mask", [CODED, encode(CODED, "PNG")], ids=["array", "file"])
def test_an_unlisted_colour_is_named(mask):
    with pytest.raises(InputError, match=r"colour \[83, 50, 250\].*colors"):
        plan(targets={"mask": {"colors": COLORS[:3]}})(image=IMAGE, mask=mask)


@pytest.mark.parametrize("colors", [[], [[0, 0]], [[0, 0, 256]], [[1, 2, 3], [1, 2, 3]]])
def test_a_faulty_list_of_colours(colors):
    with pytest.raises(ConfigError, match="colors"):
        plan(targets={"mask": {"colors": colors}})
