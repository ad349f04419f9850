"""Holes that fall on the sample's objects, which are its boxes or the connected regions of its mask."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Box
from augcfg._ir.instructions import Holes
from augcfg._ir.label_runs import Runs
from augcfg._ir.numbers import Array, concrete
from augcfg._ir.target_view import TargetView
from augcfg._model.base import Lowering
from augcfg._model.hints import short_repr
from augcfg._model.numeric import ASCENDING, Numeric
from augcfg._random import keys
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._noise.dropout import MOST_HOLES, HoleDropout

_Share = Annotated[float, Field(ge=0, le=1)]
_Shares = Annotated[tuple[_Share, _Share], ASCENDING]
_Label = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class ConstrainedDropout(HoleDropout):
    """Fills rectangles on each object, to hide parts of it, as Albumentations' `ConstrainedCoarseDropout`.

    A hole in a box lies wholly inside it, and is sized by its sides. A hole in a region of the mask is centred on one
    of its pixels, and is sized by the root of its area; a region is pixels of one label that touch, if only by a
    corner. With no objects nothing changes, and a call that lacks their target is warned of. It works on single images,
    takes no `only`, and makes at most 4096 holes.
    """

    examples = (
        {"holes": {"uniform": [1, 3]}, "rel_height": [0.2, 0.4], "rel_width": [0.2, 0.4]},
        {"objects": "mask", "labels": [1, 2], "fill": "color", "mask_fill": 0},
    )

    op: Literal["constrained_dropout"] = "constrained_dropout"
    objects: Literal["boxes", "mask"] = "boxes"
    """The target that has the objects."""
    labels: Annotated[tuple[_Label | str, ...], Field(min_length=1)] | None = None
    """The objects that get holes, by their entries in `labels` or their values in `mask`. By default all of them."""
    labels_from: str = "labels"
    """The target that has the boxes' labels, if it is a further one of kind `labels`."""
    holes: Annotated[Value, Numeric(integer=True, ge=0, le=MOST_HOLES, per_frame=False)] = 1
    """The number of holes on each object. One draw serves all the objects."""
    rel_height: _Shares = (0.1, 0.1)
    """Bounds on a hole's share of its object's height."""
    rel_width: _Shares = (0.1, 0.1)
    """Bounds on a hole's share of its object's width."""

    @model_validator(mode="after")
    def _mask_has_numbers(self) -> Self:
        if self.objects == "mask" and any(isinstance(label, str) or label == 0 for label in self.labels or ()):
            raise ValueError(f"a mask's objects have integer labels other than 0, not {short_repr(self.labels)}")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_flat()
        found: list[Array] = []

        def count_holes(targets: TargetView) -> list[int]:
            found.append(self._find(draw, targets))
            return [len(found[0])]

        (count,) = draw.observe("count", 1, count_holes) or (0,)
        ends = np.zeros((1, 2, 2), int)  # An empty hole, so that `warm` finds the kernel without any objects.
        if count >= 1:
            length = 4 * int(min(concrete(count), MOST_HOLES))
            edges = np.reshape(concrete(draw.observe("holes", length, lambda _: found[0].ravel().tolist())), (-1, 2, 2))
            # A record may hold any numbers, and a kernel trusts that holes lie inside the image.
            ends = np.sort(edges.clip(0, concrete(canvas.size)).astype(int), 1)
        boxes = tuple([Box(tuple(low), tuple(high)) for low, high in ends.tolist()])
        yield from self.cut(Holes(boxes, self.filling(draw, canvas), draw.value("mask_fill")), canvas)

    def _find(self, draw: Draws, targets: TargetView) -> Array:
        """The holes as `(N, 4)`: top, left, bottom and right."""
        if draw.canvas.frames is not None:
            raise InputError("it works on single images, not on clips; use erase, or augment each frame as an image")
        return self._in_boxes(draw, targets) if self.objects == "boxes" else self._in_regions(draw, targets)

    def _in_boxes(self, draw: Draws, targets: TargetView) -> Array:
        boxes = targets.boxes()
        if self.labels is not None and len(boxes):
            boxes = boxes[[label in self.labels for label in _labels_of_boxes(targets, self.labels_from)]]
        objects, shares, places = self._draw_holes(draw, len(boxes))
        low, high = np.rint(boxes[objects, 1::-1]), np.rint(boxes[objects, :1:-1])
        size = np.floor((high - low) * shares)
        corner = low + np.floor((high - low - size + 1) * places)
        return np.hstack([corner, corner + size])

    def _in_regions(self, draw: Draws, targets: TargetView) -> Array:
        mask = targets.foreground()
        if mask is None or not mask.size:
            return np.empty((0, 4))
        if mask.shape[-1] != 1:
            raise InputError(
                f"mask has {mask.shape[-1]} channels, but finding its regions needs one label a pixel; take the argmax "
                "of a one-hot mask, or set targets.mask.colors for a colour-coded one"
            )
        runs = Runs.of(mask[0, ..., 0], ())
        if self.labels is not None:
            chosen = np.isin(runs.labels, self.labels)
            runs = Runs(runs.shape, runs.starts[chosen], runs.ends[chosen], runs.labels[chosen])
        regions, lengths = np.unique(runs.regions(), return_inverse=True)[1], runs.ends - runs.starts
        areas = np.bincount(regions, lengths).astype(np.int64)
        objects, shares, places = self._draw_holes(draw, len(areas))
        # With the runs in the order of their regions, a pixel of a region is a number in that region's range.
        order = np.argsort(regions, kind="stable")
        ends = lengths[order].cumsum()
        pixels = (areas.cumsum() - areas)[objects] + np.floor(places[:, 0] * areas[objects])
        found = np.searchsorted(ends, pixels, "right")
        centres = np.divmod(runs.ends[order][found] - (ends[found] - pixels), runs.shape[1])
        size = np.floor(np.sqrt(areas[objects])[:, None] * shares)
        corner = np.column_stack(centres) - size // 2
        return np.hstack([corner, corner + size])

    def _draw_holes(self, draw: Draws, objects: int) -> tuple[Array, Array, Array]:
        """For each hole: its object, its shares of that object's height and width, and two numbers that place it."""
        each = draw.value("holes")
        if (count := objects * each) > MOST_HOLES:
            raise InputError(
                f"{objects} objects with {each} holes each make {count}, but the limit is {MOST_HOLES}; choose fewer "
                "with `labels`, or clear the specks from the mask"
            )
        key = draw.noise_key("holes", per_frame=False)
        units = concrete(keys.to_unit(keys.branches(key, 4 * count))).reshape(count, 4)
        least, most = np.transpose([self.rel_height, self.rel_width])
        return np.repeat(np.arange(objects), each), least + units[:, :2] * (most - least), units[:, 2:]


def _labels_of_boxes(targets: TargetView, name: str) -> list[Any]:
    given = targets.labels(name)
    if given is None:
        raise InputError(f"it chooses boxes by their labels, but the call has none; pass {name}=, one for each box")
    labels = [label.tolist() if hasattr(label, "tolist") else label for label in given]
    if any(isinstance(label, list | tuple) for label in labels):
        raise InputError(f"it chooses boxes by their labels, so each entry of {name} must be one number or name")
    return labels
