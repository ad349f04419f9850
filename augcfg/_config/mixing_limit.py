"""Refuses mixing steps that follow one another so often that one result would read too many samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from augcfg._config.running import epochs_to_check, may_run, runs_at_most_one
from augcfg._model.base import Operator
from augcfg.ops._control.groups import Group
from augcfg.ops._mixing.base import MixingStep

_MOST_SAMPLES = 1000
_MOST_IN_A_ROW = 50
"""Planning recurses through each, and must stay within Python's limit."""


class _Mixed(NamedTuple):
    samples: int = 1
    depth: int = 0
    """The most mixing steps that any of the samples has been through."""


def most_samples_read(config: Any) -> int:
    """In one result of a config, or in one copy of any of its views."""
    rows = [(*config.steps, *view.steps) for view in config.views.values()] or [config.steps]
    return max([_after(steps, epoch, _Mixed()).samples for steps in rows for epoch in epochs_to_check(steps)])


def _after(steps: Sequence[Operator], epoch: int | None, mixed: _Mixed) -> _Mixed:
    for step in steps:
        if not may_run(step, epoch):
            continue
        if isinstance(step, Group) and runs_at_most_one(step):
            outcomes = [mixed, *(_after([each], epoch, mixed) for each in step.steps)]
            mixed = _Mixed(max([each.samples for each in outcomes]), max([each.depth for each in outcomes]))
        elif isinstance(step, Group):
            mixed = _after(step.steps, epoch, mixed)
        elif isinstance(step, MixingStep):
            partner = mixed if step.partner_steps is None else _after(step.partner_steps, epoch, _Mixed())
            mixed = _Mixed(mixed.samples + step.partners * partner.samples, 1 + max(mixed.depth, partner.depth))
            _check(mixed, step.name or step.op)
    return mixed


def _check(mixed: _Mixed, step: str) -> None:
    if mixed.samples > _MOST_SAMPLES:
        raise ValueError(
            f"by step {step}, one result could read {mixed.samples} samples, as each partner goes through the earlier "
            f"mixing steps too; the most is {_MOST_SAMPLES}, so give it partner_steps, or mix less often"
        )
    if mixed.depth > _MOST_IN_A_ROW:
        raise ValueError(
            f"by step {step}, a sample could be mixed over {_MOST_IN_A_ROW} times in a row; mix less often"
        )
