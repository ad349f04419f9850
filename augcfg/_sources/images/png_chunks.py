"""What the PNG decoders share: the chunks around the pixels."""

import struct
import zlib

from augcfg._ir.numbers import Array
from augcfg._sources.images import exif
from augcfg._sources.images.stills import UINT8, UINT16, FileStill

GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6
_CHANNELS = {GRAY: 1, RGB: 3, PALETTE: 3, GRAY_ALPHA: 2, RGBA: 4}
_END = b"\0\0\0\0IEND"
_TAIL = 1 << 17
"""How many bytes at a file's end are searched for EXIF: twice the most that a JPEG's EXIF block can have."""


class PngStill(FileStill):
    def _read_header(self) -> None:
        file = self.file
        name, width, height, self.bits, self.color_type = struct.unpack(">4sIIBB", file.at(12, 14))
        if name != b"IHDR" or self.color_type not in _CHANNELS or self.bits not in (1, 2, 4, 8, 16):
            raise file.corrupt("it does not begin with a valid IHDR chunk")
        self.stored_channels, orientation = _CHANNELS[self.color_type], 0
        self.chunks: list[tuple[bytes, int, int]] = []
        """The name, start and end of each chunk before the pixels."""
        offset = 8
        while (chunk := struct.unpack(">I4s", file.at(offset, 8)))[1] != b"IDAT":
            length, name = chunk
            if name == b"eXIf":
                orientation = exif.orientation(file.at(offset + 8, length))
            elif name == b"tRNS" and self.stored_channels % 2:
                self.stored_channels += 1
            elif name == b"acTL" and int.from_bytes(file.at(offset + 8, 4)) > 1:
                self._warn_of_animation()
            elif not name.isalpha():
                raise file.corrupt(f"there is no chunk at byte {offset}")
            self.chunks.append((name, offset, offset := offset + length + 12))
        self.pixels_start = offset
        if not orientation and self.options.exif_orientation:
            orientation = self._late_orientation()
        self._is_stretched = self.color_type == GRAY and self.bits in (2, 4)
        is_bilevel = self.color_type == GRAY and self.bits == 1
        dtype = UINT16 if self.bits == 16 else self._bilevel_dtype() if is_bilevel else UINT8
        max_value = 2**self.bits - 1 if self._is_stretched else None
        self._declare((height, width), self.stored_channels, dtype, orientation=orientation, max_value=max_value)

    def _late_orientation(self) -> int:
        """From an `eXIf` chunk after the pixels. It is found by name and checksum, to avoid walking the whole file."""
        start = max(self.pixels_start, self.file.size - _TAIL)
        tail, at = self.file.at(start, self.file.size - start), 0
        while (at := tail.find(b"eXIf", max(at + 1, 4))) >= 0:
            end = at + 4 + int.from_bytes(tail[at - 4 : at])
            if zlib.crc32(memoryview(tail)[at:end]).to_bytes(4) == tail[end : end + 4] and _END not in tail[:at]:
                return exif.orientation(tail[at + 4 : end])
        return 1

    def _complete_data(self) -> bytes:
        data = self.file.whole()
        if data.rfind(_END) < self.pixels_start:
            raise self.file.cut_off()
        return data

    def _stored_values(self, pixels: Array) -> Array:
        """Undoes the decoders' stretching of 2-bit and 4-bit grey to 8 bits."""
        if self._is_stretched:
            return pixels // (255 // (2**self.bits - 1))  # type: ignore[no-any-return]
        return pixels.astype(self.dtype, copy=False)
