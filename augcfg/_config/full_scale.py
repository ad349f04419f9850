"""Finds steps that need the image's full scale but may run after a step, such as `normalize`, that removes it."""

from collections.abc import Iterator, Mapping
from typing import Any

from augcfg._model.base import Operator
from augcfg._model.faults import Fault
from augcfg._model.step_lists import entries_of, in_run_order
from augcfg._random.values import Arg, Normal, literal_numbers
from augcfg.ops._control.groups import Group, OneOf, SomeOf


def full_scale_faults(parent: Any, given: Any, removed_by: Operator | None = None) -> Iterator[Fault]:
    """Checks a config or group. `given` is the data that it was validated from, whose keys locate the faults."""
    removers = list(map(_removing_step, parent.steps))
    if not (removed_by or any(removers)):
        return
    written = given.get("steps") if isinstance(given, Mapping) else given.steps
    entries, _ = in_run_order(entries_of(() if written is None else written))
    sequential = not _runs_at_most_one(parent)
    # In a shuffled group any other step may run first. Of two that remove the scale, one is always another step.
    shuffled = sequential and isinstance(parent, SomeOf) and parent.shuffle
    first_two = [(step, remover) for step, remover in zip(parent.steps, removers, strict=True) if remover][:2]
    for entry, step, remover in zip(entries, parent.steps, removers, strict=True):
        earlier = removed_by or next((found for other, found in first_two if shuffled and other is not step), None)
        if step.enabled and earlier and step.needs_full_scale():
            remedy = ", or add `units: value`" if "units" in type(step).model_fields else ""
            message = f"needs a full scale, and there is none after {earlier.op}; put it before that step{remedy}"
            yield Fault(("steps", entry.key), message)
        if step.enabled and isinstance(step, Group):
            for fault in full_scale_faults(step, entry.step, earlier):
                yield fault.under("steps", entry.key, step.op)
        if sequential:
            removed_by = removed_by or remover


def _removing_step(step: Operator) -> Operator | None:
    """This step or the first one inside it that removes the full scale, if any."""
    if not step.enabled:
        return None
    if isinstance(step, Group):
        return next(filter(None, map(_removing_step, step.steps)), None)
    return step if step.ends_full_scale else None


def _runs_at_most_one(parent: Any) -> bool:
    if isinstance(parent, SomeOf):
        return not isinstance(parent.n, Arg | Normal) and max(literal_numbers(parent.n)) <= 1
    return isinstance(parent, OneOf)
