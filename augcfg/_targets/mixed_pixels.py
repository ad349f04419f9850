"""What a mixing step makes of a pixel target: a collage of the samples' own jobs, from which its job goes on."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from operator import gt
from typing import TYPE_CHECKING, cast

import numpy as np

from augcfg._compiler.job import Collage, Job
from augcfg._errors import InputError
from augcfg._ir.geometry import Border, Box, Move, Resize, TakeFrames
from augcfg._ir.instructions import Stencil, WeightedSum
from augcfg._ir.mixing import Blend, Mixing, Objects, Paste, Snapshot, Stack
from augcfg._ir.numbers import Key, Nums, maybe
from augcfg._ir.primitives import Lowered, Pointwise
from augcfg._sources import ArraySource

if TYPE_CHECKING:
    from augcfg._targets.copy_paste import Instances
    from augcfg._targets.drawn_steps import DrawnSteps
    from augcfg._targets.sample import Sample
    from augcfg._targets.target import JobRunner

_ONE_IN_EACH_HALF = 2**32 + 1
"""No float holds every 64-bit label, so a backend chooses each half of one by itself."""


@dataclass(slots=True, eq=False)
class SampleSoFar(Snapshot):
    """A snapshot with its targets, and the steps that they have been through."""

    sample: "Sample"
    steps: "DrawnSteps"
    runner: "JobRunner"
    jobs: dict[Hashable, Job] = field(default_factory=dict)
    """Kept, so that all the samples that mix this one in share its work."""
    instances: "Instances | None" = None
    """Kept likewise, for `copy_paste` and `mask_dropout`."""

    def located_targets(self) -> list[str]:
        return self.sample.located_targets()

    def with_instances_of(self, partner: Snapshot, key: Key, share: float) -> Paste:
        from augcfg._targets.copy_paste import paste_instances  # It needs the annotations, which import this module.

        return paste_instances(self, cast(SampleSoFar, partner), key, share)

    def without(self, objects: Objects, fill: Border) -> Paste | None:
        from augcfg._targets.dropped_objects import drop_objects

        return drop_objects(self, objects, fill)


JobOf = Callable[[SampleSoFar], Job]
Start = tuple[Collage, list[Lowered]]
"""A job's source and first primitives."""


def last_mixing(primitives: Sequence[Lowered], with_partners: bool) -> int | None:
    """Its place among the primitives. With `with_partners`, those that change only images do not count."""
    for place in reversed(range(len(primitives))):
        primitive = primitives[place].primitive
        if isinstance(primitive, Mixing):
            only_images = isinstance(primitive, Stack) or (isinstance(primitive, Blend) and primitive.chains)
            if not (with_partners and only_images):
                return place
    return None


def jobs_of(item: Lowered, key: Hashable, make: JobOf) -> list[Job]:
    """One target's job for each of the samples that a step mixes. `key` tells it from those of other targets."""
    jobs: list[Job] = []
    for each in cast(tuple[SampleSoFar, ...], cast(Mixing, item.primitive).samples):
        try:
            if key not in each.jobs:
                each.jobs[key] = make(each).shared()
            jobs.append(each.jobs[key])
            _check_alike(jobs[-1], jobs[0])
        except InputError as error:
            if not jobs and str(error).startswith("step "):
                raise
            raise InputError(f"{item.step}: {each.label}: {error}") from error.__cause__
    return jobs


def _check_alike(job: Job, own: Job) -> None:
    forms = [(each.channels, each.dtype, each.max_value) for each in (job.result, own.result)]
    if forms[0] != forms[1]:
        theirs, ours = (
            f"{channels} channels of {dtype}" + (f" up to {top:g}" if top and forms[0][:2] == forms[1][:2] else "")
            for channels, dtype, top in forms
        )
        raise InputError(
            f"its {job.name} has {theirs}, but the sample's has {ours}; make them alike, with input.color or an "
            "earlier step such as to_float"
        )


def blended(item: Lowered, jobs: Sequence[Job], weights: Sequence[float]) -> Start:
    """The samples' channels side by side, and their sum. One of no weight is not read."""
    jobs, weights = zip(*[pair for pair in zip(jobs, weights, strict=True) if pair[1]], strict=True)
    collage = Collage(item.size, [((0,) * len(item.size), job) for job in jobs], len(jobs) > 1, item.step)
    return collage, [Lowered(Pointwise((WeightedSum(tuple(weights)),)), item.step, item.size)] * (len(jobs) > 1)


def stacked(item: Lowered, own: Job, partner: Job) -> Start:
    """The partner's channels after the sample's, at the sample's size."""
    size, frames, theirs = item.size, own.result.frames, partner.result.frames
    if frames and theirs and frames != theirs:
        partner = partner.then(TakeFrames(tuple([(2 * i + 1) * theirs // (2 * frames) for i in range(frames)])))
    if partner.result.size != size:
        interpolation = cast(Stack, item.primitive).interpolation
        partner = partner.then(Resize.between(partner.result.size, size, interpolation, antialias=True), item.step)
    return Collage(size, [((0,) * len(size), job) for job in (own, partner)], stacked=True, step=item.step), []


def pasted(item: Lowered, jobs: Sequence[Job], border_for: Callable[[Move, Nums], Border | None]) -> Start:
    """`border_for` gives the target's own fill for a window that reaches past a sample of this size."""
    paste, parts = cast(Paste, item.primitive), []
    for job, origin, window in zip(jobs, paste.origins, paste.windows, strict=True):
        if maybe(math.prod(window.size) > 0):
            move = Move.window(Box(origin, window.low).size, window.size, paste.border)
            read, size = move.covered(), job.result.size
            overhangs = any(map(maybe, [*[low < 0 for low in read.low], *map(gt, read.high, size)]))
            move.border = border_for(move, size) if overhangs else None
            parts.append((window.low, job.then(move, item.step)))
    if paste.stencil is not None and len(parts) > 1:
        parts[1] = parts[1][0], _through_stencil(item, jobs[0], parts[1][1])
    return Collage(paste.size, parts, step=item.step), []


def _through_stencil(item: Lowered, below: Job, above: Job) -> Job:
    """The job of the last window, of which `above` is the partner's part."""
    paste, like = cast(Paste, item.primitive), above.result
    window, stencil = paste.windows[-1], cast(np.ndarray, paste.stencil)
    values = stencil.view(like.dtype) if like.dtype.itemsize == 1 else stencil.astype(like.dtype)
    if like.dtype.kind != "f" and like.dtype.itemsize == 8:
        values *= _ONE_IN_EACH_HALF
    source = ArraySource(values.reshape(like.frames or 1, *window.size, 1), like.frames, like.axis_names)
    chooser = above.reading(source, [], replace(like, channels=1))
    layers = below.then(Move.window(window.low, window.size), item.step), above, chooser
    stack = Collage(window.size, [((0,) * len(window.size), job) for job in layers], stacked=True, step=item.step)
    return above.reading(stack, [Lowered(Pointwise((Stencil(),)), item.step, window.size)], like)
