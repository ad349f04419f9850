"""Plans one sample, or a group of them: from opened sources to jobs."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from augcfg._backends.base import Backend, Job
from augcfg._config import Config
from augcfg._config.targets import ImageOptions, MaskOptions, TargetOptions, with_built_in
from augcfg._core.canvas import Canvas
from augcfg._core.draws import Draws, Samples
from augcfg._core.dtypes import default_range
from augcfg._core.errors import InputError
from augcfg._core.geometry import Move, TakeFrames
from augcfg._core.numbers import Nums, require
from augcfg._core.primitives import Lowered, Pointwise
from augcfg._core.stages import Stage
from augcfg._core.values import Arg, Frames
from augcfg._plan.lowering import counted_values, lower, stated_frames
from augcfg._plan.merge import Merger
from augcfg._plan.nodes import build_nodes
from augcfg._plan.pushdown import push_frames, push_reduction, push_region
from augcfg._sources import Read, Source, SourceOptions, open_source
from augcfg._sources.exif import TURNS
from augcfg._sources.points import open_points
from augcfg._targets.layers import Layer

MAIN_TARGETS = "image", "video", "volume", "points"
_DEFAULT_LIMIT, _MOST_FRAMES, _MOST_CHANNELS = SourceOptions().max_pixels, 2**24, 2**20


class Planner:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.nodes = build_nodes(config.steps)
        given, output = config.input, config.output
        self.options = SourceOptions(
            given.color, given.layout, given.exif_orientation, given.max_pixels, truncated=given.truncated
        )
        self._min_value, self._max_value = given.min_value, given.max_value
        self._fuse, self._planar = config.fuse, output.layout == "CHW"
        self._cast = None if output.dtype is None else Pointwise((), np.dtype(output.dtype))

    @cached_property
    def targets(self) -> dict[str, TargetOptions]:
        return with_built_in(self.config.targets)

    @cached_property
    def pixel_targets(self) -> frozenset[str]:
        """The names of those that a backend sees."""
        layers = (name for name, options in self.targets.items() if options.kind in ("image", "mask", "heatmap"))
        return frozenset((*MAIN_TARGETS, "masks", *layers))

    @cached_property
    def _counted(self) -> list[Frames | Arg]:
        return counted_values(self.nodes)

    def open_main(self, kind: Any, value: Any, args: Mapping[str, Any]) -> Source:
        if kind == "points":
            return open_points(value, stated_frames(self._counted, args), self.options)
        return open_source(value, kind, self.options, kind)

    def canvas(self, source: Source, kind: Any) -> Canvas:
        """The source as the first step sees it."""
        if (source.frames or 0) > _MOST_FRAMES or source.channels > _MOST_CHANNELS:
            counts = f"{source.frames or 1} frames of {source.channels} channels"
            raise InputError(f"the input has {counts}; the most are 2^24 and 2^20, whatever input.max_pixels is")
        low, top = default_range(source.dtype)
        return Canvas(
            source.size if source.orientation == 1 else source.upright_size,
            source.channels,
            source.frames,
            source.dtype,
            low if self._min_value is None else self._min_value,
            self._max_value or source.max_value or top,
            source.bgr,
            kind,
            source.axis_names,
            self.config.input.clamp is not False,
            self._min_value is not None,
        )

    def plan(
        self, sources: Mapping[str, Source], samples: Samples, backend: Backend, draws: type[Draws] = Draws
    ) -> dict[str, Job]:
        """A job for each pixel target. The first is the main one, and masks and heatmaps follow its primitives."""
        kind, *others = sources
        lowered = None if samples.scene is None else samples.scene.primitives
        main = self.image_job(sources[kind], kind, samples, backend, draws, lowered)
        jobs = {kind: main}
        for name in others:
            if not isinstance(self.targets[name], ImageOptions):
                jobs[name] = self.layer_job(name, sources[name], main.primitives, backend)
                continue
            try:
                jobs[name] = self.image_job(sources[name], kind, samples, backend, draws)
            except InputError as error:
                raise InputError(f"{name}: {error}") from error.__cause__
        return jobs

    def image_job(
        self,
        source: Source,
        kind: Any,
        samples: Samples,
        backend: Backend,
        draws: type[Draws] = Draws,
        lowered: list[Lowered] | None = None,
    ) -> Job:
        """The job that takes the source through every step."""
        canvas = self.canvas(source, kind)
        primitives = lower([draws(node, samples, canvas) for node in self.nodes], lowered)
        if self._cast is not None and kind != "points":
            primitives.append(Lowered(self._cast, "output", canvas.size))
            canvas.advance(self._cast)
        return self._job(source, primitives, canvas, self._planar and kind != "points", backend, self._fuse)

    def primitives(self, source: Source, kind: Any, samples: Samples) -> list[Lowered]:
        """The steps' primitives alone, for the targets that follow them."""
        canvas = self.canvas(source, kind)
        return lower([Draws(node, samples, canvas) for node in self.nodes])

    def layer_job(
        self, name: str, source: Source, primitives: Sequence[Lowered], backend: Backend, as_given: bool = False
    ) -> Job:
        """The job that takes a mask or a heatmap through the geometry. `as_given` keeps its axes and its type."""
        options: Any = self.targets[name]
        layer = Layer(name, source.channels, source.dtype, options.fill, isinstance(options, MaskOptions))
        derived = layer.derive(primitives)
        canvas = self._after(source, derived)
        as_given = as_given or layer.is_mask
        if self._cast is not None and not as_given:
            derived.append(Lowered(self._cast, "output", canvas.size))
            canvas.advance(self._cast)
        if name == "masks":  # A lower limit is for pictures, and would refuse a crowd of small instances.
            count, limit = math.prod(canvas.size) * (canvas.frames or 1) * canvas.channels, self.options.max_pixels
            require(count <= max(limit, _DEFAULT_LIMIT), "masks: {} pixels are over input.max_pixels, {}", count, limit)
        planar = name == "masks" or (self._planar and ("C" in source.axis_names or not as_given))
        return self._job(source, derived, canvas, planar, backend, self._fuse)

    def foreground_job(self, source: Source, primitives: Sequence[Lowered], backend: Backend) -> Job:
        """A mask with channels last and 0 for all padding. It is never fused, so `fuse` cannot change a pixel of it."""
        derived = Layer("mask", source.channels, source.dtype, 0, True, takes_mask_fill=False).derive(primitives)
        canvas = self._after(source, derived)
        canvas.axis_names = "C"
        return self._job(source, derived, canvas, False, backend, False)

    def _after(self, source: Source, geometry: Sequence[Lowered]) -> Canvas:
        canvas = self.canvas(source, "image")
        for item in geometry:
            if isinstance(item.primitive, TakeFrames):
                canvas.frames = len(item.primitive.index)
            else:
                canvas.size = getattr(item.primitive, "size", canvas.size)
        return canvas

    def _job(
        self, source: Source, primitives: list[Lowered], canvas: Canvas, planar: bool, backend: Backend, fuse: bool
    ) -> Job:
        upright = None if source.orientation == 1 else _upright(source)
        job = Job(source, upright, primitives, canvas, _output_shape(canvas, planar), planar)
        self._schedule(job, backend, fuse)
        return job

    def _schedule(self, job: Job, backend: Backend, fuse: bool) -> None:
        """Runs the passes, for a backend that takes stages."""
        source = job.source
        if not backend.fuses:
            for array in backend.arrays_made(job, self.options.max_pixels):
                self._check_limit(*array)
            return
        primitives, frames = (job.primitives, None) if source.frames is None else push_frames(job.primitives)
        job.frames = frames
        job.stages = stages = Merger(source.size, job.upright, source.channels, source.dtype).merge(primitives, fuse)
        pixels = backend.in_place(source)
        if pixels is None:
            reduces = fuse and len(source.reductions) > 1 and backend.reduces(source)
            reduction = push_reduction(stages[0], source) if reduces else 1
            job.input = read = cast(Read, push_region(stages, into_source=True))
            read.frames, read.reduction = frames, reduction
            if not source.checks_own_limit:
                self._check_limit(read.box.size, source.frames if frames is None else len(frames), "the input")
        else:
            if len(stages) > 1:
                push_region(stages, into_source=False)
            if frames is not None:
                pixels.take_frames(np.array(frames, np.intp))
            job.input = pixels
        for stage in stages:
            if isinstance(stage, Stage):
                self._check_limit(stage.place.size, job.result.frames, stage.steps[-1] if stage.steps else "the output")

    def _check_limit(self, size: Nums, frames: int | None, what: str) -> None:
        pixels, limit = math.prod(size, start=float(frames or 1)), self.options.max_pixels
        require(pixels <= limit, "{}: {:.0f} pixels (size {}) are over input.max_pixels, {}", what, pixels, size, limit)


def main_target(targets: Mapping[str, Any]) -> str:
    given = [name for name in MAIN_TARGETS if name in targets]
    if len(given) != 1:
        raise InputError(f"a call takes one of {', '.join(MAIN_TARGETS)}; this one has {', '.join(targets) or 'none'}")
    return given[0]


def _upright(source: Source) -> Move:
    swap, *steps = TURNS[source.orientation]
    axes = [
        (extent, (extent - 1) * (step < 0), step, axis)
        for axis, (extent, step) in enumerate(zip(source.size, steps, strict=True))
    ]
    return Move(*zip(*(axes[::-1] if swap else axes), strict=True))  # type: ignore[arg-type]


def _output_shape(canvas: Canvas, planar: bool) -> Nums:
    size = canvas.size[1:] if canvas.kind == "points" else canvas.size
    if planar:
        shape = (canvas.channels, *size)
    else:
        shape = size if canvas.channels == 1 and "C" not in canvas.axis_names else (*size, canvas.channels)
    return shape if canvas.frames is None else (canvas.frames, *shape)
