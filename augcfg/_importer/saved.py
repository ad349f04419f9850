"""Reads the arguments of a saved transform. One that is invalid, or that no converter reads, is reported."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from augcfg._config.tree import Node, Problem
from augcfg._model.hints import hint, short_repr

Span: TypeAlias = tuple[float, float]
Arguments: TypeAlias = dict[str, Any]
_T = TypeVar("_T")

_LARGEST = 1e12
LATEST = 2, 0, 8


@dataclass
class Pipeline:
    """The state of one import, which all its transforms share."""

    version: tuple[int, ...] = LATEST
    """The release that saved it. Several arguments have changed their meaning."""
    problems: list[Problem] = field(default_factory=list)
    keys: Arguments = field(default_factory=dict)
    """The config's keys other than `steps`."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """The comments on those keys."""
    step_notes: list[str] = field(default_factory=list)
    """The comments on the steps, each after its transform's name."""
    label_field: str = "labels"
    """The first of the boxes' label fields, which transforms take as their classes."""
    pools: set[str] = field(default_factory=set)
    """The keys under which its transforms take other samples."""
    has_volume: bool = False
    """Whether it is for volumes, as one 3-D transform makes it."""
    uses_depth: bool = False
    """Whether it is for images, and has a step that would not treat a volume slice by slice."""
    repeated: int = 0
    """How many steps are written as copies of others."""


def symmetric(value: float) -> Span:
    return -value, value


def same(value: float) -> Span:
    return value, value


def from_low(low: float) -> Callable[[float], Span]:
    return lambda high: (low, high)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _LARGEST


def is_pair(value: Any) -> bool:
    return type(value) is list and len(value) == 2 and all(map(is_number, value))


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return [_plain(child) for child in node.value] if isinstance(node.value, list) else node.value


class Saved:
    """One transform's saved arguments. A bad one is reported and read as its default, so that all are found at once.

    Where a method takes `names`, they are an argument's names in different releases, separated by spaces.
    """

    def __init__(self, title: str, node: Node, pipeline: Pipeline) -> None:
        self.title, self.pipeline, self.place = title, pipeline, node.place
        self.entries: dict[str, Node] = node.value if isinstance(node.value, dict) else {}
        self.notes: list[str] = []
        self._read: dict[str, None] = {}
        if not isinstance(node.value, dict):
            self.refuse("", f"must be a mapping, not {short_repr(_plain(node))}")

    def before(self, *version: int) -> bool:
        """Whether the file was saved by a release older than this one."""
        return self.pipeline.version < version

    def note(self, text: str) -> None:
        """Adds a comment to the output that says how the step differs from the original."""
        self.notes.append(text)

    def refuse(self, names: str, why: str) -> None:
        key = self.key(names)
        place, subject = self.place, names.partition(" ")[0]
        if key is not None:
            place, subject = self.entries[key].place, f"{key} is {short_repr(_plain(self.entries[key]))}, which"
        self.pipeline.problems.append(place.problem(f"{self.title}: {f'{subject} {why}'.strip()}"))

    def key(self, names: str) -> str | None:
        """The first of the names that has a value. If a later one has a value too, `finish` reports it."""
        spellings = names.split()
        given = [name for name in spellings if name in self.entries and self.entries[name].value is not None]
        self._read |= dict.fromkeys(name for name in spellings if name not in given[1:])
        return given[0] if given else None

    def has(self, names: str) -> bool:
        return self.key(names) is not None

    def raw(self, names: str, default: Any = None) -> Any:
        key = self.key(names)
        return default if key is None else _plain(self.entries[key])

    def skip(self, names: str) -> None:
        """Accepts and ignores arguments that change no result, or that repeat another."""
        self._read |= dict.fromkeys(names.split())

    def checked(self, names: str, default: _T, accepts: Callable[[Any], bool], what: str) -> _T:
        value: _T = self.raw(names, default)
        if not self.has(names) or accepts(value):
            return value
        self.refuse(names, f"must be {what}")
        return default

    def number(self, names: str, default: float | None = None) -> float:
        """A number, which is required if there is no default."""
        if default is None and not self.has(names):
            self.refuse(names, "is required")
        return self.checked(names, 1 if default is None else default, is_number, "a number within ±1e12")

    def numbers(self, names: str, default: Any = None, lengths: range = range(1, 1025)) -> Any:
        """One number, or a list of them."""

        def accepts(value: Any) -> bool:
            return len(value) in lengths and all(map(is_number, value)) if type(value) is list else is_number(value)

        return self.checked(names, default, accepts, "a number or a list of numbers")

    def pair(self, names: str, default: Span, single: Callable[[float], Span] = same) -> Span:
        """Two numbers. If the file has only one, `single` turns it into two."""
        value: Any = self.checked(names, default, lambda v: is_number(v) or is_pair(v), "a number or a list of two")
        first, second = single(value) if is_number(value) else value
        return first, second

    def span(self, names: str, default: Span, single: Callable[[float], Span] = same) -> Span:
        """A `pair` as `(low, high)`."""
        first, second = self.pair(names, default, single)
        return min(first, second), max(first, second)

    def limit(self, names: str, default: float) -> Span:
        """A `span` in which one number, such as the default, means plus or minus that much."""
        return self.span(names, symmetric(default), symmetric)

    def flag(self, names: str, default: bool) -> bool:
        return bool(self.checked(names, default, lambda value: value in (True, False), "true or false"))

    def option(self, names: str, default: Any, meanings: Mapping[Any, _T]) -> _T:
        """Looks the value up in `meanings`, and refuses one that is not there."""
        value = self.raw(names, default)
        if isinstance(value, str | int | float) and value in meanings:
            return meanings[value]
        self.refuse(
            names, f"has no counterpart in augcfg; what can be imported is {', '.join(map(short_repr, meanings))}"
        )
        return meanings[default]

    def only(self, names: str, *harmless: Any) -> None:
        """Refuses an argument unless it is null or one of the `harmless` values."""
        if self.has(names) and self.raw(names) not in harmless:
            self.refuse(names, f"has no counterpart in augcfg; only {short_repr((*harmless, None)[0])} can be imported")

    @contextmanager
    def inner(self, name: str) -> Iterator["Saved"]:
        """The mapping under a key, which may be absent."""
        node = self.entries[name] if self.has(name) else Node({}, self.place)
        part = Saved(f"{self.title}, {name}", node, self.pipeline)
        part.notes = self.notes
        yield part
        part.finish()

    def finish(self) -> None:
        """Reports each argument that was never read. Only the first few get a spelling hint."""
        for position, key in enumerate([key for key in self.entries if key not in self._read]):
            advice = f"; {hint(key, self._read, 'known arguments')}" if position < 3 and len(self._read) < 100 else ""
            message = f"{self.title}: the argument {short_repr(key)} is not understood{advice}"
            self.pipeline.problems.append(self.entries[key].place.problem(message))
