"""Converters for a sensor's noise and colour."""

import math
from itertools import product
from statistics import NormalDist

from augcfg._importer.fitting import five_within, with_quartiles
from augcfg._importer.saved import Arguments, Saved, is_number, is_pair
from augcfg._importer.values import Converter, per_element, uniform

_USUAL_SPREAD = 0.2
"""The deviation of a photograph's lightness, by which `ISONoise` scales its noise."""
_WHITE, _WARM_SHARE = 6000, 0.4
"""`PlanckianJitter` draws this share of its temperatures below this one."""
_NOISES = {"uniform": "uniform", "gaussian": "normal", "laplace": "laplace", "beta": "beta"}


def _iso_noise(saved: Saved) -> Arguments:
    """Lightness gains a Poisson count of steps. Since 1.4.19 those are few and large, and hue barely changes."""
    saved.note(
        "the noise is normal, with the mean and deviation that Albumentations' Poisson noise has on a usual photo"
    )
    shifts, strengths = saved.span("color_shift", (0.01, 0.05)), saved.span("intensity", (0.1, 0.5))
    if strengths[0] < 0:
        saved.refuse("intensity", "cannot be negative")
    intensities, is_old = list(map(abs, five_within(strengths))), saved.before(1, 4, 19)
    steps = [(_USUAL_SPREAD * each * 255, 1 / 255) if is_old else (_USUAL_SPREAD * each, each) for each in intensities]
    degrees = [shift * each * 360 for shift, each in product(five_within(shifts), intensities)]
    if not is_old:
        saved.note("color_shift changes the hue by under a degree in this release, and is left out; see hue_degrees")
    return {
        "op": "iso_noise",
        "std": with_quartiles(math.sqrt(count) * step for count, step in steps),
        "mean": with_quartiles(count * step for count, step in steps),
        "hue_degrees": with_quartiles(degrees) if is_old else 0,
    }


def _additive_noise(saved: Saved) -> Arguments:
    distribution = saved.option("noise_type", "uniform", _NOISES)
    mode = saved.option("spatial_mode", "constant", {name: name for name in ("constant", "per_pixel", "shared")})
    if saved.number("approximation", 1) != 1 and mode != "constant":
        saved.refuse("approximation", "has no counterpart in augcfg, whose noise is drawn for every pixel; use 1")
    step = {"op": "additive_noise", "distribution": distribution, "per_channel": mode != "shared"}
    step["per_pixel"] = mode != "constant"
    with saved.inner("noise_params") as given:
        given.skip("noise_type")
        if distribution == "uniform":
            return step | _uniform_noise(given, mode)
        if distribution == "beta":
            shapes = {name: uniform(given.span(f"{name}_range", (0.5, 1.5))) for name in ("alpha", "beta")}
            return step | shapes | {"scale": uniform(given.span("scale_range", (0.1, 0.3)))}
        if distribution == "normal" and mode == "constant":
            saved.note("every channel gets noise, where Albumentations gives the first only the mean")
        scale = given.span("std_range" if distribution == "normal" else "scale_range", (0.05, 0.15))
        return step | {"scale": uniform(scale), "mean": uniform(given.span("mean_range", (0, 0)))}


def _uniform_noise(given: Saved, mode: str) -> Arguments:
    ranges = given.checked(
        "ranges", [[-0.1, 0.1]], lambda v: type(v) is list and v != [] and all(map(is_pair, v)), "a list of pairs"
    )
    if mode != "constant" and any(each != ranges[0] for each in ranges):
        given.note("the first range serves all channels, as it does in Albumentations")
        ranges = ranges[:1]
    scale, mean = zip(*[(abs(high - low) / 2, (high + low) / 2) for low, high in ranges], strict=True)
    return {"scale": per_element(list(scale)), "mean": per_element(list(mean))}


def _tone_curve(saved: Saved) -> Arguments:
    scale, per = saved.number("scale", 0.1), {"per": "channel"} if saved.flag("per_channel", False) else {}
    low, high = ({"normal": [mean, scale]} | per if scale else mean for mean in (0.25, 0.75))
    return {"op": "tone_curve", "low": low, "high": high}


def _planckian_jitter(saved: Saved) -> Arguments:
    saved.note("the gains are worked out from the temperature, so they differ from Albumentations' table, most in red")
    illuminant = saved.option("mode", "blackbody", {"blackbody": "blackbody", "cied": "daylight"})
    low, high = saved.span("temperature_limit", (3000 if illuminant == "blackbody" else 4000, 15000))
    is_uniform = saved.option("sampling_method", "uniform", {"uniform": True, "gaussian": False})
    white, edges = min(max(_WHITE, low), high), []
    for share in (i / 10 for i in range(11)):
        end, far = (
            (low, 1 - share / _WARM_SHARE) if share < _WARM_SHARE else (high, 1 - (1 - share) / (1 - _WARM_SHARE))
        )
        # The other method is half of a normal distribution on each side, which reaches its end at three deviations.
        far = far if is_uniform else min(NormalDist().inv_cdf(min(0.5 + far / 2, 0.9999)) / 3, 1)
        edges.append(round(white + (end - white) * far))
    kelvin = low if low == high else {"piecewise": edges}
    return {"op": "color_temperature", "kelvin": kelvin, "illuminant": illuminant, "gamma": 1}


def _fancy_pca(saved: Saved) -> Arguments:
    if not saved.before(1, 4, 16):
        saved.note("the shift is as large as Albumentations documents, which is several times this release's own")
    return {"op": "pca_color", "std": saved.number("alpha", 0.1)}


def _from_float(saved: Saved) -> Arguments:
    dtype = saved.option("dtype", "uint8", {name: name for name in ("uint8", "uint16", "uint32")})
    top = saved.checked("max_value", None, is_number, "a number")
    return {"op": "from_float", "dtype": dtype, "max_value": None if top == 2 ** int(dtype[4:]) - 1 else top}


CONVERTERS: dict[str, Converter] = {
    "AdditiveNoise": _additive_noise,
    "FancyPCA": _fancy_pca,
    "FromFloat": _from_float,
    "ISONoise": _iso_noise,
    "PlanckianJitter": _planckian_jitter,
    "RandomToneCurve": _tone_curve,
}
