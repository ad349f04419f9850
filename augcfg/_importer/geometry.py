"""Converters of the transforms that flip, crop, pad or resize."""

from functools import partial
from typing import Any

from augcfg._importer.saved import Arguments, Saved, is_number
from augcfg._importer.values import Converter, border, choice, height_and_width, resizing, uniform

_POSITIONS = {name: name for name in ("center", "top_left", "top_right", "bottom_left", "bottom_right", "random")}
_MOST_SIZES = 9
_ANY_LENGTH = 1_000_000_000
_FLIPS = {"op": "flip"}, {"op": "flip", "axis": "vertical"}, {"op": "rotate90", "k": 2}
_ANY_TURN = {"op": "rotate90", "k": {"uniform": [0, 3]}}


def _max_size(side: str, saved: Saved) -> Arguments:
    lengths = saved.numbers("max_size", 1024)
    size = {side: choice(lengths) if isinstance(lengths, list) else lengths}
    if sides := saved.checked("max_size_hw", None, _is_sides, "a height and a width, of which one may be null"):
        if sides[0] == sides[1]:
            size = {side: sides[0]}
        elif side == "longer" or None in sides:
            size = {"within": [_ANY_LENGTH if length is None else length for length in sides]}
        else:  # The least size that covers both.
            size = {"longer": 1, "min_size": sides}
    return {"op": "resize"} | size | {"rounding": "half_even"} | resizing(saved)


def _is_sides(value: Any) -> bool:
    return type(value) is list and len(value) == 2 and any(value) and all(v is None or is_number(v) for v in value)


def _random_scale(saved: Saved) -> Arguments:
    scale = uniform(saved.limit("scale_limit", 0.1), offset=1)
    return {"op": "resize", "scale": scale, "rounding": "truncate"} | resizing(saved)


def _padded(saved: Saved, size: list[float], crop: Arguments) -> list[Arguments]:
    """The crop, after padding to `size` if `pad_if_needed` is set."""
    pad = {"op": "pad", "size": size, "position": saved.option("pad_position", "center", _POSITIONS)} | border(saved)
    return [pad, crop] if saved.flag("pad_if_needed", False) else [crop]


def _random_crop(saved: Saved) -> list[Arguments]:
    size = height_and_width(saved)
    return _padded(saved, size, {"op": "random_crop", "size": size})


def _center_crop(saved: Saved) -> list[Arguments]:
    size = height_and_width(saved)
    return _padded(saved, size, {"op": "crop", "crop": size, "rounding": "truncate"})


def _crop(saved: Saved) -> list[Arguments]:
    start = [saved.number("y_min", 0), saved.number("x_min", 0)]
    end = [saved.number("y_max", 1024), saved.number("x_max", 1024)]
    return _padded(saved, end, {"op": "slice", "axis_names": "HW", "start": start, "end": end})


def _crop_from_borders(saved: Saved) -> Arguments:
    top, left, bottom, right = (saved.number(f"crop_{side}", 0.1) for side in ("top", "left", "bottom", "right"))
    saved.note("each edge is drawn as a fraction and then rounded, so it may differ by a pixel")
    start, end = [uniform((0, top)), uniform((0, left))], [uniform((1 - bottom, 1)), uniform((1 - right, 1))]
    if top + bottom >= 1 or left + right >= 1:
        saved.refuse("", "the crops from opposite sides must leave something between them")
    return {"op": "slice", "axis_names": "HW", "rel_start": start, "rel_end": end}


def _random_resized_crop(saved: Saved) -> Arguments:
    scale, ratio = saved.span("scale", (0.08, 1)), saved.span("ratio", (3 / 4, 4 / 3))
    window = {"size": height_and_width(saved), "scale": [max(end, 1e-6) for end in scale], "ratio": list(ratio)}
    return {"op": "random_resized_crop"} | window | resizing(saved)


def _random_sized_crop(saved: Saved) -> list[Arguments]:
    if not saved.has("min_max_height"):
        saved.refuse("min_max_height", "is required")
    (low, high), ratio = map(int, saved.span("min_max_height", (1, 1))), saved.number("w2h_ratio", 1)
    count = min(high - low + 1, _MOST_SIZES)
    if count <= high - low:
        saved.note(f"{count} evenly spread sizes stand for every height from {low} to {high}")
    heights = [low + int((i + 0.5) * (high - low + 1) / count) for i in range(count)]
    size = choice([[height, int(height * ratio)] for height in heights])
    return [
        {"op": "random_crop", "size": size, "out_of_bounds_policy": "trim_to_shape"},
        {"op": "resize", "size": height_and_width(saved)} | resizing(saved),
    ]


def _box_safe_crop(saved: Saved, resize: bool = False) -> Arguments:
    saved.note("the window is rounded outwards, so it may be a pixel larger and never shaves a box")
    crop = {"op": "box_safe_crop", "erosion_rate": saved.number("erosion_rate", 0)}
    return crop | {"size": height_and_width(saved)} | resizing(saved) if resize else crop


def _mask_aware_crop(saved: Saved) -> Arguments:
    step: Arguments = {"op": "mask_aware_crop", "size": height_and_width(saved)}
    for name in "ignore_values", "ignore_channels":
        step[name] = saved.numbers(name, lengths=range(1025))
    return step


def _pad_if_needed(saved: Saved) -> Arguments:
    size = [saved.number(name, 1) for name in ("min_height", "min_width")]
    multiples = [saved.number(name, 1) for name in ("pad_height_divisor", "pad_width_divisor")]
    if size == multiples == [1, 1] and not saved.has("min_height") and not saved.has("pad_height_divisor"):
        size = [1024, 1024]
    if saved.before(1, 4) and not saved.has("position"):
        saved.note("this release did not save `position`, so it is taken to be the centre")
    saved.only("padding", 0)
    amounts = {"size": size if multiples == [1, 1] or size != [1, 1] else None}
    amounts["multiple_of"] = None if multiples == [1, 1] else multiples
    return {"op": "pad"} | amounts | {"position": saved.option("position", "center", _POSITIONS)} | border(saved)


CONVERTERS: dict[str, Converter] = {
    "BBoxSafeRandomCrop": _box_safe_crop,
    "CenterCrop": _center_crop,
    "Crop": _crop,
    "CropNonEmptyMaskIfExists": _mask_aware_crop,
    "D4": lambda saved: [_ANY_TURN, {"op": "flip", "p": 0.5}],
    "Flip": lambda saved: {"op": "one_of", "steps": _FLIPS},
    "HorizontalFlip": lambda saved: _FLIPS[0],
    "LongestMaxSize": partial(_max_size, "longer"),
    "Pad": lambda saved: {"op": "pad", "padding": saved.numbers("padding", 0, range(2, 5, 2))} | border(saved),
    "PadIfNeeded": _pad_if_needed,
    "RandomCrop": _random_crop,
    "RandomCropFromBorders": _crop_from_borders,
    "RandomResizedCrop": _random_resized_crop,
    "RandomRotate90": lambda saved: _ANY_TURN,
    "RandomScale": _random_scale,
    "RandomSizedBBoxSafeCrop": partial(_box_safe_crop, resize=True),
    "RandomSizedCrop": _random_sized_crop,
    "Resize": lambda saved: {"op": "resize", "size": height_and_width(saved)} | resizing(saved),
    "SmallestMaxSize": partial(_max_size, "shorter"),
    "Transpose": lambda saved: {"op": "transpose"},
    "VerticalFlip": lambda saved: _FLIPS[1],
}
CONVERTERS |= {"SquareSymmetry": CONVERTERS["D4"], "TimeReverse": CONVERTERS["HorizontalFlip"]}
