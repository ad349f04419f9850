"""Programs that convert between colour spaces. They work on the first three channels, and pass a fourth through."""

from functools import cache

import numpy as np

from augcfg._ir.instructions import Linear, Mix, Power, Round, Select
from augcfg._ir.numbers import Array, Nums
from augcfg.ops._color.curves import Program, multiply

_LUMA = np.array([0.299, 0.587, 0.114])
# In 14-bit fixed point, sums of 8-bit values are exact in `float32`, so all backends pick the same histogram bin.
_EXACT_LUMA = np.array([4899, 9617, 1868]) / 2**14
_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
RGB_FROM_XYZ = np.linalg.inv(_XYZ).tolist()
_XYZ_OVER_WHITE = _XYZ / _XYZ.sum(1, keepdims=True)
_LAB = np.array([[0, 116 / 100, 0], [500 / 255, -500 / 255, 0], [0, 200 / 255, -200 / 255]])
_LAB_OFFSET = np.array([-16 / 100, 128 / 255, 128 / 255])
_ROOT_KNEE, _ROOT_SLOPE, _ROOT_INTERCEPT = (6 / 29) ** 3, 841 / 108, 4 / 29
_LINEAR_LEVELS = 2040  # OpenCV's fixed-point scale for linear RGB.
_EXACT_LUMINANCE = np.array([871, 2929, 296]) / 2**12


def luma_weights(bgr: bool, exact: bool = False) -> Nums:
    return tuple(_ordered(_EXACT_LUMA if exact else _LUMA, bgr).tolist())


def swap_red_and_blue(channels: int) -> Select:
    return Select((2, 1, 0, 3)[:channels], (0.0,) * channels)


def color_linear(gain: Nums, bias: Nums, channels: int) -> Linear:
    """Any channels after the colours are left alone."""
    others = channels - len(gain)
    return Linear((*gain, *(1.0,) * others)[:channels], (*bias, *(0.0,) * others)[:channels])


@cache
def to_ycbcr(middle: float, bgr: bool, channels: int, exact: bool = False) -> Program:
    return (_mix(_ycbcr(bgr, exact), np.array([0, middle, middle]), channels),)


@cache
def from_ycbcr(middle: float, bgr: bool, channels: int, exact: bool = False) -> Program:
    return (_inverse_mix(_ycbcr(bgr, exact), np.array([0, middle, middle]), channels),)


@cache
def to_lab(top: float, bgr: bool, channels: int) -> Program:
    """From sRGB to CIELAB under D65, scaled as OpenCV's 8-bit form: `L / 100` and `(a + 128) / 255` of `top`."""
    return (
        *_to_linear(top, channels),
        _mix(_ordered(_XYZ_OVER_WHITE, bgr), np.zeros(3), channels),
        _cube_root(channels),
        _mix(_LAB * top, _LAB_OFFSET * top, channels),
    )


@cache
def from_lab(top: float, bgr: bool, channels: int) -> Program:
    return (
        _inverse_mix(_LAB * top, _LAB_OFFSET * top, channels),
        Power(_exponents(3.0, channels), 6 / 29, 1 / _ROOT_SLOPE, -_ROOT_INTERCEPT / _ROOT_SLOPE),
        _inverse_mix(_ordered(_XYZ_OVER_WHITE, bgr), np.zeros(3), channels),
        Power(_exponents(1 / 2.4, channels), 0.0031308, 12.92 / 1.055, 0.055 / 1.055),
        color_linear((1.055 * top,) * 3, (-0.055 * top,) * 3, channels),
    )


@cache
def binned_luma(top: float, bgr: bool, channels: int) -> Program:
    """One channel of luma, from 0 to `top`, rounded to 256 levels so that every backend picks the same bin."""
    luma = _weighted_sum(_ordered(_EXACT_LUMA, bgr), channels)
    return *_to_8_bits(top, channels), luma, Round(), multiply(top / 255, 1)


@cache
def binned_lightness(top: float, bgr: bool, channels: int) -> Program:
    """As `binned_luma`, for CIELAB's lightness with OpenCV's constants. Values are rounded around each power.

    Otherwise a rounding error could move a pixel to the next bin, and shift a small tile's table by several levels.
    """
    return (
        *_to_8_bits(top, channels),
        *_to_linear(255, channels),
        multiply(_LINEAR_LEVELS, channels),
        Round(),
        _weighted_sum(_ordered(_EXACT_LUMINANCE, bgr), channels, 2.0**-13),  # Halves go up.
        Round(),
        multiply(1 / _LINEAR_LEVELS, 1),
        _cube_root(1),
        Linear((296 / 255 * top,), (-0.16 * top,)),
    )


def _to_8_bits(top: float, channels: int) -> Program:
    return (Round(),) if top == 255 else (multiply(float(np.float32(255 / top)), channels), Round())


def _to_linear(top: float, channels: int) -> Program:
    """From sRGB, with full scale at `top`, to linear RGB from 0 to 1."""
    lifted = color_linear((1 / (1.055 * top),) * 3, (0.055 / 1.055,) * 3, channels)
    return lifted, Power(_exponents(2.4, channels), (0.04045 + 0.055) / 1.055, 1.055 / 12.92, -0.055 / 12.92)


def _cube_root(channels: int) -> Power:
    return Power(_exponents(1 / 3, channels), _ROOT_KNEE, _ROOT_SLOPE, _ROOT_INTERCEPT)


def _exponents(exponent: float, channels: int) -> Nums:
    return (exponent, exponent, exponent, 1.0)[:channels]


def _weighted_sum(weights: Array, channels: int, offset: float = 0.0) -> Mix:
    return Mix(((*weights.tolist(), *(0.0,) * (channels - 3), offset),))


def _ordered(columns: Array, bgr: bool) -> Array:
    return columns[..., ::-1] if bgr else columns


def _ycbcr(bgr: bool, exact: bool) -> Array:
    luma, (red, _, blue) = _EXACT_LUMA if exact else _LUMA, np.eye(3)
    return _ordered(np.array([luma, (blue - luma) / (2 - 2 * luma[2]), (red - luma) / (2 - 2 * luma[0])]), bgr)


def _mix(matrix: Array, offset: Array, channels: int) -> Mix:
    rows = np.eye(channels, channels + 1)
    rows[:3, :3], rows[:3, -1] = matrix, offset
    return Mix(tuple(map(tuple, rows.tolist())))


def _inverse_mix(matrix: Array, offset: Array, channels: int) -> Mix:
    inverse = np.linalg.inv(matrix)
    return _mix(inverse, -inverse @ offset, channels)
