"""`crop_and_pad`, `symmetry`, the crops at a box, and `affine` cropped to the inside of the picture."""

from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import augcfg
from tests import support

QUICK = settings(max_examples=40, deadline=None, derandomize=True)
MODES = {"pad": "constant", "edge": "edge", "reflect": "symmetric", "reflect_101": "reflect", "wrap": "wrap"}


@QUICK
@given(st.lists(st.integers(-3, 12), min_size=4, max_size=4), st.sampled_from(list(MODES)), st.booleans())
def test_crop_and_pad_crops_and_then_pads_as_numpy(plan, amounts, policy, is_volume):
    data, name = (support.noise(3, 9, 11), "volume") if is_volume else (support.noise(9, 11), "image")
    left, top, right, bottom = np.maximum(np.negative(amounts), 0)
    widths = [(0, 0)] * is_volume + np.maximum(amounts, 0).reshape(2, 2).T[::-1].tolist()
    expected = np.pad(data[..., top : 9 - bottom, left : 11 - right], widths, MODES[policy])
    out = plan({"op": "crop_and_pad", "padding": amounts, "out_of_bounds_policy": policy})(**{name: data}, mask=data)
    np.testing.assert_array_equal(out[name], expected)
    np.testing.assert_array_equal(out["mask"], expected)


def test_crops_that_would_leave_nothing_leave_a_pixel(plan, random):
    image = random(10, 21)
    out = plan({"op": "crop_and_pad", "padding": [-30, -9, -10, -9]})(image=image)["image"]
    np.testing.assert_array_equal(out, image[4:5, 15:16])


def test_boxes_follow_a_crop_and_pad_that_keeps_the_size(plan, random):
    step = {"op": "crop_and_pad", "rel_padding": [-0.5, 0.5, 0, 0.5], "keep_size": True}
    out = plan(step)(image=random(20, 40), boxes=[[0, 0, 10, 10], [10, 4, 30, 20]], labels=["lost", "cut"])
    assert (out["image"].shape, out["boxes"].tolist(), out["labels"]) == ((20, 40), [[0, 7, 20, 15]], ["cut"])


@pytest.mark.parametrize(
    "step",
    [
        {"op": "crop_and_pad"},
        {"op": "crop_and_pad", "padding": 1, "rel_padding": 0.1},
        {"op": "crop_and_pad", "padding": [1, 2, 3, 4], "same_on_all_sides": True},
        {"op": "affine", "fit": "inside", "tilt": [10, 0]},
    ],
)
def test_arguments_that_conflict_are_refused(step):
    with pytest.raises(augcfg.ConfigError, match=r"padding|same_on_all_sides|tilt"):
        augcfg.load({"steps": [step]})


@pytest.mark.parametrize(("name", "shape"), [("image", (3, 4)), ("volume", (2, 3, 4))])
@pytest.mark.parametrize("mirror", [True, False])
def test_symmetry_gives_every_arrangement_of_the_axes(plan, name, shape, mirror):
    data, ndim, expected = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape), len(shape), set()
    for axes, signs in product(permutations(range(ndim)), product((1, -1), repeat=ndim)):
        if mirror or np.linalg.det(np.eye(ndim)[list(axes)] * signs) > 0:
            each = data.transpose(axes)[*(slice(None, None, sign) for sign in signs)]
            expected.add((each.shape, each.tobytes()))
    compiled = plan({"op": "symmetry", "mirror": mirror})
    outs = compiled.batch(**{name: [data] * 7 * len(expected)}, index=range(7 * len(expected)), stack=False)[name]
    assert {(out.shape, out.tobytes()) for out in outs} == expected


def test_a_symmetry_is_inverted(plan, random):
    volume, compiled = random(3, 4, 5), plan({"op": "symmetry"})
    for index in range(12):
        out = compiled(volume=volume, mask=volume, index=index, record=True)
        np.testing.assert_array_equal(compiled.invert(out["record"], mask=out["mask"])["mask"], volume)


@pytest.mark.parametrize(("erosion", "widths"), [(0, {6}), (0.5, {3, 4, 5, 6}), (1, {1, 2, 3, 4, 5, 6})])
def test_a_box_aware_crop_holds_that_much_of_a_box_as_it_stands(plan, random, erosion, widths):
    crop = plan({"op": "flip"}, {"op": "box_aware_crop", "size": [30, 8], "erosion_rate": erosion})
    boxes = [crop(image=random(30, 40), boxes=[[10, 3, 16, 9]], index=index)["boxes"] for index in range(70)]
    assert {right - left for ((left, _, right, _),) in boxes} == widths


def test_a_box_aware_crop_takes_each_box_of_a_volume(plan, random):
    crop, boxes = plan({"op": "box_aware_crop", "size": [3, 4, 5]}), [[0.5, 1, 0, 4.2, 4, 2], [20, 9, 6, 24, 12, 9]]
    outs = [crop(volume=random(9, 12, 25), boxes=boxes, labels=[0, 1], index=index) for index in range(12)]
    found = {(*out["labels"], *np.ptp(out["boxes"].reshape(2, 3), axis=0).round(3)) for out in outs}
    assert found == {(0, 3.7, 3, 2), (1, 4, 3, 3)}


def test_a_near_box_crop_moves_each_edge_apart(plan):
    places = np.dstack(np.indices((40, 50), np.uint8))
    crop = plan({"op": "near_box_crop", "max_shift": [0.1, 0]})
    outs = [crop(image=places, boxes=[[1, 5, 21, 15]], index=index)["image"] for index in range(150)]
    edges = {(*out[0, 0], *out[-1, -1] + 1) for out in outs}
    assert edges == {(5, left, 15, right) for left in range(4) for right in range(19, 24)}


@pytest.mark.parametrize("box", [[30, 5, 10, 9], [60, 0, 70, 9], [5, 5, 5, 5]])
def test_a_box_with_nothing_in_it_is_refused(plan, random, box):
    with pytest.raises(augcfg.InputError, match="no area inside"):
        plan({"op": "near_box_crop", "box": {"arg": "box"}})(image=random(40, 50), args={"box": box})


@QUICK
@given(st.integers(-36, 36), st.integers(8, 70), st.integers(8, 70), st.sampled_from([1, 0.7, [1.2, 0.6]]))
def test_fit_inside_shows_no_border_and_is_as_large_as_can_be(fifths, height, width, scale):
    step, white = {"op": "affine", "angle": 5 * fifths, "scale": scale}, np.full((height, width), 255, np.uint8)
    out = support.run(step | {"fit": "inside", "interpolation": "nearest"}, white)
    assert out.min() == 255
    c, s = np.abs([np.cos(np.radians(5 * fifths)), np.sin(np.radians(5 * fifths))])
    (x_scale, y_scale), (h, w) = np.broadcast_to(scale, 2), np.mgrid[0:100:0.25, 0:100:0.25]
    areas = h * w * ((w * c + h * s <= width * x_scale) & (w * s + h * c <= height * y_scale))
    rows, columns = out.shape
    assert rows == height or columns == width or (rows + 1) * (columns + 1) >= areas.max()
