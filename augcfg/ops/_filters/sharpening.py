"""Filters that bring out edges. They have a `reflect_101` border, and filter a volume slice by slice."""

from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import limits
from augcfg._ir.primitives import Unsharp
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import NonNegative, Numeric, Probability
from augcfg._model.strengths import HasStrengths
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._filters import taps

_Gain = Annotated[Value, Numeric(ge=0, le=1000)]


class Sharpen(Operator):
    """Blends the image with its correlation with `[[−1, −1, −1], [−1, 8 + lightness, −1], [−1, −1, −1]]`.

    As Albumentations' `Sharpen`, whose `gaussian` method is `unsharp_mask` here. Like every filter it only saturates to
    the dtype, so floats are not clamped to 0…1 as they are there.
    """

    examples = ({"alpha": 0.5}, {"alpha": {"uniform": [0.2, 0.5], "per": "frame"}, "lightness": {"uniform": [0.5, 1]}})

    op: Literal["sharpen"] = "sharpen"
    alpha: Probability = 0.3
    """The share of the filtered image: 0 changes nothing."""
    lightness: _Gain = 1.0
    """The filter's gain on flat areas: 1 keeps their brightness."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        alpha = draw.value("alpha")
        centre = 1 + alpha * (8 + draw.value("lightness"))
        terms = ((1.0,) * 3, (-alpha,) * 3), ((1.0,), (centre,))
        yield taps.convolve_2d(terms, canvas)


class Emboss(Operator):
    """Blends the image with its correlation with `[[−1 − s, −s, 0], [−s, 1, s], [0, s, 1 + s]]`.

    As Albumentations' `Emboss`. Like every filter it only saturates to the dtype, so floats are not clamped to 0…1 as
    they are there.
    """

    examples = ({"alpha": 1, "strength": 0.7}, {"alpha": {"ramp": [0.2, 0.8]}, "strength": {"uniform": [0.2, 0.7]}})

    op: Literal["emboss"] = "emboss"
    alpha: Probability = 0.3
    """The share of the filtered image: 0 changes nothing."""
    strength: _Gain = 0.5
    """`s`, the depth of the relief."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        alpha = draw.value("alpha")
        side = alpha * draw.value("strength")
        terms = (
            ((1.0, 0.0, 0.0), (-alpha - side, -side, 0.0)),
            ((0.0, 1.0, 0.0), (-side, 1.0, side)),
            ((0.0, 0.0, 1.0), (0.0, side, alpha + side)),
        )
        yield taps.convolve_2d(terms, canvas)


class UnsharpMask(HasStrengths):
    """Adds `alpha ×` the detail, which is the image minus its Gaussian blur.

    As Albumentations' `UnsharpMask`, whose `threshold` is in 255ths. Like every filter it only saturates to the dtype,
    so floats are not clamped to 0…1 as they are there.
    """

    examples = (
        {"radius": 3, "alpha": 1.5},
        {"radius": {"uniform": [1, 3], "per": "frame"}, "alpha": {"uniform": [0.2, 0.5]}, "threshold": 0.04},
    )
    strengths = ("threshold",)

    op: Literal["unsharp_mask"] = "unsharp_mask"
    radius: Annotated[Value, Numeric(integer=True, ge=0, le=15)] = 2
    """The blur's window is `2 × radius + 1` wide. Up to 15."""
    sigma: NonNegative = 0.0
    """The blur's standard deviation; 0 takes it from the window, as OpenCV does."""
    alpha: _Gain = 0.5
    """How much detail to add."""
    threshold: NonNegative = 0.0
    """Only detail stronger than this is added, through a mask that is softened by the same blur. Not for volumes."""

    def needs_full_scale(self) -> bool:
        return self.threshold != 0 and super().needs_full_scale()

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        alpha = draw.value("alpha")
        ((window, _),) = taps.for_each_frame(draw, taps.gaussian, draw.value("radius"), draw.value("sigma"))
        if self.threshold == 0:
            terms = (window, tuple([-alpha * weight for weight in window])), ((1.0,), (1 + alpha,))
            yield taps.convolve_2d(terms, canvas)
        else:
            canvas.require_flat()
            # Detail can equal the threshold exactly. The margin makes every precision count that as below it.
            threshold = draw.value("threshold") * self.unit_size(canvas) * (1 + 2.0**-14)
            yield Unsharp(window, alpha, threshold, *limits(canvas.dtype))
