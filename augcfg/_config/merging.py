"""Merges one config over another for `extends`, and applies dotted `key=value` overrides by the same rules."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, Literal, TypeVar

from augcfg._config.objects import unwrapped
from augcfg._config.parsing import parse_yaml
from augcfg._config.tree import MOST_NODES, Budget, Node, Place, Problem, Unreadable, index_in, path_of, step_positions
from augcfg._model.faults import MOST_FAULTS
from augcfg._model.forms import FORMS
from augcfg._model.hints import hint, short_repr

_Container = TypeVar("_Container", list[Node], dict[str, Node])
# A step or a target may be named `frames` or `op`, so a mapping's role comes from its position, not its keys.
_Role = Literal["config", "options", "views", "view", "steps", "step", "argument"]


def merged(under: Node, over: Node, role: _Role = "config") -> Node:
    under = unwrapped(under)
    if role == "steps" and _merge_as_lists(under.value, over.value):
        return Node(_merged_steps(_name_step_pairs(under), _name_step_pairs(over)), over.place)
    if not isinstance(under.value, dict) or not isinstance(over.value, dict) or _replaces(under, over, role):
        return over
    entries = dict(under.value)
    for key, child in over.value.items():
        if role == "views" and key not in entries and under.value and child.value is not None:
            _require_new_view(key, [], child, under.value)
        entries[key] = merged(entries[key], child, _role_of(key, role)) if key in entries else child
    return Node(entries, over.place)


def _role_of(key: str, parent: _Role) -> _Role:
    if parent == "steps":
        return "step"
    if parent == "views":
        return "view"
    if parent == "config" and key == "views":
        return "views"
    if parent == "options" or (parent in ("config", "view") and key != "steps"):
        return "options"
    return "steps" if key == "steps" else "argument"


def _replaces(under: Node, over: Node, role: _Role) -> bool:
    """Whether `over` replaces `under` whole instead of merging: it has another `op`, or is a form like `uniform`."""
    if role not in ("step", "argument"):
        return False
    if over.get("op") is not None and under.get("op") is not None:
        ops = under.get("op"), over.get("op")
        return not all(isinstance(op, str) for op in ops) or ops[0] != ops[1]
    # No form holds a bare number, so a user's argument with a key such as `beta: 0.5` still merges.
    is_form = any(not isinstance(over.get(form), int | float | None) for form in FORMS)
    return role == "argument" and under.get("op") is None and is_form


def _merge_as_lists(under: Any, over: Any) -> bool:
    """Whether to merge steps into a list. A list replaces the inherited steps unless it refers to steps by name."""
    if isinstance(over, list) and isinstance(under, dict | list):
        return any(unwrapped(step).get(key) is not None for step in over for key in ("name", "before", "after"))
    return isinstance(over, dict) and isinstance(under, list)


def _name_step_pairs(steps: Node) -> list[tuple[str | None, Node]]:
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
    return [_with_name(step, name) for name, step in under]


def _with_name(step: Node, name: str | None) -> Node:
    if name is None or not isinstance((fields := unwrapped(step)).value, dict) or fields.get("name") is not None:
        return step
    return Node(fields.value | {"name": Node(name, step.place)}, step.place)


def override_list(overrides: Any, budget: Budget) -> list[Any]:
    if isinstance(overrides, Mapping) or not isinstance(overrides, Iterable | None):
        raise Place().stop(f"overrides must be a list of key=value strings, not {short_repr(overrides)}")
    given = [overrides] if isinstance(overrides, str) else [] if overrides is None else overrides
    texts = list(islice(given, MOST_NODES + 1))
    budget.require_room(Place(), len(texts))
    budget.spend(Place(), size=sum(len(text) for text in texts if isinstance(text, str)))
    return texts


def overridden(root: Node, overrides: list[Any], budget: Budget, problems: list[Problem]) -> Node:
    setter = _Setter()
    for override in overrides:
        try:
            root = setter.set(root, *_parse_override(override, budget, problems), "config")
        except Unreadable as stop:
            if len(problems) >= MOST_FAULTS or budget.nodes > MOST_NODES:
                raise
            problems.append(stop.args[0])
    return root


def _parse_override(override: Any, budget: Budget, problems: list[Problem]) -> tuple[list[str], Node]:
    if not isinstance(override, str):
        raise Place().stop(f"an override must be text such as 'steps.mirror.p=0.5', not {short_repr(override)}")
    place, (dotted, equals, text) = Place(override=override), override.partition("=")
    path = path_of(dotted.lstrip("+"))
    if not equals or not all(path) or dotted.startswith("~"):
        raise place.stop("an override must be key=value, such as steps.mirror.p=0.5, or steps.mirror=null to remove")
    budget.spend(place, nodes=len(path) - 1, level=len(path))
    return path, parse_yaml(text, place, budget, problems)


class _Setter:
    """Sets values by path. It copies a list or mapping only on its first change, so many overrides stay cheap."""

    def __init__(self) -> None:
        self.copies: dict[int, Any] = {}
        self.positions: dict[int, dict[str, int]] = {}
        """The positions of the named steps in each copied list, by the list's id."""

    def set(self, node: Node, path: list[str], value: Node, role: _Role) -> Node:
        if not path:
            return value if isinstance(value.value, list) else merged(node, value, role)
        node, (key, *rest) = unwrapped(node), path
        if isinstance(node.value, list) and not (role == "argument" and key in FORMS):
            return self._set_in_list(node, path, value, role)
        entries = self._writable(node.value) if isinstance(node.value, dict) else {}
        if role == "steps" and key not in entries:
            if (position := index_in(key, len(entries))) is None:
                _require_new_step(key, rest, value, entries)
            else:
                key = next(islice(entries, position, None))
        elif role == "views" and key not in entries:
            _require_new_view(key, rest, value, entries)
        child = self.set(entries.get(key, Node(None, value.place)), rest, value, _role_of(key, role))
        alone = Node({key: child}, value.place)
        # Setting `uniform` in a draw that is already uniform keeps its `per`.
        if not entries or ((key == "op" or key not in entries) and _replaces(node, alone, role)):
            return alone
        entries[key] = child
        return Node(entries, node.place)

    def _set_in_list(self, node: Node, path: list[str], value: Node, role: _Role) -> Node:
        items, (key, *rest) = self._writable(node.value), path
        if id(items) not in self.positions:
            self.positions[id(items)] = step_positions(items) if role == "steps" else {}
        names = self.positions[id(items)]
        position = names.get(key, index_in(key, len(items)))
        if position is None:
            if role != "steps" or key.removeprefix("-").isdecimal():
                raise value.place.stop(f"{short_repr(key)} is not a position in a list of {len(items)}, counted from 0")
            _require_new_step(key, rest, value, names)
            position, old = len(items), Node(None, value.place)
        else:
            old = items[position]
        name = key if position == len(items) else old.step_name()
        owns_name = name is not None and names.get(name, len(items)) == position
        new = _with_name(self.set(old, rest, value, _role_of(key, role)), name if owns_name else None)
        items[position : position + 1] = [new]
        if new.step_name() != name:
            del self.positions[id(items)]
        elif name is not None and owns_name:
            names[name] = position
        return Node(items, node.place)

    def _writable(self, container: _Container) -> _Container:
        if id(container) not in self.copies:
            container = container.copy()
            self.copies[id(container)] = container
        return container


def _require_new_step(name: str, rest: list[str], value: Node, names: Iterable[str]) -> None:
    """An unknown step name is taken for a typo, unless the override gives the `op` of a step to add."""
    if rest != ["op"] and (rest or (value.get("op") is None and not isinstance(value.value, str))):
        advice = hint(name, list(islice(names, 100)), "named steps")
        raise value.place.stop(f"no step is named {short_repr(name)}; {advice} (to add a step, give its op first)")


def _require_new_view(name: str, rest: list[str], value: Node, names: Iterable[str]) -> None:
    """An unknown view name is taken for a typo, unless it comes with the steps of a view to add."""
    if rest != ["steps"] and (rest or (unwrapped(value).get("steps") is None and not isinstance(value.value, str))):
        advice = hint(name, list(islice(names, 100)), "views")
        raise value.place.stop(f"no view is named {short_repr(name)}; {advice} (to add a view, give its steps)")
