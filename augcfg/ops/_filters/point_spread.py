"""Filters whose 2-D window follows a formula, as used to degrade images for training super-resolution."""

import math
from functools import cache
from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Num, cos, cos_sin, exp, log, maximum, minimum, most_over_frames, settled, total
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Number, Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._filters import taps

MOST_RADIUS = 31
_Radius = Annotated[Value, Numeric(integer=True, ge=0, le=MOST_RADIUS)]
_FADED = 3.5
"""The logarithm of the power past which a weight, under 10⁻⁷, is dropped."""


class GeneralizedBlur(Operator):
    """A blur whose window is a tilted ellipse, from sharply peaked to flat-topped, with a `reflect_101` border.

    The weight at `(u, v)` along the ellipse's axes is `exp(−((u / σx)² + (v / σy)²)^beta / 2)`, and the weights are
    scaled to sum to 1. As Albumentations' `AdvancedBlur`. A volume is blurred slice by slice.
    """

    examples = (
        {"radius": 4, "sigma": [4, 1], "angle": 30, "beta": 2},
        {"radius": {"uniform": [1, 3], "per": "frame"}, "beta": {"log_uniform": [0.5, 8]}, "noise": 0.2},
    )

    op: Literal["generalized_blur"] = "generalized_blur"
    radius: _Radius = 3
    """The window is `2 × radius + 1` wide. Up to 31."""
    sigma: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=0, le=1000)] = Uniform(0.2, 1.0)
    """The spread before the turn, in pixels: one value, or `[x, y]`. A draw is made for each."""
    angle: Number = Uniform(-90.0, 90.0)
    """Degrees, clockwise."""
    beta: Annotated[Value, Numeric(ge=0, le=1000)] = 1.0
    """The shape: 1 is a Gaussian, less has a sharper peak and longer tails, and more is closer to a flat disc."""
    noise: Annotated[Value, Numeric(ge=0, le=0.99)] = 0.0
    """Each weight is multiplied by its own draw from `1 − noise` to `1 + noise`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        radius, beta, (c, s) = draw.value("radius"), draw.value("beta"), cos_sin(draw.value("angle"))
        along, across = [1 / maximum(sigma * sigma, 1e-6) for sigma in draw.vector("sigma", 2)]
        xx, xy, yy = c * c * along + s * s * across, 2 * c * s * (along - across), s * s * along + c * c * across
        reach, noise = settled(most_over_frames(radius)), draw.value("noise")
        offsets = range(-reach, reach + 1)
        weights: dict[tuple[int, int], Num] = {(0, 0): 1.0}
        for y, x in [(y, x) for y in offsets for x in offsets if (y, x) > (0, 0)]:
            power = beta * log(maximum(xx * (x * x) + xy * (x * y) + yy * (y * y), 1e-12))
            counts = (power < _FADED) & (max(y, abs(x)) <= radius)
            weights[y, x] = weights[-y, -x] = exp(-0.5 * exp(minimum(power, _FADED))) * counts
        if self.noise != 0:
            least, spread = 1 - noise, 2 * noise
            weights = {(y, x): own * (least + spread * draw.unit(f"weight {x} {y}")) for (y, x), own in weights.items()}
        gain = 1 / total(weights.values())
        rows = {y: tuple([weights[y, x] * gain for x in offsets]) for y in sorted(offsets, key=abs)}
        # A row that has faded away gets no weight on either axis, so that it costs nothing.
        terms = [(tuple([1.0 * (total(row) > 0) if i == y else 0.0 for i in offsets]), row) for y, row in rows.items()]
        yield taps.convolve_2d(tuple(terms), canvas)


class Ringing(Operator):
    """Cuts off high frequencies sharply, which leaves ripples and overshoot beside edges, with a `reflect_101` border.

    The weight at a distance `r` is `J₁(cutoff × r) / r`, where `J₁` is the Bessel function, and the weights are scaled
    to sum to 1. As Albumentations' `RingingOvershoot`. Like every filter it only saturates to the dtype, so floats are
    not clamped to 0…1 as they are there. A volume is filtered slice by slice.
    """

    examples = ({"radius": 7, "cutoff": 0.8}, {"radius": {"uniform": [1, 5], "per": "frame"}})

    op: Literal["ringing"] = "ringing"
    radius: _Radius = 5
    """The window is `2 × radius + 1` wide. Up to 31."""
    cutoff: Annotated[Value, Numeric(ge=0, le=3.1416)] = Uniform(0.8, 1.6)
    """The highest frequency that is kept, in radians a pixel, up to π. A lower one gives wider ripples."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        radius, cutoff = draw.value("radius"), draw.value("cutoff")
        reach = settled(most_over_frames(radius))
        half: dict[tuple[int, int], Num] = {}
        for far in range(reach + 1):
            for near in range(far + 1):
                parts = [share * cos(cutoff * length) for share, length in _jinc_parts(near * near + far * far)]
                half[near, far] = half[far, near] = total(parts) * (far <= radius)
        gain = 1 / total([weight * (2 if y else 1) * (2 if x else 1) for (y, x), weight in half.items()])
        offsets = range(-reach, reach + 1)
        # The window is symmetric, so a row and its mirror image share a term.
        rows = [[half[y, x] * gain for x in range(reach + 1)] for y in range(reach + 1)]
        terms = [(tuple([float(abs(i) == y) for i in offsets]), (*row[:0:-1], *row)) for y, row in enumerate(rows)]
        yield taps.convolve_2d(tuple(terms), canvas)


@cache
def _jinc_parts(squared: int) -> tuple[tuple[float, float], ...]:
    """`J₁(c r) / (c r)` as a sum of `share × cos(c × length)`, which a tape can play, for any `c` up to π.

    It is the midpoint rule on the integral of `cos(c r cos t) sin² t`, which converges very quickly.
    """
    r = math.sqrt(squared)
    count = math.ceil(0.9 * r) + 6
    angles = [(i + 0.5) * math.pi / (2 * count) for i in range(count)]
    return tuple([(math.sin(t) ** 2 / count, r * math.cos(t)) for t in angles])
