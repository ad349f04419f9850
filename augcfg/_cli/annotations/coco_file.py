"""Reads and checks a COCO JSON file, and finds the geometry in it that cannot be transformed."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # Before Python 3.12, Pydantic takes no other.

from augcfg._errors import InputError
from augcfg._model.hints import short_repr

Entry = dict[str, Any]
_Id = int | str
_Number = Annotated[float, Field(gt=-(2**31), lt=2**31, allow_inf_nan=False)]
# Keys that hold geometry in COCO, its panoptic, DensePose and whole-body variants, and other tools' exports.
_GEOMETRY = re.compile(r"segm|polygon|mask|box|kpts|points|landmark|^dp_|^rle$|^obb$", re.IGNORECASE)

_PERHAPS_GEOMETRY = re.compile(r"segm|polygon|^(angle|theta|cent(er|re|roid)|rle|obb)$", re.IGNORECASE)


def _box(values: list[float]) -> list[float]:
    if len(values) not in (0, 4) or min(values[2:], default=0) < 0:
        raise ValueError("a box is [x, y, width, height], with no negative extent")
    return values


def _points(values: list[float]) -> list[float]:
    if len(values) % 3:
        raise ValueError("keypoints are x, y and a visibility for each point")
    return values


class _Image(TypedDict):
    id: _Id
    file_name: str


class _Size(TypedDict):
    width: NotRequired[int | None]
    height: NotRequired[int | None]


class _Annotation(TypedDict):
    image_id: _Id


class _Object(TypedDict):
    category_id: NotRequired[_Id | None]
    bbox: NotRequired[Annotated[list[_Number], AfterValidator(_box)] | None]
    keypoints: NotRequired[Annotated[list[_Number], AfterValidator(_points)] | None]


class _Category(TypedDict):
    id: _Id
    keypoints: NotRequired[list[str] | None]


class _Document(TypedDict):
    """The keys that tie annotations to images. A fault here ends the run; one in other keys fails only its image."""

    images: list[_Image]
    annotations: NotRequired[list[_Annotation] | None]
    categories: NotRequired[list[_Category] | None]


_DOCUMENT, _SIZE, _OBJECT = TypeAdapter(_Document), TypeAdapter(_Size), TypeAdapter(_Object)


@dataclass(slots=True)
class ListedImage:
    entry: Entry
    annotations: list[Entry] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def checked(self, entry: Entry, schema: TypeAdapter[Any], place: str) -> Entry:
        """The entry with its values converted by `schema`. An invalid one is left as it is, and added to `faults`."""
        try:
            return entry | dict(schema.validate_python(entry))
        except ValidationError as error:
            self.faults.append(f"{place}.{_first_fault(error)}")
            return entry


@dataclass(slots=True)
class CocoFile:
    document: Entry
    """The whole file, unchanged."""
    images: dict[str, ListedImage]
    """By each file's name with forward slashes."""
    categories: dict[str, Entry]
    """By the id as text, since some tools write 1 in one place and "1" in another."""
    orphans: int
    """The number of annotations whose image is not listed."""


def parse_coco(data: bytes, where: str) -> CocoFile:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{where}: a COCO file is a JSON object of images, annotations and categories")
    try:
        checked: Any = _DOCUMENT.validate_python(document)
    except ValidationError as error:
        raise InputError(f"{where}: {_first_fault(error)}") from None
    images, annotations, categories = (
        [given | typed for given, typed in zip(document.get(key) or (), checked.get(key) or (), strict=True)]
        for key in ("images", "annotations", "categories")
    )
    by_id: dict[str, ListedImage] = {}
    by_name: dict[str, ListedImage] = {}
    for position, entry in enumerate(images):
        image = ListedImage(entry)
        image.entry = image.checked(entry, _SIZE, f"images[{position}]")
        name = entry["file_name"].replace("\\", "/").removeprefix("./").lstrip("/")
        for key, index, value in ("file_name", by_name, name), ("id", by_id, str(entry["id"])):
            if (first := index.setdefault(value, image)) is not image:
                for each in first, image:
                    each.faults.append(f"two images have the {key} {short_repr(entry[key])}; give each its own")
    orphans = 0
    for position, entry in enumerate(annotations):
        if (owner := by_id.get(str(entry["image_id"]))) is None:
            orphans += 1  # A file cut down to some of its images often keeps the others' annotations.
            continue
        owner.annotations.append(owner.checked(entry, _OBJECT, f"annotations[{position}]"))
        if entry.get("keypoints") and not entry.get("bbox"):
            owner.faults.append(f"annotations[{position}] has keypoints but no bbox; add the object's box")
    return CocoFile(document, by_name, {str(category["id"]): category for category in categories}, orphans)


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    steps = [step for step in fault["loc"] if step not in ("int", "str")]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if fault["type"] == "missing":
        return f"{place} is missing, but a COCO file needs it"
    return f"{place} is {short_repr(fault['input'])}: {fault['msg'].removeprefix('Value error, ')}"


def uncarried(annotation: Entry) -> list[str]:
    """The keys of an annotation whose geometry cannot be transformed, which is any but `bbox` and `keypoints`."""
    keys = [key for key, value in annotation.items() if value and isinstance(value, list | dict)]
    shapes = [key for key in keys if key not in ("bbox", "keypoints") and _GEOMETRY.search(key)]
    return [*shapes, "rotation"] if _rotation(annotation) else shapes


def perhaps_geometry(annotation: Entry) -> set[str]:
    """The keys and attributes that are copied unchanged, though their names suggest that they should have moved."""
    attributes = annotation.get("attributes")
    values = (attributes if isinstance(attributes, dict) else {}) | annotation
    keys = {key for key, value in values.items() if value and value is not True and _PERHAPS_GEOMETRY.search(key)}
    return keys - set(uncarried(annotation)) if keys else keys


def without_uncarried(annotation: Entry) -> Entry:
    """The annotation without those keys. A rotated box becomes the axis-aligned box around it."""
    dropped = uncarried(annotation)
    kept = {key: value for key, value in annotation.items() if key not in dropped}
    if angle := _rotation(annotation):
        left, top, width, height = annotation["bbox"]
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        across, down = width * cos + height * sin, width * sin + height * cos
        kept["bbox"] = [left + (width - across) / 2, top + (height - down) / 2, across, down]
        if isinstance(attributes := kept.get("attributes"), dict) and "rotation" in attributes:
            kept["attributes"] = attributes | {"rotation": 0.0}
    return kept


def _rotation(annotation: Entry) -> float:
    """A box's rotation in radians. CVAT stores the unrotated box, and the degrees that it turns about its centre."""
    for holder in annotation.get("attributes"), annotation:
        if isinstance(holder, dict) and "rotation" in holder and annotation.get("bbox"):
            with suppress(TypeError, ValueError, OverflowError):  # Such as an attribute that names a pose.
                if (degrees := float(holder["rotation"]) % 180) > 0:
                    return math.radians(degrees)
    return 0.0
