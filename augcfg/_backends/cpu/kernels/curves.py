"""The instructions that bend each value on its own."""

import math

import numpy as np

from augcfg._backends.cpu.kernels.functions import exp2, log
from augcfg._backends.cpu.kernels.linking import compiled
from augcfg._backends.cpu.kernels.memory import address_of, ahead, load, pointer, store
from augcfg._backends.cpu.kernels.planes import PITCH
from augcfg._backends.cpu.kernels.simd import LANES, Pointer, convert, floor, fma, rint, select

_LOG2_E = 1 / math.log(2)


@compiled
def round_all(planes: Pointer, count: int, channels: int) -> None:
    for c in range(channels):
        for i in range(c * PITCH, c * PITCH + count, LANES):
            store(planes, i, convert(rint(convert(load(planes, i), np.float32)), planes))


@compiled
def quantize(planes: Pointer, count: int, channels: int, steps: Pointer) -> None:
    for c in range(channels):
        step = steps[c]
        for i in range(c * PITCH, c * PITCH + count, LANES):
            store(planes, i, convert(floor(convert(load(planes, i) / step, np.float32)), planes) * step)


@compiled
def linear_above(planes: Pointer, count: int, channels: int, values: Pointer) -> None:
    for c in range(channels):
        threshold, gain, bias = values[c], values[channels + c], values[2 * channels + c]
        for i in range(c * PITCH, c * PITCH + count, LANES):
            v = load(planes, i)
            store(planes, i, select(convert(v, np.float32) >= threshold, fma(v, gain, bias), v))


@compiled
def power(planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer) -> None:
    knee, slope, intercept, logs = values[0], values[1], values[2], pointer(address_of(spare), np.float32)
    for c in range(channels):
        plane, exponent = ahead(planes, c * PITCH), values[3 + c]
        if exponent == 3:
            for i in range(0, count, LANES):
                v = load(plane, i)
                store(plane, i, select(v > knee, v * v * v, fma(v, slope, intercept)))
        elif exponent != 1:
            # As one loop, the chain of dependent operations is too long for the processor to overlap its turns.
            for i in range(0, count, LANES):
                store(logs, i, log(convert(load(plane, i), np.float32)))
            for i in range(0, count, LANES):
                v, raised = load(plane, i), convert(exp2(load(logs, i) * (exponent * _LOG2_E)), planes)
                store(plane, i, select(v > knee, raised, fma(v, slope, intercept)))
