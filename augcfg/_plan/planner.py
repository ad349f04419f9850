"""Plans one sample, or a group of them: from opened sources to jobs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from augcfg._backends.base import Backend, Job
from augcfg._config import Config
from augcfg._core.canvas import Canvas
from augcfg._core.draws import Draws, Samples
from augcfg._core.dtypes import default_range
from augcfg._core.errors import InputError
from augcfg._core.geometry import Move
from augcfg._core.numbers import Nums, require
from augcfg._core.primitives import Lowered, Pointwise
from augcfg._core.stages import Stage
from augcfg._plan.lowering import lower, stated_frames
from augcfg._plan.merge import Merger
from augcfg._plan.nodes import build_nodes
from augcfg._plan.pushdown import push_frames, push_reduction, push_region
from augcfg._sources import Read, Source, SourceOptions, open_source
from augcfg._sources.points import open_points

MAIN_TARGETS = "image", "video", "volume", "points"
# For each EXIF orientation: whether rows and columns swap, and the step along the stored rows and columns.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, -1, 1),
    7: (True, -1, -1),
    8: (True, 1, -1),
}


class Planner:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.nodes = build_nodes(config.steps)
        given, output = config.input, config.output
        self.options = SourceOptions(given.color, given.layout, given.exif_orientation, given.max_pixels)
        self._min_value, self._max_value = given.min_value, given.max_value
        self._fuse, self._planar = config.fuse, output.layout == "CHW"
        self._cast = None if output.dtype is None else Pointwise((), np.dtype(output.dtype))

    def open(self, targets: Mapping[str, Any], args: Mapping[str, Any]) -> dict[str, Source]:
        """One sample's pixel targets, with their headers read."""
        kind: Any = main_target(targets)
        if kind == "points":
            return {kind: open_points(targets[kind], stated_frames(self.nodes, args))}
        return {kind: open_source(targets[kind], kind, self.options, kind)}

    def plan(self, sources: Mapping[str, Source], samples: Samples, backend: Backend) -> dict[str, Job]:
        return {kind: self._image_job(source, kind, samples, backend) for kind, source in sources.items()}

    def _image_job(self, source: Source, kind: Any, samples: Samples, backend: Backend) -> Job:
        upright = None if source.orientation == 1 else _upright(source)
        low, top = default_range(source.dtype)
        canvas = Canvas(
            source.size if upright is None else upright.size,
            source.channels,
            source.frames,
            source.dtype,
            low if self._min_value is None else self._min_value,
            self._max_value or source.max_value or top,
            source.bgr,
            kind,
            source.axis_names,
        )
        primitives = lower([Draws(node, samples, canvas) for node in self.nodes])
        if self._cast is not None and kind != "points":
            primitives.append(Lowered(self._cast, "output", canvas.size))
            canvas.advance(self._cast)
        planar = self._planar and kind != "points"
        job = Job(source, upright, primitives, canvas, _output_shape(canvas, planar), planar)
        self._schedule(job, backend)
        return job

    def _schedule(self, job: Job, backend: Backend) -> None:
        """Runs the passes, for a backend that takes stages."""
        source = job.source
        if not backend.fuses:
            for item in job.primitives:
                self._check_limit(item.size, job.result.frames, f"the input of {item.step}")
            return self._check_limit(job.result.size, job.result.frames, "the output")
        primitives, frames = (job.primitives, None) if source.frames is None else push_frames(job.primitives)
        job.stages = stages = Merger(source.size, job.upright, source.channels, source.dtype).merge(
            primitives, self._fuse
        )
        pixels = backend.in_place(source)
        if pixels is None:
            reduction = push_reduction(stages[0], source) if self._fuse and len(source.reductions) > 1 else 1
            job.input = Read(push_region(stages, into_source=True), frames, reduction)  # type: ignore[arg-type]
        else:
            if len(stages) > 1:
                push_region(stages, into_source=False)
            if frames is not None:
                pixels.address = pixels.address[np.array(frames, np.intp)]
            job.input = pixels
        for stage in stages:
            if isinstance(stage, Stage):
                self._check_limit(stage.place.size, job.result.frames, stage.steps[-1] if stage.steps else "the output")
        return None

    def _check_limit(self, size: Nums, frames: int | None, what: str) -> None:
        pixels, limit = math.prod(size, start=float(frames or 1)), self.options.max_pixels
        require(pixels <= limit, "{}: {:.0f} pixels (size {}) are over input.max_pixels, {}", what, pixels, size, limit)


def main_target(targets: Mapping[str, Any]) -> str:
    given = [name for name in MAIN_TARGETS if name in targets]
    if len(given) != 1:
        raise InputError(f"a call takes one of {', '.join(MAIN_TARGETS)}; this one has {', '.join(targets) or 'none'}")
    if len(targets) > 1:
        raise InputError(f"{next(name for name in targets if name != given[0])} is not a declared target")
    return given[0]


def _upright(source: Source) -> Move:
    swap, *steps = _ORIENTATIONS[source.orientation]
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
