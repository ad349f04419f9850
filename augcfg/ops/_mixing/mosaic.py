"""Mosaic: four samples around one point."""

from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Border, Box
from augcfg._ir.mixing import Paste
from augcfg._ir.numbers import concrete, floor
from augcfg._model.base import Lowering
from augcfg._model.numeric import FillValues, FlatSize, Numeric, fill_values
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._mixing.base import MixingStep

_ROUNDING = 1e-9
"""So that 0.29 of 100 pixels is 29."""


class Mosaic(MixingStep):
    """Puts the sample top left on a canvas, and three partners top right, bottom left and bottom right.

    Each is unscaled, with its inner corner on the centre, and what overhangs is cut. Instances are joined in that
    order. Classes mix by the pixels that each sample shows.
    """

    examples = ({"size": [64, 80], "fill_values": 114}, {"size": 120, "center": [0.5, 0.4]})
    partners = 3
    covers_instances = True
    is_traceable = True

    op: Literal["mosaic"] = "mosaic"
    size: FlatSize
    """The canvas, `[height, width]`."""
    center: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=0, le=1, per_frame=False)] = Uniform(0.25, 0.75)
    """Where the four meet: `[x, y]`, in fractions of the canvas."""
    fill_values: FillValues = 0.0
    """What the rest of the canvas holds, in the image's own units: one value, or one a channel."""
    mask_fill: Annotated[Value, Numeric(integer=True)] | None = None
    """What it holds in masks, in place of each mask's own `fill`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_flat()
        samples, (height, width) = self.samples(draw, same_size=False), concrete(draw.vector("size", 2))
        across, down = concrete(draw.vector("center", 2))
        y, x = concrete((floor(down * height + _ROUNDING), floor(across * width + _ROUNDING)))
        (own_height, own_width), (above, _), (_, left), _ = (concrete(sample.size) for sample in samples)
        origins = (y - own_height, x - own_width), (y - above, x), (y, x - left), (y, x)
        windows = Box((0, 0), (y, x)), Box((0, x), (y, width)), Box((y, 0), (height, x)), Box((y, x), (height, width))
        border = Border("pad", fill_values(draw), draw.value("mask_fill"))
        yield Paste((height, width), samples, origins, windows, border)
