"""Lazy inputs: arrays, image files, NV12 and video."""

import os
from typing import Any

from numpy import ndarray

from augcfg._core.dtypes import IMAGE_DTYPES
from augcfg._core.errors import InputError
from augcfg._sources.arrays import ArraySource, host_array, is_array, open_array
from augcfg._sources.base import Kind, Read, Source, SourceOptions, Yuv
from augcfg._sources.encoded import Encoded
from augcfg._sources.formats import open_file

__all__ = ["ArraySource", "Kind", "Read", "Source", "SourceOptions", "Yuv", "open_source"]

_ACCEPTED = {
    "image": "an array, a Pillow image, a path, encoded bytes or NV12",
    "video": "an array, a list of frames, a path, encoded bytes or NV12",
    "volume": "an array, or the path of a .npy file",
    "mask": "an array, a Pillow image, a path or encoded bytes",
}


def open_source(value: Any, kind: Kind, options: SourceOptions, name: str) -> Source:
    """Reads the header of what was passed as the target `name`."""
    if type(value) is ndarray:
        if (
            value.ndim == 3
            and kind == "image"
            and options.layout == "HWC"
            and value.dtype in IMAGE_DTYPES
            and value.size
        ):
            return ArraySource(value[None], None, "HWC", options.color == "bgr")
        return open_array(value, kind, options, name)
    if isinstance(value, str | os.PathLike | bytes | bytearray | memoryview):
        return open_file(Encoded(value, name), kind, options)
    if is_array(value):
        return open_array(host_array(value, name), kind, options, name)
    if kind in ("image", "mask") and hasattr(value, "getbands"):
        from augcfg._sources.pillow import PillowImage

        return PillowImage(value, kind, options, name)
    raise InputError(f"{name} must be {_ACCEPTED[kind]}, not {type(value).__name__}")
