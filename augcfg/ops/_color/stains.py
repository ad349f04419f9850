"""Stain jitter, for slides of tissue."""

import math
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Logarithm, Mix, Stencil
from augcfg._ir.numbers import Num, Nums, total
from augcfg._ir.primitives import Pointwise
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._model.strengths import NeedsFullScale
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._color import color_spaces as spaces
from augcfg.ops._color.curves import Program, clamp_floats
from augcfg.ops._color.hues import require_color

_Density = Annotated[float, Field(ge=-10, le=10)]
_Stains = tuple[tuple[_Density, _Density, _Density], ...]
_HED = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78)
_LEAST_VOLUME = 1e-3


class StainJitter(NeedsFullScale):
    """Unmixes a pixel's optical density into three stains, changes each to `factor × stain + shift`, and remixes them.

    It is the HED augmentation of Tellez and others (2018). The density of an 8-bit value `v` is `−ln((v + 1) / 256)`,
    and other types are scaled alike, so white glass has none, and only `shift` tints it.
    """

    examples = (
        {"factor": {"uniform": [0.7, 1.3]}, "shift": {"uniform": [-0.1, 0.1]}},
        {"factor": [1.5, 0.5, 1], "stains": [[0.56, 0.72, 0.41], [0.22, 0.8, 0.56]]},
        {"shift": 0.2, "background": 0.7},
    )

    op: Literal["stain_jitter"] = "stain_jitter"
    factor: Annotated[Value, Numeric(rank=1, lengths=(3,), ge=0, le=100)] = 1.0
    """Multiplies the stains: one value, or one for each. A draw is made for each stain apart."""
    shift: Annotated[Value, Numeric(rank=1, lengths=(3,), ge=-100, le=100)] = 0.0
    """Is then added to them, in units of optical density. A draw is made for each stain apart."""
    stains: Annotated[_Stains, Field(min_length=2, max_length=3)] = _HED
    """Each stain's density in red, green and blue, of any length. By default haematoxylin, eosin and DAB, after Ruifrok
    and Johnston (2001). With two, the third is at right angles to both."""
    background: Annotated[Value, Numeric(ge=0, le=1)] | None = None
    """If set, a pixel whose grey is over this fraction of the range is taken for glass, and stays as it is."""

    @field_validator("stains")
    @classmethod
    def _can_be_unmixed(cls, stains: _Stains) -> _Stains:
        _mixing(stains)
        return stains

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        require_color(canvas, "stain_jitter", "")
        canvas.require_clamp("optical density")
        (mix, unmix), factors, shifts = _mixing(self.stains), draw.vector("factor", 3), draw.vector("shift", 3)
        channels = canvas.channels if self.background is None else 2 * canvas.channels + 1
        order, rows = (2, 1, 0) if canvas.bgr else (0, 1, 2), list[Nums]()
        for out in order:  # On logarithms, which are densities but for their sign.
            weights = [total([mix[s][out] * unmix[c][s] * factors[s] for s in range(3)]) for c in order]
            bias = total([-mix[s][out] * shifts[s] for s in range(3)])
            rows.append((*weights, *(0.0,) * (channels - 3), bias))
        rows += [_only(c, channels) for c in range(3, channels)]
        gain = 255 / 256 / canvas.span
        to_light = spaces.color_linear((gain,) * 3, (1 / 256 - canvas.min_value * gain,) * 3, channels)
        from_light = spaces.color_linear((1 / gain,) * 3, (canvas.min_value - 1 / 256 / gain,) * 3, channels)
        program: Program = to_light, Logarithm(3), Mix(tuple(rows)), Logarithm(3, inverse=True), from_light
        if self.background is not None:
            program = _with_copy_and_glass(draw.value("background"), canvas), *program, Stencil()
        yield Pointwise((*clamp_floats(canvas), *program, canvas.clamp()))


def _only(channel: int, channels: int) -> Nums:
    """The row of a colour matrix that keeps this channel."""
    return tuple([float(c == channel) for c in range(channels + 1)])


def _with_copy_and_glass(background: Num, canvas: Canvas) -> Mix:
    """Appends a copy of the channels, and one that is positive where the pixel is background."""
    channels, least = canvas.channels, canvas.min_value + background * canvas.span
    grey = *spaces.luma_weights(canvas.bgr, exact=True), *(0.0,) * (channels - 3), -least
    return Mix((*[_only(c % channels, channels) for c in range(2 * channels)], grey))


@lru_cache(64)
def _mixing(stains: _Stains) -> tuple[list[list[float]], list[list[float]]]:
    """The matrix from amounts of stain to densities, with a row of length 1 for each stain, and its inverse."""
    given = np.array(stains, float)
    rows = np.vstack([given, np.cross(given[0], given[1])])[:3]
    lengths = np.linalg.norm(rows, axis=1)
    if not abs(np.linalg.det(rows)) > _LEAST_VOLUME * math.prod(lengths) > 0:
        raise ValueError("these stains cannot be told apart, as one is a mixture of the others, or has no density")
    rows /= lengths[:, None]
    return rows.tolist(), np.linalg.inv(rows).tolist()
