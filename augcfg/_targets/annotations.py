"""A sample's annotations as a whole: an instance that is dropped from one is dropped from all."""

from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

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

    def parts(self, steps: DrawnSteps) -> Iterator[tuple["Annotations", DrawnSteps]]:
        yield self, steps

    def results(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        """Moves each annotation through the steps. The first to drop any instances decides for the rest."""
        results, kept_instances = dict[str, Any](), None
        for target in self.targets.values():
            target, kept = target.follow(steps)
            if target.instances is not None:
                kept = kept_instances = kept if kept_instances is None else kept_instances
            results |= (target if kept is None else target.take(kept)).write(steps, runner)
        return results


@dataclass(slots=True)
class AnnotationsByFrame:
    """The annotations of a clip whose frames each have their own instances. Each result is a list of frames."""

    frames: list[Annotations]

    @staticmethod
    def read(
        given: Mapping[str, Any], frames: int, read: Callable[[dict[str, Any]], Annotations]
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
        return AnnotationsByFrame(each)

    def parts(self, steps: DrawnSteps) -> Iterator[tuple[Annotations, DrawnSteps]]:
        """The annotations that each output frame shows, with that frame's steps."""
        return ((self.frames[frame], its_steps) for frame, its_steps in steps.by_frame())

    def results(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        frames = [shown.results(its_steps, runner) for shown, its_steps in self.parts(steps)]
        return {name: [each[name] for each in frames] for name in (frames[0] if frames else self.frames[0].targets)}


def are_by_frame(given: Mapping[str, Any]) -> bool:
    """Whether a clip's `boxes` are separate for each frame, and not tracks: a list of arrays, or a ragged list."""
    boxes = given.get("boxes")
    if not isinstance(boxes, list | tuple):
        return False
    return any(map(is_array, boxes)) or len({len(part) for part in boxes if isinstance(part, Sized)}) > 1
