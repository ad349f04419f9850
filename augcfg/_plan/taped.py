"""Plans stills by playing tapes, with no Python for each step. What is kept is code, never a plan or a pixel."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from augcfg._backends.base import Backend, Job
from augcfg._backends.tape_tree import TapeTree
from augcfg._config import Config
from augcfg._core.canvas import Canvas
from augcfg._core.draws import Samples
from augcfg._core.numbers import Array, Num, Split
from augcfg._core.tapes import FIRST_TAPE, STOPPED_AT, TARGET
from augcfg._plan import requests
from augcfg._plan.nodes import walk
from augcfg._plan.planner import Planner
from augcfg._plan.requests import SHAPE, Request, kind_of
from augcfg._plan.tracing import Case, record
from augcfg._sources import Source

if TYPE_CHECKING:
    from augcfg._backends.cpu import CpuBackend

PATIENCE = 4
"""A tape takes several plans' time to record, so a path gets one only once this many samples have taken it."""
_MOST_CASES, _MOST_INSTRUCTIONS = 64, 2**18


@dataclass(slots=True)
class Paths:
    """The ways in which the samples of a case have gone through planning."""

    case: Case
    player: "CpuBackend"
    tree: TapeTree = field(default_factory=TapeTree)
    ends: dict[int, tuple[Canvas, int]] = field(default_factory=dict)
    """By the address of its last instruction, each whole tape's result and the number of axes of its output."""
    misses: dict[int, float] = field(default_factory=dict)


class TapedPlanner(Planner):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._recording = threading.Lock()
        self._cases: dict[tuple[Any, ...], Paths] = {}
        # A user's own operator may depend on more than its draws.
        self._foreign = next((node.label for node in walk(self.nodes) if node.foreign), None)
        self._room = 0 if self._foreign else _MOST_INSTRUCTIONS

    def taped(self, sources: Mapping[str, Source], key: Num, backend: Backend) -> dict[str, Job] | None:
        """As `plan`, for a call with only pixel targets and no `args`; or `None` where that is needed."""
        main_name, main = next(iter(sources.items()))
        if not backend.plays_tapes or main.frames is not None or main_name == "points":
            return None
        jobs, missed = {}, False
        for name, source in sources.items():
            pixels = source.in_place()
            case = name, kind_of(source), pixels is not None, main_name, kind_of(main) if len(sources) > 1 else None
            paths = self._cases.get(case) or self._new_case(Case(*case), backend)
            if paths is None or source.has_own_grid:
                return None
            if type(key) is int:
                job = self._one_job(paths, requests.for_one(paths.tree.first, key, source, pixels, main), sources)
            else:
                job = self._group_job(paths, requests.for_many(key, source, pixels, main), source)  # type: ignore[arg-type]
            jobs[name], missed = job, missed or job is None
        return None if missed else jobs  # type: ignore[return-value]

    def obstacle(self, sources: Mapping[str, Source], key: int, player: Any) -> str:
        """For `explain`: why Python will plan this sample however often it comes, or nothing."""
        main_name, main = next(iter(sources.items()))
        if self._foreign:
            return f"{self._foreign} is not built in"
        if main.frames is not None or main_name == "points":
            return "the input is not a still"
        for name, source in sources.items():
            if source.has_own_grid:
                return "a JPEG 2000 file has a grid of its own"
            pixels = source.in_place()
            case = Case(name, kind_of(source), bool(pixels), main_name, kind_of(main) if len(sources) > 1 else None)
            if reason := record(self, case, requests.for_one(0, key, source, pixels, main), player).reason:
                return reason
        return ""

    def _new_case(self, case: Case, player: Any) -> Paths | None:
        has_room = self._room > 0 and len(self._cases) < _MOST_CASES
        return self._cases.setdefault(case, Paths(case, player)) if has_room else None

    def _one_job(self, paths: Paths, request: Request, sources: Mapping[str, Source]) -> Job | None:
        if request[FIRST_TAPE]:
            paths.player.play(request)
        while (end := paths.ends.get(request[STOPPED_AT])) is None:
            if not self.learn(paths, request, 1):
                return None
            request[FIRST_TAPE] = paths.tree.first
            paths.player.play(request)
        shape, run = tuple(request[SHAPE : SHAPE + end[1]]), Playback(self, paths, request, sources)
        return Job(sources[paths.case.name], None, [], end[0], shape, False, run)

    def _group_job(self, paths: Paths, group: Array, source: Source) -> Job | None:
        stops, learnt = group[:, STOPPED_AT], True
        while learnt:
            if paths.tree.first:
                group[:, FIRST_TAPE] = paths.tree.first
                paths.player.play_all(group)
            ends = {stop: paths.ends.get(stop) for stop in set(stops.tolist())}
            missed = [group[stops == stop] for stop, end in ends.items() if end is None]
            learnt = [rows for rows in missed if self.learn(paths, rows[0].tolist(), len(rows))] != []
        forms = {stop: end and (end[0].dtype, end[1]) for stop, end in ends.items()}
        if len(kinds := list(dict.fromkeys(forms.values()))) > 1:
            raise Split(np.array([kinds.index(forms[stop]) for stop in stops.tolist()]))
        if (end := ends.popitem()[1]) is None:
            return None
        extents = group[:, SHAPE : SHAPE + end[1]]
        shape = tuple(extents[0].tolist() if (extents == extents[0]).all() else extents.T[..., None])
        return Job(source, None, [], end[0], shape, False, partial(_run_group, paths, group))

    def learn(self, paths: Paths, request: Sequence[int], samples: int) -> bool:
        """Counts the samples that stopped short where this one did. Says whether a tape now takes them further."""
        stop = request[STOPPED_AT]
        paths.misses[stop] = misses = paths.misses.get(stop, 0) + samples
        if misses < PATIENCE or self._room <= 0 or not self._recording.acquire(blocking=False):
            return False
        try:
            paths.misses[stop] = -math.inf
            if not paths.tree.branches_at(stop):
                return False
            recorded = record(self, paths.case, request, paths.player)
            start, end = paths.tree.add(recorded.recorder.linked())
            self._room -= len(recorded.recorder.tape.code)
            if recorded.result is not None:
                paths.ends[end] = recorded.result, recorded.ndim
            return paths.tree.link(stop, start)
        finally:
            self._recording.release()


@dataclass(slots=True)
class Playback:
    """Runs one sample's planned request into the output at an address."""

    planner: TapedPlanner
    paths: Paths
    request: Request
    sources: Mapping[str, Source]

    def __call__(self, address: int) -> None:
        paths, request, name, player = self.paths, self.request, self.paths.case.name, self.paths.player
        request[TARGET] = address
        if paths.case.in_place:
            return player.play(request)
        source = self.sources[name]
        pixels = player.fetch(source, requests.wanted_read(request, len(source.size)), None)
        requests.set_pixels(request, pixels)
        player.play(request)
        if request[STOPPED_AT] not in paths.ends:  # The decoder's strides call for another kernel.
            self.planner.learn(paths, request, 1)
            job = self.planner.plan(self.sources, Samples(requests.key_of(request), {}), player)[name]
            job.input = pixels
            player.execute(job, address)
        return None


def _run_group(paths: Paths, group: Array, addresses: Array) -> None:
    group[:, TARGET : TARGET + 1] = addresses
    paths.player.play_all(group)
