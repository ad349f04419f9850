"""Turns a random number in `[0, 1)` into a draw. Later releases must give the same values."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from augcfg._ir.numbers import Num, clip, concrete, exp, floor, log, minimum, normal_quantile, round_away
from augcfg._random.call_args import unpack
from augcfg._random.values import Choice, Domain, LogUniform, Normal, Uniform


def weighted(unit: Num, weights: Sequence[float]) -> Num:
    """An index, chosen in proportion to its weight."""
    edges = list(accumulate(weights))
    return sum([unit * edges[-1] >= edge for edge in edges if edge < edges[-1]], 0)


def drawn(form: Uniform | LogUniform | Normal | Choice, unit: Num, domain: Domain) -> Any:
    if isinstance(form, Uniform):
        if domain.integer:
            return int(form.low) + floor(unit * (form.high - form.low + 1))
        return minimum(form.low + unit * (form.high - form.low), form.high)
    if isinstance(form, Choice):
        index = floor(unit * len(form.options)) if form.weights is None else weighted(unit, form.weights)
        if isinstance(index, np.ndarray):
            return unpack(np.array(form.options)[index], index.ndim)
        return form.options[concrete(index)]
    if isinstance(form, LogUniform):
        value = clip(exp(log(form.low) + unit * (log(form.high) - log(form.low))), form.low, form.high)
    else:
        value = clip(form.mean + form.std * normal_quantile(clip(unit, 2.0**-53, 1)), *domain.bounds)
    return round_away(value) if domain.integer else value
