"""Pastes a partner's instances onto a sample. Both are followed as far as the step, and go on from there as one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array, Key, concrete
from augcfg._random.keys import branches, to_unit
from augcfg._targets.annotations import Annotations, joined
from augcfg._targets.boxes import Boxes
from augcfg._targets.mixed_annotations import PastedInstances, origins
from augcfg._targets.mixed_pixels import SampleSoFar
from augcfg._targets.shapes.patches import Patch, corners_of
from augcfg._targets.target import Annotation, Cover, Outlined


@dataclass(slots=True)
class Instances:
    """A sample's annotations as they stand at the step, and each instance's pixels."""

    targets: dict[str, Annotation]
    patches: list[Patch] | None
    """`None` if it has neither masks nor polygons."""


def paste_instances(own: SampleSoFar, partner: SampleSoFar, key: Key, share: float) -> PastedInstances:
    _pasteable(below := instances_of(own))
    patches = _pasteable(above := instances_of(partner))
    units = np.asarray(to_unit(branches(key, len(patches))))
    chosen = np.flatnonzero((units < share) & np.array([each.pixels.size > 0 for each in patches], bool))
    stencil = Patch.union([patches[i] for i in chosen.tolist()])
    cover, whole, targets = cover_of(below, stencil), Box((0, 0), concrete(own.size)), {}
    kept, theirs = np.flatnonzero(cover.left), np.count_nonzero(stencil.pixels) / math.prod(whole.size)
    try:
        for name, target in below.targets.items():
            pasted = rows_of(above.targets[name], chosen).weighted(theirs)
            targets[name] = rows_of(target.covered(cover), kept).weighted(1 - theirs).join(pasted)
        annotations = Annotations(targets)
    except InputError as error:
        raise InputError(f"{partner.label}: {error}") from None
    places = (whole.low, whole.low), (whole, stencil.window)
    return PastedInstances(own.size, (own, partner), *places, stencil=stencil.pixels, annotations=annotations)


def _pasteable(instances: Instances) -> list[Patch]:
    for name, target in instances.targets.items():
        if target.instances is None and target.has_location and not target.is_empty:
            raise InputError(f"{name} has no row for each instance, so it cannot be pasted with them; leave it out")
    if instances.patches is None:
        raise InputError("it pastes instances by their masks or polygons; pass one of them")
    return instances.patches


def instances_of(each: SampleSoFar) -> Instances:
    if each.instances is None:
        found = origins(each.sample.annotations, each.steps) if each.sample.annotations else []
        so_far = [origin._replace(steps=replace(origin.steps, goes_on=True)) for origin in found]
        targets, shapes = joined(so_far, each.runner) if so_far else {}, list[Sequence[Patch]]()
        for name, target in targets.items():
            if isinstance(target, Outlined):
                targets[name] = restarted = target.settled(each.runner).restarted()
                shapes.insert(0, restarted.patches())  # Masks come after polygons, and are preferred to them.
        patches = [next((patch for patch in row if patch.pixels.size), row[0]) for row in zip(*shapes, strict=True)]
        each.instances = Instances(targets, patches if shapes else None)
    return each.instances


def _extents(instances: Instances) -> list[Patch]:
    """Each instance's pixels. One that has none, as a plain box among polygons, has those of its box."""
    boxes, patches = instances.targets.get(Boxes.built_in_names[0]), instances.patches
    if patches is None:
        count = len(boxes.corners) if isinstance(boxes, Boxes) else _count(instances)
        patches = [Patch.union([])] * count
    if not isinstance(boxes, Boxes):
        return patches
    pairs = zip(patches, boxes.corners.tolist(), strict=True)
    return [patch if patch.pixels.size else _solid(*corners) for patch, corners in pairs]


def _count(instances: Instances) -> int:
    return max([target.instances or 0 for target in instances.targets.values()], default=0)


def _solid(left: float, top: float, right: float, bottom: float) -> Patch:
    window = Box((math.floor(top), math.floor(left)), (math.ceil(bottom), math.ceil(right)))
    return Patch(window, np.broadcast_to(True, window.size))


def rows_of(target: Annotation, kept: Array) -> Annotation:
    return target if target.instances is None else target.take(kept)


def cover_of(instances: Instances, stencil: Patch) -> Cover:
    patches = _extents(instances)
    remains = [each.without(stencil) for each in patches]
    shares = [
        1 if after is before else np.count_nonzero(after.pixels) / np.count_nonzero(before.pixels)
        for before, after in zip(patches, remains, strict=True)
    ]
    left: Array = np.array(shares, np.float64)
    return Cover(stencil, left, corners_of([each.window for each in remains]))
