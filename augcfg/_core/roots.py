"""Inverts, on many points at once, the maps that have no inverse in closed form."""

from collections.abc import Callable

import numpy as np

from augcfg._core.numbers import Array, Nums

_HALVINGS = 48
_NEWTON_STEPS = 24
_NUDGE = 1e-4
_CLOSE = 1e-7
_RESTARTS = 12
_GOLDEN_ANGLE = 2.399963


def solve_increasing(function: Callable[[Array], Array], target: Array, limit: Array) -> Array:
    """Where, from 0 to `limit`, an increasing function comes closest to `target`."""
    low, step = np.zeros_like(limit), limit
    for _ in range(_HALVINGS):
        step = step / 2
        low = np.where(function(low + step) <= target, low + step, low)
    return low


def solve_near_identity(function: Callable[[Nums], Nums], target: Nums, reach: Nums) -> Nums:
    """A point that the function, which moves none by more than `reach` on each axis, takes to `target`.

    Where the function folds, Newton's method can stall, so it starts again from points on a spiral.
    """
    goal = np.stack(np.broadcast_arrays(*target, *function(target))[: len(target)]).astype(np.float64)
    best, error = _newton(function, goal, goal)
    for attempt in range(1, _RESTARTS + 1):
        if not (error > _CLOSE).any():
            break
        turns = [np.cos(attempt * _GOLDEN_ANGLE * (1 + axis // 2) + axis * np.pi / 2) for axis in range(len(goal))]
        start = [x + 0.4 * (attempt / _RESTARTS) ** 0.5 * r * t for x, r, t in zip(goal, reach, turns, strict=True)]
        other, other_error = _newton(function, goal, np.stack(start))
        better = (error > _CLOSE) & (other_error < error)
        best, error = np.where(better, other, best), np.where(better, other_error, error)
    return tuple(best)


def _newton(function: Callable[[Nums], Nums], goal: Array, point: Array) -> tuple[Array, Array]:
    """Damped steps, each kept only where it helps. The first axis is the coordinate. Returns the errors too."""
    ndim = len(goal)
    nudges = _NUDGE * np.eye(ndim, ndim + 1, 1).reshape(ndim, ndim + 1, *(1,) * (goal.ndim - 1))

    def probe(at: Array) -> tuple[Array, Array]:
        """The step from there, and the error there."""
        misses = np.stack(function(tuple(at[:, None] + nudges))) - goal[:, None]
        slopes = np.moveaxis((misses[:, 1:] - misses[:, :1]) / _NUDGE, (0, 1), (-2, -1))
        slopes = np.where(np.abs(np.linalg.det(slopes))[..., None, None] > 1e-9, slopes, np.eye(ndim))
        step = np.linalg.solve(slopes, np.moveaxis(misses[:, 0], 0, -1)[..., None])[..., 0]
        return np.moveaxis(step, -1, 0), np.linalg.norm(misses[:, 0], axis=0)

    step, error = probe(point)
    for _ in range(_NEWTON_STEPS):
        if not (error > _CLOSE).any():
            break
        trial = point - step
        next_step, next_error = probe(trial)
        better = (error > _CLOSE) & (next_error < error)
        point, error = np.where(better, trial, point), np.where(better, next_error, error)
        step = np.where(better, next_step, step / 3)
    return point, error
