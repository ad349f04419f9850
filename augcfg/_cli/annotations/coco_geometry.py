"""The geometry of a COCO annotation that is not carried, and the annotation without it."""

import math
import re
from contextlib import suppress

from augcfg._cli.annotations.coco_file import Entry

# Keys that place something in the image, in COCO, its panoptic, DensePose and whole-body forms, and others' exports.
_GEOMETRY = re.compile(r"segm|polygon|mask|box|kpts|points|landmark|^dp_|^rle$|^obb$", re.IGNORECASE)


def uncarried(annotation: Entry) -> list[str]:
    keys = [key for key, value in annotation.items() if value and isinstance(value, list | dict)]
    shapes = [key for key in keys if key not in ("bbox", "keypoints") and _GEOMETRY.search(key)]
    return shapes + ["rotation"] * bool(_rotation(annotation))


def without_uncarried(annotation: Entry) -> Entry:
    """A rotated box becomes the upright one around it."""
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
    """In radians. CVAT gives the box unturned, with the degrees by which it turns about its centre."""
    for holder in annotation.get("attributes"), annotation:
        if isinstance(holder, dict) and "rotation" in holder and annotation.get("bbox"):
            with suppress(TypeError, ValueError, OverflowError):  # Such as an attribute that names a pose.
                if (degrees := float(holder["rotation"]) % 180) > 0:
                    return math.radians(degrees)
    return 0.0
