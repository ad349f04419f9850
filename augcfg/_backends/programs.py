"""Pointwise programs and histograms as the `float64` parameters that kernels read.

An instruction is its opcode, its total length, and its parameters. Coordinates are those of the core's output.
"""

import math
import re
from collections.abc import Callable
from typing import Any, TypeAlias, get_args

from augcfg._backends.fields import halves, pack_field
from augcfg._errors import BackendError
from augcfg._ir import effects
from augcfg._ir import instructions as do
from augcfg._ir.geometry import Move
from augcfg._ir.histograms import Histogram, Rule
from augcfg._ir.numbers import Address, Key, Num, clip, maximum, sqrt, to_float32
from augcfg._ir.overlays import Overlay
from augcfg._ir.primitives import Statistics

Entry: TypeAlias = Num | Key | Address
"""One word of a table."""
Entries: TypeAlias = tuple[Entry, ...]

OP_LINEAR, OP_MIX, OP_SELECT, OP_CLAMP, OP_BLEND_WITH_MEAN, OP_SHIFT_HUE, OP_SALT_AND_PEPPER, OP_GAUSSIAN = range(8)
OP_ROUND, OP_QUANTIZE, OP_LINEAR_ABOVE, OP_POWER, OP_EXTREMES, OP_TO_HSV, OP_FROM_HSV, OP_SCALE_HSV = range(8, 16)
OP_LOOKUP, OP_UNIFORM_GAIN, OP_POISSON, OP_HOLES, OP_GRID, OP_WEIGHTED_SUM, OP_STENCIL = range(16, 23)
OP_WEIGH_VALID, OP_DIVIDE_BY_WEIGHT, OP_BY_STATISTICS, OP_SMOOTH_GAIN, OP_KEEP_MISSING, OP_LOGARITHM = range(23, 29)
OP_OVERLAY, OP_ADD_NOISE, OP_CUBIC, OP_BLEACH, OP_WITH_PRODUCTS, OP_ADD_COVARIANCE = range(29, 35)
PLACELESS = (1 << OP_SALT_AND_PEPPER) - 1 | 1 << OP_POWER | 1 << OP_BY_STATISTICS
"""A bit for each of the common instructions that do not depend on where a pixel is."""
FIRST_RARE = OP_ROUND
"""From this opcode on, instructions are the less common ones."""
FIRST_EFFECT = OP_OVERLAY
"""From this one on, they are those of `_ir/effects.py`."""

NOISE_LENGTH = 7
"""How many parameters a noise instruction has before its own."""

# Holes and grids start as noise does. Then come their fill's kind, spread, levels and values, and then their shape.
FILL_KIND, FILL_SPREAD, FILL_LEVELS, FILL_VALUES = range(NOISE_LENGTH, NOISE_LENGTH + 4)
# For a mean, the address of the sums takes the place of the levels.
CONSTANT, NORMAL, UNIFORM, COLOR, MEAN = range(5)
_FILL_CODES = {"constant": CONSTANT, "normal": NORMAL, "uniform": UNIFORM, "color": COLOR, "mean": MEAN}

# An axis of a step's input starts with the core's axis that it runs along (0 for z), its start there, and its step.
AXIS_LENGTH = 3
# For a grid's rows, and then its columns, these follow. An offset of -1 is random.
GRID_SIZE, GRID_CELLS, GRID_HOLE, GRID_LARGER_HOLE, GRID_OFFSET, GRID_AXIS_LENGTH = range(AXIS_LENGTH, AXIS_LENGTH + 6)

# A histogram. Its counts, and then its tables, are 32-bit and lie by channel, row of tiles, tile and bin.
CHANNELS, BINS, LOW, SCALE, TILES_Y, TILES_X, TILE_HEIGHT, TILE_WIDTH = range(8)
RULE, LIMIT, IGNORED, HISTOGRAM_LENGTH = range(8, 12)
RULE_LINEAR, RULE_CDF, RULE_PILLOW, RULE_CLAHE, RULE_MATCH, RULE_MEAN_STD, RULE_MIN_MAX = range(7)
_RULE_CODES = {rule: code for code, rule in enumerate(get_args(Rule))}
# A lookup is its histogram, the tables' address, whether to interpolate, and the axes of rows and columns.
LOOKUP_TABLES, LOOKUP_SMOOTH, LOOKUP_AXES = range(HISTOGRAM_LENGTH, HISTOGRAM_LENGTH + 3)

# Statistics to find: where they go, and the options. The quantiles are -1 if there are none.
STAT_ADDRESS, STAT_TOGETHER, STAT_NONZERO, STAT_QUANTILES = range(4)
# What is found of each channel, in `float64`. The second measure's lie after the first's.
FOUND_LOW, FOUND_HIGH, FOUND_MEAN, FOUND_DEVIATION, FOUND_SECOND = range(5)
FOUND_LENGTH = 2 * FOUND_SECOND
STANDARDIZE, STANDARDIZE_NONZERO, CONTRAST, TO_UNIT, FROM_UNIT, RESTORE = range(6)
_STATISTICS_CODES = {rule: code for code, rule in enumerate(get_args(do.StatisticsRule))}
# A quantile lies between two ranks. Each rank's value is found a digit at a time, by counting the values that share its
# earlier digits. The digits are those of a `float64`, and the first three hold all of a `float32`.
RANKS, DIGIT_BITS, NARROW_DIGITS, WIDE_DIGITS = 4, 12, 3, 6

# A smooth gain is its order, a centre and a gain that take each of z, y and x to -1..1, and each channel's terms.
# The centre is exact, so a pixel's last bit does not depend on the region that is computed.
GAIN_AXES, GAIN_TERMS = 1, 7

# An overlay is the axes of rows and columns, its number of fields, each channel's gain and then bias, and the fields.
OVERLAY_COUNT, OVERLAY_GAINS = 2 * AXIS_LENGTH, 2 * AXIS_LENGTH + 1
# Added noise starts as any noise does. Its two shapes are each the mean and deviation of a cube root, the shape plus 1,
# and 1 over the shape. Each channel's mean comes last, and then its scale.
SHAPE_LENGTH = 4
ADDED_DISTRIBUTION, ADDED_FADE, ADDED_SHAPES = range(NOISE_LENGTH, NOISE_LENGTH + 3)
ADDED_MEANS = ADDED_SHAPES + 2 * SHAPE_LENGTH
ADDED_UNIFORM, ADDED_NORMAL, ADDED_LAPLACE, ADDED_BETA = range(4)


def pack_instruction(instruction: do.Instruction, position: Move, measured: Address | None) -> Entries:
    """`position` leads from the step's input to the core's output. `measured` is the address of the sums or tables."""
    if type(instruction) not in _INSTRUCTIONS:
        raise BackendError(f"no kernel knows the instruction {type(instruction).__name__}")
    opcode, pack = _INSTRUCTIONS[type(instruction)]
    values = pack(instruction, position, measured)
    return opcode, len(values) + 2, *values


def opcode_of(instruction: do.Instruction) -> int:
    return _INSTRUCTIONS[type(instruction)][0]


def require_every_opcode(interpreter_source: str, backend: str) -> None:
    """Checks that an interpreter's source names every opcode. A kernel cannot raise, and would skip an unknown one."""
    named = {globals()[name] for name in re.findall(r"\bOP_[A-Z_]+", interpreter_source)}
    if unknown := [kind.__name__ for kind, (opcode, _) in _INSTRUCTIONS.items() if opcode not in named]:
        raise BackendError(f"the {backend} backend does not know the instruction {unknown[0]}")


def pack_histogram(h: Histogram) -> Entries:
    tile = h.tile or (2**31, 2**31)
    return h.channels, h.bins, h.low, h.scale, *h.tiles, *tile, _RULE_CODES[h.rule], h.limit, h.ignored


def pack_statistics(statistics: Statistics, found: Address) -> Entries:
    address = found + 8 * FOUND_SECOND * statistics.second
    return address, statistics.together, statistics.nonzero, *(statistics.quantiles or (-1, -1))


def _smooth_gain(gain: do.SmoothGain, position: Move, _: Address | None) -> Entries:
    """The terms are in the order of `powers_up_to` for the core's x, y and z."""
    ndim, axes = len(position.size), list[Num]((0.0,) * 6)
    for axis, start, step, extent in zip(position.axes, position.start, position.step, position.size, strict=True):
        at, half = 2 * (axis + 3 - ndim), maximum(extent - 1, 1) / 2
        axes[at : at + 2] = start + step * (extent - 1) / 2, step / half
    own = {powers: i for i, powers in enumerate(do.powers_up_to(gain.order, ndim))}
    terms = [
        None if ndim == 2 and powers[2] else own[tuple([powers[ndim - 1 - axis] for axis in position.axes])]
        for powers in do.powers_up_to(gain.order, 3)
    ]
    return gain.order, *axes, *[0.0 if i is None else channel[i] for channel in gain.coefficients for i in terms]


def _noise(key: Key, per_channel: bool, position: Move) -> Entries:
    """The key's halves, `per_channel`, and a pixel's place in the step's input as `base + (z, y, x) · steps`."""
    base: Num = 0
    stride: Num = 1
    steps: list[Num] = [0, 0, 0]
    for own in reversed(range(len(position.size))):
        step = position.step[own] * stride
        steps[position.axes[own] - len(position.size)] = step % 2**32
        base, stride = (base - position.start[own] * step) % 2**32, stride * position.size[own] % 2**32
    return *halves(key), per_channel, base, *steps


def _axis(position: Move, own: int) -> Entries:
    return position.axes[own] + 3 - len(position.size), position.start[own], position.step[own]


def _blend_with_mean(blend: do.BlendWithMean, position: Move, sums: Address) -> Entries:
    count = 1 if blend.weighted else clip(math.prod(position.size), 1, math.inf)
    return sums, *blend.factor, *[weight / count for weight in blend.weights], blend.weighted


def _lookup(lookup: do.Lookup, position: Move, tables: Address) -> Entries:
    return *pack_histogram(lookup.histogram), tables, lookup.smooth, *_axis(position, -2), *_axis(position, -1)


def _salt_and_pepper(op: do.SaltAndPepper, position: Move, _: Address | None) -> Entries:
    return *_noise(op.key, op.per_channel, position), op.salt_below, op.hit_below, *op.salt, *op.pepper


def _poisson(op: do.Poisson, position: Move, _: Address | None) -> Entries:
    return *_noise(op.key, True, position), op.gain, op.exponent, op.peak, op.passes_others


def _fill(fill: do.Fill, position: Move, sums: Address) -> Entries:
    own: Entries = fill.spread, fill.levels
    if fill.kind == "mean":
        own = fill.spread / clip(math.prod(position.size), 1, math.inf), sums
    return *_noise(fill.key, True, position), _FILL_CODES[fill.kind], *own, *fill.values


def _holes(holes: do.Holes, position: Move, sums: Address) -> Entries:
    """The fill, the number of holes, and for each its low and then its high `z, y, x`."""
    flat, values = len(position.size) == 2, [*_fill(holes.fill, position, sums), len(holes.boxes)]
    for box in holes.boxes:
        edges: list[Num] = [0, 0, 0, 1, 1, 1]
        axes = zip(position.axes, position.start, position.step, box.low, box.high, strict=True)
        for axis, start, step, low, high in axes:
            edges[axis + flat] = first = start + step * low - (step < 0) * (high - low - 1)
            edges[axis + flat + 3] = first + high - low
        values += edges
    return tuple(values)


def _grid(grid: do.Grid, position: Move, sums: Address) -> Entries:
    """The fill, the halves of the key, and then the fields of the rows and of the columns."""
    rows, columns = zip(grid.size, grid.cells, grid.hole, grid.larger_hole, grid.offset or (-1, -1), strict=True)
    axes = *_axis(position, -2), *rows, *_axis(position, -1), *columns
    return *_fill(grid.fill, position, sums), *halves(grid.key), *axes


def _overlay(overlay: Overlay, position: Move, _: Address | None) -> Entries:
    fields = [value for field in overlay.fields for value in pack_field(field)]
    return *_axis(position, -2), *_axis(position, -1), len(overlay.fields), *overlay.gain, *overlay.bias, *fields


def _add_noise(op: effects.AddNoise, position: Move, _: Address | None) -> Entries:
    values = [*_noise(op.key, op.per_channel, position), get_args(effects.Distribution).index(op.distribution), op.fade]
    for shape in op.shapes:
        variance = 1 / (9 * (shape + 1))
        values += 1 - variance, sqrt(variance), shape + 1, 1 / shape
    return *values, *op.mean, *op.scale


def _bleach(op: effects.Bleach, *_: object) -> Entries:
    return op.count, to_float32(op.below) if op.fits_float32 else op.below, op.gain, op.top, op.fits_float32


def _add_covariance(op: effects.AddCovariance, position: Move, sums: Address) -> Entries:
    return sums, clip(math.prod(position.size), 1, math.inf), op.weighted, op.count, *op.weights


_INSTRUCTIONS: dict[type, tuple[int, Callable[[Any, Move, Any], Entries]]] = {
    do.Linear: (OP_LINEAR, lambda op, *_: op.gain + op.bias),
    do.Mix: (OP_MIX, lambda op, *_: (len(op.rows), *[entry for row in op.rows for entry in row])),
    do.WeightedSum: (OP_WEIGHTED_SUM, lambda op, *_: (len(op.weights), *op.weights)),
    do.Stencil: (OP_STENCIL, lambda *_: ()),
    do.WeighValid: (OP_WEIGH_VALID, lambda op, *_: (op.nodata, op.together)),
    do.DivideByWeight: (OP_DIVIDE_BY_WEIGHT, lambda op, *_: (op.nodata,)),
    do.KeepMissing: (OP_KEEP_MISSING, lambda op, *_: (op.restores,)),
    do.Select: (OP_SELECT, lambda op, *_: (len(op.index), *op.index, *op.fill)),
    do.Clamp: (OP_CLAMP, lambda op, *_: (op.low, op.high)),
    do.BlendWithMean: (OP_BLEND_WITH_MEAN, _blend_with_mean),
    do.ByStatistics: (OP_BY_STATISTICS, lambda op, _, found: (found, _STATISTICS_CODES[op.rule], *op.amount)),
    do.SmoothGain: (OP_SMOOTH_GAIN, _smooth_gain),
    do.ShiftHue: (OP_SHIFT_HUE, lambda op, *_: (op.turns,)),
    do.SaltAndPepper: (OP_SALT_AND_PEPPER, _salt_and_pepper),
    do.GaussianNoise: (OP_GAUSSIAN, lambda op, at, _: (*_noise(op.key, op.per_channel, at), *op.mean, *op.std)),
    do.Round: (OP_ROUND, lambda op, *_: (op.fits_float32,)),
    do.Quantize: (OP_QUANTIZE, lambda op, *_: (*op.step, op.fits_float32)),
    do.LinearAbove: (OP_LINEAR_ABOVE, lambda op, *_: (*op.threshold, *op.gain, *op.bias, op.fits_float32)),
    do.Power: (OP_POWER, lambda op, *_: (op.knee, op.slope, op.intercept, *op.exponent, op.fits_float32)),
    do.Logarithm: (OP_LOGARITHM, lambda op, *_: (op.count, op.inverse)),
    do.Extremes: (OP_EXTREMES, lambda op, *_: (op.count,)),
    do.ToHsv: (OP_TO_HSV, lambda *_: ()),
    do.FromHsv: (OP_FROM_HSV, lambda op, *_: (op.top,)),
    do.ScaleHsv: (OP_SCALE_HSV, lambda op, *_: (op.turns, op.saturation, op.value, op.top)),
    do.Lookup: (OP_LOOKUP, _lookup),
    do.UniformGain: (OP_UNIFORM_GAIN, lambda op, at, _: (*_noise(op.key, op.per_channel, at), op.low, op.spread)),
    do.Poisson: (OP_POISSON, _poisson),
    do.Holes: (OP_HOLES, _holes),
    do.Grid: (OP_GRID, _grid),
    Overlay: (OP_OVERLAY, _overlay),
    effects.AddNoise: (OP_ADD_NOISE, _add_noise),
    effects.Cubic: (OP_CUBIC, lambda op, *_: op.linear + op.square + op.cube),
    effects.Bleach: (OP_BLEACH, _bleach),
    effects.WithProducts: (OP_WITH_PRODUCTS, lambda op, *_: op.weights),
    effects.AddCovariance: (OP_ADD_COVARIANCE, _add_covariance),
}
