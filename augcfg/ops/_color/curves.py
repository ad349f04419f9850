"""Pieces of pointwise programs that the colour operators share. Each maps every value on its own."""

from dataclasses import replace

from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Clamp, Instruction, Linear, LinearAbove, Power, Quantize, Round
from augcfg._ir.numbers import Num, Nums, ceil, clip, maximum
from augcfg._ir.primitives import Pointwise

Program = tuple[Instruction, ...]
MOST_BITS = 16


def multiply(gain: Num, channels: int) -> Linear:
    return Linear((gain,) * channels, (0.0,) * channels)


def _add(bias: float, channels: int) -> Linear:
    return Linear((1.0,) * channels, (bias,) * channels)


def subtract_black(canvas: Canvas) -> Program:
    """Shifts a negative black level to 0, as gamma curves and colour spaces assume."""
    return (_add(-canvas.black, canvas.channels),) if canvas.black else ()


def black_at_zero(program: Program, canvas: Canvas, channels_after: int = 0) -> Program:
    """Runs the program with black shifted to 0, then shifts back. Powers use `float64` if the data needs it."""
    if canvas.unclamped or not canvas.fits_float32:
        program = tuple([replace(each, fits_float32=False) if isinstance(each, Power) else each for each in program])
    if not canvas.black:
        return program
    return *subtract_black(canvas), *program, _add(canvas.black, channels_after or canvas.channels)


def between_black_and_white(program: Program, canvas: Canvas) -> Program:
    """Runs a program that has no meaning outside that range, with black shifted to 0. Darker values count as black."""
    clamp = canvas.clamp()
    return Clamp(max(clamp.low, canvas.black), clamp.high), *black_at_zero(program, canvas), clamp


def black_to_white(canvas: Canvas) -> float:
    return canvas.full_scale - canvas.black


def round_integers(canvas: Canvas) -> Program:
    """Rounds an integer image before a threshold, since fused steps pass on unrounded values."""
    return () if canvas.dtype.kind == "f" else (Round(canvas.fits_float32),)


def clamp_floats(canvas: Canvas) -> Program:
    """Clamps a float image before a program that needs values within the range."""
    return (canvas.clamp(),) if canvas.dtype.kind == "f" else ()


def negative(canvas: Canvas) -> Linear:
    return Linear((-1.0,) * canvas.channels, (canvas.full_scale + canvas.min_value,) * canvas.channels)


def solarized(threshold: Nums, canvas: Canvas) -> Pointwise:
    if canvas.dtype.kind != "f":
        # Whole thresholds are exact in `float32`. The allowance keeps `k / 255` of full scale from becoming `k + 1`.
        threshold = tuple([ceil(clip(value, -(2.0**32), 2.0**32) - 1e-9) for value in threshold])
    mirror = negative(canvas)
    invert_above = LinearAbove(threshold, mirror.gain, mirror.bias, canvas.fits_float32)
    return Pointwise((*round_integers(canvas), invert_above, canvas.clamp()))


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
    return Pointwise((*round_integers(canvas), Quantize(step, canvas.fits_float32), canvas.clamp()))
