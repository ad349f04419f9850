"""Geometry and filters on one `[D]HWC` frame."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from augcfg._core import matrices
from augcfg._core.geometry import MAX_COORDINATE, NEAREST_BIAS, Border, Interpolation, Move, Resize, Warp
from augcfg._core.numbers import Array
from augcfg._core.primitives import Convolve, Median, Unsharp
from augcfg._core.regions import fold

_RADIUS = {"linear": 1, "cubic": 2}


def fetch(frame: Array, indices: Sequence[Array], border: Border) -> Array:
    """The pixels at these indices, an array for each axis, wherever they lie."""
    indices, size = np.broadcast_arrays(*indices), frame.shape[:-1]
    if frame.size:
        pixels = frame[tuple(fold(index, extent, border.policy) for index, extent in zip(indices, size, strict=True))]
    else:
        pixels = np.empty((*indices[0].shape, frame.shape[-1]), frame.dtype)
    if border.policy == "pad":
        for index, extent in zip(indices, size, strict=True):
            pixels[(index < 0) | (index >= extent)] = border.fill
    return np.asarray(pixels)


def move(frame: Array, move: Move) -> Array:
    grid = np.ix_(
        *(first + step * np.arange(n) for first, step, n in zip(move.start, move.step, move.size, strict=True))
    )
    return fetch(frame, [grid[move.axes.index(axis)] for axis in range(len(grid))], move.border or Border("edge"))


def _weight(distance: Array, interpolation: Interpolation) -> Array:
    x = np.abs(distance)
    if interpolation == "linear":
        return np.asarray(np.maximum(1 - x, 0))
    return np.select([x < 1, x < 2], [(1.5 * x - 2.5) * x * x + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2], 0)


def _weighted(weight: Array, values: Array) -> Array:
    """A tap of no weight adds nothing, even if it is NaN."""
    return np.where(weight == 0, 0, weight * values)


def resize(frame: Array, resize: Resize) -> Array:
    if resize.interpolation == "nearest":
        return warp(frame, Warp(resize.size, resize.matrix, "nearest", Border("edge")))
    for axis, (size, scale, offset) in enumerate(zip(resize.size, resize.scale, resize.offset, strict=True)):
        centres = (np.arange(size) + 0.5) * scale + offset
        stretch = max(scale, 1) if resize.antialias else 1
        support = _RADIUS[resize.interpolation] * stretch
        taps = np.floor(centres - support).astype(int) + np.arange(int(2 * support) + 2)[:, None]
        weights = _weight((taps + 0.5 - centres) / stretch, resize.interpolation)
        weights *= (taps >= 0) & (taps < frame.shape[axis])
        weights = (weights / weights.sum(0)).reshape(*taps.shape, *(1,) * (frame.ndim - axis - 1))
        frame = reduce(
            np.add, (_weighted(w, frame.take(t, axis, mode="clip")) for w, t in zip(weights, taps, strict=True))
        )
    return frame


def warp(frame: Array, warp: Warp) -> Array:
    centres = np.indices(warp.size)[::-1] + 0.5
    points = matrices.apply(warp.matrix, list(centres))
    if warp.bend is not None:
        points = tuple([np.clip(x, -MAX_COORDINATE, MAX_COORDINATE) for x in warp.bend.apply(points)])
    points = points[::-1]
    if warp.interpolation == "nearest":
        return fetch(frame, [np.floor(x + NEAREST_BIAS).astype(int) for x in points], warp.border)
    radius, values = _RADIUS[warp.interpolation], frame.astype(np.float64)
    floors = [np.floor(x - 0.5).astype(int) for x in points]
    out = np.zeros((*warp.size, frame.shape[-1]))
    for offsets in product(range(1 - radius, radius + 1), repeat=len(points)):
        taps = [first + offset for first, offset in zip(floors, offsets, strict=True)]
        weight = reduce(mul, (_weight(t + 0.5 - x, warp.interpolation) for t, x in zip(taps, points, strict=True)))
        out += _weighted(weight[..., None], fetch(values, taps, warp.border))
    return out


def convolve(frame: Array, convolve: Convolve) -> Array:
    out = np.zeros(frame.shape)
    for windows in convolve.terms if frame.size else ():
        term = frame.astype(np.float64)
        for axis, window in enumerate(windows):
            first, total = np.arange(frame.shape[axis]) - len(window) // 2, np.zeros(frame.shape)
            for i, weight in enumerate(window):
                if weight:
                    total += weight * term.take(fold(first + i, len(first), "reflect_101"), axis)
            term = total
        out += term
    return out


def median(frame: Array, median: Median) -> Array:
    out, sides = np.empty_like(frame), [2 * radius + 1 for radius in median.radius]
    if frame.size:
        padded = np.pad(frame, [(radius, radius) for radius in (*median.radius, 0)], "edge")
        windows = sliding_window_view(padded, (*sides, 1))
        for row in np.ndindex(frame.shape[:-2]):
            values = np.sort(windows[row].reshape(*frame.shape[-2:], -1))
            out[row] = values[..., values.shape[-1] // 2]
    return out


def unsharp(frame: Array, unsharp: Unsharp) -> Array:
    blur = Convolve(((unsharp.window, unsharp.window),))
    detail = frame - convolve(frame, blur)
    sharp = np.clip(frame + unsharp.amount * detail, unsharp.low, unsharp.high)
    return np.asarray(frame + convolve(np.abs(detail) > unsharp.threshold, blur) * (sharp - frame))
