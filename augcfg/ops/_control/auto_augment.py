"""RandAugment and TrivialAugment, which draw from torchvision's fourteen operations."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Move
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import Num, Nums, cos_sin, floor, minimum, rint, settled, where
from augcfg._ir.primitives import Convolve, Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import DrawnInterpolation, Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import LARGEST, Value, literal_numbers
from augcfg.ops._color.curves import posterized, solarized
from augcfg.ops._color.histograms import channel_histogram, map_by_histogram
from augcfg.ops._color.hues import except_alpha, jitter
from augcfg.ops._geometry.borders import FillPolicy, WarpOperator

_Geometric: TypeAlias = Literal["shear_x", "shear_y", "translate_x", "translate_y", "rotate"]
_Enhancement: TypeAlias = Literal["brightness", "saturation", "contrast", "sharpness"]
_ToneCurve: TypeAlias = Literal["posterize", "solarize", "auto_contrast", "equalize"]
Operation: TypeAlias = Literal["identity", _Geometric, _Enhancement, _ToneCurve]


@dataclass(frozen=True, slots=True)
class _Limits:
    """What the operations do at the highest magnitude."""

    shear: float
    pixels: Nums
    """The translation along `x` and `y`."""
    degrees: float
    factor: float
    bits_lost: int


class _AutoAugment(WarpOperator, NeedsFullScale):
    """An operator that draws operations, and runs them at a magnitude."""

    out_of_bounds_policy: FillPolicy = "pad"
    """What the geometric operations read outside the input."""
    interpolation: DrawnInterpolation = "nearest"
    """The filter of the shears and the rotation. Masks always take the nearest pixel."""
    bins: Annotated[int, Field(ge=2, le=10**6)] = 31
    """How many magnitudes there are: 0 changes nothing, and `bins − 1` is the strongest."""
    operations: Annotated[tuple[Operation, ...], Field(min_length=1)] = get_args(Operation)
    """The operations to draw from, each equally likely."""

    def run_one(self, draw: Draws, canvas: Canvas, magnitude: Num, limits: _Limits) -> Lowering:
        canvas.require_flat()
        for name in "auto_contrast", "equalize":  # Checked before the draw, so that a run fails at once or never.
            if name in self.operations:
                canvas.require_clamp(name, "give `operations`, and ")
        operation = self.operations[settled(draw.integer("operation", 0, len(self.operations) - 1))]
        level, sign = magnitude / (self.bins - 1), where(draw.unit("sign") < 0.5, -1, 1)
        match operation:
            case "shear_x" | "shear_y" | "rotate":
                yield self.warp(draw, canvas, _matrix(operation, level * sign, limits, canvas), canvas.size)
            case "translate_x" | "translate_y":
                # The allowance keeps a whole number of pixels from being rounded down.
                shift = -sign * floor(level * limits.pixels[operation == "translate_y"] + 1e-9)
                start = (0, shift) if operation == "translate_x" else (shift, 0)
                yield Move.window(start, canvas.size, self.border(draw))
            case "brightness" | "saturation" | "contrast":
                yield from jitter(canvas, **{operation: 1 + level * sign * limits.factor})
            case "sharpness":
                yield _sharpness(1 + level * sign * limits.factor)
                yield Pointwise((canvas.clamp(),))
            case "posterize":
                all_bits = 16 if canvas.fits_float32 else 32
                yield posterized(except_alpha(rint(8 - level * limits.bits_lost), all_bits, canvas), canvas)
            case "solarize":
                yield solarized(except_alpha((1 - level) * canvas.full_scale, LARGEST, canvas), canvas)
            case "auto_contrast" | "equalize":
                histogram = channel_histogram(canvas, "pillow" if operation == "equalize" else "linear")
                colors = replace(histogram, channels=3) if canvas.channels == 4 else histogram
                yield from map_by_histogram(colors, canvas)


def _matrix(operation: Operation, level: Num, limits: _Limits, canvas: Canvas) -> Matrix:
    if operation == "rotate":
        c, s = cos_sin(level * limits.degrees)
        return matrices.about(((c, -s), (s, c)), canvas.centre, canvas.centre)
    x, y = (level * limits.shear, 0.0) if operation == "shear_x" else (0.0, level * limits.shear)
    return (1.0, x, 0.0), (y, 1.0, 0.0)


def _sharpness(factor: Num) -> Convolve:
    """A blend with Pillow's smoothing kernel, which is 5 at the centre and 1 around it, over 13."""
    around = (1 - factor) / 13
    return Convolve((((around,) * 3, (1.0,) * 3), ((factor + 4 * around,), (1.0,))))


class RandAugment(_AutoAugment):
    """Runs `n` operations, drawn with replacement, at one magnitude and each with a random sign.

    The operations and magnitudes are those of torchvision's `RandAugment`: at most a shear of 0.3 about the top left
    corner, a shift of 150/331 of the size, 30 degrees, factors of 1 ± 0.9, and 4 bits. Masks, boxes and keypoints
    follow the geometry, which torchvision refuses. Results are rounded, not truncated, and sharpness also reaches the
    outermost pixels.

    Each operation counts as a step: backends agree on it to one level, which a later one can enlarge.
    """

    examples = (
        {"n": 1, "magnitude": 15},
        {"n": 1, "magnitude": {"ramp": [5, 25]}, "interpolation": "linear"},
        {"n": {"uniform": [1, 3]}, "operations": ["translate_x", "translate_y", "posterize", "solarize", "equalize"]},
    )

    op: Literal["rand_augment"] = "rand_augment"
    n: Annotated[Value, Numeric(integer=True, ge=0, le=100, per_frame=False)] = 2
    """How many operations run."""
    magnitude: Annotated[Value, Numeric(ge=0)] = 9.0
    """From 0 to `bins − 1`. Each operation gets its own draw, clipped to that range."""

    @model_validator(mode="after")
    def _magnitude_has_a_bin(self) -> Self:
        if (most := max(literal_numbers(self.magnitude), default=0)) > self.bins - 1:
            raise ValueError(f"magnitude may be {most:g}, but with {self.bins} bins it is at most {self.bins - 1}")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        limits = _Limits(0.3, tuple([extent * 150 / 331 for extent in reversed(canvas.size)]), 30, 0.9, 4)
        for i in range(settled(draw.value("n"))):
            turn = draw.again(i)
            yield from self.run_one(turn, canvas, minimum(turn.value("magnitude"), self.bins - 1), limits)


class TrivialAugment(_AutoAugment):
    """Runs one operation at a random magnitude and sign.

    The operations and magnitudes are those of torchvision's `TrivialAugmentWide`: at most a shear of 0.99, a shift of
    32 pixels, 135 degrees, factors of 1 ± 0.99, and 2 bits. It differs from torchvision as `rand_augment` does.
    """

    examples = ({}, {"interpolation": "linear", "fill_values": 1, "operations": ["rotate", "shear_x", "sharpness"]})

    op: Literal["trivial_augment"] = "trivial_augment"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        magnitude = draw.integer("magnitude", 0, self.bins - 1)
        yield from self.run_one(draw, canvas, magnitude, _Limits(0.99, (32, 32), 135, 0.99, 6))
