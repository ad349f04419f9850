"""A batch on the GPU that mixes its samples or has annotations, planned by tapes alone, with no Python for each sample.

A sample's tape starts at the last mixing step that runs for it, and reads snapshots of it and its partners. Those are
made by the same means from the steps before, once each, into the call's workspace.
"""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, cast

import numpy as np

from augcfg._backends.base import Backend
from augcfg._backends.cuda.workspace import aligned
from augcfg._compiler.lowering import lower
from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array, Split, concrete
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Lowered
from augcfg._random.draws import DrawContext, Draws, StepNode
from augcfg._random.keys import branches
from augcfg._runtime.batches import SMALLEST_GROUP, as_groups
from augcfg._runtime.call import Call
from augcfg._runtime.engine import Engine
from augcfg._runtime.outputs import Outputs
from augcfg._sources import Source
from augcfg._sources.device.arrays import on_device
from augcfg._sources.device.groups import DeviceGroup
from augcfg._tape.cache import TapedJob
from augcfg._tape.snapshots import FLAT_WORDS, SnapshotGroup
from augcfg._targets.batch_annotations import BatchAnnotations, NeedsPython, Origins, refusal
from augcfg._targets.declared import main_target, present
from augcfg._targets.mask import Mask
from augcfg._targets.sample import Sample
from augcfg.ops._control.groups import OneOf


def run_taped(call: Call) -> dict[str, Any] | None:
    """What `Call.run` would give, for a batch that is its own pool; or `None` if it needs that route."""
    engine, backend, count = call.engine, call.backend, len(call.keys)
    pixels = {name: values for name, values in call.targets.items() if name in engine.declared.pixel_targets}
    columns = {name: values for name, values in call.targets.items() if name not in pixels}
    if not (columns or engine.takes_partners(call.epoch)) or not on_device(call.targets[main_target(pixels)][0]):
        return None
    try:
        first = engine.declared.open(present({name: values[0] for name, values in call.targets.items()}), {})
        draws = DrawContext(concrete(call.keys), {}, call.epoch, int(call.keys[0]))
        planner = _Planner(engine, backend, first, pixels, columns, draws)
    except (NeedsPython, InputError):  # The other route raises any real error again, and names its sample.
        return None
    outputs = {name: Outputs(name, count, call.stack, backend, call.out) for name in pixels}
    with backend.running(call.threads):
        planner.submit(outputs)
    results = planner.annotation_results(call.stack)
    return {
        name: outputs[name].results(each) if name in pixels else results[name] for name, each in call.targets.items()
    }


def describe(engine: Engine, backend: Backend, given: Mapping[str, Any], epoch: int) -> Iterator[str]:
    """For `explain`: how a batch of such samples would be planned. It tries a few copies, and keeps no tape."""
    first, engine = engine.declared.open(given, {}), engine.with_steps(engine.pipeline.nodes)
    columns = {name: [value] * SMALLEST_GROUP for name, value in given.items()}
    pixels = {name: columns.pop(name) for name in first.pixel_targets}
    if columns or engine.takes_partners(epoch):
        draws = DrawContext(branches(0, SMALLEST_GROUP), {}, epoch, 0)
        try:
            _Planner(engine, backend, first, pixels, columns, draws)
            yield "planning of a batch: compiled"
        except NeedsPython as why:
            yield f"planning of a batch: in Python, as {str(why).removeprefix('in Python, as ')}"


def _obstacle(engine: Engine, sample: Sample, names: Iterable[str], epoch: int) -> str:
    """Why batches of such samples cannot be planned here, as far as that can be told before any is."""
    if sample.start.kind != "image" or sample.start.voxel:
        return "the input is not a plain image"
    if any(type(target.source.on_device()) is not Pixels for target in sample.pixel_targets.values()):
        return "the input is not a plain array on the GPU"
    if why := next(filter(None, (refusal(engine.declared, name) for name in names)), ""):
        return why
    if not (steps := [engine.pipeline.nodes[place] for place in engine.mixing_places(epoch)]):
        return ""
    for name, target in list(sample.pixel_targets.items())[1:]:
        if type(target) is not Mask or target.options.stride != 1 or target.options.stretch:
            return f"{name} is mixed one sample at a time"
    if sample.start.nodata is not None:
        return "images with input.nodata are mixed one sample at a time"
    return next((f"{node.label} mixes one sample at a time" for node in steps if not _only_mixes(node)), "")


def _only_mixes(node: StepNode) -> bool:
    """Whether all that the step can lower to is one `Blend` or `Paste`, of samples that have come the same way."""
    if type(node.model) is OneOf:
        return all(map(_only_mixes, node.children["steps"]))
    return getattr(node.model, "is_traceable", False) and not node.is_user_operator and not node.children


class _Reached(Exception):
    """Lowering has come to a step that mixes. The argument is its draws."""


@dataclass(slots=True)
class _Probe:
    """A mixer that only finds out whether, and where, samples mix."""

    passed: list[StepNode] = field(default_factory=list)
    lowered: list[Lowered] = field(default_factory=list)

    def own(self, draw: Draws, *_: object) -> NoReturn:
        raise _Reached(draw)

    partner = own


@dataclass(slots=True)
class _Snapshots:
    """The samples as they stand before one step. The arrays have a row for each of the batch."""

    words: dict[str, Array]
    """By target, `FLAT_WORDS` of each."""
    origins: Origins
    are_made: Array
    are_staged: bool = True
    sources: dict[str, Source] = field(default_factory=dict)
    """By target, one of their kind."""
    start: Canvas | None = None
    forms: dict[str, object] = field(default_factory=dict)


@dataclass(slots=True)
class _Part:
    """Some samples, after some of the steps."""

    members: Array
    jobs: list[TapedJob]
    origins: Origins | None


class _Planner:
    """It raises `NeedsPython` if any sample has no tape. Nothing has then been submitted."""

    def __init__(
        self,
        engine: Engine,
        backend: Backend,
        first: Sample,
        pixels: Mapping[str, Any],
        columns: Mapping[str, Any],
        draws: DrawContext,
    ) -> None:
        """`pixels` and `columns`, the annotations, have an entry for each of the keys in `draws`."""
        if why := _obstacle(engine, first, columns, draws.epoch):
            raise NeedsPython(why)
        if not (groups := cast("dict[str, DeviceGroup] | None", as_groups(pixels, first))):
            raise NeedsPython("its arrays are few, or differ in more than their size")
        self._engine, self._backend, self._first, self._groups = engine, backend, first, groups
        self._draws, self._count = draws, len(concrete(draws.key))
        size = groups[first.start.kind].size
        self._annotations = BatchAnnotations(engine.declared, columns, size) if columns else None
        self._inputs = Origins.unmixed(size, self._count)
        self._mixing_places = engine.mixing_places(draws.epoch)
        self._snapshots: dict[int, _Snapshots] = {}
        self._staged: list[tuple[TapedJob, Array]] = []
        self._staged_bytes = 0
        self._results = self._plan(len(engine.pipeline.nodes), np.arange(self._count))

    def submit(self, outputs: Mapping[str, Outputs]) -> None:
        for part in self._results:
            for job in part.jobs:
                outputs[job.name].fill(job, part.members)
        for job, offsets in self._staged:
            job.run(self._backend, offsets)

    def annotation_results(self, stack: bool) -> dict[str, Any]:
        if self._annotations is None:
            return {}
        origins, size = Origins.empty(self._count), np.empty((2, self._count, 1), np.int64)
        for part in self._results:
            origins.put(part.members, cast(Origins, part.origins))
            size[0, part.members], size[1, part.members] = part.jobs[0].result.size
        return self._annotations.results(origins, tuple(size), stack)

    def _plan(self, end: int, members: Array) -> list[_Part]:
        """Takes the samples through the steps before `end`."""
        parts, is_left = [], np.zeros(self._count, bool)
        is_left[members] = True
        for place in reversed([place for place in self._mixing_places if place < end]):
            for positions in list(self._partners(place, members)):
                is_left[positions[:, 0]] = False
                parts.append(self._from_snapshots(place, end, positions))
            (members,) = is_left.nonzero()
        if len(members):
            sample = self._first.with_sources({name: group.take(members) for name, group in self._groups.items()})
            parts.append(self._part(sample, None, end, members[:, None], self._inputs))
        return parts

    def _partners(self, place: int, members: Array) -> Iterator[Array]:
        """For each way in which the step mixes some of these samples, a row for each: itself, then its partners."""
        pending = [members] if len(members) else []
        while pending:
            context = self._draws_of(members := pending.pop())
            context.mixer = _Probe()
            try:
                lower([self._engine.pipeline.nodes[place]], context, self._first.start.copy(), [])
            except _Reached as reached:
                draw = reached.args[0]
                units = draw.units([f"partner {number}" for number in range(draw.node.model.partners)])
                yield np.column_stack((members, self._positions(units, members)))
            except (Split, InputError) as stop:
                if not isinstance(stop, Split) or stop.groups is None:
                    raise NeedsPython("a mixing step needs Python") from stop
                pending += [members[stop.groups == value] for value in np.unique(stop.groups)]

    def _positions(self, units: Array, members: Array) -> Array:
        """What `Pool.draw` gives each unit: where it falls, or the next position of an item other than the sample."""
        items, count = concrete(self._draws.key), self._count  # Samples of one index have one key.
        first = np.minimum((units * count).astype(np.int64), count - 1)
        positions = first.copy()
        for _ in range(count):
            if not (are_own := items[positions] == items[members, None]).any():
                return positions
            positions = (positions + are_own) % count
        return first

    def _from_snapshots(self, place: int, end: int, positions: Array) -> _Part:
        snapshots = self._snapshots_at(place, positions)
        start, sources = cast(Canvas, snapshots.start), dict[str, Source]()
        for name, words in snapshots.words.items():
            columns = list(words[positions].reshape(len(positions), -1).T[..., None])
            sources[name] = SnapshotGroup(snapshots.sources[name], start, columns, snapshots.are_staged)
        sample = self._first.with_sources(sources)
        return self._part(sample, place, end, positions, snapshots.origins)

    def _part(self, sample: Sample, place: int | None, end: int, positions: Array, earlier: Origins) -> _Part:
        """Plans the steps from `place`, or with `None` from the input, up to `end`."""
        members, draws = positions[:, 0], self._draws_of(positions[:, 0])
        sample.pipeline, tapes = self._engine.span(place, end, draws.epoch)
        try:
            jobs = tapes.jobs(sample, draws, self._backend)
        except Split:
            jobs = "the samples differ in type, or some need Python"
        if isinstance(jobs, str):
            raise NeedsPython(jobs)
        if self._annotations is None:
            return _Part(members, jobs, None)
        if place is None and not self._annotations.has_boxes:
            return _Part(
                members, jobs, earlier.mixed(positions, np.ones(positions.shape), earlier.legs[members, :, :0])
            )
        if isinstance(paths := tapes.paths(sample, draws, self._annotations.has_boxes), str):
            raise NeedsPython(paths)
        return _Part(members, jobs, earlier.mixed(positions, *paths))

    def _snapshots_at(self, place: int, positions: Array) -> _Snapshots:
        """With those at these positions made, if they were not yet."""
        if place not in self._snapshots:
            words = {name: np.empty((self._count, FLAT_WORDS), np.int64) for name in self._groups}
            self._snapshots[place] = _Snapshots(words, Origins.empty(self._count), np.zeros(self._count, bool))
        snapshots, are_wanted = self._snapshots[place], np.zeros(self._count, bool)
        are_wanted[positions] = True
        (missing,) = (are_wanted & ~snapshots.are_made).nonzero()
        if len(missing) and not place:
            self._read_in_place(snapshots)
        elif len(missing):
            for part in self._plan(place, missing):
                self._stage(part, snapshots)
        return snapshots

    def _read_in_place(self, snapshots: _Snapshots) -> None:
        for name, group in self._groups.items():
            snapshots.words[name][:] = np.hstack(np.broadcast_arrays(group.address, *group.strides, *group.size))
        snapshots.sources, snapshots.start, snapshots.origins = dict(self._groups), self._first.start, self._inputs
        snapshots.are_made[:], snapshots.are_staged = True, False

    def _stage(self, part: _Part, snapshots: _Snapshots) -> None:
        """Gives each job's results a place in the workspace, and notes it in the snapshots."""
        for job in part.jobs:
            result, members = job.result, part.members
            form = job.only_form()
            if form is None or snapshots.forms.setdefault(job.name, form) != form:
                raise NeedsPython("the samples that are mixed differ in their channels, type or range")
            dense = Pixels.dense(0, None, result.size, result.channels, result.dtype, False, None)
            sizes = np.broadcast_to(aligned(result.size[0] * dense.strides[0]), (len(members), 1))
            offsets = self._staged_bytes + sizes.cumsum(0) - sizes
            job.staged_bytes = int(sizes.sum())
            self._staged_bytes += job.staged_bytes
            self._staged.append((job, offsets))
            snapshots.words[job.name][members] = np.hstack(np.broadcast_arrays(offsets, *dense.strides, *result.size))
            snapshots.sources[job.name] = like = copy(self._groups[job.name])
            like.channels, like.dtype = result.channels, result.dtype
        snapshots.start, snapshots.are_made[part.members] = part.jobs[0].output.canvas, True
        if part.origins:
            snapshots.origins.put(part.members, part.origins)

    def _draws_of(self, members: Array) -> DrawContext:
        return replace(self._draws, key=concrete(self._draws.key)[members, None], observed={})
