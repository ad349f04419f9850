"""Uneven light: shadows, gradients, patchy light and the sun's flare. The fourth of four channels is left alone."""

from functools import reduce
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import BlendWithMean, Instruction
from augcfg._ir.numbers import Num, Nums, absolute, cos_sin, ever, maximum, settled, sqrt, where
from augcfg._ir.overlays import Bell, Disc, Gradient, Overlay, Polygon
from augcfg._ir.primitives import Measure
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._model.strengths import HasStrengths, NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._color.hues import color_count, except_alpha
from augcfg.ops._weather import painting
from augcfg.ops._weather.painting import Color, Count, Degrees, Extent, Factor, Point, Region, Share

_ALL = 0, 0, 1, 1
_PLASMA_OCTAVES, _PLASMA_DEVIATION, _FAINTEST_OCTAVE = 14, 0.16, 0.02


class Shadow(NeedsFullScale):
    """Darkens random polygons, whose corners fall anywhere in a region. A clip keeps them in place.

    Albumentations' `RandomShadow`, whose edges are sharp.
    """

    examples = (
        {"count": {"uniform": [1, 3]}, "intensity": {"uniform": [0.3, 0.7]}},
        {"region": [0, 0, 1, 1], "corners": 3, "softness": {"ramp": [1, 9]}},
    )

    op: Literal["shadow"] = "shadow"
    count: Count = Uniform(1, 2)
    """The number of shadows. Where they overlap, it is darker."""
    intensity: Share = 0.5
    """The share of the light that a shadow takes away. It is drawn anew for each."""
    region: Region = (0.0, 0.5, 1.0, 1.0)
    """Where the corners fall: `[left, top, right, bottom]`, in fractions of the image."""
    corners: Annotated[int, Field(ge=3, le=100)] = 5
    """How many each polygon has. Its sides may cross."""
    softness: Annotated[Value, Numeric(ge=1, le=10_000)] = 4.0
    """The width of a shadow's edge, in pixels."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        shadows = []
        for own in map(draw.again, range(settled(draw.value("count")))):
            xs, ys = zip(
                *[painting.point_in(self.region, own, f"corner {i}") for i in range(self.corners)], strict=True
            )
            shadows.append(painting.shade((Polygon(xs, ys, own.value("softness")),), -own.value("intensity"), canvas))
        yield painting.clamped(shadows, canvas)


class Illumination(NeedsFullScale):
    """Multiplies by a smooth pattern of light, then clamps. Albumentations' `Illumination`."""

    examples = (
        {"strength": {"uniform": [0.4, 0.8]}},
        {"pattern": "corner", "strength": 0.3, "random_sign": True},
        {"pattern": "spot", "strength": {"uniform": [-0.5, 0.5], "per": "frame"}, "center": [0.3, 0.6], "sigma": 0.2},
    )

    op: Literal["illumination"] = "illumination"
    pattern: Literal["linear", "corner", "spot"] = "linear"
    """`linear` runs from `1 − strength` to `1 + strength` across the image. `corner` is `1 + strength` at a random
    corner, and 1 at the opposite one. `spot` is a Gaussian that rises from 1 to `1 + strength`."""
    strength: Annotated[Value, Numeric(ge=-1, le=1)] = Uniform(-0.2, 0.2)
    """How far the factor strays from 1. A negative one turns light to dark, and dark to light."""
    random_sign: bool = False
    """Whether `strength` is negated for half of the samples."""
    angle: Degrees | None = None
    """For `linear`: where the light grows, in degrees counter-clockwise from the right, as if the image were square.
    By default, any."""
    center: Point | None = None
    """For `spot`: `[x, y]`, in fractions of the image. By default, anywhere."""
    sigma: Extent | None = None
    """For `spot`: its standard deviation, as a fraction of the longer side. By default, 0.3."""

    @model_validator(mode="after")
    def _arguments_suit_the_pattern(self) -> Self:
        for name, pattern in ("angle", "linear"), ("center", "spot"), ("sigma", "spot"):
            if self.pattern != pattern and getattr(self, name) is not None:
                raise ValueError(f"{name} is for `pattern: {pattern}`, but the pattern is {self.pattern}")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        strength, (width, height) = draw.value("strength"), painting.sides(canvas)
        if self.random_sign:
            strength = where(draw.happens("negated", 0.5), -strength, strength)
        light: Gradient | Bell | Disc
        if self.pattern == "linear":
            cos, sin = cos_sin(360 * draw.unit("any angle") if self.angle is None else draw.value("angle"))
            reach = absolute(cos) + absolute(sin)
            light = Gradient(2 * cos / (reach * width), -2 * sin / (reach * height), (sin - cos) / reach)
        elif self.pattern == "spot":
            x, y = painting.point_in(_ALL, draw, "any") if self.center is None else painting.point(draw, "center")
            light = Bell(x, y, (0.3 if self.sigma is None else draw.value("sigma")) * painting.longer_side(canvas))
        else:
            x, y = draw.integer("corner x", 0, 1) * width, draw.integer("corner y", 0, 1) * height
            diagonal = sqrt(1.0 * width * width + 1.0 * height * height)
            light = Disc(x, y, diagonal, diagonal)
        yield painting.clamped([painting.shade((light,), strength, canvas)], canvas)


class Plasma(NeedsFullScale, HasStrengths):
    """Changes brightness and contrast in cloudy patches, then clamps. A clip keeps one pattern.

    The pattern is fractal noise from 0 to 1, with a mean of 0.5 and a deviation of 0.16. The arguments say what happens
    where it is 1. Albumentations' `PlasmaBrightnessContrast`, and with `brightness_factor` its `PlasmaShadow`.
    """

    examples = (
        {"brightness_factor": {"uniform": [0, 0.3]}, "brightness_shift": 0.05},
        {"brightness_shift": {"uniform": [-0.3, 0.3]}, "contrast_factor": {"ramp": [0.5, 2]}, "roughness": 2},
    )
    strengths = ("brightness_shift",)

    op: Literal["plasma"] = "plasma"
    brightness_factor: Factor = 1.0
    """Multiplies the light. Under 1, it casts shadows."""
    brightness_shift: Annotated[Value, Numeric()] = 0.0
    """What is added."""
    contrast_factor: Factor = 1.0
    """Multiplies the difference from the frame's mean."""
    roughness: Annotated[Value, Numeric(ge=0, le=10)] = 0.5
    """How strong each scale of detail is beside the next coarser one. From 1 on, the pattern is a fine speckle."""
    scale: Extent = 0.25
    """The size of the coarsest patches, as a fraction of the longer side."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        cell = draw.value("scale") * painting.longer_side(canvas)
        key, weights = draw.noise_key(per_frame=False), _octave_weights(cell, draw.value("roughness"))
        pattern = painting.clouds(key, 0.5, _PLASMA_DEVIATION, cell, weights)
        light, contrast = draw.value("brightness_factor") - 1, draw.value("contrast_factor") - 1
        shift, program = draw.value("brightness_shift") * self.unit_size(canvas), list[Instruction]()
        if not ever(contrast != 0):
            gain, bias = (except_alpha(each, 0.0, canvas) for each in (light, shift - light * canvas.black))
            yield painting.clamped([Overlay((pattern,), gain, bias)], canvas)
            return
        if ever(light != 0):
            program.append(painting.shade((pattern,), light, canvas))
        # An overlay can only scale about 0, and no instruction subtracts the mean alone. Blending by 2 with twice the
        # mean gives `2 × (v − mean)`, and blending that by 1/2 restores `v`. The shift is doubled in between.
        weights = except_alpha(2 / color_count(canvas), 0.0, canvas)
        centre, restore = (BlendWithMean(except_alpha(factor, 1.0, canvas), weights) for factor in (2.0, 0.5))
        gain, bias = (except_alpha(each, 0.0, canvas) for each in (contrast, 2 * shift))
        yield Measure()
        yield painting.clamped([*program, centre, Overlay((pattern,), gain, bias), restore], canvas)


def _octave_weights(cell: Num, roughness: Num) -> Nums:
    """An octave that is finer than a pixel, or too faint to see, has no weight and costs nothing."""
    weights: list[Num] = [1.0]
    for octave in range(1, _PLASMA_OCTAVES):
        weights.append(where(cell >= 2**octave, weights[-1] * roughness, 0.0))
    strongest = reduce(maximum, weights)
    return tuple([where(weight >= _FAINTEST_OCTAVE * strongest, weight / strongest, 0.0) for weight in weights])


class SunFlare(NeedsFullScale):
    """A sun's glare, and the faint discs that a lens reflects along a line through it. A clip keeps them in place.

    Albumentations' `RandomSunFlare`, whose `overlay` and `physics_based` methods are `disc` and `glow`.
    """

    examples = (
        {"method": "glow", "color": [1, 0.93, 0.8], "rays": 6},
        {"radius": 20, "center": [{"ramp": [0, 1]}, 0.3], "ghosts": 3, "opacity": 0.8},
    )

    op: Literal["sun_flare"] = "sun_flare"
    method: Literal["disc", "glow"] = "disc"
    """`disc` paints a soft disc over the picture. `glow` adds light, which fades with the distance: it ends at
    `radius`, or at 0.7 of the longer side if that is less."""
    center: Point = (Uniform(0, 1), Uniform(0, 0.5))
    """The sun's `[x, y]`, in fractions of the image."""
    radius: Annotated[Value, Numeric(ge=0.5, le=1e6)] | None = None
    """Where the glare ends, in pixels. By default, at half of the longer side."""
    opacity: Share = 1.0
    """The glare's, at its centre."""
    color: Color = 1.0
    """The sun's red, green and blue, or one grey, in fractions of full scale."""
    ghosts: Count = Uniform(6, 10)
    """The number of reflected discs. Some may fall outside the image."""
    angle: Degrees = Uniform(0, 360)
    """The direction of their line, in degrees counter-clockwise from the right."""
    rays: Count = 0
    """The number of spikes around the sun."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        (x, y), color, opacity = painting.point(draw, "center"), draw.vector("color", 3), draw.value("opacity")
        longer, angle = painting.longer_side(canvas), draw.value("angle")
        radius = longer / 2 if self.radius is None else draw.value("radius")
        program = [self._ghost(draw.again(i), x, y, angle, color) for i in range(settled(draw.value("ghosts")))]
        rays = settled(draw.value("rays"))
        for i in range(rays):
            length = radius * (0.7 + 0.6 * draw.unit(f"ray {i}"))
            ray = _spike(x, y, angle + 360 * (i + 0.25) / rays, length), Disc(x, y, length, length)
            program.append(painting.screen(ray, color, 0.7 * opacity, canvas))
        if self.method == "disc":
            program.append(painting.paint((Disc(x, y, radius, 0.9 * radius, smooth=True),), color, opacity, canvas))
        else:
            glow = Disc(x, y, radius, 0.6 * radius, smooth=True), Disc(x, y, 0.7 * longer, 0.7 * longer)
            program.append(painting.screen(glow, color, opacity, canvas))
        yield painting.clamped(program, canvas)

    def _ghost(self, draw: Draws, x: Num, y: Num, angle: Num, color: Nums) -> Overlay:
        canvas, (cos, sin), size = draw.canvas, cos_sin(angle), draw.unit("size")
        distance = (1.2 * draw.unit("distance") - 0.6) * painting.longer_side(canvas)
        radius = 1 + (0.01 + 0.08 * size * size) * painting.shorter_side(canvas)
        disc = Disc(x + distance * cos, y - distance * sin, radius, 1 + 0.15 * radius, smooth=True)
        tint = tuple([share * (1 - 0.3 * draw.unit(f"tint {c}")) for c, share in enumerate(color)])
        blend = painting.paint if self.method == "disc" else painting.screen
        return blend((disc,), tint, 0.1 + 0.25 * draw.unit("opacity"), canvas)


def _spike(x: Num, y: Num, angle: Num, length: Num) -> Polygon:
    (cos, sin), half_width = cos_sin(angle), length / 60
    xs, ys = (x + half_width * sin, x + length * cos, x - half_width * sin), (y + half_width * cos, y - length * sin)
    return Polygon(xs, (*ys, y - half_width * cos), 1 + 2 * half_width)
