"""Applies dotted `key=value` overrides."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

from augcfg._config.merging import Role, merged, named, replaces, role_of
from augcfg._config.objects import opened
from augcfg._config.parsing import parse_yaml
from augcfg._config.tree import (
    MOST_NODES,
    Budget,
    Node,
    Place,
    Problem,
    Unreadable,
    index_in,
    path_of,
    step_name,
    step_positions,
)
from augcfg._model.faults import MOST_FAULTS
from augcfg._model.forms import FORMS
from augcfg._model.hints import hint, shown

_Container = TypeVar("_Container", list[Node], dict[str, Node])


def listed(overrides: Any, budget: Budget) -> list[Any]:
    if isinstance(overrides, Mapping) or not isinstance(overrides, Iterable | None):
        raise Place().stop(f"overrides must be a list of key=value strings, not {shown(overrides)}")
    given = [overrides] if isinstance(overrides, str) else [] if overrides is None else overrides
    texts = list(islice(given, MOST_NODES + 1))
    budget.foresee(Place(), len(texts))
    budget.spend(Place(), size=sum(len(text) for text in texts if isinstance(text, str)))
    return texts


def overridden(root: Node, overrides: list[Any], budget: Budget, problems: list[Problem]) -> Node:
    setter = _Setter()
    for override in overrides:
        try:
            root = setter.set(root, *_parsed(override, budget, problems), "config")
        except Unreadable as stop:
            if len(problems) >= MOST_FAULTS or budget.nodes > MOST_NODES:
                raise
            problems.append(stop.args[0])
    return root


def _parsed(override: Any, budget: Budget, problems: list[Problem]) -> tuple[list[str], Node]:
    if not isinstance(override, str):
        raise Place().stop(f"an override must be text such as 'steps.mirror.p=0.5', not {shown(override)}")
    place, (dotted, equals, text) = Place(override=override), override.partition("=")
    path = path_of(dotted.lstrip("+"))
    if not equals or not all(path) or dotted.startswith("~"):
        raise place.stop("an override must be key=value, such as steps.mirror.p=0.5, or steps.mirror=null to remove")
    budget.spend(place, nodes=len(path) - 1, level=len(path))
    return path, parse_yaml(text, place, budget, problems)


class _Setter:
    """Copies a list or mapping the first time that it changes it, so many overrides of a long one stay cheap."""

    def __init__(self) -> None:
        self.copies: dict[int, Any] = {}
        self.positions: dict[int, dict[str, int]] = {}
        """Of the named steps in each copied list."""

    def set(self, node: Node, path: list[str], value: Node, role: Role) -> Node:
        if not path:
            return value if isinstance(value.value, list) else merged(node, value, role)
        node, (key, *rest) = opened(node), path
        if isinstance(node.value, list) and not (role == "argument" and key in FORMS):
            return self._set_in_list(node, path, value, role)
        entries = self._own(node.value) if isinstance(node.value, dict) else {}
        if role == "steps" and key not in entries:
            if (position := index_in(key, len(entries))) is None:
                _require_new_step(key, rest, value, entries)
            else:
                key = next(islice(entries, position, None))
        child = self.set(entries.get(key, Node(None, value.place)), rest, value, role_of(key, role))
        alone = Node({key: child}, value.place)
        # Setting `uniform` in a draw that is already uniform keeps its `per`.
        if not entries or ((key == "op" or key not in entries) and replaces(node, alone, role)):
            return alone
        entries[key] = child
        return Node(entries, node.place)

    def _set_in_list(self, node: Node, path: list[str], value: Node, role: Role) -> Node:
        items, (key, *rest) = self._own(node.value), path
        if id(items) not in self.positions:
            self.positions[id(items)] = step_positions(items) if role == "steps" else {}
        names = self.positions[id(items)]
        position = names.get(key, index_in(key, len(items)))
        if position is None:
            if role != "steps" or key.removeprefix("-").isdecimal():
                raise value.place.stop(f"{shown(key)} is not a position in a list of {len(items)}, counted from 0")
            _require_new_step(key, rest, value, names)
            position, old = len(items), Node(None, value.place)
        else:
            old = items[position]
        name = key if position == len(items) else step_name(old)
        is_known_by_it = name is not None and names.get(name, len(items)) == position
        new = named(self.set(old, rest, value, role_of(key, role)), name if is_known_by_it else None)
        items[position : position + 1] = [new]
        if step_name(new) != name:
            del self.positions[id(items)]
        elif name is not None and is_known_by_it:
            names[name] = position
        return Node(items, node.place)

    def _own(self, container: _Container) -> _Container:
        if id(container) not in self.copies:
            container = container.copy()
            self.copies[id(container)] = container
        return container


def _require_new_step(name: str, rest: list[str], value: Node, names: Iterable[str]) -> None:
    """An unknown name is a slip, unless the override gives the `op` of a step to add."""
    if rest != ["op"] and (rest or (value.get("op") is None and not isinstance(value.value, str))):
        advice = hint(name, list(islice(names, 100)), "named steps")
        raise value.place.stop(f"no step is named {shown(name)}; {advice} (to add a step, give its op first)")
