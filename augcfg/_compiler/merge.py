"""The merge pass: folds primitives into as few stages as the fusion rules allow."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import and_, eq, le, mul, sub
from typing import Any, ClassVar, cast

import numpy as np

from augcfg._ir import matrices
from augcfg._ir.coordinates import inverse
from augcfg._ir.distortions import Shuffle, Undone
from augcfg._ir.dtypes import FLOAT64, limits
from augcfg._ir.geometry import NEAREST_BIAS, Border, Move, Resize, Warp
from augcfg._ir.instructions import Clamp, channels_after
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import (
    Condition,
    DType,
    Num,
    Nums,
    absolute,
    always,
    ceil,
    clip,
    ever,
    floor,
    least_over_frames,
    most_over_frames,
    total,
)
from augcfg._ir.primitives import (
    ByChannel,
    Convolve,
    Extreme,
    Host,
    Lowered,
    Measure,
    Median,
    Pointwise,
    Unsharp,
    Zooms,
)
from augcfg._ir.regions import reach
from augcfg._ir.stages import AnyStage, ChannelStages, Core, HostStage, Link, Stage, Warps

_SAME_SCALE = 1e-6
_WORTH_CROPPING = 0.75
"""The largest share of a padded canvas for which the rest is left out of a resize."""


class Continuation(Warp):
    """A later part of one resampling. It joins the warps before it, even if they shrink and it enlarges."""

    __slots__ = ()


class Merger:
    """Builds stages from primitives, in order. Only the last stage is still open."""

    def __init__(self, stored: Nums, upright: Move | None, channels: int, dtype: DType) -> None:
        whole = Move.whole(stored)
        self.stage = Stage(whole, upright or whole, channels, dtype)
        self.closed: list[AnyStage] = []

    def merge(self, primitives: list[Lowered], fuse: bool) -> list[AnyStage]:
        for item in primitives:
            primitive, steps = item.primitive, self.stage.steps
            if not fuse and steps:
                # One step, such as RandAugment, can hold several operations, and the reference rounds after each.
                only_moves = self.stage.is_view or isinstance(primitive, Move)
                if steps[-1] != item.step or not only_moves:
                    self._close()
            self._ADD[type(primitive)](self, primitive)
            steps = self.closed[-1].steps if isinstance(primitive, Host | ByChannel) else self.stage.steps
            if item.step not in steps:
                steps.append(item.step)
        return [*self.closed, self.stage]

    def _close(self) -> Stage:
        done = self.stage
        self.closed.append(done)
        whole = Move.whole(done.place.size)
        self.stage = Stage(whole, whole, done.channels, done.dtype)
        return self.stage

    def _start(self, core: Core, size: Nums) -> Stage:
        """Opens a stage for the core. If the open one has only moves so far, they become its view."""
        stage = self.stage if self.stage.is_view else self._close()
        stage.view, stage.core, stage.place = stage.place, core, Move.whole(size)
        return stage

    def _move(self, move: Move) -> None:
        stage, border = self.stage, move.border
        if border is not None and border.policy != "pad":
            stage = self._start(border, stage.place.size)
        elif border is not None:
            if stage.program or stage.valid is not None:
                stage = self._close()
            stage.valid, stage.margin = stage.place.covered(), border.fill
        stage.place = stage.place.then(move)

    def _resize(self, resize: Resize) -> None:
        if resize.interpolation == "nearest":
            self._warp(Warp(resize.size, resize.matrix, "nearest", Border("edge")))
        elif (parts := _around_picture(self.stage, resize)) is not None:
            before, resize, after = parts
            self._move(before)
            self._start_resize(resize)
            self._move(after)
        else:
            self._start_resize(resize)

    def _start_resize(self, resize: Resize) -> None:
        if self._is_faster_as_warp(resize):
            link = Link(resize.matrix, self.stage.place.size, Border("edge"))
            self._start(Warps([link], "linear"), resize.size)
        else:
            dtype = self.stage.dtype
            for part in resize.passes(self.stage.place.size):
                self._start(part, part.size).dtype = FLOAT64  # Nothing is rounded between two passes.
            self.stage.dtype = dtype

    def _is_faster_as_warp(self, resize: Resize) -> bool:
        """Whether a warp does this resize faster, as it has two taps an axis and works on bytes."""
        plain = not resize.antialias and resize.interpolation == "linear" and len(resize.size) == 2
        return plain and self.stage.dtype.itemsize == 1 and (self.stage.channels <= 4 or always(resize.scale[-1] >= 2))

    def _warp(self, warp: Warp) -> None:
        if isinstance(warp.bend, Undone):
            return self._host(warp)
        if len(warp.size) == 3 and (move := _as_move(warp, self.stage.place.size)):
            return self._move(move)
        stage = self.stage
        link = Link(warp.matrix, stage.place.size, warp.border, warp.bend)
        earlier = None if stage.is_view or type(warp.bend) is Shuffle else _as_links(stage, warp)
        if earlier is not None and (
            type(warp) is Continuation or not (ever(_shrinks(earlier)) and ever(_enlarges(warp)))
        ):
            inside = always(stays_inside(warp, link.size))
            if inside and warp.bend is None:
                earlier[0].matrix = matrices.compose(earlier[0].matrix, warp.matrix)
                return self._replace_core(earlier, warp)
            if inside and warp.border.policy != "pad":  # A link has to pad, and this one's border is never read.
                link.border = Border("pad", (0.0,) * stage.channels)
            if link.border.policy == "pad":
                return self._replace_core([link, *earlier], warp)
        self._start(Warps([link], warp.interpolation), warp.size)
        return None

    def _replace_core(self, links: list[Link], warp: Warp) -> None:
        stage = self.stage
        if stage.valid is not None:
            stage.view = stage.view.then(Move.window(stage.valid.low, stage.valid.size))
        stage.core, stage.place = Warps(links, warp.interpolation), Move.whole(warp.size)
        stage.valid, stage.margin = None, ()

    def _convolve(self, convolve: Convolve) -> None:
        stage = self._start(convolve, self.stage.place.size)
        if convolve.dtype is not None:
            stage.dtype = convolve.dtype

    def _filter(self, core: Median | Extreme | Zooms | Unsharp) -> None:
        self._start(core, self.stage.place.size)

    def _pointwise(self, pointwise: Pointwise) -> None:
        stage = self.stage
        if isinstance(stage.core, Warps) and _only_picks(stage.core):
            stage = self._close()
        if not stage.program and _overshoots(stage):
            stage.program.append((Clamp(*limits(stage.dtype)), stage.place))
        for instruction in pointwise.program:
            stage.program.append((instruction, stage.place))
            stage.channels = channels_after(instruction, stage.channels)
        if pointwise.dtype is not None:
            stage.dtype = pointwise.dtype

    def _measure(self, measure: Measure) -> None:
        stage = self.stage if self.stage.is_view else self._close()
        program = [(instruction, stage.place) for instruction in measure.program]
        channels = reduce(lambda count, item: channels_after(item, count), measure.program, stage.channels)
        taken = Stage(stage.view, stage.place, channels, stage.dtype, program=program, measures=True)
        taken.statistics = measure.statistics
        taken.histogram = histogram = measure.histogram
        if histogram is not None and histogram.tile is not None:
            taken.view, taken.core = stage.place, Border("reflect_101")
            taken.place = Move.whole(histogram.padded(stage.place.size))
        self.closed.append(taken)

    def _by_channel(self, primitive: ByChannel) -> None:
        last = len(self.stage.place.axes) - 1  # A turned source is quicker to copy than to filter down its columns.
        self.stage.can_be_skipped = self.stage.is_view and self.stage.place.axes[last] == last
        stage = self._close()
        size, chains = stage.place.size, []
        for chain in primitive.chains:
            stages = Merger(size, None, 1, stage.dtype).merge([Lowered(link, "", size) for link in chain], True)
            assert len(stages) <= 2
            chains.append(cast(list[Stage], stages))
        self.closed.append(ChannelStages(chains, []))

    def _host(self, work: Host | Warp) -> None:
        self._close()
        self.closed.append(HostStage(work, []))

    _ADD: ClassVar[dict[type, Callable[[Any, Any], None]]] = {
        Move: _move,
        Resize: _resize,
        Warp: _warp,
        Continuation: _warp,
        Convolve: _convolve,
        Median: _filter,
        Extreme: _filter,
        Zooms: _filter,
        Unsharp: _filter,
        Pointwise: _pointwise,
        Measure: _measure,
        ByChannel: _by_channel,
        Host: _host,
    }


def _around_picture(stage: Stage, resize: Resize) -> tuple[Move, Resize, Move] | None:
    """A resize of a widely padded picture as a crop, a resize and padding, so that fill is not made only to be scaled.

    The crop keeps a rim of fill as wide as the filter, so the picture's edge blends with it just as before.
    """
    if stage.valid is None or stage.program:
        return None
    unplace = inverse(stage.place, stage.valid.high)
    assert isinstance(unplace, Move)
    picture = unplace.then(Move.window(stage.valid.low, stage.valid.size)).covered()
    axes = []
    for axis, (scale, offset, support) in enumerate(zip(resize.scale, resize.offset, resize.support, strict=True)):
        low, high = least_over_frames(picture.low[axis]), most_over_frames(picture.high[axis])
        limit, extent = stage.place.size[axis], resize.size[axis]
        # The outputs whose taps can touch the picture, and the inputs that those read.
        first = floor(clip((low - support - offset) / scale, 0, extent - 1))
        end = ceil(clip((high + support - offset) / scale, first + 1, extent))
        start = clip(floor(first * scale + offset - support), 0, limit - 1)
        stop = clip(ceil(end * scale + offset + support), start + 1, limit)
        axes.append((start, stop - start, end - first, first * scale + offset - start, -first))
    corner, read, made, offsets, place = zip(*axes, strict=True)
    if ever(math.prod(read, start=1.0) > math.prod(stage.place.size, start=_WORTH_CROPPING)):
        return None
    padding = Move.window(place, resize.size, Border("pad", stage.margin))
    return Move.window(corner, read), replace(resize, size=made, offset=offsets), padding


def _as_move(warp: Warp, size: Nums) -> Move | None:
    """The warp as a window, if it only shifts by whole voxels."""
    same: Condition = warp.bend is None
    for row, unit in zip(warp.matrix, matrices.identity(len(size)), strict=True):
        same = reduce(and_, map(eq, row[:-1], unit), same) & (floor(row[-1]) == row[-1])
    if not (same.all() if isinstance(same, np.ndarray) else same):
        return None
    move = Move.window(tuple([floor(row[-1]) for row in reversed(warp.matrix)]), warp.size, warp.border)
    inside = reduce(and_, [*[low >= 0 for low in move.start], *map(le, move.covered().high, size)])
    return replace(move, border=None) if (inside.all() if isinstance(inside, np.ndarray) else inside) else move


def _only_picks(warps: Warps) -> bool:
    """Whether its kernel runs no program: a majority's, or the one that copies a shuffle's cells in blocks."""
    return warps.interpolation == "majority" or type(warps.links[0].distortion) is Shuffle


def _overshoots(stage: Stage) -> bool:
    """Whether the core can leave an integer type's range. Even a linear resize can, as its weights are rounded."""
    core = stage.core
    can = isinstance(core, (Convolve, Resize, Zooms)) or (isinstance(core, Warps) and core.interpolation == "cubic")
    return can and stage.dtype.kind != "f"


def _as_links(stage: Stage, later: Warp) -> list[Link] | None:
    """The stage as a chain of warps that the later one can extend, or `None` if the two must not merge."""
    core = stage.core
    if stage.program or later.interpolation in ("cubic", "majority"):  # Their taps would pass the windows between.
        return None
    if isinstance(core, Warps) and core.interpolation == "nearest" and core.links[0].border.policy == "edge":
        return None  # Most likely a mask's resize, which is much quicker alone than as a link.
    if isinstance(core, Resize) and core.antialias and ever(sum([scale > 1 for scale in core.scale]) > 0):
        return None
    matrix = stage.place.matrix
    if later.interpolation == "nearest":
        # A point on a pixel boundary must pick the later step's side of it, even if a flip comes first.
        matrix = matrices.compose(matrix, matrices.translation((2 * NEAREST_BIAS,) * len(matrix)))
    if stage.valid is not None:
        if core is not None or ever(_is_empty(stage.valid.size)):
            return None
        shift = matrices.translation([-low for low in reversed(stage.valid.low)])
        return [Link(matrices.compose(shift, matrix), stage.valid.size, Border("pad", stage.margin))]
    if isinstance(core, Border):
        return [Link(matrix, stage.view.size, core)]
    if not isinstance(core, (Resize, Warps)) or core.interpolation != later.interpolation:
        return None
    if isinstance(core, Warps):
        first, *rest = core.links
    else:
        first, rest = Link(core.matrix, stage.view.size, Border("edge")), []
    return [Link(matrices.compose(first.matrix, matrix), first.size, first.border, first.distortion), *rest]


def _is_empty(size: Nums) -> Num:
    return sum([extent == 0 for extent in size]) > 0


def stays_inside(warp: Warp, size: Nums) -> Num:
    read = reach(warp.matrix, (0,) * len(size), warp.size, warp.bend)
    margin = 2 * NEAREST_BIAS if warp.interpolation == "nearest" else 0.5 - NEAREST_BIAS
    inside: Condition = True
    for gap in (*read.low, *map(sub, size, read.high)):
        inside = inside & (gap >= margin)
    return inside


def _stretch_bounds(matrix: Matrix) -> list[tuple[Num, Num]]:
    """Gershgorin's intervals, which hold the squares of the matrix's singular values."""
    columns = list(zip(*matrix, strict=True))[:-1]
    bounds = []
    for column in columns:
        spread = total([absolute(total(map(mul, column, other))) for other in columns if other is not column])
        length = total(map(mul, column, column))
        bounds.append((length - spread, length + spread))
    return bounds


def _shrinks(links: list[Link]) -> Num:
    """Whether the chain shrinks in any direction. A distortion counts as both shrinking and enlarging."""
    for link in links:
        if link.distortion is not None:
            return True
    return sum([most > 1 + _SAME_SCALE for link in links for _, most in _stretch_bounds(link.matrix)]) > 0


def _enlarges(warp: Warp) -> Num:
    return warp.bend is not None or sum([least < 1 - _SAME_SCALE for least, _ in _stretch_bounds(warp.matrix)]) > 0
