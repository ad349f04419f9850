"""Derives the primitives of a mask or a heatmap from those of the main target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import sub

from augcfg._core import coordinates
from augcfg._core.dtypes import limits, representable
from augcfg._core.geometry import NEAREST_BIAS, Border, Move, Resample, Resize, TakeFrames, Warp
from augcfg._core.numbers import DType, Num, Nums, always, require, where
from augcfg._core.primitives import Lowered
from augcfg._core.regions import reach


def geometry_of(primitives: Sequence[Lowered]) -> list[Lowered]:
    """The primitives that bear on targets other than images."""
    return [
        item
        for item in primitives
        if isinstance(item.primitive, TakeFrames) or coordinates.is_geometric(item.primitive)
    ]


@dataclass(slots=True)
class Layer:
    """A target that goes through the geometry, and through nothing else."""

    name: str
    channels: int
    dtype: DType
    fill: float
    is_mask: bool
    takes_mask_fill: bool = True

    def derive(self, primitives: Sequence[Lowered]) -> list[Lowered]:
        derived = geometry_of(primitives)
        for i, item in enumerate(derived):
            if coordinates.is_geometric(item.primitive):
                derived[i] = Lowered(self._resample(item.primitive, item), item.step, item.size)
        return derived

    def _resample(self, primitive: Resample, item: Lowered) -> Resample:
        if self.is_mask and not isinstance(primitive, Move):
            primitive = replace(primitive, interpolation="nearest")
        if isinstance(primitive, Resize) or primitive.border is None or primitive.border.policy != "pad":
            return primitive
        if self.is_mask:
            fill = self._label(primitive.border.mask_fill, primitive, item)
        else:
            fill = representable(self.fill, self.dtype)
        return replace(primitive, border=Border("pad", (fill,) * self.channels))

    def _label(self, mask_fill: Num | None, primitive: Move | Warp, item: Lowered) -> Num:
        """The step's fill or the mask's own. One that the type cannot hold is refused, if a pixel takes it."""
        own = mask_fill is None or not self.takes_mask_fill
        fill: Num = self.fill if own else mask_fill
        low, high = limits(self.dtype)
        fits = (fill >= low) & (fill <= high)
        if always(fits):
            return fill
        require(
            fits | _reads_inside(primitive, item.size),
            "{}: {} is {}, which {} of dtype {} cannot hold; choose a fill from {} to {}, or a wider dtype",
            *(item.step, f"targets.{self.name}.fill" if own else "mask_fill", fill, self.name, self.dtype, low, high),
        )
        return where(fits, fill, 0)


def _reads_inside(primitive: Move | Warp, size: Nums) -> Num:
    read, inside = reach(primitive.matrix, (0,) * len(size), primitive.size, coordinates.bend_of(primitive)), True
    for low, gap in zip(read.low, map(sub, size, read.high), strict=True):
        inside = inside & (low >= -NEAREST_BIAS) & (gap > NEAREST_BIAS)
    return inside
