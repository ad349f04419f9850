"""Derives the primitives of a mask or a heatmap from those of the main target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import sub

from augcfg._compiler.job import Job
from augcfg._compiler.nodata import held_as
from augcfg._compiler.pipeline import Pipeline
from augcfg._ir import coordinates
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import limits, representable
from augcfg._ir.geometry import NEAREST_BIAS, Border, Move, Resample, Resize, TakeFrames, Warp
from augcfg._ir.instructions import Dropout, Fill, SaltAndPepper
from augcfg._ir.mixing import Blend
from augcfg._ir.numbers import Condition, DType, Num, Nums, always, require, where
from augcfg._ir.primitives import Lowered, Pointwise, Primitive
from augcfg._ir.regions import reach
from augcfg._sources import Source
from augcfg._targets.mixed_pixels import SampleSoFar, Start, blended, jobs_of, last_mixing, pasted
from augcfg._targets.rescaling import stretched


def geometry_of(primitives: Sequence[Lowered]) -> list[Lowered]:
    """The primitives that move points or choose frames."""
    return [item for item in primitives if _moves(item.primitive)]


def mask_primitives(primitives: Sequence[Lowered]) -> list[Lowered]:
    """The geometry, and the dropouts that have a `mask_fill`."""
    return [item for item in primitives if _moves(item.primitive) or _mask_dropouts(item.primitive)]


def _moves(primitive: Primitive) -> bool:
    return isinstance(primitive, TakeFrames) or coordinates.is_geometric(primitive)


def _mask_dropouts(primitive: Primitive) -> list[Dropout]:
    program = primitive.program if isinstance(primitive, Pointwise) else ()
    return [each for each in program if isinstance(each, Dropout) and each.mask_fill is not None]


@dataclass(slots=True)
class DerivedGeometry:
    """Makes the job of a target that takes only the geometry, and for a mask also dropouts with a `mask_fill`."""

    name: str
    source: Source
    fill: Num
    is_mask: bool
    takes_mask_fill: bool = True
    nearest: bool = False
    """Whether it is sampled as a mask is."""
    by_majority: bool = False
    """Whether a mask takes the label that has the most weight under a linear filter, and not the nearest."""

    def job(self, pipeline: Pipeline, primitives: Sequence[Lowered], *, planar: bool, cast: bool) -> Job:
        source, derived, result = self.source, list[Lowered](), pipeline.canvas(self.source, "image")
        result.nodata = None  # That is the images'.
        if pipeline.mixes and (place := last_mixing(primitives, with_partners=True)) is not None:
            (source, derived), primitives = self._mixed(primitives[place]), primitives[place + 1 :]
            result.size, result.frames = source.size, source.frames
        for item in primitives:
            primitive = item.primitive
            if coordinates.is_geometric(primitive):
                derived.append(Lowered(self._resample(primitive, item), item.step, item.size))
                result.size = primitive.size
            elif isinstance(primitive, TakeFrames):
                derived.append(item)
                result.frames = len(primitive.index)
            elif self.is_mask:
                for dropout in _mask_dropouts(primitive):
                    derived.append(Lowered(Pointwise((self._mask_dropout(dropout, item),)), item.step, item.size))
        derived = self._finished(derived, source.dtype, result)
        return pipeline.job(self.name, source, derived, result, planar=planar, cast=cast)

    def _finished(self, derived: list[Lowered], dtype: DType, result: Canvas) -> list[Lowered]:
        """A subclass adds the work that its values need. They start in this type, and it may change the result's."""
        return derived

    def _fill_value(self) -> Num:
        if self.fill == self.fill:
            return representable(self.fill, self.source.dtype)
        return held_as(math.nan, self.source.dtype, f"targets.{self.name}.fill", f"pass {self.name} as floats")

    def _mixed(self, item: Lowered) -> Start:
        """Labels cannot be blended, so a mask is the heaviest sample's."""
        jobs = jobs_of(item, (self.name, self.takes_mask_fill, self.by_majority), self._job_of)
        if not isinstance(blend := item.primitive, Blend):
            return pasted(item, jobs, lambda move, size: self._border(move, Lowered(move, item.step, size)))
        if not self.is_mask:
            return blended(item, jobs, blend.weights)
        return blended(item, [jobs[blend.weights.index(max(blend.weights))]], [1])

    def _job_of(self, each: SampleSoFar) -> Job:
        geometry, steps = replace(self, source=each.sample.pixel_targets[self.name].source), each.steps
        job = geometry.job(steps.pipeline, stretched(geometry.source.upright_size, steps), planar=False, cast=False)
        job.result.max_value = None  # Only images have a full scale that must agree.
        return job

    def _mask_dropout(self, dropout: Dropout, item: Lowered) -> Dropout:
        fill = (self._fill_label(dropout.mask_fill, item, lambda: False),) * self.source.channels
        if isinstance(dropout, SaltAndPepper):
            return replace(dropout, per_channel=False, salt=fill, pepper=fill)
        return replace(dropout, fill=Fill("constant", fill))

    def _resample(self, primitive: Resample, item: Lowered) -> Resample:
        if self.by_majority and isinstance(primitive, Resize):
            primitive = Warp(primitive.size, primitive.matrix, "majority", Border("edge"))
        elif self.by_majority and isinstance(primitive, Warp):
            primitive = replace(primitive, interpolation="majority")
        elif (self.is_mask or self.nearest) and not isinstance(primitive, Move):
            primitive = replace(primitive, interpolation="nearest")
        if isinstance(primitive, Resize) or primitive.border is None or primitive.border.policy != "pad":
            return primitive
        return replace(primitive, border=self._border(primitive, item))

    def _border(self, primitive: Move | Warp, item: Lowered) -> Border:
        """The padding of a primitive that pads, with this target's own fill."""
        if self.is_mask:
            mask_fill = primitive.border.mask_fill if primitive.border else None
            fill = self._fill_label(mask_fill, item, partial(_reads_inside, primitive, item.size))
        else:
            fill = self._fill_value()
        return Border("pad", (fill,) * self.source.channels)

    def _fill_label(self, mask_fill: Num | None, item: Lowered, unused: Callable[[], Condition]) -> Num:
        """The step's `mask_fill`, or else the mask's `fill`. It must fit the type, unless it is `unused`."""
        fill, setting = self.fill, f"targets.{self.name}.fill"
        if mask_fill is not None and self.takes_mask_fill:
            fill, setting = mask_fill, "mask_fill"
        low, high = limits(self.source.dtype)
        fits = (fill >= low) & (fill <= high)
        if always(fits):
            return fill
        require(
            fits | unused(),
            "{}: {} is {}, which {} of dtype {} cannot hold; choose a fill from {} to {}, or a wider dtype",
            *(item.step, setting, fill, self.name, self.source.dtype, low, high),
        )
        return where(fits, fill, 0)


def _reads_inside(primitive: Move | Warp, size: Nums) -> Condition:
    read, inside = reach(primitive.matrix, (0,) * len(size), primitive.size, coordinates.distortion_of(primitive)), True
    for low, gap in zip(read.low, map(sub, size, read.high), strict=True):
        inside = inside & (low >= -NEAREST_BIAS) & (gap > NEAREST_BIAS)
    return inside
