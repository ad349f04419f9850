"""Overlays. Each field multiplies a plane of weights, and one that is 0 all along a run ends the work on that run.

A weight is worked out from the pixel's own exact position, so its last bit does not depend on where the run starts.
"""

import numpy as np

from augcfg._backends import fields
from augcfg._backends.cpu.pointwise.axes import index_on
from augcfg._backends.cpu.pointwise.math import LOG2_E, clamp, exp2, exp2_64, pixel_hash
from augcfg._backends.cpu.pointwise.planes import PITCH, fill_plane
from augcfg._backends.programs import AXIS_LENGTH, OVERLAY_COUNT, OVERLAY_GAINS
from augcfg._ir.overlays import LATTICE_ROW, OCTAVE_PHASE
from augcfg._jit import simd
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, gather, item_size, load, pointer, store
from augcfg._jit.simd import LANES, Pointer, Vector, convert, floor, fma, lane_numbers, reinterpret, select, splat, sqrt

Run = tuple[int, float, float, float]
"""The axis that a run lies along (0 for x), its first pixel's position on that, the step to each next one, and its
position on the other axis."""
_FAR = 1e30


@compiled
def overlay(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    (row, down), (column, across) = index_on(values, z, y, x), index_on(ahead(values, AXIS_LENGTH), z, y, x)
    start, beside = (row, column) if down else (column, row)
    run = int(down != 0), start + 0.5, down + across + 0.0, beside + 0.5
    field, room = ahead(values, OVERLAY_GAINS + 2 * channels), ahead(spare, 2 * PITCH)
    for number in range(int(values[OVERLAY_COUNT])):
        kind, own, field = int(field[0]), ahead(field, 2), ahead(field, int(field[1]))
        out = ahead(spare, PITCH if number else 0)
        if kind == fields.FIELD_GRADIENT:
            _gradient(out, count, own, run)
        elif kind == fields.FIELD_DISC:
            if _misses(run, count, (own[0] - own[2], own[1] - own[2]), (own[0] + own[2], own[1] + own[2])):
                return
            _disc(out, count, own, run)
        elif kind == fields.FIELD_BELL:
            _bell(out, count, own, run)
        elif kind == fields.FIELD_POLYGON:
            if _misses(run, count, (own[0], own[1]), (own[2], own[3])):
                return
            _polygon(out, room, count, own, run)
        elif kind == fields.FIELD_CLOUDS:
            _clouds(out, room, count, own, run)
        else:
            _specks(out, pointer(address_of(room), np.uint32), count, own, run)
        for i in range(0, count if number else 0, LANES):
            store(spare, i, load(spare, i) * load(out, i))
    for c in range(channels):
        plane, gain, bias = ahead(planes, c * PITCH), values[OVERLAY_GAINS + c], values[OVERLAY_GAINS + channels + c]
        for i in range(0, count, LANES):
            f = load(spare, i)
            store(plane, i, fma(load(plane, i), fma(f, gain, 1), f * bias))


@inlined
def _misses(run: Run, count: int, low: tuple[float, float], high: tuple[float, float]) -> bool:
    """Whether the run lies outside the box with these corners."""
    axis, start, step, beside = run
    first, last = min(start, start + step * count), max(start, start + step * count)
    return (last < low[axis]) | (first > high[axis]) | (beside < low[1 - axis]) | (beside > high[1 - axis])


@inlined
def _positions(run: Run, i: int) -> Vector:
    """Those of the pixels from `i` on, along the run's axis."""
    return lane_numbers(np.float64) * run[2] + (run[1] + i * run[2])


@inlined
def _line(slopes: Pointer, offset: float, run: Run) -> tuple[float, float]:
    """`x * slopes[0] + y * slopes[1] + offset`, as a gain and a bias for `_positions`."""
    return slopes[run[0]], run[3] * slopes[1 - run[0]] + offset


@inlined
def _to_real(bits: Vector, like: Pointer) -> Vector:
    return convert(reinterpret(bits, np.int32), like)


@compiled
def _gradient(out: Pointer, count: int, own: Pointer, run: Run) -> None:
    gain, bias = _line(own, own[2], run)
    for i in range(0, count, LANES):
        store(out, i, convert(fma(_positions(run, i), gain, bias), out))


@compiled
def _disc(out: Pointer, count: int, own: Pointer, run: Run) -> None:
    centre, aside, radius, sharpness, smooth = own[run[0]], run[3] - own[1 - run[0]], own[2], own[3], own[4]
    for i in range(0, count, LANES):
        along = _positions(run, i) - centre
        square = fma(along, along, aside * aside)
        # Unlike `radius - distance`, this loses nothing to a narrow root.
        depth = convert(radius * radius - square, out) / (sqrt(convert(square, out)) + radius)
        t = clamp(depth * sharpness, 0, 1)
        store(out, i, t * t * fma(t, -2, 3) if smooth else t)


@compiled
def _bell(out: Pointer, count: int, own: Pointer, run: Run) -> None:
    centre, aside, rate = own[run[0]], run[3] - own[1 - run[0]], own[2] * LOG2_E
    for i in range(0, count, LANES):
        along = convert(_positions(run, i) - centre, out)
        # A much smaller value would lead to denormals, which are slow.
        exponent = simd.maximum(fma(along, along, aside * aside) * rate, -60)
        if item_size(out) == 4:
            store(out, i, convert(exp2(convert(exponent, np.float32)), out))
        else:
            store(out, i, convert(exp2_64(convert(exponent, np.float64)), out))


@compiled
def _polygon(out: Pointer, nearest: Pointer, count: int, own: Pointer, run: Run) -> None:
    """`out` first holds 1 inside and −1 outside, and `nearest` the squared distance to the outline.

    Here `x` is the run's axis, so only the sides that come near its line count.
    """
    axis, sharpness = run[0], own[fields.POLYGON_SHARPNESS]
    fill_plane(out, -1.0, count)
    fill_plane(nearest, _FAR, count)
    for number in range(int(own[fields.POLYGON_COUNT])):
        side = ahead(own, fields.POLYGON_SIDES + number * fields.SIDE_LENGTH)
        start, y, beyond = side[axis], run[3] - side[1 - axis], run[3] - side[3 - axis]
        if max(min(y, beyond), -max(y, beyond)) * sharpness > 0.5:
            continue
        across, down, inverse = side[2 + axis] - start, side[3 - axis] - side[1 - axis], side[4]
        crossing = y * across / down if (y < 0) != (beyond < 0) else -_FAR
        for i in range(0, count, LANES):
            x = _positions(run, i) - start
            t = clamp(fma(x, across * inverse, y * down * inverse), 0, 1)
            off_x, off_y = fma(t, -across, x), fma(t, -down, y)
            store(nearest, i, simd.minimum(convert(fma(off_x, off_x, off_y * off_y), out), load(nearest, i)))
            store(out, i, select(x < crossing, 0 - load(out, i), load(out, i)))
    for i in range(0, count, LANES):
        store(out, i, clamp(fma(sqrt(load(nearest, i)) * load(out, i), sharpness, 0.5), 0, 1))


@inlined
def _spline(t: Vector, a: Vector, b: Vector, c: Vector) -> Vector:
    rise = b - a
    return fma(fma((c - b - rise) * 0.5, t, rise), t, (a + b) * 0.5)


@compiled
def _clouds(out: Pointer, points: Pointer, count: int, own: Pointer, run: Run) -> None:
    """A run keeps to one line of the lattice's cells, so the spline across that line is found once for each point."""
    key_low, key_high, last = int(own[0]), int(own[1]), run[1] + run[2] * ((count - 1) | (LANES - 1))
    onwards, sideways = (LATTICE_ROW, 1) if run[0] else (1, LATTICE_ROW)
    fill_plane(out, own[fields.CLOUDS_MEAN], count)
    for octave in range(int(own[fields.CLOUDS_COUNT])):
        frequency, weight = own[fields.CLOUDS_OCTAVES + 2 * octave], own[fields.CLOUDS_OCTAVES + 2 * octave + 1]
        if weight == 0:
            continue
        phase = octave * OCTAVE_PHASE
        # One point to spare at each end, in case the vectors round the other way.
        low = int(np.floor(min(run[1], last) * frequency + phase)) - 1
        high, aside = int(max(run[1], last) * frequency + phase) + 4, run[3] * frequency + phase
        place = lane_numbers(np.uint32) * onwards + (low * onwards + int(aside) * sideways)
        share = splat(aside - int(aside), out)
        for i in range(0, high - low, LANES):
            a = _to_real(pixel_hash(key_low, key_high, octave, place) >> 9, out)
            b = _to_real(pixel_hash(key_low, key_high, octave, place + sideways) >> 9, out)
            c = _to_real(pixel_hash(key_low, key_high, octave, place + 2 * sideways) >> 9, out)
            store(points, i, fma(_spline(share, a, b, c), weight * 2.0**-22, -weight))
            place += LANES * onwards
        _add_spline(out, ahead(points, -low), count, run, frequency, phase)
    for i in range(0, count, LANES):
        store(out, i, clamp(load(out, i), 0, 1))


@inlined
def _add_spline(out: Pointer, points: Pointer, count: int, run: Run, frequency: float, phase: float) -> None:
    size = item_size(out)
    for i in range(0, count, LANES):
        places = fma(_positions(run, i), frequency, phase)
        cells = convert(floor(places), np.int32)
        if frequency * LANES <= 1:  # The vector lies in at most two cells, whose four points need no gather.
            first = simd.first_lane(simd.reverse(cells) if run[2] < 0 else cells)
            near, is_next = ahead(points, first), cells > first
            second, third = splat(near[1], out), splat(near[2], out)
            a, b, c = select(is_next, second, near[0]), select(is_next, third, second), select(is_next, near[3], third)
        else:
            at = convert(cells, np.int64) * size + address_of(points)
            a, b, c = gather(at, 0, out), gather(at, size, out), gather(at, 2 * size, out)
        store(out, i, load(out, i) + _spline(convert(places - floor(places), out), a, b, c))


@compiled
def _specks(out: Pointer, hashes: Pointer, count: int, own: Pointer, run: Run) -> None:
    key_low, key_high, below = int(own[0]), int(own[1]), int(own[fields.SPECKS_BELOW])
    lane_gain, lane_bias = _line(ahead(own, fields.SPECKS_LANE), key_low * 2.0**-32, run)
    (cell_gain, cell_bias), scatter = _line(ahead(own, fields.SPECKS_CELL), 0.0, run), key_high * 2.0**-32
    width, height, reach = own[fields.SPECKS_WIDTH], own[fields.SPECKS_HEIGHT], own[fields.SPECKS_REACH]
    room_across, room_along = (width - 2 * reach) / 31, (height - 2 * reach) / 63
    shrink = own[fields.SPECKS_RADIUS] / 62
    # As one loop, the chain of dependent operations is too long for the processor to overlap iterations.
    for i in range(0, count, LANES):
        lane = floor(fma(_positions(run, i), lane_gain, lane_bias))
        shift = lane * lane * scatter
        along = fma(_positions(run, i), cell_gain, cell_bias) + (shift - floor(shift))
        place = fma(floor(along), LATTICE_ROW, lane) + 1.5 * 2.0**52  # The sum's low bits are the whole number's.
        store(hashes, i, convert(reinterpret(place, np.int64), np.uint32))
        store(out, i, convert(along - floor(along), out))
    for i in range(0, count, LANES):
        store(hashes, i, pixel_hash(key_low, key_high, 0, load(hashes, i)))
    for i in range(0, count, LANES):
        bits, across = load(hashes, i), fma(_positions(run, i), lane_gain, lane_bias)
        right = fma(_to_real(bits >> 16 & 31, out), -room_across, -reach)
        right = fma(convert(across - floor(across), out), width, right)
        down = fma(load(out, i), height, fma(_to_real(bits >> 21 & 63, out), -room_along, -reach))
        cover = clamp(fma(_to_real(bits >> 27, out), -shrink, reach) - sqrt(fma(right, right, down * down)), 0, 1)
        store(out, i, select(reinterpret(bits & 0xFFFF, np.int32) < below, cover, 0))
