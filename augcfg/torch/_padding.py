"""Pads a batch's items to one size. It pads at the far ends, so that coordinates in pixels stay right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import torch

from augcfg._errors import InputError
from augcfg._runtime.plan import Plan, engine_of
from augcfg._runtime.sample_keys import integer
from augcfg._targets.boxes import BoxesOptions
from augcfg._targets.declared import DeclaredTargets
from augcfg._targets.kinds import MAIN_TARGETS

_MASK = "padding_mask"
_Size = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Padding:
    declared: DeclaredTargets
    """The plan's, for the layout, each target's kind and fill, and the format of boxes."""
    fields: tuple[str | None, ...]
    size: int | _Size | None
    multiple: int
    value: float
    rescale_boxes: bool

    @classmethod
    def of(cls, plan: Any, fields: Any, size: Any, multiple: Any, value: Any, rescale_boxes: bool) -> Self:
        if not isinstance(plan, Plan):
            raise InputError(
                "padding needs the plan that made the items, for their layout, fills and box formats; use "
                "functools.partial(collate, pad_to=..., plan=plan)"
            )
        if engine_of(plan).config.views:
            raise InputError("the results of views are not padded; end each view with a fixed size")
        if not isinstance(value, Real):
            raise InputError(f"pad_value must be one number, not {value!r:.80}")
        if isinstance(size, str) and size != "largest":
            raise InputError(f"pad_to is {size!r}, but must be 'largest', one length or [height, width]")
        if size is None or isinstance(size, str):
            size = None
        else:
            size = tuple([_length("pad_to", each) for each in size]) if np.ndim(size) else _length("pad_to", size)
        multiple = 1 if multiple is None else _length("pad_multiple", multiple)
        names = (fields,) if isinstance(fields, str) else tuple(fields)
        return cls(engine_of(plan).declared, names, size, multiple, float(value), rescale_boxes)

    def apply(self, items: Sequence[Any]) -> list[Any]:
        """The padded items. A dict gains the key `padding_mask`, and a tuple or a bare image a last entry."""
        if all(isinstance(item, Mapping) for item in items):
            return [row | {_MASK: mask} for row, mask in self._rows(items)]
        items = [item if isinstance(item, tuple) else (item,) for item in items]
        if all(map(self._is_outer, items)):
            columns = zip(*items, strict=True)
            padded = [self.apply(each) if isinstance(each[0], tuple | Mapping) else each for each in columns]
            return list(zip(*padded, strict=True))
        rows = self._rows(list(map(self._as_row, items)))
        return [(*self._entries(item, row), mask) for item, (row, mask) in zip(items, rows, strict=True)]

    def _is_outer(self, item: tuple[Any, ...]) -> bool:
        """Whether it holds whole items, as `with_index` and a list of plans give."""
        first = item[0]
        return isinstance(first, tuple) or (isinstance(first, Mapping) and any(name in first for name in MAIN_TARGETS))

    def _as_row(self, item: tuple[Any, ...]) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for position, entry in enumerate(item[len(self.fields) :], len(self.fields)):
            if isinstance(entry, Mapping):
                row |= entry
            elif getattr(entry, "ndim", 0) > 1:
                raise InputError(
                    f"entry {position} looks like a mask, boxes or another view; to pad, give collate the data set's "
                    "fields too, as in fields=('image', 'mask'), or pass it through with fields=('image', None)"
                )
        return row | {name: entry for name, entry in zip(self.fields, item, strict=False) if name}

    def _entries(self, item: tuple[Any, ...], row: Mapping[str, Any]) -> list[Any]:
        named = [row[name] if name else entry for name, entry in zip(self.fields, item, strict=False)]
        return named + [
            {key: value if key in self.fields else row[key] for key, value in entry.items()}
            if isinstance(entry, Mapping)
            else entry
            for entry in item[len(self.fields) :]
        ]

    def _rows(self, rows: Sequence[Mapping[str, Any]]) -> list[tuple[dict[str, Any], torch.Tensor]]:
        """Each row with its targets padded, and where the padding is."""
        main = next((name for name in MAIN_TARGETS if all(row.get(name) is not None for row in rows)), "points")
        if main == "points":
            raise InputError(f"to be padded, every item needs an image, a video or a volume; one has {list(rows[0])}")
        if any(_MASK in row for row in rows):
            raise InputError(f"an item already has the key {_MASK}, which padding would replace; rename it")
        images = [self._pixels(main, row[main], main) for row in rows]
        sizes = [tuple(image.shape[axes]) for image, axes in images]
        common, results = self._common(sizes), []
        for row, size, (image, _) in zip(rows, sizes, images, strict=True):
            mask = torch.ones(common, dtype=torch.bool, device=image.device)
            mask[tuple(map(slice, size))] = False
            results.append(({name: self._target(name, row[name], main, size, common) for name in row}, mask))
        return results

    def _common(self, sizes: Sequence[_Size]) -> _Size:
        size = largest = tuple(map(max, zip(*sizes, strict=True)))
        if self.size is not None:
            size = (self.size,) * len(largest) if isinstance(self.size, int) else self.size
            if len(size) != len(largest) or any(np.less(size, largest)):
                raise InputError(
                    f"pad_to is {list(size)}, but the items need {list(largest)}; raise it, or use 'largest'"
                )
        return tuple([extent + -extent % self.multiple for extent in size])

    def _target(self, name: str, value: Any, main: str, size: _Size, common: _Size) -> Any:
        if name not in self.declared.kinds or value is None:
            return value
        options = self.declared.options(name)
        if isinstance(options, BoxesOptions) and options.returns_fractions and self.rescale_boxes:
            return _scaled(value, [size[1] / common[1], size[0] / common[0]] * 2)
        if name not in self.declared.with_pixels:
            return value
        pixels, axes = self._pixels(name, value, main)
        if (own := tuple(pixels.shape[axes])) != size:
            raise InputError(f"{name} is {list(own)}, but the {main} {list(size)}; pad items as the plan gave them")
        shape = list(pixels.shape)
        shape[axes] = common
        fill = getattr(options, "fill", self.value)
        if not _holds(pixels.dtype, fill):
            setting = f"targets.{name}.fill" if hasattr(options, "fill") else "pad_value"
            raise InputError(f"{setting} is {fill:g}, which {name}, of {pixels.dtype}, cannot hold; give one that fits")
        padded = pixels.new_full(shape, fill)
        padded[tuple(map(slice, pixels.shape))] = pixels
        return padded

    def _pixels(self, name: str, value: Any, main: str) -> tuple[torch.Tensor, slice]:
        """The target as a tensor, and which of its axes are those of space."""
        count, first = 3 if main == "volume" else 2, int(main == "video")
        if not isinstance(value, torch.Tensor | np.ndarray) or value.ndim - first - count not in (0, 1):
            found = f"has shape {tuple(value.shape)}" if hasattr(value, "shape") else f"is a {type(value).__name__}"
            raise InputError(f"{name} {found}, so it cannot be padded; check fields, and pad what the plan gave")
        are_last = self.declared.pipeline.planar or name not in self.declared.pixel_targets
        return torch.as_tensor(value), slice(-count, None) if are_last else slice(first, first + count)


def _length(name: str, value: Any) -> int:
    if (length := integer(name, value)) < 1:
        raise InputError(f"{name} has {length}, but must be at least 1")
    return length


def _holds(dtype: torch.dtype, value: float) -> bool:
    if dtype.is_floating_point:
        return not torch.finfo(dtype).max < abs(value) < np.inf
    low, high = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return low <= value <= high and value == int(value)


def _scaled(boxes: Any, factors: Sequence[float]) -> Any:
    if isinstance(boxes, list):  # A clip's, by frame.
        return [_scaled(each, factors) for each in boxes]
    boxes = torch.as_tensor(boxes)
    return boxes * boxes.new_tensor(factors)
