"""Heatmaps, and other smooth values that lie on an image."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from augcfg._compiler.job import Job
from augcfg._model.base import Model
from augcfg._random.values import LARGEST
from augcfg._targets.derived_geometry import DerivedGeometry
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.opening import open_on_main
from augcfg._targets.target import PixelTarget, ReadContext


class HeatmapOptions(Model):
    """Smooth values: sampled as the image is, with no colour or noise steps."""

    kind: Literal["heatmap"] = "heatmap"
    """What the target is."""
    fill: Annotated[float, Field(ge=-LARGEST, le=LARGEST)] = 0.0
    """The value outside the input."""


class Heatmap(PixelTarget):
    __slots__ = ()
    options_model = HeatmapOptions

    @classmethod
    def read(cls, name: str, value: Any, options: HeatmapOptions, context: ReadContext) -> Self:
        reading = replace(context.reading, color="unchanged")
        return cls(name, open_on_main(value, name, options.kind, context.main, reading), options)

    def job(self, steps: DrawnSteps) -> Job:
        """The result has the config's output layout and type. Under `invert` it keeps the axes and type given."""
        geometry = DerivedGeometry(self.name, self.source, self.options.fill, is_mask=False)
        planar = steps.pipeline.planar and ("C" in self.source.axis_names or not steps.is_inverse)
        return geometry.job(steps.pipeline, steps.primitives, planar=planar, cast=not steps.is_inverse)
