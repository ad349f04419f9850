"""Geometry and filters on one `[D]HWC` frame."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from augcfg._ir import geometry, matrices
from augcfg._ir.geometry import MAX_COORDINATE, NEAREST_BIAS, Border, Move, Resize, Sampling, Warp
from augcfg._ir.numbers import Array, concrete
from augcfg._ir.primitives import Convolve, Extreme, Median, Unsharp, Zooms
from augcfg._ir.regions import fold

_RADIUS = {"linear": 1, "cubic": 2}
_FEW_TAPS, _VALUES_A_CHUNK = 2**10, 2**16


def fetch(frame: Array, indices: Sequence[Array], border: Border) -> Array:
    """The pixels at these indices, an array for each axis, with the border applied outside the frame."""
    indices, size = np.broadcast_arrays(*indices), frame.shape[:-1]
    if frame.size:
        pixels = frame[*[concrete(fold(i, extent, border.policy)) for i, extent in zip(indices, size, strict=True)]]
    else:
        pixels = np.empty((*indices[0].shape, frame.shape[-1]), frame.dtype)
    if border.policy == "pad":
        for index, extent in zip(indices, size, strict=True):
            pixels[(index < 0) | (index >= extent)] = border.fill
    return np.asarray(pixels)


def move(frame: Array, move: Move) -> Array:
    axes = zip(move.start, move.step, concrete(move.size), strict=True)
    grid = np.ix_(*(first + step * np.arange(extent) for first, step, extent in axes))
    return fetch(frame, [grid[move.axes.index(axis)] for axis in range(len(grid))], move.border or Border("edge"))


def _weight(distance: Array, interpolation: Sampling) -> Array:
    x = np.abs(distance)
    if interpolation == "linear":
        return np.asarray(np.maximum(1 - x, 0))
    return np.select([x < 1, x < 2], [(1.5 * x - 2.5) * x * x + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2], 0)


def _weighted(weight: Array | float, values: Array, least: Array | float = 0.0) -> Array:
    """A product in which NaN and inf are kept unscaled, to avoid `inf - inf`. At weights up to `least` they give 0."""
    return np.where(np.isfinite(values), weight * values, np.where(np.abs(weight) > least, values, 0))


def resize(frame: Array, resize: Resize) -> Array:
    if resize.interpolation == "nearest":
        return warp(frame, Warp(resize.size, resize.matrix, "nearest", Border("edge")))
    for part in resize.passes(frame.shape[:-1]):
        for axis in range(len(part.size)):
            frame = _resize_axis(frame, part, axis)
    return frame


def _resize_axis(frame: Array, resize: Resize, axis: int) -> Array:
    size, scale = concrete((resize.size[axis], resize.scale[axis]))
    centres = (np.arange(size) + 0.5) * scale + resize.offset[axis]
    stretch = max(scale, 1) if resize.antialias else 1
    support = _RADIUS[resize.interpolation] * stretch
    taps = np.floor(centres - support).astype(int) + np.arange(int(2 * support) + 2)[:, None]
    weights = _weight((taps + 0.5 - centres) / stretch, resize.interpolation)
    weights = (weights * ((taps >= 0) & (taps < frame.shape[axis]))).reshape(
        *taps.shape, *(1,) * (frame.ndim - axis - 1)
    )
    # A tap of almost no weight still counts for finite values: leaving it out would round some halves the other way.
    weights, least = weights / weights.sum(0), geometry.LEAST_WEIGHT / np.abs(weights.sum(0))
    # Taps are summed one at a time, or in chunks where a large shrink of a thin image has very many.
    together = max(_VALUES_A_CHUNK * frame.shape[axis] // (frame.size * size), 1) if len(taps) > _FEW_TAPS else 1
    chunks = (slice(first, first + together) for first in range(0, len(taps), together))
    sums = (_weighted(weights[i], frame.take(taps[i], axis, mode="clip"), least).sum(axis) for i in chunks)
    return np.asarray(reduce(np.add, sums))


def warp(frame: Array, warp: Warp) -> Array:
    centres = np.indices(concrete(warp.size))[::-1] + 0.5
    points = matrices.apply(warp.matrix, list(centres))
    if warp.bend is not None:
        points = tuple([np.clip(x, -MAX_COORDINATE, MAX_COORDINATE) for x in warp.bend.apply(points)])
    points = points[::-1]
    if warp.interpolation == "nearest":
        return fetch(frame, [np.floor(x + NEAREST_BIAS).astype(int) for x in points], warp.border)
    if warp.interpolation == "majority":
        return _majority(frame, concrete(points), warp.border)
    radius, values = _RADIUS[warp.interpolation], frame.astype(np.float64)
    floors = [np.floor(x - 0.5).astype(int) for x in points]
    out = np.zeros((*concrete(warp.size), frame.shape[-1]))
    for offsets in product(range(1 - radius, radius + 1), repeat=len(points)):
        taps = [first + offset for first, offset in zip(floors, offsets, strict=True)]
        weight = reduce(mul, (_weight(t + 0.5 - x, warp.interpolation) for t, x in zip(taps, points, strict=True)))
        out += _weighted(weight[..., None], fetch(values, taps, warp.border), geometry.LEAST_SHARE)
    return out


def _majority(frame: Array, points: Sequence[Array], border: Border) -> Array:
    """The label whose taps have the most weight. The nearer tap of each axis is listed first, and wins a tie."""
    one, axes = 1 << geometry.VOTE_BITS, []
    for x in points:
        first, fraction = np.divmod(np.floor((x - 0.5) * one + 0.5).astype(np.int64), one)
        seconds = (fraction >= one // 2), (fraction < one // 2)
        axes.append([(first + second, np.where(second, fraction, one - fraction)) for second in seconds])
    taps = [tuple(zip(*tap, strict=True)) for tap in product(*axes)]
    labels = np.array([fetch(frame, indices, border) for indices, _ in taps])
    bits, weights = labels.view(f"u{labels.itemsize}"), np.array([reduce(mul, each) for _, each in taps])[..., None]
    votes = np.array([((bits == own) * weights).sum(0) for own in bits])
    return np.asarray(np.take_along_axis(labels, votes.argmax(0)[None], 0)[0])


def convolve(frame: Array, convolve: Convolve) -> Array:
    out = np.zeros(frame.shape)
    for windows in convolve.terms if frame.size else ():
        term = frame.astype(np.float64)
        for axis, window in enumerate(windows):
            first, total = np.arange(frame.shape[axis]) - len(window) // 2, np.zeros(frame.shape)
            for i, weight in enumerate(window):
                if weight:
                    total += _weighted(weight, term.take(concrete(fold(first + i, len(first), "reflect_101")), axis))
            term = total
        out += term
    return out


def median(frame: Array, median: Median) -> Array:
    out, sides = np.empty_like(frame), [2 * radius + 1 for radius in concrete(median.radius)]
    if frame.size:
        padded = np.pad(frame, [(radius, radius) for radius in (*concrete(median.radius), 0)], "edge")
        windows = sliding_window_view(padded, (*sides, 1))
        for row in np.ndindex(frame.shape[:-2]):
            values = np.sort(windows[row].reshape(*frame.shape[-2:], -1))
            out[row] = values[..., values.shape[-1] // 2]
    return out


def extreme(frame: Array, extreme: Extreme) -> Array:
    out, (height, width) = frame, frame.shape[-3:-1]
    beyond = np.maximum if extreme.greatest else np.minimum
    for y, first, last in concrete(extreme.runs) if frame.size else ():
        rows = frame.take(np.arange(height) + y, -3, mode="clip")
        for x in range(first, last + 1):
            out = beyond(out, rows.take(np.arange(width) + x, -2, mode="clip"))
    return out


def zooms(frame: Array, zooms: Zooms) -> Array:
    total = frame.astype(np.float64)
    for i in range(concrete(zooms.copies)):
        copy = frame.astype(np.float64)
        for axis, centre in zip((-2, -3), zooms.centre, strict=True):
            at = (np.arange(frame.shape[axis]) + 0.5 - centre) * (1 / (1 + i * zooms.step)) + centre - 0.5
            first, fraction = np.divmod(np.rint(at * geometry.ZOOM_PARTS) / geometry.ZOOM_PARTS, 1)
            near, far = (copy.take(first.astype(np.intp) + tap, axis, mode="clip") for tap in (0, 1))
            share = fraction.reshape(-1, *(1,) * (-1 - axis))
            copy = (1 - share) * near + _weighted(share, far)
        total += copy
    return np.asarray(total / (zooms.copies + 1))


def unsharp(frame: Array, unsharp: Unsharp) -> Array:
    blur = Convolve(((unsharp.window, unsharp.window),))
    detail = frame - convolve(frame, blur)
    detail[~np.isfinite(detail)] = 0
    sharp = np.clip(frame + unsharp.amount * detail, unsharp.low, unsharp.high)
    share = convolve(np.abs(detail) > unsharp.threshold, blur)
    return np.where(np.isfinite(frame), frame + share * (sharp - frame), frame)
