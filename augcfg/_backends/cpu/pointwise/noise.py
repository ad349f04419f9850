"""The noise instructions. Their random values are hashes of a pixel's place: its flat index in the step's input."""

import numpy as np

from augcfg._backends.cpu.pointwise.math import LOG2_E, cos_turns, exp2_64, hash_to_unit, log, log_64, pixel_hash
from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.programs import NOISE_LENGTH
from augcfg._ir.instructions import POISSON_EXACT
from augcfg._jit import simd
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, load, pointer, store
from augcfg._jit.simd import LANES, Pointer, Vector, convert, fma, lane_bits, reinterpret, select, splat, sqrt

HIT_RUN = 64
_FEW_HITS = 2**31 // 20
_MOST_COUNT = 4 * POISSON_EXACT


@inlined
def places(noise: Pointer, z: int, y: int, x: int) -> tuple[Vector, int]:
    """The places of a run's first vector of pixels, and what to add to them for each next vector."""
    step = int(noise[6])
    first = int(noise[3]) + z * int(noise[4]) + y * int(noise[5]) + x * step
    return simd.lane_numbers(np.uint32) * step + first, LANES * step


@compiled
def salt_and_pepper(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    key_low, key_high, hashes = int(values[0]), int(values[1]), pointer(address_of(spare), np.int32)
    own = ahead(values, NOISE_LENGTH)
    last_salt, last_hit = int(own[0]) - 1, int(own[1]) - 1
    if last_hit < _FEW_HITS and not values[2]:
        _write_hits(planes, hashes, count, channels, values, z, y, x)
        return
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


@inlined
def find_hits(noise: Pointer, hashes: Pointer, count: int, z: int, y: int, x: int) -> int:
    """A bit mask of which of up to `HIT_RUN` pixels get salt or pepper. Walking its bits saves a branch a pixel."""
    key_low, key_high, last_hit = int(noise[0]), int(noise[1]), int(noise[NOISE_LENGTH + 1]) - 1
    (place, step), hits = places(noise, z, y, x), 0
    for i in range(0, HIT_RUN, LANES):
        bits = reinterpret(pixel_hash(key_low, key_high, 0, place) >> 1, np.int32)
        store(hashes, i, bits)
        hits, place = hits | lane_bits(bits <= last_hit) << i, place + step
    return hits & (1 << count) - 1 if count < HIT_RUN else hits


@inlined
def _write_hits(
    planes: Pointer, hashes: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    """Sparse salt and pepper: writes only the pixels that are hit."""
    own = ahead(values, NOISE_LENGTH)
    for first in range(0, count, HIT_RUN):
        hits = find_hits(values, hashes, count - first, z, y, x + first)
        while hits:
            i, hits = simd.lowest_bit(hits), hits & hits - 1
            colour = ahead(own, 2 + channels * (hashes[i] >= own[0]))
            for c in range(channels):
                planes[c * PITCH + first + i] = colour[c]


@compiled
def normals(out: Pointer, count: int, channel: int, noise: Pointer, z: int, y: int, x: int) -> None:
    """Standard normal values, by the Box-Muller transform."""
    key_low, key_high, (place, step) = int(noise[0]), int(noise[1]), places(noise, z, y, x)
    for i in range(0, count, LANES):
        radius = sqrt(log(hash_to_unit(pixel_hash(key_low, key_high, 2 * channel, place))) * -2)
        angle = hash_to_unit(pixel_hash(key_low, key_high, 2 * channel + 1, place))
        store(out, i, convert(radius * cos_turns(angle), out))
        place += step


@compiled
def gaussian(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    for c in range(channels):
        if c == 0 or values[2]:
            normals(spare, count, c, values, z, y, x)
        plane, mean, std = ahead(planes, c * PITCH), values[NOISE_LENGTH + c], values[NOISE_LENGTH + channels + c]
        for i in range(0, count, LANES):
            store(plane, i, fma(load(spare, i), std, load(plane, i) + mean))


@compiled
def uniform_gain(planes: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int) -> None:
    key_low, key_high, low, spread = int(values[0]), int(values[1]), values[NOISE_LENGTH], values[NOISE_LENGTH + 1]
    for c in range(channels):
        plane, stream, (place, step) = ahead(planes, c * PITCH), 2 * c * int(values[2]), places(values, z, y, x)
        for i in range(0, count, LANES):
            unit = convert(hash_to_unit(pixel_hash(key_low, key_high, stream, place)), planes)
            store(plane, i, load(plane, i) * fma(unit, spread, low))
            place += step


@compiled
def poisson(planes: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int) -> None:
    key_low, key_high, own = int(values[0]), int(values[1]), ahead(values, NOISE_LENGTH)
    gain, exponent, peak = np.float32(own[0]), np.float64(np.float32(own[1])) * LOG2_E, np.float32(own[2])
    for c in range(channels):
        plane, (place, step) = ahead(planes, c * PITCH), places(values, z, y, x)
        for i in range(0, count, LANES):
            light = convert(convert(load(plane, i), np.float32), np.float64) * gain
            mean = select(light > 0, exp2_64(log_64(light) * exponent) * peak, 0)
            unit = convert(hash_to_unit(pixel_hash(key_low, key_high, 2 * c, place)), np.float64)
            large = mean > POISSON_EXACT
            counts = _count_up(select(large, 0, mean), unit)
            if lane_bits(large):
                angle = convert(hash_to_unit(pixel_hash(key_low, key_high, 2 * c + 1, place)), np.float64)
                normal = sqrt(log_64(unit) * -2) * cos_turns(angle)
                estimate = mean + sqrt(mean) * normal + (normal * normal + 2) * (1 / 6)
                counts = select(large, simd.floor(estimate), counts)
            if own[3]:
                countable = (light >= 0) & (light < np.inf)
                counts = select(countable, counts, convert(load(plane, i), counts) * (own[0] * own[2]))
            store(plane, i, convert(counts, planes))
            place += step


@inlined
def _count_up(mean: Vector, unit: Vector) -> Vector:
    """Inverts the cumulative Poisson distribution."""
    chance, counts = exp2_64(mean * -LOG2_E), splat(0, mean)
    left = unit - chance
    for k in range(1, _MOST_COUNT):
        if not lane_bits(left > 0):
            break
        counts = select(left > 0, k, counts)
        chance *= mean * (1 / k)
        left -= chance
    return counts
