"""Colour and normalisation."""

from typing import Annotated, Literal

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import FLOAT32
from augcfg._ir.instructions import BlendWithMean, Instruction, Linear, Mix, ShiftHue
from augcfg._ir.numbers import Num, Nums, ever
from augcfg._ir.primitives import Measure, Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import NonNegative, Numeric, Vector
from augcfg._model.strengths import HasStrengths, NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Value

_FACTORS = "brightness_factor", "contrast_factor", "saturation_factor"


class Normalize(HasStrengths):
    """`(v / full scale − mean) / std`, as `float32`. The result has no full scale."""

    examples = ({"mean": 0.45, "std": 0.25}, {"mean": 100, "std": {"uniform": [40, 60]}, "units": "value"})
    strengths = ("mean", "std")
    ends_full_scale = True

    op: Literal["normalize"] = "normalize"
    mean: Vector
    """One value, or one a channel."""
    std: Annotated[Value, Numeric(rank=1, ge=1e-30)]
    """One value, or one a channel."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        unit, gain, bias = self.unit_size(canvas), [], []
        for mean, std in zip(draw.per_channel("mean"), draw.per_channel("std"), strict=True):
            gain.append(1 / (unit * std))
            bias.append(-mean / std)
        canvas.max_value = None
        yield Pointwise((Linear(tuple(gain), tuple(bias)),), FLOAT32)


class ColorJitter(NeedsFullScale):
    """torchvision's brightness, contrast, saturation and hue adjustments, in that order, each clamped.

    The fourth of four channels is alpha and is left alone. With other than three or four channels, grey is the mean of
    the channels; hue then needs a single channel, on which it has no effect.
    """

    examples = (
        {
            "brightness_factor": {"uniform": [0.6, 1.4]},
            "contrast_factor": {"uniform": [0.6, 1.4]},
            "saturation_factor": {"uniform": [0.6, 1.4]},
            "hue_degrees": {"uniform": [-36, 36]},
        },
        {"contrast_factor": {"uniform": [0.2, 2], "per": "frame"}, "saturation_factor": 0},
    )

    op: Literal["color_jitter"] = "color_jitter"
    brightness_factor: NonNegative = 1.0
    """Multiplies every value: 0 is black, and 1 changes nothing."""
    contrast_factor: NonNegative = 1.0
    """Blends with the frame's mean grey: 0 is flat, and 1 changes nothing."""
    saturation_factor: NonNegative = 1.0
    """Blends with each pixel's grey: 0 is grey, and 1 changes nothing."""
    hue_degrees: Annotated[Value, Numeric(ge=-360, le=360)] = 0.0
    """Turns the HSV hue. torchvision's `hue_factor` is this over 360."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        factors = (None if getattr(self, name) == 1 else draw.value(name) for name in _FACTORS)
        yield from jitter(canvas, *factors, hue=draw.value("hue_degrees"))


def jitter(
    canvas: Canvas,
    brightness: Num | None = None,
    contrast: Num | None = None,
    saturation: Num | None = None,
    *,
    hue: Num = 0.0,
) -> Lowering:
    """The adjustments that are given a factor, then the hue."""
    program: list[Instruction] = []
    clamp, luma = canvas.clamp(), canvas.luma()
    if brightness is not None:
        program += Linear(on_colors(brightness, 1.0, canvas), (0.0,) * canvas.channels), clamp
    if contrast is not None:
        yield Measure(tuple(program))
        program += BlendWithMean(on_colors(contrast, 1.0, canvas), luma), clamp
    if saturation is not None and canvas.channels > 1:
        program += toward_grey(on_colors(saturation, 1.0, canvas), luma), clamp
    if canvas.channels > 1 and ever(hue != 0):
        if canvas.channels not in (3, 4):
            raise InputError(f"hue_degrees needs 1, 3 or 4 channels, but the {canvas.kind} has {canvas.channels}")
        program.append(ShiftHue(hue / (-360 if canvas.bgr else 360)))
    yield Pointwise(tuple(program) if program and program[-1] is clamp else (*program, clamp))


def on_colors(value: Num, neutral: float, canvas: Canvas) -> Nums:
    """The value for each channel but alpha, which gets the one that changes nothing."""
    return (value, value, value, neutral) if canvas.channels == 4 else (value,) * canvas.channels


def toward_grey(kept: Nums, luma: Nums) -> Mix:
    """Keeps a share of each channel, and makes up the rest with the pixel's grey."""
    rows = (
        (*((1 - share) * weight + (share if i == j else 0.0) for j, weight in enumerate(luma)), 0.0)
        for i, share in enumerate(kept)
    )
    return Mix(tuple(rows))
