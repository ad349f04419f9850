"""BMP files whose channels are any bit fields of a 16-bit or 32-bit word. Pillow takes only the commonest."""

import struct

import numpy as np

from augcfg._ir.numbers import Array
from augcfg._sources.arrays.raw_files import read_part
from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Encoded
from augcfg._sources.images.stills import UINT8, UINT16, Declined, Still

_FIELDS, _FIELDS_WITH_ALPHA = 3, 6


def has_bit_fields(file: Encoded) -> bool:
    header_size, compression = struct.unpack("<I12xI", file.at(14, 20))
    return header_size in (40, 52, 56, 108, 124) and compression in (_FIELDS, _FIELDS_WITH_ALPHA)


class BmpFields(Still):
    """Every field is stretched to the depth of the widest, and to at least 8 bits."""

    def __init__(self, file: Encoded, kind: Kind, options: SourceOptions) -> None:
        super().__init__(kind, options, file.label)
        if not has_bit_fields(file):
            raise Declined("takes only bit fields")
        self.file = file
        self._start, header_size, width, height, bits, compression = struct.unpack("<IIii2xHI", file.at(10, 24))
        count = 4 if header_size >= 56 or compression == _FIELDS_WITH_ALPHA else 3
        masks = struct.unpack(f"<{count}I", file.at(54, 4 * count))
        masks = masks if masks[-1] else masks[:3]
        shifts = [max((mask & -mask).bit_length() - 1, 0) for mask in masks]
        self._fields = [(shift, mask >> shift) for mask, shift in zip(masks, shifts, strict=True)]
        if bits not in (16, 32) or not 0 < max(masks) < 2**bits or any(top & top + 1 for _, top in self._fields):
            raise file.corrupt(f"its bit fields are not runs of a word of 16 or 32 bits: {' '.join(map(hex, masks))}")
        self._word, self._is_bottom_up = np.dtype(f"<u{bits // 8}"), height > 0
        self._top = min(max(255, *[top for _, top in self._fields]), 2**16 - 1)
        self._declare((abs(height), width), len(masks), UINT8 if self._top == 255 else UINT16, top=self._top)

    def _decoded_size(self, request: Read) -> tuple[int, ...]:
        return request.box.size

    def _decode(self, request: Read) -> Array:
        (top, left), (bottom, right), (height, width) = request.box.low, request.box.high, self.size
        width += width % (4 // self._word.itemsize)  # Rows are padded to four bytes.
        if self._start + height * width * self._word.itemsize > self.file.size:
            raise self.file.cut_off()
        rows = slice(height - bottom, height - top) if self._is_bottom_up else slice(top, bottom)
        words = read_part(self.file, self._start, (height, width), self._word, (rows, slice(left, right)))
        words = words[:: -1 if self._is_bottom_up else 1].astype(np.int64)
        return np.dstack(
            [((words >> at & full) * self._top // max(full, 1)).astype(self.dtype) for at, full in self._fields]
        )
