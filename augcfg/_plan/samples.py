"""One sample with all its targets, from what was passed to what is returned."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from augcfg._backends import host_backend
from augcfg._backends.base import Backend, Job
from augcfg._config.targets import RESERVED
from augcfg._core.canvas import Canvas
from augcfg._core.draws import Samples
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array, Nums, at_frame
from augcfg._core.primitives import Lowered
from augcfg._plan.planner import MAIN_TARGETS, Planner, main_target
from augcfg._plan.pushdown import push_frames
from augcfg._plan.records import Recording, RecordingDraws, Replay, ReplayDraws
from augcfg._plan.taped import PATIENCE, TapedPlanner
from augcfg._sources import Source, SourceOptions
from augcfg._sources.color_masks import with_colors
from augcfg._sources.device import DeviceSource
from augcfg._sources.device_arrays import on_device
from augcfg._targets.annotations import Annotations, by_frame
from augcfg._targets.layers import geometry_of, seen_by_masks
from augcfg._targets.pixels import instance_source, open_layer
from augcfg._targets.routes import Route
from augcfg._targets.tensors import like
from augcfg.ops._hints import hint


@dataclass(slots=True)
class Sample:
    """It is also the `Scene` that operators look at."""

    planner: TapedPlanner
    backend: Backend
    given: Mapping[str, Any]
    start: Canvas
    """What the targets lie on as they are given."""
    sources: dict[str, Source] = field(default_factory=dict)
    """The pixel targets but `masks`, with the main one first."""
    annotations: Annotations | None = None
    stills: list["Sample"] = field(default_factory=list)
    """In place of `annotations`, for a clip whose frames each have instances of their own."""
    primitives: list[Lowered] = field(default_factory=list)
    seen: dict[tuple[str, str], Nums] = field(default_factory=dict)
    record: dict[str, Any] | None = None

    @staticmethod
    def open(planner: TapedPlanner, given: Mapping[str, Any], args: Mapping[str, Any], backend: Backend) -> "Sample":
        """Reads the headers of the pixel targets, and checks all the targets against the main one."""
        kind = main_target(given)
        check_names(planner, given, kind)
        source = planner.open_main(kind, given[kind], args)
        sample = Sample(planner, backend, given, planner.canvas(source, kind), {kind: source})
        return sample if len(given) == 1 else sample.open_layers(planner.options).read_annotations()

    def open_layers(self, options: SourceOptions) -> Self:
        for name, value in self.given.items():
            if is_layer(self.planner, name):
                stated = self.planner.targets[name]
                self.sources[name] = open_layer(value, name, stated.kind, self.start, with_colors(options, stated))
        return self

    def read_annotations(self) -> Self:
        rest = {name: value for name, value in self.given.items() if name not in self.sources}
        for frame, given in enumerate(by_frame(rest, self.start.frames) or ()):
            still = Sample(self.planner, self.backend, given, replace(self.start, frames=None))
            try:
                self.stills.append(still.read_annotations())
            except InputError as error:
                raise InputError(f"frame {frame}: {error}") from None
        if rest and not self.stills:
            self.annotations = Annotations.read(rest, self.planner.targets, self.start, self.planner.options)
        return self

    def plan(self, key: int, args: Mapping[str, Any], record: bool = False) -> dict[str, Job]:
        if not record:
            jobs = None if args else self.planner.taped(self.sources, key, self.backend, len(self.given) > 1)
            if jobs and len(self.given) > len(self.sources):
                kind = self.start.kind
                self.primitives = self.planner.primitives(self.sources[kind], kind, Samples(key, args))
            return jobs or self.plan_stages(key, args)
        recording = Recording(key, args, self)
        jobs = self.planner.plan(self.sources, recording, self.backend, RecordingDraws)
        self.record = recording.written(self.planner.nodes, self.start, self.primitives)
        return jobs

    def plan_stages(self, key: int, args: Mapping[str, Any]) -> dict[str, Job]:
        """Jobs whose primitives and stages can be looked at, as those from a tape cannot."""
        return self.planner.plan(self.sources, Samples(key, args, self), self.backend)

    def planning(self, key: int, args: Mapping[str, Any]) -> str:
        """For `explain`: whether tapes will plan such samples."""
        if not self.backend.plays_tapes:
            return ""
        if args:
            return "in Python, as the call has args"
        obstacle = self.planner.obstacle(self.sources, key, self.backend, len(self.given) > 1)
        return f"in Python, as {obstacle}" if obstacle else f"compiled, once {PATIENCE} samples have gone this way"

    def replay(self, replay: Replay) -> dict[str, Job]:
        replay.check_input(self.start)
        replay.scene = self
        return self.planner.plan(self.sources, replay, self.backend, ReplayDraws)

    def run(self, jobs: Mapping[str, Job], route: Route | None = None) -> dict[str, Any]:
        """All the results, in the order of the targets."""
        rest = self.finish(route)
        pixels = {name: like(self.given[name], self.backend.run(job)) for name, job in jobs.items()}
        return dict.fromkeys(self.given) | pixels | rest

    def finish(self, route: Route | None = None) -> dict[str, Any]:
        """The results that are not those of `sources`."""
        results, instances = self.follow(route)
        if instances is not None:
            results["masks"] = self.backend.run(instances)
        for name, result in results.items():
            if name != "labels" and not self.stills:
                results[name] = like(self.given[name.removesuffix("_visible")], result, same_device=name != "masks")
        return results if self.record is None else results | {"record": self.record}

    def follow(self, route: Route | None = None) -> tuple[dict[str, Any], Job | None]:
        """The annotations at the end of the route, by default the steps', and the job for any instance masks left."""
        if self.stills:
            frames = [still.finish(part) for still, part in self._stills_shown(route or self._route())]
            names = frames[0] if frames else self.stills[0].given
            return {name: [each[name] for each in frames] for name in names}, None
        if self.annotations is None:
            return {}, None
        route = route or self._route()
        results, kept = self.annotations.follow(route)
        masks = self.annotations.masks
        if masks is None:
            return results, None
        masks = masks if kept is None else masks.take(kept, 1)
        if masks.shape[1]:
            source = instance_source(masks, self.start.frames)
            return results, self.planner.layer_job("masks", source, self.primitives, self.backend)
        leading = () if route.frames is None else (len(route.frames),)
        return results | {"masks": self.backend.nothing((*leading, 0, *route.end), masks.dtype)}, None

    def boxes(self) -> Array:
        if self.stills:
            return np.concatenate(
                [np.empty((0, 4)), *(still.boxes() for still, _ in self._stills_shown(self._route()))]
            )
        if self.annotations is None or "boxes" not in self.annotations.boxes:
            return np.empty((0, 4))
        corners, share = self.annotations.boxes["boxes"].moved(self._route())
        return np.asarray(corners[share > 0])

    def mask(self) -> Array | None:
        source, masks = self.sources.get("mask"), self.annotations.masks if self.annotations else None
        if source is None and self.stills:
            shown = [mask for still, _ in self._stills_shown(self._route()) if (mask := still.mask()) is not None]
            return np.concatenate(shown) if shown else None
        if source is None:
            if masks is None or not masks.shape[1]:
                return None
            source = instance_source(masks if on_device(masks) else masks.any(1, keepdims=True), self.start.frames)  # type: ignore[arg-type]
        is_here = isinstance(source, DeviceSource) or not self.backend.fuses
        backend = self.backend if is_here else host_backend("numpy")
        pixels = backend.to_host(backend.run(self.planner.foreground_job(source, self.primitives, backend)))
        if "mask" not in self.sources:
            pixels = np.asarray(pixels.any(-1, keepdims=True))
        return pixels[None] if source.frames is None else pixels

    def _stills_shown(self, route: Route) -> Iterator[tuple["Sample", Route]]:
        """For each frame at the route's end, the still that it shows, with that frame's geometry."""
        geometry, _ = push_frames(seen_by_masks(self.primitives))
        for place, frame in enumerate(route.frames or ()):
            yield replace(self.stills[frame], primitives=at_frame(geometry, place)), route.of_frame(place)

    def _route(self) -> Route:
        geometry, frames = push_frames(geometry_of(self.primitives))
        if frames is None and self.start.frames is not None:
            frames = range(self.start.frames)
        return Route.forwards(self.start.size, geometry, frames)


def present(targets: Mapping[str, Any]) -> dict[str, Any]:
    """A `None` target counts as absent."""
    return {name: value for name, value in targets.items() if value is not None}


def is_layer(planner: Planner, name: str) -> bool:
    """Whether the target is one array of pixels that lies on the main one."""
    if name in MAIN_TARGETS or name in ("masks", "labels"):
        return False
    return planner.targets[name].kind in ("image", "mask", "heatmap")


def check_names(planner: Planner, targets: Mapping[str, Any], kind: str) -> None:
    for name in targets:
        if name == kind:
            continue
        if name in RESERVED or name.endswith("_visible"):
            raise InputError(f"{name} is a reserved name that this call does not take; leave it out")
        if name not in planner.targets and name not in ("labels", "points"):
            raise InputError(
                f"{name} is not a declared target; {hint(name, [*planner.targets, 'labels'], 'targets')} "
                f"(to declare it, give targets.{name}.kind: image, mask, heatmap, boxes or keypoints)"
            )
        if kind == "points":
            raise InputError(f"{name} cannot go with points; it needs an image, a video or a volume to lie on")
