"""JPEG through simplejpeg: scaled in the DCT, and decoded no further down than the last row needed."""

import re

import numpy as np
import simplejpeg

from augcfg._core.numbers import Array
from augcfg._sources import colors
from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Encoded
from augcfg._sources.jpeg_markers import END, read_header
from augcfg._sources.stills import UINT8, Still, crop

# simplejpeg picks its scale from the size wanted, and on a smaller picture two scales can give the same size.
_LEAST_SCALED = 16
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd9")


class JpegSource(Still):
    def __init__(self, file: Encoded, kind: Kind, options: SourceOptions) -> None:
        super().__init__(kind, options, file.label)
        self.file = file
        self.header = header = read_header(file)
        channels = 1 if len(header.components) == 1 else 3
        self._declare((header.height, header.width), channels, UINT8, orientation=header.orientation)
        if not self.is_mask and min(self.size) >= _LEAST_SCALED:
            self.reductions = (1, 2, 4, 8)

    def _height_needed(self, request: Read) -> int:
        if not self.header.single_scan or self.header.restart_interval:
            return self.header.height
        rows: int = (request.box.high[0] + 2) * request.reduction
        return min(self.header.height, max(rows, _LEAST_SCALED))

    def _decode(self, request: Read) -> Array:
        header, reduction = self.header, request.reduction
        data, height = self.file.whole(), self._height_needed(request)
        if not data.endswith(END) and data.find(END, header.scan.end) < 0:
            raise self.file.cut_off()
        stream = bytearray(data)
        stream[header.frame.start + 5 : header.frame.start + 7] = height.to_bytes(2)
        space = {1: "GRAY", 4: "CMYK"}.get(len(header.components), "RGB")
        pixels = np.empty((-(-height // reduction), -(-header.width // reduction), len(header.components)), np.uint8)
        try:
            simplejpeg.decode_jpeg(stream, space, min_height=len(pixels), min_width=pixels.shape[1], buffer=pixels)
        except ValueError as error:
            if height == header.height or not _LEFT_OVER.search(str(error)):
                raise
        pixels = crop(pixels, request.box)
        return colors.cmyk_to_rgb(pixels) if space == "CMYK" else pixels
