"""Converters of blurring, sharpening, downscaling and compression."""

from collections import Counter
from typing import Any

from augcfg._importer.saved import Arguments, Saved, Span, from_low, same
from augcfg._importer.values import Converter, choice, in_255ths, resize_filter, uniform
from augcfg.ops._filters.separable import MAX_RADIUS


def window_radius(saved: Saved, steps_by_two: bool = False, default: Span = (3, 7)) -> Any:
    """The radius of a kernel whose width is drawn from `blur_limit`."""
    low, high = map(int, saved.span("blur_limit", default, from_low(3)))
    if not (steps_by_two or saved.before(1, 4, 22)):
        return uniform((max(low // 2, 1), max(high // 2, 1)))
    if low % 2 == 0:
        saved.note("windows of an even width are made a pixel wider")
    return uniform((low // 2, low // 2 + (high - low) // 2))


def _gaussian_blur(saved: Saved) -> Arguments:
    by_opencv = saved.before(2, 0, 1)
    low, high = map(int, saved.span("blur_limit", (3, 7) if by_opencv else (0, 0), from_low(3 if by_opencv else 0)))
    sigma = uniform(saved.span("sigma_limit", (0, 0) if by_opencv else (0.5, 3), from_low(0)))
    if not 0 <= low <= high <= 2 * MAX_RADIUS + 1:
        saved.refuse("blur_limit", f"must be from 0 to {2 * MAX_RADIUS + 1}")
        low = high = 3
    # An even width became the next odd one, which is thus twice as likely; but a few releases drew among odd ones.
    widths = Counter(width and width | 1 for width in range(low, high + 1))
    weights = () if by_opencv and not saved.before(1, 4, 22) else list(widths.values())
    if sigma == 0 and low <= 9:
        saved.note("OpenCV's fixed weights for small windows are approximated by a true Gaussian")
    # Each option is a pair, since a single number would be drawn separately for each axis.
    window = choice([[width, width] for width in widths], weights) if len(widths) > 1 else low and low | 1
    return {"op": "gaussian_blur", "sigma": sigma or None, "window_size": window or None}


def _motion_blur(saved: Saved) -> Arguments:
    if not saved.has("angle_range") and saved.before(1, 4, 24):
        saved.note("a line at a random angle stands for this release's line between two random pixels of the window")
    return {
        "op": "motion_blur",
        "radius": window_radius(saved),
        "angle": uniform(saved.span("angle_range", (0, 360))),
        "direction": uniform(saved.span("direction_range", (-1, 1))),
        "shift": uniform((-1, 1)) if saved.flag("allow_shifted", True) else 0,
    }


def _defocus(saved: Saved) -> Arguments:
    radii = saved.span("radius", (3, 10), from_low(1))
    if radii[1] >= 8:
        saved.note("from a radius of 8 Albumentations brightens the image by a percent or two, and this does not")
    softness = uniform(saved.span("alias_blur", (0.1, 0.5), from_low(0)))
    return {"op": "defocus", "radius": uniform(radii), "alias_blur": softness}


def _alpha(saved: Saved) -> Any:
    return uniform(saved.span("alpha", (0.2, 0.5), from_low(0)))


def _sharpen(saved: Saved) -> Arguments:
    alpha, lightness = _alpha(saved), uniform(saved.span("lightness", (0.5, 1), from_low(0)))
    blur = {"radius": saved.number("kernel_size", 5) // 2, "sigma": saved.number("sigma", 1)}
    if saved.option("method", "kernel", {"kernel": True, "gaussian": False}):
        return {"op": "sharpen", "alpha": alpha, "lightness": lightness}
    saved.note("values saturate, where Albumentations lets the detail of an 8-bit image wrap round")
    return {"op": "unsharp_mask"} | blur | {"alpha": alpha}


def _emboss(saved: Saved) -> Arguments:
    alpha, strength = _alpha(saved), uniform(saved.span("strength", (0.2, 0.7), from_low(0)))
    return {"op": "emboss", "alpha": alpha, "strength": strength}


def _unsharp_mask(saved: Saved) -> Arguments:
    return {
        "op": "unsharp_mask",
        "radius": window_radius(saved, steps_by_two=True),
        "sigma": uniform(saved.span("sigma_limit", (0, 0), from_low(0))),
        "alpha": _alpha(saved),
        "threshold": in_255ths(same(saved.number("threshold", 10))),
    }


def _downscale(saved: Saved) -> Arguments:
    scale = saved.span("scale_range", (saved.number("scale_min", 0.25), saved.number("scale_max", 0.25)))
    name = saved.key("interpolation_pair interpolation")
    if name and isinstance(saved.raw(name), dict):
        with saved.inner(name) as pair:
            (down, antialias), (up, _) = (resize_filter(pair, way, 0) for way in ("downscale", "upscale"))
    else:
        down, antialias = resize_filter(saved, name or "interpolation", 0)
        up = down
    return {"op": "downscale", "scale": uniform(scale), "down": down, "up": up, "antialias": antialias}


def _compression(saved: Saved) -> Arguments:
    saved.only("compression_type", "jpeg", 0)
    saved.note("Albumentations hands RGB to the encoder as BGR, so its colour artefacts differ a little")
    quality = saved.span("quality_range", (saved.number("quality_lower", 99), saved.number("quality_upper", 100)))
    return {"op": "jpeg_artifacts", "quality": uniform((max(quality[0], 1), max(quality[1], 1)))}


CONVERTERS: dict[str, Converter] = {
    "Blur": lambda saved: {"op": "box_blur", "radius": window_radius(saved)},
    "Defocus": _defocus,
    "Downscale": _downscale,
    "Emboss": _emboss,
    "GaussianBlur": _gaussian_blur,
    "ImageCompression": _compression,
    "JpegCompression": _compression,
    "MedianBlur": lambda saved: {"op": "median_blur", "radius": window_radius(saved)},
    "MotionBlur": _motion_blur,
    "Sharpen": _sharpen,
    "UnsharpMask": _unsharp_mask,
}
