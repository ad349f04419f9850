"""Builds nodes from YAML events, by YAML 1.2's core schema, so that no tag can construct anything."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from augcfg._config.tree import Budget, Node, Place, Problem
from augcfg._model.faults import MOST_FAULTS
from augcfg._model.hints import shown

_TAG = "tag:yaml.org,2002:"
_COLLECTION_TAGS = None, "!", _TAG + "map", _TAG + "seq"
_SCALARS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text[0] in "tT"),
    "int": (
        r"[-+]?[0-9]{1,400}|0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400}",
        lambda text: int(text, 0 if text[1:2] in ("o", "x") else 10),
    ),
    "float": (
        r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
        lambda text: float(text.replace(".", "") if text[-1].isalpha() else text),
    ),
}
_PLAIN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, (pattern, _) in _SCALARS.items()))
Events = Iterator[tuple[Any, Place]]


class Builder:
    """Iterates over the documents in a stream of events."""

    def __init__(self, events: Events, budget: Budget, problems: list[Problem]) -> None:
        self.events, self.budget, self.problems = events, budget, problems
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """The value of each anchor, its count of nodes and its height."""
        self.deepest = 0

    def __iter__(self) -> Iterator[Node]:
        for event, place in self.events:
            yield Node(self._value(event, place, 0), place)

    def _value(self, event: Any, place: Place, level: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self.budget.spend(place, nodes=1)
            value = _scalar(event, place)
            if event.anchor is not None:
                self.anchors[event.anchor] = value, 1, 0
            return value
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, place, level)
        spent, deepest, self.deepest = self.budget.nodes, self.deepest, level + 1
        self.budget.spend(place, nodes=1, level=self.deepest)
        if event.tag not in _COLLECTION_TAGS:
            raise place.stop(_bad_tag(event.tag))
        value = self._mapping(level + 1) if isinstance(event, yaml.MappingStartEvent) else self._list(level + 1)
        if event.anchor is not None:
            self.anchors[event.anchor] = value, self.budget.nodes - spent, self.deepest - level
        self.deepest = max(self.deepest, deepest)
        return value

    def _alias(self, anchor: Any, place: Place, level: int) -> Any:
        if anchor not in self.anchors:
            raise place.stop(f"the alias *{anchor} must come after the whole of a value marked &{anchor}")
        value, nodes, height = self.anchors[anchor]
        self.deepest = max(self.deepest, level + height)
        self.budget.spend(place, nodes=nodes, level=self.deepest)
        return value

    def _list(self, level: int) -> list[Node]:
        items = []
        for event, place in self.events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            items.append(Node(self._value(event, place, level), place))
        return items

    def _mapping(self, level: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        own: dict[str, Place] = {}
        for event, place in self.events:
            if not isinstance(event, yaml.ScalarEvent):
                if isinstance(event, yaml.MappingEndEvent):
                    break
                raise place.stop("a key must be plain text, not a list, a mapping or an alias")
            key, (start, at) = event.value, next(self.events)
            value = self._value(start, at, level)
            if key in own and len(self.problems) < MOST_FAULTS:
                first = f", first given on line {own[key].line}" if own[key].line else ""
                self.problems.append(place.problem(f"duplicate key {shown(key)}{first}; keep one of them"))
            own[key] = place
            if key == "<<" and event.implicit[0]:
                for name, node in _merged_entries(value, place):
                    entries.setdefault(name, node)
            else:
                entries[key] = Node(value, place)
        return entries


def _merged_entries(value: Any, place: Place) -> Iterator[tuple[str, Node]]:
    for mapping in [item.value for item in value] if isinstance(value, list) else [value]:
        if not isinstance(mapping, dict):
            raise place.stop("the merge key << takes a mapping or a list of them, such as `<<: *anchor`")
        yield from mapping.items()


def _scalar(event: Any, place: Place) -> Any:
    if event.tag is None:
        match = _PLAIN.fullmatch(event.value) if event.implicit[0] else None
        return _SCALARS[str(match.lastgroup)][1](event.value) if match else event.value
    kind = event.tag.removeprefix(_TAG)
    if kind in ("str", "!"):
        return event.value
    if kind not in _SCALARS:
        raise place.stop(_bad_tag(event.tag))
    pattern, convert = _SCALARS[kind]
    if not re.fullmatch(pattern, event.value):
        raise place.stop(f"{shown(event.value)} is not a !!{kind}")
    return convert(event.value)


def _bad_tag(tag: str) -> str:
    return f"the tag {shown(tag.replace(_TAG, '!!'))} is not allowed, as a config is only data; remove it"
