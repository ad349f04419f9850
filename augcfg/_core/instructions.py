"""The instructions of a pointwise program. Each maps a pixel's channels to new ones, in floating point."""

from dataclasses import dataclass
from typing import TypeAlias

from augcfg._core.numbers import Num, Nums


@dataclass(slots=True)
class Linear:
    """`v[c] * gain[c] + bias[c]`."""

    gain: Nums
    bias: Nums


@dataclass(slots=True)
class Mix:
    """A colour matrix: one row for each output channel, of a weight for each input channel and then an offset."""

    rows: tuple[Nums, ...]


@dataclass(slots=True)
class Select:
    """Output channel `c` is input channel `index[c]`, or `fill[c]` where that is -1."""

    index: Nums
    fill: Nums


@dataclass(slots=True)
class Clamp:
    low: Num
    high: Num


@dataclass(slots=True)
class BlendWithMean:
    """`v[c] * factor[c] + (1 - factor[c]) * sum(weights * means)`, with the means of the latest `Measure`."""

    factor: Nums
    weights: Nums


@dataclass(slots=True)
class ShiftHue:
    """Adds `turns` of a full circle to the HSV hue of the first three channels; a positive shift goes from red to green."""

    turns: Num


@dataclass(slots=True)
class SaltAndPepper:
    """`salt[c]` where a pixel's 31-bit hash is under `salt_below`, or else `pepper[c]` if it is under `hit_below`."""

    key: Num
    per_channel: bool
    salt_below: Num
    hit_below: Num
    salt: Nums
    pepper: Nums


@dataclass(slots=True)
class GaussianNoise:
    """Adds `mean[c] + std[c] * z`, where `z` is the standard normal value of the pixel's hashes."""

    key: Num
    per_channel: bool
    mean: Nums
    std: Nums


Instruction: TypeAlias = Linear | Mix | Select | Clamp | BlendWithMean | ShiftHue | SaltAndPepper | GaussianNoise


def channels_after(instruction: Instruction, channels: int) -> int:
    if isinstance(instruction, Mix):
        return len(instruction.rows)
    return len(instruction.index) if isinstance(instruction, Select) else channels
