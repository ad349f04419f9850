"""RandAugment and TrivialAugment, which draw from torchvision's fourteen operations."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Move
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import Num, Nums, cos_sin, floor, minimum, rint, settled, where
from augcfg._model.base import Lowering
from augcfg._model.numeric import DrawnInterpolation, Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Value, literal_numbers
from augcfg.ops._control.operations import Enhancement, Geometric, ToneCurve, adjust, require_fit
from augcfg.ops._geometry.borders import FillPolicy, WarpOperator

Operation: TypeAlias = Literal["identity", Geometric, Enhancement, ToneCurve]


@dataclass(frozen=True, slots=True)
class Limits:
    """What the operations do at the highest magnitude."""

    shear: float
    pixels: Nums
    """The translation along `x` and `y`."""
    degrees: float
    factor: float
    bits_lost: int
    most_bits: int = 8


def usual_limits(canvas: Canvas) -> Limits:
    return Limits(0.3, tuple([extent * 150 / 331 for extent in reversed(canvas.size)]), 30, 0.9, 4)


class TorchvisionPolicy(WarpOperator, NeedsFullScale):
    """An operator that runs torchvision's operations."""

    out_of_bounds_policy: FillPolicy = "pad"
    """What the geometric operations read outside the input."""
    interpolation: DrawnInterpolation = "nearest"
    """The filter of the shears and the rotation. Masks have their own, by default the nearest pixel."""

    def run(self, draw: Draws, canvas: Canvas, operation: str, level: Num, limits: Limits) -> Lowering:
        """One operation with a random sign, at a `level` from 0 to 1."""
        sign = where(draw.unit("sign") < 0.5, -1, 1)
        match operation:
            case "identity":
                pass
            case "shear_x" | "shear_y" | "rotate":
                yield self.warp(draw, canvas, _matrix(operation, level * sign, limits, canvas), canvas.size)
            case "translate_x" | "translate_y":
                # The allowance keeps a whole number of pixels from being rounded down.
                shift = -sign * floor(level * limits.pixels[operation == "translate_y"] + 1e-9)
                start = (0, shift) if operation == "translate_x" else (shift, 0)
                yield Move.window(start, canvas.size, self.border(draw))
            case "posterize":
                yield from adjust(operation, rint(limits.most_bits - level * limits.bits_lost), canvas)
            case "solarize":
                yield from adjust(operation, 1 - level, canvas)
            case _:
                yield from adjust(operation, 1 + level * sign * limits.factor, canvas)


def _matrix(operation: str, level: Num, limits: Limits, canvas: Canvas) -> Matrix:
    if operation == "rotate":
        c, s = cos_sin(level * limits.degrees)
        return matrices.about(((c, -s), (s, c)), canvas.centre, canvas.centre)
    x, y = (level * limits.shear, 0.0) if operation == "shear_x" else (0.0, level * limits.shear)
    return (1.0, x, 0.0), (y, 1.0, 0.0)


class _DrawsOperations(TorchvisionPolicy):
    """An operator that draws operations, and runs them at a magnitude."""

    bins: Annotated[int, Field(ge=2, le=10**6)] = 31
    """How many magnitudes there are: 0 changes nothing, and `bins − 1` is the strongest."""
    operations: Annotated[tuple[Operation, ...], Field(min_length=1)] = get_args(Operation)
    """The operations to draw from, each equally likely."""

    def run_one(self, draw: Draws, canvas: Canvas, magnitude: Num, limits: Limits) -> Lowering:
        require_fit(self.operations, canvas)
        operation = self.operations[settled(draw.integer("operation", 0, len(self.operations) - 1))]
        yield from self.run(draw, canvas, operation, magnitude / (self.bins - 1), limits)


class RandAugment(_DrawsOperations):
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
        limits = usual_limits(canvas)
        for i in range(settled(draw.value("n"))):
            turn = draw.again(i)
            yield from self.run_one(turn, canvas, minimum(turn.value("magnitude"), self.bins - 1), limits)


class TrivialAugment(_DrawsOperations):
    """Runs one operation at a random magnitude and sign.

    The operations and magnitudes are those of torchvision's `TrivialAugmentWide`: at most a shear of 0.99, a shift of
    32 pixels, 135 degrees, factors of 1 ± 0.99, and 2 bits. It differs from torchvision as `rand_augment` does.
    """

    examples = ({}, {"interpolation": "linear", "fill_values": 1, "operations": ["rotate", "shear_x", "sharpness"]})

    op: Literal["trivial_augment"] = "trivial_augment"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        magnitude = draw.integer("magnitude", 0, self.bins - 1)
        yield from self.run_one(draw, canvas, magnitude, Limits(0.99, (32, 32), 135, 0.99, 6))
