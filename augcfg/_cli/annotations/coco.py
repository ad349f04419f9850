"""Transforms the annotations of a COCO JSON file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from augcfg._annotation_files import coco_objects as shapes
from augcfg._annotation_files.coco import parse_coco
from augcfg._annotation_files.coco_objects import Entry
from augcfg._cli.annotations.base import Dataset, StaleError, with_outlines, with_plain_coordinates, with_target_options
from augcfg._cli.annotations.coco_image import CocoImage, Layout
from augcfg._cli.annotations.coco_stale import perhaps_geometry, uncarried, without_uncarried
from augcfg._cli.annotations.matching import match_endings, match_names
from augcfg._cli.inputs import Input
from augcfg._cli.messages import counted, note, one_line
from augcfg._compiler.steps import build_all_nodes, walk
from augcfg._config import Config
from augcfg._errors import InputError
from augcfg._model.hints import short_repr
from augcfg._targets.instance_masks import InstanceMasksOptions
from augcfg._targets.items.rotation import is_turned
from augcfg.datasets._coco import is_crowd

_CLASS_LISTS = "neg_category_ids", "not_exhaustive_category_ids"
"""What LVIS says of a whole image."""
_UNAMBIGUOUSLY = "under a name or an ending that fits no other"
_ONE_KIND = "run each kind with a COCO file of its own"


class CocoAnnotations(Dataset):
    def __init__(self, path: Path, inputs: Sequence[Input]) -> None:
        self._path, self.files_read = path, [path]
        self._file = parse_coco(path.read_bytes(), str(path))
        matches = match_names(inputs, self._file.images)
        if by_ending := match_endings(inputs, self._file.images, matches):
            own, listed = map(short_repr, next(iter(by_ending.items())))
            note(f"Matching {counted(len(by_ending), 'image')} by the ends of their names, such as {own} to {listed}.")
            matches |= by_ending
        if not matches:
            example = "".join(f"; it lists names such as {short_repr(name)}" for name in list(self._file.images)[:1])
            raise InputError(f"{path}: lists none of the inputs, such as '{inputs[0].name}', {_UNAMBIGUOUSLY}{example}")
        if self._file.orphans:
            note(f"Leaving out {counted(self._file.orphans, 'annotation')} whose image_id is not among the images.")
        self._images = {name: self._file.images[listed] for name, listed in matches.items()}
        self._unsound = {name: image.check_segmentations() for name, image in self._images.items()}
        everything = (each for image in self._file.images.values() for each in image.annotations)
        self._layout = Layout(str(path), rotated=any(is_turned(shapes.rotation_of(each)) for each in everything))

    @property
    def _annotations(self) -> list[Entry]:
        return [each for image in self._images.values() if not image.faults for each in image.annotations]

    def annotation_of(self, item: Input) -> CocoImage:
        if item.name not in self._images:
            advice = "add it there, or leave it out of the run"
            raise InputError(f"it is not among the images of '{self._path}' {_UNAMBIGUOUSLY}; {advice}")
        image = self._images[item.name]
        if faults := [*image.faults, *self._unsound[item.name].values()]:
            raise InputError(f"{self._path}: {faults[0]}")
        kept = [without_uncarried(each, self._layout.rotated) for each in image.annotations]
        objects = [each for each in kept if each.get("bbox")]
        names = list(map(self._class_name, objects))
        others = [each for each in kept if not each.get("bbox")]
        return CocoImage(image.entry, objects, others, names, self._layout)

    def caption(self, label: Entry) -> str:
        return self._class_name(label) + (" (crowd)" if is_crowd(label) else "")

    def _class_name(self, label: Entry) -> str:
        return str(self._file.category_of(label).get("name", label.get("category_id", "")))

    def prepare_to_mix(self) -> None:
        self._layout = self._layout._replace(
            least_keypoints=max(self._keypoint_counts(), default=0),
            always_masks=any(map(shapes.rle_of, self._annotations)),
        )
        of_whole = [repr(key) for key in _CLASS_LISTS if any(each.entry.get(key) for each in self._images.values())]
        if boxless := sum(not each.get("bbox") for each in self._annotations):
            of_whole.append(f"{counted(boxless, 'annotation')} with no box")
        if of_whole:
            note(
                f"Warning: {self._path} describes whole images, by {' and '.join(of_whole)}. "
                "A mixed output has only its own input's, which may be untrue of its partners."
            )

    def refuse_stale(self, drop: bool) -> None:
        if drop:
            self._drop_unsound_segmentations()
            self._layout = self._layout._replace(rotated=False)
        if doubtful := sorted({short_repr(key) for each in self._annotations for key in perhaps_geometry(each)}):
            note(f"Warning: copying {', '.join(doubtful)} unchanged, so any geometry there will not follow the pixels.")
        rotated = self._layout.rotated
        stale = [each for each in self._annotations if uncarried(each, rotated)]
        if not stale:
            return
        keys = ", ".join(sorted({short_repr(key) for each in stale for key in uncarried(each, rotated)}))
        where = f"{counted(len(stale), 'annotation')} (the first has the id {short_repr(stale[0].get('id'))})"
        upright = " A rotated box then becomes the upright one around it." if "'rotation'" in keys else ""
        if not drop:
            raise StaleError(
                f"{self._path}: {keys} in {where} would not follow the pixels, as only bbox, segmentation, keypoints "
                f"and attributes.rotation are carried. Pass --drop-stale to write the file without them.{upright}"
            )
        note(f"Leaving out {keys} in {where}.{upright}")

    def adapt(self, config: Config) -> Config:
        if getattr(config.targets.get("keypoints"), "coordinates", None) == "index":
            self._layout = self._layout._replace(half_pixel=0.5)
        config = self._with_outlines(with_plain_coordinates(config))
        pairs = getattr(config.targets["keypoints"], "flip_pairs", ())
        if not pairs and (pairs := self._file.flip_pairs(self._annotations, _ONE_KIND)):
            note(f"Swapping {counted(len(pairs), 'pair')} of left and right keypoints under mirroring, by their names.")
        if pairs and len(self._keypoint_counts()) > 1:
            self._file.fail_miscounted()
        if pairs and len(counts := self._keypoint_counts()) > 1:
            raise StaleError(
                f"{self._path}: objects have {' or '.join(map(str, sorted(counts)))} keypoints, "
                f"so one list of flip_pairs cannot fit them all; {_ONE_KIND}"
            )
        return with_target_options(config, "keypoints", flip_pairs=pairs)

    def shared_files(self, entries: Sequence[Any]) -> dict[str, bytes]:
        images: list[Entry] = []
        annotations: list[Entry] = []
        for image_id, (image, own) in enumerate(entries, 1):
            images.append(image | {"id": image_id})
            annotations += [each | {"id": n, "image_id": image_id} for n, each in enumerate(own, len(annotations) + 1)]
        document = self._file.document | {"images": images, "annotations": annotations}
        return {self._path.name: json.dumps(document).encode() + b"\n"}

    def _with_outlines(self, config: Config) -> Config:
        """A file of boxes alone leaves the config as it is, so that earlier journals still fit it."""
        forms = {type(given) for each in self._annotations if (given := shapes.segmentation_of(each))}
        self._layout = self._layout._replace(polygons=list in forms or self._layout.rotated)
        if dict in forms:
            if any(getattr(node.model, "mask_fill", None) == 1 for node in walk(build_all_nodes(config))):
                raise StaleError(f"{self._path}: a step's mask_fill of 1 would become part of each RLE; choose another")
            config = config.model_copy(
                update={"targets": config.targets | {"masks": InstanceMasksOptions(format="coco")}}
            )
        if forms or self._layout.rotated:
            return with_outlines(config, "cxcywhr" if self._layout.rotated else None)
        return config

    def _drop_unsound_segmentations(self) -> None:
        if faults := [fault for unsound in self._unsound.values() for fault in unsound.values()]:
            note(f"Leaving out {counted(len(faults), 'faulty segmentation')}, such as {one_line(faults[0])}.")
        for name, unsound in self._unsound.items():
            for place in unsound:
                self._images[name].annotations[place].pop("segmentation", None)
            unsound.clear()

    def _keypoint_counts(self) -> set[int]:
        return set(map(shapes.keypoint_count, self._annotations)) - {0}
