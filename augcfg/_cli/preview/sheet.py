"""A contact sheet: a sample, and then its variations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from augcfg._cli.annotations.base import with_target_options
from augcfg._cli.preview import display, overlays
from augcfg._cli.preview.layout import CELL, Tile, lay_out
from augcfg._cli.results import Result, apply, main_job
from augcfg._config import Config, load
from augcfg._core.canvas import Canvas
from augcfg._core.numbers import Array
from augcfg._plan.plan import Plan, compile

_STRIP = 6
"""The frames or slices shown of each variation."""


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    targets: dict[str, Any]
    """Boxes are `xyxy`, with row numbers as their labels, and keypoints have COCO's flag as their third column."""
    captions: Sequence[str] = ()
    """The class of each box."""
    index: int = 0


def contact_sheet(
    config: Config, sample: Sample, title: str, copies: int | None, seed: int, backend: str
) -> Image.Image:
    """Variation `n` is copy `n` of a run with the same seed. Stills make a grid, and clips and volumes a row each."""
    still = "image" in sample.targets
    config = with_target_options(config, "boxes", format="xyxy")
    config = with_target_options(config, "keypoints", visibility_column=2, coordinates="continuous")
    plan = compile(config, backend=backend, seed=seed)
    twin = compile(
        config.model_copy(update={"steps": display.without_normalize(config.steps)}), backend=backend, seed=seed
    )
    original, shape, stride = _original(config, sample, backend)
    fractions = display.as_fractions(original, *display.shown_planes(original, _STRIP), original.job.result)
    painter = _Painter(sample, display.window_for(fractions, original.array.dtype))
    rows = [painter.tiles(original, original.job.result, "original", shape, stride)]
    for view in range(copies or (11 if still else 4)):
        rows.append(painter.variation(plan, twin, view))
    if still:
        columns = max(min(4, len(rows)), math.ceil(math.sqrt(len(rows))))
        rows = [[row[0] for row in rows[start : start + columns]] for start in range(0, len(rows), columns)]
    notes = [sample.name, f"seed {seed}", *painter.notes]
    return lay_out(rows, title, "   |   ".join(notes))


def _original(config: Config, sample: Sample, backend: str) -> tuple[Result, tuple[int, ...], int]:
    """The input as the plan sees it, made small so that a large file is cheap; its real size; and its frames' stride."""
    unlimited = config.input.model_copy(update={"max_pixels": 2**62})
    bare = load({}).model_copy(update={"input": unlimited, "targets": config.targets})
    bare = with_target_options(bare, "boxes", min_area=0.0, min_visibility=0.0)
    canvas = main_job(compile(bare, backend=backend), sample.targets, 0, 0).result
    *depth, height, width = map(int, canvas.size)
    scale = min(1, CELL / max(height, width))
    stride = (
        (canvas.frames - 1) // (_STRIP - 1)
        if canvas.kind == "video" and canvas.frames and canvas.frames > 10 * _STRIP
        else 1
    )
    steps = [{"op": "sample_frames", "start": 0, "count": _STRIP, "stride": stride}] * (stride > 1)
    steps += [{"op": "resize", "size": [*depth, max(1, round(height * scale)), max(1, round(width * scale))]}]
    shrinking = bare.model_copy(update={"input": config.input, "steps": load({"steps": steps}).steps})
    return apply(compile(shrinking, backend=backend), sample.targets, 0, 0), (*depth, height, width), stride


class _Painter:
    def __init__(self, sample: Sample, window: display.Window) -> None:
        self.sample, self.window = sample, window
        self.notes = dict.fromkeys(["contrast stretched to the original's range"] * (window != (0, 1)))

    def variation(self, plan: Plan, twin: Plan, view: int) -> list[Tile]:
        result = apply(plan, self.sample.targets, self.sample.index, view)
        canvas = result.job.result
        if canvas.channels > 4:
            self.notes[f"the first 3 of {canvas.channels} channels"] = None
        if canvas.max_value is None:
            self.notes["normalisation undone"] = None
            canvas = main_job(twin, self.sample.targets, self.sample.index, view).result
        return self.tiles(result, canvas, f"copy {view}", canvas.size)

    def tiles(
        self, result: Result, unnormalised: Canvas, caption: str, size: Sequence[int], stride: int = 1
    ) -> list[Tile]:
        """A tile for a still, and one for each frame or slice shown of a clip or a volume."""
        kind, original = result.job.result.kind, caption == "original"
        if not result.array.size:
            return [Tile(Image.new("RGB", (1, 1)), caption, "empty", original)]
        planes, places = display.shown_planes(result, _STRIP)
        fractions = display.as_fractions(result, planes, places, unnormalised)
        tiles: list[Tile] = []
        for plane, place in zip(fractions, places, strict=True):
            picture = self._annotated(_fitted(display.to_rgb(plane, self.window)), result, place)
            where = {"video": f"frame {place * stride}", "volume": f"slice {place}"}.get(kind, "")
            detail = where if tiles else " x ".join(map(str, size))
            tiles.append(Tile(picture, "" if tiles else caption, detail, original))
        return tiles

    def _annotated(self, picture: Image.Image, result: Result, place: int) -> Image.Image:
        out, scale = result.targets, np.array(picture.size) / result.size[::-1]
        if "mask" in out:
            picture = overlays.tint_mask(picture, out["mask"].reshape(-1, *result.size)[place])
        if "boxes" in out:
            captions = [self.sample.captions[row] for row in out["labels"]]
            overlays.draw_boxes(picture, out["boxes"] * np.tile(scale, 2), captions)
        if "keypoints" in out:
            points = out["keypoints"] if out["keypoints"].ndim == 3 else out["keypoints"][None]
            overlays.draw_keypoints(picture, points[..., :2] * scale, points[..., 2] > 0)
        return picture


def _fitted(pixels: Array) -> Image.Image:
    """A small picture is enlarged with sharp pixels, so that what the steps did to each can be seen."""
    picture = Image.fromarray(pixels)
    scale = CELL / max(picture.size)
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    return picture.resize(size, Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.LANCZOS)
