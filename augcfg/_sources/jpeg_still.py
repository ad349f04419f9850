"""What the JPEG decoders share."""

from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Encoded
from augcfg._sources.jpeg_markers import BASELINE, END, EXTENDED, PROGRESSIVE, read_header
from augcfg._sources.stills import UINT8, UINT16, Declined, Still

# Decoders pick their scale from the size wanted, and on a smaller picture two scales can give the same size.
LEAST_SCALED = 16
_HUFFMAN = (BASELINE, EXTENDED, PROGRESSIVE)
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
        self._is_ordinary = header.precision == 8 and header.frame.marker in _HUFFMAN + _ARITHMETIC
        if self._is_ordinary and not self.is_mask and min(self.size) >= LEAST_SCALED:
            self.reductions = (1, 2, 4, 8)

    def plain_channels(self) -> int:
        count = len(self.header.components)
        return count if self._is_ordinary and self.header.frame.marker in _HUFFMAN and count < 4 else 0

    def plain_file(self, request: Read) -> bytes:
        self.options.check_decoded_size(self.size, self.label)
        return self._complete_data()

    def _require_ordinary(self) -> None:
        if not self._is_ordinary:
            raise Declined("takes only lossy JPEG of 8 bits")

    def _complete_data(self) -> bytes:
        """The file, once it is seen to have an end marker, and data enough for the size that it claims."""
        data, header = self.file.whole(), self.header
        if not data.endswith(END) and data.find(END, header.scan.end) < 0:
            raise self.file.cut_off()
        unit_height, unit_width = header.unit_size
        least_bits = header.height // unit_height * (header.width // unit_width)
        if header.frame.marker in _HUFFMAN and least_bits > 8 * (len(data) - header.scan.end):
            raise self.file.cut_off()
        return data
