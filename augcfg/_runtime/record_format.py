"""How a record is laid out in JSON, and the checks on one that comes back."""

import json
import re
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from augcfg._compiler.timeline import Timeline
from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import ImageDTypeName
from augcfg._ir.geometry import MAX_COORDINATE
from augcfg._ir.numbers import Key, concrete
from augcfg._ir.voxel import Voxel
from augcfg._random.draws import StepNode
from augcfg._random.values import LARGEST, Domain

VERSION = 1
_Level = Annotated[float, Field(strict=True, ge=-LARGEST, le=LARGEST)]
_Extent = Annotated[int, Field(strict=True, ge=0, le=MAX_COORDINATE)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)


class _Voxel(_Part):
    edges: tuple[tuple[_Level, ...], ...]
    is_oriented: StrictBool

    def voxel(self, ndim: int) -> Voxel:
        is_square = [len(edge) for edge in self.edges if any(edge)] == [ndim] * ndim == list(map(len, self.edges))
        if not is_square or (self.is_oriented and ndim < 3):
            raise damaged("the voxel of its input does not suit its size")
        return Voxel(self.edges, self.is_oriented)


class _Input(_Part):
    """The canvas at the start of the recorded call."""

    kind: Literal["image", "video", "volume", "points"]
    size: Annotated[tuple[_Extent, ...], Field(min_length=2, max_length=3)]
    frames: Annotated[int, Field(strict=True, ge=0, le=2**24)] | None
    channels: Annotated[int, Field(strict=True, ge=1, le=2**20)]
    dtype: ImageDTypeName
    min_value: _Level
    max_value: Annotated[_Level, Field(gt=0)] | Literal["normalized"]
    """The second half of a split plan may be given data that has no full scale."""
    bgr: StrictBool
    axes: Annotated[str, Field(pattern="^F?(C?D?HW|D?H?WC)$")]
    voxel: _Voxel | None = None

    def canvas(self) -> Canvas:
        agrees = (len(self.size) == 3) == (self.kind == "volume") == ("D" in self.axes)
        if self.kind != "points":
            agrees &= (self.frames is not None) == ("F" in self.axes) and "H" in self.axes
            agrees &= 0 not in (*self.size, self.frames)
        if not agrees:
            raise damaged("the kind, size, frames and axes of its input disagree")
        dtype, levels = (
            np.dtype(self.dtype),
            (self.min_value, None if self.max_value == "normalized" else self.max_value),
        )
        canvas = Canvas(self.size, self.channels, self.frames, dtype, *levels, self.bgr, self.kind, self.axes)
        canvas.voxel = self.voxel.voxel(len(self.size)) if self.voxel else None
        return canvas


class RecordedSample(_Part):
    input: _Input
    taken: list[str]
    args: dict[str, Any]
    draws: dict[str, dict[Literal["values", "units", "keys", "observed"], dict[str, Any]]]
    partners: dict[str, list["Partner"]] = Field(default_factory=dict)
    """By mixing step."""


class Partner(RecordedSample):
    position: Annotated[int, Field(strict=True, ge=0)]
    """In the pool."""


class Record(RecordedSample):
    version: int
    steps: dict[str, str]
    epoch: Annotated[int, Field(strict=True, ge=0)] | None = None
    """Only if a step depends on it."""


def is_record(value: Any) -> bool:
    """Whether it looks like one, of a call with or without views."""
    return isinstance(value, Mapping) and "version" in value and ("draws" in value or "views" in value)


def damaged(fault: str) -> InputError:
    return InputError(f"the record is damaged: {fault}")


def read(record: Any, nodes: Sequence[StepNode]) -> Record:
    """Validates a record, and checks that it was made by these steps."""
    if not isinstance(record, Mapping):
        raise InputError(f'a record is the dict out["record"] of one sample, not a {type(record).__name__}')
    if "views" in record:
        raise InputError("the record is of a config with views, and this plan has none; use a plan with the same views")
    version = record.get("version")
    if getattr(version, "ndim", 0):
        raise InputError("these records were collated into tensors; keep them as a list, as augcfg.torch.collate does")
    if type(version) is not int or version < 1:
        raise InputError(f'this is not a record, as its version is {version!r:.80}; pass out["record"]')
    if version > VERSION:
        raise InputError(f"the record's version, {version}, is later than this augcfg reads, {VERSION}; upgrade augcfg")
    try:
        checked = Record.model_validate(dict(record))
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    _check_steps(checked.steps, nodes)
    if checked.epoch is None and (timeline := Timeline.of(nodes)):
        raise damaged(f"it has no epoch, which {timeline.step} depends on")
    return checked


def _check_steps(recorded: Mapping[str, str], nodes: Sequence[StepNode]) -> None:
    own = fingerprints(nodes)
    if own == recorded:
        return
    differing = [node.label for node in nodes if recorded.get(node.path) != own[node.path]]
    fault = f"this plan's {differing[0]} is not in it" if differing else "it has more of them than this plan"
    raise InputError(f"the record is of other steps: {fault}; use a plan with the same steps, order and arguments")


def fingerprints(nodes: Sequence[StepNode]) -> dict[str, str]:
    """Each step's position, operator and argument digest. Defaults are left out, so releases can add arguments."""
    prints = {}
    for place, node in enumerate(nodes, 1):
        arguments = node.model.model_dump(exclude_defaults=True, exclude={"op", "name", "before", "after"})
        data = json.loads(json.dumps(arguments, default=lambda value: type(value).__name__), parse_int=float)
        digest = blake2b(json.dumps(data, sort_keys=True).encode(), digest_size=6).hexdigest()
        prints[node.path] = f"{place} {node.model.op} {digest}"
    return prints


def input_to_json(canvas: Canvas) -> dict[str, Any]:
    voxel = canvas.voxel
    return {
        "kind": canvas.kind,
        "size": list(map(int, canvas.size)),
        "frames": canvas.frames,
        "channels": canvas.channels,
        "dtype": canvas.dtype.name,
        "min_value": float(canvas.min_value),
        "max_value": "normalized" if canvas.max_value is None else float(canvas.max_value),
        "bgr": canvas.bgr,
        "axes": canvas.axis_names,
    } | ({"voxel": {"edges": list(map(list, voxel.edges)), "is_oriented": voxel.is_oriented}} if voxel else {})


def to_json(value: Any) -> Any:
    """A number or a name as it is, a vector as a list, and per-frame values as `{"frames": [...]}`."""
    if isinstance(value, tuple):
        return list(map(to_json, value))
    return {"frames": value.tolist()} if isinstance(value, np.ndarray) else np.asarray(value).item()


def from_json(kept: Any, form: Any, domain: Domain) -> Any:
    """Undoes `to_json`, for a value that must have the shape of `form`. The caller prefixes any `ValueError`."""
    if isinstance(form, tuple):
        return tuple([from_json(*pair, domain) for pair in zip(_listed(kept, len(form)), form, strict=True)])
    if isinstance(form, np.ndarray):
        values = _listed(kept.get("frames") if isinstance(kept, Mapping) else None, len(form))
        return np.array([from_json(value, 0, domain) for value in values], form.dtype)
    if domain.names:
        if kept not in domain.names:
            raise ValueError(f"holds {kept!r:.80}, but must be one of {', '.join(domain.names)}")
        return kept
    low, high = domain.bounds
    if type(kept) not in (int, float) or not low <= kept <= high or (domain.integer and kept % 1):
        kind = "an integer" if domain.integer else "a number"
        raise ValueError(f"holds {kept!r:.80}, but must be {kind} from {low:g} to {high:g}")
    return int(kept) if domain.integer else float(kept)


def read_keys(kept: Any, form: Key) -> Key:
    texts = _listed(kept, np.size(concrete(form)))
    if not all(isinstance(text, str) and re.fullmatch("[0-9a-f]{16}", text) for text in texts):
        raise ValueError("must hold keys of 16 hexadecimal digits")
    keys = [int(text, 16) for text in texts]
    return np.array(keys, np.uint64) if isinstance(form, np.ndarray) else keys[0]


def _listed(kept: Any, length: int) -> Sequence[Any]:
    if not isinstance(kept, list | tuple) or len(kept) != length:
        raise ValueError(f"must hold {length} values")
    return kept
