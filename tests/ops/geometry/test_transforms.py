"""The transforms, `augcfg.matrix` and coord_transform, against formulas and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import augcfg
from augcfg import ops

SHIFT, GROW, TURN = (
    {"op": "translation", "offset": [1, 2]},
    {"op": "scale", "scale": [2, 3]},
    {"op": "rotation", "angle": 90},
)
LAST_FIRST = {"reverse_order": True}


def square(*transforms):
    return np.vstack([augcfg.matrix(transforms), [0, 0, 1]])


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (TURN | {"center": [1, 2]}, [[0, -1, 3], [1, 0, 1]]),
        (GROW | {"center": [1, 2]}, [[2, 0, -1], [0, 3, -4]]),
        ({"op": "scale", "scale": 2}, [[2, 0, 0], [0, 2, 0]]),
        ({"op": "scale", "scale": 2, "ndim": 3}, 2 * np.eye(3, 4)),
        ({"op": "scale", "scale": 2, "center": [0, 0, 1]}, [[2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, -1]]),
        ({"op": "shear", "shear": [2, 3], "center": [1, 1]}, [[1, 2, -2], [3, 1, -3]]),
        ({"op": "shear", "angles": [45, -45]}, [[1, 1, 0], [-1, 1, 0]]),
        ({"op": "shear", "shear": [2, 3, 4, 5, 6, 7]}, [[1, 2, 3, 0], [4, 1, 5, 0], [6, 7, 1, 0]]),
        ({"op": "translation", "offset": [1, 2, 3]}, [[1, 0, 0, 1], [0, 1, 0, 2], [0, 0, 1, 3]]),
        ({"op": "crop", "from_start": [4, 1], "from_end": [2, 5], "to_end": 8}, [[-4, 0, 16], [0, 2, -2]]),
        ({"op": "crop", "from_start": [4, 1], "from_end": [2, 5], "absolute": True}, [[0.5, 0, -1], [0, 0.25, -0.25]]),
        ({"op": "matrix", "matrix": list(range(12))}, np.arange(12).reshape(3, 4)),
        (ops.Combine(transforms=[ops.Translation(offset=[1, 2]), ops.Scale(scale=2)]), [[2, 0, 2], [0, 2, 4]]),
    ],
)
def test_each_transform(transform, expected):
    assert_allclose(augcfg.matrix([transform]), expected, atol=1e-12)


def test_a_rotation_about_an_axis():
    axis = np.array([1.0, -2, 0.5])
    expected = Rotation.from_rotvec(37 * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    assert_allclose(augcfg.matrix([{"op": "rotation", "angle": 37, "axis": axis}])[:, :3], expected, atol=1e-12)


def test_the_order():
    shift, grow, turn = square(SHIFT), square(GROW), square(TURN)
    inner = {"op": "combine", "transforms": [GROW, TURN]}
    assert_allclose(square(SHIFT, GROW, TURN), turn @ grow @ shift)
    assert_allclose(square(SHIFT, GROW, TURN | LAST_FIRST), grow @ shift @ turn)
    assert_allclose(square(SHIFT, inner), turn @ grow @ shift)
    assert_allclose(square(SHIFT, inner | LAST_FIRST), grow @ turn @ shift)
    assert_allclose(square(), np.eye(3))


def test_one_per_frame_argument_gives_a_matrix_a_frame():
    transforms = [
        {"op": "scale", "scale": {"ramp": [1, 3]}},
        {"op": "translation", "offset": {"arg": "path", "per": "frame"}},
    ]
    path = np.arange(9).reshape(3, 3)
    expected = [np.column_stack([scale * np.eye(3), offset]) for scale, offset in zip((1, 2, 3), path, strict=True)]
    assert_allclose(augcfg.matrix(transforms, args={"path": path}), expected)
    assert_allclose(augcfg.matrix(transforms[:1]), [np.eye(2, 3)], strict=True)


def test_matrix_draws_as_a_plan_does(plan):
    transforms = [{"op": "translation", "offset": {"uniform": [0, 9]}}, {"op": "scale", "scale": {"uniform": [1, 2]}}]
    matrix = augcfg.matrix(transforms, index=4)
    out = plan({"op": "coord_transform", "transforms": transforms})(points=[[1, 2]], index=4)["points"]
    assert_allclose(out[0], matrix @ [1, 2, 1], rtol=1e-6)
    assert matrix[0, 0] == matrix[1, 1]
    assert len({*matrix[:, 2], augcfg.matrix(transforms)[0, 2], augcfg.matrix(transforms, index=4, seed=1)[0, 2]}) == 4


def test_transforms_survive_a_dump():
    inner = {"op": "combine", "transforms": [SHIFT, {"op": "shear", "angles": {"uniform": [-9, 9]}}]} | LAST_FIRST
    config = augcfg.load({"steps": [ops.WarpAffine(transforms=[ops.Rotation(angle=3), inner], inverse_map=False)]})
    assert augcfg.load(config.model_dump(mode="json")) == config


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, [1, 2]),
        ({"M": 3, "T": 1}, [4, 7]),
        ({"T": [5, 6]}, [6, 8]),
        ({"M": [[1, 1], [2, 0], [0, 3]], "T": [1, 2, 3]}, [4, 4, 9]),
        ({"M": [1, 1, 2, 0, 0, 3]}, [3, 2, 6]),
        ({"MT": [[1, 2, 3]]}, [8]),
        ({"MT": [1, 2, 3, 4, 5, 6]}, [8, 20]),
        ({"MT": 2}, [2, 4]),
        ({"transforms": [SHIFT, TURN]}, [-4, 2]),
    ],
)
def test_coord_transform(plan, arguments, expected):
    compiled = plan({"op": "coord_transform"} | arguments)
    assert_array_equal(compiled(points=np.int32([[1, 2]]))["points"], np.float32([expected]), strict=True)
    assert_array_equal(compiled(image=np.uint8([[[1, 2]]]))["image"], np.float32([[expected]]), strict=True)
    assert compiled(points=np.empty((3, 0, 2)))["points"].shape == (3, 0, len(expected))


def test_an_integer_result_saturates_before_the_next_step(plan):
    steps = {"op": "coord_transform", "M": 100, "T": -150, "dtype": "uint8"}, {"op": "coord_transform", "T": -5}
    assert plan(*steps)(points=[[1, 2, 9]])["points"].tolist() == [[-5, 45, 250]]


@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_points_keep_the_precision_of_their_type(plan, dtype):
    points = np.array([[123_456_789, -987_654_321]], dtype)
    out = plan({"op": "coord_transform", "T": [2, -1], "dtype": dtype})(points=points)["points"]
    assert_array_equal(out, points + np.array([2, -1], dtype), strict=True)
