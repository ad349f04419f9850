"""The JP2 container: where the codestream is, and what its components mean."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from augcfg._ir.numbers import Array
from augcfg._sources.encoded import Encoded
from augcfg._sources.images.stills import Alpha

CMYK, SYCC = 12, 18
_CONVERTIBLE = (0, CMYK, 15, 16, 17, SYCC, 20, 21)
_MAX_HEADER_BOX = 1 << 20
_ALPHAS: dict[int, Alpha] = {1: "straight", 2: "premultiplied"}


@dataclass(slots=True)
class Container:
    """What the JP2 boxes say. A raw codestream gets one with only `start` and `end`."""

    start: int
    """The codestream's first byte."""
    end: int
    size: tuple[int, int] | None = None
    """`None` for a raw codestream."""
    color_space: int | None = None
    palette: list[Array] = field(default_factory=list)
    """A look-up table for each column of the palette."""
    palette_depths: list[int] = field(default_factory=list)
    """Coded as in the codestream: the bits less one, plus 128 if signed."""
    mapping: list[tuple[int, int | None]] = field(default_factory=list)
    """For each channel its component and its column of the palette, if any."""
    order: list[int] = field(default_factory=list)
    """The channels' indices in output order: the colours, then alpha."""
    alpha: Alpha = None


def read_container(file: Encoded) -> Container:
    if file.head.startswith(b"\xff\x4f"):
        return Container(0, file.size)
    container = Container(0, 0)
    for name, start, end in boxes(file, 0, file.size):
        if name == b"jp2h":
            for inner, first, last in boxes(file, start, end):
                _read_header_box(file, container, inner, file.at(first, min(last - first, _MAX_HEADER_BOX)))
        elif name == b"jp2c":
            container.start, container.end = start, end
            return container
    raise file.cut_off()


def boxes(file: Encoded, offset: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, and the start and end of the contents, of each box. MP4 files are made of the same boxes."""
    while offset + 8 <= end:
        length, name = struct.unpack(">I4s", file.at(offset, 8))
        start = offset + 8
        if length == 1:
            length, start = int.from_bytes(file.at(start, 8)), start + 8
        offset = offset + length if length else end
        if offset > file.size:
            raise file.cut_off()
        if not start <= offset <= end:
            raise file.corrupt(f"its {name!r} box has an impossible length")
        yield name, start, offset


def _read_header_box(file: Encoded, container: Container, name: bytes, body: bytes) -> None:
    if name == b"ihdr":
        container.size = struct.unpack_from(">II", body)
    elif name == b"colr" and body.startswith(b"\1") and container.color_space is None:
        (container.color_space,) = struct.unpack_from(">I", body, 3)
        if container.color_space not in _CONVERTIBLE:
            raise file.error(f"is in JPEG 2000 colour space {container.color_space}; save it as grey, sRGB or sYCC")
    elif name == b"pclr":
        entries, columns = struct.unpack_from(">HB", body)
        container.palette_depths = list(body[3 : 3 + columns])
        if any(depth & 127 >= 16 for depth in container.palette_depths):
            raise file.error("has a palette of over 16 bits a sample; save it with no more than 16")
        row = np.dtype([("", f">u{(depth & 127) // 8 + 1}") for depth in container.palette_depths])
        table = np.frombuffer(body, row, entries, 3 + columns)
        container.palette = [table[column] for column in row.names or ()]
    elif name == b"cmap":
        entries = struct.iter_unpack(">HBB", body)
        container.mapping = [(component, column if mapped else None) for component, mapped, column in entries]
    elif name == b"cdef":
        roles = sorted(struct.iter_unpack(">HHH", body[2:]), key=lambda role: (role[1], role[2], role[0]))
        container.order = list(dict.fromkeys(channel for channel, _, _ in roles))
        container.alpha = next((_ALPHAS[role] for _, role, _ in roles if role in _ALPHAS), None)
