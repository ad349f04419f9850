"""A `collate_fn` for items with different numbers of boxes, keypoints or instances."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from numbers import Number
from typing import Any, Literal

import numpy as np
import torch
from torch.utils.data import default_collate

from augcfg._errors import InputError
from augcfg._runtime.plan import Plan, engine_of
from augcfg._runtime.record_format import is_record
from augcfg._targets import tv
from augcfg._targets.items.ragged import declared_columns, ragged_keys
from augcfg.torch._items import GivenFields
from augcfg.torch._padding import Padding
from augcfg.torch._ragged import is_ragged
from augcfg.torch._stacks import Fetched, Stacks, packed
from augcfg.torch._torch_internals import default_collate_stacks_tensors


def collate(
    batch: Sequence[Any],
    *,
    as_lists: Collection[str | int] = (),
    pad_to: Literal["largest"] | int | Sequence[int] | None = None,
    pad_multiple: int | None = None,
    plan: Plan | None = None,
    fields: GivenFields = ("image",),
    pad_value: float | None = None,
    rescale_boxes: bool = True,
) -> Any:
    """A `collate_fn` that stacks arrays and numbers, and gives anything else as a list with one entry for each sample.

    Whatever has a row for each instance is always a list, such as boxes, their labels and instance masks. So are
    records. Set the options with `functools.partial`.

    Args:
        batch: The items, as the `DataLoader` passes them.
        as_lists: Further dict keys or tuple positions to give as lists.
        pad_to: Pads the items at the bottom and right to the `"largest"` in the batch, to one length, or to
            `[height, width]`. Padded items gain a `padding_mask`.
        pad_multiple: Pads them to a multiple of this.
        plan: The plan that made the items. Padding needs it, as it says what each key is.
        fields: The data set's `fields`.
        pad_value: What images are padded with. By default it is `input.nodata`, or else 0.
        rescale_boxes: Whether boxes in fractions become fractions of the padded size.
    """
    batch, stacks = (
        (batch[0].items, batch[0].stacks) if batch and type(batch[0]) is Fetched else (batch, Stacks(len(batch)))
    )
    if pad_to is not None or pad_multiple is not None:
        batch = Padding.of(plan, fields, pad_to, pad_multiple, pad_value, rescale_boxes, stacks).apply(batch)
    listed: set[str | int] = {as_lists} if isinstance(as_lists, str) else set(as_lists)
    listed.update(declared_columns(engine_of(plan).declared) if isinstance(plan, Plan) else ())
    return _collate(batch, "the item", listed, stacks) if batch else {}


def only_stacks(collate_fn: Any, pixel_targets: Collection[str]) -> bool:
    """Whether it takes `Fetched`, stacks these targets as they are, and shows the items to no other code."""
    if collate_fn is default_collate:
        return default_collate_stacks_tensors()
    if type(collate_fn) is not partial:
        return collate_fn is collate
    given = collate_fn.keywords
    listed = [each] if isinstance(each := given.get("as_lists", ()), str) else each
    pads = given.get("pad_to") is not None or given.get("pad_multiple") is not None
    return collate_fn.func is collate and not pads and all(type(k) is str and k not in pixel_targets for k in listed)


def _collate(values: Sequence[Any], key: str | int, as_lists: set[str | int], stacks: Stacks) -> Any:
    if is_ragged(values[0]) or is_record(values[0]):
        return packed(values)
    kinds = set(map(type, values))
    if all(issubclass(kind, Mapping) for kind in kinds):
        names = dict.fromkeys(name for value in values for name in value)
        listed = as_lists | ragged_keys(values, names)
        columns = {name: [value.get(name) for value in values] for name in names}
        return {
            name: packed(each) if name in listed else _collate(each, name, as_lists, stacks)
            for name, each in columns.items()
        }
    if all(issubclass(kind, tuple) for kind in kinds) and len(set(map(len, values))) == 1:
        entries = enumerate(map(list, zip(*values, strict=True)))
        parts = [packed(each) if i in as_lists else _collate(each, i, as_lists, stacks) for i, each in entries]
        return getattr(values[0], "_make", tuple)(parts)
    if kinds <= {int, float, bool}:
        return default_collate(list(values))
    if (whole := stacks.stacked(values)) is not None:
        return tv.like(values[0], whole)
    if not all(map(_is_numeric, values)):
        return packed(values)
    if len(shapes := {tuple(getattr(value, "shape", ())) for value in values}) > 1:
        raise InputError(
            f"cannot stack {key!r}, which has the shapes {' and '.join(map(str, sorted(shapes)[:2]))}; end the plan "
            f"with a fixed size, keep a list with functools.partial(collate, as_lists=[{key!r}]), or pad images with "
            "functools.partial(collate, pad_to='largest', plan=plan). Channels are never padded, and must agree"
        )
    return tv.like(values[0], default_collate(list(values)))


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc"
    return isinstance(value, torch.Tensor | Number)
