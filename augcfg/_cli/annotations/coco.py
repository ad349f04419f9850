"""Transforms the boxes and keypoints of a COCO JSON file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from augcfg._cli.annotations.base import Annotation, Dataset, StaleError, with_plain_coordinates, with_target_options
from augcfg._cli.annotations.coco_file import Entry, parse_coco, perhaps_geometry, uncarried, without_uncarried
from augcfg._cli.annotations.matching import match_endings, match_names
from augcfg._cli.inputs import Input
from augcfg._cli.messages import counted, note
from augcfg._cli.results import Result
from augcfg._config import Config
from augcfg._errors import InputError
from augcfg._model.hints import short_repr

_LINKS_TO_ORIGINAL = "coco_url", "flickr_url", "path"
_CLASS_LISTS = "neg_category_ids", "not_exhaustive_category_ids"
"""What LVIS says of a whole image."""
_UNAMBIGUOUSLY = "under a name or an ending that fits no other"


@dataclass
class CocoImage(Annotation):
    """One image's entries. Journals hash its `repr`, so the names of the class and its fields must not change."""

    path = None
    image: Entry
    objects: list[Entry]
    """The annotations that have a box."""
    others: list[Entry]
    """The annotations of the whole image, such as captions."""
    class_names: list[str]
    half_pixel: float = field(repr=False)
    """Added to the file's keypoints to make them continuous: 0.5 if they are pixel indices, or else 0."""
    least_keypoints: int = field(repr=False)
    """Each object is padded with hidden keypoints to this many, so that it can be joined to other images' objects."""

    def targets(self, size: tuple[int, int]) -> dict[str, Any]:
        stated = self.image.get("height") or size[0], self.image.get("width") or size[1]
        if stated != size:
            turned = "; if its boxes ignore its EXIF orientation, or follow it, set input.exif_orientation to match"
            raise InputError(
                f"the COCO file gives it a width of {stated[1]} and a height of {stated[0]}, "
                f"but they are {size[1]} and {size[0]}{turned if stated == size[::-1] else ''}"
            )
        boxes = np.reshape([each["bbox"] for each in self.objects], (-1, 4))
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        targets: dict[str, Any] = {"boxes": corners, "labels": self.objects}
        points = [each.get("keypoints") or [] for each in self.objects]
        if longest := max([3 * self.least_keypoints, *map(len, points)]):
            padded = [own + [0.0] * (longest - len(own)) for own in points]
            targets["keypoints"] = np.reshape(padded, (len(points), longest // 3, 3)) + self._offset
        return targets

    def entry(self, result: Result, image_name: str) -> Any:
        out, annotations = result.targets, []
        for place, given in enumerate(out["labels"]):
            left, top, right, bottom = map(float, out["boxes"][place])
            box = [round(value, 3) for value in (left, top, right - left, bottom - top)]
            annotation = given | {"bbox": box, "area": round(box[2] * box[3], 3)}
            if count := len(annotation.get("keypoints") or ()) // 3:
                points = (out["keypoints"][place][:count] - self._offset).tolist()
                rows = [[round(x, 3), round(y, 3), int(flag)] if flag else [0, 0, 0] for x, y, flag in points]
                annotation["keypoints"] = [value for row in rows for value in row]
                annotation["num_keypoints"] = sum(row[2] > 0 for row in rows)
            annotations.append(annotation)
        image = {key: value for key, value in self.image.items() if key not in _LINKS_TO_ORIGINAL}
        image |= {"file_name": image_name, "height": result.size[0], "width": result.size[1]}
        return [image, annotations + self.others]

    def identity(self) -> object:
        return (self, self.half_pixel) if self.half_pixel else self

    @property
    def _offset(self) -> tuple[float, float, float]:
        return self.half_pixel, self.half_pixel, 0


class CocoDataset(Dataset):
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
        self._half_pixel, self._least_keypoints = 0.0, 0

    @property
    def _annotations(self) -> list[Entry]:
        return [each for image in self._images.values() if not image.faults for each in image.annotations]

    def annotation_of(self, item: Input) -> CocoImage:
        if item.name not in self._images:
            advice = "add it there, or leave it out of the run"
            raise InputError(f"it is not among the images of '{self._path}' {_UNAMBIGUOUSLY}; {advice}")
        image = self._images[item.name]
        if image.faults:
            raise InputError(f"{self._path}: {image.faults[0]}")
        kept = list(map(without_uncarried, image.annotations))
        objects = [each for each in kept if each.get("bbox")]
        names = list(map(self.caption, objects))
        others = [each for each in kept if not each.get("bbox")]
        return CocoImage(image.entry, objects, others, names, self._half_pixel, self._least_keypoints)

    def caption(self, label: Entry) -> str:
        category = str(label.get("category_id", ""))
        return str(self._file.categories.get(category, {}).get("name", category))

    def prepare_to_mix(self) -> None:
        self._least_keypoints = max(self._keypoint_counts(), default=0)
        of_whole = [repr(key) for key in _CLASS_LISTS if any(each.entry.get(key) for each in self._images.values())]
        if boxless := sum(not each.get("bbox") for each in self._annotations):
            of_whole.append(f"{counted(boxless, 'annotation')} with no box")
        if of_whole:
            note(
                f"Warning: {self._path} describes whole images, by {' and '.join(of_whole)}. "
                "A mixed output has only its own input's, which may be untrue of its partners."
            )

    def refuse_stale(self, drop: bool) -> None:
        if doubtful := sorted({short_repr(key) for each in self._annotations for key in perhaps_geometry(each)}):
            note(f"Warning: copying {', '.join(doubtful)} unchanged, so any geometry there will not follow the pixels.")
        stale = [each for each in self._annotations if uncarried(each)]
        if not stale:
            return
        keys = ", ".join(sorted({short_repr(key) for each in stale for key in uncarried(each)}))
        where = f"{counted(len(stale), 'annotation')} (the first has the id {short_repr(stale[0].get('id'))})"
        upright = " A rotated box then becomes the upright one around it." if "'rotation'" in keys else ""
        if not drop:
            raise StaleError(
                f"{self._path}: {keys} in {where} would not follow the pixels, as only bbox and keypoints are carried. "
                "Pass --drop-stale to write the file without them, and --masks to carry segmentations as masks."
                + upright
            )
        note(f"Leaving out {keys} in {where}.{upright}")

    def adapt(self, config: Config) -> Config:
        self._half_pixel = 0.5 if getattr(config.targets.get("keypoints"), "coordinates", None) == "index" else 0.0
        config = with_plain_coordinates(config)
        posed = [each for each in self._annotations if each.get("keypoints")]
        pairs = getattr(config.targets["keypoints"], "flip_pairs", ())
        if posed and not pairs and (pairs := self._pairs_by_name(posed)):
            note(f"Swapping {counted(len(pairs), 'pair')} of left and right keypoints under mirroring, by their names.")
        if pairs and len(self._keypoint_counts()) > 1:
            self._fail_miscounted()
        if pairs and len(counts := self._keypoint_counts()) > 1:
            raise StaleError(
                f"{self._path}: objects have {' or '.join(map(str, sorted(counts)))} keypoints, "
                "so one list of flip_pairs cannot fit them all; run each kind with a COCO file of its own"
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

    def _keypoint_counts(self) -> set[int]:
        return {len(each["keypoints"]) // 3 for each in self._annotations if each.get("keypoints")}

    def _fail_miscounted(self) -> None:
        """Marks as faulty each image with an object that has more or fewer keypoints than its category names."""
        for image in self._images.values():
            for each in () if image.faults else image.annotations:
                count = len(each.get("keypoints") or ()) // 3
                named = len(self._file.categories.get(str(each.get("category_id")), {}).get("keypoints") or ())
                if count and named not in (0, count):
                    which = f"the annotation with the id {short_repr(each.get('id'))}"
                    image.faults.append(f"{which} has {counted(count, 'keypoint')}, but its category names {named}")

    def _pairs_by_name(self, posed: Sequence[Entry]) -> tuple[tuple[int, int], ...]:
        """The `flip_pairs` that the categories' keypoint names imply, such as `left_eye` and `right_eye`."""
        categories = (self._file.categories.get(key, {}) for key in {str(each.get("category_id")) for each in posed})
        found = {_left_right_pairs(category.get("keypoints") or []) for category in categories}
        if len(found) > 1:
            raise StaleError(
                f"{self._path}: its categories have their left and right keypoints in different places, "
                "so mirroring would mislabel some; run each kind with a COCO file of its own"
            )
        return found.pop()


def _left_right_pairs(names: Sequence[str]) -> tuple[tuple[int, int], ...]:
    places = {name.lower(): place for place, name in enumerate(names)}
    mirrored = {name: name.replace("left", "right") for name in places if "left" in name and "right" not in name}
    return tuple([(places[left], places[right]) for left, right in mirrored.items() if right in places])
