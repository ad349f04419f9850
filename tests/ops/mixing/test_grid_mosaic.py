"""`grid_mosaic`, against a grid laid out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augcfg
from tests import support
from tests.support import noise

GRID = {"op": "grid_mosaic", "grid": [2, 3], "cell_size": [10, 12], "fill_values": 7, "mask_fill": 200}


def in_cell(pixels, fill):
    top, left = (20 + int((extent - room) / 2) for extent, room in zip(pixels.shape, (10, 12), strict=False))
    padded = np.pad(pixels, [(20, 20), (20, 20), (0, 0)][: pixels.ndim], constant_values=fill)
    return padded[top : top + 10, left : left + 12]


@pytest.mark.parametrize(
    ("size", "position", "corner", "cells"),
    [
        (None, [0.5, 0.5], (0, 0), [0, 1, 2, 3, 4, 5]),
        ([12, 16], [0.45, 0.75], (6, 9), [4, 0, 1, 2, 3, 5]),
        ([10, 14], [1, 0], (0, 22), [2, 1]),
        ([3, 3], [0, 1], (17, 0), [3]),
    ],
)
def test_it_is_a_window_of_the_grid_with_the_sample_in_the_largest_cell(plan, size, position, corner, cells):
    sizes = (7, 12), (15, 5), (10, 12), (13, 17), (4, 9)
    own, *pool = ({"image": noise(*each, 3), "mask": noise(*each) // 4} for each in sizes)
    out = plan(GRID | {"size": size, "position": position})(**own, index=9, mix=pool, record=True)
    samples = [own, *(pool[each["position"]] for each in out["record"].get("partners", {}).get("#0", ()))]
    for name, fill in ("image", 7), ("mask", 200):
        grid = np.zeros((20, 36, *own[name].shape[2:]), np.uint8)
        for cell, sample in zip(cells, samples, strict=True):
            grid[cell // 3 * 10 :, cell % 3 * 12 :][:10, :12] = in_cell(sample[name], fill)
        height, width = size or (20, 36)
        assert_array_equal(out[name], grid[corner[0] :, corner[1] :][:height, :width])


def test_instances_are_moved_and_cut_and_classes_mix_by_what_shows():
    step = {"op": "grid_mosaic", "grid": [1, 2], "cell_size": 10, "size": [10, 16], "position": 0}
    mosaic = support.plan(step, targets={"label": {"kind": "class", "classes": 2}})
    other = {"image": noise(10, 20, 3), "boxes": [[0, 0, 4, 4], [4, 2, 18, 6]], "labels": [2, 3], "label": 1}
    out = mosaic(image=noise(6, 10, 3), boxes=[[1, 1, 5, 6]], labels=[1], label=0, mix=[other])
    assert (out["boxes"].tolist(), list(out["labels"])) == ([[1, 3, 5, 8], [10, 2, 16, 6]], [1, 3])
    assert_allclose(out["label"], [0.5, 0.5])


def test_a_window_that_shows_only_fill_keeps_the_samples_class():
    mosaic = support.plan(GRID | {"size": 2, "position": 0}, targets={"label": {"kind": "class", "classes": 2}})
    out = mosaic.batch(image=noise(2, 2, 2, 3), label=[0, 1])
    assert (out["image"] == 7).all()
    assert out["label"].tolist() == [[1, 0], [0, 1]]


def test_what_does_not_fit_is_refused():
    with pytest.raises(augcfg.InputError, match="size is 21×21, but the grid is only 20×36"):
        support.plan(GRID | {"size": 21}).batch(image=noise(2, 4, 4, 3))
    with pytest.raises(augcfg.InputError, match="one number of frames"):
        support.plan(GRID)(video=noise(2, 4, 4, 3), mix=[{"video": noise(3, 4, 4, 3)}])
    with pytest.raises(augcfg.ConfigError, match="could read 1296 samples"):
        support.plan(*[GRID] * 4)
