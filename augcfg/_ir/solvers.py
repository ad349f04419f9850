"""Numerical inverses of distortions that have none in closed form, on many points at once."""

from collections.abc import Callable

import numpy as np

from augcfg._ir.numbers import Array

_HALVINGS = 48
_NEWTON_STEPS = 24
_NUDGE = 1e-4
_CLOSE = 1e-7
_RESTARTS = 24
_SCATTER = np.array([0.8191725, 0.6710436, 0.5497005])  # Their multiples, modulo 1, cover a cube evenly.


def solve_increasing(function: Callable[[Array], Array], goal: Array, limit: Array) -> Array:
    """By bisection: where, from 0 to `limit`, an increasing function comes closest to `goal`."""
    low, step = np.zeros_like(limit), limit
    for _ in range(_HALVINGS):
        step = step / 2
        low = np.where(function(low + step) <= goal, low + step, low)
    return low


def solve_near_identity(function: Callable[[Array], Array], reach: Array, goals: Array) -> Array:
    """Solves `function(points) = goals` for `(axes, N)` points. The function moves none by more than `reach`.

    Where the function folds, Newton's method can stall, so it starts again from other points within reach.
    """
    points, errors = _newton(function, goals, goals.copy())
    for attempt in range(1, _RESTARTS + 1):
        stalled = np.flatnonzero(errors > _CLOSE)
        if not len(stalled):
            break
        shift = ((attempt * _SCATTER[: len(reach)]) % 1 - 0.5) * reach
        others, other_errors = _newton(function, goals[:, stalled], goals[:, stalled] + shift[:, None])
        better = other_errors < errors[stalled]
        points[:, stalled[better]], errors[stalled[better]] = others[:, better], other_errors[better]
    return points


def _newton(function: Callable[[Array], Array], goals: Array, points: Array) -> tuple[Array, Array]:
    """Moves the points by damped steps, each kept only where it helps. Returns them and their errors."""
    steps, errors = _probe(function, goals, points)
    for _ in range(_NEWTON_STEPS):
        active = np.flatnonzero(errors > _CLOSE)
        if not len(active):
            break
        trials = points[:, active] - steps[:, active]
        next_steps, next_errors = _probe(function, goals[:, active], trials)
        better = next_errors < errors[active]
        steps[:, active] = np.where(better, next_steps, steps[:, active] / 3)
        points[:, active[better]], errors[active[better]] = trials[:, better], next_errors[better]
    return points, errors


def _probe(function: Callable[[Array], Array], goals: Array, points: Array) -> tuple[Array, Array]:
    """The Newton step at each point, by finite differences, and the error there."""
    axes = len(goals)
    nudged = points[:, None] + _NUDGE * np.eye(axes, axes + 1, 1)[..., None]
    values = function(nudged.reshape(axes, -1)).reshape(nudged.shape)
    misses, slopes = values[:, 0] - goals, np.moveaxis(values[:, 1:] - values[:, :1], -1, 0) / _NUDGE
    slopes[np.abs(np.linalg.det(slopes)) < 1e-9] = np.eye(axes)
    return np.linalg.solve(slopes, misses.T[..., None])[..., 0].T, np.linalg.norm(misses, axis=0)
