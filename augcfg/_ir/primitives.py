"""The primitives: all that operators lower to, and all that backends implement."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.dtypes import cast
from augcfg._ir.geometry import Resample, Resize, TakeFrames, Warp
from augcfg._ir.histograms import Histogram
from augcfg._ir.instructions import Clamp, Instruction
from augcfg._ir.mixing import Mixing
from augcfg._ir.numbers import Array, DType, Num, Nums


@dataclass(slots=True)
class Pointwise:
    """A program run on every pixel."""

    program: tuple[Instruction, ...]
    dtype: DType | None = None
    """The type of the result; `None` keeps the input's."""
    keeps_to: Clamp | None = None
    """A range that the program's results cannot leave, as with a lookup table. Only `RangeCheck` reads it."""


@dataclass(slots=True)
class Convolve:
    """A sum of separable correlations with a `reflect_101` border.

    A term holds one centred window of odd length for each axis, outermost first. A 2-D kernel has a term a row.
    A tap of no weight adds nothing, and an infinity keeps its sign under any other weight.
    """

    terms: tuple[tuple[Nums, ...], ...]
    dtype: DType | None = None
    is_mean: bool = False
    """Whether it is a box blur, for which a backend may have a faster kernel."""

    @property
    def radius(self) -> tuple[int, ...]:
        return tuple(max(map(len, windows)) // 2 for windows in zip(*self.terms, strict=True))


@dataclass(slots=True)
class Median:
    """Each channel's median over a centred window, with an `edge` border. NaN sorts last."""

    radius: Nums
    """For each axis, outermost first."""


@dataclass(slots=True)
class Extreme:
    """Each channel's greatest or least value under a flat shape, with an `edge` border. Any NaN there is the result."""

    runs: tuple[tuple[Num, Num, Num], ...]
    """The shape's rows: each one's offset in `y`, and its first and last in `x`, which lie either side of 0.
    The first is the pixel's own, and each lies within the one before."""
    greatest: bool
    radius: Nums
    """How far the shape reaches on each axis, outermost first."""


@dataclass(slots=True)
class Zooms:
    """The mean of the picture and of `copies` more, enlarged about `centre` by `1`, `1 + step`, `1 + 2 × step`, ….

    They are sampled linearly with an `edge` border, and a tap of no weight adds nothing. Depth is left alone.
    """

    centre: Nums
    """`x, y`."""
    step: Num
    """It is never negative."""
    copies: Num


@dataclass(slots=True)
class Unsharp:
    """`v + blur(abs(detail) > threshold) × (clip(v + amount × detail, low, high) − v)`, in 2-D.

    `detail` is `v − blur(v)`. `blur` correlates both axes with the symmetric `window`, with a `reflect_101` border.
    Detail that is not finite counts as none, and a `v` that is not finite stays.
    """

    window: Nums
    amount: Num
    threshold: Num
    low: float
    high: float

    @property
    def radius(self) -> tuple[int, int]:
        """How far the two blurs reach together."""
        return (len(self.window) - 1,) * 2


@dataclass(slots=True)
class Statistics:
    """The least and greatest, mean and deviation of each channel's finite values. With none, they are all 0.

    The deviation divides by the count, and not by one less.
    """

    together: bool = False
    """Whether every channel gets those of all the channels' values."""
    nonzero: bool = False
    """Whether zeros are left out too."""
    quantiles: tuple[Num, Num] | None = None
    """If set, only `low` and `high` are found, and they lie these shares of the way along the sorted values, between
    which they are interpolated linearly."""
    second: bool = False
    """Whether they are kept beside the step's first statistics, instead of replacing them."""


@dataclass(slots=True)
class Measure:
    """Measures each frame's channel means, after `program`, for the next `Pointwise`. The pixels do not change."""

    program: tuple[Instruction, ...] = ()
    histogram: Histogram | None = None
    """If set, this is measured instead of the means, and made into lookup tables for `Lookup`."""
    statistics: Statistics | None = None
    """If set, these are measured instead, for `ByStatistics`. There is then no program."""


@dataclass(slots=True)
class ByChannel:
    """Takes each channel through its own chain, which keeps its size and type.

    A chain is empty, one `Convolve` or `Warp`, or a shrink and the enlargement that undoes it.
    """

    chains: tuple[tuple[Convolve | Resize | Warp, ...], ...]


@dataclass(slots=True)
class Host:
    """Calls `function(frame, *arguments)` on each frame, a `[D]HWC` NumPy array. It returns one of the same shape."""

    function: Callable[..., Array]
    arguments: tuple[object, ...] = ()
    spares_nan: bool = False
    """Whether NaN stays in its place and changes no other value, so that the function may run under `input.nodata`."""

    def call(self, frame: Array) -> Array:
        """The function's result, in the frame's type. `arguments` must be those of this one frame."""
        result = np.asarray(self.function(frame, *self.arguments))
        if result.shape != frame.shape:
            raise InputError(f"a host function took the shape {frame.shape} and must return it, not {result.shape}")
        return cast(result, frame.dtype)


_Filter: TypeAlias = Convolve | Median | Extreme | Zooms | Unsharp | ByChannel
Primitive: TypeAlias = Resample | TakeFrames | Pointwise | _Filter | Measure | Host | Mixing


@dataclass(slots=True)
class Lowered:
    """A primitive, the step that it came from, and the size of its input."""

    primitive: Primitive
    step: str
    size: Nums
    skips_image: bool = False
    """Whether the step is `only` for other images. It is then here for masks and the record, and is in no job."""
