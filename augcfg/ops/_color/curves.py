"""Programs that map each value on its own, for the operators that share them."""

from dataclasses import replace

from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Clamp, Instruction, Linear, LinearAbove, Power, Quantize, Round
from augcfg._ir.numbers import Num, Nums, ceil, clip, maximum
from augcfg._ir.primitives import Pointwise

MOST_BITS = 16


def times(gain: Num, channels: int) -> Linear:
    return Linear((gain,) * channels, (0.0,) * channels)


def from_black(canvas: Canvas) -> tuple[Instruction, ...]:
    """Moves black to 0, and so full scale to `light_span`, for a program that takes values for light."""
    return (_plus(-canvas.black, canvas.channels),) if canvas.black else ()


def on_light(program: tuple[Instruction, ...], canvas: Canvas, channels_after: int = 0) -> tuple[Instruction, ...]:
    """The program between `from_black` and the way back, with powers that are precise enough for the data."""
    if canvas.unclamped or not canvas.narrows:
        program = tuple([replace(each, narrows=False) if isinstance(each, Power) else each for each in program])
    if not canvas.black:
        return program
    return *from_black(canvas), *program, _plus(canvas.black, channels_after or canvas.channels)


def light_span(canvas: Canvas) -> float:
    return canvas.full_scale - canvas.black


def _plus(bias: float, channels: int) -> Linear:
    return Linear((1.0,) * channels, (bias,) * channels)


def whole_levels(canvas: Canvas) -> tuple[Instruction, ...]:
    """What comes before a threshold, since fusion leaves integer images unrounded."""
    return () if canvas.dtype.kind == "f" else (Round(canvas.narrows),)


def negative(canvas: Canvas) -> Linear:
    return Linear((-1.0,) * canvas.channels, (canvas.full_scale + canvas.min_value,) * canvas.channels)


def solarized(threshold: Nums, canvas: Canvas) -> Pointwise:
    if canvas.dtype.kind != "f":
        # Whole thresholds are exact in `float32`. The allowance keeps `k / 255` of full scale from becoming `k + 1`.
        threshold = tuple([ceil(clip(value, -(2.0**32), 2.0**32) - 1e-9) for value in threshold])
    mirror = negative(canvas)
    return Pointwise(
        (*whole_levels(canvas), LinearAbove(threshold, mirror.gain, mirror.bias, canvas.narrows), canvas.clamp())
    )


def posterized(bits: Nums, canvas: Canvas) -> Pointwise:
    span = canvas.span
    if canvas.dtype.kind == "f":
        levels = Quantize(tuple([span / 2.0**kept for kept in bits]))
        if canvas.unclamped:
            return Pointwise((levels,))
        # Full scale itself belongs to the highest level.
        below_top = Clamp(canvas.min_value, canvas.full_scale - span / 2 ** (MOST_BITS + 1))
        return Pointwise((below_top, levels, canvas.clamp()))
    depth = int(span).bit_length()
    step = tuple([2.0 ** maximum(depth - kept, 0) for kept in bits])
    return Pointwise((*whole_levels(canvas), Quantize(step, canvas.narrows), canvas.clamp()))
