"""The markers and segments of a JPEG file."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from augcfg._sources.encoded import Encoded
from augcfg._sources.images import exif

BASELINE, EXTENDED, PROGRESSIVE, LOSSLESS = 0xC0, 0xC1, 0xC2, 0xC3
DHT, DAC, EOI, SOS, DQT, DRI, APP0, APP1, APP14 = 0xC4, 0xCC, 0xD9, 0xDA, 0xDB, 0xDD, 0xE0, 0xE1, 0xEE
END = b"\xff\xd9"
_FRAMES = frozenset(range(0xC0, 0xD0)) - {DHT, 0xC8, DAC}
_WITHOUT_LENGTH = frozenset((0x00, 0x01, *range(0xD0, 0xD9)))
_METADATA = frozenset((*range(APP0, APP0 + 16), 0xFE))
_KNOWN = _FRAMES | _METADATA | {DHT, DAC, SOS, DQT, DRI}
_JFIF = b"\xff\xe0\0\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0"


class Segment(NamedTuple):
    marker: int
    start: int
    """The offset of its `FF` byte. The payload begins four bytes later."""
    end: int


class Component(NamedTuple):
    id: int
    across: int
    """The sampling factors `across` and `down`: the component's blocks in a minimum coded unit (MCU)."""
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
    """In MCUs; 0 for none."""
    orientation: int

    @property
    def single_scan(self) -> bool:
        """Whether one Huffman-coded scan holds the whole picture, from the top down."""
        interleaved = self.scan.end - self.scan.start == 8 + 2 * len(self.components)
        return interleaved and self.frame.marker in (BASELINE, EXTENDED)

    @property
    def mcu_size(self) -> tuple[int, int]:
        """The height and width in pixels of an MCU of an interleaved scan."""
        if len(self.components) == 1:
            return 8, 8
        return 8 * max(c.down for c in self.components), 8 * max(c.across for c in self.components)


def read_header(file: Encoded) -> JpegHeader:
    frame, orientation, restart_interval = None, None, 0
    tables, color_hints = [], []
    segment = _header_segment(file, 2)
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
        segment = _header_segment(file, end)
    if frame is None:
        raise file.corrupt("it has no frame header")
    frame_fields = _read_frame(file, frame)
    return JpegHeader(*frame_fields, frame, tables, color_hints, segment, restart_interval, orientation or 1)


def next_segment(file: Encoded, offset: int) -> Segment | None:
    """The first segment from `offset` on, past any fill or stray bytes. `None` if the file ends before it does."""
    start = offset
    while start + 2 <= file.size:
        ahead = file.at(start, min(64, file.size - start))
        if ahead[0] != 0xFF or ahead[1] == 0xFF or ahead[1] in _WITHOUT_LENGTH:
            start += max(ahead.find(0xFF, 1), 0) or len(ahead)
            continue
        if ahead[1] == EOI:
            return Segment(EOI, start, start + 2)
        segment = Segment(ahead[1], start, start + 2 + int.from_bytes(ahead[2:4]))
        if start == offset and segment.marker in _KNOWN:
            return segment if max(segment.end, start + 4) <= file.size else None
        if start + 4 <= segment.end <= file.size and _is_plausible(file, segment, ahead[4:].ljust(6)):
            return segment
        start += 2
    return None


def _is_plausible(file: Encoded, segment: Segment, payload: bytes) -> bool:
    """Stray bytes can look like a marker. A real segment has a valid payload, or is followed by another marker."""
    marker, length = segment.marker, segment.end - segment.start - 4
    if marker == SOS:
        return length == 4 + 2 * payload[0]
    if marker in _FRAMES:
        return length == 6 + 3 * payload[5]
    if marker in (DHT, DQT, DAC, DRI):
        return length == 2 if marker == DRI else length < 2200 and not payload[0] & ~0x13
    if marker in _METADATA and payload[:3].isalpha():
        return True
    after = file.at(segment.end, min(2, file.size - segment.end))
    return len(after) == 2 and after[0] == 0xFF and after[1] in _KNOWN


def _header_segment(file: Encoded, offset: int) -> Segment:
    while (segment := next_segment(file, offset)) and segment.marker == EOI and segment.start > offset:
        offset = segment.end - 1  # An end marker among stray bytes does not end the file.
    if segment is None:
        raise file.cut_off()
    if segment.end < segment.start + 4:
        raise file.corrupt(f"its header breaks off at byte {offset}")
    return segment


def _read_frame(file: Encoded, frame: Segment) -> tuple[int, int, int, tuple[Component, ...]]:
    payload = file.at(frame.start + 4, frame.end - frame.start - 4)
    if len(payload) < 9 or len(payload) != 6 + 3 * payload[5]:
        raise file.corrupt("its frame header has the wrong length")
    precision, height, width = struct.unpack_from(">BHH", payload)
    components = tuple([Component(id, both >> 4, both & 15) for id, both in struct.iter_unpack("BBx", payload[6:])])
    if not all(1 <= c.across <= 4 and 1 <= c.down <= 4 for c in components):
        raise file.corrupt("its sampling factors are not between 1 and 4")
    return precision, height, width, components


def head_parts(
    data: bytes, header: JpegHeader, tables: list[Segment], size: tuple[int, ...]
) -> list[bytes | memoryview]:
    """The file up to its first scan, with the image size set to `size`, and without what a strict decoder rejects."""
    view, frame = memoryview(data), header.frame
    parts: list[bytes | memoryview] = [view[:2]]
    for marker, start, end in header.color_hints + tables:
        parts.append(_JFIF if marker == APP0 and data.startswith(b"JFIF\0", start + 4) else view[start:end])
    return [*parts, view[frame.start : frame.start + 5], struct.pack(">HH", *size), view[frame.start + 9 : frame.end]]


def huffman_tables(data: bytes, segments: list[Segment]) -> dict[int, bytes]:
    """Each table's 16 counts and its symbols, keyed by its class-and-number byte. Empty if a segment is malformed."""
    tables = {}
    for marker, start, end in segments:
        at = start + 4
        while marker == DHT and at < end:
            after = at + 17 + sum(data[at + 1 : at + 17])
            if after > min(end, len(data), at + 17 + 256) or data[at] & ~0x13:
                return {}
            tables[data[at]], at = data[at + 1 : after], after
    return tables
