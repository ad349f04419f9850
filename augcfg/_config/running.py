"""Which steps may run together, for the checks that a config gets when it is loaded."""

from collections.abc import Iterator, Sequence
from typing import Any

from augcfg._model.base import Operator, epochs_of
from augcfg._random.schedules import is_within
from augcfg._random.values import Arg, Normal, literal_numbers, parts
from augcfg.ops._control.groups import Group, OneOf, SomeOf
from augcfg.ops._mixing.base import MixingStep

_MOST_EPOCHS = 64


def epochs_to_check(steps: Sequence[Operator]) -> Sequence[int | None]:
    """Steps that ever run together do so in the epoch in which the last of them starts. `None` stands for any."""
    starts = sorted({0, *_first_epochs(steps)})
    return starts if len(starts) <= _MOST_EPOCHS else [None]


def _first_epochs(steps: Sequence[Operator]) -> Iterator[int]:
    for step in steps:
        yield (epochs_of(step) or (0,))[0]
        if isinstance(step, Group):
            yield from _first_epochs(step.steps)
        elif isinstance(step, MixingStep):
            yield from _first_epochs(step.partner_steps or ())


def may_run(step: Operator, epoch: int | None) -> bool:
    """An `epoch` of `None` stands for any."""
    return step.enabled and (epoch is None or is_within(epoch, epochs_of(step)))


def runs_at_most_one(parent: Any) -> bool:
    if isinstance(parent, SomeOf):
        unbounded = any(isinstance(part, Arg | Normal) for part in parts(parent.n))
        return not unbounded and max(literal_numbers(parent.n)) <= 1
    return isinstance(parent, OneOf)
