"""A contact sheet: a sample, and then its variations."""

import math
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from augcfg._cli.annotations.base import with_plain_coordinates, with_target_options
from augcfg._cli.preview import display, overlays
from augcfg._cli.preview.annotating import annotated
from augcfg._cli.preview.layout import CELL, Tile, lay_out
from augcfg._cli.preview.planes import Plane, planes_of
from augcfg._cli.preview.samples import OWN_SHARE, Sample
from augcfg._cli.results import Result, apply, main_job
from augcfg._config import Config, load
from augcfg._config.model import OutputOptions
from augcfg._config.views import View
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array
from augcfg._runtime.plan import Plan, compile, engine_of, plan_of_copy
from augcfg._runtime.warming import warm_known_steps

_ORIGINAL = "original"
_HasSteps = TypeVar("_HasSteps", Config, View)
_STRIP = 6
"""The number of frames shown of each variation of a clip."""


def contact_sheet(
    config: Config, sample: Sample, title: str, copies: int | None, seed: int, epoch: int, backend: str
) -> Image.Image:
    """Variation `n` is copy `n` of a run with the same seed. Stills make a grid, and clips and volumes a row each."""
    still = "image" in sample.targets
    painter = _Painter(with_plain_coordinates(config), sample, seed, epoch, backend)
    warm_known_steps(engine_of(compile(painter.config, backend=backend)), sample.targets)
    of_views = [(name, number) for name, view in config.views.items() for number in range(view.count)]
    rows = [painter.original()]
    for variation in range(copies or max((11 if still else 4) // max(len(of_views), 1), 1)):
        for painter.of_view in of_views or (None,):
            rows.append(painter.variation(variation))
    if still:
        columns = max(min(4, len(rows)), math.ceil(math.sqrt(len(rows))))
        rows = [[row[0] for row in rows[start : start + columns]] for start in range(0, len(rows), columns)]
    when = f"epoch {epoch}" if epoch or engine_of(compile(config)).pipeline.timeline else ""
    return lay_out(
        rows, title, "  |  ".join(filter(None, [sample.name, f"seed {seed}", when, sample.note, *painter.notes]))
    )


class _Painter:
    """Makes a tile for a still, and one for each frame shown of a clip or plane of a volume."""

    def __init__(self, config: Config, sample: Sample, seed: int, epoch: int, backend: str) -> None:
        self.config, self.sample, self.seed, self.epoch, self.backend = config, sample, seed, epoch, backend
        self.notes: dict[str, None] = {}
        self.window: display.Window = 0, 1
        self.of_view: tuple[str, int] | None = None
        """If the config has views: the one that is being painted, and which of its copies."""

    def original(self) -> list[Tile]:
        """The unaugmented input, shrunk so that a large file is cheap. It sets the display range for all the tiles."""
        bare = self.config.model_copy(update={"steps": (), "views": {}, "output": OutputOptions(), "fuse": True})
        bare = with_target_options(bare, "boxes", min_size=0.0, min_area=0.0, min_visibility=0.0, max_ratio=None)
        canvas = self._planned(bare, 0)
        *depth, height, width = map(int, canvas.size)
        size = _scaled((height, width), min(1, CELL / max(height, width)))
        result, stride = self._run(_followed_by(bare, {"op": "resize", "size": [*depth, *size]}), canvas, 0)
        if not depth:
            self.window = display.window_for(display.shown_planes(result, canvas, _STRIP)[0], canvas.dtype)
        elif canvas.dtype != np.uint8:
            self.window = display.scan_window(_planes(result, canvas)[2])
        if self.window != (0, 1):
            self.notes["contrast stretched to the original's range"] = None
        return self._tiles(result, canvas, _ORIGINAL, stride)

    def variation(self, view: int) -> list[Tile]:
        canvas = self._planned(self.config, view)
        result, stride = self._run(self.config, canvas, view)
        if canvas.channels > 4 and canvas.kind != "volume":
            self.notes[f"the first 3 of {canvas.channels} channels"] = None
        if canvas.max_value is None:
            self.notes["normalisation undone"] = None
            views = {name: _without_normalize(each) for name, each in self.config.views.items()}
            canvas = self._planned(_without_normalize(self.config).model_copy(update={"views": views}), view)
        caption = (
            f"copy {view}" if self.of_view is None else "{}[{}]".format(*self.of_view) + f", copy {view}" * (view > 0)
        )
        return self._tiles(result, canvas, caption, stride)

    def _compiled(self, config: Config) -> Plan:
        plan = compile(config, backend=self.backend, seed=self.seed)
        return plan if self.of_view is None else plan_of_copy(plan, *self.of_view)

    def _planned(self, config: Config, view: int) -> Canvas:
        """The canvas that the config would give. Nothing is decoded, so the limit on pixels is lifted."""
        unlimited = config.model_copy(update={"input": config.input.model_copy(update={"max_pixels": 2**62})})
        plan = self._compiled(unlimited)
        return main_job(plan, self.sample.targets, self.sample.index, view, self.epoch, self.sample.partners).result

    def _run(self, config: Config, planned: Canvas, view: int) -> tuple[Result, int]:
        """The result, and the stride of its frames: of a long clip, only the frames to be shown are computed."""
        stride, frames = 1, planned.frames or 1
        if planned.kind == "video" and frames > _STRIP**2:
            stride = (frames - 1) // (_STRIP - 1)
            config = _followed_by(config, {"op": "sample_frames", "start": 0, "count": _STRIP, "stride": stride})
        plan = self._compiled(config)
        call = plan, self.sample.targets, self.sample.index, view, self.epoch, self.sample.partners
        return Result(apply(*call).targets, main_job(*call)), stride

    def _tiles(self, result: Result, unnormalised: Canvas, caption: str, stride: int) -> list[Tile]:
        if not result.array.size:
            return [Tile(Image.new("RGB", (1, 1)), caption, "empty", False)]
        if OWN_SHARE in result.targets and (share := result.targets[OWN_SHARE][0]) < 1:
            caption += f", {share:.0%} own"
        if unnormalised.kind == "volume":
            return self._volume_tiles(result, unnormalised, caption)
        tiles: list[Tile] = []
        for plane, place in zip(*display.shown_planes(result, unnormalised, _STRIP), strict=True):
            picture = annotated(_fitted(display.to_rgb(plane, self.window)), result, place, self.config, self.sample)
            detail = f"frame {place * stride}" if tiles else " x ".join(map(str, unnormalised.size))
            tiles.append(Tile(picture, "" if tiles else caption, detail, caption == _ORIGINAL))
        return tiles

    def _volume_tiles(self, result: Result, unnormalised: Canvas, caption: str) -> list[Tile]:
        """The three planes are to one scale."""
        (planes, is_oriented, values), window = _planes(result, unnormalised), self.window
        if unnormalised.channels > values.shape[-1]:
            self.notes[f"the first of {unnormalised.channels} channels"] = None
        if not is_oriented:
            self.notes["axes as stored"] = None
        if result.array.dtype != np.uint8 and (unnormalised.unbounded or display.shares_little(window, values)):
            window = display.scan_window(values)
            self.notes["rescaled copies in their own range"] = None
        scale, tiles = CELL / max(max(plane.extent) for plane in planes), list[Tile]()
        for name, pixels, mask, (height, width) in planes:
            picture = Image.fromarray(display.to_rgb(pixels, window))
            picture = picture.resize(_scaled((width, height), scale), Image.Resampling.BILINEAR)
            picture = picture if mask is None else overlays.tint_mask(picture, mask)
            left = caption if not tiles else " x ".join(map(str, unnormalised.size)) if len(tiles) == 1 else ""
            tiles.append(Tile(picture, left, name, caption == _ORIGINAL))
        return tiles


def _planes(result: Result, unnormalised: Canvas) -> tuple[list[Plane], bool, Array]:
    """As `planes_of`, in fractions of full scale, and then all their pixels in one array."""
    (planes, is_oriented), channels = planes_of(result), 3 if _is_in_color(unnormalised) else 1
    for i, plane in enumerate(planes):
        pixels = display.to_fractions(plane.pixels[None], [0], result, unnormalised)[0, ..., :channels]
        planes[i] = plane._replace(pixels=pixels)
    return planes, is_oriented, np.concatenate([plane.pixels.reshape(-1, channels) for plane in planes])


def _is_in_color(volume: Canvas) -> bool:
    """Other volumes' channels are modalities."""
    return volume.channels == 3 and volume.dtype == np.uint8


def _fitted(pixels: Array) -> Image.Image:
    """Resizes to fit a cell. A small picture is enlarged with sharp pixels, so that each one can be seen."""
    picture = Image.fromarray(pixels)
    scale = CELL / max(picture.size)
    resampling = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.LANCZOS
    return picture.resize(_scaled(picture.size, scale), resampling)


def _scaled(size: tuple[float, float], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _without_normalize(part: _HasSteps) -> _HasSteps:
    return part.model_copy(update={"steps": display.without_normalize(part.steps)})


def _followed_by(config: _HasSteps, step: dict[str, Any]) -> _HasSteps:
    """The config with one more step. It goes at the end, of each view if any, where it changes no other's draws."""
    if isinstance(config, Config) and config.views:
        return config.model_copy(
            update={"views": {name: _followed_by(view, step) for name, view in config.views.items()}}
        )
    return config.model_copy(update={"steps": (*config.steps, *load({"steps": [step]}).steps)})
