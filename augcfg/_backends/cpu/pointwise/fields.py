"""Overlays. Each field multiplies a plane of weights, and one that is 0 all along a run ends the work on that run."""

import numpy as np

from augcfg._backends import fields
from augcfg._backends.cpu.pointwise.axes import index_on
from augcfg._backends.cpu.pointwise.math import LOG2_E, clamp, exp2, exp2_64, pixel_hash
from augcfg._backends.cpu.pointwise.planes import PITCH, fill_plane
from augcfg._backends.programs import AXIS_LENGTH, OVERLAY_COUNT, OVERLAY_GAINS
from augcfg._ir.overlays import LATTICE_ROW, OCTAVE_PHASE
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, gather, item_size, load, pointer, store
from augcfg._jit.simd import (
    LANES,
    Pointer,
    Vector,
    convert,
    floor,
    fma,
    lane_numbers,
    maximum,
    minimum,
    reinterpret,
    select,
    splat,
    sqrt,
)

Run = tuple[float, float, float, float]
"""The `x, y` of a run's first pixel, and the step to each next one."""
_FAR = 1e30


@compiled
def overlay(
    planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, z: int, y: int, x: int
) -> None:
    (row, down), (column, across) = index_on(values, z, y, x), index_on(ahead(values, AXIS_LENGTH), z, y, x)
    run, field = (column + 0.5, row + 0.5, across + 0.0, down + 0.0), ahead(values, OVERLAY_GAINS + 2 * channels)
    for number in range(int(values[OVERLAY_COUNT])):
        kind, own, field = int(field[0]), ahead(field, 2), ahead(field, int(field[1]))
        if kind == fields.FIELD_DISC and _misses(run, count, own[0] - own[2], own[1] - own[2], 2 * own[2], 2 * own[2]):
            return
        if kind == fields.FIELD_POLYGON and _misses(run, count, own[0], own[1], own[2] - own[0], own[3] - own[1]):
            return
        out = ahead(spare, PITCH if number else 0)
        if kind == fields.FIELD_GRADIENT:
            _gradient(out, count, own, run)
        elif kind == fields.FIELD_DISC:
            _disc(out, count, own, run)
        elif kind == fields.FIELD_BELL:
            _bell(out, count, own, run)
        elif kind == fields.FIELD_POLYGON:
            _polygon(out, ahead(spare, 2 * PITCH), count, own, run)
        elif kind == fields.FIELD_CLOUDS:
            _clouds(out, ahead(spare, 2 * PITCH), count, own, run)
        else:
            _specks(out, ahead(spare, 2 * PITCH), count, own, run)
        for i in range(0, count if number else 0, LANES):
            store(spare, i, load(spare, i) * load(out, i))
    for c in range(channels):
        plane, gain, bias = ahead(planes, c * PITCH), values[OVERLAY_GAINS + c], values[OVERLAY_GAINS + channels + c]
        for i in range(0, count, LANES):
            f = load(spare, i)
            store(plane, i, fma(load(plane, i), fma(f, gain, 1), f * bias))


@inlined
def _misses(run: Run, count: int, left: float, top: float, width: float, height: float) -> bool:
    x, y = run[0] + min(run[2], 0.0) * count, run[1] + min(run[3], 0.0) * count
    right, bottom = run[0] + max(run[2], 0.0) * count, run[1] + max(run[3], 0.0) * count
    return (right < left) | (bottom < top) | (x > left + width) | (y > top + height)


@inlined
def _line(i: int, first: float, step: float) -> Vector:
    """`first + step × index` for the pixels from `i` on."""
    return fma(lane_numbers(np.float64) + i, step, first)


@inlined
def _whole(floored: Vector) -> Vector:
    """The low 32 bits of whole numbers, which lie in the low bits of this sum."""
    return convert(reinterpret(floored + 1.5 * 2.0**52, np.int64), np.uint32)


@inlined
def _to_real(bits: Vector, like: Pointer) -> Vector:
    return convert(reinterpret(bits, np.int32), like)


@compiled
def _gradient(out: Pointer, count: int, own: Pointer, run: Run) -> None:
    first, step = run[0] * own[0] + run[1] * own[1] + own[2], run[2] * own[0] + run[3] * own[1]
    for i in range(0, count, LANES):
        store(out, i, convert(_line(i, first, step), out))


@inlined
def _from_centre(own: Pointer, run: Run) -> tuple[float, float]:
    """How far along the run its first pixel is from a centre, and the square of how far the run passes by."""
    x, y = run[0] - own[0], run[1] - own[1]
    along = x * run[2] + y * run[3]
    aside = x * x * (1 - run[2] * run[2]) + y * y * (1 - run[3] * run[3])
    return along, aside


@compiled
def _disc(out: Pointer, count: int, own: Pointer, run: Run) -> None:
    (first, aside), step = _from_centre(own, run), run[2] * run[2] + run[3] * run[3]
    radius, sharpness, smooth = own[2], own[3], own[4]
    for i in range(0, count, LANES):
        along = _line(i, first, step)
        square = fma(along, along, aside)
        # Unlike `radius - distance`, this loses nothing to a narrow root.
        depth = convert(radius * radius - square, out) / (sqrt(convert(square, out)) + radius)
        t = clamp(depth * sharpness, 0, 1)
        store(out, i, t * t * fma(t, -2, 3) if smooth else t)


@compiled
def _bell(out: Pointer, count: int, own: Pointer, run: Run) -> None:
    (first, aside), step, rate = _from_centre(own, run), run[2] * run[2] + run[3] * run[3], own[2] * LOG2_E
    for i in range(0, count, LANES):
        along = convert(lane_numbers(np.int32) + i, out) * step + first
        # A much smaller value would lead to denormals, which are slow.
        exponent = maximum(fma(along, along, aside) * rate, -60)
        if item_size(out) == 4:
            store(out, i, convert(exp2(convert(exponent, np.float32)), out))
        else:
            store(out, i, convert(exp2_64(convert(exponent, np.float64)), out))


@compiled
def _polygon(out: Pointer, nearest: Pointer, count: int, own: Pointer, run: Run) -> None:
    """`out` first holds 1 inside and −1 outside, and `nearest` the squared distance to the outline."""
    sharpness = own[fields.POLYGON_SHARPNESS]
    fill_plane(out, -1.0, count)
    fill_plane(nearest, _FAR, count)
    for number in range(int(own[fields.POLYGON_COUNT])):
        side = ahead(own, fields.POLYGON_SIDES + number * fields.SIDE_LENGTH)
        top, bottom, reach = min(side[1], side[3]), max(side[1], side[3]), 0.5 / sharpness
        if _misses(run, count, -_FAR, top - reach, 2 * _FAR, bottom - top + 2 * reach):
            continue
        start_x, start_y, across, down, inverse = side[0], side[1], side[2] - side[0], side[3] - side[1], side[4]
        sign = 1.0 if down > 0 else -1.0
        for i in range(0, count, LANES):
            row = _line(i, run[1], run[3])
            x, y = _line(i, run[0] - start_x, run[2]), row - start_y
            t = clamp(fma(x, across, y * down) * inverse, 0, 1)
            off_x, off_y = fma(t, -across, x), fma(t, -down, y)
            store(nearest, i, minimum(convert(fma(off_x, off_x, off_y * off_y), out), load(nearest, i)))
            crosses = (row >= top) & (row < bottom) & (x * (down * sign) < y * (across * sign))
            store(out, i, select(crosses, 0 - load(out, i), load(out, i)))
    for i in range(0, count, LANES):
        store(out, i, clamp(fma(sqrt(load(nearest, i)) * load(out, i), sharpness, 0.5), 0, 1))


@inlined
def _spline(t: Vector, a: Vector, b: Vector, c: Vector) -> Vector:
    rise = b - a
    return fma(fma((c - b - rise) * 0.5, t, rise), t, (a + b) * 0.5)


@compiled
def _clouds(out: Pointer, points: Pointer, count: int, own: Pointer, run: Run) -> None:
    """A run keeps to one line of the lattice's cells, so the spline across that line is found once for each point."""
    key_low, key_high, upright = int(own[0]), int(own[1]), run[3] != 0
    start, beside, direction = (run[1], run[0], run[3]) if upright else (run[0], run[1], run[2])
    onwards, sideways = (LATTICE_ROW, 1) if upright else (1, LATTICE_ROW)
    last = (count - 1) | (LANES - 1)
    fill_plane(out, own[fields.CLOUDS_MEAN], count)
    for octave in range(int(own[fields.CLOUDS_COUNT])):
        frequency, weight = own[fields.CLOUDS_OCTAVES + 2 * octave], own[fields.CLOUDS_OCTAVES + 2 * octave + 1]
        if weight == 0:
            continue
        first, step = start * frequency + octave * OCTAVE_PHASE, direction * frequency
        aside = beside * frequency + octave * OCTAVE_PHASE
        # One point to spare at each end, in case the vectors round the other way.
        low, high = np.floor(min(first, first + last * step)) - 1, np.floor(max(first, first + last * step)) + 4
        place = lane_numbers(np.uint32) * onwards + (int(low) * onwards + int(np.floor(aside)) * sideways)
        share = splat(aside - np.floor(aside), out)
        for i in range(0, int(high - low), LANES):
            a = _to_real(pixel_hash(key_low, key_high, octave, place) >> 9, out)
            b = _to_real(pixel_hash(key_low, key_high, octave, place + sideways) >> 9, out)
            c = _to_real(pixel_hash(key_low, key_high, octave, place + 2 * sideways) >> 9, out)
            store(points, i, fma(_spline(share, a, b, c), weight * 2.0**-22, -weight))
            place += LANES * onwards
        if frequency * (LANES - 1) < 1:
            _add_slow_spline(out, points, count, first - low, step)
        else:
            _add_spline(out, points, count, first - low, step)
    for i in range(0, count, LANES):
        store(out, i, clamp(load(out, i), 0, 1))


@inlined
def _add_slow_spline(out: Pointer, points: Pointer, count: int, first: float, step: float) -> None:
    """`_add_spline` where a vector lies in at most two cells, whose four points need no gather."""
    back, lanes = min((LANES - 1) * step, 0.0), lane_numbers(out) * step
    for i in range(0, count, LANES):
        place = first + i * step
        cell = int(place + back)
        t, a, b, c, d = lanes + (place - cell), points[cell], points[cell + 1], points[cell + 2], points[cell + 3]
        near, beyond = _spline(t, splat(a, out), splat(b, out), splat(c, out)), maximum(t - 1, 0)
        change = (splat(d - a, out) + splat(b - c, out) * 3) * 0.5
        store(out, i, fma(beyond * beyond, change, near + load(out, i)))


@inlined
def _add_spline(out: Pointer, points: Pointer, count: int, first: float, step: float) -> None:
    """Adds the spline through `points`, from the place `first` on."""
    size = item_size(out)
    for i in range(0, count, LANES):
        places = _line(i, first, step)
        cells = floor(places)
        at = convert(convert(cells, np.int32) * size, np.int64) + address_of(points)
        a, b, c = gather(at, 0, out), gather(at, size, out), gather(at, 2 * size, out)
        store(out, i, load(out, i) + _spline(convert(places - cells, out), a, b, c))


@compiled
def _specks(out: Pointer, spare: Pointer, count: int, own: Pointer, run: Run) -> None:
    key_low, key_high, below = int(own[0]), int(own[1]), int(own[fields.SPECKS_BELOW])
    to_lane, to_cell = ahead(own, fields.SPECKS_LANE), ahead(own, fields.SPECKS_CELL)
    first_lane, lane_step = run[0] * to_lane[0] + run[1] * to_lane[1], run[2] * to_lane[0] + run[3] * to_lane[1]
    first_cell, cell_step = run[0] * to_cell[0] + run[1] * to_cell[1], run[2] * to_cell[0] + run[3] * to_cell[1]
    width, height, reach = own[fields.SPECKS_WIDTH], own[fields.SPECKS_HEIGHT], own[fields.SPECKS_REACH]
    room_across, room_along = (width - 2 * reach) / 31, (height - 2 * reach) / 63
    shrink = own[fields.SPECKS_RADIUS] / 62
    first_lane, scatter = first_lane + key_low * 2.0**-32, key_high * 2.0**-32
    hashes = pointer(address_of(spare), np.uint32)
    # As one loop, the chain of dependent operations is too long for the processor to overlap iterations.
    for i in range(0, count, LANES):
        lane = floor(_line(i, first_lane, lane_step))
        shift = lane * lane * scatter
        along = _line(i, first_cell, cell_step) + (shift - floor(shift))
        cell = floor(along)
        store(hashes, i, _whole(fma(cell, LATTICE_ROW, lane)))
        store(out, i, convert(along - cell, out))
    for i in range(0, count, LANES):
        store(hashes, i, pixel_hash(key_low, key_high, 0, load(hashes, i)))
    for i in range(0, count, LANES):
        bits, across = load(hashes, i), _line(i, first_lane, lane_step)
        right = fma(_to_real(bits >> 16 & 31, out), -room_across, -reach)
        right = fma(convert(across - floor(across), out), width, right)
        down = fma(load(out, i), height, fma(_to_real(bits >> 21 & 63, out), -room_along, -reach))
        cover = clamp(fma(_to_real(bits >> 27, out), -shrink, reach) - sqrt(fma(right, right, down * down)), 0, 1)
        store(out, i, select(reinterpret(bits & 0xFFFF, np.int32) < below, cover, 0))
