"""The value of each kind of field at the points `x, y`."""

from typing import Any, assert_never

import numpy as np

from augcfg._ir import overlays
from augcfg._ir.numbers import Array, Key, concrete
from augcfg._ir.pixel_hash import pixel_hash


def evaluate(field: overlays.Field, x: Array, y: Array) -> Any:
    match field:
        case overlays.Gradient(across, down, offset):
            return x * across + y * down + offset
        case overlays.Disc():
            t = np.clip((field.radius - np.hypot(x - field.x, y - field.y)) / field.edge, 0, 1)
            return t * t * (3 - 2 * t) if field.smooth else t
        case overlays.Bell():
            return np.exp(-0.5 * (np.hypot(x - field.x, y - field.y) / field.sigma) ** 2)
        case overlays.Polygon():
            return _polygon(field, x, y)
        case overlays.Clouds(key, mean, frequencies, weights):
            octaves = [_octave(key, i, x * min(f, 1), y * min(f, 1)) for i, f in enumerate(concrete(frequencies))]
            return np.clip(mean + np.stack(octaves, -1) @ weights, 0, 1)
        case overlays.Specks():
            return _specks(field, x, y)
    assert_never(field)


def _polygon(polygon: overlays.Polygon, x: Array, y: Array) -> Any:
    corners, points = np.array(polygon.xs) + 1j * np.array(polygon.ys), x + 1j * y
    distance, inside = np.full(x.shape, np.inf), np.zeros(x.shape, bool)
    for start, end in zip(np.roll(corners, 1), corners, strict=True):
        along = np.clip(((points - start) / (end - start)).real, 0, 1) if end != start else 0
        distance = np.minimum(distance, abs(points - start - along * (end - start)))
        crossing = start.real + (y - start.imag) * (end - start).real / (end - start).imag
        inside ^= ((start.imag > y) != (end.imag > y)) & (x < crossing)
    return np.clip(0.5 + np.where(inside, distance, -distance) / polygon.edge, 0, 1)


def _hashed(key: Key, stream: int, i: Array, j: Array) -> Array:
    return pixel_hash(key, stream, (i + j * overlays.LATTICE_ROW).astype(np.int64).astype(np.uint32))


def _octave(key: Key, number: int, x: Array, y: Array) -> Any:
    (i, across), (j, down) = (np.divmod(each + number * overlays.OCTAVE_PHASE, 1) for each in (x, y))
    return sum(
        a * b * ((_hashed(key, number, i + di, j + dj) >> 9) / 2**22 - 1)
        for di, a in enumerate(_spline(across))
        for dj, b in enumerate(_spline(down))
    )


def _spline(t: Array) -> tuple[Array, ...]:
    return (1 - t) ** 2 / 2, 0.5 + t * (1 - t), t**2 / 2


def _specks(specks: overlays.Specks, x: Array, y: Array) -> Any:
    high, low = divmod(concrete(specks.key), 2**32)
    lane, across = np.divmod((x * specks.cos - y * specks.sin) / specks.pitch + low / 2**32, 1)
    shift = lane * lane * (high / 2**32) % 1
    cell, along = np.divmod((x * specks.sin + y * specks.cos) / specks.period + shift, 1)
    bits, reach, height = _hashed(specks.key, 0, lane, cell), specks.radius + 0.5, specks.period / specks.stretch
    right = across * specks.pitch - reach - (bits >> 16 & 31) / 31 * (specks.pitch - 2 * reach)
    down = along * height - reach - (bits >> 21 & 63) / 63 * (height - 2 * reach)
    cover = np.clip(reach - specks.radius * (bits >> 27) / 62 - np.hypot(right, down), 0, 1)
    return np.where(bits & 0xFFFF < np.floor(specks.chance * 2**16), cover, 0)
