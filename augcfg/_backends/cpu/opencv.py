"""The medians that OpenCV has quicker kernels for: small squares of deep pixels, and large squares of bytes."""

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
    """Runs one row of a median's table. Once OpenCV has filtered its source, the row is that of a copy."""
    job, (_, _, down, across) = row[:_WORDS].view(tables.HEADER)[0], row[_WORDS : _WORDS + 4].view(np.float64).tolist()
    filtered = _filter(job, int(across)) if down == across and _takes(job, across) else None
    if filtered is None:
        name = "median"
    elif job["program_at"] == job["program_end"] and job["source_type"] == job["dest_type"]:
        name = "move"
    else:
        name = "copy"
    return get_kernel(name, wide)(address_of(row), 1, 0)


def _takes(job: Any, radius: float) -> bool:
    fits = job["source_type"] == tables.U8 or (job["source_type"] in _TYPES and radius <= 2)
    return bool(fits and radius and job["ndim"] == 2 and job["source_channels"] in (1, 3, 4))


def _filter(job: Any, radius: int) -> Array | None:
    """Filters the part of the source that the row reads, and points the row at the result."""
    dtype = np.dtype(_TYPES[job["source_type"]])
    first, size, address = [], [], int(job["source"])
    for axis, extent in ("y", job["height"]), ("x", job["width"]):
        low, high = (int(job[f"valid_{edge}_{axis}"] - job[f"skipped_{axis}"]) for edge in ("low", "high"))
        if low >= high:
            return None
        first.append(max(low - radius, 0))
        size.append(min(high + radius, int(extent)) - first[-1])
        address += first[-1] * int(job[f"source_{axis}"])
    value = np.ctypeslib.as_array((ctypes.c_uint8 * dtype.itemsize).from_address(address)).view(dtype)
    strides = job["source_y"], job["source_x"], job["source_c"]
    source = np.ascontiguousarray(as_strided(value, (*size, job["source_channels"]), strides))
    if dtype.kind == "f" and np.isnan(source.min()):  # OpenCV gives NaN no place in the order.
        return None
    result: Array = imported("cv2").medianBlur(source, 2 * radius + 1).reshape(source.shape)
    job["source"], (job["source_y"], job["source_x"], job["source_c"]) = address_of(result), result.strides
    job["height"], job["width"] = size
    job["skipped_y"] += first[0]
    job["skipped_x"] += first[1]
    return result
