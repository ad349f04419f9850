"""Pairs inputs with the names by which annotations know them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from augcfg._cli.inputs import Input
from augcfg._cli.paths import absolute, folded
from augcfg._errors import InputError


def match_names(inputs: Sequence[Input], names: Collection[str], key: Callable[[str], str] = str) -> dict[str, str]:
    """Pairs inputs' names with the relative paths by which annotations know them, which may start in another folder.

    The `key` of an input's own relative path is best, and then that of a longer end of its whole path. A shorter
    end, or one in another case, counts only if it fits no other input.
    """
    matches: dict[str, str] = {}
    loose: dict[str, str] = {}
    by_folded = {folded(name): name for name in names}
    for item in inputs:
        parts, own = absolute(item.path).parts, item.name.count("/") + 1
        for length in (*range(own, len(parts)), *range(own - 1, 0, -1)):
            if (name := key("/".join(parts[-length:]))) in names:
                (matches if length >= own else loose)[item.name] = name
                break
            if folded(name) in by_folded:
                loose[item.name] = by_folded[folded(name)]
                break
    claims, taken = Counter(loose.values()), set(matches.values())
    for item_name, name in loose.items():
        if name not in taken and claims[name] > 1:
            rivals = " and ".join([f"'{other}'" for other in loose if loose[other] == name][:2])
            raise InputError(f"the annotations of '{name}' fit both {rivals}; run each folder with its own annotations")
        if name not in taken:
            matches[item_name] = name
    return matches


def match_endings(inputs: Sequence[Input], names: Collection[str], matched: dict[str, str]) -> dict[str, str]:
    """For the inputs not yet `matched`, the names that start in another machine's folders.

    The longest ending that an input shares with any name must be that of no other input, and of no other name.
    """
    if len(matched) == len(inputs):
        return {}
    listed = defaultdict(list)
    for name in names:
        for ending in _endings(name):
            listed[ending].append(name)
    endings = {item.name: _endings(absolute(item.path).as_posix()) for item in inputs}
    uses, taken, matches = Counter(each for own in endings.values() for each in own), set(matched.values()), {}
    for item_name, own in endings.items():
        ending = next((each for each in own if each in listed), "")
        if item_name not in matched and uses[ending] == len(listed.get(ending, "")) == 1:
            matches[item_name] = listed[ending][0]
    return {item_name: name for item_name, name in matches.items() if name not in taken}


def _endings(path: str) -> list[str]:
    """The longest first."""
    parts = folded(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
