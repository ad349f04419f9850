"""Whether a config depends on the epoch, and in which epochs it changes."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from augcfg._compiler.steps import walk
from augcfg._errors import InputError
from augcfg._random.draws import StepNode
from augcfg._random.values import Schedule


@dataclass(frozen=True, slots=True)
class Timeline:
    """Divides the epochs into periods, within each of which the same steps run with the same arguments."""

    step: str
    """The label of the first step that depends on the epoch."""
    changes: Sequence[int]
    """The epochs at which a step starts or ends, or a schedule has an entry, in order and from 0."""
    linear_until: int
    """Where the last linear schedule ends. Each epoch before that is a period of its own."""

    @classmethod
    def of(cls, nodes: Sequence[StepNode]) -> Self | None:
        """`None` if no step depends on the epoch."""
        labels, changes, linear_until = [], {0}, 0
        for node in walk(nodes):
            schedules = [part for part in node.parts() if isinstance(part, Schedule)]
            own = set(filter(None, chain(node.epochs or (), *(each.at for each in schedules))))
            labels += [node.label] if own else []
            changes |= own
            linear_until = max([linear_until, *(each.at[-1] for each in schedules if each.linear)])
        return cls(labels[0], sorted(changes), linear_until) if labels else None

    def period(self, epoch: int) -> int:
        """The first epoch of this one's period."""
        return epoch if epoch < self.linear_until else self.changes[bisect_right(self.changes, epoch) - 1]

    def unknown_epoch(self, remedy: str) -> InputError:
        """The error for a caller that does not have the real epoch."""
        return InputError(f"{self.step} depends on the epoch, by `epochs` or a schedule, but {remedy}")
