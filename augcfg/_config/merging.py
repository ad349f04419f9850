"""Lays one config over another, for `extends` and for overrides."""

from typing import Any, Literal

from augcfg._config.objects import opened
from augcfg._config.tree import Node, step_positions
from augcfg._model.forms import FORMS

# A step or a target may be named `frames` or `op`, so what a mapping is follows from its place, never its keys.
Role = Literal["config", "options", "steps", "step", "argument"]


def merged(under: Node, over: Node, role: Role = "config") -> Node:
    under = opened(under)
    if role == "steps" and _merge_as_lists(under.value, over.value):
        return Node(_merged_steps(_listed(under), _listed(over)), over.place)
    if not isinstance(under.value, dict) or not isinstance(over.value, dict) or replaces(under, over, role):
        return over
    entries = dict(under.value)
    for key, child in over.value.items():
        entries[key] = merged(entries[key], child, role_of(key, role)) if key in entries else child
    return Node(entries, over.place)


def role_of(key: str, holder: Role) -> Role:
    if holder == "steps":
        return "step"
    if holder == "options" or (holder == "config" and key != "steps"):
        return "options"
    return "steps" if key == "steps" else "argument"


def replaces(under: Node, over: Node, role: Role) -> bool:
    if role not in ("step", "argument"):
        return False
    if over.get("op") is not None and under.get("op") is not None:
        return (
            not isinstance(under.get("op"), str) or not isinstance(op := over.get("op"), str) or op != under.get("op")
        )
    return role == "argument" and under.get("op") is None and any(over.get(form) is not None for form in FORMS)


def _merge_as_lists(under: Any, over: Any) -> bool:
    """A list replaces the steps beneath it unless it refers to steps by name."""
    if isinstance(over, list) and isinstance(under, dict | list):
        return any(opened(step).get(key) is not None for step in over for key in ("name", "before", "after"))
    return isinstance(over, dict) and isinstance(under, list)


def _listed(steps: Node) -> list[tuple[str | None, Node]]:
    if isinstance(steps.value, dict):
        return list(steps.value.items())
    names = {position: name for name, position in step_positions(steps.value).items()}
    return [(names.get(position), step) for position, step in enumerate(steps.value)]


def _merged_steps(under: list[tuple[str | None, Node]], over: list[tuple[str | None, Node]]) -> list[Node]:
    positions = {name: position for position, (name, _) in enumerate(under) if name is not None}
    for name, step in over:
        if name is not None and name in positions:
            under[positions[name]] = name, merged(under[positions[name]][1], step, "step")
        else:
            under.append((name, step))
    return [named(step, name) for name, step in under]


def named(step: Node, name: str | None) -> Node:
    if name is None or not isinstance(opened(step).value, dict) or opened(step).get("name") is not None:
        return step
    return Node(opened(step).value | {"name": Node(name, step.place)}, step.place)
