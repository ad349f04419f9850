"""Several arrays of a batch as one source, whose sizes and addresses are `Num`s."""

import struct
from collections.abc import Iterator, Sequence
from copy import copy
from operator import attrgetter, countOf
from typing import Any, Self, cast

import numpy as np

from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array, Num, Nums
from augcfg._ir.pixels import Pixels, address_of, addresses_of, frame_addresses
from augcfg._sources.arrays.host import ArraySource, with_axes
from augcfg._sources.base import Read, Source


class ArrayGroup(Source):
    """Arrays that differ at most in spatial size, strides and address."""

    description = "arrays"

    def __init__(self, like: Source, owner: Any, address: Array, shape: Sequence[Num], strides: Sequence[Num]) -> None:
        """`shape` and `strides` have an entry for each axis of `like`: a number, or a `(B, 1)` column if it varies."""
        self.channels, self.frames, self.dtype = like.channels, like.frames, like.dtype
        self.axis_names, self.bgr = like.axis_names, like.bgr
        self.owner, self.address = owner, address
        spatial = [like.axis_names.index(axis) for axis in "DHW" if axis in like.axis_names]
        # `Source.size` is typed for one sample. Planning takes a group's columns wherever it takes those integers.
        self.size = cast("tuple[int, ...]", tuple([shape[axis] for axis in spatial]))
        channel_stride = strides[like.axis_names.index("C")] if "C" in like.axis_names else like.dtype.itemsize
        self.strides = (*[strides[axis] for axis in spatial], channel_stride)
        self.frame_stride = strides[0]
        self.members = np.arange(len(address))

    @staticmethod
    def of(batch: Any, first: Source) -> "ArrayGroup | None":
        """The batch as a group, or `None` if its arrays differ too much. `first` is its first array, opened."""
        if not isinstance(first, ArraySource) or first.in_place() is None:
            return None
        if type(batch) is np.ndarray and batch.dtype == first.dtype:
            address = address_of(batch) + batch.strides[0] * np.arange(len(batch))[:, None]
            return ArrayGroup(first, batch, address, batch.shape[1:], batch.strides[1:])
        batch = list(batch)
        if set(map(type, batch)) != {np.ndarray} or countOf(map(attrgetter("dtype"), batch), first.dtype) < len(batch):
            return None
        shapes = list(map(attrgetter("shape"), batch))
        if set(map(len, shapes)) != {len(first.axis_names)}:
            return None
        shape, strides = columns(shapes), columns(list(map(attrgetter("strides"), batch)))
        if not differ_only_in_size(first, shape):
            return None
        return ArrayGroup(first, batch, addresses_of(batch)[:, None], shape, strides)

    def take(self, members: Array) -> Self:
        """The group of just the arrays at these indices, which ascend."""
        if len(members) == len(self.members):
            return self

        def rows(value: Num) -> Num:
            return value[members] if isinstance(value, np.ndarray) else value

        part = copy(self)
        part.size, part.strides = cast("tuple[int, ...]", tuple(map(rows, self.size))), tuple(map(rows, self.strides))
        part.address, part.frame_stride = self.address[members], rows(self.frame_stride)
        part.members = self.members[members]
        return part

    def parts(self, request: Read) -> Iterator[Array]:
        """What `read` would give for each member."""
        boxes = np.hstack(np.broadcast_arrays(*request.box.low, *request.box.high, self.address)[:-1])
        for member, (low, high) in zip(self.members.tolist(), boxes.reshape(len(boxes), 2, -1).tolist(), strict=True):
            yield with_axes(self.owner[member], self.axis_names).read(Read(Box(low, high), request.frames))  # type: ignore[misc]

    def in_place(self) -> Pixels:
        address = frame_addresses(self.address, self.frame_stride, self.frames)
        return Pixels(address, self.strides, self.channels, self.dtype, self.owner)

    def read(self, request: Read) -> Array:
        raise NotImplementedError("a group is only read in place")


def differ_only_in_size(first: Source, shape: Sequence[Num]) -> bool:
    """Whether arrays whose shapes are these columns have equally many frames and channels, and none is empty."""
    axes = zip(first.axis_names, shape, strict=True)
    return not any(
        isinstance(extent, np.ndarray) and (axis in "FC" or np.count_nonzero(extent) < len(extent))
        for axis, extent in axes
    )


def columns(rows: Sequence[Nums]) -> Sequence[Num]:
    """One shape or strides tuple per array, as one `Num` per axis: a number where all agree, otherwise a column."""
    return [each[0] if each.count(each[0]) == len(each) else column(each) for each in zip(*rows, strict=True)]


def column(values: Sequence[Num]) -> Array:
    """Integers as a `(B, 1)` array. Packing them is several times quicker than `np.array`."""
    return np.ndarray((len(values), 1), np.int64, bytearray(struct.pack(f"{len(values)}q", *values)))
