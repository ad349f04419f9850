"""Warns of float images, such as z-scores, that lie outside the range to which a step will clamp them."""

import math
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import chain
from typing import TypeAlias

import numpy as np

from augcfg._config.model import InputOptions
from augcfg._errors import InputError
from augcfg._ir.dtypes import cast
from augcfg._ir.geometry import Box
from augcfg._ir.instructions import Clamp, Instruction, Linear
from augcfg._ir.mixing import Blend, Mixing
from augcfg._ir.numbers import DType, largest
from augcfg._ir.primitives import Lowered, Pointwise
from augcfg._sources import ArraySource, Read, Source
from augcfg._sources.arrays.lazy import LazySource
from augcfg._sources.scans.channels import Channels
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.image import Image
from augcfg._targets.mixed_pixels import SampleSoFar
from augcfg._targets.sample import Sample

_CALLS_CHECKED = 32
"""Only the first samples of this many calls are checked, and this many partners, so that a warm plan pays nothing."""
_VALUES_AN_AXIS, _FILE_WINDOW, _LAZY_WINDOW = 64, 256, 32
_LAZY = LazySource, Channels
_OVERSHOOT = 0.02
"""The tolerance, since an earlier cubic resize can push valid data this far out of range."""
OutOfRange: TypeAlias = list[tuple[Image, Callable[[], tuple[float, float] | None]]]
"""Images whose values a clamp may cut. Each has a function for about its least and greatest, if they are outside."""


class RangeCheck:
    def __init__(self, options: InputOptions) -> None:
        self._checks_left = self._partners_left = _CALLS_CHECKED if options.clamp is None else 0
        self._nodata = float("nan" if options.nodata is None else options.nodata)
        # A bound that the config sets is deliberate, so values beyond it get no warning.
        self._low = -_OVERSHOOT * (options.max_value or 1) if options.min_value is None else -math.inf
        self._high = 1 + _OVERSHOOT if options.max_value is None else math.inf

    def still_checks(self, dtype: DType) -> bool:
        return self._checks_left > 0 and dtype.kind == "f"

    def out_of_range(self, sample: Sample) -> OutOfRange | None:
        if not self.still_checks(sample.start.dtype) or sample.start.kind == "points":
            return None
        self._checks_left -= 1
        images = [target for target in sample.pixel_targets.values() if isinstance(target, Image)]
        found = [(image, cache(partial(self._extremes, image.source))) for image in images]
        # A read of a lazy array or a scan is dear, so it waits until a step is seen to clamp.
        return [
            (each, extremes)
            for each, extremes in found
            if isinstance(each.source, _LAZY) or each.source.kept or extremes()
        ]

    def _extremes(self, source: Source) -> tuple[float, float] | None:
        """The least and greatest values in a subsample, if they are out of range."""
        if source.dtype.kind != "f" or source.on_device() is not None:
            return None
        size = source.size if isinstance(source, ArraySource) else [min(each, _FILE_WINDOW) for each in source.size]
        if isinstance(source, _LAZY):
            size = [min(1 + each // 4, _LAZY_WINDOW) for each in source.size]
        low = tuple([(whole - part) // 2 for whole, part in zip(source.size, size, strict=True)])
        box = Box(low, tuple(np.add(low, size).tolist()))
        frames = None if isinstance(source, ArraySource) or source.frames is None else (0,)
        try:
            values = np.asarray(source.read(Read(box, frames)))
        except InputError:  # The steps may read another part of the file, or less of it.
            return None
        values = values[*[slice(None, None, 1 + extent // _VALUES_AN_AXIS) for extent in values.shape]]
        values = values[np.isfinite(values) & (values != cast(np.array(self._nodata), values.dtype))]
        least, most = float(values.min(initial=1)), float(values.max(initial=0))
        return (least, most) if least < self._low or most > self._high else None

    def warn_if_clamped(self, found: OutOfRange, steps: DrawnSteps) -> None:
        for image, extremes in found:
            primitives = image.lowered(steps)[0] if steps.pipeline.aims_steps else steps.primitives
            step = first_to_clamp(item for item in primitives if not item.skips_image)
            if step and (outside := extremes()):
                remedy = (
                    "set input.clamp to false to keep them, or input.min_value and input.max_value to the data's "
                    "range, or input.clamp to true if that is meant"
                )
                self._warn(f"the {image.name}", outside, step, remedy, steps)
        if steps.pipeline.mixes and self._partners_left > 0:
            self._check_partners(steps)

    def _check_partners(self, steps: DrawnSteps) -> None:
        for place, item in enumerate(steps.primitives):
            for partner in item.primitive.samples[1:] if isinstance(item.primitive, Mixing) else ():
                if isinstance(partner, SampleSoFar) and self._partners_left > 0:
                    self._partners_left -= 1
                    image = partner.sample.pixel_targets[steps.start.kind]
                    way = chain(partner.steps.primitives, steps.primitives[place:])
                    step = first_to_clamp(each for each in way if not each.skips_image)
                    if step and (outside := self._extremes(image.source)):
                        remedy = "bring it to the sample's range, or set input.clamp to true if that is meant"
                        self._warn(f"the {image.name} of {partner.label}", outside, step, remedy, steps)

    def _warn(self, image: str, extremes: tuple[float, float], step: str, remedy: str, steps: DrawnSteps) -> None:
        (least, most), start = extremes, steps.start
        steps.pipeline.reading.warn(
            "clamp",
            f"{image} has values from about {least:.3g} to {most:.3g}, but {step} clamps floats to "
            f"{start.min_value:g}..{start.max_value:g}; {remedy}",
        )
        self._checks_left = self._partners_left = 0


def first_to_clamp(primitives: Iterable[Lowered]) -> str | None:
    """The first step that clamps floats while they are still in the input's units."""
    for item in primitives:
        if isinstance(pointwise := item.primitive, Pointwise) and pointwise.program:
            # Only steps that rescale choose a type, but `to_float` leaves floats as they are unless it has a range.
            if pointwise.dtype is not None and not all(map(_changes_nothing, pointwise.program)):
                return None
            last = pointwise.keeps_to or pointwise.program[-1]
            if isinstance(last, Clamp) and largest(last.high) < math.inf:
                return item.step
        elif isinstance(blend := item.primitive, Blend):
            chains = ([Lowered(each, item.step, item.size) for each in chain] for chain in blend.chains or ())
            if any(map(first_to_clamp, chains)):
                return item.step
    return None


def _changes_nothing(instruction: Instruction) -> bool:
    if not isinstance(instruction, Linear):
        return False
    return all(np.all(gain == 1) for gain in instruction.gain) and all(np.all(bias == 0) for bias in instruction.bias)
