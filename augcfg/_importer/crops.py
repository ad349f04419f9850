"""Converters for crops that pad or follow boxes, and for holes on objects."""

from typing import Any

from augcfg._importer.noise import filling
from augcfg._importer.saved import Arguments, Saved, from_low, is_number, is_pair
from augcfg._importer.values import POLICIES, Converter, choice, height_and_width, resizing, uniform
from augcfg._model.hints import short_repr

_LABELS = "a list of integers or plain names"


def _crop_and_pad(saved: Saved) -> Arguments:
    if saved.has("px") == saved.has("percent"):
        saved.refuse("", "needs either px or percent")
    name, shared = "px" if saved.has("px") else "percent", not saved.flag("sample_independently", True)
    given = saved.checked(name, 0, _is_amounts, "a number, a range, or four of those")
    if isinstance(given, list) and len(given) == 4:
        top, right, bottom, left = (_amount(saved, name, side) for side in given)
        amounts, shared = [left, top, right, bottom], False
    else:
        amounts = _amount(saved, name, given)
    step = {"op": "crop_and_pad", "padding" if name == "px" else "rel_padding": amounts}
    step |= {"same_on_all_sides": shared and isinstance(amounts, dict)}
    if saved.flag("keep_size", True):
        step |= {"keep_size": True} | resizing(saved)
    saved.skip("interpolation mask_interpolation")
    return step | _drawn_border(saved)


def _is_amounts(value: Any) -> bool:
    sides = value if type(value) is list and len(value) == 4 else [value]
    return all(is_number(side) or is_pair(side) for side in sides)


def _amount(saved: Saved, name: str, given: Any) -> Any:
    if is_number(given):
        return given
    low, high = sorted(given)
    return uniform((low, max(high - 1, low) if name == "px" else high))  # A range of pixels leaves out its end.


def _drawn_border(saved: Saved) -> Arguments:
    """Unlike other transforms, this takes two fills as a range, and more as options. One value serves all channels."""
    policy = saved.option("border_mode pad_mode", 0, POLICIES)
    fill, label = saved.numbers("fill pad_cval", 0), saved.numbers("fill_mask pad_cval_mask", 0)
    if policy != "pad":
        return {"out_of_bounds_policy": policy}
    if isinstance(fill, list) and len(set(fill)) > 1 and len(fill) > 2:
        saved.note("as in Albumentations, one of the fills is drawn for all channels; for a colour, list them plainly")
    return {"fill_values": [_drawn(fill)] if isinstance(fill, list) else fill, "mask_fill": _drawn(label) or None}


def _drawn(given: Any) -> Any:
    if not isinstance(given, list):
        return given
    return uniform((min(given), max(given))) if len(given) == 2 else choice(given)


def _near_box(saved: Saved) -> Arguments:
    key = saved.checked("cropping_bbox_key cropping_box_key", "cropping_bbox", _is_name, "a name")
    saved.note(f"pass {key} in the call's args, as `args={{{short_repr(key)}: box}}`")
    y, x = saved.pair("max_part_shift", (0, 0.3), from_low(0))
    return {"op": "near_box_crop", "box": {"arg": key}, "max_shift": [x, y]}


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and value.isidentifier() and len(value) <= 100


def _at_least_one_box(saved: Saved) -> Arguments:
    saved.note("the window may lie a pixel further right or down, and never shaves the part of the box that it keeps")
    return {"op": "box_aware_crop", "size": height_and_width(saved), "erosion_rate": saved.number("erosion_factor", 0)}


def _constrained_dropout(saved: Saved) -> Arguments | list[Arguments]:
    in_mask, of_boxes = (saved.checked(name, None, _is_labels, _LABELS) for name in ("mask_indices", "bbox_labels"))
    step = {
        "op": "constrained_dropout",
        "objects": "mask" if in_mask else "boxes",
        "labels": in_mask or of_boxes,
        "labels_from": None if in_mask else saved.pipeline.label_field,
        "holes": uniform(saved.span("num_holes_range", (1, 1))),
        "rel_height": list(saved.span("hole_height_range", (0.1, 0.1))),
        "rel_width": list(saved.span("hole_width_range", (0.1, 0.1))),
    } | filling(saved)
    if not step["labels"]:
        saved.note("with neither mask_indices nor bbox_labels it makes no holes, so it is left out")
        return []
    if in_mask and of_boxes:
        saved.note("the holes follow the mask; a call with no mask gets none, where Albumentations took the boxes")
    return step


def _is_labels(value: Any) -> bool:
    return type(value) is list and all(is_number(v) or (type(v) is str and v.isprintable()) for v in value)


CONVERTERS: dict[str, Converter] = {
    "AtLeastOneBBoxRandomCrop": _at_least_one_box,
    "ConstrainedCoarseDropout": _constrained_dropout,
    "CropAndPad": _crop_and_pad,
    "RandomCropNearBBox": _near_box,
}
