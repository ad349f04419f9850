"""Images, videos and volumes: the pixels that every step applies to."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np

from augcfg._compiler.image_nodata import marking, stored_fill
from augcfg._compiler.job import Job
from augcfg._compiler.lowering import lower
from augcfg._compiler.nodata import held_as
from augcfg._compiler.pipeline import Pipeline
from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.mixing import Blend, Mixing, Paste, Stack
from augcfg._ir.primitives import Lowered
from augcfg._sources import Kind, Source, SourceOptions, open_source
from augcfg._sources.bands import BandSet
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.mixed_pixels import SampleSoFar, Start, blended, jobs_of, last_mixing, pasted, stacked
from augcfg._targets.opening import MOST_COLOUR_CHANNELS, compare_nodata, open_on_main
from augcfg._targets.rescaling import StretchOptions, stretch_to
from augcfg._targets.target import PixelTarget, ReadContext


class ImageOptions(StretchOptions):
    """Pixels that every step applies to."""

    kind: Literal["image"] = "image"
    """What the target is."""


class Image(PixelTarget):
    """An extra image. The steps are lowered again for it, with the same draws, as its channels and type may differ."""

    __slots__ = ()
    options_model = ImageOptions
    can_be_inverted = False

    @classmethod
    def read(cls, name: str, value: Any, options: ImageOptions, context: ReadContext) -> Self:
        source = open_on_main(value, name, options.kind, context.main, context.reading, options.stretch)
        if (nodata := context.reading.nodata) is not None:
            held_as(nodata, source.dtype, "input.nodata", f"it serves {name} too, so pass that in a type that holds it")
        if source.stated_nodata is not None:
            compare_nodata(source, name, context.reading.nodata, "input.nodata", context.reading)
        return cls(name, source, options)

    def job(self, steps: DrawnSteps) -> Job:
        return self._job(steps.pipeline, *self.lowered(steps))

    def lowered(self, steps: DrawnSteps) -> tuple[list[Lowered], Canvas]:
        """Its own primitives under the main target's draws, and the canvas that they lead to."""
        pipeline = steps.pipeline
        try:
            canvas = pipeline.canvas(self.source, steps.start.kind)
            canvas.voxel = steps.start.voxel
            first = stretch_to(steps.start.size, canvas.size) if self.options.stretch else []
            canvas.size = steps.start.size if first else canvas.size
            return lower(pipeline.nodes, steps.context, canvas, first, self.name), canvas
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error.__cause__

    def _job(self, pipeline: Pipeline, primitives: list[Lowered], result: Canvas) -> Job:
        source = self.source
        if pipeline.mixes and (place := last_mixing(primitives, with_partners=False)) is not None:
            source, first = self._mixed(primitives[place])
            primitives = first + primitives[place + 1 :]
        elif source.kept:
            source, primitives = self.past_kept(primitives)
        return pipeline.job(self.name, source, primitives, result, planar=pipeline.planar, cast=True)

    def _mixed(self, item: Lowered) -> Start:
        jobs, mixing = jobs_of(item, self.name, self._job_of), cast(Mixing, item.primitive)
        like = jobs[0].result
        if isinstance(mixing, Paste):
            return pasted(item, jobs, lambda move, size: stored_fill(move.border, like.dtype, like))
        if like.nodata is not None:  # Each sample's pixels are judged before their channels lie side by side.
            if isinstance(mixing, Blend) and mixing.chains:
                raise InputError(f"{item.step}: it blends copies of the image, so it cannot be used with input.nodata")
            jobs = [job.then(marking(like.dtype, like.channels, like), item.step) for job in jobs]
        if isinstance(mixing, Stack):
            return stacked(item, *jobs)
        for i, chain in enumerate(mixing.chains or ()):
            for primitive in chain:
                jobs[i] = jobs[i].then(primitive, item.step)
        return blended(item, jobs, mixing.weights)

    def _job_of(self, each: SampleSoFar) -> Job:
        """Only the partner of a `Stack` may lack this image. Its main one then serves."""
        targets = each.sample.pixel_targets
        return targets.get(self.name, targets[each.sample.start.kind]).job(each.steps)


class MainTarget(Image):
    """The image, video or volume of a call. The steps are drawn for it, and the other targets must match its size."""

    __slots__ = ()
    built_in_names: ClassVar[tuple[str, ...]] = "image", "video", "volume"

    @classmethod
    def open(cls, name: str, value: Any, pipeline: Pipeline, args: Mapping[str, Any]) -> Self:
        source = open_source(value, cast(Kind, name), pipeline.reading, name)
        if source.channels > MOST_COLOUR_CHANNELS and source.follows_layout:
            _warn_of_layout(name, source, pipeline.reading)
        if source.stated_nodata is not None:
            compare_nodata(source, name, pipeline.reading.nodata, "input.nodata", pipeline.reading)
        return cls(name, source)

    def lowered(self, steps: DrawnSteps) -> tuple[list[Lowered], Canvas]:
        return steps.primitives, steps.end


def example_image(reading: SourceOptions) -> dict[str, Any]:
    """The targets of a call on a black 720×1280 RGB image, which takes no memory."""
    return {"image": np.broadcast_to(np.uint8(0), (3, 720, 1280) if reading.layout == "CHW" else (720, 1280, 3))}


def _warn_of_layout(name: str, source: Source, reading: SourceOptions) -> None:
    """Warns of an array with many channels, if the axis at its other end looks more like the channels."""
    if isinstance(source, BandSet):
        for i, band in enumerate(source.bands):
            if band.channels > MOST_COLOUR_CHANNELS and band.follows_layout:
                _warn_of_layout(f"band {i} of {name}", band, reading)
        return
    channels_last = reading.layout == "HWC"
    suspect, *others = source.size if channels_last else source.size[::-1]
    if channels_last and reading.layout_is_stated:
        return
    if suspect <= MOST_COLOUR_CHANNELS or (channels_last and 4 * suspect <= min(source.channels, *others)):
        other, place, silence = ("CHW", "first", ", or else to HWC") if channels_last else ("HWC", "last", "")
        reading.warn(
            "layout",
            f"{name} was read as {source.axis_names}, so it has {source.channels} channels and an axis of only "
            f"{suspect} pixels; if its channels come {place}, set input.layout to {other}{silence}",
        )
