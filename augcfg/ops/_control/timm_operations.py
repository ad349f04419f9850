"""The operations that timm's policies draw from, and how strong each is at a magnitude."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field

from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import representable
from augcfg._ir.geometry import Border
from augcfg._ir.instructions import Linear, LinearAbove
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import (
    Condition,
    Num,
    Nums,
    clip,
    cos_sin,
    ever,
    floor,
    maximum,
    minimum,
    normal_quantile,
    settled,
    total,
    where,
)
from augcfg._ir.primitives import Convolve, Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import DrawnInterpolation, FillValues
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Choice
from augcfg.ops._color.curves import round_integers
from augcfg.ops._color.hues import except_alpha
from augcfg.ops._control.operations import GEOMETRIC, Enhancement, Geometric, ToneCurve, adjust
from augcfg.ops._geometry.borders import FillPolicy, WarpOperator

_Usual: TypeAlias = Literal[Geometric, Enhancement, ToneCurve, "invert", "solarize_add"]
TimmOperation: TypeAlias = Literal[_Usual, "desaturate", "gaussian_blur"]
USUAL_OPERATIONS: tuple[str, ...] = get_args(_Usual)
FULL_MAGNITUDE = 10


class TimmPolicy(WarpOperator, NeedsFullScale):
    """An operator that runs timm's operations. Its arguments fall back on its policy string, and then on defaults."""

    out_of_bounds_policy: FillPolicy = "pad"
    """What the geometric operations read outside the input."""
    fill_values: FillValues | None = None  # type: ignore[assignment]
    """What `pad` fills with, in the image's own units. By default it is mid-grey, 128 of 255. timm's `create_transform`
    uses the data's mean, which for ImageNet is `[124, 116, 104]`."""
    interpolation: DrawnInterpolation = Choice(("linear", "cubic"))
    """The filter of the geometric operations, drawn for each. Masks have their own, by default the nearest pixel."""
    magnitude_std: Annotated[float, Field(ge=0, le=1000)] | Literal["uniform"] | None = None
    """A number is the deviation of normal noise that is added to each operation's magnitude. `uniform` instead draws
    that between 0 and the magnitude. In a policy string it is `mstd`."""

    @abstractmethod
    def implied(self) -> Mapping[str, Any]:
        """The value of each argument that may be left out."""

    def setting(self, name: str, draw: Draws | None = None) -> Any:
        """An argument, or what the policy implies for it. One that may be drawn needs `draw`."""
        if (given := getattr(self, name)) is None:
            return self.implied()[name]
        return given if draw is None else draw.value(name)

    def border(self, draw: Draws, channels: int | None = None) -> Border:
        if self.fill_values is not None or self.out_of_bounds_policy not in ("pad", "constant"):
            return super().border(draw, channels)
        if (canvas := draw.canvas).nodata is not None:
            return Border("pad", (math.nan,) * canvas.channels, draw.value("mask_fill"))
        grey = except_alpha(canvas.full_scale * 128 / 255, canvas.full_scale, canvas)
        return Border("pad", tuple([representable(value, canvas.dtype) for value in grey]), draw.value("mask_fill"))

    def level(self, draw: Draws, magnitude: Num, most: float = FULL_MAGNITUDE) -> Num:
        """One operation's magnitude, with its noise, as a fraction of full strength."""
        if (std := self.setting("magnitude_std")) == "uniform":
            magnitude = magnitude * draw.unit("magnitude noise")
        elif std:
            magnitude = magnitude + std * normal_quantile(maximum(draw.unit("magnitude noise"), 2.0**-53))
        return clip(magnitude, 0, most) / FULL_MAGNITUDE

    def run_one(
        self, draw: Draws, operations: Sequence[str], index: Num, level: Num, increasing: bool, shift: float = 0.45
    ) -> Lowering:
        """Runs `operations[index]`. `shift` is the translation at full strength, as a fraction of the size."""
        canvas, signed = draw.canvas, level * where(draw.unit("sign") < 0.5, -1, 1)
        chosen = {name: total([index == i for i in places]) for name, places in _geometric_places(tuple(operations))}
        # All the geometric operations are one warp, so that they share a tape, and a batch's plan.
        if ever(total(chosen.values()) > 0):
            matrix = _matrix({name: signed * weight for name, weight in chosen.items()}, shift, canvas)
            yield self.warp(draw, canvas, matrix, canvas.size)
        else:
            yield from _recolor(operations[settled(index)], level, signed, increasing, draw)


@lru_cache(256)
def _geometric_places(operations: tuple[str, ...]) -> list[tuple[str, list[int]]]:
    """Where each geometric operation is listed, which may be more than once."""
    return [(name, [i for i, other in enumerate(operations) if other == name]) for name in GEOMETRIC]


def _matrix(levels: Mapping[str, Num], shift: float, canvas: Canvas) -> Matrix:
    """A rotation about the centre, a shear about the top left corner or a translation. The other levels are 0."""
    c, s = cos_sin(levels["rotate"] * 30)
    (*_, x), (*_, y) = matrices.about(((c, -s), (s, c)), canvas.centre, canvas.centre)
    height, width = canvas.size
    return (
        (c, levels["shear_x"] * 0.3 - s, x + levels["translate_x"] * shift * width),
        (levels["shear_y"] * 0.3 + s, c, y + levels["translate_y"] * shift * height),
    )


def _recolor(operation: str, level: Num, signed: Num, increasing: bool, draw: Draws) -> Lowering:
    canvas = draw.canvas
    match operation:
        case "saturation" | "contrast" | "brightness" | "sharpness":
            yield from adjust(operation, maximum(1 + signed * 0.9, 0.1) if increasing else level * 1.8 + 0.1, canvas)
        case "desaturate":
            yield from adjust("saturation", maximum(0.5 - level / 2, 0), canvas)
        case "posterize":
            yield from adjust(operation, clip(4 - floor(level * 4) if increasing else floor(level * 4), 0, 8), canvas)
        case "posterize_original":
            yield from adjust("posterize", floor(level * 4) + 4, canvas)
        case "solarize":
            cut = minimum(floor(level * 256), 256)
            yield from adjust(operation, _threshold(256 - cut if increasing else cut), canvas)
        case "solarize_add":
            yield _solarize_add(minimum(floor(level * 110), 128), canvas)
        case "gaussian_blur":
            yield _pillow_blur(minimum(0.1 + 1.9 * level, 2))
        case "random_blur":
            yield _pillow_blur(0.1 + draw.unit("sigma") * (2 * level - 0.1))
        case _:
            yield from adjust(operation, 0, canvas)


def _threshold(byte: Num) -> Num:
    """An 8-bit threshold as a fraction. Half a level lower, it splits a deeper image where it would split the bytes."""
    return (byte - 0.5) / 255


def _solarize_add(levels: Num, canvas: Canvas) -> Pointwise:
    """Adds to the values under mid-grey. Those above are lowered first, and then all are raised."""
    added, ones = except_alpha(levels / 255 * canvas.full_scale, 0.0, canvas), (1.0,) * canvas.channels
    middle = (_threshold(128) * canvas.full_scale,) * canvas.channels
    lower = LinearAbove(middle, ones, tuple([-value for value in added]), canvas.fits_float32)
    return Pointwise((*round_integers(canvas), lower, Linear(ones, added), canvas.clamp()))


def _pillow_blur(sigma: Num) -> Convolve:
    """Pillow's Gaussian, for a `sigma` up to 2: three box blurs, whose outer taps weigh what gives that variance."""
    variance = sigma * sigma / 3
    wide: Condition = variance >= 2 / 3
    radius = where(wide, 1, 0)
    outer = (2 * radius + 1) * (3 * variance - 2 * radius) / (6 * ((radius + 1) * (radius + 1) - variance))
    side = (where(wide, outer, 0.0), where(wide, 1.0, outer)) if ever(wide) else (outer,)
    box = [weight / (2 * (radius + outer) + 1) for weight in (*side, 1.0, *side[::-1])]
    window = _convolved(_convolved(box, box), box)
    return Convolve(((window, window),))


def _convolved(first: Sequence[Num], second: Sequence[Num]) -> Nums:
    sums: list[Num] = [0.0] * (len(first) + len(second) - 1)
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            sums[i + j] = sums[i + j] + a * b
    return tuple(sums)
