"""The instructions of a pointwise program. Each maps a pixel's channels to new ones, in floating point."""

from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeAlias

import numpy as np

from augcfg._ir.effects import Effect, WithProducts
from augcfg._ir.geometry import Box
from augcfg._ir.histograms import Histogram
from augcfg._ir.numbers import Array, Key, Num, Nums


@dataclass(slots=True)
class Linear:
    """`v[c] * gain[c] + bias[c]`."""

    gain: Nums
    bias: Nums


@dataclass(slots=True)
class Mix:
    """A colour matrix: one row for each output channel, of a weight for each input channel and then an offset.

    A channel of no weight adds nothing, even if it is NaN or infinite.
    """

    rows: tuple[Nums, ...]


@dataclass(slots=True)
class WeightedSum:
    """The channels are those of several images, one after another. Gives one image: their sum under these weights."""

    weights: Nums


@dataclass(slots=True)
class Stencil:
    """The channels are those of two images, and one more. Gives the second where that is over 0, or else the first."""


@dataclass(slots=True)
class WeighValid:
    """Makes two channels of each: its value and a weight of 1, or two zeros where the value is missing."""

    nodata: float
    """It may be NaN."""
    together: int = 0
    """If set, a whole pixel is missing where this many of its channels are `nodata`, and is valid elsewhere."""

    def matches(self, values: Num) -> Array:
        return np.asarray(np.isnan(values) if np.isnan(self.nodata) else np.equal(values, self.nodata))

    def valid(self, pixels: Array) -> Array:
        found = self.matches(pixels)
        return np.broadcast_to(found.sum(-1, keepdims=True) < self.together, found.shape) if self.together else ~found


@dataclass(slots=True)
class DivideByWeight:
    """Undoes `WeighValid` after any blending. It gives `nodata` where the weight is under `LEAST_VALID_WEIGHT`."""

    nodata: float


@dataclass(slots=True)
class KeepMissing:
    """One on each side of an instruction that keeps the number of channels: what was NaN before it is NaN after it."""

    restores: bool


LEAST_VALID_WEIGHT = 0.5 - 2.0**-16
"""Half, with room for rounding errors, as an exact half is common."""


@dataclass(slots=True)
class Select:
    """Output channel `c` is input channel `index[c]`, or `fill[c]` where that is -1."""

    index: Nums
    fill: Nums


@dataclass(slots=True)
class Clamp:
    """Holds each value between `low` and `high`. `canvas.clamp()` gives the one that ends a colour step."""

    low: Num
    high: Num


@dataclass(slots=True)
class Round:
    """To the nearest integer, halves to even, after narrowing to `float32` so that all backends see the same halves."""

    fits_float32: bool = True
    """False for 32-bit integers, which `float32` cannot hold exactly."""


@dataclass(slots=True)
class Quantize:
    """`floor(v[c] / step[c]) * step[c]`, with the quotient narrowed to `float32`."""

    step: Nums
    fits_float32: bool = True


@dataclass(slots=True)
class LinearAbove:
    """`v[c] * gain[c] + bias[c]` where `v[c] >= threshold[c]`, compared in `float32`. Other values stay."""

    threshold: Nums
    gain: Nums
    bias: Nums
    fits_float32: bool = True


@dataclass(slots=True)
class Power:
    """`v[c] ** exponent[c]` where `v[c] > knee`, or else `v[c] * slope + intercept`. The knee is not negative.

    A channel whose exponent is 1 is left alone.
    """

    exponent: Nums
    knee: float = 0.0
    slope: float = 1.0
    intercept: float = 0.0
    fits_float32: bool = True
    """Whether `float32` is precise enough. It is twice as fast."""


@dataclass(slots=True)
class Logarithm:
    """The natural logarithm of the first `count` channels, which must be positive, or its inverse. NaN stays."""

    count: int
    inverse: bool = False


@dataclass(slots=True)
class Extremes:
    """Appends two channels: the largest, then the smallest, of the first `count`. Both are NaN if any is."""

    count: int


@dataclass(slots=True)
class Lookup:
    """Maps the first `histogram.channels` channels through the lookup tables that the latest `Measure` made.

    Tiles' tables blend bilinearly: pixel `i` of an axis lies at `i / tile - 0.5`, held between the outer tiles.
    """

    histogram: Histogram
    smooth: bool
    """Whether to interpolate between two bins, instead of taking the nearest."""


@dataclass(slots=True)
class BlendWithMean:
    """`v[c] * factor[c] + (1 - factor[c]) * sum(weights * means)`, with the means of the latest `Measure`."""

    factor: Nums
    weights: Nums
    weighted: bool = False
    """Whether what was measured ended in `WeighValid`. The means are then of the valid values, and 0 with none."""


StatisticsRule: TypeAlias = Literal["standardize", "standardize_nonzero", "contrast", "to_unit", "from_unit", "restore"]


@dataclass(slots=True)
class ByStatistics:
    """Maps each channel linearly, by what the latest `Measure` of `Statistics` found. A divisor of 0 counts as 1.

    - `standardize`: `(v - mean) / deviation`. `standardize_nonzero` is the same, but 0 stays 0.
    - `contrast`: `(v - mean) * amount + mean`, clamped to `[low, high]`. An amount of 1 leaves the channel alone.
    - `to_unit`: `(v - low) / (high - low)`, or with an amount of -1 `(high - v) / (high - low)`. `from_unit` undoes it.
    - `restore`: `(v - second mean) / second deviation * amount * deviation + mean`, from both measures.
      If the second deviation is 0, neither is applied.

    But for `contrast`, an amount is 1 or -1, or else 0, which leaves the channel alone.
    """

    rule: StatisticsRule
    amount: Nums


@dataclass(slots=True)
class SmoothGain:
    """Multiplies by the exponential of a polynomial of the pixel's position in the step's input.

    Each axis runs from -1 at its first pixel to 1 at its last, and is 0 if it has only one.
    """

    order: int
    coefficients: tuple[Nums, ...]
    """For each channel, one for each of `powers_up_to(order, axes)`."""


def powers_up_to(order: int, axes: int) -> list[tuple[int, ...]]:
    """The terms of a polynomial, each as its power of every axis, outermost first."""
    return [powers for powers in product(range(order + 1), repeat=axes) if sum(powers) <= order]


@dataclass(slots=True)
class ShiftHue:
    """Adds `turns` of a circle to the HSV hue of the first three channels; a positive shift goes from red to green.

    A pixel with NaN or an infinity among them has no hue, and stays as it is.
    """

    turns: Num


@dataclass(slots=True)
class ScaleHsv:
    """As `ShiftHue`, and also multiplies saturation, up to 1, and value, which is then clamped to `[0, top]`."""

    turns: Num
    saturation: Num
    value: Num
    top: float


@dataclass(slots=True)
class ToHsv:
    """Makes the first three channels hue (0 to 1), saturation (0 where value is not positive) and value.

    A pixel with NaN or an infinity among them counts as grey. Its value is NaN if any of them is.
    """


@dataclass(slots=True)
class FromHsv:
    """Undoes `ToHsv`. Hue wraps, saturation is clamped to `[0, 1]`, and value to `[0, top]`."""

    top: float


@dataclass(slots=True)
class SaltAndPepper:
    """`salt[c]` where a pixel's 31-bit hash is under `salt_below`, or else `pepper[c]` if it is under `hit_below`."""

    key: Key
    per_channel: bool
    salt_below: Num
    hit_below: Num
    salt: Nums
    pepper: Nums
    mask_fill: Num | None = None


@dataclass(slots=True)
class GaussianNoise:
    """Adds `mean[c] + std[c] * z`, where `z` is the standard normal value of the pixel's hashes."""

    key: Key
    per_channel: bool
    mean: Nums
    std: Nums


@dataclass(slots=True)
class UniformGain:
    """Multiplies by `low + spread * u`, where `u` is the uniform value of the pixel's first hash."""

    key: Key
    per_channel: bool
    low: Num
    spread: Num


@dataclass(slots=True)
class Poisson:
    """Shot noise: a count for each value, with the mean `(max(v, 0) * gain) ** exponent * peak`.

    Up to a mean of `POISSON_EXACT` it is the first count at which the cumulative chance reaches the uniform value of
    the first hash. Above, it is `floor(mean + sqrt(mean) * z + (z * z + 2) / 6)` for the hashes' normal value `z`. One
    count can be many levels, so every backend works this out in `float64`, from `v` and arguments narrowed to
    `float32`.
    """

    key: Key
    gain: float
    exponent: Num
    peak: Num
    passes_others: bool = False
    """Whether a value that is negative or not finite gives `v * gain * peak`, in place of a count."""


POISSON_EXACT = 32


@dataclass(slots=True)
class Fill:
    """The contents of holes: `values[c] + spread * n`. Each channel hashes on its own, and `n` depends on the kind:

    - `constant`: 0.
    - `normal`: the standard normal value of the pixel's hashes.
    - `uniform`: the integer `(hash >> 16) * levels >> 16`, of the pixel's first hash.
    - `color`: the same, with the hole's number in place of the pixel's.
    - `mean`: the channel's mean, from the latest `Measure`.
    """

    kind: Literal["constant", "normal", "uniform", "color", "mean"]
    values: Nums
    key: Key = 0
    spread: Num = 0.0
    levels: int = 0


@dataclass(slots=True)
class Holes:
    """Fills boxes of the step's input, later ones on top. They lie inside it, and may be empty."""

    boxes: tuple[Box, ...]
    fill: Fill
    mask_fill: Num | None = None


@dataclass(slots=True)
class Grid:
    """Fills one hole in each cell of a grid, through any depth. Every pair is for rows, then columns.

    Cell `i` of an axis starts at `i * size // cells`, and cells are numbered row by row. A hole starts `offset` into
    its cell, but at most by the `room` that the cell leaves. With no `offset` it starts at `hash * (room + 1) >> 32`,
    where the hash is that of the cell's number under `key`, with the axis (0 or 1) as its stream.
    """

    size: Nums
    cells: Nums
    hole: Nums
    """In a cell of `size // cells` pixels."""
    larger_hole: Nums
    """In a cell of one pixel more."""
    offset: Nums | None
    key: Key
    fill: Fill
    mask_fill: Num | None = None


Dropout: TypeAlias = SaltAndPepper | Holes | Grid
"""The instructions that also blank masks, when they have a `mask_fill`."""

_Arithmetic: TypeAlias = Linear | Mix | WeightedSum | Select | Clamp | Round | Quantize | LinearAbove | Power | Extremes
_Color: TypeAlias = Lookup | BlendWithMean | ByStatistics | SmoothGain | ShiftHue | ScaleHsv | ToHsv | FromHsv
_Missing: TypeAlias = WeighValid | DivideByWeight
_Choice: TypeAlias = Dropout | Stencil | KeepMissing
_Noise: TypeAlias = GaussianNoise | UniformGain | Poisson
Instruction: TypeAlias = _Arithmetic | _Color | _Missing | _Noise | _Choice | Logarithm | Effect
_PAIRING = WeighValid, DivideByWeight, WithProducts


def channels_after(instruction: Instruction, channels: int) -> int:
    if isinstance(instruction, Mix):
        return len(instruction.rows)
    if isinstance(instruction, WeightedSum):
        return channels // len(instruction.weights)
    if isinstance(instruction, Stencil):
        return channels // 2
    if isinstance(instruction, Extremes):
        return channels + 2
    if isinstance(instruction, _PAIRING):
        return channels // 2 if isinstance(instruction, DivideByWeight) else 2 * channels
    return len(instruction.index) if isinstance(instruction, Select) else channels
