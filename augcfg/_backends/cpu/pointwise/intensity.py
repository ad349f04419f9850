"""The instructions that map values by a frame's own statistics, or multiply them by a smooth field."""

import numpy as np

from augcfg._backends import programs
from augcfg._backends.cpu.pointwise.math import LOG2_E, clamp, exp2, exp2_64
from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.programs import FOUND_DEVIATION, FOUND_HIGH, FOUND_LOW, FOUND_MEAN, FOUND_SECOND
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, item_size, load, pointer, store
from augcfg._jit.simd import LANES, Pointer, convert, fma, lane_numbers, select, splat


@inlined
def _line(rule: int, amount: float, found: Pointer) -> tuple[float, float, float]:
    """The `origin`, `gain` and `bias` of `(v - origin) * gain + bias`."""
    mean, deviation, span = found[FOUND_MEAN], found[FOUND_DEVIATION], found[FOUND_HIGH] - found[FOUND_LOW]
    start, span = found[FOUND_HIGH if amount < 0 else FOUND_LOW], span if span > 0 else 1.0
    if rule == programs.CONTRAST:
        return mean, amount, mean
    if rule == programs.TO_UNIT:
        return start, amount / span, 0.0
    if rule == programs.FROM_UNIT:
        return 0.0, amount * span, start
    if rule == programs.RESTORE:
        second = found[FOUND_SECOND + FOUND_DEVIATION]
        return found[FOUND_SECOND + FOUND_MEAN], amount * (deviation / second if second > 0 else 1.0), mean
    return mean, 1 / deviation if deviation > 0 else 1.0, 0.0


@compiled
def by_statistics(planes: Pointer, count: int, channels: int, values: Pointer) -> None:
    rule = int(values[1])
    most = 3e38 if item_size(planes) == 4 else 1e308
    for c in range(channels):
        plane, amount = ahead(planes, c * PITCH), values[2 + c]
        if amount == (1 if rule == programs.CONTRAST else 0):
            continue
        found = ahead(pointer(int(values[0]), np.float64), c * programs.FOUND_LENGTH)
        origin, gain, bias = _line(rule, amount, found)
        gain = min(max(gain, -most), most)  # The inverse of a denormal span overflows.
        if item_size(planes) == 4:  # The bias takes up what narrowing the origin loses.
            bias += (np.float64(np.float32(origin)) - origin) * gain
        if rule == programs.CONTRAST:
            low, high = found[FOUND_LOW], found[FOUND_HIGH]
            for i in range(0, count, LANES):
                store(plane, i, clamp(fma(load(plane, i) - origin, gain, bias), low, high))
        elif rule == programs.STANDARDIZE_NONZERO:
            for i in range(0, count, LANES):
                v = load(plane, i)
                store(plane, i, select(v == 0, v, fma(v - origin, gain, bias)))
        else:
            for i in range(0, count, LANES):
                store(plane, i, fma(load(plane, i) - origin, gain, bias))


@compiled
def smooth_gain(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    """Along a run the polynomial is one of x alone, whose coefficients are gathered in `spare`."""
    order, axes, term = int(values[0]), ahead(values, programs.GAIN_AXES), programs.GAIN_TERMS
    deep, down, lanes = (z - axes[0]) * axes[1], (y - axes[2]) * axes[3], lane_numbers(planes)
    for c in range(channels):
        for x_power in range(order + 1):
            total, of_y = 0.0, 1.0
            for y_power in range(order + 1 - x_power):
                of_both = of_y
                for _ in range(order + 1 - x_power - y_power):
                    total, of_both, term = total + values[term] * of_both, of_both * deep, term + 1
                of_y *= down
            spare[x_power] = total * LOG2_E
        plane = ahead(planes, c * PITCH)
        for i in range(0, count, LANES):
            along, exponent = (lanes + (x + i - axes[4])) * axes[5], splat(spare[order], planes)
            for x_power in range(order - 1, -1, -1):
                exponent = fma(exponent, along, spare[x_power])
            if item_size(planes) == 4:
                gain = convert(exp2(convert(exponent, np.float32)), planes)
            else:
                gain = convert(exp2_64(convert(exponent, np.float64)), planes)
            store(plane, i, load(plane, i) * gain)
