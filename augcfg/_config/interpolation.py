"""Expands `${other.key}`, in OmegaConf's spelling, under the limits. No resolver is ever run."""

import re
from functools import lru_cache
from typing import Any

from augcfg._config.tree import Budget, Node, Place, Problem, index_in, path_of, step_positions, too_large
from augcfg._model.faults import MOST_FAULTS
from augcfg._model.hints import hint, shown

_OPENING = re.compile(r"(?<!\\)(\\*+)\$\{")
_REFERENCE = re.compile(_OPENING.pattern + r"(?:([^{}$:]*+)\})?")
_WHOLE = re.compile(r"\$\{([^{}$:]*+)\}")
_RESOLVER = re.compile(r"\$\{\s*+([\w.-]++)\s*+:")
_MOST_HOPS = 64
_Trail = tuple[Node, ...]
"""A node, after all those that hold it."""


class Unresolved(str):
    """Stands for a value that is not known: an interpolation that failed, or Hydra's `???`."""


class _Broken(Exception):
    pass


def escaped(text: str) -> str:
    """The spelling that expands to this very text."""
    return _OPENING.sub(r"\1\1\\${", text)


def expand(root: Node) -> tuple[Any, list[Problem]]:
    """The tree as plain Python values, and why each `Unresolved` in it is so."""
    expander = _Expander()
    return expander.value((root,), 0), list(expander.problems)


def check_expansion(trail: _Trail) -> None:
    """Refuses a part of a larger tree that its interpolations would take past the limits."""
    _Expander().value(trail, 0)


@lru_cache(maxsize=256)
def _route(dotted: str) -> tuple[int, list[str]]:
    """How many dots a reference starts with, and its keys."""
    keys = dotted.strip().lstrip(".")
    return len(dotted.strip()) - len(keys), path_of(keys)


def _size_of(text: str, place: Place) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        raise place.stop(f"{text[error.start]!r} is half of a surrogate pair, not a character") from None


class _Expander:
    def __init__(self) -> None:
        self.budget = Budget()
        self.problems: dict[Problem, None] = {}
        self.following: dict[int, None] = {}
        """The ids of the interpolations being expanded, outermost first."""
        self.names: dict[int, dict[str, int]] = {}

    def value(self, trail: _Trail, level: int) -> Any:
        value, place = trail[-1]
        if isinstance(value, str):
            self.budget.spend(place, nodes=1, size=_size_of(value, place))
            return self._expanded(trail, level) if "${" in value or value == "???" else value
        if isinstance(value, list):
            self.budget.spend(place, nodes=1, level=level + 1)
            return [self.value((*trail, child), level + 1) for child in value]
        if isinstance(value, dict):
            self.budget.spend(place, nodes=1, size=_size_of("".join(value), place), level=level + 1)
            return {key: self.value((*trail, child), level + 1) for key, child in value.items()}
        self.budget.spend(place, nodes=1)
        return value

    def _expanded(self, trail: _Trail, level: int) -> Any:
        text, place = trail[-1]
        hops = len(self.following)
        try:
            return self._text(trail, level)
        except _Broken as error:
            if hops:
                raise
            if len(self.problems) < MOST_FAULTS:
                self.problems[place.problem(f"{shown(text)} {error}")] = None
            return Unresolved(text)
        finally:
            while len(self.following) > hops:
                self.following.popitem()

    def _text(self, trail: _Trail, level: int) -> Any:
        text = trail[-1].value
        if text == "???":
            raise _Broken("marks a value that must still be given")
        self._enter(trail[-1])
        if whole := _WHOLE.fullmatch(text):
            return self.value(self._find(whole[1], trail), level)
        return _REFERENCE.sub(lambda match: self._piece(match, trail, level), text)

    def _enter(self, node: Node) -> None:
        if id(node) in self.following:
            raise _Broken("is an interpolation that leads round in a circle")
        if len(self.following) == _MOST_HOPS:
            raise too_large(node.place, "has too deep a chain of interpolations")
        self.following[id(node)] = None

    def _piece(self, match: re.Match[str], trail: _Trail, level: int) -> str:
        slashes, key = match.groups()
        kept = slashes[: len(slashes) // 2]
        if len(slashes) % 2:
            return f"{kept}{match[0][len(slashes) :]}"
        if resolver := _RESOLVER.match(match.string, match.end(1)):
            raise _Broken(
                f"calls the resolver {resolver[1]}, and resolvers work only in a DictConfig that you make and pass"
            )
        if key is None:
            raise _Broken("is not an interpolation of the form ${other.key}; for the text itself, write \\${")
        value = self.value(self._find(key, trail), level)
        if isinstance(value, dict | list):
            raise _Broken(f"puts {key}, which is a list or mapping, inside text")
        return f"{kept}{value if isinstance(value, str) else shown(value)}"

    def _find(self, dotted: str, trail: _Trail) -> _Trail:
        dots, keys = _route(dotted)
        if dots >= len(trail):
            raise _Broken("goes above the top of the config")
        trail = trail[:-dots] if dots else trail[:1]
        for key in keys:
            if isinstance(trail[-1].value, str):
                trail = self._through(trail)
            trail = (*trail, self._child(trail[-1].value, key))
        return trail

    def _through(self, trail: _Trail) -> _Trail:
        """Follows a node on the way to a key, if it is itself an interpolation."""
        node = trail[-1]
        if not (isinstance(node.value, str) and (whole := _WHOLE.fullmatch(node.value))):
            return trail
        self.budget.spend(node.place, nodes=1, size=len(node.value))
        self._enter(node)
        trail = self._through(self._find(whole[1], trail))
        self.following.popitem()
        return trail

    def _child(self, holder: Any, key: str) -> Any:
        known = holder if isinstance(holder, dict) else {}
        if key in known:
            return known[key]
        if isinstance(holder, list):
            if id(holder) not in self.names:
                self.names[id(holder)] = step_positions(holder)
            known = self.names[id(holder)]
            if (position := known.get(key, index_in(key, len(holder)))) is not None:
                return holder[position]
        advice = f"; {hint(key, known, 'keys there')}" if 0 < len(known) <= 100 and len(self.problems) < 100 else ""
        raise _Broken(f"is an interpolation of {shown(key)}, which is not in the config{advice}")
