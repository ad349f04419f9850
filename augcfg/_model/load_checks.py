"""Runs an operator's planning checks on its constant arguments at load, so that such mistakes are `ConfigError`s."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np

from augcfg._errors import InputError
from augcfg._random.call_args import unpack
from augcfg._random.draws import Draws, StepNode
from augcfg._random.values import Form, Frames


class _NotConstant(Exception):
    """The answer depends on a draw, on the call or on the clip."""


class _ConstantDraws(Draws):
    """Draws that give only constants and `frames` lists. Any other argument raises `_NotConstant`."""

    __slots__ = ("_frame_counts",)

    def __init__(self, model: Any, frame_counts: set[int]) -> None:
        self.node, self._frame_counts = StepNode(model, "", "", {}, {}, {}), frame_counts

    def value(self, name: str, length: int | None = None) -> Any:
        return self._constant(getattr(self.node.model, name))

    def nested(self, field: str) -> list[Self]:
        return [type(self)(model, self._frame_counts) for model in getattr(self.node.model, field)]

    def _constant(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._constant, value))
        if isinstance(value, Frames):
            self._frame_counts.add(len(value.values))
            if len(self._frame_counts) == 1:  # Unequal counts are reported later, against the clip's length.
                return unpack(np.array(value.values), 1)
        if isinstance(value, Form):
            raise _NotConstant
        return value


@contextmanager
def checked_at_load(model: Any) -> Iterator[Draws]:
    """For validators: an `InputError` in the block fails validation. Reading a non-constant argument skips the rest."""
    try:
        with suppress(_NotConstant):
            yield _ConstantDraws(model, set())
    except InputError as error:
        raise ValueError(str(error)) from None
