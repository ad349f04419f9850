"""Tests for the stages that a specialised kernel can run directly on bytes, without converting to floats."""

import numpy as np

from augcfg._backends.tables import FIRST_WIDE_TYPE, TYPE_CODES
from augcfg._ir import instructions as do
from augcfg._ir.dtypes import limits
from augcfg._ir.effects import Cubic
from augcfg._ir.geometry import Move
from augcfg._ir.numbers import Num
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Convolve, Median
from augcfg._ir.stages import Stage

_LANES = 8
_CHEAP = do.Linear, do.Clamp, do.Round, do.Quantize, do.LinearAbove, do.BlendWithMean
_COSTLY = do.Power, Cubic


def maps_levels(stage: Stage, source: Pixels, planar: bool) -> bool:
    """Whether the stage maps bytes to bytes a channel at a time, and a lookup table is the faster way to do that."""
    if not _copies_bytes(stage, source):
        return False
    costly = False
    for instruction, _ in stage.program:
        if isinstance(instruction, _COSTLY) or (isinstance(instruction, do.Lookup) and not instruction.histogram.tile):
            costly = True
        elif not isinstance(instruction, _CHEAP):
            return False
    return costly or (not planar and _keeps_rows(stage.place))


def maps_triples(stage: Stage, source: Pixels, planar: bool) -> bool:
    """Whether the stage only converts to grey, or only reorders channels, on interleaved 8-bit RGB."""
    if len(stage.program) != 1 or planar or not source.channels == stage.channels == 3:
        return False
    only = stage.program[0][0]
    greys = isinstance(only, do.Mix) and only.rows[0] is only.rows[1] is only.rows[2]
    return (
        (greys or isinstance(only, do.Select))
        and _copies_bytes(stage, source)
        and _keeps_rows(stage.view)
        and _keeps_rows(stage.place)
        and _everywhere((source.strides[-2] == 3) & (source.strides[-1] == 1) & (stage.place.size[-1] >= _LANES))
    )


def sums_bytes(stage: Stage, source: Pixels) -> bool:
    """Whether a measuring stage sums up to four channels of bytes, as they are or after one gain and a clamp from 0."""
    if stage.histogram is not None or source.dtype != np.uint8 or source.channels > 4:
        return False
    match [instruction for instruction, _ in stage.program]:
        case []:
            return True
        case [do.Linear(gain, bias), do.Clamp(0, high)]:
            plain = all(value is gain[0] for value in gain) and all(_everywhere(value == 0) for value in bias)
            return plain and bool(high > 0) and _everywhere(gain[0] >= 0)
    return False


def _copies_bytes(stage: Stage, source: Pixels) -> bool:
    return stage.core is None and stage.valid is None and source.dtype == stage.dtype == np.uint8


def _keeps_rows(move: Move) -> bool:
    return move.axes[-1] == len(move.axes) - 1 and _everywhere(move.step[-1] > 0)


def _everywhere(condition: Num) -> bool:
    return bool(condition.all() if isinstance(condition, np.ndarray) else condition)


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
    """Whether the last instruction clamps to the integer type's range, which the store does anyway."""
    last = stage.program[-1][0]
    return isinstance(last, do.Clamp) and stage.dtype.kind != "f" and (last.low, last.high) == limits(stage.dtype)


def byte_filter(core: Convolve | Median, source: Pixels, dest: Pixels) -> str | None:
    """The integer kernel for this filter, if the image is 8-bit and the window is too small to overflow it."""
    if source.dtype != np.uint8 or len(source.strides) != 3:
        return None
    if isinstance(core, Median):
        return "byte_median"
    return "byte_mean" if TYPE_CODES[dest.dtype] < FIRST_WIDE_TYPE and core.is_mean and core.radius[0] <= 128 else None
