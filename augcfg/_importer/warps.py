"""Converters of affine and perspective warps, and of distortions."""

import math
from collections.abc import Callable
from itertools import product

from augcfg._importer.saved import Arguments, Saved, Span, from_low, same, symmetric
from augcfg._importer.values import Converter, per_element, uniform, warping

_ASSUMED_SIDE = 512


def _on_axes(saved: Saved, name: str, neutral: float, single: Callable[[float], Span] = same) -> list[Span]:
    """The ranges of `x` and of `y`."""
    if not isinstance(saved.raw(name), dict):
        return [saved.span(name, same(neutral), single)] * 2
    with saved.inner(name) as axes:
        return [axes.span(axis, same(neutral), single) for axis in "xy"]


def _rotating(saved: Saved, border_names: str = "border_mode") -> Arguments:
    if saved.option("rotate_method", "largest_box", {"largest_box": False, "ellipse": True}):
        saved.note("rotate_method: a turned box is enclosed whole, which is looser than enclosing its ellipse")
    return warping(saved, border_names)


def _shifts(saved: Saved, spans: list[Span]) -> Arguments:
    if any(map(any, spans)) and not saved.before(1, 4, 22):
        saved.note("the shift is not cut to whole pixels")
    return {"translate": per_element(list(map(uniform, spans)))}


def _scale(spans: list[Span] | tuple[Span, ...], keep_ratio: bool) -> Arguments:
    x, y = uniform(spans[0]), uniform(spans[-1])
    return {"scale": x if keep_ratio or (x == y and not isinstance(x, dict)) else [x, y]}


def _rotate(saved: Saved) -> Arguments:
    step = {"op": "affine", "angle": uniform(saved.limit("limit", 90))} | _rotating(saved)
    if saved.flag("crop_border", False):
        saved.note("crop_border: the result may be a pixel or two smaller, and shows none of the border")
        step["fit"] = "inside"
    return step


def _safe_rotate(saved: Saved) -> Arguments:
    saved.skip("balanced_scale fit_output keep_ratio rotate scale shear translate_percent translate_px")
    saved.note("the turned image is fitted exactly, which may differ by a pixel")
    return _rotate(saved) | {"fit": "picture"}


def _shift_scale_rotate(saved: Saved) -> Arguments:
    both = saved.limit("shift_limit", 0.0625)
    shifts = [saved.span(f"shift_limit_{axis}", both, symmetric) for axis in "xy"]
    low, high = saved.limit("scale_limit", 0.1)
    angle = uniform(saved.limit("rotate_limit", 45))
    scale = _scale([(1 + low, 1 + high)], keep_ratio=saved.before(1, 4, 4))
    return {"op": "affine", "angle": angle} | scale | _shifts(saved, shifts) | _rotating(saved)


def _affine(saved: Saved) -> Arguments:
    keep_ratio, scales = saved.flag("keep_ratio", False), _on_axes(saved, "scale", 1)
    rest = _shear(saved) | _shifts(saved, _on_axes(saved, "translate_percent", 0))
    if any(map(any, pixels := _on_axes(saved, "translate_px", 0))):
        if any(low < high for low, high in pixels):
            saved.note("translate_px is drawn between whole pixels too")
        rest |= {"translate": None, "offset": per_element(list(map(uniform, pixels)))}
    if saved.flag("fit_output", False):
        saved.note("fit_output: the canvas may differ in size by a pixel or two")
        rest |= {"translate": None, "offset": None, "fit": "canvas"}
    rest |= _rotating(saved, "border_mode mode")
    head = {"op": "affine", "angle": uniform(saved.span("rotate", (0, 0)))}
    if not saved.flag("balanced_scale", False):
        return head | _scale(scales, keep_ratio) | rest
    halves = map(_either_side_of_one, scales[: 1 if keep_ratio else 2])
    steps = [head | _scale(spans, keep_ratio) | rest for spans in product(*halves)]
    return {"op": "one_of", "steps": steps} if len(steps) > 1 else steps[0]


def _either_side_of_one(span: Span) -> list[Span]:
    """The parts of a range below and above 1, which `balanced_scale` picks between evenly."""
    halves: list[Span] = [(span[0], 1), (1, span[1])]
    return [(low, high) for low, high in halves if low < high] or [same(1)]


def _shear(saved: Saved) -> Arguments:
    x, y = _on_axes(saved, "shear", 0)
    if not any(x + y):
        return {}
    if saved.before(1, 4, 19):
        saved.note("shear is approximate, as this release took its formula from whichever scikit-image was installed")
        return {"shear": per_element([uniform(x), uniform((-y[1], -y[0]))])}
    return {"shear": per_element([uniform((-high, -low)) for low, high in (x, y)]), "shear_last": True}


def _perspective(saved: Saved) -> Arguments:
    saved.note("the corners lie half a pixel further out")
    mode = "stretch" if saved.before(1, 4, 19) else "stretch_and_crop"
    return {
        "op": "perspective",
        "scale": uniform(saved.span("scale", (0.05, 0.1), from_low(0))),
        "mode": "fit" if saved.flag("fit_output", False) else mode,
        "keep_size": saved.flag("keep_size", True),
    } | warping(saved, "border_mode pad_mode")


def _distortion_edges(saved: Saved) -> Arguments:
    saved.skip("keypoint_remapping_method")  # Both methods only estimate what augcfg computes exactly.
    return warping(saved)


def _elastic(saved: Saved) -> list[Arguments]:
    saved.note("the field has the same strength and smoothness, but is a spline and is no stronger near the edges")
    alpha, sigma, edges = saved.number("alpha", 1), saved.number("sigma", 50), _distortion_edges(saved)
    usual = "uniform" if saved.before(1, 4, 21) else "gaussian"
    noise = saved.option("noise_distribution", usual, {"gaussian": "gaussian", "uniform": "uniform"})
    if noise == "gaussian" and saved.before(2, 0, 3):
        # The normal noise was not yet divided by its largest value, and one release doubled it.
        noise, alpha = "uniform", round(alpha * math.sqrt(3) * (2 if saved.before(1, 4, 22) else 1), 3)
    means_its_opposite = saved.before(2, 0, 6) and not saved.before(1, 4, 17)
    if saved.flag("approximate", False) != means_its_opposite and sigma >= 0.5:
        saved.note("a Gaussian of equal strength stands for the 17-pixel window, whose field was rougher")
        weights = [math.exp(-0.5 * (x / sigma) ** 2) for x in range(-8, 9)]
        sigma = round(sum(weights) ** 2 / sum(w * w for w in weights) / (2 * math.sqrt(math.pi)), 2)
    field = {"alpha": alpha, "sigma": sigma, "noise": noise, "same_on_all_axes": saved.flag("same_dxdy", False)}
    return [*(step | edges for step in _alpha_affine(saved)), {"op": "elastic"} | field | edges]


def _alpha_affine(saved: Saved) -> list[Arguments]:
    """The affine warp that came first until 1.4.10. It moved three points, two thirds of the shorter side apart."""
    reach = abs(saved.number("alpha_affine", 0))
    if not reach:
        return []
    saved.note(f"alpha_affine is approximated for a shorter side of {_ASSUMED_SIDE}; smaller images were skewed more")
    skew = round(min(reach * math.sqrt(2) / (_ASSUMED_SIDE * 2 / 3), 0.9), 3)
    shear, offset = round(math.degrees(math.atan(skew)), 1), round(reach / math.sqrt(2), 1)
    moves = {"shear": uniform(symmetric(shear)), "offset": uniform(symmetric(offset))}
    return [{"op": "affine"} | _scale([(1 - skew, 1 + skew)], keep_ratio=False) | moves]


def _grid_distortion(saved: Saved) -> Arguments:
    saved.note("the warp differs by a pixel or so, and when normalized leaves no fill along the right and bottom edges")
    return {
        "op": "grid_distortion",
        "cells": saved.number("num_steps", 5),
        "distortion": uniform(saved.limit("distort_limit", 0.3)),
        "normalized": saved.flag("normalized", not saved.before(1, 4)),
    } | _distortion_edges(saved)


def _optical_distortion(saved: Saved) -> Arguments:
    saved.note("the lens is centred exactly, which differs by half a pixel")
    if max(map(abs, saved.limit("shift_limit", 0))) > 0.5:  # It was rounded to whole pixels.
        saved.refuse("shift_limit", "is in pixels; set it to 0, and give the imported step a `center` in fractions")
    return {
        "op": "lens_distortion",
        "strength": uniform(saved.limit("distort_limit", 0.05)),
        "model": saved.option("mode", "camera", {"camera": "camera", "fisheye": "fisheye"}),
    } | _distortion_edges(saved)


CONVERTERS: dict[str, Converter] = {
    "Affine": _affine,
    "ElasticTransform": _elastic,
    "GridDistortion": _grid_distortion,
    "OpticalDistortion": _optical_distortion,
    "Perspective": _perspective,
    "Rotate": _rotate,
    "SafeRotate": _safe_rotate,
    "ShiftScaleRotate": _shift_scale_rotate,
}
