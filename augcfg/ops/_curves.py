"""Programs that map each value on its own, for the operators that share them."""

from augcfg._core.canvas import Canvas
from augcfg._core.instructions import Clamp, Instruction, Linear, LinearAbove, Quantize, Round
from augcfg._core.numbers import Num, Nums, ceil, clip, maximum
from augcfg._core.primitives import Pointwise

MOST_BITS = 16


def times(gain: Num, channels: int) -> Linear:
    return Linear((gain,) * channels, (0.0,) * channels)


def whole_levels(canvas: Canvas) -> tuple[Instruction, ...]:
    """What comes before a threshold, since fusion leaves integer images unrounded."""
    return () if canvas.dtype.kind == "f" else (Round(),)


def negative(canvas: Canvas) -> Linear:
    return Linear((-1.0,) * canvas.channels, (canvas.full_scale + canvas.min_value,) * canvas.channels)


def solarized(threshold: Nums, canvas: Canvas) -> Pointwise:
    if canvas.dtype.kind != "f":
        # Whole thresholds are exact in `float32`. The allowance keeps `k / 255` of full scale from becoming `k + 1`.
        threshold = tuple([ceil(clip(value, -(2.0**32), 2.0**32) - 1e-9) for value in threshold])
    mirror = negative(canvas)
    return Pointwise((*whole_levels(canvas), LinearAbove(threshold, mirror.gain, mirror.bias), canvas.clamp()))


def posterized(bits: Nums, canvas: Canvas) -> Pointwise:
    span = canvas.span
    if canvas.dtype.kind == "f":
        # Full scale itself belongs to the highest level.
        below_top = Clamp(canvas.min_value, canvas.full_scale - span / 2 ** (MOST_BITS + 1))
        return Pointwise((below_top, Quantize(tuple([span / 2.0**kept for kept in bits])), canvas.clamp()))
    depth = int(span).bit_length()
    step = tuple([2.0 ** maximum(depth - kept, 0) for kept in bits])
    return Pointwise((Round(), Quantize(step), canvas.clamp()))
