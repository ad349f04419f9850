"""A sensor's noise. It is a hash of each pixel's position and frame, so every backend gives the same values."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.effects import AddNoise, Distribution
from augcfg._ir.instructions import FromHsv, GaussianNoise, Linear, ToHsv
from augcfg._ir.numbers import Num, Nums, ever, log
from augcfg._ir.primitives import Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric, SharedVector
from augcfg._model.strengths import HasStrengths, NeedsFullScale
from augcfg._random import distributions
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._color.curves import black_at_zero, black_to_white, clamp_floats
from augcfg.ops._color.hues import except_alpha, from_min_value, require_color

_Shape = Annotated[Value, Numeric(ge=0.01, le=1000)]


class AdditiveNoise(HasStrengths):
    """Adds `mean + scale × noise` from one of four distributions, then clamps.

    Albumentations' `AdditiveNoise`, whose `constant` mode is `per_pixel: false`, and `shared` is `per_channel: false`.
    With `per_pixel`, beta noise is a close fit to that distribution, and not exact.
    """

    examples = (
        {"distribution": "laplace", "scale": 0.08},
        {"scale": {"uniform": [0, 0.3], "per": "frame"}, "mean": [0.1, 0, -0.1], "per_channel": False},
        {"distribution": "beta", "scale": 0.2, "alpha": {"uniform": [0.5, 1.5]}, "beta": 3},
        {"distribution": "normal", "scale": 0.1, "per_pixel": False},
    )
    strengths = ("scale", "mean")

    op: Literal["additive_noise"] = "additive_noise"
    distribution: Distribution = "uniform"
    """`uniform` and `beta` run from −1 to 1. `normal` has a deviation of 1, and `laplace` a mean magnitude of 1."""
    scale: Annotated[Value, Numeric(rank=1, ge=0, shared_draw=True, per_channel=True)]
    """Multiplies the noise: one value, or one a channel."""
    mean: SharedVector = 0.0
    """Is added to it: one value, or one a channel."""
    alpha: _Shape | None = None
    """The first shape of `beta` noise, by default 1. Larger leans towards 1."""
    beta: _Shape | None = None
    """Its second shape, by default 1. Larger leans towards −1."""
    per_channel: bool = True
    """Whether each channel gets noise of its own."""
    per_pixel: bool = True
    """Whether each pixel of each frame gets its own noise. Otherwise the whole sample shares it."""

    @model_validator(mode="after")
    def _only_beta_has_shapes(self) -> Self:
        if self.distribution != "beta" and (self.alpha, self.beta) != (None, None):
            raise ValueError(f"alpha and beta are for `distribution: beta`, but it is {self.distribution}")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        unit = self.unit_size(canvas)
        shapes = tuple([1.0 if getattr(self, name) is None else draw.value(name) for name in ("alpha", "beta")])
        mean, scale = (tuple([value * unit for value in draw.per_channel(name)]) for name in ("mean", "scale"))
        if self.per_pixel:
            noise = AddNoise(draw.noise_key(), self.per_channel, self.distribution, mean, scale, shapes=shapes)
            yield Pointwise((noise, canvas.clamp()))
            return
        drawn = [self._one(draw, f"noise {c}", shapes) for c in range(canvas.channels if self.per_channel else 1)]
        shifts = tuple([mean[c] + scale[c] * drawn[c % len(drawn)] for c in range(canvas.channels)])
        yield Pointwise((Linear((1.0,) * canvas.channels, shifts), canvas.clamp()))

    def _one(self, draw: Draws, name: str, shapes: Nums) -> Num:
        if self.distribution == "beta":
            return 2 * distributions.beta(draw.noise_key(name, per_frame=False), *shapes) - 1
        unit = draw.unit(name)
        if self.distribution == "laplace":  # The difference of two exponential draws.
            return log(1 - unit) - log(1 - draw.unit(f"{name} again"))
        return distributions.standard_normal(unit) if self.distribution == "normal" else 2 * unit - 1


class IsoNoise(NeedsFullScale):
    """The grain of a high ISO setting: noise in each pixel's hue, and noise in its brightness that is strongest in the
    shadows. Each frame of a clip has new grain. The fourth of four channels is left alone.

    Albumentations' `ISONoise`. A value `v` gains `(mean + std × noise) × (full scale − v)`, with normal noise.
    """

    examples = ({"std": {"uniform": [0.08, 0.15]}}, {"std": {"ramp": [0, 0.2]}, "mean": 0.05, "hue_degrees": 0})

    op: Literal["iso_noise"] = "iso_noise"
    std: Annotated[Value, Numeric(ge=0, le=10)] = Uniform(0.01, 0.08)
    """The deviation of the brightness at black, as a fraction of full scale."""
    mean: Annotated[Value, Numeric(ge=-1, le=1)] = 0.0
    """How far black is lifted, as a fraction of full scale."""
    hue_degrees: Annotated[Value, Numeric(ge=0, le=360)] = 5.0
    """The deviation of the hue. It needs 3 or 4 channels, and has no effect on one."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        channels, turns = canvas.channels, draw.value("hue_degrees") / 360
        program = clamp_floats(canvas)
        if channels > 1 and ever(turns != 0):
            require_color(canvas, "hue_degrees", ", or 1")
            canvas.require_clamp("HSV", "set hue_degrees to 0, or ")
            hue = GaussianNoise(draw.noise_key("hue"), False, (0.0,) * channels, (turns, *(0.0,) * (channels - 1)))
            program += from_min_value((ToHsv(), hue, FromHsv(canvas.span)), canvas)
        span = black_to_white(canvas)
        mean, std = (except_alpha(draw.value(name) * span, 0.0, canvas) for name in ("mean", "std"))
        grain = AddNoise(draw.noise_key(), False, "normal", mean, std, 1 / span)
        yield Pointwise((*program, *black_at_zero((grain,), canvas), canvas.clamp()))
