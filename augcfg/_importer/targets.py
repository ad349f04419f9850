"""Converts a Compose's box and keypoint parameters and its additional targets."""

from typing import Any

from augcfg._importer.saved import Arguments, Saved
from augcfg._importer.steps import tidy
from augcfg._model.hints import short_repr
from augcfg._targets.kinds import BUILT_IN, REDECLARABLE, is_reserved

_FORMATS = {"pascal_voc": "pascal_voc", "coco": "coco", "yolo": "yolo", "albumentations": "xyxy_normalized"}
_KINDS = {"image": "image", "mask": "mask", "bboxes": "boxes", "keypoints": "keypoints"}
_KINDS |= {"volume": "image", "mask3d": "mask"}


def declare_volume(saved: Saved) -> None:
    """Keeps Albumentations' name for a volume's mask."""
    saved.pipeline.has_volume = True
    _declare(saved, "mask3d", {"kind": "mask"})


def read_targets(saved: Saved) -> None:
    """Adds a Compose's targets to the config. A nested Compose may repeat them, but not change them."""
    own_notes, saved.notes = saved.notes, saved.pipeline.notes.setdefault("targets", [])
    for name, key, convert in ("boxes", "bbox_params", _boxes), ("keypoints", "keypoint_params", _keypoints):
        if saved.has(key):
            with saved.inner(key) as parameters:
                _declare(saved, name, tidy(convert(parameters)))
                if name == "boxes":
                    _label_fields(parameters)
                else:
                    _keypoint_label_fields(parameters)
    given: Arguments = saved.checked("additional_targets", {}, lambda v: type(v) is dict, "a mapping of name to kind")
    for name, kind in given.items():
        if not isinstance(kind, str) or kind not in _KINDS:
            saved.refuse(
                "", f"the additional target {short_repr(name)} is {short_repr(kind)}, not one of {', '.join(_KINDS)}"
            )
        elif not _is_name(name):
            saved.refuse("", f"the additional target {short_repr(name)} needs a name of up to 100 printable characters")
        elif name not in (_KINDS[kind], "volume"):
            like = saved.pipeline.keys.get("targets", {}).get(_KINDS[kind], {})
            _declare(saved, name, {"kind": _KINDS[kind]} | like)
    saved.notes = own_notes


def _is_name(name: Any) -> bool:
    return isinstance(name, str) and name.isprintable() and len(name) <= 100


def _can_label(name: Any) -> bool:
    """Whether a target of the kind `labels` may have this name."""
    if not (name and _is_name(name)) or is_reserved(name):
        return False
    return name not in BUILT_IN or name in ("labels", *REDECLARABLE)


def _field_names(saved: Saved) -> list[Any]:
    names = saved.raw("label_fields") or []
    return names if isinstance(names, list) else [names]


def _label_fields(saved: Saved) -> None:
    """Each keeps its name if it can, as a target whose rows go with the boxes'."""
    names = _field_names(saved)
    if names and _can_label(names[0]):
        saved.pipeline.label_field = names[0]
    for name in names:
        if not _can_label(name):
            saved.note(f"no target can be named {short_repr(name)}, so pass that label field as labels=")
        elif name != "labels":
            _declare(saved, name, {"kind": "labels"})


def _keypoint_label_fields(saved: Saved) -> None:
    """Labels have a row for each box, so the keypoints' can be passed only if there are no boxes."""
    for name in _field_names(saved):
        if "boxes" in saved.pipeline.keys["targets"] or not _can_label(name):
            saved.note(f"keypoints keep their order, so leave their labels {short_repr(name)} out of the call")
        elif name != "labels":
            _declare(saved, name, {"kind": "labels"})


def _declare(saved: Saved, name: str, options: Arguments) -> None:
    if saved.pipeline.keys.setdefault("targets", {}).setdefault(name, options) != options:
        saved.refuse("", f"sets up {short_repr(name)} differently from another Compose, but a config has one `targets`")


def _boxes(saved: Saved) -> Arguments:
    saved.skip("check_each_transform clip")
    if saved.flag("filter_invalid_bboxes", False):
        saved.note("filter_invalid_bboxes: a box with no area is dropped, but one that is inside out is an error")
    sides = [saved.number(name, 0) for name in ("min_width", "min_height")]
    saved.note("pass bboxes as boxes=, in four columns, and any further columns as labels=, with one row for each box")
    saved.note("masks= needs a mask for each box, and loses those whose boxes are dropped")
    limits: Arguments = {name: limit for name in ("min_area", "min_visibility") if (limit := saved.number(name, 0))}
    limits |= {"min_size": sides} if any(sides) else {}
    limits |= {"max_ratio": saved.number("max_accept_ratio")} if saved.has("max_accept_ratio") else {}
    if limits:
        saved.note("a box's size, shape and visibility are judged once, after the last step")
    return {"format": saved.option("format", "pascal_voc", _FORMATS)} | limits


def _keypoints(saved: Saved) -> Arguments:
    saved.skip("angle_in_degrees check_each_transform")
    saved.option("format", "xy", {"xy": None, "xyz": None})
    if saved.flag("remove_invisible", True):
        saved.note('remove_invisible: keypoints are never removed; out["keypoints_visible"] says which are in view')
    return {"coordinates": "index"}
