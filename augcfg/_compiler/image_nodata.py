"""`input.nodata`: an image's missing values are NaN from its source to its result, so no step changes them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from augcfg._compiler.nodata import around_nodata, held_as
from augcfg._errors import InputError
from augcfg._ir import instructions as do
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import FLOAT32, limits
from augcfg._ir.effects import AddCovariance
from augcfg._ir.geometry import Border, Move, Resize, TakeFrames, Warp
from augcfg._ir.histograms import Histogram
from augcfg._ir.instructions import Instruction
from augcfg._ir.numbers import DType, absolute, always, total
from augcfg._ir.primitives import Convolve, Host, Lowered, Measure, Pointwise, Primitive, Zooms

_WEIGH_NAN = do.WeighValid(math.nan)
_OVERWRITING = do.SaltAndPepper, do.Poisson, do.Lookup, do.Holes, do.Grid, do.ToHsv
"""The instructions that would make a number of NaN."""


def keeping_nodata(primitives: Sequence[Lowered], dtype: DType, channels: int, result: Canvas) -> list[Lowered]:
    """The primitives of an image of this type and number of channels, which lead to `result`."""
    nodata = _stored(result, dtype)
    if all(_only_moves(item.primitive) for item in primitives):
        moves = [_with_stored_fill(item, dtype, result) for item in primitives]
        has_second_marker = dtype.kind == "f" and not math.isnan(nodata)  # NaN in the input is missing too.
        return [*moves, Lowered(_unmarking(result), "input.nodata", result.size)] if has_second_marker else moves
    first = marking(dtype, channels, result)
    lowered, dtype = [Lowered(first, "input.nodata", primitives[0].size)], _as_floats(dtype)
    for item in primitives:
        try:
            lowered += _on_marked(_with_marked_fill(item, nodata), dtype)
        except InputError as error:
            raise InputError(f"{item.step}: {error}, so it cannot be used with input.nodata") from None
        dtype = _as_floats(getattr(item.primitive, "dtype", None) or dtype)
    return [*lowered, Lowered(_unmarking(result), "input.nodata", result.size)]


def marking(dtype: DType, channels: int, like: Canvas) -> Pointwise:
    """Makes floats of stored values, with NaN for the missing ones."""
    weigh = do.WeighValid(_stored(like, dtype), channels if like.nodata_by_pixel else 0)
    return Pointwise((weigh, do.DivideByWeight(math.nan)), _as_floats(dtype))


def stored_fill(border: Border | None, dtype: DType, like: Canvas) -> Border | None:
    """For data that is not marked. Steps give NaN for a fill of missing values."""
    if border is None or like.nodata is None:
        return border
    nodata = _stored(like, dtype)
    return replace(border, fill=tuple([nodata if value is math.nan else value for value in border.fill]))


def _with_stored_fill(item: Lowered, dtype: DType, like: Canvas) -> Lowered:
    if not isinstance(primitive := item.primitive, Move | Warp) or primitive.border is None:
        return item
    return _with_border(item, stored_fill(primitive.border, dtype, like))


def _with_marked_fill(item: Lowered, nodata: float) -> Lowered:
    """Undoes `_with_stored_fill`, for views that go on from padding."""
    border = item.primitive.border if isinstance(item.primitive, Move) else None
    if border is None or not all(type(value) is float and value == nodata for value in border.fill):
        return item
    return _with_border(item, replace(border, fill=(math.nan,) * len(border.fill)))


def _with_border(item: Lowered, border: Any) -> Lowered:
    return replace(item, primitive=replace(cast(Move, item.primitive), border=border))


def _stored(like: Canvas, dtype: DType) -> float:
    assert like.nodata is not None
    return held_as(like.nodata, dtype, "input.nodata", "give the value that the image has, and a type that holds it")


def _as_floats(dtype: DType) -> DType:
    return np.promote_types(dtype, FLOAT32)


def _only_moves(primitive: Primitive) -> bool:
    is_nearest = isinstance(primitive, Resize | Warp) and primitive.interpolation == "nearest"
    return is_nearest or isinstance(primitive, Move | TakeFrames)


def _unmarking(result: Canvas) -> Pointwise:
    """A valid integer stops a level short of a `nodata` that ends its type, such as 0."""
    nodata, (low, high) = _stored(result, result.dtype), limits(result.dtype)
    program: tuple[Instruction, ...] = () if math.isnan(nodata) else (_WEIGH_NAN, do.DivideByWeight(nodata))
    if result.dtype.kind != "f" and not result.nodata_by_pixel:
        program = do.Clamp(low + (nodata == low), high - (nodata == high)), *program
    return Pointwise(program, result.dtype)


def _on_marked(item: Lowered, dtype: DType) -> Iterator[Lowered]:
    primitive = item.primitive
    match primitive:
        case Resize() | Warp():
            yield from around_nodata([item], _WEIGH_NAN, dtype)
        case Convolve(terms):
            chain: list[Primitive] = [replace(primitive, dtype=None)]
            if always(absolute(total([math.prod(map(total, term)) for term in terms]) - 1) < 1e-6):  # An average.
                chain = _of_valid_pixels(*chain)
            yield from (replace(item, primitive=each) for each in chain)
        case Zooms():
            yield from (replace(item, primitive=each) for each in _of_valid_pixels(primitive))
        case Pointwise(program=(do.WeightedSum(),)):
            yield from around_nodata([item], _WEIGH_NAN, dtype)
        case Pointwise(program, after):
            program = tuple([each for instruction in program for each in _sparing(instruction)])
            if after is not None and after.kind != "f":
                program = *program, do.Round(after.itemsize < 4), do.Clamp(*limits(after))
            yield replace(item, primitive=Pointwise(program, after and _as_floats(after)))
        case Measure(program, None, None):
            yield replace(item, primitive=Measure((*program, _WEIGH_NAN)))
        case Measure(program, Histogram() as histogram):
            yield replace(item, primitive=Measure(program, _without_lowest(histogram)))
        case Host(spares_nan=False):
            raise InputError("it runs outside the engine, and cannot spare missing pixels")
        case _:
            yield item


def _of_valid_pixels(average: Primitive) -> list[Primitive]:
    return [Pointwise((_WEIGH_NAN,)), average, Pointwise((do.DivideByWeight(math.nan),))]


def _sparing(instruction: Instruction) -> tuple[Instruction, ...]:
    if isinstance(instruction, do.BlendWithMean | AddCovariance):
        return (replace(instruction, weighted=True),)
    if isinstance(instruction, do.Holes | do.Grid) and instruction.fill.kind == "mean":
        raise InputError("`fill: mean` would count missing pixels")
    if isinstance(instruction, _OVERWRITING):
        return do.KeepMissing(restores=False), instruction, do.KeepMissing(restores=True)
    return (instruction,)


def _without_lowest(histogram: Histogram) -> Histogram:
    """A histogram counts NaN in its first bin."""
    if not always(histogram.ignored <= 0):
        raise InputError("`ignore` leaves out one level, and missing pixels are another")
    return replace(histogram, ignored=0)
