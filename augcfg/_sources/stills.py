"""What every decoder of still pictures shares: colour, masks, the size limit and error messages."""

from abc import abstractmethod

import numpy as np

from augcfg._core.dtypes import IMAGE_DTYPES
from augcfg._core.errors import InputError
from augcfg._core.geometry import Box
from augcfg._core.numbers import Array, DType
from augcfg._sources import colors
from augcfg._sources.base import Decoded, Kind, Read, SourceOptions
from augcfg._sources.encoded import Decoding

BOOL, UINT8, UINT16, INT16 = map(np.dtype, ("bool", "uint8", "uint16", "int16"))


class Declined(Exception):
    """A decoder cannot take a file that may well be sound. The message says why; the next decoder is tried."""


class Still(Decoded):
    """A subclass reads the header, passes it to `_declare`, and decodes boxes in the channels that it declared."""

    def __init__(self, kind: Kind, options: SourceOptions, label: str) -> None:
        self.is_mask, self.options, self.label = kind == "mask", options, label

    def _declare(
        self, size: tuple[int, int], channels: int, dtype: DType, *, orientation: int = 1, top: float | None = None
    ) -> None:
        """`channels` are grey, grey and alpha, RGB, RGBA or more; `top` is the full scale that the file states."""
        if min(*size, channels) < 1:
            raise InputError(f"{self.label} is corrupt: it claims {size[0]} × {size[1]} pixels of {channels} channels")
        self.size, self.dtype = size, dtype
        if self.options.exif_orientation and orientation in range(1, 9):
            self.orientation = int(orientation)
        if self.is_mask:
            if dtype.kind not in "iub":
                raise InputError(f"{self.label} holds {dtype} values, but a mask holds integers or bools")
            self.channels, self.axis_names = 1, "HW"
            return
        color = self.options.color
        if dtype not in IMAGE_DTYPES:
            raise InputError(f"{self.label} holds {dtype} values; save it with 8 or 16 bits a sample, or as floats")
        if channels > 4 and color != "unchanged":
            raise InputError(f"{self.label} has {channels} channels; set input.color to unchanged to keep them all")
        self.channels, self.bgr, self.max_value = colors.channel_count(channels, color), color == "bgr", top

    def read(self, request: Read) -> Array:
        self.options.check_decoded_size(self._decoded_size(request), self.label)
        with Decoding(self.label):
            pixels = self._decode(request)
            if pixels.shape[:2] != request.box.size or pixels.dtype != self.dtype:
                raise InputError(f"{self.label} is corrupt: its pixels are not of the size and type in its header")
            return (self._labels(pixels) if self.is_mask else colors.convert(pixels, self.options.color))[None]

    def plain_channels(self) -> int:
        """For a JPEG or JPEG 2000 file that a GPU can decode, 1 if it is grey and 3 if in colour. Otherwise 0."""
        return 0

    def plain_file(self, request: Read) -> bytes:
        """Such a file, once it is seen not to be cut off."""
        raise NotImplementedError

    @abstractmethod
    def _decode(self, request: Read) -> Array:
        """The box as `(H, W, C)`."""

    def _decoded_size(self, request: Read) -> tuple[int, ...]:
        """The size of the largest array that decoding the request takes."""
        return self.size

    def _bilevel_dtype(self) -> DType:
        return BOOL if self.is_mask else UINT8

    def _labels(self, pixels: Array) -> Array:
        """Editors often save a grey mask as RGB or with alpha, which leaves no doubt of its labels."""
        channels = pixels.shape[-1]
        if channels > 4 or (channels > 2 and (pixels[..., 1:3] != pixels[..., :1]).any()):
            raise InputError(
                f"{self.label} is in colour, but a mask has one label a pixel; save it as a grey or palette picture"
            )
        return pixels[..., :1]


def crop(pixels: Array, box: Box) -> Array:
    """The box of an `HW` or `HWC` picture, as an `HWC` view."""
    pixels = pixels[box.low[0] : box.high[0], box.low[1] : box.high[1]]
    return pixels if pixels.ndim == 3 else pixels[..., None]
