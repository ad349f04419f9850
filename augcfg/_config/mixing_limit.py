"""Refuses mixing steps that follow one another so often that one result would read too many samples."""

from collections.abc import Sequence
from typing import Any

from augcfg._model.base import Operator
from augcfg.ops._control.groups import Group, OneOf
from augcfg.ops._mixing.base import MixingStep

MOST_SAMPLES = 1000


def most_samples_read(config: Any) -> int:
    """In one result of a config, or in one copy of any of its views."""
    shared = samples_read(config.steps)
    return max([shared, *(samples_read(view.steps, shared) for view in config.views.values())])


def samples_read(steps: Sequence[Operator], before: int = 1) -> int:
    """The most samples in one result after these steps, if there are `before` in it already."""
    for step in steps:
        if not step.enabled:
            continue
        if isinstance(step, OneOf):
            before = max([before, *(samples_read([each], before) for each in step.steps)])
        elif isinstance(step, Group):
            before = samples_read(step.steps, before)
        elif isinstance(step, MixingStep):
            before += step.partners * (before if step.partner_steps is None else samples_read(step.partner_steps))
            if before > MOST_SAMPLES:
                raise ValueError(
                    f"by step {step.name or step.op}, one result could read {before} samples, as each partner goes "
                    f"through the earlier mixing steps too; the most is {MOST_SAMPLES}, so give it partner_steps, or "
                    "mix less often"
                )
    return before
