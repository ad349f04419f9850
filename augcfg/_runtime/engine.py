"""What a plan keeps between calls, and the planning of a sample in Python."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, Self

import numpy as np

from augcfg._backends import get_backend, host_backend
from augcfg._backends.base import Backend
from augcfg._cache.folder import CacheFolder
from augcfg._cache.targets import CachedTargets
from augcfg._compiler.job import Job
from augcfg._compiler.pipeline import Pipeline
from augcfg._compiler.steps import build_nodes, nodes_of_views, walk
from augcfg._config import Config
from augcfg._ir.numbers import concrete
from augcfg._random.draws import DrawContext, Draws, StepNode
from augcfg._random.schedules import is_within
from augcfg._runtime.pool import Item, Pool
from augcfg._runtime.range_check import RangeCheck
from augcfg._runtime.split import Half
from augcfg._sources import SourceOptions
from augcfg._tape.cache import TapeCache, TapedJob, TapesByPeriod
from augcfg._targets.declared import DeclaredTargets
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.kinds import OPTIONS
from augcfg._targets.sample import Sample

AnyJob = Job | TapedJob
_MOST_VARIANTS = _MOST_SPANS = 16


@dataclass(slots=True)
class CallDraws(DrawContext):
    """Fresh draws from the sample's key. The subclasses `Recording`, `Replay` and `Inversion` use a record."""

    looks_at_targets: ClassVar[bool] = True

    def open(self, declared: DeclaredTargets, given: Mapping[str, Any]) -> Sample:
        self.check_input(sample := declared.open(given, self.args))
        if declared.object_steps and self.looks_at_targets:
            declared.warn_of_no_objects(given)
        return sample

    def check_input(self, sample: Sample) -> None:
        """Fresh draws suit any."""

    def partner_position(self, draw: Draws, number: int, pool: Pool, own_index: int | None) -> int:
        return pool.draw(concrete(draw.unit(f"partner {number}")), own_index)

    def for_partner(self, step: StepNode, number: int, item: Item) -> "CallDraws":
        """The item's own draws, in the call's epoch and with its per-batch values."""
        return type(self)(item.key, item.args, self.epoch, self.batch_key)

    def steps(self, sample: Sample, backend: Backend) -> DrawnSteps:
        return sample.draw(self, backend)

    def added_results(self, steps: DrawnSteps) -> dict[str, Any]:
        return {}


class Engine:
    """The pipeline, the declared targets and the tapes of one plan.

    If the config has views, the pipeline lists all their steps and is only looked at. `Views` has those that are run.
    """

    half: Half | None = None
    """Set if it runs one side of a split."""

    def __init__(self, config: Config, backend_name: str, cache: CacheFolder | None = None) -> None:
        given, output = config.input, config.output
        decoding = given.color, given.layout, given.exif_orientation, given.max_pixels
        layout_is_stated = "layout" in given.model_fields_set
        nodata = None if given.nodata is None else float(given.nodata)
        reading = SourceOptions(
            *decoding, truncated=given.truncated, layout_is_stated=layout_is_stated, nodata=nodata, flat=given.flat
        )
        value_range = given.min_value, given.max_value, given.clamp is not False
        dtype = None if output.dtype is None else np.dtype(output.dtype)
        self.config, self.backend_name, self.cache = config, backend_name, cache
        self.range_check = RangeCheck(given)
        form = output.layout != "HWC", dtype, output.layout == "CFHW"
        nodes = self.shared_nodes() + nodes_of_views(config)
        self._set_pipeline(Pipeline(nodes, reading, *value_range, config.fuse, *form))

    def shared_nodes(self) -> list[StepNode]:
        """The steps that come before any view's."""
        return build_nodes(self.config.steps)

    def with_steps(self, nodes: list[StepNode]) -> Self:
        """An engine for other steps. It shares this one's warnings, so that each is still given once."""
        other: Self = copy(self)
        other._set_pipeline(replace(self.pipeline, nodes=nodes))
        return other

    def variant(
        self, targets: Mapping[str, Mapping[str, Any]], planar: bool = False, layout_is_known: bool = False
    ) -> Self:
        """An engine with these options of targets added to the config's, and with `planar` its results as `CHW`.

        It is for input that says what it is, and so need not be declared. It shares this one's warnings.
        """
        planar |= self.pipeline.planar
        if not (targets or layout_is_known) and planar == self.pipeline.planar:
            return self
        key = planar, layout_is_known, *[(name, *options.items()) for name, options in targets.items()]
        if known := self._variants.get(key):
            return known
        changed = {name: self._options_with(name, options) for name, options in targets.items()}
        reading = replace(self.pipeline.reading, layout_is_stated=True) if layout_is_known else self.pipeline.reading
        other: Self = copy(self)
        other.config = self.config.model_copy(update={"targets": self.config.targets | changed})
        other._set_pipeline(replace(self.pipeline, planar=planar, reading=reading))
        if len(self._variants) >= _MOST_VARIANTS:
            self._variants.clear()
        self._variants[key] = other
        return other

    def _options_with(self, name: str, options: Mapping[str, Any]) -> Any:
        own = OPTIONS[options["kind"]]() if "kind" in options else self.declared.options(name)
        return own.model_copy(update=options)

    def _set_pipeline(self, pipeline: Pipeline) -> None:
        self._variants: dict[object, Self] = {}
        self.plan: object = None
        """Of a variant, the `Plan` that runs on it."""
        self.mixing_steps = [node for node in walk(pipeline.nodes) if getattr(node.model, "mixes", False)]
        self.pipeline = replace(pipeline, mixes=bool(self.mixing_steps))
        self.declared = (
            CachedTargets(self.config, self.pipeline, self.cache, self.backend_name)
            if self.cache
            else DeclaredTargets(self.config.targets, self.pipeline)
        )
        self.tapes = TapesByPeriod(timeline) if (timeline := self.pipeline.timeline) else TapeCache()
        self._spans = lru_cache(_MOST_SPANS)(partial(_span, self.pipeline))

    def mixing_places(self, epoch: int) -> list[int]:
        """The positions of the top-level steps that may mix in this epoch, or hold one that may."""
        mixing = {id(node) for node in self.mixing_steps if node.epochs is None or is_within(epoch, node.epochs)}
        return [
            i for i, node in enumerate(self.pipeline.nodes) if mixing and not mixing.isdisjoint(map(id, walk([node])))
        ]

    def span(self, place: int | None, end: int, epoch: int) -> tuple[Pipeline, TapeCache]:
        """The steps from the one that mixes at `place`, or with `None` all, up to `end`; and their tapes for a GPU."""
        timeline = self.pipeline.timeline
        return self._spans(place, end, timeline.period(epoch) if timeline else 0)

    def takes_partners(self, epoch: int) -> bool:
        steps = (node for node in self.mixing_steps if node.model.partners)
        return any(node.epochs is None or is_within(epoch, node.epochs) for node in steps)

    def backend(self, targets: Mapping[str, Any]) -> Backend:
        if self.backend_name == "numpy":
            return host_backend("numpy")
        with_pixels = self.declared.with_pixels
        return get_backend(self.backend_name, [value for name, value in targets.items() if name in with_pixels])


def _span(whole: Pipeline, place: int | None, end: int, epoch: int) -> tuple[Pipeline, TapeCache]:
    nodes = whole.nodes[place:end]
    pipeline = replace(whole, nodes=nodes) if end == len(whole.nodes) else whole.only(nodes)
    return pipeline, TapeCache(epoch, 0 if place is None else place + 1)


def plan_in_python(sample: Sample, draws: CallDraws, backend: Backend) -> tuple[list[Job], DrawnSteps]:
    """Draws, lowers and schedules a sample or a group. Unlike a tape's jobs, these have primitives and stages."""
    steps = draws.steps(sample, backend)
    jobs = [target.job(steps) for target in sample.pixel_targets.values()]
    backend.schedule(jobs)
    return jobs, steps
