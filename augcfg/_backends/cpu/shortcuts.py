"""Which stages can do without planes of floats."""

import math

import numpy as np

from augcfg._backends.tables import FIRST_WIDE_TYPE, TYPE_CODES
from augcfg._core import instructions as do
from augcfg._core.dtypes import limits
from augcfg._core.numbers import largest
from augcfg._core.pixels import Pixels
from augcfg._core.primitives import Convolve, Median
from augcfg._core.stages import Stage

_CHEAP = do.Linear, do.Clamp, do.Round, do.Quantize, do.LinearAbove, do.BlendWithMean


def maps_levels(stage: Stage, source: Pixels, planar: bool) -> bool:
    """Whether the stage maps bytes to bytes a channel at a time, and a table is the quicker way to do that."""
    if stage.core is not None or stage.valid is not None or not source.dtype == stage.dtype == np.uint8:
        return False
    costly = False
    for instruction, _ in stage.program:
        if isinstance(instruction, do.Power) or (isinstance(instruction, do.Lookup) and not instruction.histogram.tile):
            costly = True
        elif not isinstance(instruction, _CHEAP):
            return False
    step = stage.place.step[-1]
    return costly or (
        not planar and stage.place.axes[-1] == len(stage.place.axes) - 1 and type(step) is int and step > 0
    )


def only_blanks(stage: Stage, source: Pixels, planar: bool) -> bool:
    """Whether the program does nothing but replace whole pixels with constants."""
    if source.dtype != stage.dtype or (planar and source.channels > 1):
        return False
    for instruction, _ in stage.program:
        if isinstance(instruction, do.Holes | do.Grid):
            if instruction.fill.kind != "constant":
                return False
        elif not isinstance(instruction, do.SaltAndPepper) or instruction.per_channel:
            return False
    return True


def ends_in_saturation(stage: Stage) -> bool:
    """Whether the last instruction is a clamp that storing an integer does anyway."""
    last = stage.program[-1][0]
    return isinstance(last, do.Clamp) and stage.dtype.kind != "f" and (last.low, last.high) == limits(stage.dtype)


def byte_filter(core: Convolve | Median, source: Pixels, target: Pixels) -> str | None:
    """The kernel that runs this filter in whole numbers, if it is of an 8-bit image and its counts and sums fit."""
    if source.dtype != np.uint8 or len(source.strides) != 3 or TYPE_CODES[target.dtype] >= FIRST_WIDE_TYPE:
        return None
    if isinstance(core, Median):
        return "byte_median" if math.prod([2 * largest(radius) + 1 for radius in core.radius]) <= 255 else None
    return "byte_mean" if core.is_mean and core.radius[0] <= 128 else None
