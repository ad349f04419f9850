"""Runs a model's own arithmetic at load, so that a mistake that the config alone shows is a `ConfigError`."""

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


class _Constants(Draws):
    """Gives only the values that are written out: constants and `frames`."""

    __slots__ = ("_counts",)

    def __init__(self, model: Any, counts: set[int]) -> None:
        self.node, self._counts = StepNode(model, "", "", {}, {}, {}), counts

    def value(self, name: str, length: int | None = None) -> Any:
        return self._written(getattr(self.node.model, name))

    def nested(self, field: str) -> list[Self]:
        return [type(self)(model, self._counts) for model in getattr(self.node.model, field)]

    def _written(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._written, value))
        if isinstance(value, Frames):
            self._counts.add(len(value.values))
            if len(self._counts) == 1:  # Counts that disagree are reported with the clip's own.
                return unpack(np.array(value.values), 1)
        if isinstance(value, Form):
            raise _NotConstant
        return value


@contextmanager
def checked_at_load(model: Any) -> Iterator[Draws]:
    """For validators: an `InputError` refuses the model, and a value that is not written out ends the block."""
    try:
        with suppress(_NotConstant):
            yield _Constants(model, set())
    except InputError as error:
        raise ValueError(str(error)) from None
