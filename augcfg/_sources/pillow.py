"""Pillow images, and the files that Pillow decodes."""

import numpy as np
from PIL import Image

from augcfg._core.numbers import Array
from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Decoding
from augcfg._sources.exif import ORIENTATION_TAG
from augcfg._sources.stills import Still


class PillowImage(Still):
    decoder = "Pillow image"

    def __init__(self, image: Image.Image, kind: Kind, options: SourceOptions, name: str) -> None:
        super().__init__(kind, options, name)
        self.image = image
        self.mode = image.mode if self.is_mask or image.mode in ("L", "LA", "RGBA", "I;16", "F") else "RGB"
        sample = np.atleast_3d(np.asarray(Image.new(self.mode, (1, 1))))
        with Decoding(name):
            orientation = image.getexif().get(ORIENTATION_TAG, 1)
        self._declare(image.size[::-1], sample.shape[2], sample.dtype, orientation=orientation)

    def _decode(self, request: Read) -> Array:
        part = self.image.crop((*request.box.low[::-1], *request.box.high[::-1]))
        return np.atleast_3d(np.asarray(part.convert(self.mode)))
