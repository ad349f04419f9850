"""DALI's separable filters: the Gaussian blur and the Laplacian."""

import math
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import FLOAT64, DTypeName
from augcfg._ir.numbers import (
    Num,
    Nums,
    ceil,
    exp,
    least_over_frames,
    maximum,
    most_over_frames,
    require,
    settled,
    to_float32,
    total,
    where,
)
from augcfg._ir.primitives import Convolve, Pointwise
from augcfg._model.base import Lowering, Operator
from augcfg._model.channel_chance import HasChannelChance
from augcfg._model.faults import Absent
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import LogUniform, Normal, Schedule, Uniform, Value, literal_numbers, parts, shape_of

MAX_RADIUS = 1024
_TOO_WIDE = f"sigma {{:g}} needs a radius over the limit, {MAX_RADIUS}; shrink the image first, or give a window_size"


def _check_odd(size: Any) -> Any:
    """Refuses at load a window size that could be drawn even. 0 means that it is not given."""
    if any(isinstance(part, Uniform | LogUniform | Normal) for part in parts(size)):
        raise ValueError("must be odd, and a range holds even numbers too; list the sizes, as in {choice: [3, 5, 7]}")
    if any(isinstance(part, Schedule) and part.linear for part in parts(size)):
        raise ValueError("must be odd, and a linear schedule passes through even numbers too; leave out `linear`")
    for number in literal_numbers(size):
        if number and number % 2 == 0:
            raise ValueError(f"must be odd, not {number}")
    return size


def _window_sizes(least: int, most: int) -> Numeric:
    return Numeric(rank=1, lengths=(1, 2, 3), integer=True, ge=least, le=most)


_ODD = AfterValidator(_check_odd)


class _Separable(Operator):
    dtype: DTypeName | None = None
    """The type of the result, which is rounded and saturated to it; by default the input's."""

    @model_validator(mode="after")
    def _axes_agree(self) -> Self:
        lengths = {name: shape[0] for name, value in self if (shape := shape_of(value)) > (1,)}
        if len(set(lengths.values())) > 1:
            counts = " and ".join(f"{name} has {length}" for name, length in lengths.items())
            raise ValueError(f"each argument needs one value, or one an axis, but {counts}")
        return self

    def _sizes(self, draw: Draws, canvas: Canvas, name: str) -> Nums:
        sizes = draw.vector(name, len(canvas.size))
        for size in sizes:
            require((size % 2 == 1) | (size == 0), "{} must be odd, not {}", name, size)
        return sizes

    def _convolve(self, *terms: tuple[Nums, ...]) -> Convolve:
        return Convolve(terms, None if self.dtype is None else np.dtype(self.dtype))


class GaussianBlur(HasChannelChance, _Separable):
    """A Gaussian blur with a `reflect_101` border, as DALI's `gaussian_blur`.

    From `sigma` alone the radius is `ceil(3σ)`, at most 1024. From a window alone, `σ = 0.3 (radius − 1) + 0.8`. With
    both, the window sets the radius. An axis on which both are 0 is left alone, where DALI refuses it.
    """

    examples = (
        {"sigma": {"uniform": [0.5, 2.0]}},
        {"sigma": {"uniform": [0.1, 3.0], "per": "frame"}},
        {"window_size": [3, 9]},
        {"sigma": [2.0, 0.6], "window_size": {"choice": [3, 7]}, "dtype": "float32"},
        {"sigma": [{"uniform": [0.5, 1], "per": "channel"}] * 2, "channel_prob": 0.5},
    )

    op: Literal["gaussian_blur"] = "gaussian_blur"
    sigma: Annotated[Value, Numeric(rank=1, lengths=(1, 2, 3), ge=0, shared_draw=True, per_channel=True)] | None = None
    """In pixels: one value, or one an axis, outermost first. 0 takes it from the window. Any may be `per: channel`."""
    window_size: Annotated[Value, _window_sizes(0, 2 * MAX_RADIUS + 1), _ODD] | None = None
    """An odd length: one value, or one an axis, outermost first. 0 takes it from `sigma`."""

    @model_validator(mode="after")
    def _has_a_width(self) -> Self:
        if self.window_size is None:
            if self.sigma is None:
                raise Absent("give sigma, window_size or both")
            if 3 * (widest := max(literal_numbers(self.sigma), default=0)) > MAX_RADIUS:
                raise ValueError(_TOO_WIDE.format(widest))
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        if not self.treats_channels_apart(draw):
            yield self._convolve(self._windows(draw, canvas))
            return
        blurs = list(self.filter_each_channel(draw, lambda own: (Convolve((self._windows(own, canvas),)),)))
        if self.dtype is None:
            yield from blurs
        else:  # Each channel's blur keeps its type, and must not round before the cast does.
            yield from (Pointwise((), FLOAT64), *blurs, Pointwise((), np.dtype(self.dtype)))

    def _windows(self, draw: Draws, canvas: Canvas) -> tuple[Nums, ...]:
        unset = (0,) * len(canvas.size)
        sigmas = unset if self.sigma is None else draw.vector("sigma", len(unset))
        sizes = unset if self.window_size is None else self._sizes(draw, canvas, "window_size")
        return tuple(map(gaussian_window, sigmas, sizes))


def gaussian_window(sigma: Num, size: Num) -> Nums:
    """Weights that sum to 1, zero-padded to the widest frame's. An argument of 0 is derived from the other."""
    sigma = to_float32(sigma)
    span = where(size > 0, size // 2, to_float32(3 * sigma))
    require(span <= MAX_RADIUS, _TOO_WIDE, sigma)
    radius = ceil(span)
    sigma = where(sigma > 0, sigma, 0.3 * (radius - 1) + 0.8)
    falloff = -0.5 / maximum(sigma * sigma, 1e-30)
    side = [exp(falloff * i * i) * (i <= radius) for i in range(1, settled(most_over_frames(radius)) + 1)]
    # A tiny weight is 0 in `float32` but spreads NaN in `float64`, so it is made 0 in both.
    side = [weight * (weight > 1e-15) for weight in side]
    norm = total([2 * weight for weight in side], 1.0)
    return tuple([weight / norm for weight in (*side[::-1], 1.0, *side)])


class Laplacian(_Separable):
    """The sum over the axes of the second derivative, with a `reflect_101` border, as DALI's `laplacian`.

    Each term is `[1, −2, 1]` convolved with the binomial window of length `window_size − 2` along its axis, and
    unnormalised binomial windows of `smoothing_size` along the others. An unsigned type loses the negative values.
    """

    examples = (
        {"dtype": "float32", "normalized_kernel": True},
        {"window_size": [5, 3], "smoothing_size": 1, "scale": {"uniform": [0.1, 0.3], "per": "frame"}},
    )

    op: Literal["laplacian"] = "laplacian"
    window_size: Annotated[Value, _window_sizes(3, 23), _ODD] = 3
    """The odd length of the derivative's window: one value, or one an axis, outermost first."""
    smoothing_size: Annotated[Value, _window_sizes(1, 23), _ODD] | None = None
    """The odd length of an axis's window in the other axes' terms; 1 does not smooth. By default each term smooths
    with its own `window_size`."""
    scale: Annotated[Value, Numeric(rank=1, lengths=(1, 2, 3), shared_draw=True)] | None = None
    """Multiplies the terms: one value, or one an axis, outermost first. 1 by default."""
    normalized_kernel: bool = False
    """Whether each of the `d` terms is scaled by `2^(d + 2 − the sum of its window lengths)`."""

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if self.normalized_kernel and self.scale is not None:
            raise ValueError("give scale or normalized_kernel, not both")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        ndim = len(canvas.size)
        sizes, terms = self._sizes(draw, canvas, "window_size"), []
        smoothing = None if self.smoothing_size is None else self._sizes(draw, canvas, "smoothing_size")
        for axis, scale in enumerate((1.0,) * ndim if self.scale is None else draw.vector("scale", ndim)):
            lengths = list(smoothing or [sizes[axis]] * ndim)
            lengths[axis] = sizes[axis]
            windows = [_padded(_second_derivative if i == axis else _binomial, n) for i, n in enumerate(lengths)]
            if self.normalized_kernel:
                scale = 2.0 ** (ndim + 2 - total(lengths))
            windows[axis] = tuple([weight * scale for weight in windows[axis]])
            terms.append(tuple(windows))
        yield self._convolve(*terms)


def _padded(window: Callable[[int], Nums], length: Num) -> Nums:
    """`window(length)`, where the length may vary by frame. Shorter windows are zero-padded to the longest."""
    least, most = (settled(over(length)) or 3 for over in (least_over_frames, most_over_frames))  # 0 with no frames.
    weights = window(most)
    for shorter in range(least, most, 2):
        margin = (0.0,) * ((most - shorter) // 2)
        pairs = zip(margin + window(shorter) + margin, weights, strict=True)
        weights = tuple([where(length == shorter, own, other) for own, other in pairs])
    return weights


@cache
def _binomial(length: int) -> tuple[float, ...]:
    return tuple([float(math.comb(length - 1, i)) for i in range(length)])


@cache
def _second_derivative(length: int) -> Nums:
    return tuple(np.convolve((1, -2, 1), _binomial(length - 2)).tolist())
