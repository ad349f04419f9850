"""A generated test picture with its own mask, boxes and keypoints."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from augcfg._ir.numbers import Array

CLASSES = "background", "house", "ball", "person"

# Everything is placed on a page of this size, and scaled as it is drawn.
_WIDTH, _HEIGHT, _HORIZON = 640, 480, 300
_LARGEST_DRAWN = 1440
_PATCHES = "#d62f2f", "#f08c1a", "#f5d327", "#35a853", "#20b8cd", "#2a56c6", "#b23bc4", "#e8b996"
_INK = "#1c2433"
# COCO's order: the nose, then the left and right eyes, ears, shoulders, elbows, wrists, hips, knees and ankles.
_JOINTS = (
    *((335, 178), (344, 167), (326, 167), (359, 172), (311, 172)),
    *((364, 220), (306, 220), (402, 200), (286, 266), (414, 152), (292, 310)),
    *((353, 304), (317, 304), (368, 356), (310, 358), (376, 410), (298, 410)),
)
_ARMS, _LEGS = ((5, 7), (7, 9), (6, 8), (8, 10), (5, 6)), ((11, 13), (13, 15), (12, 14), (14, 16), (11, 12))


@dataclass(frozen=True, slots=True)
class Chart:
    image: Array
    """`uint8` RGB, with an aspect ratio of 4:3."""
    mask: Array
    """Each pixel's index in `CLASSES`."""
    boxes: Array
    """`xyxy`: one for each class but the background."""
    keypoints: Array
    """The person's 17 joints in COCO's order, as `x, y`."""


def make_chart(height: int = _HEIGHT, time: float = 0.0) -> Chart:
    """Draws the chart. For a clip, the ball bounces once as `time` goes from 0 to 1."""
    size = round(height * _WIDTH / _HEIGHT), height
    pen = _Pen(min(2 * height, _LARGEST_DRAWN) / _HEIGHT)
    _draw_ground(pen)
    _draw_patterns(pen)
    _draw_house(pen)
    _draw_ball(pen, 520 + 50 * time, 370 - 440 * time * (1 - time))
    _draw_person(pen)
    factor, labels = np.array(size) / pen.mask.size, np.asarray(pen.mask)
    corners = [Image.fromarray(labels == label).getbbox() for label in range(1, len(CLASSES))]
    return Chart(
        np.asarray(pen.image.resize(size, Image.Resampling.LANCZOS)),
        np.asarray(pen.mask.resize(size, Image.Resampling.NEAREST)),
        np.array(corners) * np.tile(factor, 2),
        np.array(_JOINTS) * factor * pen.scale,
    )


class _Pen:
    """Draws each shape on the picture, and on the mask while `label` is set."""

    def __init__(self, scale: float) -> None:
        self.scale, self.label = scale, 0
        size = round(_WIDTH * scale), round(_HEIGHT * scale)
        sky = Image.linear_gradient("L").resize(size)
        self.image = Image.composite(Image.new("RGB", size, "#ffffff"), Image.new("RGB", size, "#6db3f2"), sky)
        self.mask = Image.new("L", size)

    def shape(self, kind: str, color: str, *coordinates: float, **settings: float) -> None:
        """`kind` is a method of Pillow's `ImageDraw`."""
        scaled = [value * self.scale for value in coordinates]
        getattr(ImageDraw.Draw(self.image), kind)(scaled, fill=color, **settings)
        if self.label:
            getattr(ImageDraw.Draw(self.mask), kind)(scaled, fill=self.label, **settings)

    def disc(self, color: str, x: float, y: float, radius: float) -> None:
        self.shape("ellipse", color, x - radius, y - radius, x + radius, y + radius)

    def wheel(self, colors: tuple[str, ...], x: float, y: float, radius: float) -> None:
        step, box = 360 / len(colors), (x - radius, y - radius, x + radius, y + radius)
        for number, color in enumerate(colors):
            self.shape("pieslice", color, *box, start=number * step, end=(number + 1) * step)

    def limb(self, color: str, start: tuple[int, int], end: tuple[int, int], width: float) -> None:
        self.shape("line", color, *start, *end, width=max(1, round(width * self.scale)))
        for joint in start, end:
            self.disc(color, *joint, width / 2)


def _draw_ground(pen: _Pen) -> None:
    """A chequered ground, whose straight lines make warps visible."""
    for row, top in enumerate(range(_HORIZON, _HEIGHT, 36)):
        for column, left in enumerate(range(0, _WIDTH, 40)):
            pen.shape("rectangle", "#7cb86a" if (row + column) % 2 else "#639f56", left, top, left + 40, top + 36)


def _draw_patterns(pen: _Pen) -> None:
    """Text to reveal mirroring, a star for blur and aliasing, and colour and grey patches for colour changes."""
    font = ImageFont.load_default(max(1, 64 * pen.scale))
    ImageDraw.Draw(pen.image).text((32 * pen.scale, 18 * pen.scale), "augcfg", _INK, font)
    pen.wheel((_INK, "#ffffff") * 18, 540, 96, 72)
    for number, color in enumerate(_PATCHES):
        left, top = 270 + 44 * (number % 4), 24 + 44 * (number // 4)
        pen.shape("rectangle", color, left, top, left + 40, top + 40)
    for number in range(16):
        pen.shape("rectangle", "#" + f"{17 * number:02x}" * 3, 40 * number, 444, 40 * number + 40, _HEIGHT)


def _draw_house(pen: _Pen) -> None:
    pen.label = CLASSES.index("house")
    pen.shape("rectangle", "#7a4a3a", 168, 150, 190, 200)
    pen.shape("rectangle", "#f3e3c3", 66, 220, 214, 340)
    pen.shape("polygon", "#c2452d", 46, 222, 140, 138, 234, 222)
    pen.shape("rectangle", "#6b4226", 88, 264, 126, 340)
    for left, top in (150, 248), (173, 248), (150, 271), (173, 271):
        pen.shape("rectangle", "#3d7fc4", left, top, left + 20, top + 20)


def _draw_ball(pen: _Pen, x: float, y: float) -> None:
    pen.label = CLASSES.index("ball")
    pen.wheel(("#e23b3b", "#ffffff", "#f5c518", "#ffffff", "#2a56c6", "#ffffff"), x, y, 44)
    pen.disc("#ffffff", x, y, 8)


def _draw_person(pen: _Pen) -> None:
    pen.label = CLASSES.index("person")
    for start, end in _LEGS:
        pen.limb("#2b3f6b", _JOINTS[start], _JOINTS[end], 24)
    pen.shape("polygon", "#f07f1a", 300, 216, 370, 216, 365, 300, 305, 300)
    for start, end in _ARMS:
        pen.limb("#f07f1a", _JOINTS[start], _JOINTS[end], 18)
    pen.limb("#d9a273", (335, 190), (335, 208), 18)
    for joint, radius in ((335, 174), 26), (_JOINTS[3], 6), (_JOINTS[4], 6), (_JOINTS[9], 11), (_JOINTS[10], 11):
        pen.disc("#d9a273", *joint, radius)
    for eye in _JOINTS[1:3]:
        pen.disc(_INK, *eye, 3)
    pen.shape("chord", "#8c3b2e", 324, 178, 346, 193, start=10, end=170)
