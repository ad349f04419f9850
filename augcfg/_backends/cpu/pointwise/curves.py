"""The instructions that map each value on its own: rounding, quantising, thresholds, powers and logarithms."""

import numpy as np

from augcfg._backends.cpu.pointwise.math import LOG2_E, exp2, exp2_64, log, log_64
from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, item_size, load, pointer, store
from augcfg._jit.simd import LANES, Pointer, Vector, convert, floor, fma, rint, select, splat


@inlined
def narrowed(values: Vector, fits_float32: bool) -> Vector:
    """Rounds to `float32` precision if `fits_float32`, so all backends see the same ties and thresholds."""
    return convert(convert(values, np.float32), values) if item_size(values) == 8 and fits_float32 else values


@compiled
def round_all(planes: Pointer, count: int, channels: int, fits_float32: bool) -> None:
    for c in range(channels):
        for i in range(c * PITCH, c * PITCH + count, LANES):
            store(planes, i, rint(narrowed(load(planes, i), fits_float32)))


@compiled
def weighted_sum(planes: Pointer, count: int, channels: int, values: Pointer) -> int:
    """Returns how many channels are left."""
    images = int(values[0])
    left, first = channels // images, values[1]
    for c in range(left):
        for image in range(1, images):
            gain, weight, gap = first if image == 1 else 1.0, values[1 + image], image * left * PITCH
            for i in range(c * PITCH, c * PITCH + count, LANES):
                store(planes, i, fma(load(planes, i + gap), weight, load(planes, i) * gain))
    return left


@compiled
def stencil(planes: Pointer, count: int, channels: int) -> None:
    """`channels` are those of one image."""
    chooser = ahead(planes, 2 * channels * PITCH)
    for c in range(channels):
        first, second = ahead(planes, c * PITCH), ahead(planes, (channels + c) * PITCH)
        for i in range(0, count, LANES):
            store(first, i, select(load(chooser, i) > 0, load(second, i), load(first, i)))


@compiled
def quantize(planes: Pointer, count: int, channels: int, steps: Pointer) -> None:
    fits_float32 = steps[channels] != 0
    for c in range(channels):
        step = steps[c]
        for i in range(c * PITCH, c * PITCH + count, LANES):
            store(planes, i, floor(narrowed(load(planes, i) / step, fits_float32)) * step)


@compiled
def linear_above(planes: Pointer, count: int, channels: int, values: Pointer) -> None:
    fits_float32 = values[3 * channels] != 0
    for c in range(channels):
        threshold = narrowed(splat(values[c], planes), fits_float32)
        gain, bias = values[channels + c], values[2 * channels + c]
        for i in range(c * PITCH, c * PITCH + count, LANES):
            v = load(planes, i)
            store(planes, i, select(narrowed(v, fits_float32) >= threshold, fma(v, gain, bias), v))


@compiled
def power(planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer) -> None:
    """Raises the values above the knee to a power. The others take the linear part, as does inf, which so stays inf."""
    knee, slope, intercept, logs = values[0], values[1], values[2], pointer(address_of(spare), np.float32)
    for c in range(channels):
        plane, exponent = ahead(planes, c * PITCH), values[3 + c]
        if exponent == 3:
            for i in range(0, count, LANES):
                v = load(plane, i)
                store(plane, i, select(v > knee, v * v * v, fma(v, slope, intercept)))
        elif exponent != 1 and item_size(planes) == 8 and not values[3 + channels]:
            for i in range(0, count, LANES):
                v = load(plane, i)
                raised = convert(exp2_64(log_64(convert(v, np.float64)) * (exponent * LOG2_E)), planes)
                store(plane, i, select((v > knee) & (v < np.inf), raised, fma(v, slope, intercept)))
        elif exponent != 1:
            # As one loop, the chain of dependent operations is too long for the processor to overlap iterations.
            for i in range(0, count, LANES):
                store(logs, i, log(convert(load(plane, i), np.float32)))
            for i in range(0, count, LANES):
                v, raised = load(plane, i), convert(exp2(load(logs, i) * (exponent * LOG2_E)), planes)
                store(plane, i, select((v > knee) & (v < np.inf), raised, fma(v, slope, intercept)))


@compiled
def logarithm(planes: Pointer, count: int, channels: int, inverse: bool) -> None:
    for c in range(channels):
        for i in range(c * PITCH, c * PITCH + count, LANES):
            v = load(planes, i)
            if item_size(planes) == 8:
                wide = convert(v, np.float64)
                mapped = convert(exp2_64(wide * LOG2_E) if inverse else log_64(wide), planes)
            else:
                narrow = convert(v, np.float32)
                mapped = convert(exp2(narrow * LOG2_E) if inverse else log(narrow), planes)
            store(planes, i, select(v == v, mapped, v))
