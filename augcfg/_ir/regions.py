"""Which input pixels a part of an output depends on."""

from functools import reduce
from itertools import product

from augcfg._ir import matrices
from augcfg._ir.distortions import LEAST_DIVISOR, Distortion, Projection
from augcfg._ir.geometry import MAX_COORDINATE, Box, Policy
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import Num, Nums, absolute, clip, maximum, minimum, where


def reach(matrix: Matrix, low: Nums, high: Nums, distortion: Distortion | None = None) -> Box:
    """Continuous bounds on where the matrix and distortion take the centres of the pixels from `low` up to `high`."""
    if distortion is not None:
        return _distorted_reach(matrix, low, high, distortion)
    spans = [((first + last) / 2, (last - first - 1) / 2) for first, last in zip(low[::-1], high[::-1], strict=True)]
    least, most = [], []
    for row in matrix[::-1]:
        centre = row[-1]
        radius: Num = 0.0
        for entry, (middle, half) in zip(row, spans, strict=False):
            centre = centre + entry * middle
            radius = radius + absolute(entry) * half
        least.append(centre - radius)
        most.append(centre + radius)
    return Box(tuple(least), tuple(most))


def _distorted_reach(matrix: Matrix, low: Nums, high: Nums, distortion: Distortion) -> Box:
    if isinstance(distortion, Projection):
        edges = _projected_corners(matrix, low, high, distortion)
    else:
        box = reach(matrix, low, high)
        edges = distortion.bounds(box.low[::-1], box.high[::-1])
    return Box(*[tuple([clip(x, -MAX_COORDINATE, MAX_COORDINATE) for x in reversed(edge)]) for edge in edges])


def _projected_corners(matrix: Matrix, low: Nums, high: Nums, projection: Projection) -> tuple[Nums, Nums]:
    """A projection keeps lines straight, so its corners bound a box that does not reach the horizon."""
    ends = [(first + 0.5, last - 0.5) for first, last in zip(low[::-1], high[::-1], strict=True)]
    corners = [matrices.apply(matrix, corner) for corner in product(*ends)]
    ahead = reduce(minimum, map(projection.divisor, corners)) > LEAST_DIVISOR
    axes = list(zip(*map(projection.apply, corners), strict=True))
    least = tuple([where(ahead, reduce(minimum, axis), -MAX_COORDINATE) for axis in axes])
    return least, tuple([where(ahead, reduce(maximum, axis), MAX_COORDINATE) for axis in axes])


def fold(index: Num, extent: int, policy: Policy) -> Num:
    """The pixel that an out-of-range index reads under a border policy. For `pad` the caller replaces it."""
    if policy == "wrap":
        return index % extent
    if policy == "reflect":
        index = index % (2 * extent)
        return minimum(index, 2 * extent - 1 - index)
    if policy == "reflect_101" and extent > 1:
        index = index % (2 * extent - 2)
        return minimum(index, 2 * extent - 2 - index)
    return clip(index, 0, extent - 1)


def through_policy(low: Num, high: Num, extent: Num, policy: Policy) -> tuple[Num, Num]:
    """The range of an axis that indices `low` up to `high` read under a border policy. Empty only if the axis is.

    It reaches each edge that is crossed, so the policy gives the same pixels on this range as on the whole axis.
    """
    if policy == "wrap":
        outside = (low < 0) | (high > extent)
        low, high = where(outside, 0, low), where(outside, extent, high)
    elif policy in ("reflect", "reflect_101"):
        low, high = minimum(low, 2 * extent - high - 1), maximum(high, 1 - low)
    low = maximum(minimum(low, extent - 1), 0)
    return low, clip(high, low + 1, extent)
