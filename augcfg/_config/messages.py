"""Turns a validation fault into a problem with its file and line, its step and its argument."""

from typing import Any

from augcfg._config.interpolation import Unresolved
from augcfg._config.tree import Node, Problem
from augcfg._model.base import Model
from augcfg._model.faults import Fault, Location
from augcfg._model.hints import short_repr


def to_problem(fault: Fault, data: Any, root: Node) -> Problem | None:
    """None if the fault is only a consequence of an unresolved interpolation or `???`."""
    path, values = _path_and_values(fault.location, data)
    if fault.kind != "unknown" and _is_unresolved(values[-1]):
        return None
    node = root
    for key in path:
        if not isinstance(child := _child(node.value, key), Node):
            break
        node = child
    subject = _subject(path, values)
    return node.place.problem(f"{subject}: {fault.message}" if subject else fault.message)


def _path_and_values(location: Location, data: Any) -> tuple[list[str | int], list[Any]]:
    """The keys of a location, less the `op` that Pydantic puts before a model's own keys, and the value at each."""
    path: list[str | int] = []
    values, tagged = [data], False
    for key in location:
        if path and not tagged and _child(values[-1], "op") == key:
            tagged = True
            continue
        path.append(key)
        values.append(_child(values[-1], key))
        tagged = False
    return path, values[1:] or [None]


def _child(parent: Any, key: str | int) -> Any:
    if isinstance(parent, dict):
        return parent.get(key)
    if isinstance(parent, Model):
        return dict(parent).get(str(key))
    return parent[key] if isinstance(parent, list | tuple) and isinstance(key, int) and key < len(parent) else None


def _is_unresolved(value: Any) -> bool:
    """Whether any part of a value is `Unresolved`. Nested steps do not count, as they have faults of their own."""
    if isinstance(value, dict):
        return "op" not in value and any(map(_is_unresolved, value.values()))
    return isinstance(value, Unresolved) or (isinstance(value, list) and any(map(_is_unresolved, value)))


def _subject(path: list[str | int], values: list[Any]) -> str:
    """What a message is about, such as `step 'pick' (one_of) > steps[0] (flip), p`."""
    steps, done = [], 0
    if len(path) > 1 and path[0] == "views":
        steps, done = [f"view {short_repr(path[1])}"], 2
    while len(path) > done + 1 and path[done] == "steps":
        key, step = path[done + 1], values[done + 1]
        name, op = key if isinstance(key, str) else _child(step, "name"), _child(step, "op")
        label = f"step {short_repr(name)}" if isinstance(name, str) else f"steps[{key}]"
        steps.append(f"{label} ({op[:80]})" if isinstance(op, str) and op.isprintable() else label)
        done += 2
    keys = (
        f".{key[:80]}" if isinstance(key, str) and key.isprintable() else f"[{short_repr(key)}]" for key in path[done:]
    )
    return ", ".join(filter(None, (" > ".join(steps), "".join(keys).removeprefix("."))))
