"""The values and arguments that several converters write."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from augcfg._importer.saved import Arguments, Saved, Span, is_number

Converter: TypeAlias = Callable[[Saved], Arguments | list[Arguments]]
"""Converts a transform into one step without its `p`, or into several that run in order."""

# Keyed by OpenCV's BORDER_* and INTER_* constants.
POLICIES = {0: "pad", 1: "edge", 2: "reflect", 3: "wrap", 4: "reflect_101"}
_FILTERS = dict(enumerate(("nearest", "linear", "cubic", "area", "lanczos", "linear", "nearest_exact")))


def uniform(span: Span, gain: float = 1, offset: float = 0) -> Any:
    low, high = (end * gain + offset for end in span)
    return low if low == high else {"uniform": [low, high]}


def in_255ths(span: Span) -> Any:
    low, high = (float(f"{end / 255:.6g}") for end in span)
    return uniform((low, high))


def choice(options: Sequence[Any], weights: Sequence[float] = ()) -> Any:
    if len(options) == 1:
        return options[0]
    return {"choice": list(options)} | ({"weights": list(weights)} if len(set(weights)) > 1 else {})


def per_element(values: list[Any]) -> Any:
    """For an argument that is drawn separately for each element: one value if all are equal, or else the list."""
    return values[0] if all(value == values[0] for value in values) else values


def height_and_width(saved: Saved) -> list[float]:
    if saved.has("size"):
        return list(saved.pair("size", (1, 1)))
    return [saved.number("height"), saved.number("width")]


def resize_filter(saved: Saved, names: str = "interpolation", default: int = 1) -> tuple[str, bool]:
    """The interpolation closest to a `cv2.resize` flag, and whether to antialias."""
    name = saved.option(names, default, _FILTERS)
    if name == "nearest":
        saved.note("nearest takes the pixel under each centre; OpenCV's lies up to a pixel nearer the top left")
    elif name == "area":
        saved.note("OpenCV's area filter is approximated by an antialiased linear one")
    return _own_filter(saved, name), name == "area"


def resizing(saved: Saved) -> Arguments:
    _mask_filter(saved)
    interpolation, antialias = resize_filter(saved)
    if saved.option("area_for_downscale", "", {"": False, "image": True, "image_mask": True}):
        saved.note("area_for_downscale is approximated by antialiasing, and masks take the nearest pixel")
        antialias = True
    return {"interpolation": interpolation, "antialias": antialias}


def warping(saved: Saved, border_name: str = "border_mode") -> Arguments:
    _mask_filter(saved)
    interpolation = _own_filter(saved, saved.option("interpolation", 1, _FILTERS))
    return {"interpolation": interpolation} | border(saved, border_name)


def _own_filter(saved: Saved, name: str) -> str:
    if name == "lanczos":
        saved.note("the Lanczos filter is approximated by the cubic one")
    return {"area": "linear", "lanczos": "cubic", "nearest_exact": "nearest"}.get(name, name)


def _mask_filter(saved: Saved) -> None:
    if not saved.option("mask_interpolation", 0, _FILTERS).startswith("nearest"):
        saved.note("mask_interpolation: masks take the nearest pixel; declare a smooth one with `kind: heatmap`")


def border(saved: Saved, names: str = "border_mode") -> Arguments:
    policy = saved.option(names, 0, POLICIES)
    fill = saved.numbers("fill value cval pad_val", 0)
    label = mask_fill(saved, "fill_mask mask_value cval_mask mask_pad_val")
    if policy != "pad":
        return {"out_of_bounds_policy": policy}
    if fill and is_number(fill) and not saved.has("fill"):
        saved.note("one fill value fills every channel; some 1.x releases filled only the first")
    return {"out_of_bounds_policy": policy, "fill_values": fill, "mask_fill": label or None}


def fills(saved: Saved) -> Arguments:
    """For a transform that only pads with constants, and so has no border mode."""
    return {"fill_values": saved.numbers("fill", 0), "mask_fill": mask_fill(saved, "fill_mask") or None}


def mask_fill(saved: Saved, names: str) -> Any:
    label = saved.numbers(names)
    if isinstance(label, list):
        if len(set(label)) > 1:
            saved.refuse(names, "has no counterpart in augcfg; a mask's channels share one fill")
        return label[0]
    return label
