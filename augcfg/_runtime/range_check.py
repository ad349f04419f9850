"""Warns of float images, such as z-scores, that lie outside the range to which a step will clamp them."""

import math
from collections.abc import Iterable

import numpy as np

from augcfg._config.model import InputOptions
from augcfg._errors import InputError
from augcfg._ir.geometry import Box
from augcfg._ir.instructions import Clamp
from augcfg._ir.numbers import DType, largest
from augcfg._ir.primitives import Lowered, Pointwise
from augcfg._sources import ArraySource, Read
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.sample import Sample

_CALLS_CHECKED = 32
"""Only this many calls are checked, and only their first sample, so that a warm plan pays nothing."""
_VALUES_AN_AXIS, _FILE_WINDOW = 64, 256
_OVERSHOOT = 0.02
"""The tolerance, since an earlier cubic resize can push valid data this far out of range."""


class RangeCheck:
    def __init__(self, options: InputOptions) -> None:
        self._checks_left = _CALLS_CHECKED if options.clamp is None else 0
        # A bound that the config sets is deliberate, so values beyond it get no warning.
        self._low = -_OVERSHOOT * (options.max_value or 1) if options.min_value is None else -math.inf
        self._high = 1 + _OVERSHOOT if options.max_value is None else math.inf

    def still_checks(self, dtype: DType) -> bool:
        return self._checks_left > 0 and dtype.kind == "f"

    def out_of_range(self, sample: Sample) -> tuple[float, float] | None:
        """The least and greatest values in a subsample of the main target, if they are out of range."""
        if not self.still_checks(sample.start.dtype) or sample.start.kind == "points":
            return None
        self._checks_left -= 1
        if (main := sample.pixel_targets.get(sample.start.kind)) is None or main.source.on_device() is not None:
            return None
        source = main.source
        size = source.size if isinstance(source, ArraySource) else [min(each, _FILE_WINDOW) for each in source.size]
        low = tuple([(whole - part) // 2 for whole, part in zip(source.size, size, strict=True)])
        box = Box(low, tuple(np.add(low, size).tolist()))
        frames = None if isinstance(source, ArraySource) or source.frames is None else (0,)
        try:
            values = np.asarray(source.read(Read(box, frames)))
        except InputError:  # The steps may read another part of the file, or less of it.
            return None
        values = values[*[slice(None, None, 1 + extent // _VALUES_AN_AXIS) for extent in values.shape]]
        values = values[np.isfinite(values)]
        least, most = float(values.min(initial=1)), float(values.max(initial=0))
        return (least, most) if least < self._low or most > self._high else None

    def warn_if_clamped(self, found: tuple[float, float], steps: DrawnSteps) -> None:
        if step := first_to_clamp(steps.primitives):
            start = steps.start
            steps.pipeline.reading.warn(
                "clamp",
                f"the {start.kind} has values from about {found[0]:.3g} to {found[1]:.3g}, but {step} clamps floats to "
                f"{start.min_value:g}..{start.max_value:g}; set input.clamp to false to keep them, or input.min_value "
                "and input.max_value to the data's range, or input.clamp to true if that is meant",
            )
            self._checks_left = 0


def first_to_clamp(primitives: Iterable[Lowered]) -> str | None:
    """The first step that clamps floats while they are still in the input's units."""
    for item in primitives:
        if isinstance(pointwise := item.primitive, Pointwise) and pointwise.program:
            if pointwise.dtype is not None:  # Only steps that rescale, such as `normalize`, choose a type.
                return None
            last = pointwise.keeps_to or pointwise.program[-1]
            if isinstance(last, Clamp) and largest(last.high) < math.inf:
                return item.step
    return None
