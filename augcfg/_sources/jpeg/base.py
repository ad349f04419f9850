"""What the JPEG decoders share."""

import re
from abc import abstractmethod
from functools import cached_property

from augcfg._errors import InputError
from augcfg._ir.numbers import Array
from augcfg._sources.base import Read
from augcfg._sources.encoded import Decoding
from augcfg._sources.images.stills import UINT8, UINT16, Declined, FileStill
from augcfg._sources.jpeg.markers import BASELINE, END, EXTENDED, LOSSLESS, PROGRESSIVE, read_header
from augcfg._sources.jpeg.repair import Jpeg, repaired

# The least extent that is decoded at a reduced size. Decoders pick the scale from the size wanted, and below this
# two scales can give the same size.
LEAST_SCALED = 16
_HUFFMAN = (BASELINE, EXTENDED, PROGRESSIVE, LOSSLESS)
_LOSSY = (BASELINE, EXTENDED, PROGRESSIVE, 0xC9, 0xCA)  # The last two are arithmetic-coded.
_ADOBE_RGB = re.compile(rb"\xff\xee..Adobe.{6}\0", re.DOTALL)


class JpegStill(FileStill):
    def _read_header(self) -> None:
        self.header = header = read_header(self.file)
        count, bits = len(header.sampling.components), header.precision
        if count not in (1, 3, 4) or not 2 <= bits <= 16:
            raise self.file.corrupt(f"it claims {count} components of {bits} bits")
        size, dtype = (header.height, header.width), UINT8 if bits <= 8 else UINT16
        self._declare(size, 1 if count == 1 else 3, dtype, orientation=header.orientation, max_value=2**bits - 1)
        self._is_ordinary = bits == 8 and header.process in _LOSSY
        if self._is_ordinary and not self.is_mask and header.height >= LEAST_SCALED <= header.width:
            self.reductions = (1, 2, 4, 8)

    def gpu_channels(self) -> int:
        count = len(self.header.sampling.components)
        if not self._is_ordinary or self.header.process not in _HUFFMAN or count > 3:
            return 0
        if count == 3 and (self.header.frame[10::3] == b"RGB" or _ADOBE_RGB.search(self.header.tables)):
            return 0  # The GPU's decoder would take its components for YCbCr.
        # The GPU's decoder cannot fill in missing rows, so a cut-off file is decoded on the CPU.
        return 0 if self.options.truncated == "fill" and self._is_cut_off else count

    def gpu_file(self, request: Read) -> bytes:
        self.options.check_decoded_size(self.size, self.label)
        try:
            return self._complete_jpeg().data
        except Exception as error:
            Decoding(self.label).blame(error)
            raise

    def _require_ordinary(self) -> None:
        if not self._is_ordinary:
            raise Declined("takes only lossy JPEG of 8 bits")

    @abstractmethod
    def _decode_jpeg(self, jpeg: Jpeg, request: Read) -> Array:
        """The box as `(H, W, C)`."""

    def _decode(self, request: Read) -> Array:
        """A file is repaired only after a decoder has failed on it, so regular files pay nothing for that."""
        jpeg = self._complete_jpeg()
        try:
            pixels = self._decode_jpeg(jpeg, request)
        except (ValueError, OSError, RuntimeError, Declined, InputError) as complaint:
            if jpeg.header is not self.header or self.header.process not in _HUFFMAN:
                raise
            try:
                jpeg = self._repaired(jpeg.data)
            except ValueError:
                raise complaint from None
            pixels = self._decode_jpeg(jpeg, request)
        return pixels if jpeg.rows is None else self._grey_below(pixels, jpeg.rows, request)

    def _complete_jpeg(self) -> Jpeg:
        """The file's bytes, repaired if they lack an end marker or are too few for the size in the header."""
        data, header = self.file.whole(), self.header
        has_end = data[-2:] == END or data.find(END, header.data_start) >= 0
        if header.process not in _HUFFMAN:
            if not has_end:
                raise self.file.cut_off()
            return Jpeg(data, header)
        mcu_height, mcu_width = header.sampling.mcu_size
        least_bits = header.height // mcu_height * (header.width // mcu_width)
        is_complete = has_end and least_bits <= 8 * (self.file.size - header.data_start)
        return Jpeg(data, header) if is_complete else self._repaired(data)

    def _repaired(self, data: bytes) -> Jpeg:
        jpeg = repaired(self.file, data, self.header)
        if jpeg.rows is not None and self.options.truncated != "fill":
            fault = "cut off or corrupt" if data.endswith(END) else "cut off"
            raise self.file.error(
                f"is {fault}: its picture data ends early; set input.truncated to fill to take the rows that it has"
            )
        return jpeg

    @cached_property
    def _is_cut_off(self) -> bool:
        self.options.check_decoded_size(self.size, self.label)
        with Decoding(self.label):
            return self._complete_jpeg().rows is not None

    def _grey_below(self, pixels: Array, rows: int, request: Read) -> Array:
        """Paints the missing rows grey. Subsampled chroma is interpolated between rows, which spoils one row more."""
        if rows >= self.header.height:
            return pixels
        kept = rows // request.reduction - (self.header.sampling.mcu_size[0] > 8)
        pixels = pixels.copy()
        pixels[max(kept - request.box.low[0], 0) :] = 2 ** (self.header.precision - 1)
        return pixels
