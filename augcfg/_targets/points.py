"""Bare coordinates as the main target, for `coord_transform`."""

from collections.abc import Mapping
from typing import Any, Self

from augcfg._compiler.job import Job
from augcfg._compiler.lowering import frames_in
from augcfg._compiler.pipeline import Pipeline
from augcfg._sources.arrays.points import open_points
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.image import MainTarget


class Points(MainTarget):
    __slots__ = ()
    options_model = None  # type: ignore[assignment]
    built_in_names = ("points",)

    @classmethod
    def open(cls, name: str, value: Any, pipeline: Pipeline, args: Mapping[str, Any]) -> Self:
        return cls(name, open_points(value, frames_in(pipeline.per_frame_values, args), pipeline.reading))

    def job(self, steps: DrawnSteps) -> Job:
        return steps.pipeline.job(self.name, self.source, steps.primitives, steps.end, planar=False, cast=False)
