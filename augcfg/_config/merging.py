"""Lays one config over another, for `extends` and for overrides."""

from typing import Any, Literal

from augcfg._config.objects import opened
from augcfg._config.parsing import parse_yaml
from augcfg._config.tree import Budget, Node, Place, Problem, index_in, path_of, step_positions
from augcfg.ops._forms import FORMS
from augcfg.ops._hints import hint, shown

# A step or a target may be named `frames` or `op`, so what a mapping is follows from its place, never its keys.
_Role = Literal["config", "options", "steps", "step", "argument"]


def merged(under: Node, over: Node, role: _Role = "config") -> Node:
    under = opened(under)
    if role == "steps" and _merge_as_lists(under.value, over.value):
        return Node(_merged_steps(_listed(under), _listed(over)), over.place)
    if not isinstance(under.value, dict) or not isinstance(over.value, dict) or _replaces(under, over, role):
        return over
    entries = dict(under.value)
    for key, child in over.value.items():
        entries[key] = merged(entries[key], child, _role_of(key, role)) if key in entries else child
    return Node(entries, over.place)


def overridden(root: Node, override: Any, budget: Budget, problems: list[Problem]) -> Node:
    if not isinstance(override, str):
        raise Place().stop(f"an override must be text such as 'steps.mirror.p=0.5', not {shown(override)}")
    place, (dotted, equals, text) = Place(override=override), override.partition("=")
    path = path_of(dotted.lstrip("+"))
    if not equals or not all(path) or dotted.startswith("~"):
        raise place.stop("an override must be key=value, such as steps.mirror.p=0.5, or steps.mirror=null to remove")
    budget.spend(place, size=len(override), level=len(path))
    return _set(root, path, parse_yaml(text, place, budget, problems), "config")


def _role_of(key: str, holder: _Role) -> _Role:
    if holder == "steps":
        return "step"
    if holder == "options" or (holder == "config" and key != "steps"):
        return "options"
    return "steps" if key == "steps" else "argument"


def _replaces(under: Node, over: Node, role: _Role) -> bool:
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
    return [_named(step, name) for name, step in under]


def _named(step: Node, name: str | None) -> Node:
    if name is None or not isinstance(opened(step).value, dict) or opened(step).get("name") is not None:
        return step
    return Node(opened(step).value | {"name": Node(name, step.place)}, step.place)


def _set(node: Node, path: list[str], value: Node, role: _Role) -> Node:
    if not path:
        return value if isinstance(value.value, list) else merged(node, value, role)
    node, (key, *rest) = opened(node), path
    if isinstance(node.value, list) and not (role == "argument" and key in FORMS):
        return _set_in_list(node, path, value, role)
    entries = node.value if isinstance(node.value, dict) else {}
    if role == "steps" and key not in entries:
        if (position := index_in(key, len(entries))) is None:
            _require_new_step(key, rest, value, list(entries))
        else:
            key = list(entries)[position]
    child = _set(entries.get(key, Node(None, value.place)), rest, value, _role_of(key, role))
    alone = Node({key: child}, value.place)
    # Setting `uniform` in a draw that is already uniform keeps its `per`.
    if not entries or ((key == "op" or key not in entries) and _replaces(node, alone, role)):
        return alone
    return Node(entries | {key: child}, node.place)


def _set_in_list(node: Node, path: list[str], value: Node, role: _Role) -> Node:
    items, (key, *rest) = list(node.value), path
    names = step_positions(items) if role == "steps" else {}
    position = names.get(key, index_in(key, len(items)))
    if position is None:
        if role != "steps" or key.removeprefix("-").isdecimal():
            raise value.place.stop(f"{shown(key)} is not a position in a list of {len(items)}, counted from 0")
        _require_new_step(key, rest, value, list(names))
        position, names[key] = len(items), len(items)
        items.append(Node(None, value.place))
    name = next((name for name, at in names.items() if at == position), None)
    items[position] = _named(_set(items[position], rest, value, _role_of(key, role)), name)
    return Node(items, node.place)


def _require_new_step(name: str, rest: list[str], value: Node, names: list[str]) -> None:
    """An unknown name is a slip, unless the override gives the `op` of a step to add."""
    if rest != ["op"] and (rest or (value.get("op") is None and not isinstance(value.value, str))):
        raise value.place.stop(
            f"no step is named {shown(name)}; {hint(name, names[:100], 'named steps')} "
            f"(to add a step, give its op first)"
        )
