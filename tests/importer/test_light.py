"""Weather, light and a sensor's faults, imported and run beside Albumentations' own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import augcfg
from tests.importer.measures import assert_alike, picture, summary

A = pytest.importorskip("albumentations")


def fixed(value):
    return value, value


def name_of(transform):
    return type(transform).__name__ if isinstance(transform, A.BasicTransform) else ""


def stained(**arguments):
    strengths = {"intensity_scale_range": fixed(1.2), "intensity_shift_range": fixed(-0.1)}
    return A.HEStain(**{"method": "preset", "augment_background": True, "p": 1} | strengths | arguments)


@pytest.mark.parametrize(
    ("levels", "transform"),
    [
        (1, A.Illumination("linear", fixed(0.2), "brighten", fixed(0), p=1)),
        (1.5, A.Illumination("linear", fixed(0.2), "darken", fixed(90), p=1)),
        (1.5, A.Illumination("gaussian", fixed(0.2), "darken", center_range=fixed(0.25), sigma_range=fixed(0.3), p=1)),
        (1, A.RandomToneCurve(0, p=1)),
        (3, A.RandomSnow(1.3, fixed(0.9), p=1)),
        (1, A.AdditiveNoise(noise_params={"ranges": [fixed(0.1), fixed(-0.2), fixed(0)]}, p=1)),
        *((2, stained(preset=preset)) for preset in (None, "ruifrok", "macenko", "high_contrast", "h_heavy")),
        *((2, stained(preset=preset)) for preset in ("e_heavy", "dark", "light")),
    ],
    ids=name_of,
)
def test_the_same_pixels(compiled, levels, transform):
    ours = compiled(A.Compose([transform]))(image=picture(), index=0)["image"]
    assert np.quantile(abs(ours - transform(image=picture())["image"].astype(float)), 0.98) <= levels


@pytest.mark.parametrize("normalization", ["image", "image_per_channel", "min_max", "min_max_per_channel"])
def test_normalising_by_the_image(compiled, normalization):
    transform = A.Normalize(normalization=normalization)
    assert_allclose(compiled(transform)(image=picture())["image"], transform(image=picture())["image"], atol=1e-4)


@pytest.mark.parametrize("transform", [A.FromFloat(), A.FromFloat("uint16"), A.FromFloat("uint16", 1000)])
def test_from_float(compiled, transform):
    image = picture() / np.float32(255)
    expected = transform(image=image)["image"]
    np.testing.assert_array_equal(compiled(transform)(image=image)["image"], expected, strict=True)


@pytest.mark.parametrize(
    ("slack", "transform"),
    [
        (1, A.RandomShadow(shadow_intensity_range=(0.2, 0.8), p=1)),
        (1, A.RandomToneCurve(0.2, p=1)),
        (1, A.RandomToneCurve(0.2, per_channel=True, p=1)),
        (1, A.Illumination("gaussian", p=1)),
        (2, A.Illumination("corner", effect_type="brighten", p=1)),
        (1, A.AdditiveNoise(p=1)),
        (1, A.AdditiveNoise("beta", p=1)),
        (2.5, A.AdditiveNoise("uniform", "per_pixel", p=1)),  # Its noise is half a level weaker, which counts fourfold.
        *((1, A.AdditiveNoise(kind, "per_pixel", p=1)) for kind in ("gaussian", "laplace", "beta")),
        (1, A.AdditiveNoise("laplace", "shared", {"mean_range": (0, 0.1), "scale_range": (0, 0.1)}, p=1)),
        (2, A.HEStain(p=1)),
        (4, A.PlanckianJitter("cied", sampling_method="gaussian", p=1)),
    ],
    ids=name_of,
)
def test_the_same_distribution(compiled, slack, transform):
    theirs = A.Compose([transform], seed=0)
    ours = compiled(theirs)
    assert_alike(
        summary(lambda image, index: ours(image=image, index=index)["image"]),
        summary(lambda image, _: theirs(image=image)["image"]),
        slack,
    )


@pytest.mark.parametrize(
    "transform",
    [
        A.RandomFog(0.08, fixed(0.8), p=1),
        A.RandomRain(brightness_coefficient=1, p=1),
        A.RandomRain(drop_length=15, drop_width=2, blur_value=3, brightness_coefficient=1, rain_type="heavy", p=1),
        A.RandomSnow(snow_point_range=fixed(0.3), method="texture", p=1),
        A.RandomSunFlare(p=1),
        A.RandomSunFlare(src_radius=100, method="physics_based", p=1),
        A.Spatter(p=1),
        A.Spatter(gauss_sigma=(3, 4), mode="mud", cutout_threshold=fixed(0.66), p=1),
        A.PlasmaShadow(fixed(0.5), p=1),
        A.PlasmaBrightnessContrast(fixed(0.2), fixed(0.3), roughness=0.5, p=1),
        A.ISONoise(intensity=fixed(0.5), p=1),
        A.PlanckianJitter(p=1),
        A.RandomGravel(number_of_patches=8, p=1),
    ],
    ids=name_of,
)
def test_other_shapes_change_the_picture_about_as_much(compiled, transform):
    """The picture is given a photograph's contrast."""
    image = np.tile(np.uint8((2.0 * picture() - 128).clip(0, 255)), (4, 4, 1))
    theirs = A.Compose([transform], seed=0)
    ours, count = compiled(theirs), 60 if name_of(transform) == "PlanckianJitter" else 8
    mine = [ours(image=image, index=index)["image"] for index in range(count)]
    results = mine, [theirs(image=image)["image"] for _ in range(count)]
    change, expected = (np.sqrt(np.mean((np.float32(each) - image) ** 2)) for each in results)
    assert 0.7 < change / expected < 1.4


@pytest.mark.parametrize(("length", "slant", "width"), [(5, 20, 1), (20, -20, 1), (20, 0, 1), (8, 5, 4)])
def test_rain_adds_as_much_light_at_any_slant(compiled, length, slant, width):
    rain = A.RandomRain(fixed(slant), length, width, (100,) * 3, 3, 1, "heavy", p=1)
    theirs, black = A.Compose([rain], seed=0), np.zeros((400, 400, 3), np.uint8)
    light = np.mean([compiled(theirs)(image=black, index=index)["image"] for index in range(3)])
    assert 0.75 < light / theirs(image=black)["image"].mean() < 1.3


def test_a_flare_that_would_veil_a_large_image_is_noted(imported):
    assert "the discs stay small" in imported(A.RandomSunFlare())
    assert "the discs stay small" not in imported(A.RandomSunFlare(method="physics_based"))


def test_fancy_pca_is_as_strong_as_documented(imported):
    text = imported(A.FancyPCA(0.3, p=1))
    assert "{op: pca_color, std: 0.3}" in text
    assert "as large as Albumentations documents" in text


def test_stains_that_would_be_estimated_are_noted(imported):
    assert "not estimated from each image" in imported(A.HEStain("vahadane"))


def test_coarse_noise_is_refused_by_name(imported):
    with pytest.raises(augcfg.ConfigError, match=r"approximation is 0\.5"):
        imported(A.AdditiveNoise(spatial_mode="shared", approximation=0.5))


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ({"": "RandomShadow", "num_shadows_lower": 2, "num_shadows_upper": 4}, "count: {uniform: [2, 4]}"),
        ({"": "RandomFog", "fog_coef_lower": 1, "fog_coef_upper": 1}, "opacity: 0.106"),
        ({"": "RandomRain", "slant_lower": 60, "slant_upper": 60, "rain_type": "torrential"}, "angle: 45"),
        ({"": "RandomRain", "drop_length": 20, "rain_type": None}, "op: box_blur"),
        ({"": "RandomSnow", "snow_point_lower": 0.2, "snow_point_upper": 0.2}, "threshold: 0.4333"),
        ({"": "RandomSunFlare", "angle_lower": 0.25, "angle_upper": 0.25}, "angle: 270"),
        ({"": "RandomSunFlare", "num_flare_circles_lower": 2, "num_flare_circles_upper": 2}, "ghosts: 2"),
        ({"": "Spatter", "mode": ["rain", "mud"], "color": {"rain": [1, 2, 3], "mud": [51] * 3}}, "color: 0.2"),
        ({"": "ISONoise", "color_shift": [0.05, 0.05], "intensity": [0.5, 0.5]}, "hue_degrees: 9"),
    ],
)
def test_the_spellings_of_1_3(imported, saved, expected):
    transform = {name or "__class_fullname__": value for name, value in saved.items()}
    assert expected in imported({"__version__": "1.3.1", "transform": transform})
