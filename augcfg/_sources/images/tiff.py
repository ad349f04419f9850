"""TIFF through tifffile, reading only the tiles or strips that a region touches."""

import itertools
import math
import operator
import re
import struct
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from augcfg._errors import InputError
from augcfg._ir.numbers import Array, DType
from augcfg._sources.base import Read
from augcfg._sources.encoded import Decoding, Encoded
from augcfg._sources.images import colors
from augcfg._sources.images.exif import ORIENTATION_TAG
from augcfg._sources.images.stills import INT16, UINT8, Alpha, Declined, FileStill

_PLAIN = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED)
_PIXEL_TAGS = (258, 259, 262, 266, 274, 277, 284, 317, 320, 338, 339, 347, 530)
"""The tags that say how pixels are coded or what they mean."""
_ALPHAS: dict[object, Alpha] = {(EXTRASAMPLE.ASSOCALPHA,): "premultiplied", (EXTRASAMPLE.UNASSALPHA,): "straight"}
_STACK = re.compile(r'(?s)^ImageJ=.*\nimages=(?!1\b)|"truncated": true')
_PAGES_SEARCHED = 16
"""How far to look for a second image. In a stack or a document it follows the first, or the first's few overviews."""


class TiffSource(FileStill):
    """The first page of a file. As in tifffile, a segment is a tile or a strip."""

    def _read_header(self) -> None:
        with self.file.open() as stream, tifffile.TiffFile(stream) as tiff:
            self.page = page = tiff.pages.first
            self._check_tags(tiff.tiff)
            self._warn_of_pages(tiff.tiff)
            self._check_supported()
            self._check_layout()
            self._decode_segment, self._byte_order = page.decode, tiff.byteorder
            self._palette = _palette(page) if page.photometric == PHOTOMETRIC.PALETTE and not self.is_mask else None
            orientation = page.tags.valueof(ORIENTATION_TAG, 1)
            # tifffile assumes that white is zero where the tag is missing, which few writers mean.
            self._inverted = page.tags.valueof(262) == PHOTOMETRIC.MINISWHITE
        self._stored: DType = np.dtype(page.dtype)
        self._planes, _, height, width, self._samples = map(operator.index, page.shaped)
        self._segment = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
        channels = self._planes * self._samples
        self._is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED and channels == 4 and self._stored.kind == "u"
        dtype, max_value = self._pixel_type()
        channels = 3 if self._is_cmyk or self._palette is not None else channels
        alpha = _ALPHAS.get(tuple(page.extrasamples[-1:]))
        self._declare((height, width), channels, dtype, orientation=orientation, max_value=max_value, alpha=alpha)

    def _tag_count(self, form: tifffile.TiffFormat) -> int:
        return int(*struct.unpack(form.tagnoformat, self.file.at(self.page.offset, form.tagnosize)))

    def _warn_of_pages(self, form: tifffile.TiffFormat) -> None:
        link = self.page.offset + form.tagnosize + self._tag_count(form) * form.tagsize
        is_last = link + form.offsetsize > self.file.size or not any(self.file.at(link, form.offsetsize))
        can_have_more = not is_last and "pages" not in self.options.warn.causes
        if _holds_stack(self.page, self.file) or (can_have_more and self.file.cached(_has_more_pictures)):
            self.options.warn(
                "pages",
                f"{self.label} has further pages of the same size, and only the first is read; pass the array from "
                "tifffile.imread, of one page (key=0) or of all as a volume, a video or bands (input.layout: CHW)",
            )

    def _check_tags(self, form: tifffile.TiffFormat) -> None:
        """Rejects a tag whose values lie past the file's end. tifffile would skip it, and decode by its default."""
        count = self._tag_count(form)
        if count == len(self.page.tags):
            return
        entries = self.file.at(self.page.offset + form.tagnosize, count * form.tagsize)
        for (code,) in struct.iter_unpack(f"{form.byteorder}H{form.tagsize - 2}x", entries):
            if code in _PIXEL_TAGS and code not in self.page.tags:
                raise self.file.error(f"is cut off or corrupt: its {tifffile.TIFF.TAGS[code]} tag cannot be read")

    def _check_supported(self) -> None:
        page = self.page
        if page.imagedepth != 1:  # Not left to Pillow, which would give one of the slices.
            raise self.file.error("is a volume in one TIFF page; pass the array from tifffile.imread as volume")
        jpeg_color = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        if page.photometric not in _PLAIN and not (jpeg_color and page.planarconfig == 1):
            raise Declined(f"does not convert {getattr(page.photometric, 'name', page.photometric)} colour")
        if page.dtype is None or not isinstance(page.bitspersample, int):
            raise Declined("does not take its layout of samples")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.predictor not in tifffile.TIFF.UNPREDICTORS:
            name = getattr(page.compression, "name", page.compression)
            raise Declined(f"has no codec for {name} compression (most come with imagecodecs)")

    def _check_layout(self) -> None:
        """Rejects tags of the wrong type or count, which tifffile does not validate."""
        page = self.page
        extents = *page.shaped, *((page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip,))
        numbers = *extents, *page.dataoffsets[:1], *page.databytecounts[:1]
        if not all(isinstance(number, int | np.integer) for number in numbers) or min(extents) < 1:
            raise self.file.corrupt("its sizes and offsets are not all positive integers")
        if page.photometric == PHOTOMETRIC.PALETTE and not self.is_mask and not _has_palette(page):
            raise self.file.error("is cut off or corrupt: its palette cannot be read")

    def _pixel_type(self) -> tuple[DType, int | None]:
        """The dtype and the `max_value` of the decoded pixels."""
        if self._palette is not None:
            return UINT8, None
        if self._stored.kind == "b":
            return self._bilevel_dtype(), None
        if self._stored.kind == "f":
            return self._stored, None
        max_value = 2 ** (self.page.bitspersample - (self._stored.kind == "i")) - 1
        return INT16 if self._stored == np.int8 and not self.is_mask else self._stored, max_value

    @property
    def _has_plain_rows(self) -> bool:
        """Whether a row can be read by itself. Many writers put a whole uncompressed picture in one strip."""
        page = self.page
        coded = page.compression != 1 or page.predictor != 1 or page.fillorder != 1
        return not (coded or page.is_tiled) and page.bitspersample == 8 * self._stored.itemsize

    def _decoded_size(self, request: Read) -> tuple[int, ...]:
        segment = (request.box.size[0], self.size[1]) if self._has_plain_rows else self._segment
        return max(request.box.size, segment, key=math.prod)

    def _decode(self, request: Read) -> Array:
        (top, left), (bottom, right) = request.box.low, request.box.high
        height, width = self._segment
        down, across = math.ceil(self.size[0] / height), math.ceil(self.size[1] / width)
        self._check_complete(self._planes * down * across)
        pixels = np.empty((bottom - top, right - left, self._planes, self._samples), self._stored)
        rows, columns = range(top // height, math.ceil(bottom / height)), range(left // width, math.ceil(right / width))
        with self.file.open() as stream:
            for plane, row, column in itertools.product(range(self._planes), rows, columns):
                y, x = row * height, column * width
                y0, y1, x0, x1 = max(top, y), min(bottom, y + height), max(left, x), min(right, x + width)
                part = self._read_rows(stream, (plane * down + row) * across + column, y0 - y, y1 - y)
                pixels[y0 - top : y1 - top, x0 - left : x1 - left, plane] = part[:, x0 - x : x1 - x]
        return self._as_shown(pixels.reshape(*request.box.size, -1))

    def _check_complete(self, count: int) -> None:
        offsets, lengths = self.page.dataoffsets, self.page.databytecounts
        if min(len(offsets), len(lengths)) < count:
            raise self.file.error(f"is cut off or corrupt: it lists fewer than the {count} tiles or strips of its size")
        if max(map(operator.add, offsets, lengths)) > self.file.size:
            raise self.file.cut_off()

    def _read_rows(self, stream: BinaryIO, index: int, first: int, end: int) -> Array:
        """Some rows of one tile or strip."""
        offset, length = self.page.dataoffsets[index], self.page.databytecounts[index]
        shape = (end - first, self._segment[1], self._samples)
        if offset == length == 0:  # GDAL leaves out segments that hold no data.
            return np.broadcast_to(np.array(self.page.nodata, self._stored), shape)
        if self._has_plain_rows:
            row_bytes = shape[1] * shape[2] * self._stored.itemsize
            if end * row_bytes > length:
                raise self.file.corrupt(f"strip {index} is shorter than its rows")
            rows = np.empty(shape, self._stored.newbyteorder(self._byte_order))
            self.file.read_into(stream, offset + first * row_bytes, rows.view(np.uint8).data)
            return rows
        stream.seek(offset)
        segment, _, _ = self._decode_segment(
            stream.read(length), index, jpegtables=self.page.jpegtables, jpegheader=self.page.jpegheader
        )
        return np.asarray(segment)[0, first:end]

    def _as_shown(self, pixels: Array) -> Array:
        """Applies the photometric interpretation: a palette, CMYK, or white as zero."""
        if self._palette is not None:
            if pixels.max() >= len(self._palette):
                raise self.file.corrupt("its palette has no colour for some of its indices")
            return self._palette.take(pixels[..., 0], axis=0)
        max_value = 2**self.page.bitspersample - 1
        if self._is_cmyk:
            return colors.cmyk_to_rgb(max_value - pixels, max_value)
        if self._stored.kind == "b":
            pixels = pixels ^ self._inverted
            return pixels if self.is_mask else np.where(pixels, np.uint8(255), np.uint8(0))
        if self._inverted and self._stored.kind == "u":
            pixels[..., 0] = max_value - pixels[..., 0]
        return pixels.astype(self.dtype, copy=False)


def _has_more_pictures(file: Encoded) -> bool:
    """Thumbnails, overviews and transparency masks do not count, nor do pages that cannot be read."""
    with suppress(InputError), Decoding(file.label), file.open() as stream, tifffile.TiffFile(stream) as tiff:
        first, pages = tiff.pages.first, (page.aspage() for page in itertools.islice(tiff.pages, 1, _PAGES_SEARCHED))
        size = first.imagelength, first.imagewidth
        return any((p.imagelength, p.imagewidth) == size and not (p.is_reduced or p.is_mask) for p in pages)
    return False


def _holds_stack(page: tifffile.TiffPage, file: Encoded) -> bool:
    """ImageJ and tifffile may list only a stack's first page, and store the others' pixels straight after it."""
    return bool(_STACK.search(page.description)) and page.compression == 1 and file.size >= 2 * page.nbytes


def _has_palette(page: tifffile.TiffPage) -> bool:
    entries = page.colormap
    return isinstance(entries, np.ndarray) and entries.ndim == 2 and page.sampleformat == 1


def _palette(page: tifffile.TiffPage) -> Array:
    """Entries have 16 bits, though some writers fill only the lower 8."""
    entries = np.asarray(page.colormap).T
    return np.asarray(entries >> 8 if entries.max() > 255 else entries, np.uint8).reshape(-1, 3)
