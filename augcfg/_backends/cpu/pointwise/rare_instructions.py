"""The less common instructions. They are compiled separately, so that a pipeline without them starts sooner."""

from typing import Any

from augcfg._backends import programs
from augcfg._backends.cpu.pointwise import curves, hues, intensity, nodata, noise
from augcfg._backends.cpu.pointwise.histograms import look_up
from augcfg._backends.cpu.pointwise.holes import fill_holes
from augcfg._backends.cpu.pointwise.nonfinite import has_floats
from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._jit.linking import compiled
from augcfg._jit.memory import ahead
from augcfg._jit.simd import Pointer


@compiled
def kernel(stage: Any, values: Pointer, planes: Pointer, count: int, channels: int, z: int, y: int, x: int) -> int:
    """Runs the instruction with these parameters on a run of pixels, and returns the number of channels after it."""
    opcode, spare, floats = int(values[-2]), ahead(planes, stage.most_channels * PITCH), has_floats(stage)
    if opcode == programs.OP_ROUND:
        curves.round_all(planes, count, channels, values[0] != 0)
    elif opcode == programs.OP_WEIGHTED_SUM:
        return curves.weighted_sum(planes, count, channels, values)  # type: ignore[no-any-return]
    elif opcode == programs.OP_STENCIL:
        curves.stencil(planes, count, channels // 2)
        return channels // 2
    elif opcode == programs.OP_WEIGH_VALID:
        nodata.weigh_valid(planes, count, channels, values[0], values[1])
        return 2 * channels
    elif opcode == programs.OP_DIVIDE_BY_WEIGHT:
        nodata.divide_by_weight(planes, count, channels, values[0])
        return channels // 2
    elif opcode == programs.OP_KEEP_MISSING:
        nodata.keep_missing(planes, count, channels, values[0] != 0)
    elif opcode == programs.OP_QUANTIZE:
        curves.quantize(planes, count, channels, values)
    elif opcode == programs.OP_LINEAR_ABOVE:
        curves.linear_above(planes, count, channels, values)
    elif opcode == programs.OP_POWER:
        curves.power(planes, spare, count, channels, values)
    elif opcode == programs.OP_LOGARITHM:
        curves.logarithm(planes, count, int(values[0]), values[1] != 0)
    elif opcode == programs.OP_EXTREMES:
        hues.extremes(planes, count, channels, int(values[0]), floats)
        return channels + 2
    elif opcode == programs.OP_TO_HSV:
        hues.to_hsv(planes, count, floats)
    elif opcode == programs.OP_FROM_HSV:
        hues.from_hsv(planes, count, values[0])
    elif opcode == programs.OP_SCALE_HSV:
        hues.scale_hsv(planes, count, values, floats)
    elif opcode == programs.OP_LOOKUP:
        look_up(planes, spare, count, values, z, y, x)
    elif opcode == programs.OP_BY_STATISTICS:
        intensity.by_statistics(planes, count, channels, values)
    elif opcode == programs.OP_SMOOTH_GAIN:
        intensity.smooth_gain(planes, spare, count, channels, values, z, y, x)
    elif opcode == programs.OP_UNIFORM_GAIN:
        noise.uniform_gain(planes, count, channels, values, z, y, x)
    elif opcode == programs.OP_POISSON:
        noise.poisson(planes, count, channels, values, z, y, x)
    elif (opcode == programs.OP_HOLES) | (opcode == programs.OP_GRID):
        fill_holes(planes, spare, count, channels, values, opcode == programs.OP_GRID, z, y, x)
    return channels
