"""From a plan's numbers to what a screen can show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augcfg._cli.results import Result
from augcfg._core.canvas import Canvas
from augcfg._core.instructions import Linear
from augcfg._core.numbers import Array
from augcfg._core.primitives import Pointwise

Window = tuple[float, float]
"""The fractions of full scale that are shown as black and as white."""

_CHECKER = 8


def without_normalize(steps: Sequence[Any]) -> tuple[Any, ...]:
    """Steps that draw what these do, but never normalise. Their plan knows the full scale that normalising ends."""
    changed = []
    for step in steps:
        inner = {"steps": without_normalize(step.steps)} if "steps" in type(step).model_fields else {}
        changed.append(step.model_copy(update={"p": 0.0} if step.op == "normalize" else inner))
    return tuple(changed)


def shown_planes(result: Result, count: int) -> tuple[Array, list[int]]:
    """Up to `count` evenly spread frames, or slices of a volume's first frame, as `(N, H, W, C)`, and their places."""
    frames = result.frames()
    planes = frames[0] if frames.ndim == 5 else frames
    places = np.unique(np.linspace(0, len(planes) - 1, min(count, len(planes))).round()).astype(int).tolist()
    return planes[places], places


def as_fractions(result: Result, planes: Array, places: list[int], unnormalised: Canvas) -> Array:
    """The planes from 0 to 1, in RGB order, with each normalisation that ran in this draw undone."""
    values, frames = planes.astype(np.float32), result.job.result.frames or 1
    for item in reversed(result.job.primitives):
        if item.step.endswith("(normalize)") and isinstance(item.primitive, Pointwise):
            linear = next(each for each in item.primitive.program if isinstance(each, Linear))
            gain, bias = (np.stack(np.broadcast_arrays(*part), axis=-1) for part in (linear.gain, linear.bias))
            if len(linear.gain) != values.shape[-1]:  # A later step changed the channels.
                gain, bias = gain.mean(-1, keepdims=True), bias.mean(-1, keepdims=True)
            own = places if result.job.result.kind == "video" else [0]
            gain, bias = (np.resize(part, (frames, part.shape[-1]))[own, None, None] for part in (gain, bias))
            values = (values - bias) / gain
    low, top = unnormalised.min_value, unnormalised.max_value or 1.0
    return result.in_rgb_order(np.nan_to_num((values - low) / (top - low), posinf=1, neginf=0))


def window_for(original: Array, dtype: np.dtype[Any]) -> Window:
    """Deep and float data often fill little of their range, or overrun it, and are then stretched to be seen."""
    colors = original[..., :3] if original.shape[-1] > 2 else original[..., :1]
    low, high = float(colors.min()), float(colors.max())
    fits = high - low > 0.25 and low > -0.25 and high < 1.25
    return (0.0, 1.0) if dtype == np.uint8 or fits or low == high else (low, high)


def to_rgb(fractions: Array, window: Window) -> Array:
    """One `HWC` plane as `uint8` RGB. The last of two or four channels is alpha; of more, the first three show."""
    channels = fractions.shape[-1]
    colors = np.clip((fractions[..., : 1 if channels < 3 else 3] - window[0]) / (window[1] - window[0]), 0, 1)
    if channels in (2, 4):
        alpha = np.clip(fractions[..., -1:], 0, 1)
        squares = (np.indices(alpha.shape[:2]) // max(_CHECKER, max(alpha.shape) // 32)).sum(axis=0) % 2
        colors = colors * alpha + (0.55 + 0.2 * squares[..., None]) * (1 - alpha)
    return np.broadcast_to(np.rint(colors * 255).astype(np.uint8), (*colors.shape[:2], 3))
