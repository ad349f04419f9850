"""A sample's boxes, keypoints, labels and instance masks, which stay in step as instances are dropped."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augcfg._config.targets import BoxesOptions, KeypointsOptions, TargetOptions
from augcfg._core.canvas import Canvas
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array
from augcfg._sources import SourceOptions
from augcfg._sources.arrays import is_array
from augcfg._sources.color_masks import with_colors
from augcfg._targets.boxes import Boxes
from augcfg._targets.keypoints import Keypoints
from augcfg._targets.labels import Labels
from augcfg._targets.pixels import open_instances
from augcfg._targets.routes import Route


@dataclass(slots=True)
class Annotations:
    boxes: dict[str, Boxes] = field(default_factory=dict)
    keypoints: dict[str, Keypoints] = field(default_factory=dict)
    labels: Labels | None = None
    masks: Array | None = None
    """`(F, N, [D,] H, W)`."""

    @staticmethod
    def read(
        given: Mapping[str, Any], declared: Mapping[str, TargetOptions], main: Canvas, options: SourceOptions
    ) -> "Annotations":
        read = Annotations()
        for name, value in given.items():
            stated = declared.get(name)
            if isinstance(stated, BoxesOptions | KeypointsOptions) and len(main.size) != 2:
                raise InputError(f"{name} cannot go with a volume; boxes and keypoints lie on an image or a video")
            if isinstance(stated, BoxesOptions):
                read.boxes[name] = Boxes.read(value, name, stated, main.size, main.frames)
            elif isinstance(stated, KeypointsOptions):
                read.keypoints[name] = Keypoints.read(value, name, stated, main.frames)
            elif name == "masks":
                read.masks = open_instances(value, main, with_colors(options, stated))
        counts = read._counts()
        if "labels" in given:
            read.labels = Labels.read(given["labels"], main.frames, next(iter(counts.values()), None))
            counts["labels"] = len(read.labels)
        _check_counts(counts)
        return read

    def follow(self, route: Route) -> tuple[dict[str, Any], Array | None]:
        """All but the masks at the route's end, and the instances that are kept: `None` for all."""
        results, kept, clip = {}, None, route.frames is not None
        for name, boxes in self.boxes.items():
            corners, left = boxes.follow(route)
            places = np.flatnonzero(left.any(0) if clip else left)
            if clip:
                corners[~left] = 0
                results[f"{name}_visible"] = left.take(places, 1)
            results[name] = boxes.written(corners.take(places, -2), route.end)
            if name == "boxes" and len(places) < left.shape[-1]:
                kept = places
        for name, keypoints in self.keypoints.items():
            rows, visible = keypoints.follow(route)
            if kept is not None and keypoints.instances is not None:
                rows, visible = rows.take(kept, -3), visible.take(kept, -2)
            results[name], results[f"{name}_visible"] = rows, visible
        if self.labels is not None:
            results["labels"] = self.labels.take(kept, route.frames)
        return results, kept

    def _counts(self) -> dict[str, int]:
        counts = {"boxes": self.boxes["boxes"].corners.shape[-2]} if "boxes" in self.boxes else {}
        if self.masks is not None:
            counts["masks"] = self.masks.shape[1]
        return counts | {name: each.instances for name, each in self.keypoints.items() if each.instances is not None}


def by_frame(given: Mapping[str, Any], frames: int | None) -> list[dict[str, Any]] | None:
    """Each frame's own annotations, if `boxes` is a list of arrays or of unequal lists, and so does not hold tracks."""
    boxes = given.get("boxes")
    if frames is None or not isinstance(boxes, list | tuple):
        return None
    if not any(map(is_array, boxes)) and len({len(part) for part in boxes if isinstance(part, Sized)}) < 2:
        return None
    for name, value in given.items():
        if not (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0) or len(value) != frames:
            raise InputError(
                f"{name} needs an entry for each of the clip's {frames} frames, as boxes is a list of frames; "
                "for instances that last through the clip, pass boxes as one (F, N, 4) array"
            )
    return [{name: value[frame] for name, value in given.items()} for frame in range(frames)]


def _check_counts(counts: Mapping[str, int]) -> None:
    if len(set(counts.values())) > 1:
        first, expected = next(iter(counts.items()))
        name, count = next(item for item in counts.items() if item[1] != expected)
        raise InputError(
            f"{name} has {count} entries, but {first} has {expected}, so row {min(count, expected)} has no partner; "
            "give one for each instance"
        )
