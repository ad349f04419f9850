"""Writes HEIC files from x265's output, as the library that reads them cannot."""

import re
import struct
from fractions import Fraction

import av

from tests.sources.files import box


def full_box(name, body, version=0):
    return box(name, bytes([version, 0, 0, 0]) + body)


def heic(pixels, bits=8, turns=0):
    """Of 8-bit RGB, as full-range 4:2:0. `turns` are quarter turns counter-clockwise."""
    height, width = pixels.shape[:2]
    codec = av.CodecContext.create("libx265", "w")
    codec.height, codec.width, codec.time_base = height, width, Fraction(1, 25)
    codec.pix_fmt, codec.color_range = "yuv420p" if bits == 8 else f"yuv420p{bits}le", 2
    codec.options = {"x265-params": "qp=4:info=0:log-level=none:pools=none:frame-threads=1"}
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=codec.pix_fmt, dst_color_range="JPEG")
    stream = b"".join(map(bytes, codec.encode(frame) + codec.encode(None)))
    units = re.split(b"\0?\0\0\1", stream)[1:]
    sets, data = units[:3], b"".join(struct.pack(">I", len(unit)) + unit for unit in units[3:])
    settings = struct.pack(">BB10xBHBBBBHBB", 1, 1, 30, 0xF000, 0xFC, 0xFD, 0xF0 + bits, 0xF0 + bits, 0, 0x0F, 3)
    settings += b"".join(struct.pack(">BHH", 0x80 | unit[0] >> 1, 1, len(unit)) + unit for unit in sets)
    properties = box(b"hvcC", settings) + full_box(b"ispe", struct.pack(">II", width, height))
    properties += box(b"colr", struct.pack(">4sHHHB", b"nclx", 1, 13, 6, 0x80)) + box(b"irot", bytes([turns]))
    start = box(b"ftyp", b"heic\0\0\0\0mif1heic") + box(b"mdat", data)
    parts = [
        full_box(b"hdlr", b"\0\0\0\0pict" + bytes(13)),
        full_box(b"pitm", b"\0\1"),
        full_box(b"iloc", struct.pack(">HHHHHII", 0x4400, 1, 1, 0, 1, len(start) - len(data), len(data))),
        full_box(b"iinf", b"\0\1" + full_box(b"infe", b"\0\1\0\0hvc1\0", 2)),
        box(b"iprp", box(b"ipco", properties) + full_box(b"ipma", struct.pack(">IH5B", 1, 1, 4, 0x81, 2, 3, 0x84))),
    ]
    return start + full_box(b"meta", b"".join(parts))
