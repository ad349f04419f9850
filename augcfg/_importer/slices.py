"""2-D transforms in a pipeline for volumes. Albumentations runs them on each slice, where many steps use the depth."""

from collections.abc import Callable
from typing import Any

from augcfg._config.tree import Node
from augcfg._importer.saved import Arguments, Pipeline, Saved
from augcfg._importer.steps import step_of
from augcfg._importer.values import choice

_BY_SLICE = """
brightness_contrast channel_dropout channel_shift channel_shuffle chromatic_aberration color_jitter color_temperature
convert_color coord_transform crop crop_and_pad defocus emboss flip fog from_float gamma generalized_blur gravel
grayscale grid_dropout grid_shuffle hsv_shift illumination invert lens_distortion mesh_distortion morphology motion_blur
near_box_crop normalize perspective posterize rain random_crop ringing rotate90 shadow sharpen slice snow_cover solarize
spatter stain_jitter sun_flare to_float tone_curve transpose zoom_blur
"""
"""The operators that treat each slice of a volume as they do an image."""
_MEASURED = "auto_contrast clahe equalize pca_color percentile_window plasma z_score"
_NOISE = "additive_noise gaussian_noise iso_noise multiplicative_noise pixel_dropout salt_and_pepper shot_noise snow"


def on_slices(saved: Saved, step: Arguments) -> Arguments:
    """The step with its depth left alone. One that cannot be so is refused."""
    op = step["op"]
    if "steps" in step:
        return step | {"steps": [on_slices(saved, each) for each in step["steps"]]}
    by_mean = step.get("brightness_by") == "mean" or (op == "color_jitter" and step["contrast_factor"] != 1)
    if by_mean or op in _MEASURED.split():
        saved.note("what it measures, it measures in the whole volume and not in each slice")
    elif op in _NOISE.split():
        if step.get("per_pixel", True):
            saved.note("each slice gets noise of its own")
    elif op in _FLATTENERS and (flat := _FLATTENERS[op](saved, step)) is not None:
        return step | flat
    elif op not in _BY_SLICE.split():
        saved.refuse(
            "",
            f"works on each slice, but augcfg's {op} with these arguments does not on a volume; take it out and add a "
            "3-D step by hand, or move it to a pipeline with no 3-D transform, whose call takes the volume as video=",
        )
    return step


def uses_depth(saved: Saved, step: Arguments) -> bool:
    """Whether a pipeline for volumes would have changed the step, said how it differs, or refused it."""
    trial = Saved(saved.title, Node({}, saved.place), Pipeline())
    return step_of(on_slices(trial, step)) != step_of(step) or bool(trial.notes or trial.pipeline.problems)


def _both(value: Any) -> Any:
    """An argument that is drawn for each axis apart, for two axes only."""
    return value if value is None or isinstance(value, list) else [value, value]


def _affine(saved: Saved, step: Arguments) -> Arguments | None:
    if isinstance(step.get("scale"), dict):  # One draw serves all the axes, or none.
        return None
    neutral = {"scale": 1, "translate": 0, "offset": 0}
    return {name: [*_both(step[name]), z] for name, z in neutral.items() if step.get(name) not in (None, z)}


def _gaussian_blur(saved: Saved, step: Arguments) -> Arguments:
    sigma, window = step["sigma"], step["window_size"]
    if isinstance(sigma, dict):
        saved.note("sigma is drawn for the height and the width apart")
    if isinstance(window, dict):
        window = window | {"choice": [[0, *pair] for pair in window["choice"]]}
    elif window:
        window = [0, window, window]
    return {"sigma": sigma and [0, sigma, sigma], "window_size": window}


def _window(saved: Saved, step: Arguments) -> Arguments | None:
    low, high = map(int, step["radius"]["uniform"] if isinstance(step["radius"], dict) else [step["radius"]] * 2)
    return {"radius": choice([[0, radius, radius] for radius in range(low, high + 1)])} if high - low < 256 else None


_FLATTENERS: dict[str, Callable[[Saved, Arguments], Arguments | None]] = {
    "affine": _affine,
    "box_blur": _window,
    "erase": lambda saved, step: {name: _both(step.get(name)) for name in ("size", "rel_size")},
    "gaussian_blur": _gaussian_blur,
    "median_blur": _window,
    "pad": lambda saved, step: {"padding": _both(step.get("padding"))},
    "resize": lambda saved, step: {} if "size" in step else None,
}
