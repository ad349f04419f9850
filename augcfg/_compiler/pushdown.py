"""The push-down passes: compute, and decode, only the frames, region and resolution that the output needs."""

import math
from dataclasses import replace
from functools import reduce
from operator import is_not
from typing import cast

import numpy as np

from augcfg._ir import numbers
from augcfg._ir.geometry import RADIUS, Border, Box, Move, Policy, Resize, TakeFrames
from augcfg._ir.instructions import DivideByWeight, WeighValid
from augcfg._ir.matrices import diagonal
from augcfg._ir.numbers import Nums, ceil, clip, concrete, floor, largest, map_arrays, maximum, minimum
from augcfg._ir.primitives import Convolve, Extreme, Lowered, Median, Unsharp, Zooms
from augcfg._ir.regions import reach, through_policy
from augcfg._ir.stages import AnyStage, Stage, Warps
from augcfg._sources.base import Read, Source


def push_frames(primitives: list[Lowered]) -> tuple[list[Lowered], range | tuple[int, ...] | None]:
    """Moves every choice of frames to the source; the steps before it keep only those frames' values."""
    kept: list[Lowered] = []
    frames: range | tuple[int, ...] | None = None
    for item in primitives:
        if isinstance(item.primitive, TakeFrames):
            index = item.primitive.index
            kept = map_arrays(kept, lambda values, index=index: values[np.array(index, np.intp)])  # type: ignore[misc]
            frames = index if frames is None else tuple([frames[i] for i in index])
        else:
            kept.append(item)
    return kept, frames


def most_reduction(readers: list[Stage], source: Source) -> int:
    """The largest factor by which the decoder may shrink the source for these stages, as part of their own shrinks."""
    shrinks = [stage.core for stage in readers if isinstance(stage.core, Resize) and stage.core.antialias]
    if len(shrinks) < len(readers) or any(np.ndarray in map(type, stage.view.start) for stage in readers):
        return 1
    least = min(scale for resize in shrinks for scale in resize.scale)
    return max(factor for factor in source.reductions if factor == 1 or factor <= least)


def push_reduction(readers: list[Stage], source: Source, reduction: int) -> None:
    """Moves that much of the readers' antialiased shrinks into the decoder."""
    for stage in readers if reduction > 1 else ():
        _read_reduced(stage, cast(Resize, stage.core), source, reduction)


def shrink_after_weighing(stages: list[AnyStage]) -> Stage | None:
    """If the first stage only tells missing pixels from valid ones: a copy of the second that reads the source."""
    first, second = stages[0], stages[1] if len(stages) > 1 else None
    if not (isinstance(first, Stage) and isinstance(second, Stage)) or first.core or first.valid or first.measures:
        return None
    weighs = all(isinstance(instruction, WeighValid | DivideByWeight) for instruction, _ in first.program)
    return replace(second, view=first.place.then(second.view)) if weighs and not second.measures else None


def push_reduction_past_weighing(stages: list[AnyStage], source: Source, reduction: int) -> None:
    first, second, shrink = cast(list[Stage], [*stages[:2], shrink_after_weighing(stages)])
    push_reduction([shrink], source, reduction)
    first.view, first.place = Move.whole(source.reduced_size(reduction)), shrink.view
    second.view, second.core = Move.whole(shrink.view.size), shrink.core


def _read_reduced(first: Stage, resize: Resize, source: Source, reduction: int) -> None:
    """Points the stage at the decoder's reduced grid. The resize takes up the grid's offset, so nothing shifts."""
    view = first.view
    covered, centres, limits = view.covered(), source.first_centre(reduction), source.reduced_size(reduction)
    pitch, size, start, offset = source.reduced_step(reduction), [], [], []
    for axis, step, own in zip(view.axes, view.step, resize.offset, strict=True):
        # The window's edges on the reduced grid. It keeps the pixels whose centres lie between them.
        left, right = ((edge[axis] - centres[axis]) / pitch[axis] + 0.5 for edge in (covered.low, covered.high))
        low = clip(ceil(left - 0.5), 0, limits[axis] - 1)
        high = clip(ceil(right - 0.5), low + 1, limits[axis])
        size.append(high - low)
        start.append(low if step > 0 else high - 1)
        offset.append((left - low if step > 0 else high - right) + own / pitch[axis])
    first.view = Move(tuple(size), tuple(start), view.step, view.axes)
    scale = tuple([scale / pitch[axis] for scale, axis in zip(resize.scale, view.axes, strict=True)])
    first.core = replace(resize, scale=scale, offset=tuple(offset))


def push_region(stages: list[AnyStage], into_source: bool) -> list[Stage]:
    """Narrows each stage to what the next one reads, and returns the stages that read the source.

    If the source is read in place (not `into_source`), a stage is narrowed only where that saves work.
    """
    readers: list[Stage] = []
    for stage in reversed(stages):
        if isinstance(stage, Stage) and stage.measures:
            readers.append(stage)
            continue
        if readers and isinstance(stage, Stage) and (into_source or _is_larger(stage, readers[0])):
            needed = narrow(readers).box
            stage.place = stage.place.then(Move.window(needed.low, needed.size))
        readers = [stage] if isinstance(stage, Stage) else []
    return readers


def _is_larger(stage: Stage, reader: Stage) -> bool:
    """Whether a stage makes more pixels than its reader. If not, narrowing it seldom saves what it costs."""
    return bool(largest(math.prod(stage.place.size, start=1.0) > math.prod(reader.place.size, start=1.0)))


def narrow(readers: list[Stage]) -> Read:
    """Crops the views of the stages that read one buffer to what they need, and returns the region to read."""
    covered, by_frame = [], None
    for stage in readers:
        each = _core_reads(stage)
        part = _over_frames(each)
        if len(readers) == 1 and any(map(is_not, each.low + each.high, part.low + part.high)):
            by_frame = stage.view.then(Move.window(each.low, each.size)).covered()
        stage.view, stage.skipped = stage.view.then(Move.window(part.low, part.size)), part.low
        covered.append(stage.view.covered())
    box = _over_frames(reduce(_union, covered))
    for stage in readers:
        view = stage.view
        start = tuple([first - box.low[axis] for first, axis in zip(view.start, view.axes, strict=True)])
        stage.view = Move(view.size, start, view.step, view.axes)
    return Read(concrete(box), by_frame=by_frame)


def _union(a: Box, b: Box) -> Box:
    return Box(tuple(map(minimum, a.low, b.low)), tuple(map(maximum, a.high, b.high)))


def _over_frames(box: Box) -> Box:
    if np.ndarray not in map(type, box.low + box.high):
        return box
    return Box(tuple(map(numbers.least_over_frames, box.low)), tuple(map(numbers.most_over_frames, box.high)))


def _core_reads(stage: Stage) -> Box:
    """The part of the core's input that the stage's output depends on. Empty only if that input is."""
    core, box = stage.core, stage.place.covered()
    low, high = box.low, box.high
    if core is None and {*map(type, low + high)} == {int}:  # A copy, as of each part of a collage.
        valid = stage.valid
        if valid is None or {*map(type, valid.low + valid.high)} == {int}:
            read = box if valid is None else concrete(valid).overlap(box)
            if all(read.size):
                return read
    policy: Policy = "edge"
    if stage.valid is not None:
        low, high = (tuple(map(clip, edge, stage.valid.low, stage.valid.high)) for edge in (low, high))
    if isinstance(core, Border):
        policy = core.policy
    elif isinstance(core, (Convolve, Median, Extreme, Unsharp)):
        low = tuple([edge - radius for edge, radius in zip(low, core.radius, strict=True)])
        high = tuple([edge + radius for edge, radius in zip(high, core.radius, strict=True)])
        policy = "edge" if isinstance(core, (Median, Extreme)) else "reflect_101"
    elif isinstance(core, Resize):
        low, high = _taps(reach(core.matrix, low, high), core.support)
    elif isinstance(core, Warps):
        for link in core.links[:-1]:
            centres = reach(link.matrix, low, high, link.distortion)
            low = tuple([clip(edge - 0.5, 0, limit - 1) for edge, limit in zip(centres.low, link.size, strict=True)])
            high = tuple([clip(edge + 0.5, 1, limit) for edge, limit in zip(centres.high, link.size, strict=True)])
        final = core.links[-1]
        low, high = _taps(reach(final.matrix, low, high, final.distortion), (RADIUS[core.interpolation],) * len(low))
        policy = final.border.policy
    elif isinstance(core, Zooms):
        scale, (x, y) = 1 / (1 + core.step * core.copies), core.centre
        first, end = _taps(reach(diagonal((scale, scale), (x - x * scale, y - y * scale)), low[-2:], high[-2:]), (1, 1))
        low, high = (*low[:-2], *map(minimum, low[-2:], first)), (*high[:-2], *map(maximum, high[-2:], end))
    ranges = [through_policy(*axis, policy) for axis in zip(low, high, stage.view.size, strict=True)]
    return Box(*zip(*ranges, strict=True))


def _taps(centres: Box, supports: Nums) -> tuple[Nums, Nums]:
    """The pixels that a filter reads around these centres, with one to spare for rounding errors."""
    low = tuple([floor(edge - support - 0.5) for edge, support in zip(centres.low, supports, strict=True)])
    return low, tuple([floor(edge + support + 1.5) for edge, support in zip(centres.high, supports, strict=True)])
