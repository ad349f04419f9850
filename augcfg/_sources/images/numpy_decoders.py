"""Uncompressed formats that are read with NumPy alone: PGM, PPM, and BMP with bit fields."""

import math
import re
import struct

import numpy as np

from augcfg._ir.numbers import Array
from augcfg._sources.arrays.raw_files import read_part
from augcfg._sources.base import Read
from augcfg._sources.encoded import Encoded
from augcfg._sources.images.stills import UINT8, UINT16, Declined, FileStill, crop

_PNM_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,10})" * 3 + rb"\s")
_FIELDS, _FIELDS_WITH_ALPHA = 3, 6


def has_bit_fields(file: Encoded) -> bool:
    header_size, compression = struct.unpack("<I12xI", file.at(14, 20))
    return header_size in (40, 52, 56, 108, 124) and compression in (_FIELDS, _FIELDS_WITH_ALPHA)


class BmpFields(FileStill):
    """BMP whose channels are any bit fields of a 16-bit or 32-bit word. Pillow takes only the commonest layouts.

    Every field is stretched to the depth of the widest, and to at least 8 bits.
    """

    _decodes_regions = True

    def _read_header(self) -> None:
        file = self.file
        if not has_bit_fields(file):
            raise Declined("takes only bit fields")
        self._start, header_size, width, height, bits, compression = struct.unpack("<IIii2xHI", file.at(10, 24))
        count = 4 if header_size >= 56 or compression == _FIELDS_WITH_ALPHA else 3
        masks = struct.unpack(f"<{count}I", file.at(54, 4 * count))
        masks = masks if masks[-1] else masks[:3]
        shifts = [max((mask & -mask).bit_length() - 1, 0) for mask in masks]
        self._fields = [(shift, mask >> shift) for mask, shift in zip(masks, shifts, strict=True)]
        if bits not in (16, 32) or not 0 < max(masks) < 2**bits or any(full & full + 1 for _, full in self._fields):
            raise file.corrupt(f"its bit fields are not runs of a word of 16 or 32 bits: {' '.join(map(hex, masks))}")
        self._word, self._is_bottom_up = np.dtype(f"<u{bits // 8}"), height > 0
        self._white = min(max(255, *[full for _, full in self._fields]), 2**16 - 1)
        self._declare((abs(height), width), len(masks), UINT8 if self._white == 255 else UINT16, max_value=self._white)

    def _decode(self, request: Read) -> Array:
        (top, left), (bottom, right), (height, width) = request.box.low, request.box.high, self.size
        width += width % (4 // self._word.itemsize)  # Rows are padded to four bytes.
        if self._start + height * width * self._word.itemsize > self.file.size:
            raise self.file.cut_off()
        rows = slice(height - bottom, height - top) if self._is_bottom_up else slice(top, bottom)
        words = read_part(self.file, self._start, (height, width), self._word, (rows, slice(left, right)))
        words = words[:: -1 if self._is_bottom_up else 1].astype(np.int64)
        channels = ((words >> shift & full) * self._white // max(full, 1) for shift, full in self._fields)
        return np.dstack([channel.astype(self.dtype) for channel in channels])


class PnmSource(FileStill):
    """PGM and PPM at their stored values, which Pillow would rescale."""

    def _read_header(self) -> None:
        file = self.file
        header = _PNM_HEADER.match(file.head)
        if header is None:
            raise file.error("is cut off or corrupt: its header does not give a width, a height and a maximum")
        variant, width, height, max_value = map(int, header.groups())
        if not 0 < max_value < 2**16:
            raise file.corrupt(f"its maximum value, {max_value}, is not between 1 and 65535")
        self._start, self._decodes_regions = header.end(), variant >= 5  # P2 and P3 are text.
        self._shape = height, width, 1 if variant in (2, 5) else 3
        self._declare((height, width), self._shape[2], UINT8 if max_value < 256 else UINT16, max_value=max_value)
        self._length = math.prod(self._shape) * self.dtype.itemsize
        # Saved in text mode on Windows, the header ends in two bytes.
        if file.head[self._start - 1 :].startswith(b"\r\n") and file.size == self._start + 1 + self._length:
            self._start += 1

    def _decode(self, request: Read) -> Array:
        if not self._decodes_regions:
            return crop(self._parse_text(), request.box)
        if self._start + self._length > self.file.size:
            raise self.file.cut_off()
        part = list(map(slice, (*request.box.low, 0), (*request.box.high, self._shape[2])))
        return read_part(self.file, self._start, self._shape, self.dtype.newbyteorder(">"), part)

    def _parse_text(self) -> Array:
        words = re.sub(rb"#[^\r\n]*", b"", self.file.whole()[self._start :]).split()
        count = math.prod(self._shape)
        if len(words) < count:
            raise self.file.cut_off()
        return np.array(list(map(int, words[:count])), self.dtype).reshape(self._shape)
