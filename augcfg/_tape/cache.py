"""The cache of tapes, which is asked before Python plans. It gives a sample's jobs, or else the reason why it cannot.

It keeps code, not plans or pixels, so every sample still gets its own draws.
"""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, cast

import numpy as np

from augcfg._backends.base import Backend
from augcfg._backends.cpu import CpuBackend
from augcfg._compiler.job import Collage, Input, Job
from augcfg._compiler.scheduling import Reader
from augcfg._compiler.timeline import Timeline
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Address, Array, DType, Nums, Split, concrete
from augcfg._ir.pixels import Pixels, address_of
from augcfg._random.draws import DrawContext
from augcfg._sources import Read, Source
from augcfg._sources.arrays.groups import ArrayGroup
from augcfg._sources.bands import BandSet
from augcfg._sources.video.yuv import Planes
from augcfg._tape import requests
from augcfg._tape.file_groups import FileGroup
from augcfg._tape.opcodes import DESTINATION, STOPPED_AT
from augcfg._tape.requests import SHAPE, Request, kind_of
from augcfg._tape.snapshots import SnapshotGroup
from augcfg._tape.tracing import trace
from augcfg._tape.tree import Output, TapeTree, form_of, play, play_all, play_in_lanes
from augcfg._targets.sample import Sample
from augcfg._targets.upright_boxes import LEG_WORDS

PATIENCE = 4
"""Tracing takes as long as planning several samples, so a path gets a tape only once this many have taken it."""
NOT_YET = f"compiled, once {PATIENCE} samples have gone this way"
HAS_SPACING = "in Python, as the input has a spacing"
_OWN_GRID = "in Python, as the levels of a JPEG 2000 file or an uneven TIFF pyramid have a grid of their own"
_FULL = "in Python, as the plan has compiled as many ways through its steps as it keeps"
_MOSTLY_PYTHON = "in Python, as most ways through the steps need it, and so tracing more would not pay"
_MANY_DEAD_ENDS = 16
_TOO_LARGE = "in Python, as a number is too large to be compiled exactly"
_MOST_TREES, _MOST_INSTRUCTIONS = 64, 2**18
_MORE_FOR_GPU = 8
"""A GPU's tapes get this many times the room. There is one set, not one a worker, and a miss holds up the training."""
_MOST_PERIODS = 4
_NOT_PLAIN = ArrayGroup, Collage, Planes

_tracing = threading.Lock()


def _renew_lock() -> None:
    """Gives a forked child a new lock, as the thread that held the old one does not exist there."""
    global _tracing
    _tracing = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class TapesByPeriod:
    """For a config that depends on the epoch: a `TapeCache` for each of the last few periods of its `Timeline`.

    A tape then sees a schedule's value as a constant, and the tapes of past epochs take no room from the present ones.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._cache_of = timeline, lru_cache(_MOST_PERIODS)(TapeCache)

    def jobs(self, sample: Sample, draws: DrawContext, backend: Backend, trial: bool = False) -> "list[TapedJob] | str":
        return self._cache_of(self._timeline.period(draws.epoch)).jobs(sample, draws, backend, trial)


class TapeCache:
    def __init__(self, epoch: int = 0, phase: int | None = None) -> None:
        """With a `phase`, it serves batches that are planned by tapes or not at all, so it traces at the first miss."""
        self._phase, self._is_eager = phase or 0, phase is not None
        self.epoch = epoch
        """The epoch that its tapes are traced in."""
        self._trees: dict[tuple[Any, ...], TapeTree] = {}
        self._room = _MOST_INSTRUCTIONS

    def jobs(self, sample: Sample, draws: DrawContext, backend: Backend, trial: bool = False) -> "list[TapedJob] | str":
        """The jobs of a sample or a group, or else the reason for the miss, as `explain` prints it.

        A `trial` leaves the cache as it is. If there is no tape yet, it traces one only to see whether that works.
        """
        if not (on_cpu := isinstance(backend, CpuBackend)) and backend.is_on_host:
            return ""
        if draws.args or draws.uses_record:
            return f"in Python, as the call has {'args' if draws.args else 'a record'}"
        if sample.start.frames is not None or sample.start.kind == "points":
            return "in Python, as the input is not a still"
        if sample.start.voxel is not None:
            return HAS_SPACING
        main = sample.pixel_targets[sample.start.kind].source
        shared = _shared_kind(sample, main)
        key: Any = draws.key
        batch_key: Any = key if draws.batch_key is None else draws.batch_key
        jobs, reason = [], ""
        for name, target in sample.pixel_targets.items():
            source, gpu_reduces = target.source, None
            if on_cpu:
                pixels = source.in_place()
            else:
                pixels = source.on_device()
                if isinstance(source, _NOT_PLAIN) if pixels is None else type(pixels) is not Pixels:
                    return "in Python, as the input is not a file or a plain array on the GPU"
                file = source.sources[0] if type(source) is FileGroup else source.kept.source if source.kept else source
                gpu_reduces = pixels is None and cast(Reader, backend).can_reduce(file)
            if source.has_own_grid:
                return "in Python, as the image has bands" if isinstance(source, BandSet) else _OWN_GRID
            if (
                tree := self._trees.get(case := (name, kind_of(source), pixels is not None, shared, gpu_reduces))
            ) is None:
                if len(self._trees) >= _MOST_TREES:
                    return _FULL
                tree = TapeTree(gpu_reduces, self._phase)
                tree = tree if trial else self._trees.setdefault(case, tree)
            if isinstance(key, np.ndarray):
                found = self._for_group(tree, sample, name, requests.for_many(key, batch_key, source, pixels, main))
            elif source.kept:
                request = requests.for_kept(key, batch_key, source, source.kept.source, main)
                found = self._for_one(tree, sample, name, request, trial)
            else:
                request = requests.for_one(key, batch_key, source, pixels, main)
                found = self._for_one(tree, sample, name, request, trial)
            if isinstance(found, TapedJob):
                jobs.append(found)
            elif reason in ("", NOT_YET):  # No early return, so that all the targets get tapes on the same call.
                reason = found
        return reason or jobs

    def paths(self, sample: Sample, draws: DrawContext, follows_boxes: bool) -> tuple[Array, Array] | str:
        """For a group on the GPU: `(N, origins)` shares and `(N, origins, legs, LEG_WORDS)`, or why there are none."""
        name = sample.start.kind
        main = sample.pixel_targets[name].source
        if (tree := self._trees.get(case := (follows_boxes, kind_of(main), _shared_kind(sample, main)))) is None:
            tree = self._trees.setdefault(case, TapeTree(False, 0, follows_boxes))
        group = requests.for_many(concrete(draws.key), concrete(draws.batch_key), main, main.on_device(), main)
        if reason := next(filter(None, self._plan_group(tree, sample, name, group)[1]), ""):
            return reason
        rows = np.zeros((len(group), *group[:, SHAPE : SHAPE + 2].max(0), LEG_WORDS))
        group[:, DESTINATION] = address_of(rows) + rows.strides[0] * np.arange(len(group))
        play_in_lanes(group)
        return rows[:, 0, :, 0], rows[:, 1:].swapaxes(1, 2)

    def _for_one(self, tree: TapeTree, sample: Sample, name: str, request: Request, trial: bool) -> "TapedJob | str":
        while (output := tree.plan(request)) is None:
            if reason := self.miss(tree, sample, name, request, 1, trial):
                return reason
        wanted = None if output.in_place else Input(None, requests.wanted_read(request, len(sample.start.size)))
        return TapedJob(name, tuple(request[SHAPE : SHAPE + output.ndim]), output, request, tree, sample, self, wanted)

    def _plan_group(
        self, tree: TapeTree, sample: Sample, name: str, group: Array
    ) -> tuple[dict[int, Output | None], list[str]]:
        """The output at each place where some requests stopped, and the reasons for those that have none."""
        stops, reasons = group[:, STOPPED_AT], [""]
        while "" in reasons:
            outputs = tree.plan_all(group)
            missed = [group[stops == stop] for stop, output in outputs.items() if output is None]
            reasons = [self.miss(tree, sample, name, rows[0].tolist(), len(rows)) for rows in missed]
        return outputs, reasons

    def _for_group(self, tree: TapeTree, sample: Sample, name: str, group: Array) -> "TapedJob | str":
        (outputs, reasons), stops = self._plan_group(tree, sample, name, group), group[:, STOPPED_AT]
        forms = {stop: output and (output.canvas.dtype, output.ndim) for stop, output in outputs.items()}
        if len(distinct := list(dict.fromkeys(forms.values()))) > 1:
            raise Split(np.array([distinct.index(forms[stop]) for stop in stops.tolist()]))
        if (output := outputs.popitem()[1]) is None:
            return reasons[0]
        extents = group[:, SHAPE : SHAPE + output.ndim]
        is_one = extents.tobytes() == extents[0].tobytes() * len(group)
        shape = tuple(extents[0].tolist() if is_one else extents.T[..., None])
        return TapedJob(name, shape, output, group, tree, sample, self)

    def miss(
        self, tree: TapeTree, sample: Sample, name: str, request: Sequence[int], count: int, trial: bool = False
    ) -> str:
        """Counts samples that no tape could finish, and traces after `PATIENCE`. Gives the reason, or `""` to retry."""
        stop = request[STOPPED_AT]
        if stop in tree.dead_ends:
            return tree.dead_ends[stop]
        if len(tree.dead_ends) >= max(_MANY_DEAD_ENDS, 2 * len(tree.outputs)):
            return _MOSTLY_PYTHON
        if not tree.branches_at(stop):
            return _TOO_LARGE
        if self._room <= 0:
            return _FULL
        if trial:
            return trace(sample, name, request, self.epoch, tree).reason or NOT_YET
        tree.misses[stop] += count
        if (tree.misses[stop] < PATIENCE and not self._is_eager) or _tracing.locked():
            return NOT_YET
        with _tracing:  # Not `acquire(blocking=False)`: Ctrl-C could come between that and its `try`.
            if tree.branches_at(stop):
                traced = trace(sample, name, request, self.epoch, tree)
                kept = tree.instructions
                if not tree.add(stop, traced.writer.linked(), traced.output, traced.reason):
                    tree.dead_ends[stop] = "in Python, as the steps do not trace the same way twice"
                self._room -= (tree.instructions - kept) // (1 if tree.gpu_reduces is None else _MORE_FOR_GPU)
        return ""


def _shared_kind(sample: Sample, main: Source) -> object:
    """What the tapes of all a sample's targets depend on, beside their own sources' kinds."""
    mixed = (form_of(main.start), len(main.partner_words)) if type(main) is SnapshotGroup else None
    return sample.start.kind, kind_of(main) if sample.has_others else None, mixed


@dataclass(slots=True)
class TapedJob:
    """One pixel target of a sample or a group, planned by a tape. It stands in for a `Job`, and has no stages."""

    name: str
    shape: Nums
    output: Output
    request: "Request | Array"
    """For a group, a row for each sample."""
    tree: TapeTree
    sample: Sample
    cache: TapeCache
    input: Input | None = None
    """What to decode, unless the source is read in place. Whoever decodes for several jobs sets its pixels."""
    staged_bytes: int = 0
    """If it makes snapshots on the GPU, their size. Its destinations then count from the start of the workspace."""

    @property
    def source(self) -> Source:
        source = self.sample.pixel_targets[self.name].source
        return source.kept.source if source.kept else source

    @property
    def dtype(self) -> DType:
        return self.output.canvas.dtype

    @property
    def planar(self) -> bool:
        return self.output.planar

    @property
    def result(self) -> Canvas:
        canvas = self.output.canvas.copy()
        canvas.size = self.shape[self.planar :][: len(self.sample.start.size)]
        return canvas

    def only_form(self) -> object:
        """Of a group: the `form` that all its results have, or `None` if they differ."""
        stops = set(cast(Array, self.request)[:, STOPPED_AT].tolist())
        return self.output.form if all(self.tree.outputs[stop].form == self.output.form for stop in stops) else None

    def run(self, backend: Backend, destination: Address) -> None:
        """Plays the tape a second time, now with a destination, so that its kernels run or are queued."""
        request = self.request
        if isinstance(request, np.ndarray):
            request[:, DESTINATION : DESTINATION + 1] = destination
            play_all(request) if backend.is_on_host else self._hold_back(backend)
        elif not backend.is_on_host:
            request[DESTINATION] = concrete(destination)
            self._hold_back(backend)
        elif self.output.in_place:
            request[DESTINATION] = concrete(destination)
            play(request)
        else:
            assert isinstance(backend, CpuBackend)
            self._decode_and_run(request, backend, destination)

    def _hold_back(self, backend: Any) -> None:
        backend.submit_taped(self, _gpu_jobs())

    def in_python(self, backend: Backend) -> Job:
        """The same job of one sample, planned and scheduled without the tape."""
        key, batch_key = requests.keys_of(cast(Request, self.request))
        steps = self.sample.draw(DrawContext(key, {}, self.cache.epoch, batch_key), backend)
        backend.schedule([job := self.sample.pixel_targets[self.name].job(steps)])
        return job

    def _decode_and_run(self, request: Request, backend: CpuBackend, destination: Address) -> None:
        assert self.input is not None
        pixels = self.input.pixels or backend.decode(self.source, cast(Read, self.input.request), None)
        requests.set_pixels(request, pixels)
        request[DESTINATION] = concrete(destination)
        if self.tree.plan(request) is None:  # The decoder gave unusual strides, which call for another kernel.
            self.cache.miss(self.tree, self.sample, self.name, request, 1)
            job = self.in_python(backend)
            job.input.pixels = pixels
            backend.submit(job, destination)


@cache
def _gpu_jobs() -> type:
    from augcfg._tape.gpu_jobs import GpuJobs  # The CUDA backend is imported only where it is used.

    return GpuJobs
