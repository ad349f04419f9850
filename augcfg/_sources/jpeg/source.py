"""JPEG through simplejpeg, with DCT scaling. It decodes only the window needed, or else the rows down to its end."""

import itertools
import math
import re

import numpy as np
import simplejpeg

from augcfg._ir.numbers import Array
from augcfg._sources.base import Read
from augcfg._sources.images import colors
from augcfg._sources.images.stills import Declined, crop
from augcfg._sources.jpeg.base import LEAST_SCALED, JpegStill
from augcfg._sources.jpeg.markers import DHT, END, JpegHeader, head_parts
from augcfg._sources.jpeg.repair import Jpeg
from augcfg._sources.jpeg.window import Window, cut_window, find_window

_COLOR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_LUMA_SAMPLINGS = ((1, 1), (2, 1), (2, 2), (1, 2), (4, 1))
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
# Cameras leave a few bytes after the last block. Many more may mean that the decoder lost its place.
_HARMLESS_LEFT_OVER = 16
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")


class JpegSource(JpegStill):
    def _read_header(self) -> None:
        super()._read_header()
        self._require_ordinary()
        luma, *others = [(component.across, component.down) for component in self.header.components]
        if others and (luma not in _LUMA_SAMPLINGS or others != [(1, 1), (1, 1), luma][: len(others)]):
            raise Declined(f"does not take the sampling factors {[luma, *others]}")
        # With several scans, the decoder holds every coefficient until the last scan, whatever the reduction.
        # With one, `_decode_stream` checks the size again, once it is known how much around the box is decoded.
        self._decodes_regions = self.header.single_scan

    def describe(self, request: Read) -> str:
        data = self.file.whole()
        if data.find(END, self.header.scan.end) < 0:
            return f"{self.description}: the file has no end marker, so all its picture data is checked first"
        window = _window(data, self.header, request)
        if isinstance(window, Window):
            height, width = window.pixels.size
            return f"{self.description}: only a window of {height}×{width} pixels is decoded"
        if request.box.size == self.reduced_size(request.reduction):
            return self.description
        return f"{self.description}: rows 0:{self._height_needed(request)} are decoded at full width, as {window}"

    def _height_needed(self, request: Read) -> int:
        if not self.header.single_scan:
            return self.header.height
        # Chroma is interpolated, so the last row needed must not be the last one decoded.
        rows: int = (request.box.high[0] + 2) * request.reduction
        return min(self.header.height, max(rows, LEAST_SCALED))

    def _decode_jpeg(self, jpeg: Jpeg, request: Read) -> Array:
        window = _window(jpeg.data, jpeg.header, request)
        if isinstance(window, Window):
            pixels = self._decode_window(jpeg, window, request)
        else:
            pixels = self._decode_top(jpeg, request)
        return colors.cmyk_to_rgb(pixels, 255) if pixels.shape[-1] == 4 else pixels

    def _decode_window(self, jpeg: Jpeg, window: Window, request: Read) -> Array:
        (height, width), box, reduction = window.pixels.size, request.box, request.reduction
        tables = [segment for segment in jpeg.header.tables if segment.marker != DHT]
        stream = b"".join([*head_parts(jpeg.data, jpeg.header, tables, (height, width)), *window.scan])
        pixels = self._decode_stream(stream, height, width, reduction)
        top, left = (edge // reduction for edge in window.pixels.low)
        return pixels[box.low[0] - top : box.high[0] - top, box.low[1] - left : box.high[1] - left]

    def _decode_top(self, jpeg: Jpeg, request: Read) -> Array:
        """Decodes the rows down to the box's last at full width, by lowering the height in the header."""
        data, header, height, is_whole = jpeg.data, jpeg.header, self._height_needed(request), jpeg.rows is None
        if header.single_scan and header.restart_interval and is_whole:
            data = self._intervals_down_to(data, header, height)
        parts = head_parts(data, header, header.tables, (height, header.width))
        view, scan = memoryview(data), header.scan
        if header.single_scan:  # Some phones write zeros for the range of coefficients.
            parts += view[scan.start : scan.end - 3], b"\0\x3f\0", view[scan.end :]
        else:
            parts.append(view[scan.start :])
        pixels = self._decode_stream(b"".join(parts), height, header.width, request.reduction, strict=is_whole)
        return crop(pixels, request.box)

    def _intervals_down_to(self, data: bytes, header: JpegHeader, height: int) -> bytes:
        """Ends the file at the first restart marker past `height` rows, so that unread data precedes the end marker."""
        mcu_height, mcu_width = header.mcu_size
        mcus = math.ceil(height / mcu_height) * math.ceil(header.width / mcu_width)
        intervals = math.ceil(mcus / header.restart_interval)
        markers = list(itertools.islice(_RESTART.finditer(data, header.scan.end), intervals))
        if len(markers) < intervals - 1:
            raise self.file.error("is cut off or corrupt: it lacks some of its restart markers")
        return data[: markers[-1].start()] + END if len(markers) == intervals else data

    def _decode_stream(self, stream: bytes, height: int, width: int, reduction: int, strict: bool = True) -> Array:
        """Even `strict` allows data after the last row. `height` and `width` are those in the stream's header."""
        channels = len(self.header.components)
        rows, columns = math.ceil(height / reduction), math.ceil(width / reduction)
        self.options.check_decoded_size((rows, columns), self.label)
        pixels, space = np.empty((rows, columns, channels), np.uint8), _COLOR_SPACES[channels]
        try:
            simplejpeg.decode_jpeg(stream, space, min_height=rows, min_width=columns, buffer=pixels, strict=strict)
        except ValueError as error:
            # libjpeg reports only its first warning, so one about the end marker means that every row decoded well.
            left_over = _LEFT_OVER.search(str(error))
            if left_over is None or (height == self.header.height and not _is_padding(stream, int(left_over[1]))):
                raise
        return pixels


def _window(data: bytes, header: JpegHeader, request: Read) -> Window | str:
    """The window cut out for the request, or the reason why there is none."""
    mcus = find_window(header, request)
    return mcus if isinstance(mcus, str) else cut_window(data, header, mcus) or "the scan or its tables are irregular"


def _is_padding(stream: bytes, count: int) -> bool:
    return count <= _HARMLESS_LEFT_OVER or bytes(count) + END in stream
