"""Points as a source: one row of pixels, with a channel for each coordinate."""

from typing import Any

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.dtypes import IMAGE_DTYPES
from augcfg._sources.arrays.host import ArraySource, host_array
from augcfg._sources.base import Source, SourceOptions
from augcfg._sources.device.arrays import DeviceArray, device_array, on_device
from augcfg._sources.device.sources import DeviceSource

_KEPT_DTYPES = IMAGE_DTYPES - {np.dtype(np.int32), np.dtype(np.uint32)}
"""Points of other types become `float64`."""


def open_points(value: Any, frames: int | None, options: SourceOptions) -> Source:
    """Points with no frame axis are repeated over `frames`, if the arguments state a count."""
    points: Any = (device_array if on_device(value) else host_array)(value, "points")
    if points.ndim not in (2, 3) or not points.shape[-1] or points.dtype.kind not in "iuf":
        raise InputError(
            f"points must be numbers of shape (N, d) or (F, N, d), not {points.dtype} of shape {points.shape}"
        )
    is_on_device = type(points) is DeviceArray
    if points.dtype not in _KEPT_DTYPES:
        if is_on_device:
            raise InputError(f"points on the GPU have dtype {points.dtype}; cast them to float32 or float64")
        options.check_decoded_size(points.shape[:-1], "points")
        points = points.astype(np.float64)
    if points.ndim == 3:
        return (DeviceSource if is_on_device else ArraySource)(points[:, None], len(points), "FWC")
    if is_on_device:
        return DeviceSource(points[None, None].take(np.zeros(frames or 1, int), 0), frames, "WC")
    repeated = points[None, None] if frames is None else np.broadcast_to(points, (frames, 1, *points.shape))
    return ArraySource(repeated, frames, "WC")
