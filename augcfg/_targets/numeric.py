"""Reads the numbers of boxes and keypoints."""

from typing import Any

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array, DType
from augcfg._sources.arrays.host import host_array, is_array, is_bfloat16
from augcfg._sources.device.arrays import is_cupy

VISIBLE = "_visible"
"""Ends the name of the result that says which of a target's rows are in view."""


def as_array(value: Any, name: str) -> Array:
    """An array, a tensor on any device, or nested lists, as a NumPy array."""
    if is_cupy(type(value)):
        return np.asarray(value.get())
    if is_array(value):
        return host_array(value.cpu() if hasattr(value, "cpu") else value, name)
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{name} must be an array, or lists whose rows are of equal length: {value!r:.80}") from None


def read_numbers(value: Any, name: str) -> tuple[Array, DType]:
    """A `float64` copy, and the type to return: the narrowest of `float32` and `float64` that holds the one given."""
    array = as_array(value.float() if is_bfloat16(value) else value, name)
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold only numbers, not {value!r:.80}")
    return array.astype(np.float64), np.promote_types(array.dtype, np.float32)


def check_frames(name: str, shape: tuple[int, ...], frames: int | None) -> None:
    if frames is not None and shape[0] != frames:
        raise InputError(f"{name} has shape {shape}, but needs a leading axis for the clip's {frames} frames")


def require_flat(name: str, main: Canvas) -> None:
    if len(main.size) != 2:
        raise InputError(f"{name} cannot go with a volume; boxes and keypoints lie on an image or a video")
