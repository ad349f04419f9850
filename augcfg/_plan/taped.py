"""Plans stills by playing tapes, with no Python for each step. What is kept is code, never a plan or a pixel."""

import math
import os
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

_recording = threading.Lock()


def _forget_recording() -> None:
    """The thread that was recording does not survive a fork."""
    global _recording
    _recording = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_recording)


@dataclass(slots=True)
class Paths:
    """The ways in which the samples of a case have gone through planning."""

    case: Case
    player: "CpuBackend"
    tree: TapeTree = field(default_factory=TapeTree)
    ends: dict[int, tuple[Canvas, int]] = field(default_factory=dict)
    """By the address of its last instruction, each whole tape's result and the number of axes of its output."""
    misses: dict[int, float] = field(default_factory=dict)

    def serves(self, request: Request) -> bool:
        """Plans the request on the tapes that there are now, and says whether one takes it to the end."""
        request[FIRST_TAPE] = self.tree.first
        if request[FIRST_TAPE]:
            self.player.play(request)
        return request[STOPPED_AT] in self.ends


class TapedPlanner(Planner):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._cases: dict[tuple[Any, ...], Paths] = {}
        # A user's own operator may depend on more than its draws.
        self._foreign = next((node.label for node in walk(self.nodes) if node.foreign), None)
        self._room = 0 if self._foreign else _MOST_INSTRUCTIONS

    def taped(
        self, sources: Mapping[str, Source], key: Num, backend: Backend, has_others: bool
    ) -> dict[str, Job] | None:
        """As `plan` with no `args`, or `None` where that is needed. `has_others` is of targets but the main one."""
        main_name, main = next(iter(sources.items()))
        if not backend.plays_tapes or main.frames is not None or main_name == "points":
            return None
        jobs = {}
        for name, source in sources.items():
            pixels = source.in_place()
            case = name, kind_of(source), pixels is not None, main_name, kind_of(main) if has_others else None
            paths = self._cases.get(case) or self._new_case(Case(*case), backend)
            if paths is None or source.has_own_grid:
                return None
            if type(key) is int:
                job = self._one_job(paths, requests.for_one(key, source, pixels, main), sources)
            else:
                job = self._group_job(paths, requests.for_many(key, source, pixels, main), source)
            if job is not None:  # After a miss the other targets still go on, so that they learn too.
                jobs[name] = job
        return jobs if len(jobs) == len(sources) else None

    def obstacle(self, sources: Mapping[str, Source], key: int, player: Any, has_others: bool) -> str:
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
            case = Case(name, kind_of(source), bool(pixels), main_name, kind_of(main) if has_others else None)
            request = requests.for_one(key, source, pixels, main)
            if reason := record(self, case, request, player).reason:
                return reason
            if not self._has_room(case) and not (case in self._cases and self._cases[case].serves(request)):
                return "the plan has compiled as many ways through its steps as it keeps"
        return ""

    def _has_room(self, case: Case) -> bool:
        return self._room > 0 and (case in self._cases or len(self._cases) < _MOST_CASES)

    def _new_case(self, case: Case, player: Any) -> Paths | None:
        return self._cases.setdefault(case, Paths(case, player)) if self._has_room(case) else None

    def _one_job(self, paths: Paths, request: Request, sources: Mapping[str, Source]) -> Job | None:
        while not paths.serves(request):
            if not self.learn(paths, request, 1):
                return None
        end = paths.ends[request[STOPPED_AT]]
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
        if misses < PATIENCE or self._room <= 0 or _recording.locked():
            return False
        with _recording:  # Ctrl-C could come between an `acquire` and its `try`.
            learnt = paths.tree.branches_at(stop) and self._add_tape(paths, request)
            paths.misses[stop] = -math.inf  # Only now, so that a recording cut short by Ctrl-C or a fork is made again.
        return learnt

    def _add_tape(self, paths: Paths, request: Sequence[int]) -> bool:
        recorded = record(self, paths.case, request, paths.player)
        start, end = paths.tree.add(recorded.recorder.linked())
        self._room -= len(recorded.recorder.tape.code)
        if recorded.result is not None:
            paths.ends[end] = recorded.result, recorded.ndim
        return paths.tree.link(request[STOPPED_AT], start)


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
