"""An overlay's fields as the parameters that kernels read: each is its kind, its total length, and its values."""

from functools import reduce
from itertools import chain
from typing import assert_never

from augcfg._ir import overlays
from augcfg._ir.numbers import Key, Num, clip, floor, maximum, minimum

FIELD_GRADIENT, FIELD_DISC, FIELD_BELL, FIELD_POLYGON, FIELD_CLOUDS, FIELD_SPECKS = range(6)
# A polygon is the least and the greatest x and y that its edge reaches, 1 over that edge, and its number of sides.
POLYGON_SHARPNESS, POLYGON_COUNT, POLYGON_SIDES = range(4, 7)
# A side is the x and y of its start and of its end, and 1 over its squared length.
SIDE_LENGTH = 5
# Clouds are the halves of the key, the mean, the number of octaves, and each one's frequency and weight.
CLOUDS_MEAN, CLOUDS_COUNT, CLOUDS_OCTAVES = range(2, 5)
# Specks are the halves of the key, and then what takes x and y to lanes and to cells. Sizes are then in units of the
# ellipses' width: a cell's, how far the largest ellipse reaches from its centre, and its radius.
SPECKS_LANE, SPECKS_CELL, SPECKS_BELOW = 2, 4, 6
SPECKS_WIDTH, SPECKS_HEIGHT, SPECKS_REACH, SPECKS_RADIUS = range(7, 11)

_LEAST_SIDE = 1e-6


def pack_field(field: overlays.Field) -> tuple[Num | Key, ...]:
    kind, *values = _values(field)
    return kind, len(values) + 2, *values


def halves(key: Key) -> tuple[Key, Key]:
    return key & 0xFFFFFFFF, key >> 32


def _values(field: overlays.Field) -> tuple[Num | Key, ...]:
    match field:
        case overlays.Gradient(across, down, offset):
            return FIELD_GRADIENT, across, down, offset
        case overlays.Disc(x, y, radius, edge, smooth):
            return FIELD_DISC, x, y, radius, 1 / edge, smooth
        case overlays.Bell(x, y, sigma):
            return FIELD_BELL, x, y, -0.5 / (sigma * sigma)
        case overlays.Polygon(xs, ys, edge):
            low = [reduce(minimum, each) - edge / 2 for each in (xs, ys)]
            high = [reduce(maximum, each) + edge / 2 for each in (xs, ys)]
            sides = [_side(xs[i - 1], ys[i - 1], xs[i], ys[i]) for i in range(len(xs))]
            return FIELD_POLYGON, *low, *high, 1 / edge, len(xs), *chain(*sides)
        case overlays.Clouds(key, mean, frequencies, weights):
            octaves = zip([clip(each, 0.0, 1.0) for each in frequencies], weights, strict=True)
            return FIELD_CLOUDS, *halves(key), mean, len(weights), *chain(*octaves)
        case overlays.Specks(key, cos, sin, pitch, period, chance, radius, stretch):
            axes = cos / pitch, -sin / pitch, sin / period, cos / period
            sizes = pitch, period / stretch, radius + 0.5, radius
            return FIELD_SPECKS, *halves(key), *axes, floor(chance * 2**16), *sizes
    assert_never(field)


def _side(x: Num, y: Num, to_x: Num, to_y: Num) -> tuple[Num, ...]:
    return x, y, to_x, to_y, 1 / maximum((to_x - x) * (to_x - x) + (to_y - y) * (to_y - y), _LEAST_SIDE)
