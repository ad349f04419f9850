"""HEIC through pi-heif, a build of libheif that only decodes."""

import io
from typing import Any

import numpy as np
import pi_heif

from augcfg._ir.numbers import Array
from augcfg._sources.base import Read
from augcfg._sources.images.stills import UINT8, UINT16, Alpha, FileStill, crop


class HeicSource(FileStill):
    """The primary image. libheif rotates and crops it as the container says, so the EXIF orientation is ignored."""

    def _read_header(self) -> None:
        image = self._open()
        bands, _, depth = image.mode.partition(";")
        dtype, max_value = UINT16 if depth else UINT8, 2 ** int(depth or 8) - 1
        alpha: Alpha = "premultiplied" if image.premultiplied_alpha else "straight"
        self._declare((image.size[1], image.size[0]), len(bands), dtype, max_value=max_value, alpha=alpha)

    def _open(self) -> Any:
        return pi_heif.open_heif(io.BytesIO(self.file.whole()), convert_hdr_to_8bit=False, hdr_to_16bit=False)

    def _decode(self, request: Read) -> Array:
        image = self._open()  # It owns the pixels, and an array of them does not keep it alive.
        return crop(np.asarray(image), request.box).copy()
