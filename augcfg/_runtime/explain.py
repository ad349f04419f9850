"""The text of `Plan.explain`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from augcfg._backends.base import Backend
from augcfg._cache.targets import CachedTargets
from augcfg._compiler.job import Collage, Job
from augcfg._compiler.steps import walk
from augcfg._ir.canvas import in_words
from augcfg._ir.geometry import Border, Box, Resize
from augcfg._ir.numbers import Array, DType, Nums
from augcfg._ir.primitives import Convolve, Extreme, Median, Unsharp, Zooms
from augcfg._ir.stages import ChannelStages, HostStage, Stage, Warps
from augcfg._model.forms import written
from augcfg._random.schedules import in_epoch, is_within
from augcfg._random.values import parts
from augcfg._runtime.engine import CallDraws, Engine, plan_in_python
from augcfg._runtime.mixer import open_for_mixing
from augcfg._runtime.pool import Pool
from augcfg._runtime.views import CopyOfSample, SharedPart, Views, schedule_in_python
from augcfg._sources import Read
from augcfg._tape.cache import NOT_YET
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.image import example_image
from augcfg._targets.kinds import MAIN_TARGETS
from augcfg._targets.sample import Sample

_STAND_INS = 64


@dataclass(slots=True)
class _DryRun:
    """A `JobRunner` that schedules the jobs of annotations, and runs none."""

    backend: Backend
    jobs: list[Job]
    is_on_host: bool = True

    def run(self, job: Job) -> object:
        self.backend.schedule([job])
        self.jobs.append(job)
        return self.backend.empty((0,), job.dtype)[0]

    def evaluate(self, job: Job) -> Array:
        return self.backend.evaluate(job)

    def empty(self, shape: Nums, dtype: DType) -> tuple[object, int]:
        return self.backend.empty(shape, dtype)


def explain(engine: Engine, views: Views | None, given: Mapping[str, Any], draws: CallDraws, pool: Pool | None) -> str:
    if not any(name in given for name in MAIN_TARGETS):
        given = {**given, **example_image(engine.pipeline.reading)}
    backend = engine.backend(given)
    lines, has_own_pool = [f"backend: {backend.name}"], pool is not None and pool.given is not None
    if pool and pool.given is None and engine.takes_partners(draws.epoch):
        pool.given = [{**given, "args": draws.args}] * _STAND_INS
        lines.append("partners: copies of the sample stand in, as there is no mix")
    sample = open_for_mixing(pool, backend, 0, given, draws) if pool else draws.open(engine.declared, given)
    if isinstance(engine.declared, CachedTargets):
        lines += engine.declared.describe(sample)
    if views:
        lines += _views(views, sample, draws, given, backend, engine.takes_partners(draws.epoch))
        return "\n".join([*lines, *_epoch_and_batch(engine, draws.epoch)])
    jobs, steps = plan_in_python(sample, draws, backend)
    lines += _targets(sample, jobs, steps, given, backend, set())
    lines += _epoch_and_batch(engine, draws.epoch)
    lines += _planning(engine.tapes.jobs(sample, draws, backend, trial=True))
    if not (backend.is_on_host or draws.args or has_own_pool):
        from augcfg._runtime.taped_batch import describe  # It imports the CUDA backend.

        lines += describe(engine, backend, given, draws.epoch)
    return "\n".join(lines)


def _views(
    views: Views, sample: Sample, draws: CallDraws, given: Mapping[str, Any], backend: Backend, takes_partners: bool
) -> Iterator[str]:
    """Each copy in turn. The first to read something, such as the result of the shared steps, describes it."""
    shared, shown = SharedPart(views.shared, sample, draws, backend), set[int]()
    ways = [
        CopyOfSample(copy, shared, CallDraws(draws.key, draws.args, draws.epoch, draws.key)) for copy in views.copies
    ]
    planned = schedule_in_python(ways, takes_partners)
    for way, jobs in zip(ways, planned, strict=True):
        yield f"view {way.copy.view}, copy {way.copy.number}"
        lines = _targets(sample, jobs, way.steps, given, backend, shown)
        yield from (f"  {line}" for line in (*lines, *_planning(way.on_tapes(shared.sources, trial=True))))


def _planning(found: object) -> list[str]:
    """`found` is what the tapes gave."""
    return [f"planning: {found if isinstance(found, str) else NOT_YET}"] if found else []


def _targets(
    sample: Sample, jobs: list[Job], steps: DrawnSteps, given: Mapping[str, Any], backend: Backend, shown: set[int]
) -> list[str]:
    """The work on each target, and the steps that did not run."""
    lines, notes, nodes = list[str](), dict[str, str](), steps.pipeline.nodes
    followed = sample.annotation_results(steps, _DryRun(backend, jobs, backend.is_on_host), notes)
    jobs = [job for job in jobs if not isinstance(followed.get(job.name), list)]  # Leaves out per-frame jobs.
    for job in jobs:
        source = sample.pixel_targets[job.name].source if job.name in sample.pixel_targets else job.source
        lines.append(f"{job.name}: {in_words(source.size, source.frames)}, {source.channels} channels, {source.dtype}")
        lines += [f"  {line}" for line in (*_work(job, backend, shown), f"output: {job.shape} {job.dtype}")]
    for name, value in followed.items():
        if name in given and all(job.name != name for job in jobs):
            lines += [f"{name}: {notes[name]}", f"  output: {_shape(value)}"]
    ran = {item.step for item in steps.primitives} | {item.step for job in jobs for item in job.primitives}
    of_partners = {each.path for node in walk(nodes) for each in walk(node.children.get("partner_steps", ()))}
    optional = [node for node in walk(nodes) if hasattr(node.model, "p") and node.path not in of_partners]
    if idle := [node.label for node in optional if not any(each.label in ran for each in walk([node]))]:
        lines.append(f"not run in this draw: {', '.join(idle)}")
    return lines


def _epoch_and_batch(engine: Engine, epoch: int) -> Iterator[str]:
    """What the epoch sets, and what a batch shares."""
    for node in walk(engine.pipeline.nodes):
        if node.epochs and not is_within(epoch, node.epochs):
            yield f"in epoch {epoch}: {node.label} is off, as its epochs are {json.dumps(node.epochs)}"
            continue
        shared = ["whether it runs, and what it picks" if node.children else "whether it runs"] * node.decides_per_batch
        for name in node.domains:
            value = in_epoch(stated := getattr(node.model, name), epoch)
            if value != stated:
                yield f"in epoch {epoch}: {node.label} has {name} {json.dumps(written(value))}"
            shared += [name] if any(getattr(part, "per", None) == "batch" for part in parts(value)) else []
        if shared:
            yield f"drawn once a batch for {node.label}: {'; '.join(shared)}"


def _work(job: Job, backend: Backend, shown: set[int]) -> Iterator[str]:
    """What the job reads and its stages. The parts of a collage come first, unless an earlier job has `shown` them."""
    yield _read(job, backend) + ("; shared with the above" if id(job.input) in shown else "")
    if isinstance(job.source, Collage) and id(job.input) not in shown:
        for number, (start, part) in enumerate(job.source.parts, 1):
            yield f"  part {number}: {in_words(part.result.size)} at {tuple(start)}"
            yield from (f"    {line}" for line in _work(part, backend, shown))
    shown.add(id(job.input))
    yield from _stages(job, backend) if job.stages else _primitives(job)


def _shape(value: Any) -> str:
    return f"a list of {len(value)}" if isinstance(value, list) else f"{tuple(value.shape)} {value.dtype}"


def _read(job: Job, backend: Backend) -> str:
    source = job.source
    read = job.input.request or Read(Box((0,) * len(source.size), source.size))
    parts = [backend.describe_read(job, read)]
    if job.stages and job.input.request is None:
        parts.append("in place")
    else:
        axes = zip(("slices", "rows", "columns")[-len(source.size) :], read.box.low, read.box.high, strict=True)
        ranges = ", ".join(f"{axis} {low}:{high}" for axis, low, high in axes)
        parts.append(f"region {ranges} ({in_words(read.box.size)})")
    if read.reduction > 1:
        parts.append(f"decoded at 1/{read.reduction} size")
    if job.result.nodata is not None and len(source.reductions) > 1 and not source.levels_keep_nodata:
        parts.append("never reduced, as that could blend input.nodata in")
    if job.input.frames is not None:
        parts.append(f"{len(job.input.frames)} of {source.frames} frames")
    if job.upright is not None:
        parts.append(f"turned upright from EXIF orientation {source.orientation}")
    return "read: " + "; ".join(parts)


def _primitives(job: Job) -> Iterator[str]:
    for number, item in enumerate(job.primitives, 1):
        yield f"stage {number}: {type(item.primitive).__name__.lower()} for {item.step}"


def _stages(job: Job, backend: Backend) -> Iterator[str]:
    for number, stage in enumerate(job.stages, 1):
        if isinstance(stage, HostStage):
            yield f"stage {number}: {backend.describe_host_stage()}"
        elif isinstance(stage, ChannelStages):
            yield f"stage {number}: each channel apart"
            yield from (f"  channel {c}: {', '.join(map(_core, chain))}" for c, chain in enumerate(stage.chains))
        else:
            program = [type(instruction).__name__ for instruction, _ in stage.program]
            core = _core(stage) if stage.valid is None else f"{_core(stage)}, pad"
            result = "measure" if stage.measures else f"{in_words(stage.place.size)} {stage.dtype}"
            yield f"stage {number}: {', '.join([core, *program])} → {result}"
        if stage.steps:
            yield f"  {'fused' if len(stage.steps) > 1 else 'for'}: {', '.join(stage.steps)}"


def _core(stage: Stage) -> str:
    match stage.core:
        case Border(policy):
            return f"copy with a {policy} border"
        case Resize(interpolation=interpolation, antialias=antialias):
            return f"{'antialiased ' if antialias else ''}{interpolation} resize of {in_words(stage.view.size)}"
        case Warps(links, interpolation):
            kinds = [type(link.distortion).__name__.lower() for link in links if link.distortion is not None]
            return f"{interpolation} warp" + "".join(f" with a {kind} distortion" for kind in kinds)
        case Median():
            return "median filter"
        case Extreme(greatest=greatest):
            return "dilation" if greatest else "erosion"
        case Zooms():
            return "mean of enlarged copies"
        case Unsharp():
            return "unsharp mask with a threshold"
        case Convolve(radius=radius):
            return f"{in_words(tuple([2 * r + 1 for r in radius]))} filter"
    return "copy"
