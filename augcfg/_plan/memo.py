"""Keeps the plans of a pipeline that has only a few, such as one of crops and flips on images of one size.

On a small image, planning costs many times what the pixels do. Only plans are kept, never pixels.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from augcfg._backends.base import Backend, Job
from augcfg._core import keys
from augcfg._core.draws import Draws, Samples
from augcfg._core.numbers import Num
from augcfg._plan.nodes import walk
from augcfg._plan.planner import Planner
from augcfg._sources import Source

_MOST_KINDS, _MOST_OUTCOMES, _MOST_PLANS = 64, 512, 1024


@dataclass(slots=True)
class _Fork:
    """A draw of one of `options` integers, or else of whether something with this `chance` happens."""

    stream: int
    options: int
    chance: float = 0.0
    branches: "dict[int, _Fork | Job]" = field(default_factory=dict)

    def outcome(self, key: int) -> int:
        unit = keys.to_unit(keys.branch(key ^ self.stream, 0))
        return int(unit * self.options if self.options else unit < self.chance)


@dataclass(slots=True)
class _Watched(Samples):
    forks: list[_Fork] = field(default_factory=list)
    draws: int = 0
    """Of every kind. Any that is not a fork makes the plan one of endlessly many."""


class _WatchedDraws(Draws):
    __slots__ = ()
    samples: _Watched

    def integer(self, name: str, low: Num, high: Num, per_frame: bool = False) -> Num:
        self.samples.forks.append(_Fork(keys.name_key(self.node.path, name), high - low + 1))
        return super().integer(name, low, high, per_frame)

    def happens(self, name: str, chance: Num) -> Num:
        self.samples.forks.append(_Fork(keys.name_key(self.node.path, name), 0, chance))
        return super().happens(name, chance)

    def _key(self, name: str, element: tuple[int, ...], per_frame: bool) -> Num:
        self.samples.draws += 1
        return super()._key(name, element, per_frame)


class PlanMemo:
    """For each kind of image, a tree of draws whose leaves are plans; or `None` if it has too many to keep."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._trees: dict[Any, Any] = {}
        # A user's own operator may depend on more than its draws.
        self._room = 0 if any(node.foreign for node in walk(planner.nodes)) else _MOST_PLANS

    def image_job(self, source: Source, samples: Samples, backend: Backend) -> Job:
        pixels = None if samples.args else backend.in_place(source)
        if pixels is not None:
            kind = source.size, source.channels, source.dtype, source.axis_names, source.orientation, source.max_value
            found = root = self._trees.get(kind, False)
            while type(found) is _Fork:
                found = found.branches.get(found.outcome(samples.key))
            if found:
                return Job(
                    source,
                    found.upright,
                    found.primitives,
                    found.result,
                    found.shape,
                    found.planar,
                    0,
                    found.stages,
                    pixels,
                )
            if root is not None and self._room > 0 and (root or len(self._trees) < _MOST_KINDS):
                return self._learn(kind, source, samples.key, backend)
        return self._planner.image_job(source, "image", samples, backend)

    def _learn(self, kind: Any, source: Source, key: int, backend: Backend) -> Job:
        watched = _Watched(key, {})
        job, outcomes = self._planner.image_job(source, "image", watched, backend, _WatchedDraws), 1
        for fork in watched.forks:
            outcomes *= fork.options or 2
        if watched.draws > len(watched.forks) or outcomes > _MOST_OUTCOMES:
            self._trees[kind] = None
            return job
        branches, taken = self._trees, kind
        for fork in watched.forks:
            branches, taken = (branches.setdefault(taken, fork) or fork).branches, fork.outcome(key)
        branches[taken] = replace(job, source=None, input=None)  # type: ignore[arg-type]  # It must not keep the image alive.
        self._room -= 1
        return job
