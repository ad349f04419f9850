"""Curves that map each value on its own. They treat all channels alike, so a fourth is not taken for alpha."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import FLOAT32, limits
from augcfg._ir.instructions import BlendWithMean, Clamp, Linear, Power, Round
from augcfg._ir.numbers import Nums, absolute, clip, require, total
from augcfg._ir.primitives import Measure, Pointwise
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric, SharedVector, Vector
from augcfg._model.strengths import HasStrengths, NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._color import curves
from augcfg.ops._color.curves import MOST_BITS, Program, black_at_zero, black_to_white, multiply


class BrightnessContrast(HasStrengths):
    """`(v − contrast_center) × contrast_factor + contrast_center + brightness_shift`, clamped.

    Albumentations' `RandomBrightnessContrast`, whose contrast is `contrast_factor − 1`. It truncates where this rounds,
    which darkens by half a level.
    """

    examples = (
        {"brightness_shift": {"uniform": [-0.2, 0.2]}, "contrast_factor": {"uniform": [0.8, 1.2]}},
        {"brightness_shift": {"uniform": [-0.5, 0.5], "per": "frame"}, "brightness_by": "mean"},
        {"contrast_factor": [1.5, 1, 0.5], "contrast_center": 0.5},
        {"brightness_shift": 0.1, "contrast_factor": 1.2, "keep_in_range": True},
    )
    strengths = ("brightness_shift", "contrast_center")

    op: Literal["brightness_contrast"] = "brightness_contrast"
    brightness_shift: SharedVector = 0.0
    """What is added: one value or draw for all channels, or a list of one a channel."""
    contrast_factor: SharedVector = 1.0
    """The gain: one value or draw for all channels, or a list of one a channel."""
    contrast_center: SharedVector = 0.0
    """The value that the gain leaves in place."""
    brightness_by: Literal["full_scale", "mean"] = "full_scale"
    """`mean` makes the shift a fraction of the frame's mean over all channels (`brightness_by_max=False`)."""
    keep_in_range: bool = False
    """Limits the offset, and then the gain, so that nothing from 0 to full scale is clamped (`ensure_safe_range`)."""

    @model_validator(mode="after")
    def _mean_excludes_other_options(self) -> Self:
        if self.brightness_by == "mean" and (self.keep_in_range or self.units == "value"):
            other = "keep_in_range" if self.keep_in_range else "`units: value`"
            raise ValueError(f"`brightness_by: mean` cannot be combined with {other}; leave one of them out")
        return self

    def needs_full_scale(self) -> bool:
        return self.keep_in_range or super().needs_full_scale()

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        unit, channels = self.unit_size(canvas), canvas.channels
        shift, gain = draw.per_channel("brightness_shift"), draw.per_channel("contrast_factor")
        bias = tuple([at * unit * (1 - g) for at, g in zip(draw.per_channel("contrast_center"), gain, strict=True)])
        if self.brightness_by == "mean":
            yield Measure()
            yield Pointwise((*_plus_mean(gain, bias, shift, channels), canvas.clamp()))
            return
        bias = tuple([b + s * unit for b, s in zip(bias, shift, strict=True)])
        if self.keep_in_range:
            top = canvas.full_scale
            bias = tuple([clip(b, 0, top) for b in bias])
            gain = tuple([clip(g, -b / top, 1 - b / top) for g, b in zip(gain, bias, strict=True)])
        yield Pointwise((Linear(gain, bias), canvas.clamp()))


def _plus_mean(gain: Nums, bias: Nums, share: Nums, channels: int) -> Program:
    """`v × gain + bias + share × mean`. `BlendWithMean` also scales `v`, so a `Linear` divides that out first."""
    # This weight keeps every factor far from 0.
    weight = 1 + 2 * total(map(absolute, share))
    factor = tuple([1 - s / weight for s in share])
    before = (tuple([value / f for value, f in zip(values, factor, strict=True)]) for values in (gain, bias))
    return Linear(*before), BlendWithMean(factor, (weight / channels,) * channels)


class Gamma(NeedsFullScale):
    """`full scale × gain × (v / full scale) ** gamma`, clamped.

    Under a negative `input.min_value` the curve runs from there, not from 0. Values below its start only take the gain,
    or with `input.clamp: false` its mirror image.

    torchvision's `adjust_gamma`, and Albumentations' `RandomGamma` with `gamma_limit / 100`. Both truncate integers,
    where this rounds.
    """

    examples = ({"gamma": {"uniform": [0.6, 1.6]}}, {"gamma": [0.5, 1, {"ramp": [1, 3]}], "gain": 1.1})

    op: Literal["gamma"] = "gamma"
    gamma: Annotated[Value, Numeric(rank=1, gt=0, le=1000, shared_draw=True, per_channel=True)]
    """Over 1 darkens. One value or draw for all channels, or a list of one a channel."""
    gain: Annotated[Value, Numeric(rank=1, ge=0, le=1e6, shared_draw=True, per_channel=True)] = 1.0
    """Multiplies the result. One value or draw for all channels, or a list of one a channel."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        top, channels, power = black_to_white(canvas), canvas.channels, Power(draw.per_channel("gamma"))
        # `Power` skips negative values, so it runs a second time on the negated image.
        curve = (power, multiply(-1.0, channels)) * 2 if canvas.unclamped else (power,)
        gain = Linear(tuple([top * each for each in draw.per_channel("gain")]), (0.0,) * channels)
        program = multiply(1 / top, channels), *curve, gain
        yield Pointwise((*black_at_zero(program, canvas), canvas.clamp()))


class Invert(NeedsFullScale):
    """The negative: `full scale + min_value − v`.

    Signed integers are mirrored within their whole range, where torchvision and Albumentations take 0 for its bottom;
    set `input.min_value: 0` for their result.
    """

    examples = ({},)

    op: Literal["invert"] = "invert"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        yield Pointwise((curves.negative(canvas), canvas.clamp()))


class Solarize(NeedsFullScale, HasStrengths):
    """Inverts the values at or above a threshold, as `invert` does. Matches torchvision and Albumentations."""

    examples = ({"threshold": 0.5}, {"threshold": {"uniform": [0.1, 0.9], "per": "frame"}})
    strengths = ("threshold",)

    op: Literal["solarize"] = "solarize"
    threshold: SharedVector = 0.5
    """One value or draw for all channels, or a list of one a channel."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        unit = self.unit_size(canvas)
        yield curves.solarized(tuple([value * unit for value in draw.per_channel("threshold")]), canvas)


class Posterize(NeedsFullScale):
    """Keeps the highest bits of each value, counted from the top of the range: 12-bit data has twelve.

    Floats are rounded down to `2 ** bits` levels, as in torchvision; Albumentations takes them through 8 bits first.
    """

    examples = ({"bits": 2}, {"bits": {"uniform": [1, 8], "per": "frame"}}, {"bits": [2, 4, 6]})

    op: Literal["posterize"] = "posterize"
    bits: Annotated[Value, Numeric(rank=1, integer=True, ge=0, le=MOST_BITS, shared_draw=True, per_channel=True)] = 4
    """One value or draw for all channels, or a list of one a channel."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        yield curves.posterized(draw.per_channel("bits"), canvas)


class ToFloat(Operator):
    """`v / full scale`, as floats whose full scale is 1. Albumentations' `ToFloat`. The lower clamp is divided too."""

    examples = ({}, {"max_value": 100, "dtype": "float16"}, {"min_value": -50, "max_value": 150})

    op: Literal["to_float"] = "to_float"
    max_value: Annotated[float, Field(ge=1e-30, le=1e30)] | None = None
    """What becomes 1, in place of full scale. Nothing is clamped."""
    min_value: Annotated[float, Field(ge=-1e30, le=1e30)] | None = None
    """What becomes 0, which is then the lower clamp."""
    dtype: Literal["float16", "float32", "float64"] = "float32"
    """The result's type."""

    def needs_full_scale(self) -> bool:
        return self.max_value is None

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        low, top, channels = self.min_value or 0.0, self.max_value or canvas.full_scale, canvas.channels
        require(low < top, "min_value is {:g}, but must be under {:g}, which becomes 1", low, top)
        gain = 1 / (top - low)
        yield Pointwise((Linear((gain,) * channels, (0.0 - low * gain,) * channels),), np.dtype(self.dtype))
        if canvas.max_value is not None:
            canvas.min_value = min(1.0, canvas.min_value / top) if self.min_value is None else 0.0
            canvas.max_value, canvas.rescaled = 1.0, True


class FromFloat(NeedsFullScale):
    """`v / full scale × max_value`, rounded and saturated to an integer type. It undoes `to_float`.

    Albumentations' `FromFloat`. It takes integers too, and so can change their depth.
    """

    examples = ({"dtype": "uint8"}, {"dtype": "uint16", "max_value": 4095})

    op: Literal["from_float"] = "from_float"
    dtype: Literal["uint8", "uint16", "int16", "uint32", "int32"] = "uint8"
    """The result's type."""
    max_value: Annotated[float, Field(ge=1, le=1e30)] | None = None
    """What full scale becomes; by default the type's largest value. It is the full scale of later steps."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        least, most = limits(dtype := np.dtype(self.dtype))
        gain = (self.max_value or most) / canvas.full_scale
        if canvas.black < 0 == least:
            raise InputError(
                f"input.min_value is negative, and {self.dtype} would lose all values under 0; use a signed dtype, or "
                "first shift them with the min_value of to_float"
            )
        if canvas.dtype.kind == "f" and (self.max_value or most) >= most:
            # The type ends at full scale. Stating that as a clamp lets the plan warn of data that goes beyond it.
            canvas.require_clamp(f"filling all of {self.dtype}", "give a lower max_value, ")
            yield Pointwise((Clamp(-math.inf, canvas.full_scale),))
        low, is_stated = max(round(canvas.min_value * gain), least), canvas.min_stated
        yield Pointwise((multiply(gain, canvas.channels), Round(dtype.itemsize < 4), Clamp(least, most)), dtype)
        canvas.min_value, canvas.max_value, canvas.min_stated = low, min(self.max_value or most, most), is_stated
        canvas.rescaled, canvas.unbounded = True, False


class Normalize(HasStrengths):
    """`(v / full scale − mean) / std`, as `float32`. The result has no full scale."""

    examples = ({"mean": 0.45, "std": 0.25}, {"mean": 100, "std": {"uniform": [40, 60]}, "units": "value"})
    strengths = ("mean", "std")
    ends_full_scale = True

    op: Literal["normalize"] = "normalize"
    mean: Vector
    """One value, or one a channel."""
    std: Annotated[Value, Numeric(rank=1, ge=1e-30, per_channel=True)]
    """One value, or one a channel."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        unit, gain, bias = self.unit_size(canvas), [], []
        for mean, std in zip(draw.per_channel("mean"), draw.per_channel("std"), strict=True):
            gain.append(1 / (unit * std))
            bias.append(-mean / std)
        canvas.max_value = None
        yield Pointwise((Linear(tuple(gain), tuple(bias)),), FLOAT32)
