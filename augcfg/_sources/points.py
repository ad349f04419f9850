"""Points as a source: one row of pixels, with a channel for each coordinate."""

from typing import Any

import numpy as np

from augcfg._core.dtypes import IMAGE_DTYPES
from augcfg._core.errors import InputError
from augcfg._sources.arrays import ArraySource, host_array


def open_points(value: Any, frames: int | None) -> ArraySource:
    """Points with no frame axis are repeated over `frames`, if the arguments state a count."""
    points = host_array(value, "points")
    if points.ndim not in (2, 3) or not points.shape[-1] or points.dtype.kind not in "iuf":
        raise InputError(
            f"points must be numbers of shape (N, d) or (F, N, d), not {points.dtype} of shape {points.shape}"
        )
    if points.dtype not in IMAGE_DTYPES:
        points = points.astype(np.float64)
    if points.ndim == 3:
        return ArraySource(points[:, None], len(points), "FWC")
    return ArraySource(np.broadcast_to(points, (1 if frames is None else frames, 1, *points.shape)), frames, "WC")
