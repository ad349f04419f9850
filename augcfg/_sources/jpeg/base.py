"""What the JPEG decoders share."""

from abc import abstractmethod
from functools import cached_property

from augcfg._errors import InputError
from augcfg._ir.numbers import Array
from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Decoding, Encoded
from augcfg._sources.images.stills import UINT8, UINT16, Declined, Still
from augcfg._sources.jpeg.markers import BASELINE, END, EXTENDED, LOSSLESS, PROGRESSIVE, read_header
from augcfg._sources.jpeg.tidying import Jpeg, tidied

# Decoders pick their scale from the size wanted, and on a smaller picture two scales can give the same size.
LEAST_SCALED = 16
_HUFFMAN = (BASELINE, EXTENDED, PROGRESSIVE, LOSSLESS)
_ARITHMETIC = (0xC9, 0xCA)


class JpegStill(Still):
    def __init__(self, file: Encoded, kind: Kind, options: SourceOptions) -> None:
        super().__init__(kind, options, file.label)
        self.file = file
        self.header = header = read_header(file)
        if len(header.components) not in (1, 3, 4) or not 2 <= header.precision <= 16:
            raise file.corrupt(f"it claims {len(header.components)} components of {header.precision} bits")
        self._declare(
            (header.height, header.width),
            min(len(header.components), 3),
            UINT8 if header.precision <= 8 else UINT16,
            orientation=header.orientation,
            top=2**header.precision - 1,
        )
        is_lossy = header.frame.marker in _HUFFMAN + _ARITHMETIC and header.frame.marker != LOSSLESS
        self._is_ordinary = header.precision == 8 and is_lossy
        if self._is_ordinary and not self.is_mask and min(self.size) >= LEAST_SCALED:
            self.reductions = (1, 2, 4, 8)

    def plain_channels(self) -> int:
        count = len(self.header.components)
        if not self._is_ordinary or self.header.frame.marker not in _HUFFMAN or count > 3:
            return 0
        # A GPU's decoder does not fill, so the CPU takes a cut-off file.
        return 0 if self.options.truncated == "fill" and self._is_cut_off else count

    def plain_file(self, request: Read) -> bytes:
        self.options.check_decoded_size(self.size, self.label)
        with Decoding(self.label):
            return self._ended().data

    def _require_ordinary(self) -> None:
        if not self._is_ordinary:
            raise Declined("takes only lossy JPEG of 8 bits")

    @abstractmethod
    def _decode_jpeg(self, jpeg: Jpeg, request: Read) -> Array:
        """The box as `(H, W, C)`."""

    def _decode(self, request: Read) -> Array:
        """A file is tidied only once a decoder has stumbled on it, so a regular one pays nothing."""
        jpeg = self._ended()
        try:
            pixels = self._decode_jpeg(jpeg, request)
        except (ValueError, OSError, RuntimeError, Declined, InputError) as complaint:
            if jpeg.header is not self.header or self.header.frame.marker not in _HUFFMAN:
                raise
            try:
                jpeg = self._tidied(jpeg.data)
            except ValueError:
                raise complaint from None
            pixels = self._decode_jpeg(jpeg, request)
        return pixels if jpeg.rows is None else self._grey_below(pixels, jpeg.rows, request)

    def _ended(self) -> Jpeg:
        """The file as it is if it has an end marker, and data enough for the size that it claims. Otherwise tidied."""
        data, header = self.file.whole(), self.header
        has_end = data.endswith(END) or data.find(END, header.scan.end) >= 0
        if header.frame.marker not in _HUFFMAN:
            if not has_end:
                raise self.file.cut_off()
            return Jpeg(data, header)
        unit_height, unit_width = header.unit_size
        least_bits = header.height // unit_height * (header.width // unit_width)
        return Jpeg(data, header) if has_end and least_bits <= 8 * (len(data) - header.scan.end) else self._tidied(data)

    def _tidied(self, data: bytes) -> Jpeg:
        jpeg = tidied(self.file, data, self.header)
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
            return self._ended().rows is not None

    def _grey_below(self, pixels: Array, rows: int, request: Read) -> Array:
        """Chroma is interpolated between rows, so where it is subsampled the last row is not whole either."""
        if rows >= self.header.height:
            return pixels
        kept = rows // request.reduction - (self.header.unit_size[0] > 8)
        pixels = pixels.copy()
        pixels[max(kept - request.box.low[0], 0) :] = 2 ** (self.header.precision - 1)
        return pixels
