"""A YOLO folder as a data set."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import get_args

import numpy as np

from augcfg._annotation_files import yolo
from augcfg._annotation_files.yolo import Row, Task
from augcfg._annotation_files.yolo_task import task_of
from augcfg._errors import InputError
from augcfg._model.hints import short_repr
from augcfg.datasets import _yolo_layout as layout
from augcfg.datasets._base import AnnotatedImages, Item, as_coco_polygons, as_floats, chosen_extras, read_bytes

_HOW_TO_SAY = 'task="obb", task="segment" or keypoints=K'
_HELD = {"detect": (), "segment": ("polygons", "masks"), "obb": ("rotated_boxes",), "pose": ("keypoints",)}


class YoloDataset(AnnotatedImages[list[Row]]):
    """The images of a YOLO folder, each as a dict of `image` (a path), `boxes` (`xyxy` pixels), `labels` and `extras`.

    Args:
        path: A `data.yaml` or a folder.
        split: The part to read, such as `val`. By default it is `train`.
        task: What the rows are, where the files do not say: `segment` for polygons, or `obb` for rotated boxes.
        keypoints: How many keypoints a row of a pose has, where the files do not say.
        extras: Which of `polygons`, `masks`, `keypoints` and `rotated_boxes` the items have. By default they have those
            that the rows have, but no `masks`.
        skip_faulty: Whether an image that is missing or has a faulty row is left out with a warning. Otherwise it is an
            `InputError`.
        exif_orientation: Whether the rows are of the pictures as their EXIF tags turn them. The plan's
            `input.exif_orientation` must agree, which `overrides` sees to.
    """

    __module__ = "augcfg.datasets"
    task: Task
    """What the rows are read as."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str | None = None,
        *,
        task: Task | None = None,
        keypoints: int | None = None,
        extras: Collection[str] | None = None,
        skip_faulty: bool = False,
        exif_orientation: bool = True,
    ) -> None:
        given = Path(path).absolute()
        file = layout.description_in(given) if given.is_dir() else given
        stated = layout.read_description(file) if file else layout.Description()
        images = layout.described_images(file, stated, split or "train") if file else layout.folder_images(given, split)
        labels = list(map(layout.label_file, images))
        if not images:
            raise InputError(f"{path}: has no images{f' in the split {split!r}' if split else ''}")
        if not any(labels):
            raise InputError(f"{path}: no image has a label file, as '{images[0]}' would beside it or under labels/")
        self._keypoints = keypoints or (stated.kpt_shape[0] if stated.kpt_shape else 0)
        self.task = self._checked_task(task or stated.task) or task_of(filter(None, labels), _HOW_TO_SAY)
        self.extras = chosen_extras(extras, _HELD[self.task], path)
        self.flip_pairs = tuple([(a, b) for a, b in enumerate(stated.flip_idx) if a < b])
        names = [name for _, name in sorted(stated.names.items())] or _listed_names(given, next(filter(None, labels)))
        self._limit, self._count = len(names) or stated.nc or layout.MOST_CLASSES, stated.nc
        super().__init__(zip(images, labels, strict=True), self._read, skip_faulty, exif_orientation)
        self.classes = names or list(map(str, range(self._count)))

    def _checked_task(self, task: Task | None) -> Task | None:
        if task not in (None, *get_args(Task)):
            raise InputError(f"task is {short_repr(task)}, but must be one of {', '.join(get_args(Task))}")
        if not isinstance(self._keypoints, int) or self._keypoints < 0 or (task == "pose" and not self._keypoints):
            raise InputError("give the number of a pose's points, as keypoints=17 or as kpt_shape in data.yaml")
        if self._keypoints and task not in (None, "pose"):
            raise InputError(f"task is {task!r}, but rows with keypoints are poses; to ignore those, pass extras=()")
        return "pose" if self._keypoints else None if task == "detect" else task  # Detectors train on polygons too.

    def _read(self, files: tuple[Path, Path | None]) -> tuple[Path, list[Row]]:
        image, label = files
        if not os.path.isfile(image):  # noqa: PTH113, as it never raises
            raise InputError(f"{image}: does not exist")
        rows = yolo.parse_rows(read_bytes(label), str(label), self.task, self._keypoints, self._limit) if label else []
        self._count = max([self._count, *(row.number + 1 for row in rows)])
        return image, rows

    def _targets(self, stored: list[Row], size: tuple[int, int]) -> Item:
        labels = np.array([row.number for row in stored], np.int64)
        item: Item = {"boxes": as_floats(yolo.boxes_of(stored, size)), "labels": labels}
        if "polygons" in self.extras:
            item["polygons"] = [list(map(as_floats, rings)) for rings in yolo.polygons_of(stored, size)]
        if "masks" in self.extras:
            item["masks"] = list(map(as_coco_polygons, yolo.polygons_of(stored, size)))
        if "keypoints" in self.extras:
            item["keypoints"] = as_floats(yolo.keypoints_of(stored, size, self._keypoints))
        if "rotated_boxes" in self.extras:
            item["rotated_boxes"] = as_floats(yolo.corners_of(stored, size))
        return item


def _listed_names(given: Path, label: Path) -> list[str]:
    """Those in a `classes.txt` beside the labels, or in a folder above them within the data set."""
    root = given if given.is_dir() else given.parent
    folders = [label.parent, *(folder for folder in label.parents if folder.is_relative_to(root)), root]
    file = next(filter(os.path.isfile, (folder / yolo.CLASS_NAMES for folder in folders)), None)
    return yolo.class_names(read_bytes(file)) if file else []
