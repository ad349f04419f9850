"""YOLO text files: one row for each object, with its class and its box's centre and size as fractions."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from augcfg._cli.annotations.base import Annotation, Dataset, StaleError, with_plain_coordinates
from augcfg._cli.annotations.matching import files_by_input
from augcfg._cli.inputs import Input
from augcfg._cli.messages import counted, note
from augcfg._cli.results import Result
from augcfg._compiler.steps import build_all_nodes, walk
from augcfg._config import Config
from augcfg._errors import InputError
from augcfg._model.hints import short_repr

_CLASS_NAMES = "classes.txt"
_FARTHEST_POINT = 10
"""A keypoint may lie well outside the image, but a larger value than this is taken to be in pixels."""
_ROW = "a row is `class x y width height`"


class Row(NamedTuple):
    label: str
    box: list[float]
    keypoints: list[float]
    confidence: list[str]
    """The sixth column that a detector's predictions have, or nothing."""


def parse_rows(data: bytes, where: str, keypoints: int | None = None) -> list[Row]:
    """The rows of a label file. Each has `keypoints` points after its box, if that is given."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{where}: is not UTF-8 text; save it as UTF-8") from None
    rows: list[Row] = []
    for number, line in enumerate(text.splitlines(), 1):
        if words := line.split():
            rows.append(_parse_row(words, f"{where}:{number}", keypoints))
            if len(rows[-1].keypoints) != len(rows[0].keypoints):
                raise InputError(f"{where}:{number}: either every row's keypoints have a visibility, or none do")
    return rows


def _parse_row(words: list[str], where: str, keypoints: int | None) -> Row:
    label, *values = (_number(word, where) for word in words)
    if label < 0 or not label.is_integer():
        raise InputError(f"{where}: the class is {short_repr(words[0])}, but must be a whole number from 0")
    if keypoints and len(words) not in (counts := (5 + 2 * keypoints, 5 + 3 * keypoints)):
        raise InputError(f"{where}: has {len(words)} values, but a box and {keypoints} keypoints make one of {counts}")
    if len(words) < 5:
        raise InputError(f"{where}: has {len(words)} of 5 values; {_ROW}")
    if not keypoints and len(words) > 6:
        raise StaleError(
            f"{where}: a row of {len(words)} values is a polygon or a pose, which would not follow the pixels. "
            "For poses give the number of keypoints with --pose; convert polygons to boxes, or to masks for --masks"
        )
    box = values[:4]
    # Boxes may overhang the image, but a value over 2 is taken to be in pixels.
    if min(box[2:]) < 0 or max(map(abs, box)) > 2:
        raise InputError(f"{where}: the box is {box}, but must be fractions of the image's size; {_ROW}")
    if not keypoints:
        return Row(words[0], box, [], words[5:])
    for x, y, *flag in np.reshape(values[4:], (keypoints, -1)).tolist():
        labelled = flag != [0] if flag else min(x, y) >= 0
        if labelled and max(abs(x), abs(y)) > _FARTHEST_POINT:
            raise InputError(f"{where}: a keypoint is at {[x, y]}, but must be in fractions of the image's size")
    return Row(words[0], box, values[4:], [])


def _number(word: str, where: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(word)) and abs(value) < 2**31:
            return value
    raise InputError(
        f"{where}: {short_repr(word)} is not a usable number; {_ROW}, with spaces between and decimal points"
    )


@dataclass
class YoloLabels(Annotation):
    folder = "labels/"
    path: Path | None
    """`None` for an image with no objects."""
    keypoints: int | None

    def rows(self) -> list[Row]:
        return [] if self.path is None else parse_rows(self.path.read_bytes(), str(self.path), self.keypoints)

    def targets(self, size: tuple[int, int]) -> dict[str, Any]:
        rows, scale = self.rows(), np.array(size[::-1])
        centres, extents = np.reshape([row.box for row in rows], (-1, 2, 2)).swapaxes(0, 1) * scale
        targets: dict[str, Any] = {"boxes": np.hstack([centres - extents / 2, centres + extents / 2]), "labels": rows}
        if self.keypoints:
            points = np.reshape([row.keypoints for row in rows], (len(rows), self.keypoints, -1 if rows else 3))
            # With no visibility column, a point is unlabelled if it is negative or, by an older custom, at the origin.
            labelled = (points >= 0).all(axis=-1, keepdims=True) & points.any(axis=-1, keepdims=True)
            flags = points[..., 2:] if points.shape[-1] == 3 else 2.0 * labelled
            targets["keypoints"] = np.concatenate([points[..., :2] * scale, flags], axis=-1)
        return targets

    def files(self, result: Result, stem: str) -> dict[str, bytes]:
        scale, out, lines = np.array(result.size[::-1]), result.targets, []
        has_flags = any(map(self._has_flags, out["labels"]))  # A partner's file may differ, but one file has one form.
        for place, row in enumerate(out["labels"]):
            low, high = np.reshape(out["boxes"][place], (2, 2)) / scale
            values = [*(low + high) / 2, *(high - low)]
            if self.keypoints:
                for x, y, flag in out["keypoints"][place]:
                    point = (x, y) / scale * (flag != 0)
                    values += [*point, flag] if has_flags else [*point] if flag else [-1, -1]
            numbers = (f"{value + 0.0:.6f}".rstrip("0").rstrip(".") for value in values)  # Adding 0.0 turns -0 into 0.
            lines.append(" ".join([row.label, *numbers, *row.confidence]) + "\n")
        return {f"{self.folder}{stem}.txt": "".join(lines).encode()}

    def identity(self) -> object:
        if self.keypoints and not all(map(self._has_flags, self.rows())):
            return "yolo", self.keypoints, "hidden is negative"  # Release 0.1.0 wrote zeros, so its files are not kept.
        return "yolo", self.keypoints

    def _has_flags(self, row: Row) -> bool:
        return len(row.keypoints) // 3 == self.keypoints


class YoloFolder(Dataset):
    def __init__(self, given: Path, inputs: Sequence[Input], keypoints: int | None) -> None:
        self._keypoints = keypoints
        self._files = files_by_input(given, inputs, lambda path: path.suffix.lower() == ".txt", "label file")
        if unlabelled := len(inputs) - len(self._files):
            note(f"Taking {counted(unlabelled, 'image')} with no label file to have no objects.")
        self._classes = (given if given.is_dir() else given.parent) / _CLASS_NAMES
        self._class_list = self._classes.read_bytes() if self._classes.is_file() else b""
        self._names = [name.strip() for name in self._class_list.decode("utf-8-sig", "replace").splitlines()]
        self.files_read = [self._classes, *(path for paths in self._files.values() for path in paths)]

    def annotation_of(self, item: Input) -> YoloLabels:
        return YoloLabels(self._files.get(item.name, [None])[0], self._keypoints)

    def caption(self, label: Row) -> str:
        number = int(float(label.label))
        return self._names[number] if number < len(self._names) else str(number)

    def adapt(self, config: Config) -> Config:
        mirrors = any(node.model.op in ("flip", "transpose") for node in walk(build_all_nodes(config)))
        if mirrors and (self._keypoints or 0) > 1 and not getattr(config.targets.get("keypoints"), "flip_pairs", ()):
            note("Warning: mirroring swaps no left and right keypoints without targets.keypoints.flip_pairs.")
        return with_plain_coordinates(config)

    def refuse_stale(self, drop: bool) -> None:
        """Refuses polygon and pose rows even with `drop`, since their objects would be left without a label."""
        for path, *_ in self._files.values():
            try:
                parse_rows(path.read_bytes(), str(path), self._keypoints)
            except StaleError:
                raise
            except (InputError, OSError):
                continue  # It fails its own image only.

    def shared_files(self, entries: Sequence[Any]) -> dict[str, bytes]:
        return {YoloLabels.folder + _CLASS_NAMES: self._class_list} if self._class_list else {}
