"""Finds the objects that `mask_dropout` drops, and takes their pixels from the sample's annotations."""

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.geometry import Border, Box
from augcfg._ir.label_runs import Runs
from augcfg._ir.mixing import Objects, Paste
from augcfg._ir.numbers import Array, concrete
from augcfg._random.keys import branches
from augcfg._targets.annotations import Annotations
from augcfg._targets.boxes import Boxes
from augcfg._targets.copy_paste import Instances, cover_of, instances_of, rows_of
from augcfg._targets.mask import mask_so_far
from augcfg._targets.mixed_annotations import PastedInstances
from augcfg._targets.mixed_pixels import SampleSoFar
from augcfg._targets.shapes.patches import Patch
from augcfg._targets.target import Annotation


def drop_objects(own: SampleSoFar, objects: Objects, fill: Border) -> Paste | None:
    """Pastes a copy of the sample that lies wholly outside the canvas, so that each target shows its fill."""
    is_still, size = own.steps.end.kind == "image", concrete(own.size)
    located = [name for name in own.located_targets() if name not in own.sample.pixel_targets]
    if not is_still and (located or objects.kind == "instances" or _is_by_frame(own)):
        what = f"{located[0]} cannot follow it" if located else "it takes no instances"
        raise InputError(f"in a clip or a volume, {what}; pass only a mask, whose regions or labels it drops")
    if 0 in (*size, own.frames):
        return None
    if not (found := _of_instances(own, objects) if objects.kind == "instances" else _of_mask(own, objects)):
        return None
    (window, stencil), whole = found, Box((0,) * len(size), size)
    instances = instances_of(own)
    annotations = _left(instances, Patch(window, stencil[0])) if located else Annotations(instances.targets)
    places = (whole.low, size), (whole, window)
    return PastedInstances(size, (own, own), *places, fill, stencil, annotations=annotations)


def _is_by_frame(own: SampleSoFar) -> bool:
    return not isinstance(own.sample.annotations, Annotations | None)


def _chosen(total: int, objects: Objects) -> Array:
    return np.argsort(branches(objects.key, total))[: objects.how_many]


def _of_mask(own: SampleSoFar, objects: Objects) -> tuple[Box[int], Array] | None:
    if (mask := own.sample.pixel_targets.get("mask")) is None:
        own.sample.pipeline.reading.warn(
            f"no mask for {objects.step}",
            f"{objects.step} drops nothing, as it finds objects in a mask and the call has none; pass mask=, or for "
            "masks or polygons set `objects: instances`",
        )
        return None
    if mask.source.channels != 1:
        raise InputError(f"it finds objects in a mask of one channel, but this has {mask.source.channels}; pass labels")
    runs = Runs.of(mask_so_far(mask.source, own.steps, own.runner)[..., 0], objects.ignored)
    names, owners = np.unique(runs.regions() if objects.kind == "regions" else runs.labels, return_inverse=True)
    chosen = _chosen(len(names), objects)
    return runs.painted(np.isin(owners, chosen)) if len(chosen) else None


def _of_instances(own: SampleSoFar, objects: Objects) -> tuple[Box[int], Array] | None:
    if (patches := instances_of(own).patches) is None:
        raise InputError("`objects: instances` finds them by their masks or polygons; pass one of them")
    patches = [each for each in patches if each.pixels.size]
    union = Patch.union([patches[i] for i in _chosen(len(patches), objects).tolist()])
    return (union.window, union.pixels[None]) if union.pixels.size else None


def _left(instances: Instances, stencil: Patch) -> Annotations:
    cover, targets = cover_of(instances, stencil), dict[str, Annotation]()
    for name, target in instances.targets.items():
        if isinstance(target, Boxes) and target.instances is None:  # Each is an instance by itself.
            own = cover_of(Instances({Boxes.built_in_names[0]: target}, None), stencil)
            targets[name] = target.covered(own).take(np.flatnonzero(own.left))
        else:
            targets[name] = rows_of(target.covered(cover), np.flatnonzero(cover.left))
    return Annotations(targets)
