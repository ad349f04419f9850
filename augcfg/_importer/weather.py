"""Converters for weather and light. These draw other shapes than Albumentations does, with about the same strength."""

import math
from itertools import product
from statistics import NormalDist, fmean
from typing import Any

from augcfg._importer.fitting import five_within, rounded, with_quartiles
from augcfg._importer.saved import Arguments, Saved, Span, from_low, is_number
from augcfg._importer.values import Converter, per_element, uniform

_RAIN_DENSITIES = {"default": 1 / 3, "drizzle": 0.25, "heavy": 1.0, "torrential": 2.0}
# Before 2.0.3, drops were counted by area. These match that at 512 pixels, and come with the length that each type set.
_OLD_RAIN = {"default": (0.85, None), "drizzle": (0.66, 10), "heavy": (0.85, 30), "torrential": (1.0, 60)}
_STREAK_FILL = 0.73
"""The share of its length times its width that one of augcfg's tapered streaks covers."""
_SPECKLE_MEAN = 0.36
"""That of Albumentations' plasma from a roughness of 1 on. augcfg's is always 0.5."""
_SPATTER_COLORS = {"rain": [238, 238, 175], "mud": [20, 42, 63]}


def _span(saved: Saved, name: str, old: str, default: Span) -> Span:
    """A range that older releases saved as `OLD_lower` and `OLD_upper`."""
    return saved.span(name, (saved.number(f"{old}_lower", default[0]), saved.number(f"{old}_upper", default[1])))


def _region(saved: Saved, name: str, default: list[float]) -> list[float]:
    return saved.checked(name, default, lambda value: _are_numbers(value, 4), "a list of four numbers")


def _color(saved: Saved, name: str, default: list[int], gain: float = 1) -> Any:
    given = saved.checked(name, default, lambda value: _are_numbers(value, 3), "a list of three numbers")
    return per_element([float(f"{gain * level / 255:.4g}") for level in given])


def _are_numbers(value: Any, count: int) -> bool:
    return type(value) is list and len(value) == count and all(map(is_number, value))


def _shadow(saved: Saved) -> Arguments:
    saved.note("a shadow's edge is antialiased" + (", and overlapping ones add up" if saved.before(1, 4, 14) else ""))
    return {
        "op": "shadow",
        "count": uniform(_span(saved, "num_shadows_limit", "num_shadows", (1, 2))),
        "intensity": uniform(saved.span("shadow_intensity_range", (0.5, 0.5))),
        "region": _region(saved, "shadow_roi", [0, 0.5, 1, 1]),
        "corners": saved.number("shadow_dimension", 5),
        "softness": 1,
    }


def _fog(saved: Saved) -> Arguments:
    saved.note(
        "the fog drifts over the whole image, with about the mean opacity of the discs that gathered at its centre"
    )
    coefficients, alpha = _span(saved, "fog_coef_range", "fog_coef", (0.3, 1)), saved.number("alpha_coef", 0.08)
    for name, value in ("fog_coef_range", coefficients[0]), ("alpha_coef", alpha):
        if value < 0:
            saved.refuse(name, "cannot be negative")
    depth = abs(alpha) * (1.4 if saved.before(2, 0, 5) else 4.5)
    opacity = with_quartiles([1 - math.exp(-depth * abs(each) ** 2.3) for each in five_within(coefficients)])
    return {"op": "fog", "opacity": opacity, "patchiness": 0.7, "color": 1, "blur": 0.006}


def _rain(saved: Saved) -> list[Arguments]:
    saved.note("streaks taper and vary in width, and their number follows the shorter side")
    length, blur = saved.checked("drop_length", None, is_number, "a number"), saved.number("blur_value", 7)
    width = saved.number("drop_width", 1)
    width += (width > 1) * (1 + width % 2)  # As OpenCV draws thick lines.
    ends = 1 if width == 1 else math.pi / 4 * width  # What their round ends add to the length.
    after, light = list[Arguments](), 1.0
    if saved.before(2, 0, 3):
        saved.note("streaks add light, where this release painted them; their number is right for about 512 pixels")
        density, own_length = saved.option("rain_type", "default", _OLD_RAIN)
        length, width = own_length or length, width / _STREAK_FILL
        after += [{"op": "box_blur", "radius": blur // 2}] if blur > 1 else []
    else:  # Only the streaks are blurred, which spreads their light.
        density = saved.option("rain_type", "default", _RAIN_DENSITIES)
        blurred = max(width / _STREAK_FILL, 0.8 * blur, 1)
        width, light = blurred, width / _STREAK_FILL / blurred
    slant = _span(saved, "slant_range", "slant", (-10, 10))
    if length is None:
        saved.note("slant_range is taken as degrees, as it is documented; Albumentations takes it as pixels")
    low, high = (end if length is None else rounded(math.degrees(math.atan2(end, length))) for end in slant)
    # `drop_length` is only how far a streak falls. It also moves sideways by its slant.
    slanted = None if length is None else rounded(fmean(math.hypot(length, x) for x in five_within(slant)) + ends)
    rain = {
        "op": "rain",
        "density": rounded(density),
        "angle": uniform((low, high)),
        "length": slanted,
        "width": rounded(width),
        "color": _color(saved, "drop_color", [200, 200, 200], light),
        "brightness_factor": saved.number("brightness_coefficient", 0.7),
    }
    return [rain, *after]


def _snow(saved: Saved) -> Arguments:
    points, gain = _span(saved, "snow_point_range", "snow_point", (0.1, 0.3)), saved.number("brightness_coeff", 2.5)
    if saved.option("method", "bleach", {"bleach": True, "texture": False}):
        saved.note("HLS is not rounded to 8 bits on the way, so a pixel at the threshold may fall on its other side")
        low, high = (float(f"{1 / 3 + point / 2:.4g}") for point in points)
        return {"op": "snow_cover", "threshold": uniform((low, high)), "brightness_factor": gain}
    saved.note("the haze is white, with no tint or texture, and is drawn apart from the brightness")
    brightness = uniform(points, 0.88 * gain, 0.88)
    return {
        "op": "snow",
        "coverage": 0.01,
        "flake_size": 1,
        "haze": uniform(points, 0.5),
        "brightness_factor": brightness,
    }


def _sun_flare(saved: Saved) -> Arguments:
    saved.note("the glare is smooth, with about the same brightness, and the reflected discs have other sizes")
    left, top, right, bottom = _region(saved, "flare_roi", [0, 0, 1, 0.5])
    radius, first, last = saved.number("src_radius", 400), *_span(saved, "angle_range", "angle", (0, 1))
    if saved.option("method", "overlay", {"overlay": True, "physics_based": False}):
        saved.note("the discs stay small, where Albumentations' veil the whole of an image over about 500 pixels high")
        # Faint rings of a random opacity add up, so a larger sun is brighter, and reaches further in proportion.
        opacity = 1 if saved.before(1, 4, 15) else 1 - math.exp(-0.3 - abs(radius) / 200)
        opacities = rounded(max(2 * opacity - 1, 0.1)), 1
        glare = {"radius": rounded((0.2 + 0.5 * opacity) * radius), "opacity": uniform(opacities)}
    else:
        glare = {"method": "glow", "radius": 1.4 * radius}
    return {
        "op": "sun_flare",
        **glare,
        "center": [uniform((left, right)), uniform((top, bottom))],
        "color": _color(saved, "src_color", [255, 255, 255]),
        "ghosts": uniform(_span(saved, "num_flare_circles_range", "num_flare_circles", (6, 10))),
        "angle": uniform((1 - last, 1 - first), 360),
    }


def _spatter(saved: Saved) -> Arguments:
    saved.note("splashes have other outlines, and about the same size and coverage")
    defaults = {"mean": 0.65, "std": 0.3, "gauss_sigma": 2, "cutout_threshold": 0.68, "intensity": 0.6}
    *layer, intensity = (saved.span(name, (value, value), from_low(0)) for name, value in defaults.items())
    # Normal noise is blurred, which narrows it, and what is over the threshold is splashed.
    coverages = [
        NormalDist().cdf((mean - threshold) * max(2 * math.sqrt(math.pi) * sigma, 1) / max(std, 1e-9))
        for mean, std, sigma, threshold in product(*map(five_within, layer))
    ]
    low, high = (max(2.5 * sigma, 1) for sigma in layer[2])
    step = {
        "op": "spatter",
        "coverage": with_quartiles(coverages),
        "size": uniform((low, high)),
        "opacity": uniform(intensity),
    }
    listed = saved.raw("mode")
    if type(listed) is list and listed and all(mode in ("rain", "mud") for mode in listed):  # Before 2.0.
        modes = list(dict.fromkeys(listed))
    else:
        modes = [saved.option("mode", "rain", {"rain": "rain", "mud": "mud"})]
    if type(saved.raw("color")) is dict:
        with saved.inner("color") as by_mode:
            colors = {mode: _color(by_mode, mode, default) for mode, default in _SPATTER_COLORS.items()}
    else:
        colors = {mode: _color(saved, "color", _SPATTER_COLORS[mode]) for mode in modes}
    steps = [step | {"liquid": "mud" if mode == "mud" else "water", "color": colors[mode]} for mode in modes]
    return steps[0] if len(steps) == 1 else {"op": "one_of", "steps": steps}


def _gravel(saved: Saved) -> Arguments:
    saved.note("patches and stones are round, and stones are painted in three greys")
    region, count = _region(saved, "gravel_roi", [0.1, 0.4, 0.9, 0.9]), saved.number("number_of_patches", 2)
    width, height = (max(region[i + 2] - region[i], 0.01) for i in range(2))
    return {"op": "gravel", "count": count, "region": region, "radius": rounded(0.1 * math.sqrt(width * height))}


def _illumination(saved: Saved) -> Arguments:
    pattern = saved.option("mode", "linear", {"linear": "linear", "corner": "corner", "gaussian": "spot"})
    sign = saved.option("effect_type", "both", {"brighten": 1, "darken": -1, "both": 0})
    low, high = saved.span("intensity_range", (0.01, 0.2))
    angles, centers = saved.span("angle_range", (0, 360)), saved.span("center_range", (0.1, 0.9))
    sigmas = saved.span("sigma_range", (0.2, 1))
    own: Arguments = {}
    if pattern == "linear":
        saved.note("at every angle the light is unchanged at the centre, and strays by the intensity at the ends")
        if saved.before(2, 0, 3):
            saved.note("this release only brightened or only darkened the whole image")
        own = {"angle": uniform((360 - angles[1], 360 - angles[0]))}
    elif pattern == "spot":
        own = {"center": uniform(centers), "sigma": uniform(sigmas)}
    elif not saved.before(2, 0, 3):
        saved.note("the change is centred on the corner where it is strongest; as in this release, `brighten` darkens")
        sign = -sign
    strength = uniform((-high, -low) if sign < 0 else (low, high))
    return {"op": "illumination", "pattern": pattern, "strength": strength, "random_sign": not sign} | own


def _plasma(saved: Saved) -> tuple[Arguments, float]:
    """The step without its strengths, and what to multiply those by."""
    saved.skip("plasma_size")  # The pattern has the image's own resolution, whatever this is.
    saved.note("the pattern is fractal noise of this roughness, not diamond-square, and plasma_size has no effect")
    roughness = saved.number("roughness", 3)
    if saved.before(2, 0, 2):
        saved.note("this release's pattern had about this roughness, whatever was asked for")
        roughness = 0.6
    elif roughness >= 1:
        saved.note("at this roughness the pattern is a fine speckle, as Albumentations' is; 0.5 gives clouds")
    return {"op": "plasma", "roughness": min(roughness, 10)}, 2 * _SPECKLE_MEAN if roughness >= 1 else 1


def _plasma_brightness_contrast(saved: Saved) -> Arguments:
    step, gain = _plasma(saved)
    shift, contrast = (saved.limit(f"{name}_range", 0.3) for name in ("brightness", "contrast"))
    return step | {"brightness_shift": uniform(shift, gain), "contrast_factor": uniform(contrast, gain, 1)}


def _plasma_shadow(saved: Saved) -> Arguments:
    (step, gain), (low, high) = _plasma(saved), saved.span("shadow_intensity_range", (0.3, 0.7))
    return step | {"brightness_factor": uniform((-high, -low), gain, 1)}


CONVERTERS: dict[str, Converter] = {
    "Illumination": _illumination,
    "PlasmaBrightnessContrast": _plasma_brightness_contrast,
    "PlasmaShadow": _plasma_shadow,
    "RandomFog": _fog,
    "RandomGravel": _gravel,
    "RandomRain": _rain,
    "RandomShadow": _shadow,
    "RandomSnow": _snow,
    "RandomSunFlare": _sun_flare,
    "Spatter": _spatter,
}
