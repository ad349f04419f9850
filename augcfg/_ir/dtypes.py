"""The pixel types and their ranges."""

from functools import cache
from typing import Literal, get_args

import numpy as np

from augcfg._ir.numbers import Array, DType, Num, clip, rint

DTypeName = Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "float16", "float32", "float64"]
ImageDTypeName = Literal["uint8", "uint16", "int16", "uint32", "int32", "float16", "float32", "float64"]
IMAGE_DTYPES = frozenset(map(np.dtype, get_args(ImageDTypeName)))
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


@cache
def limits(dtype: DType) -> tuple[float, float]:
    """The least and greatest finite values of a type."""
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return np.iinfo(dtype).min, np.iinfo(dtype).max


@cache
def default_range(dtype: DType) -> tuple[float, float]:
    """The lower clamp and the full scale of a type."""
    return (0.0, 1.0) if dtype.kind == "f" else limits(dtype)


def representable(value: Num, dtype: DType) -> Num:
    """A pixel value saturated to the type, and rounded if that is an integer type."""
    value = clip(value, *limits(dtype))
    return value if dtype.kind == "f" else rint(value)


def cast(values: Array, dtype: DType) -> Array:
    """Rounds (halves to even) and saturates. NaN becomes 0 in an integer type; infinities stay in a float type."""
    if values.dtype == dtype:
        return values
    values = values.astype(np.float64, copy=False)
    saturated = np.clip(values, *limits(dtype))
    if dtype.kind == "f":
        return np.where(np.isinf(values), values, saturated).astype(dtype)
    return np.asarray(np.rint(np.nan_to_num(saturated)), dtype)
