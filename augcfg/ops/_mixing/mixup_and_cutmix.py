"""Mixup and CutMix: a sample and one partner of its size."""

from operator import add, sub
from typing import Annotated, Literal

from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Box
from augcfg._ir.mixing import Blend, Paste
from augcfg._ir.numbers import concrete, floor, minimum
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._mixing.base import MixingStep

_Weight = Annotated[Value, Numeric(ge=0, le=1, per_frame=False)]


class Mixup(MixingStep):
    """Gives `weight × sample + (1 − weight) × partner`, of images, heatmaps and classes.

    The instances of both are kept, the sample's first. A mask is the heavier one's, and in a tie the sample's.
    """

    examples = ({"weight": 0.6}, {"weight": {"beta": [0.8, 0.8]}})
    is_traceable = True

    op: Literal["mixup"] = "mixup"
    weight: _Weight = 0.5
    """The sample's own share. The paper's `alpha` is `{beta: [alpha, alpha]}`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        samples, weight = self.samples(draw, same_size=True), draw.value("weight")
        yield Blend(samples, (weight, 1 - weight))


class Cutmix(MixingStep):
    """Takes a box from the same place in a partner, drawn as timm draws it. Classes mix by the pixels really kept.

    The partner's instances are cut to the box. The sample's lose what it hides: a box shrinks if one whole side is
    hidden, and is dropped if all of it is.
    """

    examples = ({"weight": 0.6}, {"weight": {"beta": [1, 1]}})
    covers_instances = True
    is_traceable = True

    op: Literal["cutmix"] = "cutmix"
    weight: _Weight = 0.5
    """The share of the sample to keep, if the box lies wholly inside it. Its centre may be at any pixel."""
    center: Annotated[Value, Numeric(rank=1, lengths=(2, 3), ge=0, le=1, per_frame=False)] | None = None
    """The box's `[x, y(, z)]` in fractions of the size; by default uniform. timm's is one draw `per: batch`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        samples, size = self.samples(draw, same_size=True), concrete(canvas.size)
        ndim = len(size)
        side = (1 - draw.value("weight")) ** (1 / ndim)
        shares = [draw.unit(axis) for axis in "xyz"[:ndim]] if self.center is None else draw.vector("center", ndim)
        centre = [minimum(floor(share * extent), extent - 1) for share, extent in zip(shares[::-1], size, strict=True)]
        halves = [floor(extent * side) // 2 for extent in size]
        whole = Box((0,) * ndim, size)
        box = whole.overlap(Box(tuple(map(sub, centre, halves)), tuple(map(add, centre, halves))))
        yield Paste(size, samples, (whole.low, whole.low), (whole, box))
