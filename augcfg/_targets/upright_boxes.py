"""Moves boxes that stay upright, through the box kernel."""

from array import array
from typing import Any

import numpy as np

from augcfg._ir import coordinates
from augcfg._ir.numbers import Array, Num, Nums, concrete
from augcfg._ir.pixels import address_of
from augcfg._targets.point_path import Leg, PointPath

BOX_KERNEL = f"{__package__}.box_kernel"
LEG_WORDS = 12
_RESULT_WORDS = 5


def stays_upright(path: PointPath) -> bool:
    return all(coordinates.keeps_axes(leg.primitive) for leg in path.legs)


def first_leg(height: Num, width: Num) -> Nums:
    """Every path starts with this, which cuts the boxes to the input."""
    return False, False, 0, 1, 1, 0, width, 0, 1, 1, 0, height


def leg_words(leg: Leg) -> Nums:
    swaps, x, y = leg.axis_maps()
    return swaps, leg.drops_by_centre, *x, leg.size[1], *y, leg.size[0]


def follow_upright(corners: Array, path: PointPath) -> tuple[Array, Array]:
    """The bounds of what stays in view of each box, and that part's share of its area."""
    legs = array("d", concrete(first_leg(*path.size)))
    for leg in path.legs:
        legs.extend(concrete(leg_words(leg)))
    corners, results = np.ascontiguousarray(corners, np.float64), np.empty((len(corners), _RESULT_WORDS))
    given = address_of(corners), len(corners), legs.buffer_info()[0], len(path.legs) + 1, address_of(results)
    request = array("q", given)
    _kernel()(request.buffer_info()[0], 1, 0)
    return results[:, :4], results[:, 4]


def follow_runs(corners: Array, firsts: Array, counts: Array, legs: Array) -> tuple[Array, Array]:
    """The same for runs of the boxes, each along its own path, `(..., L, LEG_WORDS)`. The results lie end to end."""
    corners, legs, ends = np.ascontiguousarray(corners, np.float64), np.ascontiguousarray(legs), counts.cumsum()
    results, requests, length = (
        np.empty((ends[-1], _RESULT_WORDS)),
        np.empty((len(counts), 5), np.int64),
        legs.shape[-2],
    )
    requests[:, 0], requests[:, 1] = address_of(corners) + 8 * 4 * firsts, counts
    requests[:, 2], requests[:, 3] = address_of(legs) + 8 * LEG_WORDS * length * np.arange(len(counts)), length
    requests[:, 4] = address_of(results) + 8 * _RESULT_WORDS * (ends - counts)
    _kernel()(address_of(requests), len(requests), requests.strides[0])
    return results[:, :4], results[:, 4]


def _kernel() -> Any:
    from augcfg._jit.compiling import request_kernel  # Loading a config imports this module, and needs no kernel.

    return request_kernel(BOX_KERNEL)
