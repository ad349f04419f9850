"""Reads part of an uncompressed array from a file. A memory map would crash the process if the file were rewritten."""

import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from augcfg._ir.numbers import Array, DType
from augcfg._sources.encoded import Encoded

_READ_COST = 16384
"""Starting a read takes about as long as copying this many bytes."""


def read_part(file: Encoded, start: int, shape: Sequence[int], dtype: DType, part: Sequence[slice]) -> Array:
    """`array[part]` in native byte order, for a C-ordered array at byte `start`. Each slice has a start and a stop."""
    native = dtype.newbyteorder("=")
    if file.path is None:
        return np.ndarray(shape, dtype, file.head, start)[*part].astype(native, copy=False)
    sizes = [each.stop - each.start for each in part]
    strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    # Each read takes the slice along one axis and the whole of every later axis. Pick the axis that costs least.
    axis = min(range(len(shape)), key=lambda at: math.prod(sizes[:at]) * (_READ_COST + sizes[at] * strides[at]))
    runs = np.empty((math.prod(sizes[:axis]), sizes[axis] * strides[axis]), np.uint8)
    places = itertools.product(*[range(each.start, each.stop) for each in part[:axis]], [part[axis].start])
    with file.open() as stream:
        for run, place in zip(runs, places, strict=True):
            file.read_into(stream, start + sum(map(operator.mul, place, strides)), run.data)
        file.check_unchanged(stream)
    pixels = runs.view(dtype).reshape(*sizes[: axis + 1], *shape[axis + 1 :])
    return pixels[*[slice(None)] * (axis + 1), *part[axis + 1 :]].astype(native, copy=False)
