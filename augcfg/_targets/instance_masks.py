"""A mask for each instance. Those of dropped instances are left out before any pixel is moved."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from augcfg._compiler.job import Collage, Job
from augcfg._errors import InputError
from augcfg._ir.numbers import Array, concrete, require
from augcfg._sources import Source, SourceOptions
from augcfg._sources.arrays.host import check_dtype, with_axes
from augcfg._sources.device.arrays import on_device
from augcfg._sources.images.color_masks import labels_of, with_colors
from augcfg._targets.arrays import check_frames, like
from augcfg._targets.derived_geometry import DerivedGeometry
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.mask import MaskOptions, mask_so_far
from augcfg._targets.opening import as_one_array
from augcfg._targets.target import Annotation, JobRunner, ReadContext

_DEFAULT_LIMIT = SourceOptions().max_pixels


@dataclass(slots=True)
class InstanceMasks(Annotation):
    options_model = MaskOptions
    built_in_names = ("masks",)
    has_pixels = True
    name: str
    given: Any
    masks: Array
    """`(F, N, [D,] H, W)`, at the input's size. They are moved only in `write`."""
    fill: int
    steps: DrawnSteps | None = None
    """Those that they have followed."""
    later: tuple["InstanceMasks", ...] = ()
    """Those of partners, which have steps of their own."""

    @classmethod
    def read(cls, name: str, value: Any, options: MaskOptions, context: ReadContext) -> Self:
        main, reading = context.main, with_colors(context.reading, options)
        leading = () if main.frames is None else (main.frames,)
        masks: Array = as_one_array(value, name, options.kind, reading)
        if options.colors and isinstance(masks, np.ndarray) and masks.shape[len(leading) + 1 :] == (*main.size, 3):
            masks = labels_of(masks, options.colors, reading.color == "bgr", name)
        if masks.shape in ((0,), (*leading, 0)):
            masks = np.empty(
                (*leading, 0, *concrete(main.size)), masks.dtype if masks.dtype.kind in "iub" else np.uint8
            )
        if masks.shape[len(leading) + 1 :] != main.size:
            shape = ", ".join(map(str, (*leading, "N", *main.size)))
            raise InputError(f"{name} has shape {masks.shape}, but must be ({shape}) to match the {main.kind}")
        check_frames(name, masks.shape, main.frames)
        check_dtype(masks, "mask", name)
        return cls(name, value, masks if leading else masks[None], options.fill)

    @property
    def instances(self) -> int:
        return int(self.masks.shape[1]) + sum([each.instances for each in self.later])

    def follow(self, steps: DrawnSteps) -> tuple[Self, None]:
        return replace(self, steps=steps), None

    def take(self, kept: Array) -> Self:
        parts, first = list[InstanceMasks](), 0
        for each in self._all():
            own = kept[(kept >= first) & (kept < first + each.masks.shape[1])] - first
            parts.append(replace(each, masks=each.masks.take(own, 1), later=()))
            first += each.masks.shape[1]
        return replace(self, masks=parts[0].masks, later=tuple(parts[1:]))

    def join(self, other: Self) -> Self:
        if not other.instances:
            return self
        if not self.instances:
            return replace(other, given=self.given)
        if other.masks.dtype != self.masks.dtype:
            raise InputError(f"its {self.name} are {other.masks.dtype}, but the sample's {self.masks.dtype}")
        return replace(self, later=(*self.later, replace(other, later=()), *other.later))

    def write(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        if not self.instances:
            leading = () if steps.path.frames is None else (len(steps.path.frames),)
            return {self.name: like(self.given, runner.empty((*leading, 0, *steps.path.end), self.masks.dtype)[0])}
        job, *others = (_job(each, each.steps or steps) for each in self._all() if each.masks.shape[1])
        if others:
            size = job.result.size
            stack = Collage(size, [((0,) * len(size), each) for each in (job, *others)], stacked=True)
            job = job.reading(stack, [], replace(job.result, channels=stack.channels))
        count, limit = math.prod(job.shape), job.max_pixels
        # A lowered `input.max_pixels` is meant for one image, and would refuse the masks of many instances.
        require(count <= max(limit, _DEFAULT_LIMIT), "masks: {} pixels are over input.max_pixels, {}", count, limit)
        return {self.name: like(self.given, runner.run(job))}

    def moved(self, steps: DrawnSteps, runner: JobRunner) -> Array:
        """The masks after the steps, in host memory, as `(F, N, [D,] H, W)`."""
        if not self.instances:
            return np.empty((1, 0, *concrete(steps.path.end)), self.masks.dtype)
        return np.moveaxis(mask_so_far(_as_channels(self.masks, steps), steps, runner, self.fill), -1, 1)

    def foreground(self, steps: DrawnSteps, runner: JobRunner) -> Array | None:
        """Where any instance is after the steps, as `(F, [D,] H, W, 1)`."""
        if not self.instances:
            return None
        masks = self.masks if on_device(self.masks) else np.asarray(self.masks.any(1, keepdims=True))
        return np.asarray(mask_so_far(_as_channels(masks, steps), steps, runner).any(-1, keepdims=True))

    def _all(self) -> tuple["InstanceMasks", ...]:
        return self, *self.later


def _job(own: InstanceMasks, steps: DrawnSteps) -> Job:
    geometry = DerivedGeometry(own.name, _as_channels(own.masks, steps), own.fill, is_mask=True)
    return geometry.job(steps.pipeline, steps.primitives, planar=True, cast=False)


def _as_channels(masks: Array, steps: DrawnSteps) -> Source:
    """The masks as one image, with a channel for each."""
    axes = "C" + "DHW"[5 - masks.ndim :]
    return with_axes(masks[0], axes) if steps.start.frames is None else with_axes(masks, "F" + axes)
