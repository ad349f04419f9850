"""Turns a key, or a random number in `[0, 1)`, into a draw. Later releases must give the same values."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, count, pairwise
from typing import Any

import numpy as np

from augcfg._ir.numbers import (
    Key,
    Num,
    Nums,
    Symbolic,
    clip,
    concrete,
    exp,
    floor,
    log,
    maximum,
    minimum,
    normal_quantile,
    round_away,
    settled,
    sqrt,
    total,
    where,
)
from augcfg._random.call_args import unpack
from augcfg._random.keys import branch, to_unit
from augcfg._random.values import Beta, Choice, Domain, LogUniform, Normal, Piecewise, Uniform

_LEAST_UNIT = 2.0**-53
_ATTEMPTS_ON_A_TAPE = 3
"""A tape makes these without a branch. They all fail for at most one Gamma draw in 8,000."""


def standard_normal(unit: Num) -> Num:
    """The normal draw that a uniform one in `[0, 1)` stands for. It is finite even at 0."""
    return normal_quantile(clip(unit, _LEAST_UNIT, 1))


def weighted(unit: Num, weights: Sequence[float]) -> Num:
    """An index, chosen in proportion to its weight."""
    edges = list(accumulate(weights))
    return sum([unit * edges[-1] >= edge for edge in edges if edge < edges[-1]], 0)


def log_gamma(key: Key, shape: Num) -> Num:
    """The logarithm of a draw from Gamma(`shape`, 1), since with a small shape the draw itself underflows.

    It is Marsaglia and Tsang's rejection method. A shape under 1 is drawn as `shape + 1`, and then scaled down.
    """
    d = where(shape < 1, shape + 1, shape) - 1 / 3
    c = 1 / sqrt(9 * d)
    found: Any = False
    log_cube: Num = 0.0
    for attempt in count(1):
        x = normal_quantile(_open_unit(key, 2 * attempt - 1))
        root = 1 + c * x
        candidate = 3 * log(maximum(root, _LEAST_UNIT))
        bound = x * x / 2 + d * (1 - root * root * root + candidate)
        log_cube = where(found, log_cube, candidate)
        found = found | ((root > 0) & (log(_open_unit(key, 2 * attempt)) < bound))
        if isinstance(found, Symbolic) and attempt < _ATTEMPTS_ON_A_TAPE:
            continue
        if found.all() if isinstance(found, np.ndarray) else found:
            break
    return log(d) + log_cube + where(shape < 1, log(_open_unit(key, 0)) / shape, 0.0)


def dirichlet(key: Key, concentrations: Nums) -> Nums:
    """Shares that add up to 1. An operator gets the key from `draw.noise_key(name, per_frame=False)`."""
    logs = [log_gamma(branch(key, i), shape) for i, shape in enumerate(concentrations)]
    largest = reduce(maximum, logs)
    gammas = [exp(each - largest) for each in logs]
    whole = total(gammas)
    return tuple([gamma / whole for gamma in gammas])


def beta(key: Key, a: Num, b: Num) -> Num:
    """A draw from Beta(`a`, `b`), from 0 to 1."""
    return dirichlet(key, (a, b))[0]


def _open_unit(key: Key, counter: int) -> Num:
    """A random number in `(0, 1)`."""
    return maximum(to_unit(branch(key, counter)), _LEAST_UNIT)


def drawn(form: Uniform | LogUniform | Piecewise | Normal | Beta | Choice, key: Key, domain: Domain) -> Any:
    if isinstance(form, Beta):
        return clip(beta(key, form.a, form.b), *domain.bounds)
    unit = to_unit(key)
    if isinstance(form, Uniform):
        if domain.integer:
            return int(form.low) + floor(unit * (form.high - form.low + 1))
        return minimum(form.low + unit * (form.high - form.low), form.high)
    if isinstance(form, Piecewise):
        place = unit * (len(form.edges) - 1)
        climbed = [(high - low) * clip(place - i, 0.0, 1.0) for i, (low, high) in enumerate(pairwise(form.edges))]
        return minimum(total(climbed, form.edges[0]), form.edges[-1])
    if isinstance(form, Choice):
        index = floor(unit * len(form.options)) if form.weights is None else weighted(unit, form.weights)
        if isinstance(index, np.ndarray):
            if domain.names:
                return form.options[settled(index)]
            return unpack(np.array(form.options)[index], index.ndim)
        return form.options[concrete(index)]
    if isinstance(form, LogUniform):
        value = clip(exp(log(form.low) + unit * (log(form.high) - log(form.low))), form.low, form.high)
    else:
        value = clip(form.mean + form.std * standard_normal(unit), *domain.bounds)
    return round_away(value) if domain.integer else value
