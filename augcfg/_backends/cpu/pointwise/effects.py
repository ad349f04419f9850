"""The instructions for weather, light and a camera's faults. They are compiled apart from all others."""

from typing import Any

import numpy as np

from augcfg._backends import programs
from augcfg._backends.cpu.pointwise.curves import narrowed
from augcfg._backends.cpu.pointwise.fields import overlay
from augcfg._backends.cpu.pointwise.math import LOG2_E, cos_turns, exp2, hash_to_unit, log, pixel_hash
from augcfg._backends.cpu.pointwise.noise import normals, places
from augcfg._backends.cpu.pointwise.planes import PITCH, fill_plane
from augcfg._backends.programs import ADDED_DISTRIBUTION, ADDED_FADE, ADDED_MEANS, ADDED_SHAPES
from augcfg._ir.effects import LEAST_ROOT
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, load, pointer, store
from augcfg._jit.simd import LANES, Pointer, Vector, convert, fma, maximum, minimum, select, sqrt


@compiled
def kernel(stage: Any, values: Pointer, planes: Pointer, count: int, channels: int, z: int, y: int, x: int) -> int:
    """Runs the instruction with these parameters on a run of pixels, and returns the number of channels after it."""
    opcode, spare = int(values[-2]), ahead(planes, stage.most_channels * PITCH)
    if opcode == programs.OP_OVERLAY:
        overlay(planes, spare, count, channels, values, z, y, x)
    elif opcode == programs.OP_ADD_NOISE:
        _add_noise(planes, spare, count, channels, values, z, y, x)
    elif opcode == programs.OP_CUBIC:
        _cubic(planes, count, channels, values)
    elif opcode == programs.OP_BLEACH:
        _bleach(planes, count, values)
    elif opcode == programs.OP_WITH_PRODUCTS:
        _with_products(planes, spare, count, channels, values)
        return 2 * channels
    elif opcode == programs.OP_ADD_COVARIANCE:
        _add_covariance(planes, count, channels, values)
    return channels


@compiled
def _add_noise(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    fade = values[ADDED_FADE]
    for c in range(channels):
        if c == 0 or values[2]:
            if values[ADDED_DISTRIBUTION] == programs.ADDED_NORMAL:
                normals(spare, count, 2 * c, values, z, y, x)
            else:
                _other_noise(spare, count, 4 * c, values, z, y, x)
        plane, mean, scale = ahead(planes, c * PITCH), values[ADDED_MEANS + c], values[ADDED_MEANS + channels + c]
        for i in range(0, count, LANES):
            noise = fma(load(spare, i), scale, mean)
            store(plane, i, fma(load(plane, i), fma(noise, -fade, 1), noise))


@inlined
def _unit(noise: Pointer, stream: int, place: Vector) -> Vector:
    return hash_to_unit(pixel_hash(int(noise[0]), int(noise[1]), stream, place))


@compiled
def _other_noise(out: Pointer, count: int, stream: int, values: Pointer, z: int, y: int, x: int) -> None:
    (place, step), distribution = places(values, z, y, x), values[ADDED_DISTRIBUTION]
    for i in range(0, count, LANES):
        first = _unit(values, stream, place)
        if distribution == programs.ADDED_UNIFORM:
            noise = fma(first, 2, -1)
        elif distribution == programs.ADDED_LAPLACE:
            noise = log(first / _unit(values, stream + 1, place))
        else:
            radius, angle = sqrt(log(first) * -2), _unit(values, stream + 1, place)
            sine, shapes = cos_turns(select(angle < 0.25, angle + 0.75, angle - 0.25)), ahead(values, ADDED_SHAPES)
            a = _log_gamma(shapes, radius * cos_turns(angle), _unit(values, stream + 2, place))
            b = _log_gamma(ahead(shapes, programs.SHAPE_LENGTH), radius * sine, _unit(values, stream + 3, place))
            noise = 2 / (exp2((b - a) * LOG2_E) + 1) - 1
        store(out, i, convert(noise, out))
        place += step


@inlined
def _log_gamma(shape: Pointer, normal: Vector, unit: Vector) -> Vector:
    root = maximum(fma(normal, shape[1], shape[0]), LEAST_ROOT)
    return fma(log(unit), shape[3], log(root * root * root * shape[2]))


@compiled
def _cubic(planes: Pointer, count: int, channels: int, values: Pointer) -> None:
    for c in range(channels):
        linear, square, cube = values[c], values[channels + c], values[2 * channels + c]
        for i in range(c * PITCH, c * PITCH + count, LANES):
            v = load(planes, i)
            store(planes, i, fma(fma(v, cube, square), v, linear) * v)


@compiled
def _bleach(planes: Pointer, count: int, values: Pointer) -> None:
    colors, below, gain, top, fits_float32 = int(values[0]), values[1], values[2], values[3], values[4] != 0
    for i in range(0, count, LANES):
        most = least = total = load(planes, i)
        for c in range(1, colors):
            v = load(planes, c * PITCH + i)
            most, least, total = maximum(most, v), minimum(least, v), total + v
        light = (most + least) * 0.5
        raised, room = minimum(light * gain, top), minimum(light, top - light)
        chroma_gain = select(room > 0, minimum(raised, top - raised) / room, 0)
        is_dark = (narrowed(light, fits_float32) < below) & (total == total)
        for c in range(colors):
            v = load(planes, c * PITCH + i)
            store(planes, c * PITCH + i, select(is_dark, fma(v - light, chroma_gain, raised), v))


@compiled
def _with_products(planes: Pointer, total: Pointer, count: int, channels: int, weights: Pointer) -> None:
    fill_plane(total, 0.0, count)
    for c in range(channels):
        weight = weights[c]
        for i in range(0, count if weight else 0, LANES):
            store(total, i, fma(load(planes, c * PITCH + i), weight, load(total, i)))
    for c in range(channels):
        for i in range(0, count, LANES):
            v = fma(load(total, i), 0, load(planes, c * PITCH + i))
            store(planes, c * PITCH + i, v)
            store(planes, (channels + c) * PITCH + i, v * load(total, i))


@inlined
def _mean(values: Pointer, channel: int) -> float:
    sums = pointer(int(values[0]), np.float64)
    return sums[2 * channel] / max(sums[2 * channel + 1], 1) if values[2] else sums[channel] / values[1]  # type: ignore[no-any-return]


@compiled
def _add_covariance(planes: Pointer, count: int, channels: int, values: Pointer) -> None:
    changed, along = int(values[3]), 0.0
    for c in range(changed):
        along += _mean(values, c) * values[4 + c]
    for c in range(changed):
        shift = _mean(values, channels + c) - _mean(values, c) * along
        for i in range(c * PITCH, c * PITCH + count, LANES):
            store(planes, i, load(planes, i) + shift)
