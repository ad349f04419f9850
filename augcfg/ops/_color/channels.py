"""Steps that move or drop whole channels. They treat all channels alike, so a fourth is not taken for alpha."""

from typing import Annotated, Literal

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.instructions import Select
from augcfg._ir.numbers import Nums, require, where
from augcfg._ir.primitives import Pointwise
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric, Vector, pixel_values
from augcfg._random.draws import Draws
from augcfg._random.values import Per, Value


class ChannelShuffle(Operator):
    """Puts the channels in a random order, each equally likely, or in a given one. Albumentations' `ChannelShuffle`."""

    examples = ({}, {"per": "frame"}, {"order": [2, 0, 1]})

    op: Literal["channel_shuffle"] = "channel_shuffle"
    order: Annotated[Value, Numeric(rank=1, integer=True, ge=0)] | None = None
    """The input channel that each output channel takes, counted from 0."""
    per: Per = "sample"
    """Whether a random order holds over a clip, or is drawn for each frame."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        channels = canvas.channels
        order = _permutation(draw, channels, self.per) if self.order is None else draw.per_channel("order")
        for index in order:
            require(index < channels, "order names channel {}, but they run from 0 to {}", index, channels - 1)
        yield Pointwise((Select(order, (0.0,) * channels),))


class ChannelDropout(Operator):
    """Fills randomly chosen channels with a constant. Albumentations' `ChannelDropout`."""

    examples = ({}, {"count": {"uniform": [1, 2]}, "fill_values": 1, "per": "frame"})

    op: Literal["channel_dropout"] = "channel_dropout"
    count: Annotated[Value, Numeric(integer=True, ge=0)] = 1
    """How many channels to drop. At least one must be left."""
    fill_values: Vector = 0.0
    """In the image's own units: one value, or one a channel."""
    per: Per = "sample"
    """Whether the choice of channels holds over a clip, or is drawn for each frame."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        channels, count = canvas.channels, draw.value("count")
        if channels == 1:
            raise InputError(f"the {canvas.kind} has one channel, but dropping channels needs at least two")
        require(count < channels, "count is {}, but must leave at least one of the {} channels", count, channels)
        index = tuple([where(rank < count, -1, c) for c, rank in enumerate(_permutation(draw, channels, self.per))])
        yield Pointwise((Select(index, pixel_values(draw, "fill_values")),))


def _permutation(draw: Draws, count: int, per: Per) -> Nums:
    lots = [draw.unit(f"channel {c}", per == "frame") for c in range(count)]
    if isinstance(lots[0], np.ndarray):
        return tuple(np.argsort(np.array(lots), 0, kind="stable"))
    return tuple(sorted(range(count), key=lots.__getitem__))
