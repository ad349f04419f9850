"""YAML 1.2 and JSON text as nodes.

libyaml gives only the events, as it is fast enough to refuse a huge file at once. What they mean is settled here, by
YAML 1.2's core schema, so no tag can construct anything.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from augcfg._config.tree import Budget, Node, Place, Problem, too_large
from augcfg.ops._hints import shown

_TAG = "tag:yaml.org,2002:"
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
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s,:\[\]{}]+')
_JSON_EVENTS: dict[str, Any] = {
    "{": yaml.MappingStartEvent(None, None, True),
    "[": yaml.SequenceStartEvent(None, None, True),
    "}": yaml.MappingEndEvent(),
    "]": yaml.SequenceEndEvent(),
}
_CONTENT = yaml.NodeEvent, yaml.CollectionEndEvent
_Events = Iterator[tuple[Any, Place]]


def parse_yaml(text: str, place: Place, budget: Budget, problems: list[Problem]) -> Node:
    """The one document in the text. Mistakes that do not stop the reading are added to `problems`."""
    try:
        documents = [node for node in _Builder(_yaml_events(text, place), budget, problems) if node.value is not None]
    except yaml.MarkedYAMLError as error:
        at = _at(place, error.problem_mark)
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has a limit of its own.
            raise too_large(at, "is nested too deep") from None
        raise at.stop(_syntax_message(error, text)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise place.stop(f"not valid YAML text: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise documents[1].place.stop("a second YAML document starts here, but a config is one; remove the `---`")
    return documents[0] if documents else Node(None, place)


def parse_json(text: str, place: Place, budget: Budget, problems: list[Problem]) -> Node:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        found = shown(rest.splitlines()[0]) if (rest := text[error.pos :]) else "the end of the file"
        message = f"not valid JSON: {error.msg}, at {found} (JSON has no comments or trailing commas)"
        raise place._replace(line=error.lineno).stop(message) from None
    except RecursionError:
        raise too_large(place, "is nested too deep") from None
    return next(iter(_Builder(_json_events(text, place), budget, problems)))


def _yaml_events(text: str, place: Place) -> _Events:
    loader, line = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text), 0
    for event in iter(loader.get_event, None):
        if isinstance(event, _CONTENT):
            if event.start_mark and event.start_mark.line != line:
                line, place = event.start_mark.line, _at(place, event.start_mark)
            yield event, place


def _json_events(text: str, place: Place) -> _Events:
    """The events of text that is known to be valid JSON."""
    line = 1
    for token in _JSON_TOKEN.findall(text):
        if token == "\n":
            line += 1
            place = Place(place.file, line)
        elif token in _JSON_EVENTS:
            yield _JSON_EVENTS[token], place
        else:
            quoted = token[0] == '"'
            value = json.loads(token) if quoted else token.replace("NaN", ".nan").replace("Infinity", ".inf")
            yield yaml.ScalarEvent(None, None, (not quoted, quoted), value), place


def _at(place: Place, mark: Any) -> Place:
    return place if place.file is None or mark is None else Place(place.file, mark.line + 1)


def _syntax_message(error: yaml.MarkedYAMLError, text: str) -> str:
    message = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
    lines = text.splitlines()[: error.problem_mark.line + 1] if error.problem_mark else []
    line = lines[-1] if lines else ""
    if any("\xa0" in near for near in lines[-2:]):
        return f"{message}; there is a no-break space on this line or the last, so retype it as a plain space"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return f"{message}; indent with spaces, not tabs"
    if "${" in line:
        return f'{message}; inside [ ] or {{ }}, put an interpolation in quotes: "${{other.key}}"'
    if error.context_mark and error.problem_mark and error.context_mark.line != error.problem_mark.line:
        return f"{message} that starts on line {error.context_mark.line + 1}"
    return f"{message}, in {shown(line.strip())}"


class _Builder:
    """Iterates over the documents in a stream of events."""

    def __init__(self, events: _Events, budget: Budget, problems: list[Problem]) -> None:
        self.events, self.budget, self.problems = events, budget, problems
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """The value of each anchor, its count of nodes and its height."""
        self.deepest = 0

    def __iter__(self) -> Iterator[Node]:
        for event, place in self.events:
            yield Node(self._value(event, place, 0), place)

    def _value(self, event: Any, place: Place, level: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, place, level)
        spent, deepest = self.budget.nodes, self.deepest
        is_scalar = isinstance(event, yaml.ScalarEvent)
        self.deepest = level + (not is_scalar)
        self.budget.spend(place, nodes=1, level=self.deepest)
        if is_scalar:
            value = _scalar(event, place)
        elif event.tag not in (None, "!", _TAG + "map", _TAG + "seq"):
            raise place.stop(_bad_tag(event.tag))
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(level + 1)
        else:
            value = [Node(self._value(item, at, level + 1), at) for item, at in self._until_end()]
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

    def _until_end(self) -> _Events:
        for event, place in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event, place

    def _mapping(self, level: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        own: dict[str, Place] = {}
        for event, place in self._until_end():
            if not isinstance(event, yaml.ScalarEvent):
                raise place.stop("a key must be plain text, not a list, a mapping or an alias")
            key, value = event.value, self._value(*next(self.events), level)
            if key in own:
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
