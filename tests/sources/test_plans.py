"""Sources under a plan, which turns them upright and picks their regions."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import augcfg
from tests.sources.files import distance, encode, picture
from tests.sources.test_stills import tiff

PIXELS = picture(150, 170)


def plan(*steps, **config):
    return augcfg.compile({"seed": 0, "steps": list(steps), **config})


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_window_is_cut_from_the_upright_picture_and_mask(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    files = {"image": encode(PIXELS, "JPEG", exif=exif), "mask": encode(PIXELS[..., 0], "PNG", exif=exif)}
    arrays = {name: np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) for name, data in files.items()}
    window = plan({"op": "random_crop", "size": [40, 50]})
    got, expected = window(**files, index=3), window(**arrays, index=3)
    assert distance(got["image"], expected["image"]) <= 1
    np.testing.assert_array_equal(got["mask"], expected["mask"])


@pytest.mark.parametrize("policy", ["pad", "edge", "reflect", "wrap"])
@pytest.mark.parametrize(
    "data", [encode(PIXELS, "JPEG2000", tile_size=(64, 64)), tiff(PIXELS, tile=(32, 32))], ids=["jp2", "tiff"]
)
def test_a_warp_of_a_file_is_the_warp_of_its_pixels(data, policy):
    warp = plan({"op": "affine", "angle": 25, "out_of_bounds_policy": policy}, {"op": "random_crop", "size": [40, 50]})
    for index in range(4):
        assert distance(warp(image=data, index=index)["image"], warp(image=PIXELS, index=index)["image"]) <= 1


def test_satellite_tiles_keeps_every_band():
    bands = np.broadcast_to(np.arange(6, dtype=np.uint16) * 13107, (600, 700, 6))
    data = tiff(bands, tile=(256, 256), photometric="minisblack", planarconfig="contig")
    out = augcfg.compile("satellite_tiles")(image=data, mask=np.ones((600, 700), np.uint8))
    assert out["mask"].shape == (256, 256)
    assert distance(out["image"], np.broadcast_to(np.linspace(0, 1, 6)[:, None, None], (6, 256, 256))) < 1e-4
