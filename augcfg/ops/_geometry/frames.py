"""Choosing and ordering the frames of a clip."""

from typing import Annotated, Literal

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import TakeFrames
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._geometry.borders import MAX_WINDOW, WindowOperator, WindowPolicy


class SampleFrames(WindowOperator):
    """Takes the frames `start`, `start + stride` and so on. Only those are decoded and computed."""

    examples = (
        {"count": 2},
        {"count": 5, "stride": {"uniform": [1, 3]}, "out_of_bounds_policy": "wrap"},
        {"count": 4, "start": -1, "stride": 2, "out_of_bounds_policy": "pad", "fill_values": 1},
    )
    needs_frames = True

    op: Literal["sample_frames"] = "sample_frames"
    count: Annotated[Value, Numeric(integer=True, ge=1, le=MAX_WINDOW, per_frame=False)]
    """How many frames come out."""
    stride: Annotated[Value, Numeric(integer=True, ge=1, per_frame=False)] = 1
    """The step between the frames that are taken."""
    start: Annotated[Value, Numeric(integer=True, per_frame=False)] | None = None
    """The first frame. Left out, every start at which all the frames exist is equally likely; if none is, it is 0."""
    out_of_bounds_policy: WindowPolicy = "error"
    """What to do when the clip is too short: `edge` repeats the last frame, `wrap` loops, `pad` adds frames of
    `fill_values`, and `trim_to_shape` gives fewer."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        if canvas.frames is None:
            raise InputError(f"this step needs frames, and the {canvas.kind} has none; pass a clip as video=")
        draw.alone()
        count, stride, start = draw.value("count"), draw.value("stride"), draw.value("start")
        if start is None:
            start = draw.integer("start", 0, max(canvas.frames - 1 - (count - 1) * stride, 0))
        yield from self.frames(draw, canvas, start, count, stride)


class ReverseFrames(Operator):
    """Plays a clip backwards. A still is left as it is."""

    examples = ({}, {"p": 0.5})

    op: Literal["reverse_frames"] = "reverse_frames"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        if canvas.frames is not None:
            yield TakeFrames(range(canvas.frames)[::-1])
