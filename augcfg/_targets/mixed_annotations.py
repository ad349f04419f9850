"""Annotations through mixing steps. Each sample's own follow one unbroken path to the output, and are joined there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import add, neg
from typing import cast

from augcfg._errors import InputError
from augcfg._ir.geometry import Border, Box, Move
from augcfg._ir.instructions import Fill, Holes
from augcfg._ir.mixing import Blend, Paste
from augcfg._ir.numbers import concrete
from augcfg._ir.primitives import Lowered, Pointwise
from augcfg._targets.annotations import Annotations, AnnotationsByFrame, Origin
from augcfg._targets.derived_geometry import mask_primitives
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.mixed_pixels import SampleSoFar, last_mixing

_NO_INSTANCE = Border("pad", mask_fill=0)


@dataclass(slots=True, kw_only=True)
class PastedInstances(Paste):
    """What `copy_paste` and `mask_dropout` lower to. They had to follow annotations, which start again here."""

    annotations: Annotations


def origins(annotations: Annotations | AnnotationsByFrame, steps: DrawnSteps) -> list[Origin]:
    """The annotations of each sample in the result, its own first."""
    place = last_mixing(steps.primitives, with_partners=True) if steps.pipeline.mixes else None
    if place is None:
        return [Origin(annotations, steps)]
    item, later, found = steps.primitives[place], mask_primitives(steps.primitives[place + 1 :]), list[Origin]()
    if isinstance(pasted := item.primitive, PastedInstances):
        start = cast(SampleSoFar, pasted.samples[0]).steps.end
        return [Origin(pasted.annotations, DrawnSteps(steps.pipeline, steps.context, start, later, steps.end))]
    for each, share, placing in _placed(item):
        name = f"{item.step}: {each.label}" if found else ""
        if type(theirs := each.sample.annotations) is not type(annotations):
            raise InputError(
                f"{name}: only one of it and the sample has its boxes as a list of frames; give each a list with an "
                "array for each frame, or each one (F, N, 4) array"
            )
        for origin in origins(cast(Annotations, theirs), each.steps):
            primitives = [*origin.steps.primitives, *placing, *later]
            path = DrawnSteps(steps.pipeline, steps.context, origin.steps.start, primitives, steps.end)
            found.append(Origin(origin.annotations, path, origin.share * share, name or origin.name))
    return found


def _placed(item: Lowered) -> Iterator[tuple[SampleSoFar, float, list[Lowered]]]:
    """Each of the step's samples, its share of the result, and the geometry that puts it there."""
    mixing = cast(Blend | Paste, item.primitive)
    samples = cast(tuple[SampleSoFar, ...], mixing.samples)
    if isinstance(mixing, Blend):
        return ((each, weight, []) for each, weight in zip(samples, mixing.weights, strict=True))
    canvas, areas, placings = Box((0,) * len(mixing.size), concrete(mixing.size)), [], []
    for i, (each, origin, window) in enumerate(zip(samples, mixing.origins, mixing.windows, strict=True)):
        picture = canvas.overlap(Box(origin, tuple(map(add, origin, each.size))))
        shown = picture.overlap(window)
        hidden = [part for part in map(shown.overlap, mixing.windows[i + 1 :]) if all(part.size)]
        areas.append(math.prod(shown.size) - sum([math.prod(part.size) for part in hidden]))
        placing, size = [], each.size
        if shown != picture:
            placing.append(Lowered(Move.window(Box(origin, shown.low).size, shown.size), item.step, size))
            origin, size = shown.low, shown.size
        placing.append(Lowered(Move.window(tuple(map(neg, origin)), canvas.high, _NO_INSTANCE), item.step, size))
        for part in hidden:
            blank = Pointwise((Holes((part,), Fill("constant", ()), mask_fill=0),))
            cover = replace(Move.whole(canvas.high), hidden=part)
            placing += Lowered(cover, item.step, canvas.high), Lowered(blank, item.step, canvas.high)
        placings.append(placing)
    areas[0] += sum(areas) == 0  # Only fill shows.
    return zip(samples, [area / sum(areas) for area in areas], placings, strict=True)
