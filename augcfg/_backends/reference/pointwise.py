"""Pointwise programs and measures on one `[D]HWC` frame."""

import math
from collections.abc import Sequence

import numpy as np

from augcfg._core.instructions import (
    BlendWithMean,
    Clamp,
    GaussianNoise,
    Instruction,
    Linear,
    Mix,
    SaltAndPepper,
    Select,
    ShiftHue,
)
from augcfg._core.keys import pixel_hash
from augcfg._core.numbers import Array
from augcfg._core.primitives import Measure


def run(frame: Array, program: Sequence[Instruction], means: Array) -> Array:
    values = frame.astype(np.float64)
    for instruction in program:
        values = np.asarray(_step(values, instruction, means))
    return values


def measure(frame: Array, measure: Measure) -> Array:
    values = run(frame, measure.program, np.empty(0)).reshape(-1, frame.shape[-1])
    return np.asarray(values.sum(0) / max(len(values), 1))


def _step(v: Array, instruction: Instruction, means: Array) -> Array:
    match instruction:
        case Linear(gain, bias):
            return v * gain + bias
        case Mix(rows):
            return np.asarray(v @ np.array(rows)[:, :-1].T + np.array(rows)[:, -1])
        case Select(index, fill):
            return np.where(np.array(index) < 0, fill, v[..., np.array(index, np.intp)])
        case Clamp(low, high):
            return np.asarray(np.clip(v, low, high))
        case BlendWithMean(factor, weights):
            return np.asarray(v * factor + (1 - np.array(factor)) * (means @ weights))
        case ShiftHue(turns):
            return np.concatenate([_shift_hue(v[..., :3], turns), v[..., 3:]], -1)
        case SaltAndPepper(key, per_channel, salt_below, hit_below, salt, pepper):
            bits = _hashes(v, key, per_channel, 0) >> 1
            return np.where(bits < salt_below, salt, np.where(bits < hit_below, pepper, v))
        case GaussianNoise(key, per_channel, mean, std):
            radial, angular = (((_hashes(v, key, per_channel, i) >> 9) + 0.5) / 2**23 for i in range(2))
            return np.asarray(v + mean + np.sqrt(-2 * np.log(radial)) * np.cos(2 * np.pi * angular) * std)


def _hashes(v: Array, key: int, per_channel: bool, which: int) -> Array:
    """Hash 0 or 1 of each value, or of each pixel."""
    size = v.shape[:-1]
    place = np.arange(math.prod(size), dtype=np.uint32).reshape(size)
    return np.stack([pixel_hash(key, 2 * c + which, place) for c in range(v.shape[-1] if per_channel else 1)], -1)


def _shift_hue(rgb: Array, turns: float) -> Array:
    top = rgb.max(-1, keepdims=True)
    chroma = top - rgb.min(-1, keepdims=True)
    r, g, b = np.split(rgb / np.where(chroma == 0, 1, chroma), 3, -1)
    sixths = np.select([rgb[..., :1] == top, rgb[..., 1:2] == top], [g - b, 2 + b - r], 4 + r - g)
    k = (sixths + 6 * turns + np.array([5, 3, 1])) % 6
    return np.asarray(top - chroma * np.clip(np.minimum(k, 4 - k), 0, 1))
