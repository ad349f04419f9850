"""Which decoder opens a file."""

import io

from augcfg._sources.base import Kind, Source, SourceOptions
from augcfg._sources.encoded import Decoding, Encoded


def open_file(file: Encoded, kind: Kind, options: SourceOptions) -> Source:
    if file.head.startswith(b"\xff\xd8\xff"):
        from augcfg._sources.jpeg import JpegSource

        source = JpegSource(file, kind, options)
        source.decoder = "JPEG by simplejpeg"
        return source
    from PIL import Image

    from augcfg._sources.pillow import PillowImage

    with Decoding(file.label):
        return PillowImage(Image.open(io.BytesIO(file.whole())), kind, options, file.label)
