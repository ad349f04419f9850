"""Reads and checks a COCO JSON file."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # Before Python 3.12, Pydantic takes no other.

from augcfg._core.errors import InputError
from augcfg.ops._hints import shown

Entry = dict[str, Any]
_Id = int | str
_Number = Annotated[float, Field(gt=-(2**31), lt=2**31, allow_inf_nan=False)]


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
    width: NotRequired[int | None]
    height: NotRequired[int | None]


class _Annotation(TypedDict):
    image_id: _Id
    category_id: NotRequired[_Id | None]
    bbox: NotRequired[Annotated[list[_Number], AfterValidator(_box)] | None]
    keypoints: NotRequired[Annotated[list[_Number], AfterValidator(_points)] | None]


class _Category(TypedDict):
    id: _Id
    keypoints: NotRequired[list[str] | None]


class _Document(TypedDict):
    images: list[_Image]
    annotations: NotRequired[list[_Annotation] | None]
    categories: NotRequired[list[_Category] | None]


_DOCUMENT = TypeAdapter(_Document)


@dataclass(slots=True)
class CocoFile:
    document: Entry
    """As it was read."""
    images: dict[str, tuple[Entry, list[Entry]]]
    """Each image's entry and its annotations, by its file's name with forward slashes."""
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
    by_id: dict[str, list[Entry]] = {}
    by_name: dict[str, tuple[Entry, list[Entry]]] = {}
    for image in images:
        name = image["file_name"].replace("\\", "/").removeprefix("./").lstrip("/")
        own: list[Entry] = []
        if name in by_name or by_id.setdefault(str(image["id"]), own) is not own:
            key = "file_name" if name in by_name else "id"
            raise InputError(f"{where}: two images have the {key} {shown(image[key])}; give each its own")
        by_name[name] = image, own
    for position, annotation in enumerate(annotations):
        if annotation.get("keypoints") and not annotation.get("bbox"):
            raise InputError(f"{where}: annotations[{position}] has keypoints but no bbox; add the object's box")
        by_id.get(str(annotation["image_id"]), []).append(annotation)
    # A file cut down to some of its images often keeps the others' annotations.
    orphans = len(annotations) - sum(map(len, by_id.values()))
    return CocoFile(document, by_name, {str(category["id"]): category for category in categories}, orphans)


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    steps = [step for step in fault["loc"] if step not in ("int", "str")]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if fault["type"] == "missing":
        return f"{place} is missing, but a COCO file needs it"
    return f"{place} is {shown(fault['input'])}: {fault['msg'].removeprefix('Value error, ')}"
