"""Maps predictions from the output of a recorded call back onto its input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augcfg._backends.base import Backend
from augcfg._config.targets import ImageOptions
from augcfg._core import coordinates
from augcfg._core.errors import InputError
from augcfg._core.geometry import TakeFrames
from augcfg._core.numbers import map_arrays
from augcfg._core.primitives import Lowered
from augcfg._plan.lowering import lower
from augcfg._plan.planner import Planner
from augcfg._plan.pushdown import push_frames
from augcfg._plan.records import Replay, ReplayDraws
from augcfg._plan.samples import Sample, check_names
from augcfg._plan.taped import TapedPlanner
from augcfg._targets.layers import geometry_of
from augcfg._targets.routes import Route


def invert(planner: TapedPlanner, replay: Replay, targets: Mapping[str, Any], backend: Backend) -> dict[str, Any]:
    start = replay.start
    _check_targets(planner, targets, start.kind)
    end = replace(start)
    forwards = geometry_of(lower([ReplayDraws(node, replay, end) for node in planner.nodes]))
    geometry, frames = _by_input_frame(forwards, start.frames)
    sample = Sample(planner, backend, targets, end)
    sample.open_layers(replace(planner.options, layout=planner.config.output.layout)).read_annotations()
    sample.primitives = _inverse(geometry, for_pixels=bool(sample.sources) or "masks" in targets)
    if frames is not None:
        sample.primitives.insert(0, Lowered(TakeFrames(frames), "frames", end.size))
    jobs = {
        name: planner.layer_job(name, source, sample.primitives, backend, as_given=True)
        for name, source in sample.sources.items()
    }
    return sample.run(jobs, Route.backwards(end.size, geometry, frames))


def _check_targets(planner: Planner, targets: Mapping[str, Any], kind: str) -> None:
    check_names(planner, targets, kind)
    for name in targets:
        if name == "points" or isinstance(planner.targets.get(name), ImageOptions):
            raise InputError(
                f"{name} cannot be inverted, as only geometry is undone; invert takes masks, boxes, keypoints, labels "
                "and heatmaps, so pass pixels as a target of kind heatmap"
            )


def _by_input_frame(primitives: list[Lowered], frames: int | None) -> tuple[list[Lowered], tuple[int, ...] | None]:
    """The geometry with a value for each input frame, and the first output frame that shows each."""
    if frames is None:
        return primitives, None
    geometry, shown = push_frames(primitives)
    first = {source: place for place, source in reversed(list(enumerate(range(frames) if shown is None else shown)))}
    if len(first) < frames:
        raise InputError(
            f"{_first_to_drop_frames(primitives, frames)} cannot be inverted: "
            f"the output shows only {len(first)} of the input's {frames} frames"
        )
    order = tuple([first[frame] for frame in range(frames)])
    return map_arrays(geometry, lambda values: values[np.array(order)]), order


def _first_to_drop_frames(primitives: Sequence[Lowered], frames: int) -> str:
    shown: Sequence[int] = range(frames)
    for item in primitives:
        if isinstance(item.primitive, TakeFrames):
            shown = [shown[i] for i in item.primitive.index]
            if len(set(shown)) < frames:
                break
    return item.step


def _inverse(geometry: Sequence[Lowered], for_pixels: bool) -> list[Lowered]:
    """Points go back through a curved warp as it is, so only pixels need its inverse."""
    undone = []
    for item in reversed(geometry):
        primitive = item.primitive
        if coordinates.is_geometric(primitive) and (for_pixels or coordinates.keeps_lines(primitive)):
            try:
                undone.append(Lowered(coordinates.inverse(primitive, item.size), item.step, primitive.size))
            except InputError as error:
                raise InputError(f"{item.step} cannot be inverted: {error}") from None
    return undone
