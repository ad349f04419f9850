"""Label masks."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from augcfg._compiler.job import Job
from augcfg._ir.numbers import Array
from augcfg._model.base import Model
from augcfg._sources import Source
from augcfg._sources.images.color_masks import with_colors
from augcfg._targets.derived_geometry import DerivedGeometry
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.opening import open_on_main
from augcfg._targets.target import JobRunner, PixelTarget, ReadContext

_Byte = Annotated[int, Field(ge=0, le=255)]


class MaskOptions(Model):
    """Labels: nearest sampling, the dtype kept, and no colour or noise steps."""

    kind: Literal["mask"] = "mask"
    """What the target is."""
    fill: Annotated[int, Field(ge=-(2**63), lt=2**64)] = 0
    """The label outside the input, unless a step gives `mask_fill`."""
    colors: Annotated[tuple[tuple[_Byte, _Byte, _Byte], ...], Field(min_length=1, max_length=2**16)] | None = None
    """The `[r, g, b]` of each label of a colour-coded mask, from label 0 on."""

    @model_validator(mode="after")
    def _colors_differ(self) -> Self:
        for color, count in Counter(self.colors or ()).most_common(1):
            if count > 1:
                raise ValueError(f"colors lists {list(color)} {count} times, but a colour stands for one label")
        return self


class Mask(PixelTarget):
    __slots__ = ()
    options_model = MaskOptions
    built_in_names = ("mask",)

    @classmethod
    def read(cls, name: str, value: Any, options: MaskOptions, context: ReadContext) -> Self:
        source = open_on_main(value, name, options.kind, context.main, with_colors(context.reading, options))
        return cls(name, source, options)

    def job(self, steps: DrawnSteps) -> Job:
        geometry = DerivedGeometry(self.name, self.source, self.options.fill, is_mask=True)
        planar = steps.pipeline.planar and "C" in self.source.axis_names
        return geometry.job(steps.pipeline, steps.primitives, planar=planar, cast=False)


def mask_so_far(source: Source, steps: DrawnSteps, runner: JobRunner, fill: int | None = None) -> Array:
    """A mask after the steps so far, as `(F, [D,] H, W, C)`, for `TargetView`. With no `fill`, all padding is 0."""
    geometry = DerivedGeometry("mask", source, fill or 0, is_mask=True, takes_mask_fill=fill is not None)
    job = geometry.job(steps.pipeline, steps.primitives, planar=False, cast=False)
    job.result.axis_names, job.fuse = "C", False  # Never fused, so that `fuse` cannot change what the step draws.
    pixels = runner.evaluate(job)
    return pixels[None] if source.frames is None else pixels
