"""Crops that look at the boxes or the mask, as they stand at that step."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Interpolation, Move, Resize
from augcfg._ir.numbers import Num, Nums, ceil, clip, floor, maximum, minimum
from augcfg._ir.target_view import TargetView
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import FlatSize, Numeric, Size
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._geometry.borders import WindowOperator
from augcfg.ops._geometry.resize_and_pad import spatial_size


class BoxSafeCrop(Operator):
    """A random window that holds all the `boxes`, as Albumentations' `BBoxSafeRandomCrop`.

    With `size` it is `RandomSizedBBoxSafeCrop`. Each edge falls anywhere between the boxes and the image's edge, and
    is rounded outwards, where Albumentations truncates and can shave a box. With no boxes the window has the image's
    aspect ratio and at least `1 − erosion_rate` of its height. One window holds over a clip.
    """

    examples = ({"erosion_rate": 0.3, "size": [64, 96]}, {"erosion_rate": {"uniform": [0, 0.5]}})

    op: Literal["box_safe_crop"] = "box_safe_crop"
    erosion_rate: Annotated[Value, Numeric(ge=0, le=1, per_frame=False)] = 0.0
    """The share of the width and of the height of the boxes' common bounds that may be cut, half at each side."""
    size: FlatSize | None = None
    """The `[height, width]` to resize the window to."""
    interpolation: Interpolation = "linear"
    """The resampling filter."""
    antialias: bool = True
    """Whether the filter widens when shrinking."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_flat()
        canvas.require_pixels()
        bounds, erosion = draw.observe("boxes", 4, _bounds), draw.value("erosion_rate")
        if bounds:
            axes = zip("yx", bounds[:2], bounds[2:], canvas.size, strict=True)
            start, size = zip(*[_around(draw, erosion, *axis) for axis in axes], strict=True)
        else:
            height, width = canvas.size
            rows = draw.integer("height", maximum(floor(height * (1 - erosion)), 1), height)
            size = rows, maximum(rows * width // height, 1)
            start = draw.integer("y", 0, height - rows), draw.integer("x", 0, width - size[1])
        yield Move.window(start, size)
        if self.size is not None:
            yield Resize.between(size, draw.vector("size", 2), self.interpolation, self.antialias)


def _bounds(targets: TargetView) -> Nums:
    """The top, left, bottom and right of all the boxes."""
    boxes = targets.boxes()
    return (*boxes[:, [1, 0]].min(0).tolist(), *boxes[:, [3, 2]].max(0).tolist()) if len(boxes) else ()


def _around(draw: Draws, erosion: Num, axis: str, low: Num, high: Num, limit: Num) -> tuple[Num, Num]:
    """The start and extent of a random interval that holds the eroded bounds."""
    eroded = (high - low) * erosion / 2
    start = draw.integer(f"{axis} start", 0, clip(floor(low + eroded), 0, limit - 1))
    return start, draw.integer(f"{axis} end", clip(ceil(high - eroded), start + 1, limit), limit) - start


class MaskAwareCrop(WindowOperator):
    """A window that holds a random labelled pixel of `mask`, as Albumentations' `CropNonEmptyMaskIfExists`.

    Without a `mask` it looks at `masks`. Padding from earlier steps never counts as labelled. With no labelled pixel,
    every position is equally likely. One window holds over a clip.
    """

    examples = ({"size": [24, 32]}, {"size": [20, 70], "ignore_values": [255], "out_of_bounds_policy": "pad"})

    op: Literal["mask_aware_crop"] = "mask_aware_crop"
    size: Size
    """`[height, width]` or `[depth, height, width]`."""
    ignore_values: tuple[Annotated[int, Field(ge=-(2**63), lt=2**64)], ...] = ()
    """Labels that count as background, as 0 does."""
    ignore_channels: tuple[Annotated[int, Field(ge=0, le=2**30)], ...] = ()
    """Channels of `mask` that are not looked at."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        size, start = spatial_size(draw, canvas, "size"), []
        pixel = draw.observe("pixel", len(size), partial(self._labelled_pixel, draw.unit("pixel")))
        for axis, (name, extent, limit) in enumerate(zip("zyx"[-len(size) :], size, canvas.size, strict=True)):
            first, last = minimum(limit - extent, 0), maximum(limit - extent, 0)
            if pixel:
                start.append(clip(floor(pixel[axis]) - draw.integer(name, 0, extent - 1), first, last))
            else:
                start.append(draw.integer(name, first, last))
        yield self.window(draw, canvas, tuple(start), size)

    def _labelled_pixel(self, unit: Num, targets: TargetView) -> Nums:
        mask = targets.mask()
        if mask is None:
            return ()
        labelled = mask != 0
        for value in self.ignore_values:
            labelled &= mask.view(np.uint8) != value if mask.dtype == bool else mask != value
        labelled[..., [channel for channel in self.ignore_channels if channel < mask.shape[-1]]] = False
        places = np.flatnonzero(labelled.any(-1))
        if not len(places):
            return ()
        return tuple(map(float, np.unravel_index(places[int(unit * len(places))], mask.shape[:-1])[1:]))
