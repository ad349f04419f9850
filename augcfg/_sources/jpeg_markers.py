"""The markers of a JPEG file, up to its first scan."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from augcfg._sources import exif
from augcfg._sources.encoded import Encoded

BASELINE, EXTENDED, PROGRESSIVE = 0xC0, 0xC1, 0xC2
DHT, DAC, EOI, SOS, DQT, DRI, APP0, APP1, APP14 = 0xC4, 0xCC, 0xD9, 0xDA, 0xDB, 0xDD, 0xE0, 0xE1, 0xEE
END = b"\xff\xd9"
_FRAMES = frozenset(range(0xC0, 0xD0)) - {DHT, 0xC8, DAC}
_WITHOUT_LENGTH = frozenset((0x00, 0x01, *range(0xD0, 0xD9)))
_MAX_STRAY_BYTES = 1 << 16


class Segment(NamedTuple):
    marker: int
    start: int
    """The offset of its `FF` byte. The payload begins four bytes later."""
    end: int


class Component(NamedTuple):
    id: int
    across: int
    """Blocks in a minimum coded unit, as is `down`."""
    down: int


@dataclass(slots=True)
class JpegHeader:
    precision: int
    height: int
    width: int
    components: tuple[Component, ...]
    frame: Segment
    tables: list[Segment]
    """The `DQT`, `DHT`, `DAC` and `DRI` segments, in the file's order."""
    color_hints: list[Segment]
    """The JFIF and Adobe segments, which say how the components are coded."""
    scan: Segment
    """The first scan's header. Its entropy-coded data begins at `scan.end`."""
    restart_interval: int
    """In minimum coded units; 0 for none."""
    orientation: int

    @property
    def single_scan(self) -> bool:
        """Whether one Huffman-coded scan holds the whole picture, from the top down."""
        interleaved = self.scan.end - self.scan.start == 8 + 2 * len(self.components)
        return interleaved and self.frame.marker in (BASELINE, EXTENDED)

    @property
    def unit_size(self) -> tuple[int, int]:
        """The height and width in pixels of a minimum coded unit of an interleaved scan."""
        if len(self.components) == 1:
            return 8, 8
        return 8 * max(c.down for c in self.components), 8 * max(c.across for c in self.components)


def read_header(file: Encoded) -> JpegHeader:
    frame, orientation, restart_interval = None, None, 0
    tables, color_hints = [], []
    segment = _next_segment(file, 2)
    while segment.marker != SOS:
        marker, start, end = segment
        if marker in (DQT, DHT, DAC, DRI):
            tables.append(segment)
            if marker == DRI:
                restart_interval = int.from_bytes(file.at(start + 4, 2))
        elif marker in _FRAMES:
            if frame is not None:
                raise file.corrupt("it has two frame headers")
            frame = segment
        elif marker in (APP0, APP14):
            color_hints.append(segment)
        elif marker == APP1 and orientation is None and file.at(start + 4, 6) == b"Exif\0\0":
            orientation = exif.orientation(file.at(start + 4, end - start - 4))
        segment = _next_segment(file, end)
    if frame is None:
        raise file.corrupt("it has no frame header")
    return JpegHeader(
        *_read_frame(file, frame), frame, tables, color_hints, segment, restart_interval, orientation or 1
    )


def _next_segment(file: Encoded, offset: int) -> Segment:
    """Fill bytes and stray bytes between segments are passed over, as every decoder does."""
    for start in range(offset, offset + _MAX_STRAY_BYTES):
        lead, marker, high, low = file.at(start, 4)
        if lead == 0xFF and marker != 0xFF and marker not in _WITHOUT_LENGTH:
            length = high << 8 | low
            if marker == EOI or length < 2:
                break
            return Segment(marker, start, start + 2 + length)
    raise file.corrupt(f"its header breaks off at byte {offset}")


def _read_frame(file: Encoded, frame: Segment) -> tuple[int, int, int, tuple[Component, ...]]:
    payload = file.at(frame.start + 4, frame.end - frame.start - 4)
    if len(payload) < 9 or len(payload) != 6 + 3 * payload[5]:
        raise file.corrupt("its frame header has the wrong length")
    precision, height, width = struct.unpack_from(">BHH", payload)
    components = tuple([Component(id, both >> 4, both & 15) for id, both in struct.iter_unpack("BBx", payload[6:])])
    if not all(1 <= c.across <= 4 and 1 <= c.down <= 4 for c in components):
        raise file.corrupt("its sampling factors are not between 1 and 4")
    return precision, height, width, components
