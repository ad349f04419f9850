"""What lies on the ground or on the lens: snow, gravel, water and mud. The fourth of four channels is left alone."""

from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.effects import Bleach
from augcfg._ir.numbers import clip, normal_quantile, settled
from augcfg._ir.overlays import Disc
from augcfg._ir.primitives import Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._color.curves import between_black_and_white, black_to_white, round_integers
from augcfg.ops._color.hues import color_count
from augcfg.ops._weather import painting
from augcfg.ops._weather.painting import Color, Count, Factor, Region, Share
from augcfg.ops._weather.specks import scattered, speck_area

_WATER, _MUD = (0.69, 0.85, 0.93), (0.25, 0.16, 0.08)
_LEAST_COVERAGE = 1e-9
_STONE_SHADES = 0.15, 0.45, 0.75


class SnowCover(NeedsFullScale):
    """Bleaches the dark parts of the picture, as if snow lay on them. Hue and saturation stay, as in HLS.

    Albumentations' `RandomSnow` with `method="bleach"`, whose threshold is `1/3 + snow_point / 2`.
    """

    examples = ({}, {"threshold": {"uniform": [0.2, 0.9], "per": "frame"}, "brightness_factor": 1.5})

    op: Literal["snow_cover"] = "snow_cover"
    threshold: Share = Uniform(0.38, 0.48)
    """The lightness under which a pixel changes, where 0 is black and 1 is full scale. Lightness is halfway between
    the largest and the smallest channel."""
    brightness_factor: Factor = 2.5
    """Multiplies that pixel's lightness, up to full scale."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_clamp("lightness")
        top, gain = black_to_white(canvas), draw.value("brightness_factor")
        bleach = Bleach(color_count(canvas), draw.value("threshold") * top, gain, top, canvas.fits_float32)
        yield Pointwise((*round_integers(canvas), *between_black_and_white((bleach,), canvas)))


class Spatter(NeedsFullScale):
    """Splashes of water or mud on the lens. A clip keeps them in place. Albumentations' `Spatter`."""

    examples = (
        {"liquid": "mud", "coverage": {"uniform": [0.1, 0.2]}, "opacity": 0.9},
        {"coverage": {"ramp": [0, 0.6]}, "size": 4, "color": [1, 1, 0.7]},
    )

    op: Literal["spatter"] = "spatter"
    liquid: Literal["water", "mud"] = "water"
    """Water adds light, most at the middle of a drop. Mud is painted over the picture."""
    coverage: Share = 0.15
    """About what share of the picture is splashed."""
    size: Annotated[Value, Numeric(ge=1, le=1e6)] = 10.0
    """About how wide a splash is, in pixels."""
    opacity: Share = 0.6
    """How much of the colour the thickest splashes have."""
    color: Color | None = None
    """Red, green and blue, or one grey, in fractions of full scale. By default pale blue, or brown for mud."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        is_mud, coverage = self.liquid == "mud", draw.value("coverage")
        color = draw.vector("color", 3) if self.color is not None else _MUD if is_mud else _WATER
        # The splashes are the peaks of a nearly normal field. Mud has half its opacity at their edge.
        edge, slope = (0.5, 1.5) if is_mud else (0.15, 0.5)
        mean = edge + slope * normal_quantile(clip(coverage, _LEAST_COVERAGE, 1 - _LEAST_COVERAGE))
        splashes = painting.clouds(draw.noise_key(per_frame=False), mean, slope, draw.value("size"), (1.0, 0.5))
        blend = painting.paint if is_mud else painting.add_light
        yield painting.clamped([blend((splashes,), color, draw.value("opacity"), canvas)], canvas)


class Gravel(NeedsFullScale):
    """Patches of small grey stones. A clip keeps them in place. Albumentations' `RandomGravel`."""

    examples = ({"count": 6, "radius": 0.15}, {"region": [0, 0, 1, 1], "stone_size": 2, "coverage": {"ramp": [0, 0.5]}})

    op: Literal["gravel"] = "gravel"
    count: Count = 2
    """The number of patches."""
    region: Region = (0.1, 0.4, 0.9, 0.9)
    """Where their centres fall: `[left, top, right, bottom]`, in fractions of the image."""
    radius: Annotated[Value, Numeric(ge=1e-3, le=10)] = 0.07
    """A patch's radius, as a fraction of the shorter side. It is drawn anew for each."""
    coverage: Annotated[Value, Numeric(ge=0, le=0.5)] = 0.2
    """About what share of a patch the stones hide."""
    stone_size: Annotated[Value, Numeric(ge=0.5, le=1000)] = 4.0
    """A stone's mean width, in pixels."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        size, program = draw.value("stone_size"), []
        rate = draw.value("coverage") / speck_area(size) / len(_STONE_SHADES)
        for own in map(draw.again, range(settled(draw.value("count")))):
            radius = own.value("radius") * painting.shorter_side(canvas)
            patch = Disc(*painting.point_in(self.region, own, "centre"), radius, radius / 4)
            for i, shade in enumerate(_STONE_SHADES):
                for stones in scattered(own.again(i), rate, size, 1.0, 40.0 * i + 10, per_frame=False):
                    program.append(painting.paint((patch, stones), (shade,) * 3, 1.0, canvas))
        yield painting.clamped(program, canvas)
