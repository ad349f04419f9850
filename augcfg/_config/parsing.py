"""Parses YAML and JSON into nodes. The nodes are built from parser events, so no YAML tag can construct an object."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from augcfg._config.tree import MOST_LEVELS, MOST_NODES, Budget, Node, Place, Problem, too_large
from augcfg._model.faults import MOST_FAULTS
from augcfg._model.hints import short_repr

_Loader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_JSON_TOKEN = re.compile(_JSON_STRING.pattern + r"|[\[\]{}]|\n\s*|[^\s,:\[\]{}]+")
_JSON_EVENTS: dict[str, Any] = {
    "{": yaml.MappingStartEvent(None, None, True),
    "[": yaml.SequenceStartEvent(None, None, True),
    "}": yaml.MappingEndEvent(),
    "]": yaml.SequenceEndEvent(),
}
_JSON_WORDS = {"NaN": ".nan", "Infinity": ".inf", "-Infinity": "-.inf"}
_CONTENT = yaml.NodeEvent, yaml.CollectionEndEvent
_TAG = "tag:yaml.org,2002:"
_COLLECTION_TAGS = None, "!", _TAG + "map", _TAG + "seq"
# YAML 1.2's core schema: the pattern of each scalar type, and its conversion.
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
_UNQUOTED = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, (pattern, _) in _SCALARS.items()))
_Events = Iterator[tuple[Any, Place]]


def parse_yaml(text: str, place: Place, budget: Budget, problems: list[Problem]) -> Node:
    """The one document in the text. Mistakes that do not stop the reading are added to `problems`."""
    try:
        if len(text) > 2 * (MOST_NODES - budget.nodes):
            _check_node_count(text, place, budget)
        nodes = _TreeBuilder(_yaml_events(text, place), budget, problems).nodes(level=0)
        documents = [node for node in nodes if node.value is not None]
    except yaml.MarkedYAMLError as error:
        at = Place(place.file, error.problem_mark.line + 1) if place.file and error.problem_mark else place
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has a limit of its own.
            raise too_large(at, "is nested too deep") from None
        raise at.stop(_yaml_message(error, text)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise place.stop(f"not valid YAML text: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise documents[1].place.stop("a second YAML document starts here, but a config is one; remove the `---`")
    return documents[0] if documents else Node(None, place)


def parse_json(text: str, place: Place, budget: Budget, problems: list[Problem]) -> Node:
    if not text.strip():
        return Node(None, place)
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise place._replace(line=error.lineno).stop(_json_message(error)) from None
    except RecursionError:
        raise too_large(place, "is nested too deep") from None
    budget.require_room(place, _JSON_STRING.sub("", text).count(",") + 1)
    return _TreeBuilder(_json_events(text, place), budget, problems).nodes(level=0)[0]


def _check_node_count(text: str, place: Place, budget: Budget) -> None:
    """Refuses a long text before it is built, as counting its nodes is several times quicker than building them."""
    count, weights = 0.0, [1.0]
    for event in iter(_Loader(text).get_event, None):
        if isinstance(event, yaml.NodeEvent):
            count += weights[-1]
            if isinstance(event, yaml.CollectionStartEvent):
                weights.append(0.5 if isinstance(event, yaml.MappingStartEvent) else 1.0)  # A key is not a node.
            if count > MOST_NODES or len(weights) > MOST_LEVELS:
                break
        elif isinstance(event, yaml.CollectionEndEvent):
            weights.pop()
    budget.require_room(place, math.ceil(count))


def _yaml_events(text: str, place: Place) -> _Events:
    line = 0
    for event in iter(_Loader(text).get_event, None):
        if isinstance(event, _CONTENT):
            if place.file is not None and (mark := event.start_mark) and mark.line != line:
                line = mark.line
                place = Place(place.file, line + 1)
            yield event, place


def _json_events(text: str, place: Place) -> _Events:
    """Valid JSON as YAML events, which have the line numbers that the `json` module does not give."""
    line = 1
    for token in _JSON_TOKEN.findall(text):
        if token[0] == "\n":
            line += token.count("\n")
            place = Place(place.file, line)
        elif token in _JSON_EVENTS:
            yield _JSON_EVENTS[token], place
        elif token[0] == '"':
            string = json.loads(token) if "\\" in token else token[1:-1]
            yield yaml.ScalarEvent(None, None, (False, True), string), place
        else:
            yield yaml.ScalarEvent(None, None, (True, False), _JSON_WORDS.get(token, token)), place


class _TreeBuilder:
    """Builds nodes from YAML events. An alias counts against the budget as a copy of its anchor would."""

    def __init__(self, events: _Events, budget: Budget, problems: list[Problem]) -> None:
        self.events, self.budget, self.problems = events, budget, problems
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """The value of each anchor, its count of nodes and its height."""
        self.deepest = 0

    def nodes(self, level: int) -> list[Node]:
        """The items up to the end of the open list. At level 0, the documents."""
        items = []
        for event, place in self.events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            items.append(Node(self._value(event, place, level), place))
        return items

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
        value = self._mapping(level + 1) if isinstance(event, yaml.MappingStartEvent) else self.nodes(level + 1)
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

    def _mapping(self, level: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        key_places: dict[str, Place] = {}
        for event, place in self.events:
            if not isinstance(event, yaml.ScalarEvent):
                if isinstance(event, yaml.MappingEndEvent):
                    break
                raise place.stop("a key must be plain text, not a list, a mapping or an alias")
            key, (start, at) = event.value, next(self.events)
            value = self._value(start, at, level)
            if key in key_places and len(self.problems) < MOST_FAULTS:
                first = f", first given on line {key_places[key].line}" if key_places[key].line else ""
                self.problems.append(place.problem(f"duplicate key {short_repr(key)}{first}; keep one of them"))
            key_places[key] = place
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
        match = _UNQUOTED.fullmatch(event.value) if event.implicit[0] else None
        return _SCALARS[str(match.lastgroup)][1](event.value) if match else event.value
    kind = event.tag.removeprefix(_TAG)
    if kind in ("str", "!"):
        return event.value
    if kind not in _SCALARS:
        raise place.stop(_bad_tag(event.tag))
    pattern, convert = _SCALARS[kind]
    if not re.fullmatch(pattern, event.value):
        raise place.stop(f"{short_repr(event.value)} is not a !!{kind}")
    return convert(event.value)


def _bad_tag(tag: str) -> str:
    return f"the tag {short_repr(tag.replace(_TAG, '!!'))} is not allowed, as a config is only data; remove it"


def _json_message(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    found = short_repr(rest.splitlines()[0]) if rest else "the end of the file"
    advice = "JSON has no comments or trailing commas"
    if rest.startswith(tuple("'“”‘’„")):
        advice = 'JSON takes only the straight double quote, "'
    elif rest.startswith("\xa0"):
        advice = "retype this no-break space as a plain space"
    return f"not valid JSON: {error.msg}, at {found} ({advice})"


def _yaml_message(error: yaml.MarkedYAMLError, text: str) -> str:
    message = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
    lines = text.splitlines()[: error.problem_mark.line + 1] if error.problem_mark else []
    line = lines[-1] if lines else ""
    if any("\xa0" in near for near in lines[-2:]):
        return f"{message}; there is a no-break space on this line or the last, so retype it as a plain space"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return f"{message}; indent with spaces, not tabs"
    if any(quote in line for quote in "“”‘’„"):
        return f"{message}; curly quotes are plain text, so retype them as straight ones"
    if "${" in line:
        return f'{message}; inside [ ] or {{ }}, put an interpolation in quotes: "${{other.key}}"'
    if error.context_mark and error.problem_mark and error.context_mark.line != error.problem_mark.line:
        return f"{message} that starts on line {error.context_mark.line + 1}"
    return f"{message}, in {short_repr(line.strip())}"
