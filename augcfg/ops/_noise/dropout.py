"""Steps that blank parts of an image. They change masks only when given a `mask_fill`, and never boxes or keypoints."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Box
from augcfg._ir.instructions import Fill, Grid, Holes, SaltAndPepper
from augcfg._ir.numbers import (
    Condition,
    Num,
    Nums,
    ceil,
    clip,
    exp,
    floor,
    largest,
    maximum,
    minimum,
    rint,
    sqrt,
    where,
)
from augcfg._ir.primitives import Measure, Pointwise
from augcfg._model.base import Lowering, Operator
from augcfg._model.nonfinite import is_nan
from augcfg._model.numeric import ASCENDING, FillValues, NonNegative, Numeric, Probability, fill_values
from augcfg._random.draws import Draws
from augcfg._random.values import Per, Value

MOST_HOLES = 4096
_MOST_LEVELS = 2**16
_ATTEMPTS = [(f"area {i}", f"ratio {i}") for i in range(10)]
_Fraction = Annotated[float, Field(ge=0, le=1)]
_Ratio = Annotated[float, Field(ge=1e-6, le=1e6)]


class DropoutOperator(Operator):
    """An operator that overwrites pixels, and optionally the masks under them."""

    fill_values: FillValues = 0.0
    """In the image's own units: one value, or one a channel."""
    mask_fill: Annotated[Value, Numeric(integer=True)] | None = None
    """What masks become where the image is dropped. By default they are left alone."""


class HoleDropout(DropoutOperator):
    """An operator that fills rectangles with a constant or with noise."""

    fill: Literal["constant", "normal", "uniform", "color", "mean"] = "constant"
    """`constant` is `fill_values`, and `normal` is noise about them. `uniform` is noise over the whole range, and
    `color` one random colour a hole; these two need a full scale. `mean` is the mean colour of the frame."""
    fill_std: NonNegative = 1.0
    """The deviation of `normal` noise, in the image's own units."""
    per: Per = "sample"
    """Whether a clip keeps its holes in one position, or each frame gets new ones."""

    def needs_full_scale(self) -> bool:
        return self.fill in ("uniform", "color")

    def filling(self, draw: Draws, canvas: Canvas) -> Fill:
        if self.fill == "constant":
            return Fill("constant", fill_values(draw))
        if self.fill == "normal":
            if any(map(is_nan, means := draw.per_channel("fill_values"))):
                raise InputError("`fill: normal` is noise about fill_values, which cannot be nan")
            return Fill("normal", means, draw.noise_key(), draw.value("fill_std"))
        if self.fill == "mean":
            return Fill("mean", (0.0,) * canvas.channels, spread=1.0)
        levels = canvas.levels(_MOST_LEVELS)
        key = draw.noise_key(per_frame=self.fill == "uniform" or self.per == "frame")
        return Fill(self.fill, (canvas.min_value,) * canvas.channels, key, canvas.span / (levels - 1), levels)

    def cut(self, holes: Holes | Grid, canvas: Canvas) -> Lowering:
        if self.fill == "mean":
            yield Measure()
        yield Pointwise((holes, canvas.clamp()) if self.fill == "normal" else (holes, *canvas.within_type()))


class Erase(HoleDropout):
    """Fills rectangles, each wholly inside the image and equally likely anywhere. It may follow `normalize`.

    By default it is torchvision's `RandomErasing`: ten tries at a hole of `scale` and `ratio`, with `fill: normal` for
    its `value="random"`. With `size` or `rel_size`, drawn anew for each hole, it is Albumentations' `CoarseDropout`,
    whose `random` and `random_uniform` fills are `uniform` and `color`; there is no inpainting. In a volume, a hole
    with no depth of its own goes through every slice.
    """

    examples = (
        {"holes": {"uniform": [1, 4]}, "rel_size": {"uniform": [0.1, 0.3]}},
        {},
        {"fill": "normal", "fill_values": 0.5, "fill_std": 0.2, "per": "frame"},
        {"holes": 3, "size": [{"uniform": [4, 12]}, 9], "fill": "uniform"},
        {"holes": 3, "fill": "color", "mask_fill": 7},
        {"holes": 2, "size": 9, "fill": "mean"},
    )

    op: Literal["erase"] = "erase"
    holes: Annotated[Value, Numeric(integer=True, ge=0, le=MOST_HOLES)] = 1
    """The number of holes. They may overlap."""
    size: Annotated[Value, Numeric(rank=1, lengths=(2, 3), integer=True, ge=0)] | None = None
    """A hole's `[(depth,) height, width]` in pixels, cut to the image's."""
    rel_size: Annotated[Value, Numeric(rank=1, lengths=(2, 3), ge=0, le=1)] | None = None
    """The same in fractions of the image's size."""
    rounding: Literal["down", "up"] = "down"
    """How `rel_size` becomes whole pixels. With `up`, a hole in a thin volume still takes a slice."""
    scale: Annotated[tuple[_Fraction, _Fraction], ASCENDING] | None = None
    """Bounds on a hole's share of the area; `[0.02, 0.33]` by default."""
    ratio: Annotated[tuple[_Ratio, _Ratio], ASCENDING] | None = None
    """Bounds on a hole's height over its width, as in torchvision; `[0.3, 3.3]` by default."""

    @model_validator(mode="after")
    def _one_way_to_size(self) -> Self:
        given = [name for name in ("size", "rel_size", "scale", "ratio") if getattr(self, name) is not None]
        if len(given) > 1 and given != ["scale", "ratio"]:
            raise ValueError(f"give size, or rel_size, or scale and ratio, not {' and '.join(given)}")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        count = draw.value("holes")
        boxes = tuple([self._hole(draw.again(i), canvas.size, i < count) for i in range(largest(count))])
        yield from self.cut(Holes(boxes, self.filling(draw, canvas), draw.value("mask_fill")), canvas)

    def _hole(self, draw: Draws, limits: Nums, wanted: Num) -> Box:
        """A random box. It is empty in the samples and frames that drew fewer holes, where `wanted` is false."""
        size = self._drawn_size(draw, *limits[-2:]) if self.size is self.rel_size is None else self._size(draw, limits)
        low, high = [], []
        for axis, extent, limit in zip("zyx"[-len(limits) :], (*limits[: -len(size)], *size), limits, strict=True):
            low.append(draw.integer(axis, 0, limit - extent, self.per == "frame"))
            high.append(low[-1] + extent * wanted)
        return Box(tuple(low), tuple(high))

    def _size(self, draw: Draws, limits: Nums) -> Nums:
        name = "rel_size" if self.size is None else "size"
        given = draw.value(name, len(limits))
        given = given if isinstance(given, tuple) else (given,) * len(limits)
        if not 2 <= len(given) <= len(limits):
            raise InputError(f"{name} has {len(given)} values, but the {draw.canvas.kind} has {len(limits)} axes")
        pairs = zip(given, limits[-len(given) :], strict=True)
        whole = floor if self.rounding == "down" else ceil
        return tuple([whole(value * limit) if self.size is None else minimum(value, limit) for value, limit in pairs])

    def _drawn_size(self, draw: Draws, height: Num, width: Num) -> Nums:
        """The height and width of the first attempt that fits, or zeros."""
        (least, most), (flattest, tallest) = self.scale or (0.02, 0.33), self.ratio or (0.3, 3.3)
        rows: Num = 0
        columns: Num = 0
        found: Condition = False
        for area_name, ratio_name in _ATTEMPTS:
            area = height * width * (least + draw.unit(area_name, self.per == "frame") * (most - least))
            ratio = flattest * exp(draw.unit(ratio_name, self.per == "frame") * math.log(tallest / flattest))
            h, w = rint(sqrt(area * ratio)), rint(sqrt(area / ratio))
            fits = (h < height) & (w < width)
            rows, columns, found = where(fits > found, h, rows), where(fits > found, w, columns), found | fits
            if not largest(found < 1):  # Every sample and frame has one.
                break
        return rows, columns


class GridDropout(HoleDropout):
    """Cuts the image into a grid of nearly equal cells, and fills one rectangle in each, through any depth.

    Albumentations' `GridDropout`. Where the size does not divide, the larger cells are spread evenly, not shuffled, and
    an `offset` never pushes a hole out of its cell.
    """

    examples = (
        {"cells": [4, 5]},
        {"ratio": {"uniform": [0.2, 0.8], "per": "frame"}, "fill": "color", "per": "frame"},
        {"cell_size": {"uniform": [6, 15]}, "offset": [2, 1], "fill": "uniform", "mask_fill": 7},
    )

    op: Literal["grid_dropout"] = "grid_dropout"
    ratio: Probability = 0.5
    """A hole's share of its cell's height and width, rounded down. It takes at least one pixel, and leaves one."""
    cells: Annotated[Value, Numeric(rank=1, lengths=(2,), integer=True, ge=1)] | None = None
    """`[rows, columns]` of cells. By default a cell is at least a tenth of each extent, rounded down, and 2 pixels."""
    cell_size: Annotated[Value, Numeric(rank=1, lengths=(2,), integer=True, ge=2, shared_draw=True)] | None = None
    """In place of `cells`, a cell's least `[height, width]`. One draw serves both."""
    offset: Annotated[Value, Numeric(rank=1, lengths=(2,), integer=True, ge=0)] | None = None
    """Every hole's `[x, y]` in its cell, in pixels. By default each is placed at random."""

    @model_validator(mode="after")
    def _one_way_to_size(self) -> Self:
        if self.cells is not None and self.cell_size is not None:
            raise ValueError("give cells or cell_size, not both")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        size, ratio = canvas.size[-2:], draw.value("ratio")
        cells = tuple([maximum(minimum(n, extent), 1) for n, extent in zip(self._cells(draw, size), size, strict=True)])
        smaller = [extent // n for extent, n in zip(size, cells, strict=True)]
        hole, larger_hole = (tuple([_hole_size(cell + extra, ratio) for cell in smaller]) for extra in (0, 1))
        offset = None if self.offset is None else draw.vector("offset", 2)[::-1]
        key, fill = draw.noise_key("places", self.per == "frame"), self.filling(draw, canvas)
        yield from self.cut(Grid(size, cells, hole, larger_hole, offset, key, fill, draw.value("mask_fill")), canvas)

    def _cells(self, draw: Draws, size: Nums) -> Nums:
        if self.cells is not None:
            return draw.vector("cells", 2)
        least = [maximum(extent // 10, 2) for extent in size] if self.cell_size is None else draw.vector("cell_size", 2)
        return tuple([extent // cell for extent, cell in zip(size, least, strict=True)])


def _hole_size(cell: Num, ratio: Num) -> Num:
    return clip(floor(cell * ratio), 1, maximum(cell - 1, 0))


class PixelDropout(DropoutOperator):
    """Sets random pixels to `fill_values`. Each frame of a clip loses different ones.

    Albumentations' `PixelDropout`, except that a mask loses the same pixels as the image, not its own random ones.
    """

    examples = ({"prob": 0.1}, {"prob": {"ramp": [0.1, 0.5]}, "per_channel": True, "fill_values": 1, "mask_fill": 7})

    op: Literal["pixel_dropout"] = "pixel_dropout"
    prob: Probability = 0.01
    """The chance that a pixel is dropped."""
    per_channel: bool = False
    """Whether each channel is dropped on its own. Masks then follow the first."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        hit, fill = rint(draw.value("prob") * 2.0**31), fill_values(draw, whole_pixels=not self.per_channel)
        pepper = SaltAndPepper(draw.noise_key(), self.per_channel, 0, hit, fill, fill, draw.value("mask_fill"))
        yield Pointwise((pepper,))
