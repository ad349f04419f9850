"""Pointwise programs and measures on one `[D]HWC` frame."""

from collections.abc import Sequence
from typing import Any, assert_never

import numpy as np

from augcfg._backends.reference import effects, histograms, intensity, noise
from augcfg._ir import instructions as do
from augcfg._ir.effects import Effect
from augcfg._ir.instructions import Instruction
from augcfg._ir.numbers import Array
from augcfg._ir.primitives import Measure


def run(frame: Array, program: Sequence[Instruction], measured: Array) -> Array:
    values = kept = frame.astype(np.float64)
    for instruction in program:
        if isinstance(instruction, do.KeepMissing):
            values = kept = np.where(np.isnan(kept), kept, values) if instruction.restores else values
        values = np.asarray(_step(values, instruction, measured), np.float64)
    return values


def measure(frame: Array, measure: Measure, earlier: Array) -> Array:
    """The channels' means, their tables or their statistics. `earlier` is what the measure before this one gave."""
    if (statistics := measure.statistics) is not None:
        found = intensity.statistics(frame, statistics)
        return np.concatenate([earlier, found]) if statistics.second else found
    values = run(frame, measure.program, np.empty(0))
    if measure.histogram is not None:
        return histograms.tables(values, measure.histogram)
    values = values.reshape(-1, values.shape[-1])
    return np.asarray(values.sum(0) / max(len(values), 1))


def _step(v: Array, instruction: Instruction, measured: Array) -> Any:
    if isinstance(instruction, Effect):
        return effects.apply(v, instruction, measured)
    match instruction:
        case do.Linear(gain, bias):
            return np.asarray(v * gain + bias)
        case do.Mix(rows):
            return _mix(v, np.array(rows))
        case do.WeightedSum(weights):
            return sum(image * weight for image, weight in zip(np.split(v, len(weights), -1), weights, strict=True))
        case do.Stencil():
            return np.where(v[..., -1:] > 0, *np.split(v[..., :-1], 2, -1)[::-1])
        case do.WeighValid():
            valid = instruction.valid(v)
            return np.stack([np.where(valid, v, 0), valid], -1).reshape(*v.shape[:-1], 2 * v.shape[-1])
        case do.DivideByWeight(nodata):
            return np.where(v[..., 1::2] >= do.LEAST_VALID_WEIGHT, v[..., ::2] / v[..., 1::2], nodata)
        case do.Select(index, fill):
            return np.where(np.array(index) < 0, np.array(fill), v[..., np.array(index, np.intp)])
        case do.Clamp(low, high):
            return np.clip(v, low, high)
        case do.Round(fits_float32):
            return np.rint(_narrowed(v, fits_float32))
        case do.Quantize(step, fits_float32):
            return np.floor(_narrowed(v / step, fits_float32)) * np.array(step, np.float64)
        case do.LinearAbove(threshold, gain, bias, fits_float32):
            return np.where(_narrowed(v, fits_float32) >= _narrowed(threshold, fits_float32), v * gain + bias, v)
        case do.Power(exponent, knee, slope, intercept):
            return np.where(np.array(exponent) == 1, v, np.where(v > knee, v**exponent, v * slope + intercept))
        case do.Logarithm(count, inverse):
            return _replace_first(v, (np.exp if inverse else np.log)(v[..., :count]))
        case do.Extremes(count):
            return np.concatenate([v, v[..., :count].max(-1)[..., None], v[..., :count].min(-1)[..., None]], -1)
        case do.Lookup(histogram, smooth):
            return _replace_first(v, histograms.look_up(v, measured, histogram, smooth))
        case do.BlendWithMean(factor, weights, weighted):
            means = np.where(measured[1::2] > 0, measured[::2] / measured[1::2], 0) if weighted else measured
            return v * factor + (1 - np.array(factor)) * (means @ weights)
        case do.KeepMissing():
            return v
        case do.ByStatistics():
            return intensity.by_statistics(v, instruction, measured)
        case do.SmoothGain():
            return v * intensity.smooth_gain(v.shape[:-1], instruction)
        case do.ShiftHue(turns):
            hue, chroma, value = _hue_chroma_value(v[..., :3])
            return np.where(_has_hue(v), _replace_first(v, _rgb(hue + turns, chroma, value)), v)
        case do.ScaleHsv(turns, saturation, gain, top):
            hue, chroma, value = _hue_chroma_value(v[..., :3])
            share, value = np.where(value > 0, chroma / value, 0), np.clip(value * gain, 0, top)
            scaled = _rgb(hue + turns, np.minimum(share * saturation, 1) * value, value)
            return np.where(_has_hue(v), _replace_first(v, scaled), v)
        case do.ToHsv():
            hue, chroma, value = _hue_chroma_value(v[..., :3])
            tint = np.where(_has_hue(v), np.concatenate([hue, np.where(value > 0, chroma / value, 0)], -1), 0)
            return _replace_first(v, np.concatenate([tint, value], -1))
        case do.FromHsv(top):
            value = np.clip(v[..., 2:3], 0, top)
            return _replace_first(v, _rgb(v[..., :1], np.clip(v[..., 1:2], 0, 1) * value, value))
        case do.SaltAndPepper(key, per_channel, salt_below, hit_below, salt, pepper):
            bits = noise.hashes(v, key, per_channel, 0) >> 1
            return np.where(bits < salt_below, np.array(salt), np.where(bits < hit_below, np.array(pepper), v))
        case do.GaussianNoise(key, per_channel, mean, std):
            return v + mean + noise.normal(v, key, per_channel) * std
        case do.UniformGain(key, per_channel, low, spread):
            return v * (low + spread * noise.uniform(v, key, per_channel, 0))
        case do.Poisson():
            return noise.poisson(v, instruction)
        case do.Holes(boxes, fill):
            return noise.fill_holes(v, boxes, fill, measured)
        case do.Grid():
            return noise.fill_holes(v, noise.grid_holes(instruction), instruction.fill, measured)
    assert_never(instruction)


def _narrowed(values: Any, fits_float32: bool) -> Array:
    return np.asarray(values, np.float32 if fits_float32 else np.float64)


def _mix(v: Array, rows: Array) -> Array:
    weights, odd = rows[:, :-1], ~np.isfinite(v).all(-1)
    mixed = v @ weights.T
    mixed[odd] = np.where(weights == 0, 0, v[odd][:, None] * weights).sum(-1)
    return np.asarray(mixed + rows[:, -1])


def _has_hue(v: Array) -> Array:
    return np.asarray(np.isfinite(v[..., :3]).all(-1, keepdims=True))


def _replace_first(v: Array, channels: Array) -> Array:
    return np.concatenate([channels, v[..., channels.shape[-1] :]], -1)


def _hue_chroma_value(rgb: Array) -> tuple[Array, Array, Array]:
    top = rgb.max(-1, keepdims=True)
    chroma = top - rgb.min(-1, keepdims=True)
    r, g, b = np.split(rgb / np.where(chroma == 0, 1, chroma), 3, -1)
    sixths = np.select([rgb[..., :1] == top, rgb[..., 1:2] == top], [g - b, 2 + b - r], 4 + r - g)
    return sixths / 6 % 1, chroma, top


def _rgb(hue: Array, chroma: Array, value: Array) -> Array:
    k = (6 * hue + np.array([5, 3, 1])) % 6
    return np.asarray(value - chroma * np.clip(np.minimum(k, 4 - k), 0, 1))
