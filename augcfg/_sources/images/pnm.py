"""PGM and PPM at their stored values, which Pillow would rescale."""

import re

import numpy as np

from augcfg._ir.numbers import Array
from augcfg._sources.arrays.raw_files import read_part
from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Encoded
from augcfg._sources.images.stills import UINT8, UINT16, Still, crop

_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,10})" * 3 + rb"\s")


class PnmSource(Still):
    def __init__(self, file: Encoded, kind: Kind, options: SourceOptions) -> None:
        super().__init__(kind, options, file.label)
        header = _HEADER.match(file.head)
        if header is None:
            raise file.error("is cut off or corrupt: its header does not give a width, a height and a maximum")
        variant, width, height, self._top = map(int, header.groups())
        if not 0 < self._top < 2**16:
            raise file.corrupt(f"its maximum value, {self._top}, is not between 1 and 65535")
        self.file, self._start, self._is_text = file, header.end(), variant < 4
        self._samples = 1 if variant in (2, 5) else 3
        self._declare((height, width), self._samples, UINT8 if self._top < 256 else UINT16, top=self._top)
        self._row_bytes = width * self._samples * self.dtype.itemsize
        # Saved in text mode on Windows, the header ends in two bytes.
        if file.head[self._start - 1 :].startswith(b"\r\n") and file.size == self._start + 1 + height * self._row_bytes:
            self._start += 1

    def _decoded_size(self, request: Read) -> tuple[int, ...]:
        return self.size if self._is_text else request.box.size

    def _decode(self, request: Read) -> Array:
        if self._is_text:
            return crop(self._parse_text(), request.box)
        if self._start + self.size[0] * self._row_bytes > self.file.size:
            raise self.file.cut_off()
        part = list(map(slice, (*request.box.low, 0), (*request.box.high, self._samples)))
        return read_part(self.file, self._start, (*self.size, self._samples), self.dtype.newbyteorder(">"), part)

    def _parse_text(self) -> Array:
        words = re.sub(rb"#[^\r\n]*", b"", self.file.whole()[self._start :]).split()
        count = self.size[0] * self.size[1] * self._samples
        if len(words) < count:
            raise self.file.cut_off()
        return np.array(list(map(int, words[:count])), self.dtype).reshape(*self.size, -1)
