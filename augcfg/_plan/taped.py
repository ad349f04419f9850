"""Plans stills by playing tapes, with no Python for each step. What is kept is code, never a plan or a pixel."""

import threading
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from augcfg._backends.base import Job
from augcfg._backends.cpu import CpuBackend
from augcfg._backends.cpu.playing import TapeTree, play, play_all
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

PATIENCE = 4
"""A tape takes several plans' time to record, so a path gets one only once this many samples have taken it."""
_MOST_CASES, _MOST_INSTRUCTIONS = 64, 2**18


class _Tree(TapeTree):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case = case
        self.ends: dict[int, tuple[Canvas, int]] = {}
        """By the address of its last instruction, each whole tape's result and the number of axes of its output."""
        self.misses: dict[int, float] = {}


class Tapes:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._recording = planner, threading.Lock()
        self._trees: dict[tuple[Any, ...], _Tree] = {}
        # A user's own operator may depend on more than its draws.
        self._foreign = next((node.label for node in walk(planner.nodes) if node.foreign), None)
        self._room = 0 if self._foreign else _MOST_INSTRUCTIONS

    def plan(self, sources: Mapping[str, Source], key: Num, backend: Any) -> dict[str, Job] | None:
        """As `Planner.plan`, or `None` where that is needed."""
        jobs = {name: self.job(sources, name, key, backend) for name in sources}
        return jobs if all(jobs.values()) else None  # type: ignore[return-value]

    def job(self, sources: Mapping[str, Source], name: str, key: Num, backend: Any) -> Job | None:
        source, main_name = sources[name], next(iter(sources))
        if source.frames is not None or source.has_own_grid or main_name == "points":
            return None
        main, pixels = sources[main_name], source.in_place()
        case = name, kind_of(source), pixels is not None, main_name, kind_of(main) if len(sources) > 1 else None
        tree = self._trees.get(case) or self._new_tree(Case(*case))
        if tree is None:
            return None
        if type(key) is not int:
            return self._group_job(tree, source, requests.for_many(tree.first, key, source, pixels, main))  # type: ignore[arg-type]
        request = requests.for_one(tree.first, key, source, pixels, main)
        if tree.first:
            play(request)
        while (end := tree.ends.get(request[STOPPED_AT])) is None:
            if not self._learn(tree, request, 1):
                return None
            request[FIRST_TAPE] = tree.first
            play(request)
        run = partial(_run, request) if pixels else partial(self._decode_and_run, tree, request, sources, key, backend)
        return Job(source, None, [], end[0], tuple(request[SHAPE : SHAPE + end[1]]), False, play=run)

    def obstacle(self, sources: Mapping[str, Source], key: int) -> str:
        """For `explain`: why Python will plan this sample however often it comes, or nothing."""
        main_name, main = next(iter(sources.items()))
        if self._foreign:
            return f"{self._foreign} is not built in"
        if main.frames is not None or main_name == "points":
            return "tapes are for still images and volumes"
        for name, source in sources.items():
            if source.has_own_grid:
                return "a JPEG 2000 file has a grid of its own"
            pixels = source.in_place()
            case = Case(name, kind_of(source), bool(pixels), main_name, kind_of(main) if len(sources) > 1 else None)
            if reason := record(self._planner, case, requests.for_one(0, key, source, pixels, main)).reason:
                return reason
        return ""

    def _new_tree(self, case: Case) -> _Tree | None:
        has_room = self._room > 0 and len(self._trees) < _MOST_CASES
        return self._trees.setdefault(case, _Tree(case)) if has_room else None

    def _learn(self, tree: _Tree, request: Sequence[int], samples: int) -> bool:
        """Counts the samples that stopped short where this one did. Says whether a tape now takes them further."""
        stop = request[STOPPED_AT]
        tree.misses[stop] = misses = tree.misses.get(stop, 0) + samples
        if misses < PATIENCE or self._room <= 0 or not self._recording.acquire(blocking=False):
            return False
        try:
            tree.misses[stop] = -np.inf
            if not tree.branches_at(stop):
                return False
            recorded = record(self._planner, tree.case, request)
            start, end = tree.add(recorded.tape, recorded.calls)
            self._room -= len(recorded.tape.code)
            if recorded.result is not None:
                tree.ends[end] = recorded.result, recorded.ndim
            return tree.link(stop, start)
        finally:
            self._recording.release()

    def _group_job(self, tree: _Tree, source: Source, group: Array) -> Job | None:
        stops, learnt = group[:, STOPPED_AT], True
        while learnt:
            if tree.first:
                group[:, FIRST_TAPE] = tree.first
                play_all(group)
            ends = {stop: tree.ends.get(stop) for stop in set(stops.tolist())}
            missed = [group[stops == stop] for stop, end in ends.items() if end is None]
            learnt = [rows for rows in missed if self._learn(tree, rows[0].tolist(), len(rows))] != []
        forms = {stop: end and (end[0].dtype, end[1]) for stop, end in ends.items()}
        if len(kinds := list(dict.fromkeys(forms.values()))) > 1:
            raise Split(np.array([kinds.index(forms[stop]) for stop in stops.tolist()]))
        if (end := ends.popitem()[1]) is None:
            return None
        shape = tuple([group[:, word : word + 1] for word in range(SHAPE, SHAPE + end[1])])
        return Job(source, None, [], end[0], shape, False, play=partial(_run_group, group))

    def _decode_and_run(
        self,
        tree: _Tree,
        request: Request,
        sources: Mapping[str, Source],
        key: int,
        backend: CpuBackend,
        job: Job,
        address: int,
    ) -> None:
        pixels = backend.fetch(job.source, requests.wanted_read(request, len(job.source.size)), None)
        requests.set_pixels(request, pixels)
        _run(request, job, address)
        if request[STOPPED_AT] not in tree.ends:  # The decoder's strides call for another kernel.
            self._learn(tree, request, 1)
            job = self._planner.plan(sources, Samples(key, {}), backend)[tree.case.name]
            job.input = pixels
            backend.execute(job, address)


def _run(request: Request, job: Job, address: int) -> None:
    request[TARGET] = address
    play(request)


def _run_group(group: Array, job: Job, addresses: Array) -> None:
    group[:, TARGET : TARGET + 1] = addresses
    play_all(group)
