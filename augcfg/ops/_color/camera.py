"""How a camera and its light render colour: tone curves, colour temperature, and a picture's own colour axes."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.effects import AddCovariance, Cubic, WithProducts
from augcfg._ir.numbers import Num, exp, log, require, where
from augcfg._ir.primitives import Measure, Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.distributions import standard_normal
from augcfg._random.draws import Draws
from augcfg._random.values import Normal, Value, literal_numbers
from augcfg.ops._color.color_spaces import RGB_FROM_XYZ, color_linear
from augcfg.ops._color.curves import between_black_and_white, black_to_white
from augcfg.ops._color.hues import color_count, require_color

_Height = Annotated[Value, Numeric(rank=1, ge=0, le=1, shared_draw=True, per_channel=True)]
_COLDEST_DAYLIGHT = 4000
_TOO_WARM = f"kelvin is {{:g}}, but daylight starts at {_COLDEST_DAYLIGHT}; use `illuminant: blackbody`"


class ToneCurve(NeedsFullScale):
    """Maps each value through a cubic Bézier curve from black to full scale. It treats all channels alike.

    Heights of 1/3 and 2/3 change nothing; the defaults add some contrast. Albumentations' `RandomToneCurve`.
    """

    examples = (
        {"low": {"uniform": [0, 0.15]}, "high": {"uniform": [0.8, 1]}},
        {"low": {"normal": [0.25, 0.2], "per": "channel"}, "high": {"ramp": [0, 1]}},
    )

    op: Literal["tone_curve"] = "tone_curve"
    low: _Height = Normal(0.25, 0.1)
    """The height of the control point that shapes the shadows. One value or draw for all channels, or one a channel."""
    high: _Height = Normal(0.75, 0.1)
    """The same for the highlights."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_clamp("a tone curve", "use gamma, or ")
        top, heights = black_to_white(canvas), zip(draw.per_channel("low"), draw.per_channel("high"), strict=True)
        terms = [(3 * low, (3 * high - 6 * low) / top, (1 + 3 * (low - high)) / top / top) for low, high in heights]
        yield Pointwise(between_black_and_white((Cubic(*zip(*terms, strict=True)),), canvas))


class ColorTemperature(NeedsFullScale):
    """Tints the picture as light of this temperature would, by scaling red and blue against green, then clamps.

    About 6500 K changes nothing; lower is warmer. With `gamma: 1` it is Albumentations' `PlanckianJitter`, after Zini
    and others (2023). The fourth of four channels is left alone.
    """

    examples = (
        {"kelvin": {"uniform": [2500, 4000]}},
        {"kelvin": {"log_uniform": [4000, 15000], "per": "frame"}, "illuminant": "daylight", "gamma": 1},
    )

    op: Literal["color_temperature"] = "color_temperature"
    kelvin: Annotated[Value, Numeric(ge=2000, le=15000)]
    """The light's temperature: from 2000, or for daylight from 4000, to 15000."""
    illuminant: Literal["blackbody", "daylight"] = "blackbody"
    """A glowing body, by Planck's law, or the CIE's series D of daylight."""
    gamma: Annotated[Value, Numeric(ge=0.1, le=10)] = 2.2
    """The image's encoding: 1 for linear data, or for a stronger tint."""

    @model_validator(mode="after")
    def _daylight_is_not_warm(self) -> Self:
        if (
            self.illuminant == "daylight"
            and (least := min(literal_numbers(self.kelvin), default=1e4)) < _COLDEST_DAYLIGHT
        ):
            raise ValueError(_TOO_WARM.format(least))
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        require_color(canvas, "color_temperature")
        kelvin, gamma = draw.value("kelvin"), draw.value("gamma")
        if self.illuminant == "daylight":
            require(kelvin >= _COLDEST_DAYLIGHT, _TOO_WARM, kelvin)
        x, y = (_daylight if self.illuminant == "daylight" else _blackbody)(kelvin / 1000)
        red, green, blue = (a * x + b * y + c * (1 - x - y) for a, b, c in RGB_FROM_XYZ)
        gains = exp(log(red / green) / gamma), 1.0, exp(log(blue / green) / gamma)
        gains = gains[::-1] if canvas.bgr else gains
        biases = tuple([(1 - gain) * canvas.black for gain in gains])
        yield Pointwise((color_linear(gains, biases, canvas.channels), canvas.clamp()))


def _blackbody(t: Num) -> tuple[Num, Num]:
    """The CIE chromaticity `x, y` at `t` thousand kelvin, by Krystek's (1985) fit to the Planckian locus."""
    u = (0.860117757 + t * (0.154118254 + t * 0.128641212)) / (1 + t * (0.842420235 + t * 0.708145163))
    v = (0.317398726 + t * (0.0422806245 + t * 0.0420481691)) / (1 + t * (-0.0289741816 + t * 0.161456053))
    return 3 * u / (2 * u - 8 * v + 4), 2 * v / (2 * u - 8 * v + 4)


def _daylight(t: Num) -> tuple[Num, Num]:
    """The same on the CIE's daylight locus."""
    warm = 0.244063 + (0.09911 + (2.9678 - 4.6070 / t) / t) / t
    x = where(t <= 7, warm, 0.237040 + (0.24748 + (1.9018 - 2.0064 / t) / t) / t)
    return x, (2.87 - 3 * x) * x - 0.275


class PcaColor(NeedsFullScale):
    """Adds one random colour to all pixels, mostly along the axes on which the frame's own colours vary, then clamps.

    It is AlexNet's lighting noise, and Albumentations' `FancyPCA`: each principal component, times its eigenvalue,
    times a normal draw. Values count as fractions of full scale. The fourth of four channels is left alone.
    """

    examples = ({"std": 1}, {"std": {"ramp": [0, 0.5]}})

    op: Literal["pca_color"] = "pca_color"
    std: Annotated[Value, Numeric(ge=0, le=100)] = 0.1
    """The standard deviation of those draws."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        # The sum over the principal components has the same distribution as the covariance matrix times normal draws,
        # so no eigenvectors are needed.
        colors, gain = color_count(canvas), draw.value("std") / black_to_white(canvas)
        draws = [standard_normal(draw.unit(f"component {c}")) for c in range(colors)]
        weights = (*[gain * each for each in (draws[::-1] if canvas.bgr else draws)], 0.0)[: canvas.channels]
        yield Measure((WithProducts(weights),))
        yield Pointwise((AddCovariance(weights, colors), canvas.clamp()))
