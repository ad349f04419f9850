"""SSD's crop, which tries random windows until one overlaps a box enough."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Move
from augcfg._ir.numbers import Array, Key, Nums, clip, concrete, floor
from augcfg._ir.target_view import TargetView
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import ASCENDING
from augcfg._random import keys
from augcfg._random.draws import Draws
from augcfg.ops._geometry.crops import Bounds

_Share = Annotated[float, Field(gt=0, le=1)]
_MOST_ROUNDS = 50
"""torchvision has no limit, and so never ends if `min_iou` lacks 1 and no window can pass."""


class IouCrop(Operator):
    """A random window that overlaps one of the `boxes` enough, as torchvision's `RandomIoUCrop`.

    It draws one of `min_iou`, and takes the first of its attempts that holds the centre of a box whose intersection
    over union with the window is at least that. If none does, it draws again. Boxes whose centres are outside the
    window are dropped. With no boxes, or after 50 draws, nothing is cropped. All frames of a clip share one window.
    """

    examples = ({}, {"min_iou": [0.1], "rel_size": [0.5, 0.8], "attempts": 5})

    op: Literal["iou_crop"] = "iou_crop"
    min_iou: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], Field(min_length=1)] = (
        0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0
    )  # fmt: skip
    """The thresholds to draw from, each as likely. 1 means no crop."""
    rel_size: Annotated[tuple[_Share, _Share], ASCENDING] = (0.3, 1.0)
    """Bounds on the window's share of the input's height, and apart from that of its width."""
    ratio: Bounds = (0.5, 2.0)
    """Bounds on the window's width over its height."""
    attempts: Annotated[int, Field(ge=1, le=1000)] = 40
    """How many windows are tried for each threshold drawn."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_flat()
        search = partial(self._search, draw.noise_key("attempts", per_frame=False), canvas.size)
        if window := draw.observe("window", 4, search):
            # A record may hold any numbers, and a kernel trusts a window with no border.
            start = tuple([clip(floor(at), 0, limit - 1) for at, limit in zip(window[:2], canvas.size, strict=True)])
            size = [clip(floor(n), 1, limit - at) for n, at, limit in zip(window[2:], start, canvas.size, strict=True)]
            canvas.require_pixels()
            yield replace(Move.window(start, tuple(size)), drops_by_centre=True)

    def _search(self, key: Key, size: Nums, targets: TargetView) -> Nums:
        """The top, left, height and width of the window, or `()` for no crop."""
        boxes = targets.boxes()
        for number in range(_MOST_ROUNDS if len(boxes) else 0):
            own = keys.branch(key, number)
            least = self.min_iou[int(keys.to_unit(own) * len(self.min_iou))]
            if least == 1:
                break
            units = concrete(keys.to_unit(keys.branches(own, 4 * self.attempts)))
            if window := self._first_to_pass(units.reshape(2, 2, -1, 1), size, boxes, least):
                return window
        return ()

    def _first_to_pass(self, units: Array, size: Nums, boxes: Array, least: float) -> Nums:
        """Makes all the attempts at once. The arrays' axes are `x` and `y`, the attempts, and the boxes."""
        limits, (smallest, largest) = np.array(size[::-1])[:, None, None], self.rel_size
        extents = np.floor(limits * (smallest + units[0] * (largest - smallest)))
        low = np.floor((limits - extents) * units[1])
        high, (width, height) = low + extents, extents
        box_low, box_high = boxes.T.reshape(2, 2, 1, -1)
        centres = (box_low + box_high) / 2
        overlap = (np.minimum(high, box_high) - np.maximum(low, box_low)).prod(0)
        passes = ((low < centres) & (centres < high)).all(0)
        passes &= overlap >= least * (width * height + (box_high - box_low).prod(0) - overlap)
        passes &= (width >= self.ratio[0] * height) & (width <= self.ratio[1] * height)
        first = passes.argmax() // len(boxes)
        return (*low[::-1, first, 0], *extents[::-1, first, 0]) if passes[first].any() else ()
