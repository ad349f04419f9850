"""HEIC through pi-heif, a build of libheif that only decodes."""

import io
from typing import Any

import numpy as np
import pi_heif

from augcfg._ir.numbers import Array
from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Encoded
from augcfg._sources.images.stills import UINT8, UINT16, Alpha, Still, crop


class HeicSource(Still):
    """The primary picture. libheif turns and crops it as the container says, which leaves EXIF nothing to do."""

    def __init__(self, file: Encoded, kind: Kind, options: SourceOptions) -> None:
        super().__init__(kind, options, file.label)
        self.file = file
        image = self._open()
        bands, _, depth = image.mode.partition(";")
        width, height = image.size
        alpha: Alpha = "premultiplied" if image.premultiplied_alpha else "straight"
        self._declare(
            (height, width), len(bands), UINT16 if depth else UINT8, top=2 ** int(depth or 8) - 1, alpha=alpha
        )

    def _open(self) -> Any:
        return pi_heif.open_heif(io.BytesIO(self.file.whole()), convert_hdr_to_8bit=False, hdr_to_16bit=False)

    def _decode(self, request: Read) -> Array:
        image = self._open()  # It owns the pixels, and an array of them does not keep it alive.
        return crop(np.asarray(image), request.box).copy()
