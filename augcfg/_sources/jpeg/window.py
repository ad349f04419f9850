"""A window of a baseline JPEG as a small JPEG of its own, which decodes to the very same pixels."""

import math
from array import array
from dataclasses import dataclass

import numpy as np

from augcfg._ir.geometry import Box
from augcfg._ir.pixels import address_of
from augcfg._sources.base import Read
from augcfg._sources.jpeg.markers import DHT, END, PROGRESSIVE, JpegHeader, huffman_tables

_WORTHWHILE_SHARE = 0.75
"""The largest window, as a share of the MCUs down to its last row. Beyond it, cutting costs about what it saves."""
_LEAST_EXTENT = 32
"""A window's least height and width, as decoders upsample the chroma of tiny images differently."""
_DC_SIZES = range(12)


@dataclass(slots=True)
class Window:
    pixels: Box[int]
    """Where it lies in the picture."""
    scan: list[bytes | memoryview]
    """Huffman tables, the scan's header and data, and the end marker."""


def find_window(header: JpegHeader, request: Read) -> Box[int] | str:
    """The box of MCUs that holds the request and the chroma around it, or the reason for not cutting one out."""
    if not header.single_scan:
        return "the file is progressive" if header.frame.marker == PROGRESSIVE else "the file is not one Huffman scan"
    if header.restart_interval:
        return "the file has restart markers"
    if DHT not in [segment.marker for segment in header.tables]:
        return "the file has no Huffman tables of its own"
    low, high = [], []
    axes = zip(request.box.low, request.box.high, header.mcu_size, (header.height, header.width), strict=True)
    for first, end, mcu, extent in axes:
        first, end = (first - 2) * request.reduction, (end + 2) * request.reduction
        low.append(max(min(first, extent - _LEAST_EXTENT), 0) // mcu)
        high.append(math.ceil(min(max(end, low[-1] * mcu + _LEAST_EXTENT), extent) / mcu))
    mcus = Box(tuple(low), tuple(high))
    across = math.ceil(header.width / header.mcu_size[1])
    pays = mcus.size[0] * mcus.size[1] <= _WORTHWHILE_SHARE * across * high[0]
    return mcus if pays else "the region is most of them"


def _pixels_under(header: JpegHeader, mcus: Box[int]) -> Box[int]:
    size, mcu = (header.height, header.width), header.mcu_size
    return Box(*[tuple(map(min, (edge[0] * mcu[0], edge[1] * mcu[1]), size)) for edge in (mcus.low, mcus.high)])


def cut_window(data: bytes, header: JpegHeader, mcus: Box[int]) -> Window | None:
    """`None` if the scan or its tables are irregular. The full decoder then decides whether that is an error."""
    from augcfg._jit.compiling import request_kernel

    tables, scan = huffman_tables(data, header.tables), data[header.scan.start : header.scan.end]
    selectors = list(zip(scan[5:-3:2], scan[6:-3:2], strict=True))
    if [id for id, _ in selectors] != [component.id for component in header.components]:
        return None
    definitions, places = b"", {}
    for name, table in tables.items():
        codes = table if name >> 4 else _with_every_size(table)
        definitions, places[name] = definitions + bytes([name]) + codes, len(definitions) + 1
    components, start = [], address_of(np.frombuffer(definitions, np.uint8))
    for component, (_, chosen) in zip(header.components, selectors, strict=True):
        dc, ac = places.get(chosen >> 4), places.get(0x10 | chosen & 15)
        if dc is None or ac is None:
            return None
        components += [component.across * component.down if len(selectors) > 1 else 1, start + dc, start + ac]
    (mcu_height, mcu_width), given = header.mcu_size, np.frombuffer(data, np.uint8, offset=header.scan.end)
    out = np.empty(len(given) * 9 // 8 + 32 * (mcus.high[0] - mcus.low[0]) + 64, np.uint8)
    buffers = address_of(given), len(given), address_of(out), len(out)
    across, down = math.ceil(header.width / mcu_width), math.ceil(header.height / mcu_height)
    request = array("q", (*buffers, across, down, *mcus.low, *mcus.high, len(selectors), *components))
    if not request_kernel(f"{__package__}.window_kernel")(request.buffer_info()[0], 1, 0):
        raise MemoryError
    if request[3] < 0:
        return None
    head = b"\xff\xc4", (len(definitions) + 2).to_bytes(2), definitions, scan[:-3], b"\0\x3f\0"
    return Window(_pixels_under(header, mcus), [*head, out.data[: request[3]], END])


def _with_every_size(table: bytes) -> bytes:
    """Adds codes for the sizes that a DC table lacks, as a window's re-coded DC differences may need any size.

    The new codes are long, and take the space that the reserved all-ones code leaves free.
    """
    missing = bytes([size for size in _DC_SIZES if size not in table[16:]])
    length = len(table[:16].rstrip(b"\0")) + 4
    if not missing or length > 16:
        return table
    return table[: length - 1] + bytes([len(missing)]) + table[length:] + missing
