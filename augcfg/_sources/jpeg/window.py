"""A window of a baseline JPEG as a small JPEG of its own, which decodes to the very same pixels."""

from array import array
from dataclasses import dataclass

import numpy as np

from augcfg._ir.geometry import Box
from augcfg._ir.pixels import address_of
from augcfg._sources.base import Read
from augcfg._sources.jpeg.markers import DHT, END, PROGRESSIVE, JpegHeader, huffman_tables

_WORTHWHILE_SHARE = 0.75
"""Of the units down to the window's last row. For a larger window, cutting costs about what it saves."""
_LEAST_EXTENT = 32
"""Decoders upsample the chroma of tiny pictures differently."""
_DC_SIZES = range(12)


@dataclass(slots=True)
class Window:
    pixels: Box[int]
    """Where it lies in the picture."""
    scan: list[bytes | memoryview]
    """Huffman tables, the scan's header and data, and the end marker."""


def find_window(header: JpegHeader, request: Read) -> Box[int] | str:
    """The units that hold the request and the chroma around it, or why they are not to be cut out."""
    if not header.single_scan:
        return "the file is progressive" if header.frame.marker == PROGRESSIVE else "the file is not one Huffman scan"
    if header.restart_interval:
        return "the file has restart markers"
    if DHT not in [segment.marker for segment in header.tables]:
        return "the file has no Huffman tables of its own"
    low, high = [], []
    axes = zip(request.box.low, request.box.high, header.unit_size, (header.height, header.width), strict=True)
    for first, end, unit, extent in axes:
        first, end = (first - 2) * request.reduction, (end + 2) * request.reduction
        low.append(max(min(first, extent - _LEAST_EXTENT), 0) // unit)
        high.append(-(-min(max(end, low[-1] * unit + _LEAST_EXTENT), extent) // unit))
    units = Box(tuple(low), tuple(high))
    across = -(-header.width // header.unit_size[1])
    pays = units.size[0] * units.size[1] <= _WORTHWHILE_SHARE * across * high[0]
    return units if pays else "the region is most of them"


def pixels_under(header: JpegHeader, units: Box[int]) -> Box[int]:
    size, unit = (header.height, header.width), header.unit_size
    return Box(*[tuple(map(min, (edge[0] * unit[0], edge[1] * unit[1]), size)) for edge in (units.low, units.high)])


def cut_window(data: bytes, header: JpegHeader, units: Box[int]) -> Window | None:
    """`None` if the file is not as it should be, which is then for a whole decoder to judge."""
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
    (unit_height, unit_width), given = header.unit_size, np.frombuffer(data, np.uint8, offset=header.scan.end)
    out = np.empty(len(given) * 9 // 8 + 32 * (units.high[0] - units.low[0]) + 64, np.uint8)
    buffers = address_of(given), len(given), address_of(out), len(out)
    across, down = -(-header.width // unit_width), -(-header.height // unit_height)
    request = array("q", (*buffers, across, down, *units.low, *units.high, len(selectors), *components))
    if not request_kernel(f"{__package__}.window_kernel")(request.buffer_info()[0], 1, 0):
        raise MemoryError
    if request[3] < 0:
        return None
    head = b"\xff\xc4", (len(definitions) + 2).to_bytes(2), definitions, scan[:-3], b"\0\x3f\0"
    return Window(pixels_under(header, units), [*head, out.data[: request[3]], END])


def _with_every_size(table: bytes) -> bytes:
    """A DC table with long codes for the sizes that it lacks, in the space that the all-ones code leaves free."""
    missing = bytes([size for size in _DC_SIZES if size not in table[16:]])
    length = len(table[:16].rstrip(b"\0")) + 4
    if not missing or length > 16:
        return table
    return table[: length - 1] + bytes([len(missing)]) + table[length:] + missing
