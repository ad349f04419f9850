"""A sample: the targets of one call, opened and checked against each other."""

from collections.abc import Callable, Mapping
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
from augcfg._targets.keypoints import Keypoints
from augcfg._targets.labels import Labels
from augcfg._targets.mask import mask_so_far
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

    def labels(self) -> list[Any] | None:
        each = self._instances("labels", Labels.by_frame)
        return None if each is None else [label for part in each for label in part]

    def keypoints(self) -> Array | None:
        each = self._instances("keypoints", Keypoints.by_frame)
        return None if each is None else np.concatenate([part for part in each if len(part)] or each)

    def masks(self) -> Array | None:
        each = self._instances("masks", lambda target, steps: target.moved(steps, self.runner))
        return None if each is None else np.concatenate(each)

    def mask(self) -> Array | None:
        mask = self.sample.pixel_targets.get("mask")
        return None if mask is None else mask_so_far(mask.source, self.steps, self.runner, mask.options.fill)

    def foreground(self) -> Array | None:
        if mask := self.sample.pixel_targets.get("mask"):
            return mask_so_far(mask.source, self.steps, self.runner)
        found = self._annotations("masks")
        each = [target.foreground(steps, self.runner) for target, steps in found if isinstance(target, InstanceMasks)]
        shown = [frames for frames in each if frames is not None]
        return np.concatenate(shown) if shown else None

    def _instances(self, name: str, by_frame: Callable[[Any, DrawnSteps], Array]) -> list[Array] | None:
        """The rows that go with `boxes()`, for each part of the sample. `by_frame` gives all, as `(F, N, ...)`."""
        found, boxes = [], self._annotations("boxes")
        for part, (target, steps) in enumerate(self._annotations(name)):
            rows = by_frame(target, steps)
            if boxes and target.instances:
                found.append(rows[np.atleast_2d(boxes[part][0].moved(steps.path)[1] > 0)])
            else:
                found.append(rows.reshape(len(rows) * rows.shape[1], *rows.shape[2:]))
        return found or None

    def _annotations(self, name: str) -> list[tuple[Any, DrawnSteps]]:
        so_far = replace(self.steps)  # A copy, as `path` is cached and more steps will follow.
        parts = () if self.sample.annotations is None else self.sample.annotations.parts(so_far)
        return [(each.targets[name], steps) for each, steps in parts if name in each.targets]
