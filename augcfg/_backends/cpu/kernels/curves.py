"""The instructions that bend each value on its own."""

import math

import numpy as np

from augcfg._backends.cpu.kernels.functions import (
    exp2,
    log,
)
from augcfg._backends.cpu.kernels.linking import compiled
from augcfg._backends.cpu.kernels.memory import (
    load,
    store,
)
from augcfg._backends.cpu.kernels.planes import PITCH
from augcfg._backends.cpu.kernels.simd import (
    LANES,
    Pointer,
    convert,
    floor,
    fma,
    rint,
    select,
)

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
def power(planes: Pointer, count: int, channels: int, values: Pointer) -> None:
    knee, slope, intercept = values[0], values[1], values[2]
    for c in range(channels):
        exponent = values[3 + c]
        if exponent == 1:
            continue
        for i in range(c * PITCH, c * PITCH + count, LANES):
            v = load(planes, i)
            if exponent == 3:
                raised = v * v * v
            else:
                raised = convert(exp2(log(convert(v, np.float32)) * (exponent * _LOG2_E)), planes)
            store(planes, i, select(v > knee, raised, fma(v, slope, intercept)))
