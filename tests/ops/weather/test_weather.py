"""Weather and light, against their formulas, OpenCV and Shapely, and the amounts that their arguments promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import augcfg
from augcfg._backends.reference import fields
from augcfg._ir.overlays import Polygon
from augcfg._model.registry import operators
from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import assert_agree, noise, plan, run

OPS = ["shadow", "illumination", "plasma", "sun_flare", "fog", "rain", "snow", "snow_cover", "spatter", "gravel"]
EXAMPLES = [
    pytest.param({"op": op, **example}, id=f"{op}-{i}")
    for op in OPS
    for i, example in enumerate(operators()[op].examples)
]
BLACK, GREY = np.zeros((300, 400), np.float32), np.full((300, 400), 0.5, np.float32)
Y, X = np.indices(GREY.shape) + 0.5


@pytest.fixture(params=["numpy", "cupy"])
def backend(request, monkeypatch):
    if request.param == "cupy":
        install(monkeypatch, Unwrapped())
    return request.param


def draws(step, image, count=8):
    compiled = plan(step)
    return np.stack([compiled(image=image, index=index)["image"] for index in range(count)])


@pytest.mark.parametrize("step", EXAMPLES)
def test_long_rows_agree_with_the_reference(step, backend):
    """They take several runs, and a later crop starts those elsewhere."""
    image = noise(21, 700, 3, dtype="uint16")
    for steps in [step], [step, {"op": "rotate90"}, {"op": "crop", "crop": [301, 9]}]:
        fast, slow = (plan(*steps, backend=b)(image=image, index=2)["image"] for b in (backend, "reference"))
        assert_agree(fast, slow, levels=2)


@pytest.mark.parametrize("step", EXAMPLES)
def test_a_part_has_the_same_bits_as_the_whole(step):
    """A batch reads other regions than a single call does, and must give the same result."""
    image, part = noise(300, 300, 3, dtype="float32"), {"op": "slice", "axis_names": "HW", "start": 3, "end": 298}
    whole = run(step, image)
    assert_array_equal(plan(step, part)(image=image, index=0)["image"], whole[3:298, 3:298])


@pytest.mark.parametrize("step", EXAMPLES)
def test_runs_may_lie_along_any_axis(step):
    image = noise(40, 50, 3, dtype="uint16")
    for before in {"op": "flip"}, {"op": "rotate90", "k": 1}, {"op": "rotate90", "k": 3}:
        assert_agree(*(plan(before, step, backend=b)(image=image, index=0)["image"] for b in ("numpy", "reference")), 2)


@pytest.mark.parametrize("step", EXAMPLES)
def test_channels(step):
    """Alpha stays, BGR gives the same picture, and a volume is its slices."""
    image = noise(40, 50, 4)
    out = run(step, image)
    assert "blur" in step or (out[..., 3] == image[..., 3]).all()
    assert_agree(out[..., :3], run(step, image[..., :3]))
    swap = {"op": "convert_color", "to": "bgr"}
    named = step | {"name": "it"}
    assert_agree(plan(swap, named)(image=image, index=0)["image"], plan(named, swap)(image=image, index=0)["image"])
    volume = plan(step)(volume=np.stack([image] * 2), index=0)["volume"]
    assert_agree(volume[1], out)


@pytest.mark.parametrize("step", EXAMPLES)
def test_a_range_that_starts_below_0_is_lit_as_one_that_starts_there(step):
    levels = (noise(40, 50, 2, dtype="uint16") >> 4).astype(np.int16)
    step = step | ({"units": "value"} if step["op"] == "plasma" else {})
    expected = run(step, levels, input={"min_value": 0, "max_value": 4095})
    assert_agree(run(step, levels - 1024, input={"min_value": -1024, "max_value": 3071}), expected - 1024)


@pytest.mark.parametrize("step", EXAMPLES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1)])
def test_the_thinnest_images(step, shape):
    assert_agree(run(step, noise(*shape)), run(step, noise(*shape), "reference"))


def test_a_polygon_is_its_signed_distance():
    shapely = pytest.importorskip("shapely")
    corners = np.array([[30, 20], [350.5, 90], [120, 110], [200, 280], [10, 200]])
    shape, points = shapely.Polygon(corners), shapely.points(X, Y)
    distance = shapely.distance(shape.exterior, points) * np.where(shapely.contains(shape, points), 1, -1)
    with np.errstate(all="ignore"):
        assert_allclose(fields.evaluate(Polygon(*corners.T, 8), X, Y), np.clip(0.5 + distance / 8, 0, 1), atol=1e-9)


def test_shadows_keep_to_their_region_and_multiply():
    out = draws({"op": "shadow", "count": 2, "intensity": 0.4, "region": [0.25, 0, 1, 0.5], "softness": 1}, GREY)
    assert (out[:, 151:] == 0.5).all()
    assert (out[..., :99] == 0.5).all()
    levels, counts = np.unique(out.round(4), return_counts=True)
    assert_allclose(levels[counts.argsort()[-3:]], [0.18, 0.3, 0.5])


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"angle": 0}, X / 200 - 1),
        ({"angle": 90}, 1 - Y / 150),
        ({"angle": 225}, Y / 300 - X / 400),
        ({"pattern": "spot", "center": [0.25, 0.5], "sigma": 0.1}, np.exp(-((X - 100) ** 2 + (Y - 150) ** 2) / 3200)),
    ],
)
def test_illumination(arguments, pattern):
    assert_allclose(run({"op": "illumination", "strength": 0.4} | arguments, GREY), 0.5 + 0.2 * pattern, atol=1e-6)


def test_light_from_any_corner_and_of_either_sign():
    out = draws({"op": "illumination", "pattern": "corner", "strength": 0.4, "random_sign": True}, GREY[:30, :40], 64)
    cones = [1 - np.hypot(X - x, Y - y)[:30, :40] / 50 for x in (0, 40) for y in (0, 30)]
    errors = abs(out[:, None] - 0.5 - np.array([sign * cone for cone in cones for sign in (0.2, -0.2)])).max((2, 3))
    assert errors.min(1).max() < 1e-6
    assert len(set(errors.argmin(1))) == 8


@pytest.mark.parametrize("roughness", [0.3, 0.7, 3])
def test_plasma_has_its_mean_and_deviation(roughness):
    out = draws({"op": "plasma", "brightness_shift": 1, "roughness": roughness, "scale": 0.05}, BLACK)
    assert_allclose([out.mean(), out.std()], [0.5, 0.16], atol=0.01)
    assert (abs(np.diff(out)).mean() > 0.08) == (roughness > 1)


def test_plasma_follows_its_formula():
    image = noise(300, 400, dtype="float32") / 4 + 0.3
    pattern = run({"op": "plasma", "brightness_shift": 1}, BLACK)
    shaded = image * (1 - 0.2 * pattern)
    expected = shaded + pattern * (0.1 + 0.5 * (shaded - image.mean()))
    step = {"op": "plasma", "brightness_factor": 0.8, "brightness_shift": 0.1, "contrast_factor": 1.5}
    assert_allclose(run(step, image), expected, atol=1e-5)


def test_fog_hides_its_share():
    assert_allclose(draws({"op": "fog", "opacity": 0.3, "color": 1, "scale": 0.05}, BLACK).mean(), 0.3, atol=0.01)
    image, even = noise(300, 400, dtype="float32"), {"op": "fog", "opacity": 0.25, "patchiness": 0, "color": 0.8}
    expected = 0.75 * ndimage.gaussian_filter(image, 3, mode="mirror", truncate=3) + 0.2
    assert_allclose(run(even | {"blur": 0.01}, image), expected, atol=1e-5)


def test_rain_has_its_number_of_streaks_and_its_slant():
    step = {"op": "rain", "density": 0.1, "angle": 30, "length": 20, "width": 2, "color": 1, "brightness_factor": 1}
    found = [ndimage.label(out > 0.2, np.ones((3, 3))) for out in draws(step, BLACK, 16)]
    assert 27 < np.mean([count for _, count in found]) < 36  # Some reach in from outside.
    labels, _ = found[0]
    y, x = np.nonzero(labels == np.bincount(labels.ravel())[1:].argmax() + 1)
    assert_allclose(np.polyfit(y, x, 1)[0], np.tan(np.pi / 6), atol=0.05)
    assert 17 < np.hypot(np.ptp(x), np.ptp(y)) < 28


def test_rain_falls_anew_in_each_frame_and_fog_stays():
    clip = np.zeros((2, 40, 50, 3), np.uint8)
    rain, fog = (plan({"op": op})(video=clip, index=0)["video"] for op in ("rain", "fog"))
    assert (rain[0] != rain[1]).any()
    assert_array_equal(fog[0], fog[1])


@pytest.mark.parametrize("size", [1, 3, 10])
def test_flakes_hide_their_share(size):
    out = draws({"op": "snow", "coverage": 0.05, "flake_size": size, "haze": 0}, BLACK)
    assert_allclose(out.mean(), 0.05, rtol=0.1)


def test_the_haze_of_snow_thickens_upwards():
    out = run({"op": "snow", "coverage": 0, "haze": 0.5, "brightness_factor": 1.2}, GREY)
    assert_allclose(out, 0.6 + 0.4 * 0.5 * (1 - 0.8 * Y / 300), atol=1e-6)


@pytest.mark.parametrize("coverage", [0, 0.1, 0.5, 1])
def test_mud_covers_its_share(coverage):
    out = draws({"op": "spatter", "liquid": "mud", "coverage": coverage, "color": 1, "opacity": 1}, BLACK)
    assert_allclose((out > 0.5).mean(), coverage, atol=0.015)


def test_gravel_lies_in_its_patches():
    out = run({"op": "gravel", "count": 1, "region": [0.5] * 4, "radius": 0.4, "coverage": 0.1}, BLACK)
    distance = np.hypot(X - 200, Y - 150)
    assert not out[distance > 120].any()
    assert_allclose(out[distance < 90].mean(), 0.1 * 0.45, rtol=0.25)


def test_snow_cover_scales_opencvs_lightness():
    cv2, image = pytest.importorskip("cv2"), noise(40, 50, 3, dtype="float32")
    hls = cv2.cvtColor(image, cv2.COLOR_RGB2HLS)
    hls[..., 1] = np.where(hls[..., 1] < 0.6, np.minimum(2 * hls[..., 1], 1), hls[..., 1])
    out = run({"op": "snow_cover", "threshold": 0.6, "brightness_factor": 2}, image)
    assert_allclose(out, cv2.cvtColor(hls, cv2.COLOR_HLS2RGB), atol=1e-5)


@pytest.mark.parametrize(
    ("given", "expected", "stated"),
    [
        ([1000, 16000, 17000], [2000, 32000, 17000], {}),
        ([-900, -1, 1], [-800, 998, 1], {"min_value": -1000, "max_value": 1000}),
    ],
)
def test_snow_cover_measures_a_signed_image_from_black(given, expected, stated):
    step = {"op": "snow_cover", "threshold": 0.5, "brightness_factor": 2}
    assert run(step, np.int16([given]), input=stated).tolist() == [expected]


def test_a_flare_is_centred_and_its_ghosts_lie_on_their_line():
    step = {"op": "sun_flare", "center": [0.25, 0.5], "radius": 40, "angle": 0}
    t = np.clip((40 - np.hypot(X - 100, Y - 150)) / 36, 0, 1)
    assert_allclose(run(step | {"ghosts": 0}, BLACK), t * t * (3 - 2 * t), atol=1e-5)
    lit = draws(step, BLACK).any(0)
    assert lit[:, 200:].any()
    assert abs(Y[lit] - 150).max() < 40


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "shadow", "region": [0.5, 0, 0.2, 1]}, r"region.*\[left, top, right, bottom\]"),
        ({"op": "illumination", "sigma": 0.3}, "sigma is for `pattern: spot`"),
        ({"op": "fog", "color": [200, 200, 200]}, "color.*from 0 to 1"),
    ],
)
def test_mistakes_are_named(step, message):
    with pytest.raises(augcfg.ConfigError, match=message):
        plan(step)


def test_rain_too_dense_to_draw_is_refused():
    with pytest.raises(augcfg.InputError, match="deep; lower density"):
        run({"op": "rain", "density": 20, "width": 100}, GREY)


@pytest.mark.parametrize("op", OPS)
def test_normalised_data_has_no_black_to_light(op):
    with pytest.raises(augcfg.ConfigError, match="normalize"):
        plan({"op": "normalize", "mean": 0.5, "std": 0.2}, {"op": op})
