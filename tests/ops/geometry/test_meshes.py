"""`mesh_distortion` and `grid_shuffle`, and every kind of target through them."""

import numpy as np
import pytest
from scipy import interpolate

import augcfg
from tests.support import both, noise, plan, run

HEIGHT, WIDTH = 61, 92
CENTRES = np.dstack(np.mgrid[:HEIGHT, :WIDTH][::-1] + 0.5)
BETWEEN = pytest.mark.parametrize("between", ["triangles", "bilinear", "spline"])
SHUFFLE = {"op": "grid_shuffle", "cells": [3, 4]}


def field(index=0, backend="numpy", **arguments):
    """How far from each pixel's centre it reads, and NaN where that is near or past the edge."""
    places = run({"op": "mesh_distortion", "fill_values": "nan", **arguments}, CENTRES, backend, index)
    return places - CENTRES


def uniform_mesh(backend, between, rows, columns):
    """The field, and its nodes' places and moves as the record has them, each as `(rows + 1, columns + 1, 2)`."""
    step = {
        "op": "mesh_distortion",
        "cells": [rows, columns],
        "displacement": 3,
        "noise": "uniform",
        "between": between,
    }
    out = plan(step | {"fill_values": "nan"}, backend=backend)(image=CENTRES, record=True)
    units = out["record"]["draws"]["#0"]["units"]
    moves = [[[6 * units[f"{axis} {x} {y}"] - 3 for axis in "xy"] for x in range(columns + 1)] for y in range(rows + 1)]
    nodes = np.meshgrid(np.linspace(0, WIDTH, columns + 1), np.linspace(0, HEIGHT, rows + 1))
    return out["image"] - CENTRES, np.dstack(nodes), np.array(moves)


def assert_close_inside(actual, expected, tolerance=1e-9):
    assert np.isfinite(actual[4:-4, 4:-4]).all()
    np.testing.assert_allclose(actual[4:-4, 4:-4], expected[4:-4, 4:-4], rtol=0, atol=tolerance)


@both
def test_bilinear_is_scipys_interpolation(backend):
    moved, nodes, moves = uniform_mesh(backend, "bilinear", 2, 5)
    assert_close_inside(moved, interpolate.interpn((nodes[:, 0, 1], nodes[0, :, 0]), moves, CENTRES[..., ::-1]))


@both
def test_each_triangle_moves_by_a_matrix(backend):
    moved, nodes, moves = uniform_mesh(backend, "triangles", 2, 5)
    shear = np.array([[1, 0], [-0.1, 1]])  # It shortens one diagonal, so that Delaunay's triangles take that one.
    expected = interpolate.LinearNDInterpolator(nodes.reshape(-1, 2) @ shear, moves.reshape(-1, 2))(CENTRES @ shear)
    assert_close_inside(moved, expected)


@both
def test_the_spline_is_cubic_between_nodes_and_close_to_a_thin_plate(backend):
    moved, nodes, moves = uniform_mesh(backend, "spline", 3, 3)
    expected = moves
    for axis, (knots, at) in enumerate([(nodes[:, 0, 1], CENTRES[:, 0, 1]), (nodes[0, :, 0], CENTRES[0, :, 0])]):
        expected = interpolate.CubicHermiteSpline(knots, expected, np.gradient(expected, knots, axis=axis), axis)(at)
    assert_close_inside(moved, expected)
    unit = np.array([WIDTH, HEIGHT])
    plate = interpolate.RBFInterpolator(nodes.reshape(-1, 2) / unit, moves.reshape(-1, 2))(
        CENTRES.reshape(-1, 2) / unit
    )
    assert np.nanstd(moved.reshape(-1, 2) - plate) < 0.2 * plate.std()


def test_scale_is_a_deviation_in_fractions_of_each_side():
    middle = [field(index, cells=2, scale=0.02)[30, 46] for index in range(300)]
    np.testing.assert_allclose(np.std(middle, 0), [0.02 * WIDTH, 0.02 * HEIGHT], rtol=0.15)


@pytest.mark.parametrize("edges", ["free", "inside", "fixed"])
def test_edges_say_whether_the_outside_shows(edges):
    step = {"op": "mesh_distortion", "scale": 0.05, "between": "triangles", "edges": edges}
    masks = [plan(step)(image=CENTRES, mask=np.ones((HEIGHT, WIDTH), bool), index=i)["mask"] for i in range(5)]
    assert np.all(masks) == (edges != "free")
    corners = [[0, 0], [WIDTH, 17], [30, HEIGHT]]
    assert np.allclose(plan(step)(image=CENTRES, keypoints=corners)["keypoints"], corners) == (edges == "fixed")


@BETWEEN
def test_keypoints_boxes_masks_and_invert_follow_a_mesh(between):
    compiled, mask = plan({"op": "mesh_distortion", "between": between}), np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[15:45, 20:70] = 1
    points = noise(9, 2, dtype="float64") * (50, 30) + (20, 15)
    for index in range(3):
        out = compiled(image=CENTRES, mask=mask, boxes=[[20, 15, 70, 45]], keypoints=points, index=index, record=True)
        shown = interpolate.interpn((CENTRES[:, 0, 1], CENTRES[0, :, 0]), out["image"], out["keypoints"][:, ::-1])
        np.testing.assert_allclose(shown, points, atol=0.1)
        np.testing.assert_allclose(out["boxes"][0], bounds_of(out["mask"]), atol=1.2)
        back = compiled.invert(out["record"], mask=out["mask"], keypoints=out["keypoints"])
        np.testing.assert_allclose(back["keypoints"], points, atol=1e-5)
        assert (back["mask"] != mask).mean() < 0.01


def bounds_of(mask):
    y, x = np.nonzero(mask)
    return [x.min(), y.min(), x.max() + 1, y.max() + 1]


@both
@pytest.mark.parametrize("step", [SHUFFLE, {"op": "mesh_distortion"}], ids=["shuffle", "mesh"])
def test_a_volume_moves_slice_by_slice(backend, step):
    volume, compiled = noise(3, HEIGHT, WIDTH, 1, dtype="float32"), plan(step, backend=backend)
    out = compiled(volume=volume, keypoints=[[40.5, 20.5, 1.25]], index=0)
    np.testing.assert_allclose(out["volume"], [run(step, each, backend) for each in volume], atol=1e-5)
    flat = compiled(image=volume[0], keypoints=[[40.5, 20.5]], index=0)["keypoints"]
    np.testing.assert_allclose(out["keypoints"], [[*flat[0], 1.25]])


@both
@pytest.mark.parametrize("cells", [[1, 1], [3, 4], [1, 7], [9, 9], [61, 2]])
def test_a_shuffle_moves_whole_cells(backend, cells):
    def cut(image):
        return [cell for band in np.array_split(image, cells[0]) for cell in np.array_split(band, cells[1], 1)]

    labels = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH) + 2**62
    out = plan(SHUFFLE | {"cells": cells}, backend=backend)(image=CENTRES, mask=labels)
    assert sorted(cell.tolist() for cell in cut(out["mask"])) == sorted(cell.tolist() for cell in cut(labels))
    np.testing.assert_array_equal(out["image"], CENTRES.reshape(-1, 2)[out["mask"] - 2**62])
    assert (out["mask"] == labels).all() == (cells == [1, 1])


def test_every_order_is_as_likely():
    orders = plan(SHUFFLE | {"cells": 2}).batch(image=[np.uint8([[0, 1], [2, 3]])] * 2400, index=range(2400))["image"]
    counts = np.unique(orders.reshape(-1, 4), axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert np.abs(counts - 100).max() < 40


@pytest.mark.parametrize(
    "later",
    [
        [],
        [{"op": "flip"}, {"op": "crop", "crop": [25, 40]}],
        [SHUFFLE | {"cells": 2}, {"op": "crop", "crop": [50, 33]}],
    ],
)
def test_annotations_follow_a_shuffle_exactly(later):
    boxes = np.array([[2, 3, 12, 15], [10, 10, 80, 50], [23, 21, 46, 41], [60, 0, 92, 61], [5, 5, 5, 9]])
    masks = np.array([((box[:2] < CENTRES) & (box[2:] > CENTRES)).all(-1) for box in boxes])
    rings = [[box[[0, 1, 2, 1, 2, 3, 0, 3]]] for box in boxes]
    points = np.array([[0, 0], [23, 21], [45.75, 40.5], [91.5, 60.5], [-3, 5], [np.nan, 2]])
    compiled = plan(SHUFFLE, *later)
    for index in range(8):
        shown = compiled(image=CENTRES, mask=np.moveaxis(masks, 0, -1), keypoints=points, index=index)
        pixels = np.moveaxis(shown["mask"], -1, 0)
        left = np.flatnonzero(pixels.any((1, 2)))
        out = compiled(image=CENTRES, boxes=boxes, polygons=rings, masks=masks, labels=np.arange(5), index=index)
        np.testing.assert_array_equal(out["labels"], left)
        np.testing.assert_array_equal(out["masks"], pixels[left])
        np.testing.assert_allclose(out["boxes"], [bounds_of(each) for each in pixels[left]], atol=1e-5)
        for pieces, expected in zip(out["polygons"], pixels[left], strict=True):
            drawn = [((ring.min(0) < CENTRES) & (ring.max(0) > CENTRES)).all(-1) for ring in pieces]
            np.testing.assert_array_equal(np.sum(drawn, 0)[: len(expected), : expected.shape[1]], expected)
        halves = plan(SHUFFLE, *later, targets={"boxes": {"min_visibility": 0.5}})
        kept = halves(image=CENTRES, boxes=boxes[:4], labels=np.arange(4), index=index)["labels"]
        np.testing.assert_array_equal(kept, np.flatnonzero(2 * pixels[:4].sum((1, 2)) >= masks[:4].sum((1, 2))))
        if not later:
            x, y = shown["keypoints"][:4].astype(int).T
            np.testing.assert_array_equal(shown["image"][y, x], points[:4] // 1 + 0.5)
            assert shown["keypoints_visible"].tolist() == [True] * 4 + [False] * 2


def test_a_shuffle_is_inverted_exactly():
    compiled, mask = plan({"op": "flip"}, SHUFFLE, targets={"depth": {"kind": "heatmap"}}), noise(HEIGHT, WIDTH)
    targets = {"mask": mask, "depth": mask / 3, "keypoints": [[3.25, 50.5], [70, 8]], "boxes": [[2, 3, 12, 15]]}
    out = compiled(image=mask, record=True, **targets)
    back = compiled.invert(out["record"], **{name: out[name] for name in targets})
    for name, given in targets.items():
        assert not np.array_equal(out[name], given)
        np.testing.assert_array_equal(back[name], given)


def test_what_cannot_follow_a_shuffle_is_refused_by_name():
    with pytest.raises(augcfg.InputError, match=r"grid_shuffle.*rotated boxes cannot follow it"):
        plan(SHUFFLE)(image=CENTRES, rotated_boxes=[[30, 30, 10, 5, 20]])
    with pytest.raises(augcfg.InputError, match=r"grid_shuffle.*boxes in a volume cannot follow it"):
        plan(SHUFFLE)(volume=noise(4, 9, 9, 1), boxes=[[1, 1, 1, 3, 3, 3]])
    with pytest.raises(augcfg.InputError, match="3×4 cells do not fit in 9×3 pixels"):
        run(SHUFFLE, noise(9, 3))
