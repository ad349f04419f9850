"""Draws masks, boxes and keypoints over a picture."""

import zlib
from collections.abc import Sequence
from unicodedata import combining, normalize

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from augcfg._ir.numbers import Array

_COLORS = "#ff3d71", "#00e5ff", "#b26bff", "#ffe600", "#00e676", "#ff9100", "#448aff", "#ff6ec7", "#c6ff00", "#1de9b6"
_RGB = np.array([ImageColor.getrgb(color) for color in _COLORS])
_IGNORED = 255
_OVERSAMPLING = 3


def tint_mask(picture: Image.Image, mask: Array) -> Image.Image:
    """Tints and outlines each label but 0. Label 255, the usual ignore index, is grey."""
    rows = ((np.arange(picture.height) + 0.5) * mask.shape[0] / picture.height).astype(int)
    columns = ((np.arange(picture.width) + 0.5) * mask.shape[1] / picture.width).astype(int)
    shown = mask[np.ix_(rows, columns)]
    if shown.dtype.kind == "f":  # Rounded away from 0, so that a soft mask shows.
        shown = np.nan_to_num(shown.astype(np.float64)).clip(-(2**31), 2**31)
        shown = np.copysign(np.ceil(abs(shown)), shown)
    labels = shown.astype(np.int64)
    around = np.pad(labels, 1, mode="edge")
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    opacity = np.where(np.any([each != labels for each in neighbours], axis=0), 1.0, 0.35) * (labels != 0)
    colors = np.where((labels == _IGNORED)[..., None], 190, _RGB[(labels - 1) % len(_RGB)])
    pixels = np.asarray(picture)
    return Image.fromarray(np.rint(pixels + (colors - pixels) * opacity[..., None]).astype(np.uint8))


def draw_boxes(picture: Image.Image, boxes: Array, captions: Sequence[str]) -> None:
    """`boxes` are `xyxy` in the picture's pixels. A class has one colour on every tile."""
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(11)
    for (left, top, right, bottom), caption in zip(np.rint(boxes).tolist(), captions, strict=True):
        color = _COLORS[zlib.crc32(ascii(caption).encode()) % len(_COLORS)]
        draw.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), outline=color, width=2)
        if text := printable(caption)[:24]:
            width = draw.textlength(text, font) + 6
            left, top = max(0, min(left, picture.width - width)), top - 14 if top >= 14 else top
            draw.rectangle((left, top, left + width, top + 14), color)
            draw.text((left + 3, top + 7), text, "#101216", font, anchor="lm")


def draw_keypoints(picture: Image.Image, points: Array, visible: Array) -> None:
    """`points` are `(N, K, 2)` in the picture's pixels. Colours follow the index, so a swapped pair shows."""
    layer = Image.new("RGBA", (picture.width * _OVERSAMPLING, picture.height * _OVERSAMPLING))
    draw = ImageDraw.Draw(layer)
    for instance, index in np.argwhere(visible):
        centre = (points[instance, index] * _OVERSAMPLING - 0.5).tolist()
        draw.circle(centre, 3.2 * _OVERSAMPLING, _COLORS[index % len(_COLORS)], "#101216", _OVERSAMPLING)
    layer = layer.reduce(_OVERSAMPLING)
    picture.paste(layer, mask=layer)


def printable(text: str) -> str:
    """The text as one line of ASCII, which is all that the built-in font has."""
    plain = "".join(letter for letter in normalize("NFKD", " ".join(text.split())) if not combining(letter))
    return plain.encode("ascii", "replace").decode()
