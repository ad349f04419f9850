"""Reads timm's policy strings, such as `rand-m9-mstd0.5-inc1`, as the arguments of an operator."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from augcfg._model.hints import short_repr

_OPERATOR_BY_HEAD = {"rand": "timm_rand_augment", "augmix": "timm_augmix"}
_OPERATOR_BY_HEAD |= dict.fromkeys(("v0", "v0r", "original", "originalr", "3a"), "timm_auto_augment")
_OPERATOR_BY_HEAD |= dict.fromkeys(("imagenet", "cifar10", "svhn"), "auto_augment")
_KEY_AND_NUMBER = re.compile(r"([a-z]+)([0-9]{1,9}(?:\.[0-9]{0,17})?)")


@dataclass(frozen=True, slots=True)
class Section:
    """One part of a string, between dashes: a key, and then a number or one of some names."""

    argument: str
    least: float = 0
    most: float = 1000
    whole: bool = True
    names: Collection[str] = ()

    def read(self, key: str, text: str) -> Any:
        if self.names:
            if text not in self.names:
                raise ValueError(f"{key} must be followed by one of {', '.join(self.names)}")
            return text
        if (self.whole and not text.isdigit()) or not self.least <= float(text) <= self.most:
            kind = "a whole number" if self.whole else "a number"
            raise ValueError(f"{key} must be followed by {kind} from {self.least:g} to {self.most:g}")
        return int(text) if self.whole else float(text)


def read_policy(policy: str, heads: Collection[str], sections: Mapping[str, Section]) -> dict[str, Any]:
    """The arguments that the string sets. What timm would skip without a word is refused."""
    head, *parts = policy.split("-")
    if head not in heads:
        other = f"; this one is for `op: {_OPERATOR_BY_HEAD[head]}`" if head in _OPERATOR_BY_HEAD else ""
        raise ValueError(f"is {short_repr(policy)}, but must start with {' or '.join(heads)}{other}")
    arguments = {}
    for part in parts:
        try:
            key, text = _split(part, sections)
            if sections[key].argument in arguments:
                raise ValueError(f"{key} is already given")
            arguments[sections[key].argument] = sections[key].read(key, text)
        except ValueError as error:
            raise ValueError(f"is {short_repr(policy)}, and in its part {short_repr(part)}, {error}") from None
    return arguments


def _split(part: str, sections: Mapping[str, Section]) -> tuple[str, str]:
    for key, section in sections.items():
        if section.names and part.startswith(key):
            return key, part.removeprefix(key)
    if (found := _KEY_AND_NUMBER.fullmatch(part)) and found[1] in sections:
        return found[1], found[2]
    keys = ", ".join(f"{key} ({section.argument})" for key, section in sections.items())
    raise ValueError(f"there must be a key and then its value; the keys are {keys}")
