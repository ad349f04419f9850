"""Noise that grows with the signal."""

from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Linear, Poisson, Power, UniformGain
from augcfg._ir.primitives import Pointwise
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import NonNegative, Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._color.curves import light_span, on_light, times


class ShotNoise(NeedsFullScale):
    """Photon noise: each value's light, `(v / full scale) ** gamma`, becomes a Poisson count of steps of `scale`.

    Albumentations' `ShotNoise`. Above a mean of 32, counts come from a normal draw corrected for skew. Light starts
    at 0, or at a negative `input.min_value`. Values below that are raised to it, or with `input.clamp: false` stay.
    """

    examples = (
        {"scale": {"uniform": [0.01, 0.05]}},
        {"scale": {"log_uniform": [1e-4, 0.3], "per": "frame"}, "gamma": 1},
    )

    op: Literal["shot_noise"] = "shot_noise"
    scale: Annotated[Value, Numeric(ge=1e-9, le=1000)]
    """The light of one photon, as a fraction of full scale. Larger is noisier."""
    gamma: Annotated[Value, Numeric(ge=0.1, le=10)] = 2.2
    """The image's encoding: 1 for linear data."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        top, scale, gamma, clamp = light_span(canvas), draw.value("scale"), draw.value("gamma"), canvas.clamp()
        channels = canvas.channels
        count = Poisson(draw.noise_key(), 1 / top, gamma, 1 / scale, canvas.unclamped)
        program = count, times(scale, channels), Power((1 / gamma,) * channels), times(top, channels)
        yield Pointwise((clamp, *on_light(program, canvas), clamp))


class MultiplicativeNoise(Operator):
    """Multiplies by factors drawn uniformly from `low` to `high`, then clamps.

    Albumentations' `MultiplicativeNoise`, where `per_pixel` is `elementwise` and both switches are off by default.
    """

    examples = (
        {"low": 0.7, "high": 1.3},
        {"low": {"ramp": [1, 0]}, "per_channel": False},
        {"low": 0.5, "high": 1.5, "per_pixel": False},
    )

    op: Literal["multiplicative_noise"] = "multiplicative_noise"
    low: NonNegative = 0.9
    """The least factor."""
    high: NonNegative = 1.1
    """The greatest factor."""
    per_channel: bool = True
    """Whether each channel gets factors of its own."""
    per_pixel: bool = True
    """Whether each pixel of each frame gets its own. Otherwise they hold over the sample."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        low = draw.value("low")
        spread = draw.value("high") - low
        if self.per_pixel:
            yield Pointwise((UniformGain(draw.noise_key(), self.per_channel, low, spread), canvas.clamp()))
            return
        gain = tuple([low + spread * draw.unit(f"factor {c * self.per_channel}") for c in range(canvas.channels)])
        yield Pointwise((Linear(gain, (0.0,) * canvas.channels), canvas.clamp()))
