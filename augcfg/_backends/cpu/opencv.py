"""Runs the median filters at which OpenCV is faster: small windows on 16-bit or float pixels, large ones on bytes."""

import ctypes
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from augcfg._backends import tables
from augcfg._backends.cpu.loading import get_kernel
from augcfg._ir.numbers import Array
from augcfg._ir.pixels import address_of
from augcfg._jit.compiling import imported

_TYPES = {tables.U8: np.uint8, tables.U16: np.uint16, tables.I16: np.int16, tables.F32: np.float32}
_WORDS = tables.HEADER.itemsize // 8


def run_median(row: Array, wide: bool) -> int:
    """Runs one row of a median's table. If OpenCV does the filter, a copy kernel does the rest of the stage."""
    stage = row[:_WORDS].view(tables.HEADER)[0]
    _, _, down, across = row[_WORDS : _WORDS + 4].view(np.float64).tolist()
    filtered = _filter(stage, int(across)) if down == across and _opencv_supports(stage, across) else None
    if filtered is None:
        name = "median"
    elif stage["program_at"] == stage["program_end"] and stage["source_type"] == stage["dest_type"]:
        name = "move"
    else:
        name = "copy"
    return get_kernel(name, wide)(address_of(row), 1, 0)


def _opencv_supports(stage: Any, radius: float) -> bool:
    fits = stage["source_type"] == tables.U8 or (stage["source_type"] in _TYPES and radius <= 2)
    return bool(fits and radius and stage["ndim"] == 2 and stage["source_channels"] in (1, 3, 4))


def _filter(stage: Any, radius: int) -> Array | None:
    """Filters the part of the source that the row reads, and points the row at the result."""
    dtype = np.dtype(_TYPES[stage["source_type"]])
    first, size, address = [], [], int(stage["source"])
    for axis, extent in ("y", stage["height"]), ("x", stage["width"]):
        low, high = (int(stage[f"valid_{edge}_{axis}"] - stage[f"skipped_{axis}"]) for edge in ("low", "high"))
        if low >= high:
            return None
        first.append(max(low - radius, 0))
        size.append(min(high + radius, int(extent)) - first[-1])
        address += first[-1] * int(stage[f"source_{axis}"])
    value = np.ctypeslib.as_array((ctypes.c_uint8 * dtype.itemsize).from_address(address)).view(dtype)
    strides = stage["source_y"], stage["source_x"], stage["source_c"]
    source = np.ascontiguousarray(as_strided(value, (*size, stage["source_channels"]), strides))
    if dtype.kind == "f" and np.isnan(source.min()):  # OpenCV does not define where NaN sorts.
        return None
    result: Array = imported("cv2").medianBlur(source, 2 * radius + 1).reshape(source.shape)
    stage["source"], (stage["source_y"], stage["source_x"], stage["source_c"]) = address_of(result), result.strides
    stage["height"], stage["width"] = size
    stage["skipped_y"] += first[0]
    stage["skipped_x"] += first[1]
    return result
