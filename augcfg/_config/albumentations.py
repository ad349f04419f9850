"""Recognises an Albumentations pipeline, which is no config until it is converted, without importing Albumentations."""

from typing import Any

from augcfg._config.tree import Node, Place

_CONVERT = "convert it with `augcfg.from_albumentations(pipeline)`"


def is_transform(value: Any) -> bool:
    """Whether it is one of Albumentations' transforms or containers, or of a subclass."""
    kinds = (kind for kind in type(value).__mro__ if kind.__name__ in ("BasicTransform", "BaseCompose"))
    return any(kind.__module__.startswith("albumentations.") for kind in kinds)


def refuse_live(config: Any) -> None:
    if is_transform(config):
        raise Place().stop(f"this {type(config).__name__} is Albumentations', not a config; {_CONVERT}")
    if isinstance(config, list | tuple) and any(map(is_transform, config)):
        raise Place().stop(f"these transforms are Albumentations', not a config; put them in a Compose, and {_CONVERT}")


def refuse_saved(root: Node) -> None:
    if isinstance(transform := root.get("transform"), dict) and "__class_fullname__" in transform:
        advice = "convert the file with `augcfg import`, or its dict with `augcfg.from_albumentations`"
        raise root.place.stop(
            f"this is a saved Albumentations pipeline, not a config; {advice if root.place.file else _CONVERT}"
        )
