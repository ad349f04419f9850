"""Steps whose curve comes from the histogram of each frame's whole input."""

import math
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.histograms import MILLION, Histogram, Rule
from augcfg._ir.instructions import Lookup
from augcfg._ir.numbers import Num, clip, floor, rint, where
from augcfg._ir.primitives import Measure, Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import Number, Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._color import color_spaces as spaces
from augcfg.ops._color.curves import black_at_zero, black_to_white, subtract_black
from augcfg.ops._color.hues import require_color

_MOST_BINS = 2**16
_MOST_ENTRIES = 2**24
_TileCount = Annotated[int, Field(ge=1, le=256)]


class AutoContrast(NeedsFullScale):
    """Stretches each channel so that its darkest value becomes the lowest, and its brightest full scale.

    `linear` is Pillow's and torchvision's `autocontrast`, rounded where they truncate. `cdf` is the default of
    Albumentations' `AutoContrast`, which puts a cutoff's lower end one level higher and also skips the channel numbered
    `ignore`. Integers of up to 16 bits are counted exactly, and other types in 65,536 bins.
    """

    examples = ({}, {"cutoff": {"uniform": [0, 0.1], "per": "frame"}, "method": "cdf", "ignore": 0})

    op: Literal["auto_contrast"] = "auto_contrast"
    cutoff: Annotated[Value, Numeric(ge=0, le=0.5)] = 0.0
    """The share of the pixels that may be clipped at each end: 0.01 is Pillow's `cutoff=1`."""
    method: Literal["linear", "cdf"] = "linear"
    """Whether the values between the ends are spread in proportion, or equalised."""
    ignore: Number | None = None
    """A background value, in the image's own units, that is neither counted nor changed."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        histogram = channel_histogram(canvas, self.method)
        histogram.limit = rint(draw.value("cutoff") * MILLION)
        if self.ignore is not None:
            histogram.ignored = rint(clip((draw.value("ignore") - histogram.low) * histogram.scale, -1, histogram.bins))
        yield from map_by_histogram(histogram, canvas)


class Equalize(NeedsFullScale):
    """Flattens the histogram of each channel, or of luma.

    Integers of up to 16 bits are counted exactly and other types in 65,536 bins, where Albumentations and torchvision
    round all to 8 bits.
    """

    examples = ({}, {"method": "pillow"}, {"per_channel": False})

    op: Literal["equalize"] = "equalize"
    method: Literal["opencv", "pillow"] = "opencv"
    """`opencv` is `equalizeHist`, the default of Albumentations. `pillow` is Pillow's and torchvision's `equalize`."""
    per_channel: bool = True
    """False equalises luma, in 256 bins, and keeps the chroma and any alpha."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        rule: Rule = "cdf" if self.method == "opencv" else "pillow"
        if self.per_channel or canvas.channels == 1:
            yield from map_by_histogram(channel_histogram(canvas, rule), canvas)
            return
        require_color(canvas, "`per_channel: false`", ", or 1")
        canvas.require_clamp("a histogram")
        top, layout = black_to_white(canvas), (canvas.bgr, canvas.channels)
        histogram = Histogram(1, 256, 0.0, 255 / top, rule)
        yield Measure((*subtract_black(canvas), *spaces.binned_luma(top, *layout)), histogram)
        lookup = Lookup(histogram, smooth=top != 255 or canvas.dtype.kind == "f")
        there, back = spaces.to_ycbcr(0.0, *layout, exact=True), spaces.from_ycbcr(0.0, *layout, exact=True)
        yield Pointwise((*black_at_zero((*there, lookup, *back), canvas), canvas.clamp()))


class Clahe(NeedsFullScale):
    """Contrast-limited adaptive histogram equalisation, as OpenCV's and Albumentations' `CLAHE`.

    Three or four channels are colour: CIELAB's lightness is equalised, and alpha is kept. Albumentations rounds Lab to
    8 bits on the way, which this does not, so they differ by a few levels. Any other channels are equalised one by one.
    Values between two bins are interpolated, so deep images keep their depth. A volume's tiles go through its depth.
    """

    examples = (
        {"clip_limit": {"uniform": [1, 4]}},
        {"clip_limit": {"ramp": [2, 40]}, "tiles": [2, 3], "per_channel": True},
    )

    op: Literal["clahe"] = "clahe"
    clip_limit: Annotated[Value, Numeric(ge=0, le=_MOST_BINS)] = 4.0
    """The most that a bin may hold, as a multiple of the mean, which is about the largest gain. 0 sets no limit."""
    tiles: tuple[_TileCount, _TileCount] = (8, 8)
    """`[rows, columns]` of tiles. OpenCV's `tileGridSize` has them the other way round."""
    per_channel: bool = False
    """Whether colour channels, too, are equalised one by one."""
    bins: Annotated[int, Field(ge=2, le=_MOST_BINS)] = 256
    """How many bins span the range, at most one a level. OpenCV has 65,536 for 16 bits. Lightness always has 256."""

    @model_validator(mode="after")
    def _tables_fit(self) -> Self:
        if math.prod(self.tiles) * self.bins > _MOST_ENTRIES:
            tiles = list(self.tiles)
            raise ValueError(f"tiles {tiles} of {self.bins} bins make over 2^24 entries; use fewer of either")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        canvas.require_clamp("a histogram")
        top, layout, limit = black_to_white(canvas), (canvas.bgr, canvas.channels), draw.value("clip_limit")
        if self.per_channel or canvas.channels not in (3, 4):
            histogram = self._tiled(channel_histogram(canvas, "clahe", self.bins), canvas, limit)
            yield from map_by_histogram(histogram, canvas, smooth=canvas.dtype.kind == "f" or histogram.scale != 1)
            return
        histogram = self._tiled(Histogram(1, 256, 0.0, 255 / top, "clahe"), canvas, limit)
        yield Measure((*subtract_black(canvas), *spaces.binned_lightness(top, *layout)), histogram)
        program = *spaces.to_lab(top, *layout), Lookup(histogram, smooth=True), *spaces.from_lab(top, *layout)
        yield Pointwise((*black_at_zero(program, canvas), canvas.clamp()))

    def _tiled(self, histogram: Histogram, canvas: Canvas, limit: Num) -> Histogram:
        """The histogram split into tiles, with the clip limit as a count of pixels."""
        (*depth, height, width), (rows, columns) = canvas.size, self.tiles
        # OpenCV pads both axes unless both divide.
        padded = (height % rows + width % columns > 0) * 1
        tile = height // rows + padded, width // columns + padded
        count = math.prod((*depth, *tile))
        most = where(limit > 0, clip(floor(limit * count / histogram.bins), 1, count), count)
        return replace(histogram, limit=most, tiles=self.tiles, tile=tile)


def channel_histogram(canvas: Canvas, rule: Rule, most_bins: int = _MOST_BINS) -> Histogram:
    """A histogram of every channel, over the whole range."""
    canvas.require_clamp("a histogram")
    bins = canvas.levels(most_bins)
    return Histogram(canvas.channels, bins, canvas.min_value, (bins - 1) / canvas.span, rule)


def map_by_histogram(histogram: Histogram, canvas: Canvas, smooth: bool = False) -> Lowering:
    yield Measure((), histogram)
    yield Pointwise((Lookup(histogram, smooth), *canvas.within_type()), keeps_to=canvas.clamp())
