"""A sample's annotations as a whole: an instance that is dropped from one is dropped from all."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from augcfg._errors import InputError
from augcfg._sources.arrays.host import is_array
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.target import Annotation, JobRunner


@dataclass(slots=True)
class Annotations:
    targets: dict[str, Annotation]

    def __post_init__(self) -> None:
        counts = {name: count for name, target in self.targets.items() if (count := target.instances) is not None}
        if len(set(counts.values())) > 1:
            first, expected = next(iter(counts.items()))
            name, count = next(item for item in counts.items() if item[1] != expected)
            raise InputError(
                f"{name} has {count} entries, but {first} has {expected}, so row {min(count, expected)} has no "
                "partner; give one for each instance"
            )

    @property
    def need_steps(self) -> bool:
        return not all(target.is_per_sample for target in self.targets.values())

    def parts(self, steps: DrawnSteps) -> Iterator[tuple["Annotations", DrawnSteps]]:
        yield self, steps

    def followed(self, steps: DrawnSteps, share: float) -> dict[str, Annotation]:
        """Moves each annotation through the steps. The first to drop any instances decides for the rest."""
        followed, kept_instances = {}, None
        for name, target in self.targets.items():
            target, kept = target.follow(steps)
            if target.instances is not None:
                kept = kept_instances = kept if kept_instances is None else kept_instances
            target = target if kept is None else target.take(kept)
            followed[name] = target if share == 1 else target.weighted(share)
        return followed


@dataclass(slots=True)
class AnnotationsByFrame:
    """The annotations of a clip whose frames each have their own instances. Each result is a list of frames."""

    frames: list[Annotations]
    of_clip: Annotations
    """Those that are of the whole sample, such as its class."""
    need_steps = True

    @staticmethod
    def read(
        given: Mapping[str, Any], frames: int, read: Callable[[dict[str, Any]], Annotations], of_clip: Annotations
    ) -> "AnnotationsByFrame":
        for name, value in given.items():
            if not (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0) or len(value) != frames:
                raise InputError(
                    f"{name} needs an entry for each of the clip's {frames} frames, as boxes is a list of frames; "
                    "for instances that last through the clip, pass boxes as one (F, N, 4) array"
                )
        each = []
        for frame in range(frames):
            try:
                each.append(read({name: value[frame] for name, value in given.items()}))
            except InputError as error:
                raise InputError(f"frame {frame}: {error}") from None
        return AnnotationsByFrame(each, of_clip)

    def parts(self, steps: DrawnSteps) -> Iterator[tuple[Annotations, DrawnSteps]]:
        """The annotations that each output frame shows, with that frame's steps."""
        return ((self.frames[frame], its_steps) for frame, its_steps in steps.by_frame())


class Origin(NamedTuple):
    """The annotations of one of the samples that are mixed into a result."""

    annotations: Annotations | AnnotationsByFrame
    steps: DrawnSteps
    """From that sample's input to the result."""
    share: float = 1.0
    name: str = ""
    """For messages: the step and the partner that brought it in."""


def by_frame(origins: Sequence[Origin]) -> Iterator[list[Origin]]:
    """For each output frame that has instances of its own, or else once: the `Annotations` of each sample."""
    for parts in zip(*[origin.annotations.parts(origin.steps) for origin in origins], strict=True):
        yield [Origin(own, steps, *origin[2:]) for (own, steps), origin in zip(parts, origins, strict=True)]


def results_of(origins: Sequence[Origin], runner: JobRunner) -> dict[str, Any]:
    if isinstance(own := origins[0].annotations, Annotations):
        return _joined(origins, runner)
    frames = [_joined(shown, runner) for shown in by_frame(origins)]
    of_clip = [each._replace(annotations=cast(AnnotationsByFrame, each.annotations).of_clip) for each in origins]
    lists = {name: [each[name] for each in frames] for name in (frames[0] if frames else own.frames[0].targets)}
    return lists | _joined(of_clip, runner)


def _joined(origins: Sequence[Origin], runner: JobRunner) -> dict[str, Any]:
    targets, *others = [cast(Annotations, each.annotations).followed(each.steps, each.share) for each in origins]
    for origin, theirs in zip(origins[1:], others, strict=True):
        try:
            # Counted again, as an empty list passes for any number of instances until it meets a full one.
            targets = Annotations({name: target.join(theirs[name]) for name, target in targets.items()}).targets
        except InputError as error:
            raise InputError(f"{origin.name}: {error}") from None
    written = dict[str, Any]()
    for target in targets.values():
        written |= target.write(origins[0].steps, runner)
    return written


def are_by_frame(given: Mapping[str, Any]) -> bool:
    """Whether a clip's `boxes` are separate for each frame, and not tracks: a list of arrays, or a ragged list."""
    boxes = given.get("boxes")
    if not isinstance(boxes, list | tuple):
        return False
    return any(map(is_array, boxes)) or len({len(part) for part in boxes if isinstance(part, Sized)}) > 1
