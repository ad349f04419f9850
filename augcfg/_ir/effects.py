"""The instructions for weather, light and a camera's faults. Few pipelines have one, so kernels compile them apart."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from augcfg._ir.numbers import Key, Num, Nums
from augcfg._ir.overlays import Overlay

Distribution: TypeAlias = Literal["uniform", "normal", "laplace", "beta"]
LEAST_ROOT = 0.01
"""Keeps the cube root of a Gamma value positive."""


@dataclass(slots=True)
class AddNoise:
    """Adds `(mean[c] + scale[c] * n) * (1 - fade * v[c])`.

    `n` is made in `float32`, from the uniform values `u0` to `u3` of the pixel's hashes in the streams from `4 * c` on:

    - `uniform`: `2 * u0 - 1`.
    - `normal`: the Box-Muller transform of `u0` and `u1`.
    - `laplace`: `log(u0 / u1)`.
    - `beta`: `(a - b) / (a + b)`, where `a` and `b` are Gamma values of the two `shapes`. Each is Wilson and Hilferty's
      cube of a normal value, for a shape 1 larger, times `u2 ** (1 / shape)` or `u3 ** (1 / shape)`.
    """

    key: Key
    per_channel: bool
    distribution: Distribution
    mean: Nums
    scale: Nums
    fade: float = 0.0
    shapes: Nums = (1.0, 1.0)


@dataclass(slots=True)
class Cubic:
    """`linear[c] * v + square[c] * v² + cube[c] * v³`."""

    linear: Nums
    square: Nums
    cube: Nums


@dataclass(slots=True)
class Bleach:
    """Multiplies the HLS lightness of the first `count` channels, up to `top`, where it is under `below`.

    Hue and saturation stay, and values must be from 0 to `top`. A pixel with NaN among them stays as it is.
    """

    count: int
    below: Num
    gain: Num
    top: float
    fits_float32: bool = True
    """Whether lightness is compared in `float32`, so that all backends choose the same pixels."""


@dataclass(slots=True)
class WithProducts:
    """Appends each channel times `sum(weights * v)`. Where that sum is not finite, all the channels become NaN.

    A channel of no weight adds nothing to the sum.
    """

    weights: Nums


@dataclass(slots=True)
class AddCovariance:
    """Adds the channels' covariance matrix times `weights`, from the latest `Measure` of `WithProducts(weights)`.

    Only the first `count` channels change.
    """

    weights: Nums
    count: int
    weighted: bool = False
    """As for `BlendWithMean`."""


Effect: TypeAlias = Overlay | AddNoise | Cubic | Bleach | WithProducts | AddCovariance
