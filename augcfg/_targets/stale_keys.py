"""Finds what passes through beside a mixing step, and would describe only one of the samples in the result."""

import re
from collections.abc import Collection, Iterator, Mapping
from numbers import Number
from typing import Any

from augcfg._targets.kinds import varies_in_length

# Words in a key's name. The first set that has one decides, so `label_path` is no label, and `class_id` no identifier.
_PLACES = {"path", "file", "filename", "url", "uri"}
_CONTENTS = {
    *("label", "labels", "class", "classes", "cls", "category", "categories", "target", "targets", "y"),
    *("area", "iscrowd", "bbox", "bboxes", "segmentation", "annotations", "objects"),
}
_IDENTITIES = {"id", "uid", "idx", "index", "key", "size", "shape", "width", "height", "meta"}

DECLARE = "declare it in the config, as in targets.{}: {{kind: class, classes: N}}"


def stale_keys(row: Mapping[str, Any], taken: Collection[str]) -> Iterator[tuple[str, str]]:
    """Words for each such key, and its remedy. `taken` are the keys that are used, or are meant to stay."""
    for name, value in row.items():
        if name not in taken and _describes_contents(str(name), value):
            if varies_in_length(name, row) or _has_a_row_an_instance(value, row):
                remedy = "to keep a value with its instance, make it a column of labels"
            elif name == "labels":
                remedy = "if it is a class, rename it to label and " + DECLARE.format("label")
            else:
                remedy = "if it is a class, " + DECLARE.format(name)
            yield f"the key {name!r}", f"{remedy}; to keep it as it is, pass unmixed=[{name!r}]"


def _describes_contents(name: str, value: Any) -> bool:
    words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))
    if value is None or words & _PLACES:
        return False
    is_data = isinstance(value, Number | list | tuple) or hasattr(value, "shape")
    return bool(words & _CONTENTS) or (is_data and not words & _IDENTITIES)


def _has_a_row_an_instance(value: Any, row: Mapping[str, Any]) -> bool:
    has_rows = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return has_rows and hasattr(row.get("boxes"), "__len__") and len(row["boxes"]) == len(value)
