"""Finds steps that need a full scale where an earlier step may have ended it."""

from collections.abc import Iterator, Mapping
from typing import Any

from augcfg._model.base import Operator
from augcfg._model.faults import Fault
from augcfg._model.step_lists import arranged, entries_of
from augcfg._random.values import Arg, Normal, stated_numbers
from augcfg.ops._control.groups import Group, OneOf, SomeOf


def full_scale_faults(holder: Any, given: Any, ended_by: Operator | None = None) -> Iterator[Fault]:
    """For a config or group, and the data that it was validated from."""
    ends = list(map(_ender, holder.steps))
    if not (ended_by or any(ends)):
        return
    stated = given.get("steps") if isinstance(given, Mapping) else given.steps
    entries, _ = arranged(entries_of(() if stated is None else stated))
    enders = [(step, ender) for step, ender in zip(holder.steps, ends, strict=True) if ender]
    in_turn = not _runs_one(holder)
    shuffled = in_turn and isinstance(holder, SomeOf) and holder.shuffle
    for entry, step, end in zip(entries, holder.steps, ends, strict=True):
        earlier = ended_by or next((ender for other, ender in enders[:2] if shuffled and other is not step), None)
        if step.enabled and earlier and step.needs_full_scale():
            remedy = ", or add `units: value`" if "units" in type(step).model_fields else ""
            message = f"needs a full scale, and there is none after {earlier.op}; put it before that step{remedy}"
            yield Fault(("steps", entry.key), message)
        if step.enabled and isinstance(step, Group):
            for fault in full_scale_faults(step, entry.step, earlier):
                yield fault.under("steps", entry.key, step.op)
        if in_turn:
            ended_by = ended_by or end


def _ender(step: Operator) -> Operator | None:
    """This step, or one inside it, if that leaves no full scale."""
    if not step.enabled:
        return None
    if isinstance(step, Group):
        return next(filter(None, map(_ender, step.steps)), None)
    return step if step.ends_full_scale else None


def _runs_one(holder: Any) -> bool:
    if isinstance(holder, SomeOf):
        return not isinstance(holder.n, Arg | Normal) and max(stated_numbers(holder.n)) <= 1
    return isinstance(holder, OneOf)
