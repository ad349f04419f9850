"""A sample: the targets of one call, opened and checked against each other."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from augcfg._compiler.lowering import lower
from augcfg._compiler.pipeline import Pipeline
from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array
from augcfg._random.draws import DrawContext
from augcfg._sources import Source
from augcfg._targets.annotations import Annotations, AnnotationsByFrame, by_frame, results_of
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.image import Image
from augcfg._targets.instance_masks import InstanceMasks
from augcfg._targets.keypoints import Keypoints
from augcfg._targets.labelled_points import point_in, point_on_mask
from augcfg._targets.labels import Labels
from augcfg._targets.mask import mask_so_far
from augcfg._targets.mixed_annotations import origins
from augcfg._targets.mixed_pixels import last_mixing
from augcfg._targets.target import Annotation, JobRunner, PixelTarget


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

    def draw(self, context: DrawContext, runner: JobRunner, after: DrawnSteps | None = None) -> DrawnSteps:
        """Draws the steps' values, and lowers the steps for the main target. `after` has the first ones done."""
        steps, nodes = DrawnSteps(self.pipeline, context, self.start, [], self.start.copy()), self.pipeline.nodes
        if after is not None:
            steps.primitives, steps.end = after.primitives.copy(), after.end.copy()
            nodes = nodes[len(after.pipeline.nodes) :]
        context.targets = _View(self, steps, runner) if self.has_others else None
        try:
            lower(nodes, context, steps.end, steps.primitives)
        finally:
            context.targets = None
        return steps

    def located_targets(self) -> list[str]:
        """The names of the targets, other than images, that geometry changes."""
        names = [name for name, target in self.pixel_targets.items() if not isinstance(target, Image)]
        given = self.annotations
        for each in (
            [*given.frames[:1], given.of_clip] if isinstance(given, AnnotationsByFrame) else filter(None, [given])
        ):
            names += [name for name, target in each.targets.items() if target.has_location]
        return names

    def annotation_results(
        self, steps: DrawnSteps, runner: JobRunner, notes: dict[str, str] | None = None
    ) -> dict[str, Any]:
        return {} if self.annotations is None else results_of(origins(self.annotations, steps), runner, notes)


@dataclass(slots=True)
class _View:
    """The `TargetView` of a sample while its steps are being lowered."""

    sample: Sample
    steps: DrawnSteps
    runner: JobRunner

    def boxes(self) -> Array:
        left = [np.empty((0, 2 * len(self.steps.start.size)))]
        for target, steps in self._deciders():
            corners, share = target.moved(steps.path)
            left.append(corners[share > 0])
        return np.concatenate(left)

    def labels(self, name: str = "labels") -> list[Any] | None:
        if any(not isinstance(target, Labels) for target, _ in self._annotations(name)):
            raise InputError(f"{name} is not a target of kind labels; name one that is")
        each = self._instances(name, Labels.by_frame)
        return None if each is None else [label for part in each for label in part]

    def keypoints(self) -> Array | None:
        each = self._instances("keypoints", Keypoints.by_frame)
        if each is None:
            return None
        each = [part for part in each if len(part)] or each[:1]
        if len(counts := sorted({part.shape[1] for part in each})) > 1:
            raise InputError(f"keypoints has {counts[0]} points in one frame or partner, but {counts[1]} in another")
        return np.concatenate(each)

    def masks(self) -> Array | None:
        each = self._instances("masks", lambda target, steps: target.dense(steps, self.runner))
        return None if each is None else np.concatenate(each)

    def mask(self) -> Array | None:
        mask = self.sample.pixel_targets.get("mask")
        return None if mask is None else mask_so_far(mask.source, self.steps, self.runner, mask.options.fill)

    def foreground(self) -> Array | None:
        if mask := self.sample.pixel_targets.get("mask"):
            return mask_so_far(mask.source, self.steps, self.runner)
        shown = []
        for found in self._by_frame("masks"):
            each = [cast(InstanceMasks, target).foreground(steps, self.runner) for target, steps in found]
            if some := [frames for frames in each if frames is not None]:
                shown.append(np.any(some, 0))
        return np.concatenate(shown) if shown else None

    def has_coarse_mask(self) -> bool:
        mask = self.sample.pixel_targets.get("mask")
        return mask is not None and mask.source.channels == 1 and mask.source.upright_size != self.sample.start.size

    def labelled_point(self, key: int, ignored: Collection[int] = (), evenly: bool = True) -> tuple[float, ...]:
        mask, steps = self.sample.pixel_targets.get("mask"), replace(self.steps)
        is_as_given = steps.start.frames is None and last_mixing(steps.primitives, with_partners=True) is None
        point = point_on_mask(mask, steps, self.runner, key, ignored, evenly) if mask and is_as_given else None
        if point is not None:
            return point
        labels = self.foreground()
        return () if labels is None else point_in(labels, key, ignored, evenly)

    def _instances(self, name: str, all_rows: Callable[[Any, DrawnSteps], Array]) -> list[Array] | None:
        """The rows that go with `boxes()`, for each part of the sample. `all_rows` gives `(F, N, ...)`."""
        found, boxes = [], self._deciders()
        for part, (target, steps) in enumerate(self._annotations(name)):
            rows = all_rows(target, steps)
            if boxes and target.instances:
                found.append(rows[np.atleast_2d(boxes[part][0].moved(steps.path)[1] > 0)])
            else:
                found.append(rows.reshape(len(rows) * rows.shape[1], *rows.shape[2:]))
        return found or None

    def _annotations(self, name: str) -> list[tuple[Any, DrawnSteps]]:
        return [part for found in self._by_frame(name) for part in found]

    def _deciders(self) -> list[tuple[Annotation, DrawnSteps]]:
        found = ((own.decider(), steps) for shown in self._parts() for own, steps in shown)
        return [(target, steps) for target, steps in found if target]

    def _by_frame(self, name: str) -> Iterator[list[tuple[Any, DrawnSteps]]]:
        return ([(own.targets[name], steps) for own, steps in shown if name in own.targets] for shown in self._parts())

    def _parts(self) -> Iterator[list[tuple[Annotations, DrawnSteps]]]:
        so_far = replace(self.steps)  # A copy, as `path` is cached and more steps will follow.
        for shown in by_frame(origins(self.sample.annotations, so_far)) if self.sample.annotations else ():
            yield [(cast(Annotations, each.annotations), each.steps) for each in shown]
