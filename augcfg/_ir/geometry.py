"""The geometric primitives. Pixels, masks, boxes, keypoints and inversion all read these.

Each maps its output back onto its input. Sizes and per-axis tuples run outermost first (`[depth,] height, width`);
matrices are in `x, y, z` order and continuous coordinates, where a pixel's centre is at `index + 0.5`.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import sub
from typing import Generic, Literal, TypeAlias

from typing_extensions import TypeVar

from augcfg._ir import matrices
from augcfg._ir.distortions import Distortion
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import Num, Nums, always, clip, concrete, maximum, minimum, where

_Index = TypeVar("_Index", bound=Num, default=Num, covariant=True)
Interpolation = Literal["nearest", "linear", "cubic"]
Sampling = Literal[Interpolation, "majority"]
"""`majority` is for labels: the one whose taps have the most weight under a linear filter."""
Policy = Literal["pad", "edge", "reflect", "reflect_101", "wrap"]

RADIUS = {"nearest": 0.5, "linear": 1.0, "cubic": 2.0, "majority": 1.0}
# Nearest sampling takes `floor(x + NEAREST_BIAS)`, so that a coordinate that falls on a pixel boundary picks the same
# side whatever the order of the arithmetic that made it.
NEAREST_BIAS = 2.0**-26
# A majority rounds its point to this many bits of a pixel.
VOTE_BITS = 16
# A zoom blur rounds its points to this many parts of a pixel, so that all backends agree on which taps have no weight.
ZOOM_PARTS = 2.0**20
# No coordinate or extent may be larger, so they all fit the kernels' 32-bit indices.
MAX_COORDINATE = 2**30
# A resize drops taps of less weight than this: they come from rounding errors, and would spread NaN and inf.
LEAST_WEIGHT = 1e-9
# A warp's tap passes NaN or inf on only above this weight, which `float32` can tell from 0.
LEAST_SHARE = 2.0**-20
# A resize that shrinks one axis and enlarges another, both by more than this, is done in two passes.
_LOPSIDED = 8


@dataclass(slots=True)
class Border:
    """What is read outside an input: `edge`, `reflect`, `reflect_101`, `wrap`, or `pad` with a fill a channel."""

    policy: Policy
    fill: Nums = ()
    """One value a channel, for `pad`."""
    mask_fill: Num | None = None
    """The step's own fill for masks; `None` leaves it to each mask."""


@dataclass(slots=True)
class Move:
    """Whole-pixel geometry: crops, padding, flips and quarter turns.

    Index `i` of output axis `a` reads index `start[a] + step[a] * i` of input axis `axes[a]`; a step is 1 or -1.
    """

    size: Nums
    start: Nums
    step: Nums
    axes: tuple[int, ...]
    border: Border | None = None
    """`None` when every pixel read is inside the input."""
    drops_by_centre: bool = False
    """Whether a box is dropped, and not just cut, when its centre is not strictly inside the window."""
    hidden: "Box[int] | None" = None
    """For annotations: a part of the output over which another sample is pasted."""

    @staticmethod
    def window(start: Nums, size: Nums, border: Border | None = None) -> "Move":
        """A whole-pixel crop or pad. `start` and `size` have rows first, and `border` says what lies outside."""
        if len(size) == 2:
            return Move(size, start, (1, 1), (0, 1), border)
        return Move(size, start, (1, 1, 1), (0, 1, 2), border)

    @staticmethod
    def whole(size: Nums) -> "Move":
        return Move(size, (0, 0), (1, 1), (0, 1)) if len(size) == 2 else Move.window((0,) * len(size), size)

    def then(self, later: "Move") -> "Move":
        """This move and a later one as a single move, with no border."""
        if len(self.axes) == 2:  # Spelt out, as planning spends much of its time here.
            (y, x), (top, left), (down, across) = later.axes, later.start, later.step
            first = self.start[y] + self.step[y] * top, self.start[x] + self.step[x] * left
            return Move(later.size, first, (self.step[y] * down, self.step[x] * across), (self.axes[y], self.axes[x]))
        start, step, axes = [], [], []
        for axis, at, direction in zip(later.axes, later.start, later.step, strict=True):
            start.append(self.start[axis] + self.step[axis] * at)
            step.append(self.step[axis] * direction)
            axes.append(self.axes[axis])
        return Move(later.size, tuple(start), tuple(step), tuple(axes))

    def covered(self) -> "Box":
        """The input indices that are read."""
        if self.axes == (0, 1):
            (top, left), (down, across), (height, width) = self.start, self.step, self.size
            top, left = top - (down < 0) * (height - 1), left - (across < 0) * (width - 1)
            return Box((top, left), (top + height, left + width))
        low, high = list(self.size), list(self.size)
        for axis, first, direction, extent in zip(self.axes, self.start, self.step, self.size, strict=True):
            low[axis] = first - (direction < 0) * (extent - 1)
            high[axis] = low[axis] + extent
        return Box(tuple(low), tuple(high))

    @property
    def matrix(self) -> Matrix:
        last = len(self.size) - 1
        rows: list[list[Num]] = [[0.0] * (last + 2) for _ in self.size]
        for own, (axis, first, direction) in enumerate(zip(self.axes, self.start, self.step, strict=True)):
            rows[last - axis][last - own] = direction * 1.0
            rows[last - axis][-1] = first + where(direction < 0, 1.0, 0.0)
        return tuple(map(tuple, rows))


@dataclass(slots=True)
class Resize:
    """Separable scaling. Output coordinate `x` lies at `x * scale + offset` in the input.

    As in Pillow, taps that fall outside the input are dropped and the rest are renormalised.
    """

    size: Nums
    scale: Nums
    offset: Nums
    interpolation: Interpolation
    antialias: bool
    appearance_only: bool = False
    """Whether a later resize restores the size, so that masks and annotations skip both."""

    @staticmethod
    def between(source: Nums, size: Nums, interpolation: Interpolation, antialias: bool) -> "Resize":
        """Scales the whole input from the size `source` to `size`."""
        scale = tuple([old / new for old, new in zip(source, size, strict=True)])
        return Resize(size, scale, (0.0,) * len(size), interpolation, antialias)

    @property
    def matrix(self) -> Matrix:
        return matrices.diagonal(self.scale[::-1], self.offset[::-1])

    @property
    def support(self) -> Nums:
        """How far the filter reaches on each axis, in input pixels."""
        radius = RADIUS[self.interpolation]
        return tuple([radius * maximum(scale, 1) if self.antialias else radius for scale in self.scale])

    def passes(self, source: Nums) -> tuple["Resize", ...]:
        """Itself, or a shrink and then an enlargement if one pass would repeat the shrink's long sums many times."""
        if not (
            self.antialias
            and always((reduce(minimum, self.scale) < 1 / _LOPSIDED) & (reduce(maximum, self.scale) > _LOPSIDED))
        ):
            return (self,)
        ndim = len(source)

        def by_axis(shrunk: Nums, other: Nums) -> Nums:
            return tuple([where(scale > 1, a, b) for scale, a, b in zip(self.scale, shrunk, other, strict=True)])

        ones, zeros = (1.0,) * ndim, (0.0,) * ndim
        shrink = replace(self, scale=by_axis(self.scale, ones), offset=by_axis(self.offset, zeros))
        shrink.size = by_axis(self.size, source)
        return shrink, replace(self, scale=by_axis(ones, self.scale), offset=by_axis(zeros, self.offset))


@dataclass(slots=True)
class Warp:
    """Sampling at arbitrary points, with no antialiasing. `cubic` is Keys' kernel with `a = -0.5`."""

    size: Nums
    matrix: Matrix
    interpolation: Sampling
    border: Border
    bend: Distortion | None = None
    """Moves each point further, after the matrix. The class is public, so the field keeps its released name."""
    appearance_only: bool = False
    """Whether it is an effect on images alone, which masks and annotations skip. It then keeps the size."""


@dataclass(slots=True)
class TakeFrames:
    """Output frame `i` is input frame `index[i]`, which always exists."""

    index: range | tuple[int, ...]


@dataclass(slots=True)
class Box(Generic[_Index]):
    """The indices from `low` up to, but not including, `high` on each axis."""

    low: tuple[_Index, ...]
    high: tuple[_Index, ...]

    @property
    def size(self) -> tuple[_Index, ...]:
        return tuple(map(sub, self.high, self.low))

    def overlap(self: "Box[int]", other: "Box[int]") -> "Box[int]":
        """The part of it that is also in the other. If there is none, an empty box at its edge."""
        low = tuple(map(clip, other.low, self.low, self.high))
        return Box(concrete(low), concrete(tuple(map(clip, other.high, low, self.high))))


Resample: TypeAlias = Move | Resize | Warp
