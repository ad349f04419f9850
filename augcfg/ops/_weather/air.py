"""What hangs or falls in the air: fog, rain and snow. The fourth of four channels is left alone."""

from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Instruction, Linear
from augcfg._ir.numbers import ever, maximum, minimum
from augcfg._ir.overlays import Gradient
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._color.hues import except_alpha
from augcfg.ops._filters.separable import gaussian_window
from augcfg.ops._filters.taps import convolve_2d
from augcfg.ops._weather import painting
from augcfg.ops._weather.painting import Color, Extent, Factor, Share
from augcfg.ops._weather.specks import scattered, speck_area

_FOG_OCTAVES = 1.0, 0.55, 0.3, 0.15


class Fog(NeedsFullScale):
    """Blends towards the colour of fog, in drifts. A clip keeps one pattern.

    Albumentations' `RandomFog`, which draws discs that gather at the centre.
    """

    examples = (
        {"opacity": {"uniform": [0.4, 0.7]}},
        {"opacity": {"ramp": [0, 1]}, "patchiness": 1, "color": [0.8, 0.7, 0.5], "blur": 0.02},
    )

    op: Literal["fog"] = "fog"
    opacity: Share = Uniform(0.2, 0.6)
    """How much of the picture it hides, on average: 0 is none, and 1 is all."""
    patchiness: Share = 0.5
    """How much that varies from place to place: 0 is an even haze."""
    scale: Extent = 0.2
    """The size of the drifts, as a fraction of the longer side."""
    color: Color = 0.9
    """Its red, green and blue, or one grey, in fractions of full scale."""
    blur: Annotated[Value, Numeric(ge=0, le=0.1)] = 0.0
    """The standard deviation of a Gaussian blur of all channels, as a fraction of the shorter side."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        if ever((blur := draw.value("blur")) > 0):
            window = gaussian_window(blur * painting.shorter_side(canvas), 0)
            yield convolve_2d(((window, window),), canvas)
        opacity, cell = draw.value("opacity"), draw.value("scale") * painting.longer_side(canvas)
        deviation = draw.value("patchiness") * opacity * (1 - opacity)
        drifts = painting.clouds(draw.noise_key(per_frame=False), opacity, deviation, cell, _FOG_OCTAVES)
        yield painting.clamped([painting.paint((drifts,), draw.vector("color", 3), 1.0, canvas)], canvas)


class Rain(NeedsFullScale):
    """Adds streaks of light, clamps, and dims the picture. Each frame of a clip has new streaks.

    Albumentations' `RandomRain`, whose blurred streaks are like wider and fainter ones.
    """

    examples = (
        {"density": {"uniform": [1, 3]}},
        {"length": 9, "width": 2, "angle": {"ramp": [-40, 40]}, "color": [0.3, 0.4, 0.5], "brightness_factor": 1},
    )

    op: Literal["rain"] = "rain"
    density: Annotated[Value, Numeric(ge=0, le=20)] = 2.0
    """The number of streaks, as a multiple of the shorter side in pixels."""
    angle: Annotated[Value, Numeric(ge=-90, le=90)] = Uniform(-15, 15)
    """In degrees from the vertical. At a positive one, rain falls to the right."""
    length: Annotated[Value, Numeric(ge=1, le=1e6)] | None = None
    """About how long a streak is, in pixels. By default, an eighth of the image's height."""
    width: Annotated[Value, Numeric(ge=0.5, le=100)] = 1.0
    """About how wide it is at its middle, in pixels. Each is up to a third wider or narrower."""
    color: Color = 0.35
    """The red, green and blue that a streak adds, or one grey, in fractions of full scale."""
    brightness_factor: Factor = 0.8
    """Multiplies the result."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        width, longer = draw.value("width"), painting.longer_side(canvas)
        length = canvas.size[-2] / 8 if self.length is None else minimum(draw.value("length"), longer)
        stretch, color = maximum(length / (width + 0.5), 1.0), draw.vector("color", 3)
        layers = scattered(draw, draw.value("density") / longer, width, stretch, draw.value("angle"))
        streaks = [painting.add_light((layer,), color, 1.0, canvas) for layer in layers]
        yield painting.clamped([*streaks, canvas.clamp(), _brightened(draw)], canvas)


class Snow(NeedsFullScale):
    """Falling snow: white flakes, before a haze that thickens towards the top. Each frame of a clip has new flakes.

    Albumentations' `RandomSnow` with `method="texture"`. For snow on the ground, see `snow_cover`.
    """

    examples = (
        {"coverage": {"uniform": [0.02, 0.05]}},
        {"flake_size": {"ramp": [1, 6]}, "haze": 0.5, "brightness_factor": 1.3},
    )

    op: Literal["snow"] = "snow"
    coverage: Annotated[Value, Numeric(ge=0, le=0.5)] = 0.03
    """About what share of the picture the flakes hide."""
    flake_size: Annotated[Value, Numeric(ge=0.5, le=1000)] = 2.5
    """A flake's mean width, in pixels. Each is up to a third wider or narrower."""
    haze: Share = 0.3
    """The opacity of the haze at the top. At the bottom it is a fifth of that."""
    brightness_factor: Factor = 1.0
    """Multiplies the picture first."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        white, size, depth = (1.0,) * 3, draw.value("flake_size"), Gradient(0.0, -0.8 / painting.sides(canvas)[1], 1.0)
        program = [_brightened(draw), canvas.clamp(), painting.paint((depth,), white, draw.value("haze"), canvas)]
        layers = scattered(draw, draw.value("coverage") / speck_area(size), size, 1.0, 360 * draw.unit("lanes"))
        yield painting.clamped(program + [painting.paint((layer,), white, 1.0, canvas) for layer in layers], canvas)


def _brightened(draw: Draws) -> Instruction:
    canvas, factor = draw.canvas, draw.value("brightness_factor")
    return Linear(except_alpha(factor, 1.0, canvas), except_alpha((1 - factor) * canvas.black, 0.0, canvas))
