"""From the channels that a file stores to those that `input.color` asks for."""

import numpy as np

from augcfg._ir import dtypes
from augcfg._ir.numbers import Array
from augcfg._sources.base import Color

_LUMA = (0.299, 0.587, 0.114)


def channel_count(stored: int, color: Color) -> int:
    return stored if color == "unchanged" else 1 if color == "gray" else 3


def convert(pixels: Array, color: Color) -> Array:
    """Grey, grey and alpha, RGB or RGBA in the wanted colour. Only RGB to grey makes a copy."""
    if color == "unchanged":
        return pixels
    if pixels.shape[-1] < 3:
        gray = pixels[..., :1]
        return gray if color == "gray" else np.broadcast_to(gray, (*gray.shape[:-1], 3))
    if color == "gray":
        return _luma(pixels)
    return pixels[..., :3] if color == "rgb" else pixels[..., 2::-1]


def _luma(pixels: Array) -> Array:
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        # Pillow's 16-bit weights. They sum to 2¹⁶, so 16-bit pixels still fit.
        total = sum(pixels[..., c : c + 1] * np.uint32(round(weight * 2**16)) for c, weight in enumerate(_LUMA))
        return np.asarray((total + 2**15) >> 16, pixels.dtype)
    return dtypes.cast(pixels[..., :3] @ np.array(_LUMA)[:, None], pixels.dtype)


def unmultiplied(pixels: Array, opaque: float) -> Array:
    """The straight colours of pixels with premultiplied alpha, which is the last channel and is dropped."""
    alpha = pixels[..., -1:]
    straight = pixels[..., :-1] * (opaque / np.where(alpha > 0, alpha, opaque))
    return dtypes.cast(straight if pixels.dtype.kind == "f" else straight.clip(max=opaque), pixels.dtype)


def cmyk_to_rgb(inverted: Array, max_value: int) -> Array:
    """Takes inverted CMYK, in which `max_value` means no ink."""
    product = inverted[..., :3] * inverted[..., 3:4].astype(np.uint32 if max_value < 2**16 else np.uint64)
    return np.asarray((product + max_value // 2) // max_value, inverted.dtype)
