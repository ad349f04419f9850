"""The markers and segments of a JPEG file."""

import struct
from dataclasses import dataclass
from functools import lru_cache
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
_TABLES = frozenset((DHT, DQT, DRI, DAC, APP0, APP14))
_READ = _FRAMES | _TABLES | {SOS, APP1}
_READ_AHEAD = 1024
_LUMA_SAMPLINGS = (1, 1), (2, 1), (2, 2), (1, 2), (4, 1)
_DC_SYMBOLS = frozenset(range(12))
_AC_SYMBOLS = frozenset((0x00, 0xF0, *[run << 4 | size for run in range(16) for size in range(1, 11)]))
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


class Sampling(NamedTuple):
    components: tuple[Component, ...]
    mcu_size: tuple[int, int]
    """The height and width in pixels of an MCU of an interleaved scan."""
    blocks: int
    """How many blocks such an MCU has."""
    is_usual: bool
    """Whether it is one of those that TurboJPEG has a name for, and so decodes."""


@dataclass(slots=True)
class JpegHeader:
    process: int
    """The frame header's marker, such as `BASELINE`."""
    precision: int
    height: int
    width: int
    sampling: Sampling
    frame: bytes
    """The frame header's segment."""
    tables: bytes
    """The `DQT`, `DHT`, `DAC` and `DRI` segments, and the JFIF and Adobe ones that say how the components are coded."""
    scan: bytes
    """The first scan's header."""
    data_start: int
    """The offset of that scan's entropy-coded data."""
    single_scan: bool
    """Whether one Huffman-coded scan holds the whole picture, from the top down."""
    has_codes: bool
    """Whether it has Huffman tables, which Motion JPEG frames leave out."""
    restart_interval: int
    """In MCUs; 0 for none."""
    orientation: int

    def resized(self, height: int, width: int) -> bytes:
        """The file up to its first scan's header, with this size, and without what a strict decoder rejects."""
        return b"\xff\xd8%b%b%b%b" % (self.tables, self.frame[:5], struct.pack(">HH", height, width), self.frame[9:])


def read_header(file: Encoded) -> JpegHeader:
    """Every sample pays for this, so a regular segment within the bytes at hand takes no function call."""
    frame, orientation, restart_interval, has_codes, marker, end = b"", None, 0, False, 0, 2
    tables: list[bytes] = []
    ahead, base, limit = file.head, 0, len(file.head)
    while marker != SOS:
        at = end - base
        marker = ahead[at + 1] if at + 4 <= limit and ahead[at] == 0xFF else 0
        if marker in _KNOWN and at + 4 <= (after := at + 2 + (ahead[at + 2] << 8 | ahead[at + 3])) <= limit:
            segment, end = ahead[at:after], base + after
        else:
            marker, start, end = _header_segment(file, end)
            segment = file.at(start, end - start) if marker in _READ else b""
            base, limit = end, min(_READ_AHEAD, file.size - end)
            ahead = file.at(base, limit)
        if marker in _TABLES:
            tables += (_JFIF if marker == APP0 and segment[4:9] == b"JFIF\0" else segment,)
            has_codes |= marker == DHT
            if marker == DRI:
                restart_interval = int.from_bytes(segment[4:6])
        elif marker in _FRAMES:
            if frame:
                raise file.corrupt("it has two frame headers")
            frame = segment
        elif marker == APP1 and orientation is None and segment[4:10] == b"Exif\0\0":
            orientation = exif.orientation(segment[4:])
    if not frame:
        raise file.corrupt("it has no frame header")
    if not frame[12:] or len(frame) != 10 + 3 * frame[9]:
        raise file.corrupt("its frame header has the wrong length")
    if (sampling := _sampling(frame[10:])) is None:
        raise file.corrupt("its sampling factors are not between 1 and 4")
    process, precision, height, width = struct.unpack_from(">xBxxBHH", frame)
    single_scan = len(segment) == 8 + 2 * frame[9] and process in (BASELINE, EXTENDED)
    scan = segment, end, single_scan, has_codes, restart_interval
    return JpegHeader(process, precision, height, width, sampling, frame, b"".join(tables), *scan, orientation or 1)


@lru_cache(maxsize=64)
def _sampling(fields: bytes) -> Sampling | None:
    """From the components' fields of a frame header. `None` if they are not valid."""
    components = tuple([Component(id, both >> 4, both & 15) for id, both in struct.iter_unpack("BBx", fields)])
    luma, *others = factors = [(component.across, component.down) for component in components]
    if not all(1 <= factor <= 4 for pair in factors for factor in pair):
        return None
    if not others:
        return Sampling(components, (8, 8), 1, True)
    mcu_size = 8 * max(down for _, down in factors), 8 * max(across for across, _ in factors)
    is_usual = luma in _LUMA_SAMPLINGS and others == [(1, 1), (1, 1), luma][: len(others)]
    return Sampling(components, mcu_size, sum(across * down for across, down in factors), is_usual)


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


def huffman_tables(segments: bytes) -> dict[int, bytes]:
    """Each table's 16 counts and its symbols, keyed by its class-and-number byte. Empty if a segment is malformed."""
    tables, end = {}, 0
    while end + 4 <= len(segments):
        marker, at, end = segments[end + 1], end + 4, end + 2 + int.from_bytes(segments[end + 2 : end + 4])
        while marker == DHT and at < end:
            after = at + 17 + sum(segments[at + 1 : at + 17])
            if after > min(end, len(segments), at + 17 + 256) or segments[at] & ~0x13:
                return {}
            tables[segments[at]], at = segments[at + 1 : after], after
    return tables


@lru_cache(maxsize=64)
def has_sound_codes(segments: bytes) -> bool:
    """Whether each Huffman table has only symbols of an 8-bit sequential scan, and none twice. Damage seldom does."""
    return all(
        len((_AC_SYMBOLS if name >> 4 else _DC_SYMBOLS).intersection(table[16:])) == len(table) - 16
        for name, table in huffman_tables(segments).items()
    )
