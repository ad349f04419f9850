"""A sample: the targets of one call, opened and checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from augcfg._compiler.lowering import lower
from augcfg._compiler.pipeline import Pipeline
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array
from augcfg._random.draws import DrawContext
from augcfg._sources import Source
from augcfg._targets.annotations import Annotations, AnnotationsByFrame
from augcfg._targets.boxes import Boxes
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.instance_masks import InstanceMasks
from augcfg._targets.mask import foreground
from augcfg._targets.target import JobRunner, PixelTarget


@dataclass(slots=True)
class Sample:
    pipeline: Pipeline
    start: Canvas
    """The canvas before the first step."""
    pixel_targets: dict[str, PixelTarget]
    """The main one is first."""
    annotations: Annotations | AnnotationsByFrame | None
    has_others: bool
    """Whether the call has any target but the main one, which a step could then look at."""

    def with_sources(self, sources: Mapping[str, Source]) -> "Sample":
        """A copy with other sources, the main one first, and no annotations: for a group, or for tracing."""
        targets = {name: self.pixel_targets[name].on(source) for name, source in sources.items()}
        start = self.pipeline.canvas(sources[self.start.kind], self.start.kind)
        return Sample(self.pipeline, start, targets, None, self.has_others)

    def draw(self, context: DrawContext, runner: JobRunner) -> DrawnSteps:
        """Draws the steps' values, and lowers the steps for the main target."""
        steps = DrawnSteps(self.pipeline, context, self.start, [], self.start.copy())
        context.targets = _View(self, steps, runner) if self.has_others else None
        try:
            lower(self.pipeline.nodes, context, steps.end, steps.primitives)
        finally:
            context.targets = None
        return steps

    def annotation_results(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        return {} if self.annotations is None else self.annotations.results(steps, runner)


@dataclass(slots=True)
class _View:
    """The `TargetView` of a sample while its steps are being lowered."""

    sample: Sample
    steps: DrawnSteps
    runner: JobRunner

    def boxes(self) -> Array:
        left = [np.empty((0, 4))]
        for target, steps in self._annotations("boxes"):
            assert isinstance(target, Boxes)
            corners, share = target.moved(steps.path)
            left.append(corners[share > 0])
        return np.concatenate(left)

    def mask(self) -> Array | None:
        if mask := self.sample.pixel_targets.get("mask"):
            return foreground(mask.source, self.steps, self.runner)
        found = self._annotations("masks")
        each = [target.foreground(steps, self.runner) for target, steps in found if isinstance(target, InstanceMasks)]
        shown = [frames for frames in each if frames is not None]
        return np.concatenate(shown) if shown else None

    def _annotations(self, name: str) -> list[tuple[object, DrawnSteps]]:
        so_far = replace(self.steps)  # A copy, as `path` is cached and more steps will follow.
        parts = () if self.sample.annotations is None else self.sample.annotations.parts(so_far)
        return [(each.targets[name], steps) for each, steps in parts if name in each.targets]
