"""Steps that bring a scan's values to a standard range: a fixed window, its own percentiles, or z-scores."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import FLOAT32
from augcfg._ir.instructions import ByStatistics, Clamp, Instruction, Linear
from augcfg._ir.numbers import require
from augcfg._ir.primitives import Measure, Pointwise, Statistics
from augcfg._model.base import Lowering, Operator
from augcfg._model.faults import Absent
from augcfg._model.numeric import Numeric, SharedVector
from augcfg._random.draws import Draws
from augcfg._random.values import Value

_Level = Annotated[float, Field(ge=-1e30, le=1e30)]
_Percent = Annotated[Value, Numeric(ge=0, le=100)]
_LEAST_WIDTH = 1e-30


class _Window(Operator):
    to: tuple[_Level, _Level] = (0.0, 1.0)
    """What the window's ends become. It is the range of later steps, and its top is their full scale."""
    clip: bool = True
    """Whether values outside the window become its ends. If not, later steps do not clamp them either."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.to[1] <= max(self.to[0], 0):
            raise ValueError(
                f"to is {list(self.to)}, but its second value, full scale, must be over the first and over 0"
            )
        return self

    def _ending(self, first: tuple[Instruction, ...], canvas: Canvas) -> Lowering:
        yield Pointwise((*first, Clamp(*self.to)) if self.clip else first, FLOAT32)
        _set_range(canvas, *self.to, clamps=self.clip)


def _set_range(canvas: Canvas, low: float, top: float, *, clamps: bool) -> None:
    canvas.min_value, canvas.max_value, canvas.min_stated, canvas.rescaled = low, top, low != 0, True
    canvas.unbounded = not clamps


def _in_order(low: Value | None, high: Value | None) -> None:
    if isinstance(low, float) and isinstance(high, float) and low >= high:
        raise ValueError(f"low is {low:g}, but must be under high, {high:g}")


class IntensityWindow(_Window):
    """Maps the values from `low` to `high` linearly onto `to`, as `float32`: a CT window, in Hounsfield units.

    Give `low` and `high`, or `level` and `width`. MONAI's `ScaleIntensityRange`, whose `clip` is off by default.
    """

    examples = (
        {"low": 60, "high": 190},
        {"level": {"uniform": [0.4, 0.6], "per": "channel"}, "width": 400, "to": [-1, 1], "clip": False},
    )

    op: Literal["intensity_window"] = "intensity_window"
    low: SharedVector | None = None
    """The window's bottom, in the image's own units: one value, or one a channel."""
    high: SharedVector | None = None
    """Its top."""
    level: SharedVector | None = None
    """Its middle, in the image's own units: one value, or one a channel."""
    width: Annotated[Value, Numeric(rank=1, ge=_LEAST_WIDTH, shared_draw=True, per_channel=True)] | None = None
    """From its bottom to its top."""

    @model_validator(mode="after")
    def _has_one_pair(self) -> Self:
        given = [name for name in ("low", "high", "level", "width") if getattr(self, name) is not None]
        if not given:
            raise Absent("give low and high, or level and width")
        if given not in (["low", "high"], ["level", "width"]):
            raise ValueError(f"give low and high, or level and width, not {' and '.join(given)}")
        _in_order(self.low, self.high)
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        gains, biases, (bottom, top) = [], [], self.to
        names = ("low", "high") if self.level is None else ("level", "width")
        for a, b in zip(*map(draw.per_channel, names), strict=True):
            low, width = (a, b - a) if self.level is None else (a - b / 2, b)
            require(width >= _LEAST_WIDTH, "low is {:g}, but must be under high, {:g}", a, b)
            gains.append((top - bottom) / width)
            biases.append(bottom - low * gains[-1])
        yield from self._ending((Linear(tuple(gains), tuple(biases)),), canvas)


class PercentileWindow(_Window):
    """Maps the values between two of each frame's own percentiles linearly onto `to`, as `float32`.

    MONAI's `ScaleIntensityRangePercentiles`, whose `clip` and `channel_wise` are off by default. The percentiles are
    exact, and interpolated as NumPy's are. If the two are equal, the window is 1 wide.
    """

    examples = (
        {"low": 5, "high": 95},
        {"high": {"uniform": [90, 100]}, "per_channel": False, "nonzero": True, "to": [-1, 1], "clip": False},
    )

    op: Literal["percentile_window"] = "percentile_window"
    low: _Percent = 0.5
    """The percentile, from 0 to 100, at the window's bottom. 0 is the least value."""
    high: _Percent = 99.5
    """The percentile at its top. 100 is the greatest value."""
    per_channel: bool = True
    """Whether each channel has its own percentiles. Otherwise they are those of all the values."""
    nonzero: bool = False
    """Whether zeros, such as the background of a skull-stripped scan, are left out of the percentiles."""

    @model_validator(mode="after")
    def _ends_in_order(self) -> Self:
        _in_order(self.low, self.high)
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        low, high, channels, (bottom, top) = draw.value("low"), draw.value("high"), canvas.channels, self.to
        require(low < high, "low is {:g}, but must be under high, {:g}", low, high)
        count = math.prod(canvas.size, start=1.0 if self.per_channel else float(channels))
        require(count < 2**32, "percentiles are of fewer than 2^32 values, not {:.0f}; crop first", count)
        quantiles = None if (self.low, self.high) == (0, 100) else (low / 100, high / 100)  # The extremes are quicker.
        yield Measure(statistics=Statistics(not self.per_channel, self.nonzero, quantiles))
        stretch = Linear((top - bottom,) * channels, (bottom,) * channels)
        yield from self._ending((ByStatistics("to_unit", (1,) * channels), stretch), canvas)


class ZScore(Operator):
    """`(v − mean) / deviation` by each frame's own mean and deviation, as `float32`. A constant frame becomes 0.

    Later steps do not clamp the result, and its full scale is 1, so their strengths are in deviations. It is nnU-Net's
    `ZScoreNormalization`, and MONAI's `NormalizeIntensity`, whose `channel_wise` is off by default.
    """

    examples = ({}, {"per_channel": False, "nonzero": True})

    op: Literal["z_score"] = "z_score"
    per_channel: bool = True
    """Whether each channel has its own mean and deviation. Otherwise they are those of all the values."""
    nonzero: bool = False
    """Whether zeros, such as the background of a skull-stripped scan, are left out of both, and stay 0."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        yield Measure(statistics=Statistics(not self.per_channel, self.nonzero))
        scores = ByStatistics("standardize_nonzero" if self.nonzero else "standardize", (1,) * canvas.channels)
        yield Pointwise((scores,), FLOAT32)
        _set_range(canvas, 0.0, 1.0, clamps=False)
