"""`out_of_bounds_policy`, and the base classes that apply it for slices, crops, padding and warps."""

from operator import itemgetter
from typing import Annotated, Literal, get_args

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.distortions import Distortion
from augcfg._ir.geometry import NEAREST_BIAS, Border, Move, Policy, TakeFrames, Warp
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import (
    Condition,
    Num,
    Nums,
    always,
    clip,
    concrete,
    least_over_frames,
    map_arrays,
    most_over_frames,
    require,
    settled,
)
from augcfg._ir.regions import fold, reach
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import DrawnInterpolation, FillValues, Numeric, fill_values
from augcfg._random.draws import Draws
from augcfg._random.values import Value

FillPolicy = Literal["pad", "constant", "edge", "clamp", "reflect", "reflect_1001", "reflect_101", "wrap"]
WarpPolicy = Literal["error", FillPolicy]
WindowPolicy = Literal[WarpPolicy, "trim_to_shape"]
_POLICIES: dict[str, Policy] = {name: name for name in get_args(Policy)}
_POLICIES |= {"constant": "pad", "clamp": "edge", "reflect_1001": "reflect"}
_POLICIES |= {"error": "edge", "trim_to_shape": "edge"}  # Under these, only a filter's taps can be outside.
MAX_WINDOW = 2**16
"""The most frames, or channels, in a window."""
_REMEDY = "; set out_of_bounds_policy to pad, edge, reflect or wrap to allow that"
_WINDOW_OUTSIDE = "the window at {} of size {} leaves the input of size {}" + _REMEDY
_WARP_OUTSIDE = "the warp reads from {:g} to {:g} on an axis of extent {}" + _REMEDY


class ReadsOutside(Operator):
    """An operator that may read outside its input."""

    out_of_bounds_policy: WindowPolicy
    fill_values: FillValues = 0.0
    """What `pad` fills with, in the image's own units: one value, or one a channel."""
    mask_fill: Annotated[Value, Numeric(integer=True)] | None = None
    """What `pad` fills masks with, in place of each mask's own `fill`."""

    def border(self, draw: Draws, channels: int | None = None) -> Border:
        """What lies outside the input; `channels` is the output's count, if that differs."""
        policy = _POLICIES[self.out_of_bounds_policy]
        if policy != "pad":
            return Border(policy)
        return Border(policy, fill_values(draw, channels), draw.value("mask_fill"))


class WindowOperator(ReadsOutside):
    """A crop, a slice or padding: it copies whole pixels."""

    out_of_bounds_policy: WindowPolicy = "error"
    """What to do where the window leaves the input."""

    def window(self, draw: Draws, canvas: Canvas, start: Nums, size: Nums) -> Move:
        """The window at `start`, under this step's policy."""
        inside: Condition = True
        for first, extent, limit in zip(start, size, canvas.size, strict=True):
            inside = inside & (first >= 0) & (first + extent <= limit)
        if self.out_of_bounds_policy == "error":
            require(inside, _WINDOW_OUTSIDE, start, size, canvas.size)
        elif self.out_of_bounds_policy == "trim_to_shape":
            start, size = zip(*map(_trim, start, size, canvas.size), strict=True)
        else:
            border = self.border(draw)
            return Move.window(start, size, None if always(inside) else border)
        return Move.window(start, size)

    def places(self, start: Num, extent: int, limit: int, unit: str, stride: int = 1) -> list[tuple[Num, Condition]]:
        """`(input index, is padding)` for each frame or channel of a window. `unit` names them in messages."""
        policy = self.out_of_bounds_policy
        if policy == "trim_to_shape":
            # The division rounds up, to count the outputs that come before each edge.
            first, end = (clip(-((start - edge) // stride), 0, extent) for edge in (0, limit))
            start, extent = start + first * stride, settled(same_in_all_frames(end - first))
        elif policy == "error":
            end = start + (extent - 1) * stride + 1
            inside = (start >= 0) & (end <= limit)
            require(inside, "{} {} up to {} leave the input's {}" + _REMEDY, unit, start, end, limit)
        if extent > MAX_WINDOW:
            raise InputError(f"the window holds {extent} {unit}, but the limit is {MAX_WINDOW}")
        if extent and not limit:
            raise InputError(f"the input has no {unit} left to make {extent} from")
        folded, wanted = _POLICIES[policy], [start + offset * stride for offset in range(extent)]
        return [(fold(i, limit, folded), folded == "pad" and (i < 0) | (i >= limit)) for i in wanted]

    def frames(self, draw: Draws, canvas: Canvas, start: int, count: int, stride: int = 1) -> Lowering:
        """A window on the frames, under this step's policy."""
        return self.frames_at(draw, canvas, self.places(start, count, canvas.frames or 0, "frames", stride), stride)

    def frames_at(self, draw: Draws, canvas: Canvas, places: list[tuple[Num, Condition]], stride: int = 1) -> Lowering:
        """The frames at these `places`, which may be `stride` apart."""
        border = self.border(draw)
        index: list[int] = [concrete(frame) for frame, _ in places]
        run = range(index[0], index[0] + len(index) * stride, stride) if index else range(0)
        yield TakeFrames(run if index == list(run) else tuple(index))
        if any(padded := [outside for _, outside in places]):
            # A padded frame is a window that lies wholly outside a real one, so masks and boxes follow it.
            corner = *[0] * (len(canvas.size) - 1), np.array(padded) * canvas.size[-1]
            yield Move.window(corner, canvas.size, map_arrays(border, itemgetter(index)))


def _trim(start: Num, extent: Num, limit: Num) -> tuple[Num, Num]:
    """The start and extent of the part of an interval that lies in `[0, limit)`."""
    first = clip(start, 0, limit)
    return first, same_in_all_frames(clip(start + extent, 0, limit) - first)


def same_in_all_frames(extent: Num) -> Num:
    least, most = least_over_frames(extent), most_over_frames(extent)
    require(least == most, "the frames of a clip must come out equal in size, not from {} to {}", least, most)
    return most


class WarpOperator(ReadsOutside):
    """An operator that interpolates its input through a matrix, and optionally a distortion."""

    out_of_bounds_policy: WarpPolicy = "pad"
    """What to read outside the input."""
    interpolation: DrawnInterpolation = "linear"
    """The sampling filter. Masks have their own, by default the nearest pixel."""

    def warp(
        self, draw: Draws, canvas: Canvas, matrix: Matrix, size: Nums, distortion: Distortion | None = None
    ) -> Warp:
        """The warp with this output-to-input matrix and distortion, under this step's policy."""
        if self.out_of_bounds_policy == "error":
            read = reach(matrix, (0,) * len(size), size, distortion)
            for low, high, limit in zip(read.low, read.high, canvas.size, strict=True):
                inside = (low >= -NEAREST_BIAS) & (high <= limit + NEAREST_BIAS)
                require(inside, _WARP_OUTSIDE, low, high, limit)
        return Warp(size, matrix, draw.value("interpolation"), self.border(draw), distortion)
