"""Dilation and erosion."""

import math
from functools import cache
from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import settled
from augcfg._ir.primitives import Extreme
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value

MOST_SIZE = 127


class Morphology(Operator):
    """Gives each channel its greatest or least value in a window, which thickens or thins strokes.

    As OpenCV's `dilate` and `erode`, and Albumentations' `Morphological`. That also filters masks, and fits boxes to
    the result; here masks, boxes and keypoints are left alone. NaN and missing pixels spread as far as the window
    reaches. A volume is filtered slice by slice.
    """

    examples = (
        {"size": 5},
        {"operation": "erode", "size": [2, 3]},
        {"operation": {"choice": ["dilate", "erode"]}, "size": {"uniform": [5, 8]}, "shape": "rectangle"},
    )

    op: Literal["morphology"] = "morphology"
    operation: Annotated[Value, Numeric(names=("dilate", "erode"), per_frame=False)] = "dilate"
    """`dilate` takes the greatest value, so that bright areas grow, and `erode` the least."""
    size: Annotated[
        Value, Numeric(rank=1, lengths=(2,), integer=True, ge=1, le=MOST_SIZE, per_frame=False, shared_draw=True)
    ] = 3
    """The window, up to 127 pixels: one value, or `[height, width]`. An even one reaches a pixel further up or left."""
    shape: Literal["ellipse", "rectangle"] = "ellipse"
    """The part of the window that counts. The ellipse is OpenCV's, but one that is a pixel high is its whole row."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        height, width = map(settled, draw.vector("size", 2))
        radius = (0, height // 2, width // 2)[-len(canvas.size) :]
        yield Extreme(_runs(height, width, self.shape == "ellipse"), draw.value("operation") == "dilate", radius)


@cache
def _runs(height: int, width: int, is_round: bool) -> tuple[tuple[int, int, int], ...]:
    down, across, runs = height // 2, width // 2, []
    for y in sorted(range(-down, height - down), key=abs):
        half = round(across * math.sqrt(1 - (y / down) ** 2)) if is_round and down else across
        runs.append((y, -half, min(half, width - 1 - across)))
    return tuple(runs)
