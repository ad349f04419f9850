"""The kernel that moves upright boxes along a path. On a few boxes, NumPy would spend all its time on calls."""

import numpy as np

from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, pointer
from augcfg._jit.simd import Pointer

# The request: the boxes' address and number, the legs' address and number, and the address of the results.
_BOXES, _COUNT, _LEGS, _LEG_COUNT, _RESULTS = range(5)
# A leg: whether it swaps the axes, whether it drops boxes by their centres, and then `x` and `y`, each as an `AxisMap`
# followed by the extent of the window.
_SWAPS, _DROPS, _X, _Y, _LEG = 0, 1, 2, 7, 12
_EXTENT = 4
_ROUNDING = 1e-9

Ends = tuple[float, float]


@inlined
def _moved(ends: Ends, axis: Pointer) -> Ends:
    first, second = (ends[0] - axis[0]) / axis[1], (ends[1] - axis[0]) / axis[1]
    return first * axis[2] + axis[3], second * axis[2] + axis[3]


@inlined
def _cut(ends: Ends, axis: Pointer) -> Ends:
    return min(max(ends[0], 0.0), axis[_EXTENT]), min(max(ends[1], 0.0), axis[_EXTENT])


@inlined
def _is_centred_within(ends: Ends, axis: Pointer) -> bool:
    return 0 < (ends[0] + ends[1]) / 2 < axis[_EXTENT]


@compiled
def kernel(request: Pointer) -> bool:
    """Writes each box's corners and the share of it that is left. The first leg cuts it to the input, at no loss."""
    for i in range(request[_COUNT]):
        box = ahead(pointer(request[_BOXES], np.float64), 4 * i)
        x, y, kept = (box[0], box[2]), (box[1], box[3]), True
        whole_x, whole_y = x, y
        for number in range(request[_LEG_COUNT]):
            leg = ahead(pointer(request[_LEGS], np.float64), number * _LEG)
            across, down = ahead(leg, _X), ahead(leg, _Y)
            if not across[1]:  # Paths of unequal lengths are filled up with zeros.
                continue
            if leg[_SWAPS]:
                x, y, whole_x, whole_y = y, x, whole_y, whole_x
            x, y = _moved(x, across), _moved(y, down)
            if leg[_DROPS]:
                kept &= _is_centred_within(x, across) & _is_centred_within(y, down)
            x, y = _cut(x, across), _cut(y, down)
            whole_x, whole_y = (_moved(whole_x, across), _moved(whole_y, down)) if number else (x, y)
        out = ahead(pointer(request[_RESULTS], np.float64), 5 * i)
        out[0], out[1], out[2], out[3] = min(x[0], x[1]), min(y[0], y[1]), max(x[0], x[1]), max(y[0], y[1])
        area, whole = (out[2] - out[0]) * (out[3] - out[1]), (whole_x[1] - whole_x[0]) * (whole_y[1] - whole_y[0])
        out[4] = area / abs(whole) if kept and area > _ROUNDING else 0.0
    return True
