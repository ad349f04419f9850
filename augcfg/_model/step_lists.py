"""Validates a list or mapping of steps, and puts them in their final order."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from augcfg._model.base import Operator, common_keys
from augcfg._model.faults import MOST_FAULTS, Fault, error_of, faults_of
from augcfg._model.hints import closest, hint, short_repr

_UNREGISTERED = "call augcfg.register on its model before loading, or run `augcfg --import MODULE ...`"


class Entry(NamedTuple):
    """A step as it was written. A null one still marks a place for `before` and `after`."""

    key: str | int
    name: str | None
    step: Any


def read_steps(given: Any, known: Mapping[str, type[Operator]]) -> tuple[Operator, ...]:
    entries, steps = entries_of(given), {}
    faults: list[Fault] = []
    for entry in entries:
        if entry.step is not None and len(faults) < MOST_FAULTS:
            try:
                steps[entry.key] = _read_step(entry, entries, known)
            except ValidationError as error:
                faults += [fault.under(entry.key) for fault in faults_of(error)]
    ordered, misplaced = in_run_order(entries)
    if faults := faults + _name_faults(entries) + misplaced:
        raise error_of("steps", faults)
    return tuple([steps[entry.key] for entry in ordered])


def entries_of(given: Any) -> list[Entry]:
    if isinstance(given, list | tuple):
        return [Entry(index, _text_at(step, "name"), step) for index, step in enumerate(given)]
    if not isinstance(given, Mapping):
        raise ValueError(f"must be a list of steps, or a mapping of name to step, not {short_repr(given)}")
    if isinstance(given.get("op"), str):
        raise ValueError("is a single step, but must be a list of steps (start each with `- `) or a mapping of them")
    return [Entry(str(name), str(name), step) for name, step in given.items()]


def in_run_order(entries: list[Entry]) -> tuple[list[Entry], list[Fault]]:
    """The steps that are not null in their final order, and what is wrong with `before` and `after`."""
    names = dict.fromkeys(entry.name for entry in entries if entry.name is not None)
    anchored: dict[tuple[str, str | None], list[Entry]] = defaultdict(list)
    unanchored, faults = [], []
    for entry in entries:
        sides = [(side, name) for side in ("before", "after") if (name := _text_at(entry.step, side)) is not None]
        if len(sides) == 1 and sides[0][1] in names:
            anchored[sides[0]].append(entry)
            continue
        unanchored.append(entry)
        if len(sides) == 2:
            faults.append(Fault((entry.key, "after"), "give before or after, not both"))
        elif sides and len(faults) < MOST_FAULTS:
            side, name = sides[0]
            message = f"no step beside this one is named {short_repr(name)}; {hint(name, list(names)[:100], 'names')}"
            faults.append(Fault((entry.key, side), message, "absent"))
    ordered, stack = [], unanchored[::-1]
    while stack:
        entry = stack.pop()
        before, after = anchored.pop(("before", entry.name), []), anchored.pop(("after", entry.name), [])
        if before or after:
            stack += [*before, entry, *after][::-1]
        elif entry.step is not None:
            ordered.append(entry)
    for (side, name), in_cycle in anchored.items():
        faults += [Fault((entry.key, side), f"{name!r} leads round in a circle of steps") for entry in in_cycle]
    return ordered, faults


def _read_step(entry: Entry, entries: list[Entry], known: Mapping[str, type[Operator]]) -> Operator:
    step, placed = entry.step, {"name": entry.name, "before": None, "after": None}
    if isinstance(step, Operator):
        return step.model_copy(update=placed)
    if not isinstance(step, Mapping):
        example = step if isinstance(step, str) and step in known else "flip"
        raise error_of("step", [Fault((), f"must be a mapping such as {{op: {example}}}, not {short_repr(step)}")])
    op = step.get("op")
    if op is None:
        raise error_of("step", _faults_without_op(entry, entries, known))
    if not isinstance(op, str) or op not in known:
        unregistered = isinstance(op, str) and "." in op and not closest(op, [name for name in known if "." in name])
        advice = _UNREGISTERED if unregistered else hint(op, known, "operators")
        raise error_of("step", [Fault(("op",), f"unknown operator {short_repr(op)}; {advice}")])
    try:
        return known[op].model_validate(step).model_copy(update=placed)
    except ValidationError as error:
        raise error_of("step", [fault.under(op) for fault in faults_of(error)]) from None


def _faults_without_op(entry: Entry, entries: list[Entry], known: Mapping[str, type[Operator]]) -> list[Fault]:
    """Reports a missing `op`, and checks what can be checked without it: unknown keys, and the keys of every step."""
    step, advice = entry.step, "it names the operator, as in `op: flip`"
    others = [other.name for other in entries[:100] if other.name and _text_at(other.step, "op")]
    if named := [key for key in (*step, entry.name) if key in known]:
        advice = f"did you mean `op: {named[0]}`?"
    elif meant := closest(entry.name, others):
        advice = f"to change an inherited step, did you mean {meant!r}?"
    faults = [Fault(("op",), f"is required; {advice}", "absent")]
    keys = dict.fromkeys(key for model in known.values() for key in model.model_fields)
    for key in [key for key in step if key not in keys and step[key] is not None][:MOST_FAULTS]:
        faults.append(Fault((str(key),), f"no operator has this key; {hint(key, keys, 'keys')}", "unknown"))
    try:  # `Operator` is abstract, so an operator with no required arguments stands in for it.
        known["flip"].model_validate({key: step[key] for key in common_keys(known.values()) if key in step})
    except ValidationError as error:
        faults += faults_of(error)
    return faults


def _name_faults(entries: list[Entry]) -> list[Fault]:
    seen, faults = set(), []
    for key, name, step in entries:
        if (own := _text_at(step, "name")) not in (None, name):
            faults.append(Fault((key, "name"), f"is {short_repr(own)}, but the step's key already names it"))
        elif name == "":
            faults.append(Fault((key, "name"), "cannot be empty"))
        elif name is not None and name in seen:
            faults.append(Fault((key, "name"), f"duplicate name {short_repr(name)}; give each step its own"))
        seen.add(name)
    return faults


def _text_at(step: Any, key: str) -> str | None:
    value = step.get(key) if isinstance(step, Mapping) else getattr(step, key) if isinstance(step, Operator) else None
    return value if isinstance(value, str) else None
