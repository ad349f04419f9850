"""2-D convolution kernels, as the separable terms of a `Convolve`. They are built from scalars, a frame at a time."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Num, Nums, concrete, cos_sin, settled
from augcfg._ir.primitives import Convolve
from augcfg._random.draws import Draws

Terms: TypeAlias = tuple[tuple[Nums, ...], ...]

_NEGLIGIBLE = 1e-8
# OpenCV's windows for a size given with no sigma, from the edge to the middle, in 256ths.
_SMALL_GAUSSIANS = (256,), (64, 128), (16, 64, 96), (8, 28, 56, 72), (4, 13, 30, 51, 60)


def for_each_frame(draw: Draws, kernel: Callable[..., Terms], *values: Num) -> Terms:
    """`kernel(*values)`, where the values may vary by frame. Smaller kernels are zero-padded to the largest."""
    if not any(isinstance(value, np.ndarray) for value in values):
        return kernel(*map(settled, values))
    draw.alone()
    frames = [kernel(*each) for each in zip(*[array.tolist() for array in np.broadcast_arrays(*values)], strict=True)]
    length = max((len(window) for terms in frames for term in terms for window in term), default=1)
    weights = np.zeros((max(map(len, frames), default=1), 2, length, len(frames)))
    for frame, terms in enumerate(frames):
        for i, term in enumerate(terms):
            for axis, window in enumerate(term):
                margin = (length - len(window)) // 2
                weights[i, axis, margin : length - margin, frame] = window
    return tuple([(tuple(down), tuple(across)) for down, across in weights])


def convolve_2d(terms: Terms, canvas: Canvas) -> Convolve:
    """The convolution with a 2-D kernel, which filters a volume slice by slice."""
    return Convolve(terms if len(canvas.size) == 2 else tuple([((1.0,), *term) for term in terms]))


def gaussian(radius: int, sigma: float) -> Terms:
    window = _gaussian_window(radius, sigma)
    return ((window, window),)


def _gaussian_window(radius: int, sigma: float) -> tuple[float, ...]:
    """As OpenCV's `getGaussianKernel`, where a sigma of 0 is taken from the radius."""
    if sigma == 0 and radius < len(_SMALL_GAUSSIANS):
        half = _SMALL_GAUSSIANS[radius]
        return tuple([weight / 256 for weight in half + half[-2::-1]])
    sigma = max(sigma or 0.3 * (radius - 1) + 0.8, 0.01)
    weights = [math.exp(-0.5 * (x / sigma) ** 2) for x in range(-radius, radius + 1)]
    total = sum(weights)
    return tuple([weight / total if weight > _NEGLIGIBLE else 0.0 for weight in weights])


def line(radius: int, angle: float, direction: float, x_shift: float, y_shift: float) -> Terms:
    """Equal weights on the pixels under `2 × radius + 1` points of a line."""
    (c, s), last = concrete(cos_sin(angle)), 2 * radius
    start, end = -radius * (1 - max(direction, 0)), radius * (1 + min(direction, 0))
    cells = set()
    for i in range(last + 1):
        t = start + (end - start) * i / max(last, 1)
        y, x = round(radius + s * t + y_shift * radius / 2), round(radius + c * t + x_shift * radius / 2)
        cells.add((min(max(y, 0), last), min(max(x, 0), last)))
    # One term for each row that the line crosses, or for each column if it is steep, which makes fewer.
    steep = abs(s) > abs(c)
    runs: dict[int, list[float]] = defaultdict(lambda: [0.0] * (last + 1))
    for cell in sorted(cells):
        runs[cell[steep]][cell[not steep]] = 1 / len(cells)
    terms = [((0.0,) * at + (1.0,) + (0.0,) * (last - at), tuple(run)) for at, run in runs.items()]
    return tuple([term[::-1] if steep else term for term in terms])


def disc(radius: int, sigma: float) -> Terms:
    """A disc, blurred by a Gaussian of three taps, or of five if the radius is over 8."""
    blur = _gaussian_window(1 if radius <= 8 else 2, sigma) if sigma else (1.0,)
    terms = _sharp_disc(radius)
    return tuple([tuple([tuple(np.convolve(window, blur).tolist()) for window in term]) for term in terms])


@cache
def _sharp_disc(radius: int) -> tuple[tuple[tuple[float, ...], ...], ...]:
    """A disc of equal weights. Rows of the same width share one separable term."""
    halves = [math.isqrt(radius * radius - y * y) for y in range(-radius, radius + 1)]
    area = sum([2 * half + 1 for half in halves])
    return tuple(
        (tuple([float(other == half) for other in halves]), (1 / area,) * (2 * half + 1))
        for half in sorted(set(halves))
    )
