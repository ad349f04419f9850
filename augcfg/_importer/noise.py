"""Converters of noise and dropout."""

import math
from functools import partial
from typing import Any

from augcfg._importer.saved import Arguments, Saved, Span, from_low
from augcfg._importer.values import Converter, mask_fill, per_element, uniform

_FILL, _MASK_FILL = "fill fill_value", "fill_mask mask_fill_value"
_WHOLE_EXTENT = 1_000_000  # Larger than any image; holes are clipped to it.


def _gauss_noise(saved: Saved) -> Arguments:
    if saved.number("noise_scale_factor", 1) != 1:
        saved.refuse("noise_scale_factor", "has no counterpart in augcfg, whose noise is drawn for every pixel; use 1")
    if saved.has("var_limit"):
        std = _std_from_variance(saved, saved.span("var_limit", (10, 50), from_low(0)))
        strengths = {"std": std, "mean": saved.number("mean", 0), "units": "value"}
    else:
        std, mean = saved.span("std_range", (0.2, 0.44)), saved.span("mean_range", (0, 0))
        strengths = {"std": uniform(std), "mean": uniform(mean)}
    return {"op": "gaussian_noise"} | strengths | {"per_channel": saved.flag("per_channel", True)}


def _std_from_variance(saved: Saved, variances: Span) -> Any:
    """A uniform draw of the std, with the mean and spread that the root of a uniformly drawn variance has."""
    if variances[0] < 0:
        saved.refuse("var_limit", "cannot be negative")
    low, high = (math.sqrt(abs(end)) for end in variances)
    if low == high:
        return float(f"{low:.6g}")
    saved.note("var_limit: std is drawn uniformly, with the mean and spread that the variance's root had")
    mean = 2 / 3 * (low * low + low * high + high * high) / (low + high)
    reach = math.sqrt(3 * max((low * low + high * high) / 2 - mean * mean, 0))
    return uniform((float(f"{mean - reach:.3g}"), float(f"{mean + reach:.3g}")))


def _salt_and_pepper(saved: Saved) -> Arguments:
    saved.note("`amount` is each pixel's chance, not an exact count")
    prob, salt = saved.span("amount", (0.01, 0.06)), saved.span("salt_vs_pepper", (0.4, 0.6))
    return {"op": "salt_and_pepper", "prob": uniform(prob), "salt_vs_pepper": uniform(salt)}


def _multiplicative_noise(saved: Saved) -> Arguments:
    low, high = saved.span("multiplier", (0.9, 1.1))
    # The 1.4 releases that saved no `per_channel` always drew for each channel.
    per_channel, per_pixel = saved.flag("per_channel", saved.before(1, 4, 24)), saved.flag("elementwise", False)
    return {"op": "multiplicative_noise", "low": low, "high": high, "per_channel": per_channel, "per_pixel": per_pixel}


def filling(saved: Saved) -> Arguments:
    if saved.pipeline.keys.get("targets", {}).keys() & {"boxes", "keypoints"}:
        saved.note("boxes and keypoints under a hole are kept")
    label = {"mask_fill": mask_fill(saved, _MASK_FILL)}
    if isinstance(saved.raw(_FILL), str):
        return {"fill": saved.option(_FILL, "random", {"random": "uniform", "random_uniform": "color"})} | label
    return {"fill_values": saved.numbers(_FILL, 0)} | label


def _old_span(saved: Saved, name: str, default: Span) -> Span:
    """The range that older releases saved as `min_NAME` and `max_NAME`."""
    if not saved.has(f"max_{name}"):
        return default
    most = saved.number(f"max_{name}")
    return saved.number(f"min_{name}", most), most


def _coarse_dropout(saved: Saved) -> Arguments:
    holes = saved.span("num_holes_range", _old_span(saved, "holes", (1, 2)))
    spans = [saved.span(f"hole_{side}_range", _old_span(saved, side, (0.1, 0.2))) for side in ("height", "width")]
    if spans[0][1] < 1 or (saved.before(2) and isinstance(spans[0][0], float)):
        size = {"rel_size": per_element(list(map(uniform, spans)))}
    else:
        size = {"size": per_element([uniform((int(low), int(high))) for low, high in spans])}
    return {"op": "erase", "holes": uniform(holes)} | size | filling(saved)


def _cutout(saved: Saved) -> Arguments:
    saved.note("holes lie wholly inside the image, where Cutout's could overhang its right and bottom edges")
    size = [saved.number("max_h_size", 8), saved.number("max_w_size", 8)]
    return {"op": "erase", "holes": saved.number("num_holes", 8), "size": size} | filling(saved)


def _erasing(saved: Saved) -> Arguments:
    saved.note("the hole follows torchvision's distribution, so on average it is squarer and may be larger")
    ratio = sorted(float(f"{1 / max(end, 1e-6):.4g}") for end in saved.span("ratio", (0.3, 3.3)))
    return {"op": "erase", "scale": list(saved.span("scale", (0.02, 0.33))), "ratio": ratio} | filling(saved)


def _stripes(saved: Saved, axis: str, count: Span, length: Span) -> Arguments:
    size = [_WHOLE_EXTENT, uniform(length)] if axis == "x" else [uniform(length), _WHOLE_EXTENT]
    return {"op": "erase", "holes": uniform(count), "size": size} | filling(saved)


def _xy_masking(saved: Saved) -> list[Arguments]:
    names = [(axis, f"num_masks_{axis}", f"mask_{axis}_length") for axis in "xy"]
    steps = [_stripes(saved, axis, saved.span(n, (0, 0)), saved.span(length, (0, 0))) for axis, n, length in names]
    return [step for step in steps if step["holes"]]


def _spectrogram_masking(axis: str, name: str, default: int, saved: Saved) -> list[Arguments]:
    longest = saved.number(name, default)
    return _xy_masking(saved) if saved.has("num_masks_x") else [_stripes(saved, axis, (0, 1), (0, longest))]


def _grid_dropout(saved: Saved) -> Arguments:
    saved.note("cells that do not divide the image evenly are laid out a little differently")
    step: Arguments = {"op": "grid_dropout", "ratio": saved.number("ratio", 0.5)}
    old_sizes = saved.number("unit_size_min", 0), saved.number("unit_size_max", 0)
    columns, rows = saved.number("holes_number_x", 0), saved.number("holes_number_y", 0)
    if saved.has("holes_number_xy"):
        saved.skip("unit_size_range")
        step["cells"] = list(saved.pair("holes_number_xy", (1, 1))[:: -1 if saved.before(1, 4, 18) else 1])
    elif saved.has("unit_size_range"):
        low, end = saved.span("unit_size_range", (2, 3))
        step["cell_size"] = uniform((low, max(end - 1, low)))
    elif all(old_sizes):
        step["cell_size"] = uniform((old_sizes[0], old_sizes[1] + 1))
    elif columns or rows:
        step["cells"] = [rows or columns, columns or 10]
    offset = saved.pair("shift_xy", (saved.number("shift_x", 0), saved.number("shift_y", 0)))
    if not saved.flag("random_offset", True):
        step["offset"] = list(offset)
    elif saved.before(1, 4, 18):
        saved.note("each hole has a random offset of its own, where this release drew one for all")
    return step | filling(saved)


def _pixel_dropout(saved: Saved) -> Arguments:
    fill = saved.numbers("drop_value", 0)
    if "drop_value" in saved.entries and not saved.has("drop_value"):
        saved.note("the random colour is for 8-bit images; for floats, draw fill_values from 0 to 1")
        fill = uniform((0, 255))
    label = mask_fill(saved, "mask_drop_value")
    if label is not None:
        saved.note("a mask loses the same pixels as the image")
    return {
        "op": "pixel_dropout",
        "prob": saved.number("dropout_prob", 0.01),
        "per_channel": saved.flag("per_channel", False),
        "fill_values": fill,
        "mask_fill": label,
    }


CONVERTERS: dict[str, Converter] = {
    "ChannelDropout": lambda saved: {
        "op": "channel_dropout",
        "count": uniform(saved.span("channel_drop_range", (1, 1))),
        "fill_values": saved.numbers(_FILL, 0),
    },
    "CoarseDropout": _coarse_dropout,
    "Cutout": _cutout,
    "Erasing": _erasing,
    "FrequencyMasking": partial(_spectrogram_masking, "y", "freq_mask_param", 30),
    "GaussNoise": _gauss_noise,
    "GridDropout": _grid_dropout,
    "MultiplicativeNoise": _multiplicative_noise,
    "PixelDropout": _pixel_dropout,
    "SaltAndPepper": _salt_and_pepper,
    "ShotNoise": lambda saved: {"op": "shot_noise", "scale": uniform(saved.span("scale_range", (0.1, 0.3)))},
    "TimeMasking": partial(_spectrogram_masking, "x", "time_mask_param", 40),
    "XYMasking": _xy_masking,
}
