"""A request: the array of `int64` words that holds a tape's inputs for one sample, and receives its outputs."""

from array import array
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NoReturn, TypeAlias

import numpy as np

from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array, concrete
from augcfg._ir.pixels import Pixels
from augcfg._sources.base import Read, Source
from augcfg._tape.opcodes import FIRST_FREE_WORD, KEY, KEY_OFFSET

Request: TypeAlias = "array[int]"

# The tape writes the output's shape, and the `Read` of a source that is not in place.
SHAPE, LOW, HIGH, REDUCTION, BATCH_KEY, ADDRESS, STRIDES = (FIRST_FREE_WORD + at for at in (0, 4, 7, 10, 15, 16, 17))
# It reads the batch's key, and the source's address and strides. The source's size and the main target's follow.
_UNWRITTEN = (0,) * (BATCH_KEY - KEY - 1)
AREAS = range(REDUCTION + 1, BATCH_KEY)
"""For a GPU: the intermediates, plain and zeroed, the table, and its rows' entries. The tape writes how many bytes each
takes. Before it is played to run, they are replaced by where each starts."""

_PIXELS = "channels", "dtype", "max_value", "orientation", "axis_names", "bgr"
_KIND = *_PIXELS, "reductions", "levels_keep_nodata", "checks_own_limit", "kept"
kind_of = attrgetter(*_KIND)
"""Everything but the size that planning reads from a still's source. Sources of one kind share tapes."""


def for_one(key: int, batch_key: int, source: Source, pixels: Pixels | None, main: Source) -> Request:
    memory = _address_and_strides(source, pixels)
    return array("q", (0, 0, key - KEY_OFFSET, *_UNWRITTEN, batch_key - KEY_OFFSET, *memory, *source.size, *main.size))


def for_kept(key: int, batch_key: int, source: Source, kept: Source, main: Source) -> Request:
    """For a source whose first steps the cache has done. It is `kept` that is read, and its size comes last."""
    request = for_one(key, batch_key, kept, None, main)
    request[-2 * len(kept.size) :] = array("q", (*source.size, *main.size, *kept.size))
    return request


def for_many(keys: Array, batch_key: int, source: Source, pixels: Pixels | None, main: Source) -> Array:
    """A row for each sample of a group. If it has partners, their words come last."""
    given = batch_key - KEY_OFFSET, *_address_and_strides(source, pixels), *source.size, *main.size
    given += tuple(getattr(source, "partner_words", ()))
    shared = [0] * BATCH_KEY + [0 if isinstance(value, np.ndarray) else value for value in given]
    requests = np.ndarray((len(keys), len(shared)), np.int64, array("q", shared) * len(keys))
    requests[:, KEY : KEY + 1] = (keys ^ np.uint64(KEY_OFFSET)).view(np.int64)
    for word, value in enumerate(given, BATCH_KEY):
        if isinstance(value, np.ndarray):
            requests[:, word : word + 1] = value
    return requests


def stacked(requests: Sequence["Request | Array"]) -> Array:
    """Those of samples and of groups as the rows of one array: the samples', and then the groups' in order."""
    groups = [each for each in requests if type(each) is np.ndarray]
    if len(requests) == len(groups) == 1:
        return groups[0]
    singles = [bytes(each) for each in requests if type(each) is array]
    width, end = max([*map(len, singles), *[8 * group.shape[1] for group in groups]]), len(singles)
    rows = np.empty((end + sum(map(len, groups)), width // 8), np.int64)
    rows[:end].ravel()[:] = np.frombuffer(b"".join([each.ljust(width) for each in singles]), np.int64)
    for group in groups:
        rows[end : (end := end + len(group)), : group.shape[1]] = group
    return rows


def _address_and_strides(source: Source, pixels: Pixels | None) -> tuple[Any, ...]:
    """For a source that is not decoded yet, the last two strides are guessed to be those of dense pixels."""
    if pixels is None:
        item = source.dtype.itemsize
        return (0,) * len(source.size) + (item * source.channels, item)
    return pixels.address, *pixels.strides


def keys_of(request: Sequence[int]) -> tuple[int, int]:
    """The sample's key and the batch's."""
    return request[KEY] + KEY_OFFSET, request[BATCH_KEY] + KEY_OFFSET


def wanted_read(request: Request, ndim: int) -> Read:
    box = Box(tuple(request[LOW : LOW + ndim]), tuple(request[HIGH : HIGH + ndim]))
    return Read(box, reduction=request[REDUCTION])


def set_pixels(request: Request, pixels: Pixels) -> None:
    request[ADDRESS : STRIDES + len(pixels.strides)] = array("q", concrete((pixels.address, *pixels.strides)))


class TracedSource(Source):
    """A placeholder for any source of the same kind as `like`, while a tape is traced."""

    def __init__(self, like: Source, size: Sequence[Any], pixels: Pixels | None) -> None:
        vars(self).update(zip(_KIND, kind_of(like), strict=True))
        self.size, self.pixels = tuple(size), pixels

    def in_place(self) -> Pixels | None:
        return self.pixels

    on_device = in_place

    def read(self, request: Read) -> NoReturn:
        raise NotImplementedError("a traced source has no pixels")

    describe = read
