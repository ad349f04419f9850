"""A list of transforms as one matrix."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from augcfg._compiler.lowering import frames_in, values_by_frame
from augcfg._compiler.steps import build_nodes, walk
from augcfg._config import Config, load
from augcfg._errors import ConfigError, InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import FLOAT32
from augcfg._ir.numbers import Array
from augcfg._random.draws import DrawContext, Draws
from augcfg._random.values import is_per_frame
from augcfg._runtime.plan import checked_args
from augcfg._runtime.sample_keys import SampleKeys, integer
from augcfg.ops._geometry.transforms import combined


def matrix(
    transforms: Sequence[Any], *, args: Mapping[str, Any] | None = None, index: int = 0, epoch: int = 0, seed: int = 0
) -> Array:
    """A list of transforms as one `float64` matrix: `(d, d + 1)`, or `(F, d, d + 1)` if any argument is per-frame.

    `frames` and per-frame `args` set `F`; without either it is 1. The draws are those of a plan with this seed whose
    first step, unnamed, has these transforms. Where no value shows the dimensions, they are 2.
    """
    config, args = _as_config(transforms, seed), checked_args(args)
    step, *entries = walk(build_nodes(config.steps))
    frames = frames_in(values_by_frame([step]), args)
    canvas = Canvas((1, 1), 2, frames, FLOAT32, 0.0, 1.0, kind="points", axis_names="WC")
    context = DrawContext(SampleKeys(config.seed).one(index, epoch, 0), args, integer("epoch", epoch))
    ndim = _dimensions(Draws(entry, context, canvas) for entry in entries)
    result = np.empty((1 if frames is None else frames, ndim, ndim + 1))
    for i, row in enumerate(combined(Draws(step, context, canvas), ndim)):
        for j, value in enumerate(row):
            result[:, i, j] = value
    return result if any(is_per_frame(part) for entry in entries for part in entry.parts()) else result[0].copy()


def _as_config(transforms: Any, seed: int) -> Config:
    if transforms is None:
        raise ConfigError("transforms must be a list, not None")
    try:
        return load({"seed": seed, "steps": [{"op": "coord_transform", "transforms": transforms}]})
    except ConfigError as error:
        raise ConfigError(re.sub(r"(?m)^steps\[0\] \(coord_transform\)[,:] ", "", str(error))) from None


def _dimensions(entries: Iterable[Draws]) -> int:
    """2 or 3, from the first transform whose values show which."""
    for draw in entries:
        # A bad value is reported with its transform's place when the matrix is made.
        with suppress(InputError):
            for _, ndim in draw.node.model.dimensions(draw.value):
                return int(ndim)
    return 2
