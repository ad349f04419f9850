"""Domain adaptation: steps that give an image the look of a partner, and leave every other target alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Interpolation
from augcfg._ir.histograms import MILLION, Rule
from augcfg._ir.instructions import Lookup, Select
from augcfg._ir.mixing import Stack
from augcfg._ir.numbers import Array, Num, concrete, floor, rint
from augcfg._ir.primitives import Host, Measure, Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Uniform, Value
from augcfg.ops._color.histograms import channel_histogram
from augcfg.ops._mixing import host_adaptation
from augcfg.ops._mixing.base import MixingStep

_Share = Annotated[Value, Numeric(ge=0, le=1)]


class _Adaptation(MixingStep):
    """An operator that works on the image's channels with those of its partner, the reference, after them."""

    only_adapts = True

    def stack(self, draw: Draws, canvas: Canvas, interpolation: Interpolation) -> Stack:
        draw.alone("mixes samples")
        canvas.require_pixels()
        own = draw.own_sample()
        reference = own if draw.context.mixer is None else draw.partner()  # `invert` and `warm` read no pixels.
        if 0 in (*reference.size, reference.frames) and own.frames != 0:
            raise InputError(f"{reference.label} is empty at this step, so it has no look to give")
        return Stack((own, reference), interpolation)

    def by_table(self, draw: Draws, canvas: Canvas, rule: Rule, amount: Num) -> Lowering:
        histogram = replace(channel_histogram(canvas, rule), limit=rint(amount * MILLION))
        lookup = Lookup(histogram, smooth=rule != "match" and (canvas.dtype.kind == "f" or histogram.scale != 1))
        yield self.stack(draw, canvas, "nearest")
        yield Measure((), replace(histogram, channels=2 * canvas.channels))
        yield Pointwise((_own_channels(canvas), lookup, *canvas.within_type()), keeps_to=canvas.clamp())

    def on_host(self, canvas: Canvas, function: Callable[..., Array], argument: Num) -> Lowering:
        clamp = canvas.clamp()
        yield Host(function, (argument, clamp.low, clamp.high), spares_nan=True)
        yield Pointwise((_own_channels(canvas),), keeps_to=clamp)


def _own_channels(canvas: Canvas) -> Select:
    return Select(tuple(range(canvas.channels)), (0.0,) * canvas.channels)


class MatchHistogram(_Adaptation):
    """Gives each channel the histogram of a partner's, as scikit-image's `match_histograms`.

    It is Albumentations' `HistogramMatching`. Only images change, so the partner needs no other target. One of another
    size is sampled at the image's, by its nearest pixels. Integers of up to 16 bits are counted exactly, and other
    types in 65,536 bins.
    """

    examples = ({}, {"amount": {"uniform": [0.5, 1]}})

    op: Literal["match_histogram"] = "match_histogram"
    amount: _Share = 1.0
    """How far each value goes towards its match: 0 leaves the image as it is."""

    def needs_full_scale(self) -> bool:
        return True

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        yield from self.by_table(draw, canvas, "match", draw.value("amount"))


class MatchStatistics(_Adaptation):
    """Gives the colours the statistics of a partner's, by a linear map.

    It is Albumentations' `PixelDistributionAdaptation`. Only images change, so the partner needs no other target. One
    of another size is sampled at the image's, by its nearest pixels.
    """

    examples = ({}, {"method": "min_max", "amount": {"uniform": [0.25, 1]}}, {"method": "pca", "amount": 0.8})

    op: Literal["match_statistics"] = "match_statistics"
    method: Literal["mean_std", "min_max", "pca"] = "mean_std"
    """`mean_std` matches each channel's mean and deviation, and `min_max` its least and greatest values. `pca` matches
    the mean colour, and turns each principal axis of the colours onto the partner's without scaling it. It runs in
    NumPy on the host."""
    amount: _Share = 1.0
    """How far each value goes towards its match: 0 leaves the image as it is."""

    def needs_full_scale(self) -> bool:
        return self.method != "pca"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        if self.method == "pca":
            yield self.stack(draw, canvas, "nearest")
            yield from self.on_host(canvas, host_adaptation.turn_principal_axes, draw.value("amount"))
        else:
            yield from self.by_table(draw, canvas, self.method, draw.value("amount"))


class FourierAdaptation(_Adaptation):
    """Fourier domain adaptation (FDA): the lowest frequencies take a partner's amplitudes, and keep their phases.

    Only images change, so the partner needs no other target. One of another size is resized to the image's. A volume
    is adapted slice by slice. The step runs in NumPy on the host, and transforms only the frequencies that change.
    """

    examples = ({"beta": 0.01}, {})

    op: Literal["fourier_adaptation"] = "fourier_adaptation"
    beta: Annotated[Value, Numeric(ge=0, le=0.5)] = Uniform(0.0, 0.1)
    """Frequencies of up to `floor(beta × shorter side)` cycles on each axis change. With 0, only the mean does."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        yield self.stack(draw, canvas, "linear")
        cycles = floor(draw.value("beta") * min(concrete(canvas.size[-2:])))
        yield from self.on_host(canvas, host_adaptation.swap_low_amplitudes, cycles)
