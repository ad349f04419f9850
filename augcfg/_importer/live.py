"""Reads a pipeline that is in memory, as an object or as its dict, into the tree that its saved file would give."""

import inspect
import math
import sys
from collections.abc import Mapping
from enum import Enum
from typing import Any

from augcfg._config.albumentations import is_transform
from augcfg._config.tree import Budget, Node, Place
from augcfg._model.forms import plain
from augcfg._model.hints import short_repr

_MOST_ELEMENTS = 1024
"""A larger array is a picture, such as a mask, which no config holds."""
_UNSAVED = {"Cutout": ("fill_value",), "PadIfNeeded": ("position",), "RandomCropNearBBox": ("cropping_bbox_key",)}
_UNSAVED |= {"Equalize": ("mask",)}
"""The arguments that release 1.3 leaves out of its dict."""


def live_root(pipeline: Any, budget: Budget) -> Node:
    if is_transform(pipeline):
        version = getattr(sys.modules.get("albumentations"), "__version__", None)
        pipeline = {"__version__": version, "transform": pipeline}
    elif not isinstance(pipeline, Mapping):
        raise Place().stop(
            f"from_albumentations takes a Compose, a transform or the dict from `A.to_dict`, not "
            f"{short_repr(pipeline)}; put a list in `A.Compose`, and convert a saved file with `augcfg import FILE`"
        )
    return _node(pipeline, "", 0, budget)


def _node(value: Any, path: str, level: int, budget: Budget, is_step: bool = False) -> Node:
    """`path`, such as `transforms[2]`, stands for a file and line in messages."""
    place = Place(path or None)
    budget.spend(place, nodes=1, level=level)
    if is_transform(value) or (is_step and not isinstance(value, Mapping)):
        value = _arguments(value)
    elif isinstance(shape := getattr(value, "shape", None), tuple) and math.prod(shape) > _MOST_ELEMENTS:
        value = f"an array of shape {tuple(shape)}"
    value = value.value if isinstance(value, Enum) else plain(value)
    if isinstance(value, Mapping):
        entries = {}
        for key, part in value.items():
            if key == "transforms" and isinstance(part, list | tuple):
                paths = (f"{path}.transforms[{position}]".lstrip(".") for position in range(len(part)))
                steps = [_node(step, at, level + 2, budget, True) for step, at in zip(part, paths, strict=True)]
                entries[key] = Node(steps, place)
            else:
                entries[str(key)] = _node(part, path, level + 1, budget)
        return Node(entries, place)
    if isinstance(value, list | tuple | range):
        return Node([_node(part, path, level + 1, budget) for part in value], place)
    return Node(value, place)


def _arguments(transform: Any) -> dict[str, Any]:
    """What `to_dict` gives, with the children left as they are, and with what it would leave out or fail on."""
    kind = type(transform)
    if not is_transform(transform):
        return {"__class_fullname__": f"{getattr(transform, '__name__', kind.__name__)} (not a transform)"}
    title = {"__class_fullname__": f"{kind.__module__}.{kind.__name__}"}
    is_group = any(base.__name__ == "BaseCompose" for base in kind.__mro__)
    children = {"transforms": transform.transforms} if is_group else {}
    if not kind.__module__.startswith("albumentations.") or kind.__name__ == "Lambda":
        return title | children  # A subclass may do anything, so it is refused under its own name.
    if children:
        return _group_arguments(transform) | children
    try:
        saved: dict[str, Any] = transform.to_dict()["transform"]
    except NotImplementedError:  # Those that take reference images decline to be saved.
        saved = title | transform.get_base_init_args() | transform.get_transform_init_args()
    saved |= {name: getattr(transform, name) for name in _UNSAVED.get(kind.__name__, ()) if hasattr(transform, name)}
    defaults = {name: each.default for name, each in inspect.signature(kind).parameters.items()}
    return {name: value for name, value in saved.items() if not (callable(value) and value is defaults.get(name))}


def _group_arguments(group: Any) -> dict[str, Any]:
    empty = object.__new__(type(group))  # `copy` would seed the children again, and they are the user's.
    vars(empty).update(vars(group), transforms=[])
    saved: dict[str, Any] = empty.to_dict()["transform"]
    if saved.get("bbox_params"):
        filters = getattr(group.processors["bboxes"].params, "filter_invalid_bboxes", False)
        saved["bbox_params"]["filter_invalid_bboxes"] = filters
    if "bbox_params" in saved:
        saved["seed"] = getattr(group, "seed", None)
    return saved
