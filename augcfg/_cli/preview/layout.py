"""Arranges captioned pictures on a sheet."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from augcfg._cli.preview.overlays import printable

CELL = 256
"""The longest side of a picture."""

_MARGIN, _GAP, _HEADER, _CAPTION, _NARROWEST = 24, 14, 62, 24, 150
_PAPER, _CELL_PAPER, _BRIGHT, _DIM, _ACCENT = "#15181e", "#222730", "#eef1f6", "#98a2b3", "#ffd166"


class Tile(NamedTuple):
    picture: Image.Image
    caption: str
    detail: str
    original: bool


def lay_out(rows: Sequence[Sequence[Tile]], title: str, subtitle: str) -> Image.Image:
    width = max(_NARROWEST, *(tile.picture.width for row in rows for tile in row))
    heights = [max(tile.picture.height for tile in row) for row in rows]
    across = max(map(len, rows)) * (width + _GAP) - _GAP
    down = _HEADER + sum(heights) + len(rows) * (_CAPTION + _GAP) - _GAP
    sheet = Image.new("RGB", (across + 2 * _MARGIN, down + 2 * _MARGIN - 6), _PAPER)
    draw, small = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    draw.text((_MARGIN, _MARGIN - 4), printable(title), _BRIGHT, ImageFont.load_default(22))
    draw.text((_MARGIN, _MARGIN + 27), printable(subtitle), _DIM, small)
    top = _MARGIN + _HEADER
    for row, height in zip(rows, heights, strict=True):
        for column, (picture, caption, detail, original) in enumerate(row):
            left, baseline = _MARGIN + column * (width + _GAP), top + height + 17
            draw.rectangle((left, top, left + width - 1, top + height - 1), _CELL_PAPER)
            sheet.paste(picture, (left + (width - picture.width) // 2, top + (height - picture.height) // 2))
            draw.text((left, baseline), caption, _ACCENT if original else _BRIGHT, small, anchor="ls")
            draw.text((left + width, baseline), detail, _DIM, small, anchor="rs")
        top += height + _CAPTION + _GAP
    return sheet
