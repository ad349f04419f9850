"""Pillow images, and the files that Pillow decodes."""

import io
import re
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

import numpy as np
from PIL import Image, ImageFile, ImageMode, ImagePalette

from augcfg._errors import InputError
from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array
from augcfg._sources.base import Kind, Read, SourceOptions
from augcfg._sources.encoded import Decoding, Encoded
from augcfg._sources.formats import TGA_HEADER
from augcfg._sources.images import exif
from augcfg._sources.images.numpy_decoders import has_bit_fields
from augcfg._sources.images.png_chunks import GRAY, PALETTE, PngStill
from augcfg._sources.images.stills import Declined, FileStill, Still, crop
from augcfg._sources.jpeg.base import JpegStill
from augcfg._sources.jpeg.repair import Jpeg
from augcfg._sources.jpeg2000.source import WholeTileSource

# Only these plugins are ever given a file: some others run programs.
_PLUGINS = ("JPEG", "PNG", "JPEG2000", "TIFF", "WEBP", "PPM", "BMP", "GIF", "AVIF", "QOI", "TGA")
_WITH_ALPHA = {"1": "LA", "L": "LA", "P": "RGBA", "RGB": "RGBA"}
_CONVERSIONS = {"1": "L", "La": "LA", "PA": "RGBA", "RGBa": "RGBA"} | dict.fromkeys(
    ("P", "RGBX", "CMYK", "YCbCr", "HSV", "LAB"), "RGB"
)
_GRAY_MODE_BITS = {"1": 1, "L": 8}
_BITS_PER_SAMPLE, _PHOTOMETRIC, _EXTRA_SAMPLES, _SAMPLE_FORMAT = 258, 262, 338, 339
_loading: dict[int, threading.Lock] = {}


class _PillowStill(Still):
    """A picture that Pillow holds, converted from its mode to grey or RGB, with or without alpha."""

    def _declare_image(self, image: Image.Image, orientation: int) -> None:
        self._mode = _output_mode(image, self.is_mask)
        described = ImageMode.getmode(self._mode)
        dtype = np.dtype(described.typestr).newbyteorder("=")
        self._declare((image.height, image.width), len(described.bands), dtype, orientation=orientation)


class PillowImage(_PillowStill):
    """The caller's Pillow image. Its EXIF orientation is ignored, so that it behaves like an array of its pixels."""

    description = "Pillow image"
    _decodes_regions = True

    def __init__(self, image: Image.Image, kind: Kind, options: SourceOptions, name: str) -> None:
        filename = getattr(image, "filename", "")
        super().__init__(kind, options, f"{name} (a Pillow image{f' of {filename!r}' if filename else ''})")
        if getattr(image, "tile", None):
            options.check_decoded_size((image.height, image.width), self.label)
        self.image = image
        with Decoding(self.label, "is closed, cut off or corrupt"):
            _load(image)
            self._declare_image(image, 1)

    def _decode(self, request: Read) -> Array:
        return _pixels(self.image, request.box, self._mode)


class PillowFile(FileStill, _PillowStill):
    def _read_header(self) -> None:
        with self.file.open() as stream:
            image = self._open(stream)
            self._declare_image(image, self._inspect(image))
            if _has_more_frames(image):
                self._warn_of_animation()

    def _open(self, stream: IO[bytes]) -> ImageFile.ImageFile:
        return _open(stream)

    def _inspect(self, image: ImageFile.ImageFile) -> int:
        """Returns the EXIF orientation that Pillow will not undo itself. May decline the file."""
        return exif.orientation(image.info.get("exif", b""))

    def _decode(self, request: Read) -> Array:
        return _pixels(_open_to_decode(self.file, self.file.whole(), self._open), request.box, self._mode)


class PillowBmp(PillowFile):
    """Hides a palette of plain greys. Pillow would drop it, and then read 1 or 8 bits a pixel whatever the depth."""

    def _open(self, stream: IO[bytes]) -> ImageFile.ImageFile:
        try:
            image = _open(stream)
        except OSError as error:
            if has_bit_fields(self.file):
                raise Declined(f"does not take its bit fields ({error})") from error
            raise
        is_os2 = self.file.head[14] == 12
        bits = self.file.head[24 if is_os2 else 28]
        if bits == 16 and self.file.head[14] >= 56 and has_bit_fields(self.file) and any(self.file.at(66, 4)):
            raise Declined("would drop its alpha")
        if bits != _GRAY_MODE_BITS.get(image.mode, bits):
            greys = b"\0\xff" if image.mode == "1" else bytes(range(256))
            tinted = bytearray(self.file.whole())
            tinted[14 + self.file.head[14]] ^= 1  # The palette's first byte, after both headers.
            image = _open_to_decode(self.file, bytes(tinted))
            image.palette = ImagePalette.raw("RGB", bytes([v for v in greys for _ in "RGB"]))
        return image


class PillowTiff(PillowFile):
    def _inspect(self, image: ImageFile.ImageFile) -> int:
        tags = image.tag_v2  # type: ignore[attr-defined]
        bits, is_signed = tags.get(_BITS_PER_SAMPLE, (1,)), 2 in tags.get(_SAMPLE_FORMAT, ())
        is_float = 3 in tags.get(_SAMPLE_FORMAT, ())  # Pillow takes unsigned 32-bit integers for signed ones.
        deep_gray = (bits == (16,) or (bits == (32,) and is_float)) and tags.get(_PHOTOMETRIC) == 1
        as_stored = set(bits) == {8} or bits == (1,) or deep_gray or image.mode == "P"
        if is_signed or not as_stored or len(bits) > len(image.getbands()) or 1 in tags.get(_EXTRA_SAMPLES, ()):
            raise Declined(f"would not keep its {len(bits)} channels of {bits[0]} bits as they are")
        if tags.get(_PHOTOMETRIC) == 6 and image.tile[0][0] == "raw" and image.mode == "RGB":
            raise Declined("misreads uncompressed YCbCr in this version (pip install --upgrade pillow)")
        if tags.get(exif.ORIENTATION_TAG, 1) != 1 and not self.options.exif_orientation:
            raise Declined("always turns a TIFF upright")
        return 1


class PillowJpeg(JpegStill):
    def _read_header(self) -> None:
        super()._read_header()
        self._require_ordinary()

    def _decode_jpeg(self, jpeg: Jpeg, request: Read) -> Array:
        image = _open_to_decode(self.file, jpeg.data)
        image.draft(None, (image.width // request.reduction, image.height // request.reduction))
        return _pixels(image, request.box, _output_mode(image, self.is_mask))


class PillowPng(PngStill):
    def __init__(self, file: Encoded, kind: Kind, options: SourceOptions) -> None:
        super().__init__(file, kind, options)
        alpha_is_wanted = self.stored_channels == 2 and self.options.color == "unchanged"
        if self.bits == 16 and self.color_type != GRAY:
            raise Declined("would reduce its 16 bits to 8")
        if self.bits != 8 and self.color_type != PALETTE and alpha_is_wanted:
            raise Declined("would lose its transparency")

    def _decode(self, request: Read) -> Array:
        data = self._complete_data()
        _open(io.BytesIO(data)).verify()  # Decoding alone skips the checksums.
        image = _open_to_decode(self.file, data)
        return self._stored_values(_pixels(image, request.box, _output_mode(image, self.is_mask)))


class PillowTiles(WholeTileSource):
    def _read_header(self) -> None:
        super()._read_header()
        components = self.codestream.components
        if len(components) > 4 or (len(components) > 1 and components[0].bits > 8):
            raise Declined(f"would not keep its {len(components)} channels of {components[0].bits} bits")

    def _decode_whole(self, codestream: bytearray) -> Array:
        pixels: Array = np.asarray(_open(io.BytesIO(codestream)))
        # Pillow shifts values to the high bits of their type, and offsets signed ones.
        component = self.codestream.components[0]
        pixels = pixels >> (8 * pixels.itemsize - component.bits)
        return pixels.astype(np.int32) - 2 ** (component.bits - 1) if component.signed else pixels


def palette_of(stream: IO[bytes]) -> list[int] | None:
    """The red, green and blue of each index, from a palette picture's header."""
    try:
        image = _open(stream)
    except (Declined, OSError):
        return None
    if image.mode != "P" or image.palette is None:
        return None
    swatch = Image.new("P", (1, 1))  # The image's own `getpalette` would decode it.
    swatch.putpalette(image.palette.palette, image.palette.rawmode or image.palette.mode)
    return swatch.getpalette()


def _has_more_frames(image: ImageFile.ImageFile) -> bool:
    """Only the first frame has to be sound, so one that cannot be found does not count."""
    with suppress(OSError, EOFError, ValueError, IndexError, struct.error, Image.DecompressionBombError):
        return image.format != "TIFF" and getattr(image, "is_animated", False)
    return False


def _load(image: Image.Image) -> None:
    """One image may be in a batch twice, and loading it is not safe on two threads."""
    try:
        with _loading.setdefault(id(image), threading.Lock()):
            image.load()
    finally:
        _loading.pop(id(image), None)


def _open(stream: IO[bytes]) -> ImageFile.ImageFile:
    """Like `Image.open`, but without its size limit, which `input.max_pixels` replaces."""
    Image.init()
    head = stream.read(18)
    stream.seek(0)
    for name in _PLUGINS:
        factory, accepts = Image.OPEN.get(name, (None, None))
        if factory and (accepts(head) is True if accepts else re.match(TGA_HEADER, head, re.DOTALL)):
            try:
                return factory(stream, "")
            except SyntaxError as error:
                raise Declined(f"cannot parse its header, which may be cut off or corrupt ({error})") from error
    raise Declined("was built without this format")


class _StrictStream(io.BytesIO):
    """Raises `on_end`, if that is set, on a read past the end."""

    on_end: InputError | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size and not data and self.on_end:
            raise self.on_end
        return data


def _open_to_decode(
    file: Encoded, data: bytes, opener: Callable[[IO[bytes]], ImageFile.ImageFile] = _open
) -> ImageFile.ImageFile:
    stream = _StrictStream(data)
    image = opener(stream)
    # Programs often set this for the whole process, and Pillow then paints what is missing black.
    if ImageFile.LOAD_TRUNCATED_IMAGES:
        stream.on_end = file.cut_off()
    return image


def _output_mode(image: Image.Image, is_mask: bool) -> str:
    """The Pillow mode to convert to. A mask keeps its palette indices."""
    if is_mask and image.mode in ("1", "P", "PA"):
        return image.mode
    if image.has_transparency_data and image.mode in _WITH_ALPHA and not is_mask:
        return _WITH_ALPHA[image.mode]
    return _CONVERSIONS.get(image.mode, image.mode)


def _pixels(image: Image.Image, box: Box[int], mode: str) -> Array:
    height, width = box.size
    # `crop` applies Pillow's own limit on size.
    if (width, height) != image.size and height * width <= (Image.MAX_IMAGE_PIXELS or np.inf):
        image, box = image.crop((box.low[1], box.low[0], box.high[1], box.high[0])), Box((0, 0), box.size)
    pixels = crop(np.asarray(image if image.mode == mode else image.convert(mode)), box)
    if mode == "1":
        return pixels.view(np.uint8) != 0  # type: ignore[no-any-return]  # Pillow's true is the byte 255.
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
