"""Reads YAML and JSON text as events, and words their syntax errors."""

import json
import math
import re
from typing import Any

import yaml

from augcfg._config.building import Builder, Events
from augcfg._config.tree import MOST_LEVELS, MOST_NODES, Budget, Node, Place, Problem, too_large
from augcfg._model.hints import shown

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


def parse_yaml(text: str, place: Place, budget: Budget, problems: list[Problem]) -> Node:
    """The one document in the text. Mistakes that do not stop the reading are added to `problems`."""
    try:
        if len(text) > 2 * (MOST_NODES - budget.nodes):
            _count_first(text, place, budget)
        documents = [node for node in Builder(_yaml_events(text, place), budget, problems) if node.value is not None]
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
    budget.foresee(place, _JSON_STRING.sub("", text).count(",") + 1)
    return next(iter(Builder(_json_events(text, place), budget, problems)))


def _count_first(text: str, place: Place, budget: Budget) -> None:
    """Counting the entries of a long text is several times quicker than building them."""
    count, shares = 0.0, [1.0]
    for event in iter(_Loader(text).get_event, None):
        if isinstance(event, yaml.NodeEvent):
            count += shares[-1]
            if isinstance(event, yaml.CollectionStartEvent):
                shares.append(0.5 if isinstance(event, yaml.MappingStartEvent) else 1.0)  # A key is not a node.
            if count > MOST_NODES or len(shares) > MOST_LEVELS:
                break
        elif isinstance(event, yaml.CollectionEndEvent):
            shares.pop()
    budget.foresee(place, math.ceil(count))


def _yaml_events(text: str, place: Place) -> Events:
    line = 0
    for event in iter(_Loader(text).get_event, None):
        if isinstance(event, _CONTENT):
            if place.file is not None and (mark := event.start_mark) and mark.line != line:
                line = mark.line
                place = Place(place.file, line + 1)
            yield event, place


def _json_events(text: str, place: Place) -> Events:
    """The events of text that is known to be valid JSON."""
    line = 1
    for token in _JSON_TOKEN.findall(text):
        if token[0] == "\n":
            line += token.count("\n")
            place = Place(place.file, line)
        elif token in _JSON_EVENTS:
            yield _JSON_EVENTS[token], place
        elif token[0] == '"':
            yield (
                yaml.ScalarEvent(None, None, (False, True), json.loads(token) if "\\" in token else token[1:-1]),
                place,
            )
        else:
            yield yaml.ScalarEvent(None, None, (True, False), _JSON_WORDS.get(token, token)), place


def _json_message(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    found = shown(rest.splitlines()[0]) if rest else "the end of the file"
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
    return f"{message}, in {shown(line.strip())}"
