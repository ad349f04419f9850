"""A window on any axes: frames and channels as well as space."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import MAX_COORDINATE
from augcfg._ir.instructions import Select
from augcfg._ir.numbers import (
    Num,
    concrete,
    least_over_frames,
    maximum,
    most_over_frames,
    require,
    round_away,
    settled,
    to_float32,
    where,
)
from augcfg._ir.primitives import Pointwise
from augcfg._model.base import Lowering
from augcfg._model.faults import Absent
from augcfg._model.load_checks import checked_at_load
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value, shape_of
from augcfg.ops._geometry.borders import WindowOperator, same_in_all_frames

_Indices = Annotated[Value, Numeric(rank=1, integer=True)]
_Fractions = Annotated[Value, Numeric(rank=1, ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
_STARTS, _ENDS = ("start", "rel_start"), ("end", "rel_end", "shape", "rel_shape")
_NEGATIVE = "on axis {} the window ends at {:g}, before it starts at {:g}; an extent cannot be negative"
_TOO_FAR = "on axis {} the window runs from {:g} to {:g}; coordinates must be within ±2^30"


class Slice(WindowOperator):
    """A window on any of the axes `F`, `D`, `H`, `W` and `C`, as DALI's `slice`.

    Each argument has one value for each of the axes named. Relative values are fractions of the extent, held as
    `float32`. The end is the unrounded start plus the unrounded shape; then both are rounded, halves away from zero.
    Where that leaves the frames of a clip a pixel apart in size, they all take the smaller.
    """

    examples = (
        {"axis_names": "WH", "start": [8, 4], "shape": [32, 24]},
        {"axis_names": "HW", "rel_start": -0.25, "rel_end": [0.8, 1.3], "out_of_bounds_policy": "reflect_101"},
        {
            "axis_names": "WC",
            "start": [{"uniform": [-9, 30], "per": "frame"}, 1],
            "shape": [30, 3],
            "out_of_bounds_policy": "pad",
            "fill_values": [1, 0, 1],
        },
        {"axis_names": "H", "rel_start": 0.3, "end": 99, "out_of_bounds_policy": "trim_to_shape"},
    )

    op: Literal["slice"] = "slice"
    axis_names: str | None = None
    """The axes to cut, as letters such as `WH`."""
    axes: tuple[int, ...] | int | None = None
    """The axes to cut, as indices into the array as it was passed. Negative ones count from the last."""
    start: _Indices | None = None
    """The first index; 0 by default."""
    rel_start: _Fractions | None = None
    """The start, in fractions of the extent."""
    end: _Indices | None = None
    """The index after the last; by default the extent."""
    rel_end: _Fractions | None = None
    """The end, in fractions of the extent."""
    shape: Annotated[Value, Numeric(rank=1, integer=True, ge=0, per_frame=False)] | None = None
    """The window's extent."""
    rel_shape: Annotated[Value, Numeric(rank=1, ge=0, le=MAX_COORDINATE, per_frame=False)] | None = None
    """The window's extent, in fractions of the input's."""

    @model_validator(mode="after")
    def _one_window(self) -> Self:
        self.require_one_of("axis_names", "axes")
        axes = self._axes()
        if not axes or len(set(axes)) < len(axes) or not set(self.axis_names or "") <= set("FDHWC"):
            rule = "axes takes indices" if self.axis_names is None else "axis_names takes the letters F, D, H, W and C"
            raise ValueError(f"{rule}: one or more, each once, not {self.axis_names or list(axes)!r:.80}")
        first, last = self._given(_STARTS), self._given(_ENDS)
        if first is None and last is None:
            raise Absent(f"give a window: {' or '.join(_STARTS)}, and one of {', '.join(_ENDS)}")
        for name in filter(None, (first, last)):
            if (shape := shape_of(getattr(self, name))) not in ((), (1,), (len(axes),)):
                raise ValueError(f"{name} has {shape[0]} values, but needs one, or one for each axis ({len(axes)})")
        if (first, last) in (("start", "end"), ("rel_start", "rel_end"), (None, "end"), (None, "rel_end")):
            with checked_at_load(self) as draw:
                self._edges(draw, axes, (1,) * len(axes))
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        spatial = "DHW"[-len(canvas.size) :]
        limits = dict(zip(spatial, canvas.size, strict=True)) | {"C": canvas.channels, "F": canvas.frames or 0}
        letters = self._letters(canvas)
        if "F" in letters:
            draw.alone()
        edges = self._edges(draw, letters, [limits[letter] for letter in letters])
        spans = {letter: self._span(*pair) for letter, pair in zip(letters, edges, strict=True)}
        if "C" in spans:
            yield from self._channels(draw, canvas, *spans["C"])
        start, size = zip(*[spans.get(letter, (0, limits[letter])) for letter in spatial], strict=True)
        yield self.window(draw, canvas, start, size)
        if "F" in spans:
            yield from self._frames(draw, canvas, *spans["F"])

    def _axes(self) -> Sequence[int | str]:
        if self.axes is None:
            return self.axis_names or ""
        return self.axes if isinstance(self.axes, tuple) else (self.axes,)

    def _given(self, names: Sequence[str]) -> str | None:
        """Which of these mutually exclusive arguments is set, if any."""
        given = [name for name in names if getattr(self, name) is not None]
        if len(given) > 1:
            self.require_one_of(*names)
        return given[0] if given else None

    def _letters(self, canvas: Canvas) -> list[str]:
        """The axes to cut as letters, checked against the input's."""
        known = canvas.axis_names if canvas.channels == 1 or "C" in canvas.axis_names else canvas.axis_names + "C"
        letters = []
        for axis in self._axes():
            if not (axis in known if isinstance(axis, str) else -len(known) <= axis < len(known)):
                raise InputError(f"the {canvas.kind} has the {len(known)} axes {known}, so no axis {axis}")
            letters.append(axis if isinstance(axis, str) else known[axis])
        if len(set(letters)) < len(letters):
            raise InputError(f"axes {list(self._axes())} name one of the {canvas.kind}'s axes {known} twice")
        return letters

    def _edges(self, draw: Draws, axes: Sequence[int | str], limits: Sequence[Num]) -> list[tuple[Num, Num]]:
        """Each axis's unrounded start and end."""
        first, last = self._given(_STARTS), self._given(_ENDS)
        starts = draw.vector(first, len(limits)) if first else (0,) * len(limits)
        ends, edges = draw.vector(last, len(limits)) if last else limits, []
        for axis, limit, given_start, given_end in zip(axes, limits, starts, ends, strict=True):
            start = _in_pixels(given_start, limit) if first == "rel_start" else given_start
            end = _in_pixels(given_end, limit) if last in ("rel_end", "rel_shape") else given_end
            if (first, last) == ("rel_start", "rel_shape"):  # DALI adds these two first, in `float64`.
                end = maximum((to_float32(given_start) + to_float32(given_end)) * limit, start)
            elif last in ("shape", "rel_shape"):
                end = start + end
            require(end >= start, _NEGATIVE, axis, end, start)
            require((start >= -MAX_COORDINATE) & (end <= MAX_COORDINATE), _TOO_FAR, axis, start, end)
            edges.append((start, end))
        return edges

    def _span(self, start: Num, end: Num) -> tuple[Num, Num]:
        """The rounded start and extent."""
        first = round_away(start)
        extent = round_away(end) - first
        return first, (same_in_all_frames if self.shape is self.rel_shape is None else least_over_frames)(extent)

    def _channels(self, draw: Draws, canvas: Canvas, start: Num, extent: Num) -> Lowering:
        places = self.places(start, settled(extent), canvas.channels, "channels")
        fill = self.border(draw, len(places)).fill or (0.0,) * len(places)
        index = tuple([where(padded, -1, channel) for channel, padded in places])
        if any(isinstance(channel, np.ndarray) for channel in index) or index != tuple(range(canvas.channels)):
            yield Pointwise((Select(index, fill),))

    def _frames(self, draw: Draws, canvas: Canvas, start: Num, extent: Num) -> Lowering:
        """Must be lowered last, as the per-frame values of the other axes are indexed by the input's frames."""
        least, start = least_over_frames(start), most_over_frames(start)
        require(least == start, "the start on axis F is one frame, so it cannot vary from {} to {}", least, start)
        yield from self.frames(draw, canvas, concrete(start), concrete(extent))


def _in_pixels(share: Num, extent: Num) -> Num:
    return to_float32(to_float32(share) * extent)
