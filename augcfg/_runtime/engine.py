"""What a plan keeps between calls, and the planning of a sample in Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from augcfg._backends import get_backend, host_backend
from augcfg._backends.base import Backend
from augcfg._compiler.job import Job
from augcfg._compiler.pipeline import Pipeline
from augcfg._compiler.steps import build_nodes
from augcfg._config import Config
from augcfg._random.draws import DrawContext
from augcfg._runtime.range_check import RangeCheck
from augcfg._sources import SourceOptions
from augcfg._tape.cache import TapeCache, TapedJob
from augcfg._targets.declared import DeclaredTargets
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.sample import Sample

AnyJob = Job | TapedJob


@dataclass(slots=True)
class CallDraws(DrawContext):
    """A call's choice of draws. These are fresh; `Recording`, `Replay` and `Inversion` are the other choices."""

    def open(self, declared: DeclaredTargets, given: Mapping[str, Any]) -> Sample:
        return declared.open(given, self.args)

    def steps(self, sample: Sample, backend: Backend) -> DrawnSteps:
        return sample.draw(self, backend)

    def added_results(self, steps: DrawnSteps) -> dict[str, Any]:
        return {}


class Engine:
    def __init__(self, config: Config, backend_name: str) -> None:
        given, output = config.input, config.output
        reading = SourceOptions(
            given.color,
            given.layout,
            given.exif_orientation,
            given.max_pixels,
            truncated=given.truncated,
            layout_is_stated="layout" in given.model_fields_set,
        )
        self.config, self.backend_name = config, backend_name
        self.pipeline = Pipeline(
            build_nodes(config.steps),
            reading,
            given.min_value,
            given.max_value,
            given.clamp is not False,
            config.fuse,
            output.layout == "CHW",
            None if output.dtype is None else np.dtype(output.dtype),
        )
        self.declared = DeclaredTargets(config.targets, self.pipeline)
        self.tapes, self.range_check = TapeCache(), RangeCheck(given)

    def backend(self, targets: Mapping[str, Any]) -> Backend:
        if self.backend_name == "numpy":
            return host_backend("numpy")
        with_pixels = self.declared.with_pixels
        return get_backend(self.backend_name, [value for name, value in targets.items() if name in with_pixels])


def plan_in_python(sample: Sample, draws: CallDraws, backend: Backend) -> tuple[list[Job], DrawnSteps]:
    """Scheduled jobs whose primitives and stages can be looked at, as those from a tape cannot."""
    steps = draws.steps(sample, backend)
    jobs = sample.jobs(steps)
    backend.schedule(jobs)
    return jobs, steps
