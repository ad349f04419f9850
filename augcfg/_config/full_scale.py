"""Finds steps that need the image's full scale but may run after a step, such as `normalize`, that removes it."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from augcfg._model.base import Operator, epochs_of
from augcfg._model.faults import MOST_FAULTS, Fault
from augcfg._model.step_lists import entries_of, in_run_order
from augcfg._random.schedules import is_within
from augcfg._random.values import Arg, Normal, literal_numbers, parts
from augcfg.ops._control.groups import Group, OneOf, SomeOf

_MOST_EPOCHS = 64


def full_scale_faults(config: Any, given: Any) -> Iterable[Fault]:
    """`given` is the data that the config was validated from, whose keys locate the faults."""
    if not any(_all_faults(config, given, None)):
        return ()
    # Two steps that ever run together do so in the epoch in which the later one starts.
    starts = sorted({0, *(epoch for part in (config, *config.views.values()) for epoch in _first_epochs(part))})
    epochs = starts if len(starts) <= _MOST_EPOCHS else [None]
    return dict.fromkeys(fault for epoch in epochs for fault in islice(_all_faults(config, given, epoch), MOST_FAULTS))


def _all_faults(config: Any, given: Any, epoch: int | None) -> Iterator[Fault]:
    """Checks the shared steps, and each view as it follows them."""
    yield from _faults(config, given, epoch)
    removed_by = next(filter(None, (_removing_step(step, epoch) for step in config.steps)), None)
    for name, view in config.views.items():
        written = given["views"] if isinstance(given, Mapping) else given.views
        yield from (fault.under("views", name) for fault in _faults(view, written[name], epoch, removed_by))


def _first_epochs(parent: Any) -> Iterator[int]:
    for step in parent.steps:
        yield (epochs_of(step) or (0,))[0]
        yield from _first_epochs(step) if isinstance(step, Group) else ()


def _may_run(step: Operator, epoch: int | None) -> bool:
    """An `epoch` of `None` stands for any."""
    return step.enabled and (epoch is None or is_within(epoch, epochs_of(step)))


def _faults(parent: Any, given: Any, epoch: int | None, removed_by: Operator | None = None) -> Iterator[Fault]:
    """Checks a config or group in one epoch."""
    removers = [_removing_step(step, epoch) for step in parent.steps]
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
        if _may_run(step, epoch) and earlier and step.needs_full_scale():
            remedy = ", or add `units: value`" if "units" in type(step).model_fields else ""
            message = f"needs a full scale, and there is none after {earlier.op}; put it before that step{remedy}"
            yield Fault(("steps", entry.key), message)
        if _may_run(step, epoch) and isinstance(step, Group):
            for fault in _faults(step, entry.step, epoch, earlier):
                yield fault.under("steps", entry.key, step.op)
        if sequential:
            removed_by = removed_by or remover


def _removing_step(step: Operator, epoch: int | None) -> Operator | None:
    """This step or the first one inside it that removes the full scale, if any."""
    if not _may_run(step, epoch):
        return None
    if isinstance(step, Group):
        return next(filter(None, (_removing_step(inner, epoch) for inner in step.steps)), None)
    return step if step.ends_full_scale else None


def _runs_at_most_one(parent: Any) -> bool:
    if isinstance(parent, SomeOf):
        unbounded = any(isinstance(part, Arg | Normal) for part in parts(parent.n))
        return not unbounded and max(literal_numbers(parent.n)) <= 1
    return isinstance(parent, OneOf)
