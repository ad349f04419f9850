"""Makes policies.png and per-frame.png beside this file: `python docs/figures/geometry.py`."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import augcfg

GAP, CAPTION = 8, 18


def card(height, width):
    """A picture with no symmetry, so that every reflection and turn shows."""
    picture = Image.new("RGB", (width, height), "#2b6cb0")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, height * 0.7, width, height), "#38a169")
    pen.ellipse((width * 0.75, -height * 0.2, width * 1.15, height * 0.3), "#f6e05e")
    pen.text((width * 0.4, height * 0.5), "R", "white", ImageFont.load_default(height * 0.75), "mm")
    return np.asarray(picture)


def run(step, **targets):
    (result,) = augcfg.compile({"seed": 3, "steps": [step]})(**targets, index=0).values()
    return result


def save(name, rows):
    """Lays out rows of `(caption, picture)` pairs."""
    height, width = np.max([picture.shape[:2] for row in rows for _, picture in row], 0).tolist()
    across, down = width + GAP, height + CAPTION + GAP
    sheet = Image.new("RGB", (len(rows[0]) * across + GAP, len(rows) * down + GAP), "white")
    for i, row in enumerate(rows):
        for j, (caption, picture) in enumerate(row):
            left, top = GAP + j * across, GAP + i * down
            ImageDraw.Draw(sheet).text((left, top), caption, "black", ImageFont.load_default(13))
            sheet.paste(Image.fromarray(picture), (left, top + CAPTION))
    sheet.quantize(128).save(Path(__file__).with_name(name), optimize=True)


def policies():
    image, names = card(48, 56), ("pad", "edge", "reflect", "reflect_101", "wrap")
    steps = {"op": "crop", "crop": [112, 128]}, {"op": "rotate", "angle": 25, "size": [112, 128]}
    outside = {name: {"out_of_bounds_policy": name, "fill_values": [60, 60, 60]} for name in names}
    return [[(f"{step['op']}, {name}", run(step | outside[name], image=image)) for name in names] for step in steps]


def per_frame():
    clip = card(72, 88)[None].repeat(6, 0)
    angles = {
        "{uniform: [-40, 40]}": {"uniform": [-40, 40]},
        "{uniform: [-40, 40], per: frame}": {"uniform": [-40, 40], "per": "frame"},
        "{ramp: [0, 90]}": {"ramp": [0, 90]},
        "{frames: [0, 0, 20, -20, 0, 180]}": {"frames": [0, 0, 20, -20, 0, 180]},
    }
    rows = []
    for caption, angle in angles.items():
        frames = run({"op": "rotate", "angle": angle, "keep_size": True}, video=clip)
        rows.append([("" if i else f"angle: {caption}", frame) for i, frame in enumerate(frames)])
    return rows


if __name__ == "__main__":
    save("policies.png", policies())
    save("per-frame.png", per_frame())
