"""Several arrays of a batch as one source, whose sizes and addresses are `Num`s."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from augcfg._core.numbers import Array, Num
from augcfg._core.pixels import Pixels, address_of, frame_addresses
from augcfg._sources.arrays import ArraySource
from augcfg._sources.base import Read, Source


class ArrayGroup(Source):
    """Arrays that differ at most in spatial size, strides and address."""

    def __init__(self, like: ArraySource, owner: Any, address: Array, shape: Num, strides: Num) -> None:
        """`shape` and `strides` have an entry for each of `like`'s axes: a number, or a column of them."""
        self.channels, self.frames, self.dtype = like.channels, like.frames, like.dtype
        self.axis_names, self.bgr = like.axis_names, like.bgr
        self.owner, self.address = owner, address
        spatial = [like.axis_names.index(axis) for axis in "DHW" if axis in like.axis_names]
        self.size = tuple([shape[axis] for axis in spatial])
        channel_stride = strides[like.axis_names.index("C")] if "C" in like.axis_names else like.dtype.itemsize
        self.strides = (*[strides[axis] for axis in spatial], channel_stride)
        self.frame_stride = strides[0]

    @staticmethod
    def of(batch: Any, first: Source) -> "ArrayGroup | None":
        """The batch as a group, if it is one. `first` is its first sample, opened."""
        if not isinstance(first, ArraySource) or first.in_place() is None:
            return None
        if type(batch) is np.ndarray and batch.dtype == first.dtype:
            address = address_of(batch) + batch.strides[0] * np.arange(len(batch))[:, None]
            return ArrayGroup(first, batch, address, batch.shape[1:], batch.strides[1:])
        ndim, dtype = len(first.axis_names), first.dtype
        if not all(type(array) is np.ndarray and array.ndim == ndim and array.dtype == dtype for array in batch):
            return None
        shape, strides = _columns([array.shape for array in batch]), _columns([array.strides for array in batch])
        for axis, extent in zip(first.axis_names, shape, strict=True):
            if isinstance(extent, np.ndarray) and (axis in "FC" or not extent.all()):
                return None
        return ArrayGroup(first, batch, np.array(list(map(address_of, batch)))[:, None], shape, strides)

    def take(self, members: Array) -> Self:
        def rows(value: Num) -> Num:
            return value[members] if isinstance(value, np.ndarray) else value

        part = copy(self)
        part.size, part.strides = tuple(map(rows, self.size)), tuple(map(rows, self.strides))
        part.address, part.frame_stride = rows(self.address), rows(self.frame_stride)
        return part

    def in_place(self) -> Pixels:
        address = frame_addresses(self.address, self.frame_stride, self.frames)
        return Pixels(address, self.strides, self.channels, self.dtype, self.owner)

    def read(self, request: Read) -> Array:
        raise NotImplementedError("a group is only read in place")

    def describe(self, request: Read) -> str:
        return "arrays"


def _columns(rows: list[tuple[int, ...]]) -> Sequence[Num]:
    if rows.count(rows[0]) == len(rows):
        return rows[0]
    return [column[:, None] if (column != column[0]).any() else int(column[0]) for column in np.array(rows).T]
