"""A list of transforms as one matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augcfg._config import load
from augcfg._core.canvas import Canvas
from augcfg._core.draws import Draws, Samples
from augcfg._core.dtypes import FLOAT32
from augcfg._core.errors import InputError
from augcfg._core.numbers import Array
from augcfg._core.values import Frames, Ramp, parts
from augcfg._plan.identity import SampleKeys
from augcfg._plan.lowering import stated_frames
from augcfg._plan.nodes import build_nodes, walk
from augcfg._plan.plan import checked_args
from augcfg.ops._transforms import combined


def matrix(transforms: Sequence[Any], *, args: Mapping[str, Any] | None = None, index: int = 0, seed: int = 0) -> Array:
    """A list of transforms as one `float64` matrix: `(d, d + 1)`, or `(F, d, d + 1)` if any argument is per-frame.

    `frames` and per-frame `args` set `F`; without either it is 1. The draws are those of a plan with this seed whose
    first step, unnamed, has these transforms. Where no value shows the dimensions, they are 2.
    """
    config = load({"seed": seed, "steps": [{"op": "coord_transform", "transforms": transforms}]})
    nodes, args = build_nodes(config.steps), checked_args(args)
    entries = list(walk(nodes))[1:]
    values = [part for node in entries for name in node.domains for part in parts(getattr(node.model, name))]
    per_frame = any(isinstance(part, Frames | Ramp) or getattr(part, "per", None) == "frame" for part in values)
    frames = stated_frames(nodes, args)
    canvas = Canvas((1, 1), 2, frames, FLOAT32, 0.0, 1.0, kind="points", axis_names="WC")
    samples = Samples(SampleKeys(config.seed).one(index, 0, 0), args)
    shown = []
    for node in entries:
        try:
            shown += [ndim for _, ndim in node.model.dimensions(Draws(node, samples, canvas).value)]
        except InputError as error:
            raise InputError(f"transform {node.label.removeprefix('step 1.')}: {error}") from None
    ndim = shown[0] if shown else 2
    result = np.empty((1 if frames is None else frames, ndim, ndim + 1))
    for i, row in enumerate(combined(Draws(nodes[0], samples, canvas), ndim)):
        for j, entry in enumerate(row):
            result[:, i, j] = entry
    return result if per_frame else result[0].copy()
