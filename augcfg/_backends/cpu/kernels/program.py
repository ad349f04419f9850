"""Runs a pointwise program on a run of pixels: one short vector loop an instruction."""

from typing import Any

import numpy as np

from augcfg._backends import tables
from augcfg._backends.cpu.kernels.functions import clamp, cos_turns, hash_to_unit, log, pixel_hash
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import (
    address_of,
    ahead,
    copy_bytes,
    item_size,
    load,
    parameters,
    pointer,
    store,
)
from augcfg._backends.cpu.kernels.planes import PITCH, fill_plane
from augcfg._backends.cpu.kernels.simd import (
    LANES,
    Pointer,
    Vector,
    absolute,
    convert,
    floor,
    fma,
    lane_numbers,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
)
from augcfg._backends.tables import NOISE_LENGTH


@compiled
def run_program(job: Any, planes: Pointer, count: int, z: int, y: int, x: int) -> None:
    """`z`, `y` and `x` are the first pixel's coordinates in the core's output."""
    code, at, channels = parameters(job), job.program_at, job.source_channels
    spare = ahead(planes, job.most_channels * PITCH)
    while at < job.program_end:
        opcode, values = int(code[at]), ahead(code, at + 2)
        at += int(code[at + 1])
        if opcode == tables.OP_LINEAR:
            for c in range(channels):
                _linear(ahead(planes, c * PITCH), count, values[c], values[channels + c])
        elif opcode == tables.OP_CLAMP:
            for c in range(channels):
                _clamp(ahead(planes, c * PITCH), count, values[0], values[1])
        elif opcode == tables.OP_MIX:
            _mix(planes, spare, count, channels, values)
            channels = int(values[0])
        elif opcode == tables.OP_SELECT:
            _select(planes, spare, count, values)
            channels = int(values[0])
        elif opcode == tables.OP_BLEND_WITH_MEAN:
            _blend_with_mean(planes, count, channels, values)
        elif opcode == tables.OP_SHIFT_HUE:
            _shift_hue(planes, count, values[0])
        elif opcode == tables.OP_SALT_AND_PEPPER:
            _salt_and_pepper(planes, spare, count, channels, values, z, y, x)
        elif opcode == tables.OP_GAUSSIAN:
            _gaussian(planes, spare, count, channels, values, z, y, x)


@inlined
def _linear(plane: Pointer, count: int, gain: float, bias: float) -> None:
    for i in range(0, count, LANES):
        store(plane, i, fma(load(plane, i), gain, bias))


@inlined
def _clamp(plane: Pointer, count: int, low: float, high: float) -> None:
    for i in range(0, count, LANES):
        store(plane, i, clamp(load(plane, i), low, high))


@inlined
def _take_back(planes: Pointer, spare: Pointer, channels: int) -> None:
    copy_bytes(address_of(planes), address_of(spare), channels * PITCH * item_size(planes))


@compiled
def _mix(planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer) -> None:
    outputs = int(values[0])
    for o in range(outputs):
        row, out = ahead(values, 1 + o * (channels + 1)), ahead(spare, o * PITCH)
        if channels == 3:
            a, b, c, offset = row[0], row[1], row[2], row[3]
            for i in range(0, count, LANES):
                partial = fma(load(planes, PITCH + i), b, fma(load(planes, i), a, offset))
                store(out, i, fma(load(planes, 2 * PITCH + i), c, partial))
        else:
            fill_plane(out, row[channels], count)
            for k in range(channels):
                weight = row[k]
                for i in range(0, count, LANES):
                    store(out, i, fma(load(planes, k * PITCH + i), weight, load(out, i)))
    _take_back(planes, spare, outputs)


@compiled
def _select(planes: Pointer, spare: Pointer, count: int, values: Pointer) -> None:
    outputs = int(values[0])
    for o in range(outputs):
        index, out = int(values[1 + o]), ahead(spare, o * PITCH)
        if index < 0:
            fill_plane(out, values[1 + outputs + o], count)
        else:
            copy_bytes(address_of(out), address_of(ahead(planes, index * PITCH)), count * item_size(planes))
    _take_back(planes, spare, outputs)


@compiled
def _blend_with_mean(planes: Pointer, count: int, channels: int, values: Pointer) -> None:
    sums, mean = pointer(int(values[0]), np.float64), 0.0
    for c in range(channels):
        mean += sums[c] * values[1 + channels + c]
    for c in range(channels):
        _linear(ahead(planes, c * PITCH), count, values[1 + c], (1 - values[1 + c]) * mean)


@inlined
def _from_hue(sixths: Vector, top: Vector, chroma: Vector) -> Vector:
    """A channel's value, given how far round the circle the hue is from that channel's own, from -3 to 9."""
    distance = minimum(absolute(sixths), absolute(sixths - 6))
    return top - chroma * clamp(distance - 1, 0, 1)


@compiled
def _shift_hue(planes: Pointer, count: int, turns: float) -> None:
    for i in range(0, count, LANES):
        r, g, b = load(planes, i), load(planes, PITCH + i), load(planes, 2 * PITCH + i)
        top = maximum(r, maximum(g, b))
        chroma = top - minimum(r, minimum(g, b))
        lead = select(r == top, g - b, select(g == top, fma(chroma, 2, b - r), fma(chroma, 4, r - g)))
        sixths = lead / maximum(chroma, 1e-30) + 6 * turns
        sixths = fma(floor(sixths * (1 / 6)), -6, sixths)
        store(planes, i, _from_hue(sixths, top, chroma))
        store(planes, PITCH + i, _from_hue(sixths - 2, top, chroma))
        store(planes, 2 * PITCH + i, _from_hue(sixths + 2, top, chroma))


@inlined
def places(noise: Pointer, z: int, y: int, x: int) -> tuple[Vector, int]:
    """The first vector of pixels' places in a noise step's input, and the step to the next vector's."""
    step = int(noise[6])
    first = int(noise[3]) + z * int(noise[4]) + y * int(noise[5]) + x * step
    return lane_numbers(np.uint32) * step + first, LANES * step


@compiled
def _salt_and_pepper(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    key_low, key_high, hashes = int(values[0]), int(values[1]), pointer(address_of(spare), np.int32)
    own = ahead(values, NOISE_LENGTH)
    last_salt, last_hit = int(own[0]) - 1, int(own[1]) - 1
    for c in range(channels):
        if c == 0 or values[2]:
            place, step = places(values, z, y, x)
            for i in range(0, count, LANES):
                store(hashes, i, convert(pixel_hash(key_low, key_high, 2 * c, place) >> 1, np.int32))
                place += step
        plane, salt, pepper = ahead(planes, c * PITCH), splat(own[2 + c], planes), own[2 + channels + c]
        for i in range(0, count, LANES):
            bits = load(hashes, i)
            store(plane, i, select(bits > last_hit, load(plane, i), select(bits > last_salt, pepper, salt)))


@compiled
def _gaussian(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    key_low, key_high = int(values[0]), int(values[1])
    for c in range(channels):
        if c == 0 or values[2]:
            place, step = places(values, z, y, x)
            for i in range(0, count, LANES):
                radius = sqrt(log(hash_to_unit(pixel_hash(key_low, key_high, 2 * c, place))) * -2)
                angle = hash_to_unit(pixel_hash(key_low, key_high, 2 * c + 1, place))
                store(spare, i, convert(radius * cos_turns(angle), planes))
                place += step
        plane, mean, std = ahead(planes, c * PITCH), values[NOISE_LENGTH + c], values[NOISE_LENGTH + channels + c]
        for i in range(0, count, LANES):
            store(plane, i, fma(load(spare, i), std, load(plane, i) + mean))
