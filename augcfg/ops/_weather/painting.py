"""What the steps for weather and light share: their arguments, and the ways in which a field changes a picture."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from augcfg._ir import overlays
from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Instruction
from augcfg._ir.numbers import Key, Num, Nums, maximum, minimum, sqrt, total
from augcfg._ir.overlays import OCTAVE_DEVIATION, Clouds, Overlay
from augcfg._ir.primitives import Pointwise
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._color.color_spaces import luma_weights
from augcfg.ops._color.curves import black_to_white, clamp_floats
from augcfg.ops._color.hues import except_alpha

Fields = tuple[overlays.Field, ...]
_Fraction = Annotated[float, Field(ge=0, le=1)]


def _is_a_box(region: tuple[float, ...]) -> tuple[float, ...]:
    if region[0] > region[2] or region[1] > region[3]:
        raise ValueError(f"is {list(region)}, but must be [left, top, right, bottom]")
    return region


Region = Annotated[tuple[_Fraction, _Fraction, _Fraction, _Fraction], AfterValidator(_is_a_box)]
Color = Annotated[Value, Numeric(rank=1, lengths=(3,), ge=0, le=1, shared_draw=True)]
Point = Annotated[Value, Numeric(rank=1, lengths=(2,), ge=0, le=1)]
Share = Annotated[Value, Numeric(ge=0, le=1)]
Factor = Annotated[Value, Numeric(ge=0, le=100)]
Extent = Annotated[Value, Numeric(ge=1e-3, le=100)]
Count = Annotated[Value, Numeric(integer=True, ge=0, le=100, per_frame=False)]
Degrees = Annotated[Value, Numeric(ge=-720, le=720)]


def sides(canvas: Canvas) -> tuple[Num, Num]:
    """The width and the height, which are at least 1, so that they can divide."""
    return maximum(canvas.size[-1], 1), maximum(canvas.size[-2], 1)


def longer_side(canvas: Canvas) -> Num:
    return maximum(*sides(canvas))


def shorter_side(canvas: Canvas) -> Num:
    return minimum(*sides(canvas))


def point(draw: Draws, name: str) -> tuple[Num, Num]:
    """An argument that is `[x, y]` in fractions, in pixels."""
    (x, y), (width, height) = draw.vector(name, 2), sides(draw.canvas)
    return x * width, y * height


def point_in(region: Sequence[float], draw: Draws, name: str) -> tuple[Num, Num]:
    (left, top, right, bottom), (width, height) = region, sides(draw.canvas)
    x, y = draw.unit(f"{name} x"), draw.unit(f"{name} y")
    return (left + x * (right - left)) * width, (top + y * (bottom - top)) * height


def clouds(key: Key, mean: Num, deviation: Num, cell: Num, weights: Sequence[Num]) -> Clouds:
    """A field with this mean and deviation before it is clamped. Each octave's cells are half the last one's."""
    gain = deviation / (OCTAVE_DEVIATION * sqrt(total([weight * weight for weight in weights])))
    frequencies = tuple([2**i / cell for i in range(len(weights))])
    return Clouds(key, mean, frequencies, tuple([weight * gain for weight in weights]))


def shade(fields: Fields, gain: Num, canvas: Canvas) -> Overlay:
    """Multiplies the light by `1 + gain` where the field is 1."""
    return Overlay(fields, except_alpha(gain, 0.0, canvas), except_alpha(-gain * canvas.black, 0.0, canvas))


def paint(fields: Fields, color: Nums, opacity: Num, canvas: Canvas) -> Overlay:
    """Blends towards a colour."""
    levels = [(canvas.black + share * black_to_white(canvas)) * opacity for share in color]
    return Overlay(fields, except_alpha(-opacity, 0.0, canvas), _by_channel(levels, canvas))


def add_light(fields: Fields, color: Nums, strength: Num, canvas: Canvas) -> Overlay:
    levels = [share * strength * black_to_white(canvas) for share in color]
    return Overlay(fields, (0.0,) * canvas.channels, _by_channel(levels, canvas))


def screen(fields: Fields, color: Nums, strength: Num, canvas: Canvas) -> Overlay:
    """Adds light in proportion to the room that is left under full scale."""
    shares = _by_channel([share * strength for share in color], canvas)
    return Overlay(fields, tuple([-share for share in shares]), tuple([share * canvas.full_scale for share in shares]))


def _by_channel(rgb: Sequence[Num], canvas: Canvas) -> Nums:
    """Red, green and blue in the image's order, with 0 for alpha. Other numbers of channels all get the grey."""
    if canvas.channels not in (3, 4):
        return (
            total([value * weight for value, weight in zip(rgb, luma_weights(False), strict=True)]),
        ) * canvas.channels
    return (*(rgb[::-1] if canvas.bgr else rgb), 0.0)[: canvas.channels]


def clamped(program: Sequence[Instruction], canvas: Canvas) -> Pointwise:
    """Floats are clamped first too, since an infinity that is wholly covered would become NaN."""
    return Pointwise((*clamp_floats(canvas), *program, canvas.clamp()))
