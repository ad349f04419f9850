"""Converters of the transforms that change colours, tones or the type."""

from augcfg._importer.saved import Arguments, Saved, from_low, is_number, is_pair
from augcfg._importer.values import Converter, in_255ths, per_element, uniform

_GREYS = {
    "weighted_average": "luma",
    "average": "mean",
    "max": "max",
    "desaturation": "midrange",
    "from_lab": "lightness",
}
_SEPIA = [[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]]
_MIN_MAX = {"op": "percentile_window", "low": 0, "high": 100}
_NORMALIZATIONS: dict[str, Arguments] = {
    "standard": {},
    "image": {"op": "z_score", "per_channel": False},
    "image_per_channel": {"op": "z_score"},
    "min_max": _MIN_MAX | {"per_channel": False},
    "min_max_per_channel": _MIN_MAX,
}
# The densities of haematoxylin and of eosin that each of `HEStain`'s presets stands for.
_STAINS = {
    "ruifrok": [[0.644, 0.717, 0.267], [0.093, 0.954, 0.283]],
    "macenko": [[0.563, 0.72, 0.406], [0.216, 0.801, 0.558]],
    "standard": [[0.65, 0.7, 0.29], [0.07, 0.99, 0.11]],
    "high_contrast": [[0.55, 0.88, 0.11], [0.12, 0.86, 0.49]],
    "h_heavy": [[0.75, 0.61, 0.32], [0.04, 0.93, 0.36]],
    "e_heavy": [[0.6, 0.75, 0.28], [0.17, 0.95, 0.25]],
    "dark": [[0.78, 0.55, 0.28], [0.09, 0.97, 0.21]],
    "light": [[0.57, 0.71, 0.38], [0.15, 0.89, 0.42]],
}


def _brightness_contrast(saved: Saved) -> Arguments:
    by_max = saved.flag("brightness_by_max", True)
    if not by_max and saved.before(1, 4):
        saved.note("the shift is a share of the mean; this release also multiplied it by the contrast")
    step = _brightness(saved, "brightness_limit") | _contrast(saved, "contrast_limit")
    keep_in_range = saved.flag("ensure_safe_range", False)
    return step | {"brightness_by": "full_scale" if by_max else "mean", "keep_in_range": keep_in_range}


def _color_jitter(saved: Saved) -> Arguments:
    factors = {
        f"{name}_factor": uniform(saved.span(name, (0.8, 1.2), lambda reach: (max(1 - reach, 0), 1 + reach)))
        for name in ("brightness", "contrast", "saturation")
    }
    hue = uniform(saved.limit("hue", 0.5), 360)
    if sum(factor != 1 for factor in factors.values()) + (hue != 0) > 1:
        saved.note("the adjustments run in a fixed order, not a shuffled one")
    return {"op": "color_jitter"} | factors | {"hue_degrees": hue}


def _hue_saturation_value(saved: Saved) -> Arguments:
    saved.note("HSV is not rounded to 8 bits on the way, so values differ by a few levels")
    return {
        "op": "hsv_shift",
        "hue_degrees": uniform(saved.limit("hue_shift_limit", 20), 2),
        "saturation_shift": in_255ths(saved.limit("sat_shift_limit", 30)),
        "value_shift": in_255ths(saved.limit("val_shift_limit", 20)),
    }


def _rgb_shift(saved: Saved) -> Arguments:
    saved.skip("approximation noise_params noise_type spatial_mode")
    spans = [saved.limit(f"{channel}_shift_limit", 20) for channel in "rgb"]
    if saved.before(1, 4, 22):
        return {"op": "channel_shift", "shift": per_element(list(map(uniform, spans))), "units": "value"}
    shifts = [in_255ths(span) if max(map(abs, span)) > 1 else uniform(span) for span in spans]
    return {"op": "channel_shift", "shift": per_element(shifts)}


def _gamma(saved: Saved) -> Arguments:
    saved.skip("eps")
    return {"op": "gamma", "gamma": uniform(saved.span("gamma_limit", (80, 120), from_low(1)), 0.01)}


def _clahe(saved: Saved) -> Arguments:
    saved.note("Lab is not rounded to 8 bits on the way, so colours differ by a few levels")
    limit = uniform(saved.span("clip_limit", (1, 4), from_low(1)))
    return {"op": "clahe", "clip_limit": limit, "tiles": list(saved.pair("tile_grid_size", (8, 8))[::-1])}


def _equalize(saved: Saved) -> Arguments:
    saved.only("mask")
    saved.only("mask_params", [])
    method = saved.option("mode", "cv", {"cv": "opencv", "pil": "pillow"})
    if method == "pillow":
        saved.note("this is Pillow's own curve; Albumentations' runs one histogram bin ahead, so it is a bit brighter")
    return {"op": "equalize", "method": method, "per_channel": saved.flag("by_channels", True)}


def _auto_contrast(saved: Saved) -> Arguments:
    cutoff, ignore = saved.number("cutoff", 0), saved.checked("ignore", None, is_number, "a number")
    if cutoff or ignore is not None:
        saved.note("a cutoff's lower end may lie a level lower, and `ignore` never skips a whole channel")
    method = saved.option("method", "cdf", {"cdf": "cdf", "pil": "linear"})
    return {"op": "auto_contrast", "cutoff": cutoff / 100, "method": method, "ignore": ignore}


def _solarize(saved: Saved) -> Arguments:
    if saved.has("threshold"):
        return {"op": "solarize", "threshold": uniform(saved.span("threshold", (128, 128))), "units": "value"}
    return {"op": "solarize", "threshold": uniform(saved.span("threshold_range", (0.5, 0.5)))}


def _posterize(saved: Saved) -> Arguments:
    given = saved.raw("num_bits")
    if isinstance(given, list) and given and all(map(is_pair, given)):
        return {"op": "posterize", "bits": list(map(uniform, given))}
    return {"op": "posterize", "bits": uniform(saved.span("num_bits", (4, 4)))}


def _to_gray(saved: Saved) -> Arguments:
    channels, method = saved.number("num_output_channels", 3), saved.option("method", "weighted_average", _GREYS)
    return {"op": "grayscale", "method": method, "channels": None if channels == 3 else channels}


def _to_rgb(saved: Saved) -> Arguments:
    saved.only("num_output_channels", 3)
    return {"op": "convert_color", "to": "rgb"}


def _to_sepia(saved: Saved) -> Arguments:
    saved.note("this is for 8-bit RGB; for other images, change dtype to theirs")
    return {"op": "coord_transform", "M": _SEPIA, "dtype": "uint8"}


def _normalize(saved: Saved) -> Arguments:
    """Writes mean and std in pixel values, since Albumentations applies `max_pixel_value` whatever the dtype is."""
    if own := saved.option("normalization", "standard", _NORMALIZATIONS):
        saved.skip("mean std max_pixel_value")
        if own["op"] == "z_score":
            saved.note("scores beyond ±20 are not clipped, and nothing is added to the deviation")
        return own
    top = saved.number("max_pixel_value", 255)
    given = {"mean": saved.numbers("mean", [0.485, 0.456, 0.406]), "std": saved.numbers("std", [0.229, 0.224, 0.225])}
    scaled = {name: [v * top for v in each] if isinstance(each, list) else each * top for name, each in given.items()}
    return {"op": "normalize"} | scaled | {"units": "value"}


def _he_stain(saved: Saved) -> Arguments:
    """Albumentations drops what the two stains cannot explain, so the third factor is 0."""
    factor = uniform(saved.span("intensity_scale_range", (0.7, 1.3)))
    shift = uniform(saved.span("intensity_shift_range", (-0.2, 0.2)))
    step: Arguments = {"op": "stain_jitter", "factor": [factor, factor, 0], "shift": [shift, shift, 0]}
    if not saved.flag("augment_background", False):
        saved.note("the background stays as it is, where Albumentations reduces its colour to the two stains")
        step["background"] = 0.85
    methods = {name: name for name in ("preset", "random_preset", "vahadane", "macenko")}
    method, stains = saved.option("method", "random_preset", methods), saved.option("preset", "standard", _STAINS)
    if method == "random_preset":
        return {"op": "one_of", "steps": [step | {"stains": each} for each in _STAINS.values()]}
    if method != "preset":
        saved.note("the stains are not estimated from each image: these are Macenko's reference, and keep the rest")
        return step | {"factor": [factor, factor, 1], "stains": _STAINS["macenko"]}
    return step | {"stains": stains}


def _brightness(saved: Saved, name: str = "limit") -> Arguments:
    return {"op": "brightness_contrast", "brightness_shift": uniform(saved.limit(name, 0.2))}


def _contrast(saved: Saved, name: str = "limit") -> Arguments:
    return {"op": "brightness_contrast", "contrast_factor": uniform(saved.limit(name, 0.2), offset=1)}


CONVERTERS: dict[str, Converter] = {
    "AutoContrast": _auto_contrast,
    "CLAHE": _clahe,
    "ChannelShuffle": lambda saved: {"op": "channel_shuffle"},
    "ColorJitter": _color_jitter,
    "Equalize": _equalize,
    "HEStain": _he_stain,
    "HueSaturationValue": _hue_saturation_value,
    "InvertImg": lambda saved: {"op": "invert"},
    "Normalize": _normalize,
    "Posterize": _posterize,
    "RGBShift": _rgb_shift,
    "RandomBrightness": _brightness,
    "RandomBrightnessContrast": _brightness_contrast,
    "RandomContrast": _contrast,
    "RandomGamma": _gamma,
    "Solarize": _solarize,
    "ToFloat": lambda saved: {"op": "to_float", "max_value": saved.checked("max_value", None, is_number, "a number")},
    "ToGray": _to_gray,
    "ToRGB": _to_rgb,
    "ToSepia": _to_sepia,
}
