"""warp_affine and rotate, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation

MODES = {"pad": "grid-constant", "edge": "nearest", "reflect": "reflect", "reflect_101": "mirror", "wrap": "grid-wrap"}
MATRICES = {
    "image": [[0.913, 1.407, -8.2031], [-1.311, 2.109, 3.4017]],
    "volume": [[0.913, 0.407, 0.2, -4.2031], [-0.311, 1.109, 0.1, 2.4017], [0.2, -0.503, 1.3, -1.1013]],
}


def sampled(array, matrix, size, order=1, policy="pad", fill=0):
    """SciPy's samples at the images of the pixel centres."""
    matrix, centres = np.array(matrix), np.indices(size)[::-1] + 0.5
    points = (np.moveaxis(centres, 0, -1) @ matrix[:, :-1].T + matrix[:, -1] - 0.5)[..., ::-1]
    planes = zip(np.moveaxis(array, -1, 0), np.broadcast_to(fill, array.shape[-1]), strict=True)
    options = {"coordinates": np.moveaxis(points, -1, 0), "order": order, "mode": MODES[policy]}
    return np.stack([ndimage.map_coordinates(plane, cval=value, **options) for plane, value in planes], -1)


@pytest.mark.parametrize("policy", MODES)
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(("target", "shape", "size"), [("image", (9, 11), (14, 19)), ("volume", (5, 6, 7), (6, 9, 8))])
def test_warp_affine(plan, noise, target, shape, size, order, policy):
    array, matrix = noise(*shape, 2, dtype="float32"), MATRICES[target]
    step = {"op": "warp_affine", "size": size, "interpolation": ("nearest", "linear")[order]}
    step |= {"out_of_bounds_policy": policy, "fill_values": [40, 90]}
    expected = sampled(array, matrix, size, order, policy, [40, 90])
    inverse = np.linalg.inv(np.vstack([matrix, np.eye(len(size) + 1)[-1]]))[:-1]
    for arguments in ({"matrix": matrix}, {"matrix": inverse.ravel(), "inverse_map": False}):
        assert_allclose(plan(step | arguments)(**{target: array})[target], expected, atol=0.01)


def test_transforms_move_the_picture_unless_they_are_the_inverse_map(plan, noise):
    image = noise(5, 6, 3)
    step = {
        "op": "warp_affine",
        "transforms": [{"op": "translation", "offset": [2, 1]}],
        "out_of_bounds_policy": "wrap",
    }
    assert_array_equal(plan(step | {"inverse_map": False})(image=image)["image"], np.roll(image, (1, 2), (0, 1)))
    assert_array_equal(plan(step | {"inverse_map": True})(image=image)["image"], np.roll(image, (-1, -2), (0, 1)))


@pytest.mark.parametrize("turns", range(-1, 5))
def test_quarter_turns_are_exact(plan, noise, turns):
    volume, step = noise(3, 4, 7, 2), {"op": "rotate", "angle": 90 * turns}
    assert_array_equal(plan(step)(image=volume[0])["image"], np.rot90(volume[0], turns))
    assert_array_equal(plan(step | {"axis": [0, 0, 2]})(volume=volume)["volume"], np.rot90(volume, -turns, (1, 2)))


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        ({"angle": 30}, (20, 25)),  # 19.2 × 23.2, with the input's parities.
        ({"angle": 60}, (25, 20)),
        ({"angle": 0.02}, (10, 21)),
        ({"angle": 45}, (23, 22)),
        ({"angle": 135}, (22, 23)),
        ({"angle": 30, "keep_size": True}, (10, 21)),
        ({"angle": 30, "size": [7, 8]}, (7, 8)),
    ],
)
def test_rotate(plan, noise, arguments, size):
    image = noise(10, 21, 1, dtype="float32")
    linear = Rotation.from_euler("z", arguments["angle"], degrees=True).as_matrix()[:2, :2]
    matrix = np.column_stack([linear, [10.5, 5] - linear @ size[::-1] / 2])
    assert_allclose(plan({"op": "rotate"} | arguments)(image=image)["image"], sampled(image, matrix, size), atol=0.01)


def test_rotate_a_volume_about_any_axis(plan, noise):
    volume, axis = noise(5, 6, 7, 1, dtype="float32"), np.array([2, -1, 2])
    linear, centre = Rotation.from_rotvec(-50 * axis / 3, degrees=True).as_matrix(), np.array([3.5, 3, 2.5])
    out = plan({"op": "rotate", "angle": 50, "axis": axis, "keep_size": True})(volume=volume)["volume"]
    assert_allclose(out, sampled(volume, np.column_stack([linear, centre - linear @ centre]), (5, 6, 7)), atol=0.01)


@pytest.mark.parametrize(("angles", "size"), [([0, 0, 90], (22, 21)), ([0, 90, 90], (21, 22)), ([0, 90], (22, 22))])
def test_frames_share_the_largest_extents_and_the_commoner_parity(plan, noise, angles, size):
    out = plan({"op": "rotate", "angle": {"frames": angles}})(video=noise(len(angles), 10, 21, 1))["video"]
    assert out.shape[1:3] == size


def test_affine_with_a_size_is_the_middle_of_the_whole_warp(step, scene):
    warp = {"angle": 12, "scale": 1.2}
    whole = step("affine", scene, offset=[4, -3], **warp)
    part = step("affine", scene, size=[30, 41], translate=[4 / 41, -0.1], **warp)
    np.testing.assert_allclose(part, whole[30:60, 38:79], atol=1)
