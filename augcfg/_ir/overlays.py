"""Fields, which give each pixel a number by where it lies, and the instruction that changes pixels in proportion.

Positions are `x, y` in the pixels of the step's input, with a pixel's centre at `index + 0.5`, at any depth.
Every field is continuous, so that backends which round differently still agree.
"""

from dataclasses import dataclass
from typing import TypeAlias

from augcfg._ir.numbers import Key, Num, Nums

LATTICE_ROW = 1_000_003
"""Point `i, j` of a lattice is hashed as the place `i + j * LATTICE_ROW`."""
OCTAVE_PHASE = 0.37
"""How many cells each octave's lattice is shifted from the last one's, so that their points do not line up."""
OCTAVE_DEVIATION = 0.55 / 3**0.5
"""That of an octave with a weight of 1."""


@dataclass(slots=True)
class Gradient:
    """`x * across + y * down + offset`."""

    across: Num
    down: Num
    offset: Num


@dataclass(slots=True)
class Disc:
    """0 outside the radius. It rises to 1 over `edge` pixels inwards: linearly, or if `smooth` as `3t² − 2t³`."""

    x: Num
    y: Num
    radius: Num
    edge: Num
    smooth: bool = False


@dataclass(slots=True)
class Bell:
    """A Gaussian that is 1 at its centre."""

    x: Num
    y: Num
    sigma: Num


@dataclass(slots=True)
class Polygon:
    """1 inside, by the even-odd rule, and 0 outside. It changes linearly over `edge` pixels, centred on the outline."""

    xs: Nums
    ys: Nums
    edge: Num


@dataclass(slots=True)
class Clouds:
    """`mean` plus each octave times its weight, clamped to `[0, 1]`.

    An octave is a quadratic B-spline through a square lattice of values from −1 to 1, which are hashed with the
    octave's number as the stream. A pixel lies at `position * frequency + number * OCTAVE_PHASE`, and reads the three
    points from its own cell's on.
    """

    key: Key
    mean: Num
    frequencies: Nums
    """In cells a pixel. Any over 1 counts as 1."""
    weights: Nums


@dataclass(slots=True)
class Specks:
    """Small ellipses, each inside its own cell: drops, flakes or stones.

    Cells are `period` long, in lanes that are `pitch` wide and run along `(sin, cos)`. As fractions, the key's low half
    shifts all lanes sideways, and its high half times `i²` shifts lane `i` along itself. A cell's hash holds, from its
    low bits up, 16 that must be under `chance * 2¹⁶` for it to have an ellipse, 5 that place that across the cell,
    6 that place it along, and 5 that shrink it.
    """

    key: Key
    cos: Num
    sin: Num
    pitch: Num
    period: Num
    chance: Num
    radius: Num
    """The largest ellipse's, across the lane, to the middle of an edge one pixel wide. The smallest has half of it."""
    stretch: Num
    """How many times longer than wide an ellipse is, with its edge."""


Field: TypeAlias = Gradient | Disc | Bell | Polygon | Clouds | Specks


@dataclass(slots=True)
class Overlay:
    """`v[c] * (1 + f * gain[c]) + f * bias[c]`, where `f` is the product of the fields.

    That can shade, add light, or blend towards a colour.
    """

    fields: tuple[Field, ...]
    gain: Nums
    bias: Nums
