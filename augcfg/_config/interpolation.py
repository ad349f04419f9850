"""Expands OmegaConf-style `${other.key}` interpolations, within the size limits. No resolver is ever run."""

import re
from functools import lru_cache
from typing import Any

from augcfg._config.tree import Budget, Node, Place, Problem, index_in, path_of, step_positions, too_large
from augcfg._model.faults import MOST_FAULTS
from augcfg._model.hints import hint, short_repr

_OPENING = re.compile(r"(?<!\\)(\\*+)\$\{")
_REFERENCE = re.compile(_OPENING.pattern + r"(?:([^{}$:]*+)\})?")
_WHOLE = re.compile(r"\$\{([^{}$:]*+)\}")
_RESOLVER = re.compile(r"\$\{\s*+([\w.-]++)\s*+:")
_MOST_HOPS = 64
_Lineage = tuple[Node, ...]
"""A node's ancestors from the root down, then the node. Relative references such as `${..key}` climb it."""


class Unresolved(str):
    """Stands for a value that is not known: an interpolation that failed, or Hydra's `???`."""


class _ExpansionError(Exception):
    """An interpolation cannot be expanded. The message goes after the quoted text."""


def escaped(text: str) -> str:
    """Escapes each `${`, so that expanding the result gives this text back."""
    return _OPENING.sub(r"\1\1\\${", text)


def expand(root: Node) -> tuple[Any, list[Problem]]:
    """The tree as plain Python values, and a problem for each value that is left `Unresolved`."""
    expander = _Expander()
    return expander.value((root,), 0), list(expander.problems)


def check_expansion(lineage: _Lineage) -> None:
    """Raises if expanding the interpolations under this node would pass the size limits."""
    _Expander().value(lineage, 0)


@lru_cache(maxsize=256)
def _parse_reference(dotted: str) -> tuple[int, list[str]]:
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
        self.active: dict[int, None] = {}
        """The ids of the interpolations being expanded, outermost first."""
        self.positions_by_list: dict[int, dict[str, int]] = {}

    def value(self, lineage: _Lineage, level: int) -> Any:
        value, place = lineage[-1]
        if isinstance(value, str):
            self.budget.spend(place, nodes=1, size=_size_of(value, place))
            return self._expand_or_report(lineage, level) if "${" in value or value == "???" else value
        if isinstance(value, list):
            self.budget.spend(place, nodes=1, level=level + 1)
            return [self.value((*lineage, child), level + 1) for child in value]
        if isinstance(value, dict):
            self.budget.spend(place, nodes=1, size=_size_of("".join(value), place), level=level + 1)
            return {key: self.value((*lineage, child), level + 1) for key, child in value.items()}
        self.budget.spend(place, nodes=1)
        return value

    def _expand_or_report(self, lineage: _Lineage, level: int) -> Any:
        text, place = lineage[-1]
        hops = len(self.active)
        try:
            return self._expand_text(lineage, level)
        except _ExpansionError as error:
            if hops:  # Only the outermost interpolation of a chain is reported.
                raise
            if len(self.problems) < MOST_FAULTS:
                self.problems[place.problem(f"{short_repr(text)} {error}")] = None
            return Unresolved(text)
        finally:
            while len(self.active) > hops:
                self.active.popitem()

    def _expand_text(self, lineage: _Lineage, level: int) -> Any:
        text = lineage[-1].value
        if text == "???":
            raise _ExpansionError("marks a value that must still be given")
        self._enter(lineage[-1])
        if whole := _WHOLE.fullmatch(text):
            return self.value(self._find(whole[1], lineage), level)
        return _REFERENCE.sub(lambda match: self._substitute(match, lineage, level), text)

    def _enter(self, node: Node) -> None:
        if id(node) in self.active:
            raise _ExpansionError("is an interpolation that leads round in a circle")
        if len(self.active) == _MOST_HOPS:
            raise too_large(node.place, "has too deep a chain of interpolations")
        self.active[id(node)] = None

    def _substitute(self, match: re.Match[str], lineage: _Lineage, level: int) -> str:
        slashes, key = match.groups()
        kept = slashes[: len(slashes) // 2]
        if len(slashes) % 2:
            return f"{kept}{match[0][len(slashes) :]}"
        if resolver := _RESOLVER.match(match.string, match.end(1)):
            advice = "resolvers work only in a DictConfig that you make and pass"
            raise _ExpansionError(f"calls the resolver {resolver[1]}, and {advice}")
        if key is None:
            raise _ExpansionError("is not an interpolation of the form ${other.key}; for the text itself, write \\${")
        value = self.value(self._find(key, lineage), level)
        if isinstance(value, dict | list):
            raise _ExpansionError(f"puts {key}, which is a list or mapping, inside text")
        return f"{kept}{value if isinstance(value, str) else short_repr(value)}"

    def _find(self, dotted: str, lineage: _Lineage) -> _Lineage:
        dots, keys = _parse_reference(dotted)
        if dots >= len(lineage):
            raise _ExpansionError("goes above the top of the config")
        lineage = lineage[:-dots] if dots else lineage[:1]
        for key in keys:
            if isinstance(lineage[-1].value, str):
                lineage = self._dereference(lineage)
            lineage = (*lineage, self._child(lineage[-1].value, key))
        return lineage

    def _dereference(self, lineage: _Lineage) -> _Lineage:
        """If the last node is a whole interpolation, goes to the node that it names, so that a path can continue."""
        node = lineage[-1]
        if not (isinstance(node.value, str) and (whole := _WHOLE.fullmatch(node.value))):
            return lineage
        self.budget.spend(node.place, nodes=1, size=len(node.value))
        self._enter(node)
        lineage = self._dereference(self._find(whole[1], lineage))
        self.active.popitem()
        return lineage

    def _child(self, parent: Any, key: str) -> Any:
        known = parent if isinstance(parent, dict) else {}
        if key in known:
            return known[key]
        if isinstance(parent, list):
            if id(parent) not in self.positions_by_list:
                self.positions_by_list[id(parent)] = step_positions(parent)
            known = self.positions_by_list[id(parent)]
            if (position := known.get(key, index_in(key, len(parent)))) is not None:
                return parent[position]
        advice = f"; {hint(key, known, 'keys there')}" if 0 < len(known) <= 100 and len(self.problems) < 100 else ""
        raise _ExpansionError(f"is an interpolation of {short_repr(key)}, which is not in the config{advice}")
