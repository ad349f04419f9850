"""The instructions for weather, light and a camera's faults, on one `[D]HWC` frame."""

import math
from typing import Any, assert_never

import numpy as np

from augcfg._backends.reference.fields import evaluate
from augcfg._ir import effects
from augcfg._ir.numbers import Array
from augcfg._ir.overlays import Overlay
from augcfg._ir.pixel_hash import pixel_hash


def apply(v: Array, effect: effects.Effect, measured: Array) -> Any:
    match effect:
        case Overlay(fields, gain, bias):
            y, x = np.indices(v.shape[-3:-1])[..., None] + 0.5
            f = math.prod(evaluate(field, x, y) for field in fields)
            return v * (1 + f * np.array(gain)) + f * np.array(bias)
        case effects.AddNoise(mean=mean, scale=scale, fade=fade):
            noise = _noise(v, effect) * scale + mean
            return v * (1 - fade * noise) + noise
        case effects.Cubic(linear, square, cube):
            return ((v * cube + square) * v + linear) * v
        case effects.Bleach(count):
            return np.concatenate([_bleached(v[..., :count], effect), v[..., count:]], -1)
        case effects.WithProducts(weights):
            total = np.where(np.array(weights) == 0, 0, v * weights).sum(-1, keepdims=True)
            return np.concatenate([v, v * total], -1) + 0 * total
        case effects.AddCovariance(weights, count, weighted):
            found = np.where(measured[1::2] > 0, measured[::2] / measured[1::2], 0) if weighted else measured
            means, products = np.split(found, 2)
            shift = products - means * (means[:count] @ weights[:count])
            return v + np.where(np.arange(len(weights)) < count, shift, 0)
    assert_never(effect)


def _noise(v: Array, noise: effects.AddNoise) -> Any:
    place = np.arange(math.prod(v.shape[:-1]), dtype=np.uint32).reshape(v.shape[:-1])
    channels = range(v.shape[-1] if noise.per_channel else 1)

    def unit(which: int) -> Any:
        return ((np.stack([pixel_hash(noise.key, 4 * c + which, place) for c in channels], -1) >> 9) + 0.5) / 2**23

    if noise.distribution == "uniform":
        return 2 * unit(0) - 1
    if noise.distribution == "laplace":
        return np.log(unit(0) / unit(1))
    radius, angle = np.sqrt(-2 * np.log(unit(0))), 2 * np.pi * unit(1)
    if noise.distribution == "normal":
        return radius * np.cos(angle)
    first = _log_gamma(noise.shapes[0], radius * np.cos(angle), unit(2))
    return np.asarray(np.tanh((first - _log_gamma(noise.shapes[1], radius * np.sin(angle), unit(3))) / 2))


def _log_gamma(shape: Any, normal: Array, unit: Array) -> Any:
    variance = 1 / (9 * (shape + 1))
    root = np.maximum(1 - variance + normal * variance**0.5, effects.LEAST_ROOT)
    return np.log((shape + 1) * root**3) + np.log(unit) / shape


def _bleached(v: Array, bleach: effects.Bleach) -> Array:
    light, top = (v.max(-1, keepdims=True) + v.min(-1, keepdims=True)) / 2, bleach.top
    raised = np.minimum(light * bleach.gain, top)
    room = np.minimum(light, top - light)
    chroma_gain = np.where(room > 0, np.minimum(raised, top - raised) / room, 0)
    narrow = np.float32 if bleach.fits_float32 else np.float64
    return np.where(light.astype(narrow) < narrow(bleach.below), raised + (v - light) * chroma_gain, v)
