"""A mosaic of any number of samples, on a grid of equal cells."""

import math
from itertools import product
from operator import add, gt, mul
from typing import Annotated, Literal

from pydantic import Field

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas, in_words
from augcfg._ir.geometry import Border, Box
from augcfg._ir.mixing import Paste
from augcfg._ir.numbers import concrete
from augcfg._model.base import Lowering
from augcfg._model.numeric import FillValues, FlatSize, Numeric, fill_values
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._mixing.base import MixingStep

_Count = Annotated[int, Field(ge=1, le=31)]
_ROUNDING = 1e-9
"""So that 0.29 of 100 pixels is 29."""


class GridMosaic(MixingStep):
    """Lays samples on a grid of equal cells and takes a window of that, as Albumentations' `Mosaic`.

    Each is unscaled and in the middle of its cell, and what overhangs is cut, so resize them in an earlier step. The
    sample gets the cell that shows most, and partners get the others that show, row by row. Instances are joined in
    that order. Classes mix by the pixels that each sample shows.
    """

    examples = (
        {"cell_size": [48, 64], "size": [64, 80], "fill_values": 114},
        {"grid": [1, 3], "cell_size": 30},
        {"grid": [3, 3], "cell_size": [20, 60], "size": 50, "position": [1, 0.3]},
    )
    covers_instances = True

    op: Literal["grid_mosaic"] = "grid_mosaic"
    grid: tuple[_Count, _Count] = (2, 2)
    """`[rows, columns]` of cells."""
    cell_size: FlatSize
    """A cell's `[height, width]`."""
    size: FlatSize | None = None
    """The window's `[height, width]`. By default it is the whole grid."""
    position: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=0, le=1, per_frame=False)] = Uniform(0.3, 0.7)
    """The window's `[x, y]`: at 0 it touches the grid's left or top edge, and at 1 the opposite one."""
    fill_values: FillValues = 0.0
    """What the rest of a cell holds, in the image's own units: one value, or one a channel."""
    mask_fill: Annotated[Value, Numeric(integer=True)] | None = None
    """What it holds in masks, in place of each mask's own `fill`."""

    @property
    def partners(self) -> int:  # type: ignore[override]
        return math.prod(self.grid) - 1

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        draw.alone("mixes samples")
        canvas.require_flat()
        canvas.require_pixels()
        view, cells = self._cells(draw)
        own = draw.own_sample()
        samples, origins = (own, *map(draw.partner, range(len(cells) - 1))), []
        for sample, cell in zip(samples, cells, strict=True):
            if sample.frames != own.frames or 0 in sample.size:
                raise InputError(
                    f"{sample.label} is {in_words(sample.size, sample.frames)} at this step, but the sample is "
                    f"{in_words(own.size, own.frames)}; give them one number of frames, and pixels, in an earlier step"
                )
            axes = zip(cell.low, cell.size, concrete(sample.size), strict=True)
            origins.append(tuple([low + int((room - extent) / 2) for low, room, extent in axes]))
        border = Border("pad", fill_values(draw), draw.value("mask_fill"))
        yield Paste(view.high, samples, tuple(origins), tuple(map(view.overlap, cells)), border)

    def _cells(self, draw: Draws) -> tuple[Box[int], list[Box[int]]]:
        """The window, and in its coordinates the cells that show, the sample's first."""
        cell = concrete(draw.vector("cell_size", 2))
        whole = tuple(map(mul, self.grid, cell))
        size = whole if self.size is None else concrete(draw.vector("size", 2))
        if any(map(gt, size, whole)):
            raise InputError(
                f"size is {in_words(size)}, but the grid is only {in_words(whole)}; use more or larger cells"
            )
        starts, view = [], Box((0, 0), size)
        for share, total, extent, step in zip(
            concrete(draw.vector("position", 2))[::-1], whole, size, cell, strict=True
        ):
            starts.append(range(-(int(share * (total - extent) + _ROUNDING) % step), extent, step))
        cells = [Box(low, tuple(map(add, low, cell))) for low in product(*starts)]
        most = max(cells, key=lambda each: math.prod(view.overlap(each).size))
        return view, [most, *(each for each in cells if each is not most)]
