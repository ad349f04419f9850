"""The kind of target that each name has under one config, and the opening of a call's targets as a `Sample`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

from augcfg._compiler.pipeline import Pipeline
from augcfg._compiler.steps import walk
from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas, CanvasKind
from augcfg._model.hints import hint
from augcfg._sources import SourceOptions
from augcfg._targets import kinds
from augcfg._targets.annotations import Annotations, AnnotationsByFrame, are_by_frame
from augcfg._targets.image import MainTarget
from augcfg._targets.points import Points
from augcfg._targets.sample import Sample
from augcfg._targets.target import Annotation, PixelTarget, ReadContext
from augcfg.ops._noise.constrained_dropout import ConstrainedDropout

_OBJECTS = {"boxes": ("boxes", "rotated_boxes", "polygons"), "mask": ("mask", "masks")}
"""The targets that each choice of a step's `objects` can be found in."""
_NOT_BY_SLICE = (
    "input.flat says that the steps were chosen for images, but on a volume some work along the depth too, and not "
    "slice by slice as Albumentations does; pass the volume as video=, or convert the Compose again with "
    'additional_targets={"mask3d": "mask3d"}, or remove input.flat to work in three dimensions'
)


class DeclaredTargets:
    def __init__(self, declared: Mapping[str, kinds.TargetOptions], pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.kinds = kinds.BUILT_IN | {
            name: kinds.DECLARABLE[options.kind]
            for name, options in declared.items()
            if name not in kinds.BUILT_IN or name in kinds.REDECLARABLE
        }
        self.pixel_targets = {name: kind for name, kind in self.kinds.items() if issubclass(kind, PixelTarget)}
        self.with_pixels = {name for name, kind in self.kinds.items() if kind.has_pixels}
        in_order = [kind for kind in kinds.IN_ORDER if issubclass(kind, Annotation)]
        self._annotations = {name: kind for kind in in_order for name in self.kinds if self.kinds[name] is kind}
        self.per_sample = {name for name, kind in self._annotations.items() if kind.is_per_sample}
        self._options: dict[str, Any] = dict(declared)
        self._stated = frozenset(declared)
        nodes = list(walk(pipeline.nodes))
        self.object_steps = [node for node in nodes if isinstance(node.model, ConstrainedDropout)]
        self.joins_instances = any(getattr(node.model, "partners", 0) and not node.model.only_adapts for node in nodes)

    def options(self, name: str) -> Any:
        """A target's options. Defaults are made on first use, as Pydantic takes time to build each model."""
        if name not in self._options:
            model = self.kinds[name].options_model
            self._options[name] = model and model()
        return self._options[name]

    def is_stated(self, name: str) -> bool:
        """Whether the config has it under `targets`."""
        return name in self._stated

    def is_stackable(self, name: str) -> bool:
        """Whether the result's shape is set by the steps alone, and not by how many rows a sample has."""
        return self.pixel_targets.get(name, Points) is not Points or name in self.per_sample

    def open(self, given: Mapping[str, Any], args: Mapping[str, Any]) -> Sample:
        """Reads the headers of the pixel targets, and checks all the targets against the main one."""
        name = main_target(given)
        if len(given) > 1:
            self.check_names(given, name)
        if name == "volume" and self.pipeline.reading.flat:
            self.pipeline.reading.warn("flat", _NOT_BY_SLICE)
        main = self.open_main(name, given[name], args)
        sample = Sample(self.pipeline, self.pipeline.canvas(main.source, name), {name: main}, None, len(given) > 1)
        return self.read_others(sample, given, self.pipeline.reading) if sample.has_others else sample

    def warn_of_no_objects(self, names: Collection[str]) -> None:
        given = [kind for kind, found_in in _OBJECTS.items() if any(name in names for name in found_in)]
        for node in self.object_steps:
            if (wanted := node.model.objects) not in given:
                self.pipeline.reading.warn(
                    f"no {wanted} for {node.label}",
                    f"{node.label} makes no holes, as it finds objects in {wanted} and the call has none; pass "
                    f"{wanted}=" + "".join(f", or set `objects: {kind}`" for kind in given),
                )

    def open_main(self, name: CanvasKind, value: Any, args: Mapping[str, Any]) -> PixelTarget:
        return cast(type[MainTarget], self.kinds[name]).open(name, value, self.pipeline, args)

    def read_pixels(self, name: str, value: Any, context: ReadContext) -> PixelTarget:
        return self.pixel_targets[name].read(name, value, self.options(name), context)

    def read_others(
        self, sample: Sample, given: Mapping[str, Any], reading: SourceOptions, is_inverse: bool = False
    ) -> Sample:
        """Reads the targets other than the main one into the sample."""
        context = ReadContext(sample.start, reading, is_inverse=is_inverse)
        for name, value in given.items():
            if name in self.pixel_targets and name not in sample.pixel_targets:
                sample.pixel_targets[name] = self.read_pixels(name, value, context)
        sample.annotations = self.read_annotations(given, sample.start, is_inverse)
        return sample

    def read_annotations(
        self, given: Mapping[str, Any], main: Canvas, is_inverse: bool = False
    ) -> Annotations | AnnotationsByFrame | None:
        if not (given := {name: given[name] for name in self._annotations if name in given}):
            return None
        if main.frames and are_by_frame(given, self._annotations):
            still = partial(self._read_annotations, main=replace(main, frames=None), is_inverse=is_inverse)
            of_clip = {name: given.pop(name) for name in list(given) if name in self.per_sample}
            return AnnotationsByFrame.read(given, main.frames, still, still(of_clip))
        return self._read_annotations(given, main, is_inverse)

    def _read_annotations(self, given: Mapping[str, Any], main: Canvas, is_inverse: bool) -> Annotations:
        context, targets = ReadContext(main, self.pipeline.reading, is_inverse=is_inverse), {}
        for name, value in given.items():
            targets[name] = target = self._annotations[name].read(name, value, self.options(name), context)
            if context.instances is None:
                context.instances = target.instances
        return Annotations(targets)

    def check_names(self, names: Collection[str], main: str) -> None:
        for name in names:
            if name == main:
                continue
            if kinds.is_reserved(name):
                raise InputError(f"{name} is a reserved name that this call does not take; leave it out")
            if name not in self.kinds:
                known, (*some, last) = [name for name, kind in self.kinds.items() if kind is not Points], kinds.OPTIONS
                raise InputError(
                    f"{name} is not a declared target; {hint(name, known, 'targets')} "
                    f"(to declare it, give targets.{name}.kind: {', '.join(some)} or {last})"
                )
            if self.kinds[main] is Points:
                raise InputError(f"{name} cannot go with points; it needs an image, a video or a volume to lie on")

    def check_invertible(self, names: Collection[str], main: str) -> None:
        self.check_names(names, main)
        for name in names:
            if not self.kinds[name].can_be_inverted:
                raise InputError(
                    f"{name} cannot be inverted, as only geometry is undone; invert takes masks, boxes, keypoints, "
                    "labels and heatmaps, so pass pixels as a target of kind heatmap"
                )


def main_target(names: Collection[str]) -> CanvasKind:
    found = [*filter(names.__contains__, kinds.MAIN_TARGETS)]
    if len(found) != 1:
        given = ", ".join(names) or "none"
        raise InputError(f"a call takes one of {', '.join(kinds.MAIN_TARGETS)}; this one has {given}")
    return found[0]  # type: ignore[return-value]


def present(targets: Mapping[str, Any]) -> dict[str, Any]:
    """A `None` target counts as absent."""
    return {name: value for name, value in targets.items() if value is not None}
