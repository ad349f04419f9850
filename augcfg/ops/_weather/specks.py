"""Scatters drops, flakes or stones over an image."""

import math

from augcfg._ir.numbers import Num, ceil, cos_sin, maximum, most_over_frames, require, settled, where
from augcfg._ir.overlays import Specks
from augcfg._random.draws import Draws

_MOST_LAYERS = 64
_ROOM = 1.1
"""How much larger than the largest speck a cell is at least, so that specks do not stand in rows."""
_MEAN_SIZE = 0.75
"""A speck's mean radius, as a share of the largest."""


def speck_area(size: Num) -> Num:
    """The mean area of round specks of this mean width, with their soft edges."""
    return math.pi * (size * size * 7 / 27 + 1 / 12)


def scattered(draw: Draws, rate: Num, size: Num, stretch: Num, angle: Num, per_frame: bool = True) -> list[Specks]:
    """Layers that together have `rate` specks a pixel. One has at most a speck a cell, so dense ones need several."""
    radius = size / 2 / _MEAN_SIZE
    pitch = _ROOM * (2 * radius + 1)
    in_a_cell = rate * pitch * pitch * stretch
    require(in_a_cell <= _MOST_LAYERS, "its streaks would lie {:.0f} deep; lower density, width or length", in_a_cell)
    count, (cos, sin) = maximum(ceil(in_a_cell), 1), cos_sin(angle)
    return [
        Specks(
            draw.noise_key(f"layer {i}", per_frame),
            *(cos, sin, pitch, pitch * stretch),
            *(where(i < count, in_a_cell / count, 0.0), radius, stretch),
        )
        for i in range(settled(most_over_frames(count)))
    ]
