"""A COCO file as a data set."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augcfg._annotation_files import coco_objects as shapes
from augcfg._annotation_files.coco import ListedImage, check_size, parse_coco
from augcfg._annotation_files.coco_objects import Entry
from augcfg._errors import InputError
from augcfg._garbage import collection_paused
from augcfg._model.hints import short_repr
from augcfg._targets.items.rotation import is_turned, stated_rotation
from augcfg.datasets._base import AnnotatedImages, Item, as_coco_polygons, as_floats, chosen_extras, read_bytes


class CocoDataset(AnnotatedImages[tuple[Entry, Item]]):
    """The images of a COCO file, each as a dict of `image` (a path), `boxes` (`xyxy` pixels), `labels` and `extras`.

    Args:
        annotation_file: The JSON file of instances or keypoints.
        images: The folder that its file names start from. By default it is the annotation file's own.
        extras: Which of `polygons`, `masks`, `keypoints` and `rotated_boxes` the items have. By default they have those
            that the file has, but no `masks`, and no `polygons` if an object is run-length encoded.
        crowds: Whether to keep the objects that are marked as crowds. Items then also have `iscrowd`.
        skip_faulty: Whether an image that is missing or has a faulty annotation is left out with a warning. Otherwise
            it is an `InputError`.
        exif_orientation: Whether the annotations are of the pictures as their EXIF tags turn them. The plan's
            `input.exif_orientation` must agree, which `overrides` sees to.
    """

    __module__ = "augcfg.datasets"
    category_ids: list[int | str]
    """The file's `id` for each label."""
    image_ids: list[int | str]
    """The file's `id` for each item."""

    @collection_paused(all_survive=False)
    def __init__(
        self,
        annotation_file: str | os.PathLike[str],
        images: str | os.PathLike[str] | None = None,
        *,
        extras: Collection[str] | None = None,
        crowds: bool = False,
        skip_faulty: bool = False,
        exif_orientation: bool = True,
    ) -> None:
        self._path, self._crowds = Path(annotation_file), crowds
        self._folder = Path(self._path.parent if images is None else images).absolute()
        file = parse_coco(read_bytes(self._path), str(self._path))
        if not file.images:
            raise InputError(f"{self._path}: lists no images")
        listed = [each for image in file.images.values() for each in image.annotations]
        if listed and not any("bbox" in each or "segmentation" in each for each in listed):
            raise InputError(
                f"{self._path}: no annotation has a bbox or a segmentation; the first has {short_repr([*listed[0]])}. "
                "Give a file of instances, not one of captions or panoptic segments"
            )
        categories = sorted(file.categories.values(), key=lambda each: _in_order(str(each["id"])))
        self.classes = [str(each.get("name") or each["id"]) for each in categories]
        self.category_ids, self.image_ids = [each["id"] for each in categories], []
        self._labels = {str(number): label for label, number in enumerate(self.category_ids)}
        for image in file.images.values():
            if not crowds:
                image.keep([not is_crowd(each) for each in image.annotations])
        objects = [each for image in file.images.values() for each in image.annotations]
        held = _held(objects)
        if extras is None and any(map(shapes.rle_of, objects)):  # A plan that fits its boxes would drop every crowd.
            extras = set(held) - {"polygons", "masks"}
        self.extras = chosen_extras(extras, held, self._path)
        if "keypoints" in self.extras:
            file.fail_miscounted()
            posed = [each for image in file.images.values() if not image.faults for each in image.annotations]
            self._keypoints = max(map(shapes.keypoint_count, posed), default=0)
            self.flip_pairs = file.flip_pairs(posed, "give each kind its own file, or leave keypoints out of extras")
        super().__init__(file.images.items(), self._read, skip_faulty, exif_orientation)

    def _read(self, listed: tuple[str, ListedImage]) -> tuple[Path, tuple[Entry, Item]]:
        name, image = listed
        unsound = image.check_segmentations(only_boxless=not self._has_outlines)
        if fault := next(iter([*image.faults, *unsound.values()]), None) or self._fault_of_objects(image):
            raise InputError(f"{self._path}: {fault}")
        # A name that starts with a slash is either a whole path, or one from the top of the folder.
        places = self._folder / name, self._folder / image.entry["file_name"]
        if not (path := next(filter(os.path.isfile, places), None)):
            where = f"'{self._folder}', the folder given as images"
            raise InputError(f"{self._path}: the image {short_repr(name)} is not in {where}")
        self.image_ids.append(image.entry["id"])
        size = {key: image.entry.get(key) for key in ("height", "width")}
        return path, (size, self._item([each for each in image.annotations if each.get("bbox")]))

    @property
    def _has_outlines(self) -> bool:
        return "polygons" in self.extras or "masks" in self.extras

    def _fault_of_objects(self, image: ListedImage) -> str:
        for position, each in zip(image.positions, image.annotations, strict=True):
            if self._has_outlines and (given := each.get("segmentation")) and not isinstance(given, list | dict):
                return f"annotations[{position}].segmentation is {short_repr(given)}, but must be polygons or RLE"
            if each.get("bbox") and str(category := each.get("category_id")) not in self._labels:
                return f"annotations[{position}].category_id is {short_repr(category)}, which no category has"
            if each.get("bbox") and is_turned(stated_rotation(each)):
                return (
                    f"annotations[{position}].rotation could turn either way; "
                    "give the degrees, clockwise about the centre, as attributes.rotation"
                )
        return ""

    def _item(self, objects: Sequence[Entry]) -> Item:
        labels = [self._labels[str(each["category_id"])] for each in objects]
        item: Item = {"boxes": as_floats(shapes.boxes_of(objects)), "labels": np.array(labels, np.int64)}
        if "polygons" in self.extras:
            item["polygons"] = [list(map(as_floats, shapes.rings_of(each))) for each in objects]
        if "masks" in self.extras:
            item["masks"] = [shapes.rle_of(each) or as_coco_polygons(shapes.rings_of(each)) for each in objects]
        if "keypoints" in self.extras:
            item["keypoints"] = as_floats(shapes.keypoints_of(objects, self._keypoints))
        if "rotated_boxes" in self.extras:
            item["rotated_boxes"] = as_floats(shapes.rotated_boxes_of(objects))
        if self._crowds:
            item["iscrowd"] = np.array(list(map(is_crowd, objects)), np.int64)
        return item

    def _targets(self, stored: tuple[Entry, Item], size: tuple[int, int]) -> Item:
        check_size(stored[0], size, "exif_orientation")
        return stored[1]

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | ({"targets.iscrowd.kind": "labels"} if self._crowds else {})


def _held(objects: Sequence[Entry]) -> list[str]:
    """Polygons must outline every object that is segmented, but for crowds, which COCO always gives as RLE."""
    found = {
        "polygons": any(isinstance(shapes.segmentation_of(each) or None, list) for each in objects)
        and all(map(is_crowd, filter(shapes.rle_of, objects))),
        "masks": any(map(shapes.segmentation_of, objects)),
        "keypoints": any(each.get("keypoints") for each in objects),
        "rotated_boxes": any(is_turned(shapes.rotation_of(each)) for each in objects),
    }
    return [name for name in found if found[name]]


def is_crowd(annotation: Entry) -> bool:
    return annotation.get("iscrowd") in (1, "1")


def _in_order(number: str) -> tuple[int, int, str]:
    """Sorts whole numbers by value, and then other ids as text."""
    return (0, len(number), number) if number.isdecimal() else (1, 0, number)
