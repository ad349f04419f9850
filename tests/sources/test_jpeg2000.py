import io
import struct
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from augcfg import InputError
from augcfg._sources.encoded import Encoded
from tests.sources.files import (
    assert_regions_match_the_whole,
    box,
    by_pillow,
    decoded,
    described,
    distance,
    encode,
    jp2,
    opened,
    picture,
    read,
    subsampled_codestream,
    to_rgb,
)

PIXELS = picture(90, 110)
TILED = encode(PIXELS, "JPEG2000", tile_size=(32, 32), num_resolutions=3, no_jp2=True)
OFFSETS = {"offset": (13, 7), "tile_offset": (5, 2), "tile_size": (40, 48), "num_resolutions": 3}


def raw(pixels, **options):
    return imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, mct=False, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"num_resolutions": 4},
        {"tile_size": (32, 32), "num_resolutions": 3, "no_jp2": True, "plt": True},
        {"tile_size": (37, 29), "num_resolutions": 3, "irreversible": True, "mct": 1},
        {"precinct_size": (32, 32), "num_resolutions": 3, "progression": "RPCL", "quality_layers": [40, 10]},
        OFFSETS,
    ],
    ids=["plain", "raw tiles", "lossy odd tiles", "precincts and layers", "offsets"],
)
def test_regions_and_reductions_are_exact(tmp_path, options):
    path = tmp_path / "picture"
    path.write_bytes(encode(PIXELS, "JPEG2000", **options))
    source = opened(path)
    assert described(source) == "JPEG 2000 by glymur"
    assert len(source.reductions) == options["num_resolutions"]
    np.testing.assert_array_equal(read(source), imagecodecs.jpeg2k_decode(path.read_bytes()))
    assert_regions_match_the_whole(source)


@pytest.mark.parametrize("options", [{"num_resolutions": 3}, {**OFFSETS, "tile_size": (200, 200)}])
def test_reduced_samples_sit_where_the_source_says(options):
    y, x = np.indices((90, 110)) + 0.5
    source = opened(encode(np.dstack([2 * y, 2 * x, x]).astype(np.uint8), "JPEG2000", **options))
    for reduction in 2, 4:
        pixels = read(source, reduction=reduction)
        centres = np.moveaxis(np.indices(pixels.shape[:2]), 0, -1) * reduction + source.first_centre(reduction)
        np.testing.assert_array_equal(pixels[2:-2, 2:-2, :2], 2 * centres[2:-2, 2:-2])


@pytest.mark.parametrize(("bits", "channels"), [(1, 1), (5, 3), (8, 2), (8, 4), (12, 3), (16, 4), (16, 9)])
@pytest.mark.parametrize("signed", [False, True])
def test_depth_and_channels_are_kept(bits, channels, signed):
    pixels = picture(40, 50, channels, bits)
    if signed:
        pixels = (pixels.astype(int) - 2 ** (bits - 1)).astype(np.int8 if bits <= 8 else np.int16)
    source = opened(raw(pixels, bitspersample=bits), color="unchanged")
    assert (source.dtype, source.max_value) == (np.int16 if signed else pixels.dtype, 2 ** (bits - signed) - 1)
    np.testing.assert_array_equal(read(source), pixels)


@pytest.mark.parametrize("step", [(2, 2), (1, 2), (3, 4)])
@pytest.mark.parametrize(("low", "tile"), [((0, 0), None), ((3, 5), 22)])
def test_subsampled_components_are_repeated(tmp_path, step, low, tile):
    high, steps = (low[0] + 48, low[1] + 48), [(1, 1), step, step]
    planes, full = [], []
    for seed, by in enumerate(steps):
        first, end = -(-np.array(low) // by), -(-np.array(high) // by)
        planes.append(picture(*(end - first), 1, seed=seed)[..., 0])
        index = [np.maximum(np.arange(low[axis], high[axis]) // by[axis] - first[axis], 0) for axis in (0, 1)]
        full.append(planes[-1][np.ix_(*index)])
    codestream = subsampled_codestream(tmp_path / "raw.j2k", planes, steps, low, high, tile)
    np.testing.assert_array_equal(decoded(jp2(codestream, (48, 48))), np.dstack(full))
    for data in codestream, jp2(codestream, (48, 48), color_space=18):
        assert distance(decoded(data), to_rgb(*full, full=True)) <= 0.51
    assert_regions_match_the_whole(opened(codestream), 30)


def test_a_palette_gives_colours_and_a_mask_its_indices():
    indices, table = picture(channels=1, bits=4), picture(16, 1)[:, 0]
    palette = box(b"pclr", struct.pack(">HB3B", 16, 3, 7, 7, 7) + table.tobytes())
    mapping = box(b"cmap", b"".join(struct.pack(">HBB", 0, 1, column) for column in range(3)))
    data = jp2(raw(indices), indices.shape[:2], extra=palette + mapping)
    np.testing.assert_array_equal(decoded(data), table[indices[..., 0]])
    np.testing.assert_array_equal(decoded(data, "mask"), indices)
    assert opened(data).reductions == opened(data, "mask").reductions == (1,)


def test_channels_are_put_in_their_defined_order():
    pixels = picture(channels=4)
    roles = box(b"cdef", struct.pack(">13H", 4, 0, 1, 0, 1, 0, 3, 2, 0, 2, 3, 0, 1))
    data = jp2(raw(pixels), pixels.shape[:2], extra=roles)
    np.testing.assert_array_equal(decoded(data, color="unchanged"), pixels[..., ::-1])


def test_cmyk_becomes_rgb():
    data = encode(Image.fromarray(picture(channels=4), "CMYK"), "JPEG2000")
    assert distance(decoded(data), by_pillow(data)) <= 1


def test_the_last_tile_may_leave_its_length_open():
    at = TILED.rindex(b"\xff\x90\0\x0a") + 6
    np.testing.assert_array_equal(decoded(TILED[:at] + bytes(4) + TILED[at + 4 :]), PIXELS)


@pytest.mark.parametrize("data", [TILED, jp2(TILED, (90, 110))], ids=["raw", "jp2"])
def test_a_cut_off_file_is_refused_even_for_its_first_tile(data):
    last_tile = data.rindex(b"\xff\x90\0\x0a")
    for kept in [*range(8, 200), *range(200, len(data), 997), *range(last_tile, last_tile + 16), len(data) - 2]:
        with pytest.raises(InputError, match="cut off"):
            read(opened(data[:kept]), (0, 0), (4, 4))


def test_a_missing_tile_is_not_painted_black():
    with pytest.raises(InputError, match="tile 11"):
        decoded(TILED[: TILED.rindex(b"\xff\x90\0\x0a")] + b"\xff\xd9")


def test_a_huge_claim_is_refused():
    def claiming(extent):
        return TILED[:8] + struct.pack(">6I", extent, extent, 0, 0, extent, extent) + TILED[32:]

    with pytest.raises(InputError, match="max_pixels"):
        decoded(claiming(10**5))
    with pytest.raises(InputError, match="max_pixels"):
        read(opened(claiming(2**30)), (0, 0), (8, 8))


def repeated_tiles(path, tile, count):
    """A large file made of copies of one tile, whose size is a power of two."""
    data = encode(tile, "JPEG2000", no_jp2=True, num_resolutions=3)
    start, extent = data.index(b"\xff\x90\0\x0a"), len(tile) * count
    with path.open("wb") as file:
        file.write(data[:8] + struct.pack(">II", extent, extent) + data[16:start])
        for index in range(count**2):
            file.write(data[start : start + 4] + struct.pack(">H", index) + data[start + 6 : -2])
        file.write(data[-2:])


def test_a_window_of_a_large_file_reads_only_its_tiles(tmp_path, monkeypatch):
    path, tile = tmp_path / "large.j2k", picture(64, 64)
    repeated_tiles(path, tile, 32)
    lengths, read_into = [], Encoded.read_into
    monkeypatch.setattr(Encoded, "read_into", lambda *given: (lengths.append(len(given[-1])), read_into(*given)))
    tracemalloc.start()
    window = read(opened(path, max_pixels=100**2), (1000, 1300), (1100, 1400))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(window, np.tile(tile, (3, 3, 1))[40:140, 20:120])
    assert sum(lengths) < path.stat().st_size * 7 / 1024
    assert peak < path.stat().st_size / 4


def test_a_file_that_is_rewritten_is_read_afresh(tmp_path):
    path = tmp_path / "picture.jp2"
    for pixels in PIXELS, PIXELS[::-1]:
        path.write_bytes(encode(pixels, "JPEG2000", tile_size=(32, 32)))
        np.testing.assert_array_equal(decoded(path), pixels)


def test_many_threads_get_their_own_windows(tmp_path):
    path = tmp_path / "picture.j2k"
    path.write_bytes(TILED)
    with ThreadPoolExecutor(8) as pool:
        windows = pool.map(lambda at: read(opened(path), (at, at), (at + 20, at + 30)), range(64))
    for at, window in enumerate(windows):
        np.testing.assert_array_equal(window, PIXELS[at : at + 20, at : at + 30])


def test_the_programs_own_glymur_does_not_matter():
    script = (
        "import glymur, sys; from tests.sources.files import decoded; print(decoded(sys.stdin.buffer.read()).sum())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=TILED, capture_output=True, cwd=Path(__file__).parents[2]
    )
    assert int(done.stdout) == np.asarray(Image.open(io.BytesIO(TILED))).sum()
