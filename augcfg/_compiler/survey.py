"""Finds every kind of primitive that the steps can lower to, whatever is drawn, so that kernels can be loaded ahead."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias
from zlib import crc32

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Move, Resize, Warp
from augcfg._ir.mixing import Blend
from augcfg._ir.numbers import DType, Num, Nums
from augcfg._ir.primitives import ByChannel, Convolve, Extreme, Median, Pointwise, Primitive, Unsharp, Zooms
from augcfg._ir.voxel import Voxel
from augcfg._random.draws import DrawContext, Draws, Look, StepNode
from augcfg._random.values import Choice, LogUniform, Schedule, Uniform

_TRIALS = 64
"""The least number of times that a step is lowered. Each of up to this many alternatives gets its turn."""
_OTHER_EXTENTS = 5, 4099
"""Whether a window needs padding depends on the input's size, so a small and a large one are tried too."""

_Canvases: TypeAlias = dict[tuple[object, ...], Canvas]
"""One canvas for each form of data that a step may get."""


class Found(NamedTuple):
    primitive: Primitive
    size: Nums
    """Of its input, as is `dtype`."""
    dtype: DType


@dataclass
class Survey:
    start: Canvas
    primitives: list[Found] = field(default_factory=list)
    dtypes: set[DType] = field(default_factory=set)
    """Of the input, and of every step's result."""
    channels: int = 1
    """The most at any step."""
    starts_with_core: bool = False
    """Whether every sample is resized, warped or filtered before any pointwise program runs."""
    mixes: bool = False
    observes: bool = False
    """Whether a step looks at other targets. It is lowered without them, and with them may have other geometry."""
    refusals: int = 0
    """How many steps could never be lowered: they do not take this input, or need a call's `args` or targets."""
    has_user_operator: bool = False
    """Such a step is not lowered, as it could do anything."""


def survey(shared: Sequence[StepNode], views: Sequence[Sequence[StepNode]], start: Canvas) -> Survey:
    """Lowers each step by itself, many times over. Nothing is drawn from a plan's keys, and no user's code is run."""
    found = _unstarted(start)
    each = [_survey_steps([*shared, *view], found)[0] for view in views or [()]]
    found.starts_with_core = all(each) and not (shared and views)  # A view may start again from the shared result.
    return found


def canvases_after(nodes: Sequence[StepNode], start: Canvas) -> tuple[list[Canvas], int]:
    """A canvas for each form of data that the steps may leave, and how many of them could never be lowered."""
    found = _unstarted(start)
    return list(_survey_steps(nodes, found)[1].values()), found.refusals


def _unstarted(start: Canvas) -> Survey:
    ndim = len(start.size)  # A later call may bring a spacing, and then a step that needs one must be ready.
    return Survey(replace(start, voxel=start.voxel or Voxel.of((1.0,) * ndim, np.eye(4))))


def _survey_steps(nodes: Sequence[StepNode], found: Survey) -> tuple[bool, _Canvases]:
    """Returns whether they start with a core, and the canvases after them."""
    canvases, starts_with_core, first = _by_form([found.start]), False, len(found.primitives)
    _note_forms(found, canvases)
    for node in nodes:
        is_early = not any(isinstance(item.primitive, Pointwise) for item in found.primitives[first:])
        results, has_core = _survey_step(node, canvases, found)
        always_runs = bool(results) and node.constants.get("p") == 1 and node.epochs is None and not node.only
        starts_with_core |= is_early and always_runs and has_core
        canvases = results if always_runs else canvases | results
    return starts_with_core, canvases


def _survey_step(node: StepNode, canvases: _Canvases, found: Survey) -> tuple[_Canvases, bool]:
    """The canvases after the step, and whether all its trials started with a core, but for moves."""
    if node.is_user_operator:
        found.has_user_operator = True
        return {}, False
    found.mixes |= node.model.mixes
    if node.model.partners:  # It keeps the data's form, and its partners start as the sample did.
        _survey_steps([child for children in node.children.values() for child in children], found)
        if not node.model.only_adapts:
            return canvases, False
    results, children, has_core = [], dict[str, StepNode](), True
    for start in canvases.values():
        for trial in _trials(node, start):
            try:
                primitives, nested = _lower(trial)
            except InputError:  # A real call would fail too, unless that happens in every trial.
                continue
            children |= {child.path: child for child in nested}
            first = next((item.primitive for item in primitives if not isinstance(item.primitive, Move)), None)
            has_core &= isinstance(first, Resize | Warp | Convolve | Median | Extreme | Zooms | Unsharp)
            found.primitives += primitives
            found.observes |= trial.context.observes
            results.append(trial.canvas)
    found.refusals += not results
    after = _by_form(results)
    for _ in children:  # They may run in any order, so each is tried on what the others make.
        before = len(after)
        for child in children.values():
            after = _survey_step(child, after, found)[0] | after
        if len(after) == before:
            break
    _note_forms(found, after)
    return after, has_core


def _lower(trial: "_Trial") -> tuple[list[Found], list[StepNode]]:
    """The step's own primitives, and the nested steps that it runs."""
    primitives, nested, canvas = [], [], trial.canvas
    for item in trial.node.model.lower(trial, canvas):
        if isinstance(item, Draws):
            nested.append(item.node)
        else:
            primitives.append(Found(item, canvas.size, canvas.dtype))
            for chain in (item.chains if isinstance(item, Blend | ByChannel) else None) or ():
                primitives += [Found(link, canvas.size, canvas.dtype) for link in chain]
            canvas.advance(item)
    return primitives, nested


def _trials(node: StepNode, start: Canvas) -> Iterator["_Trial"]:
    options = [len(part.options) for part in node.parts() if isinstance(part, Choice)]
    count = max([_TRIALS, *options, *map(len, node.children.values())])
    sizes = [start.size] * count + [(extent,) * len(start.size) for extent in _OTHER_EXTENTS] * (_TRIALS // 8)
    for epoch in {0}.union(*(part.at for part in node.parts() if isinstance(part, Schedule))):
        for number, size in enumerate(sizes):
            (canvas := start.copy()).size = size
            yield _Trial(node, _TrialContext(number, {}, epoch, count=count), canvas)


def _by_form(canvases: Sequence[Canvas]) -> _Canvases:
    return {(each.dtype, each.channels, each.max_value is None, each.unbounded): each for each in reversed(canvases)}


def _note_forms(found: Survey, canvases: _Canvases) -> None:
    found.dtypes |= {canvas.dtype for canvas in canvases.values()}
    found.channels = max([found.channels, *(canvas.channels for canvas in canvases.values())])


@dataclass(slots=True)
class _TrialContext(DrawContext):
    """Its key is the trial's number."""

    count: int = _TRIALS
    observes: bool = False


class _Trial(Draws):
    """Draws that go through every alternative as the trials go on, however unlikely it is."""

    __slots__ = ()
    context: Any

    def unit(self, name: str, per_frame: bool = False) -> Num:
        place = (self.context.key + crc32(f"{self.node.path} {name}".encode())) % self.context.count
        return min(place / (self.context.count - 1), math.nextafter(1, 0))

    def happens(self, name: str, chance: Num) -> Num:
        """True throughout the first `count` trials, so that it is true along with each alternative of other draws."""
        return chance > 0 if self.context.key < self.context.count else chance >= 1

    def pick(self, name: str, weights: Sequence[float]) -> Num:
        possible = [i for i, weight in enumerate(weights) if weight]
        return possible[self.context.key % len(possible)]  # type: ignore[no-any-return]

    def observe(self, name: str, length: int, look: Look) -> Nums:
        self.context.observes = True
        return ()

    def _resolve(self, value: Any, name: str, element: tuple[int, ...], length: int | None) -> Any:
        if isinstance(value, Choice):
            value = replace(value, options=(value.options[self.context.key % len(value.options)],), weights=None)
        elif isinstance(value, Uniform | LogUniform) and self.context.key < 2:
            end = value.high if self.context.key else value.low
            value = replace(value, low=end, high=end)
        return super()._resolve(value, name, element, length)
