"""The labelled pixels of a mask as runs along its rows, and the connected regions that those make."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array


@dataclass(slots=True)
class Runs:
    shape: tuple[int, ...]
    """Of the mask, with any number of axes."""
    starts: Array
    """As flat indices, in order. No run goes past the end of its row."""
    ends: Array
    labels: Array

    @classmethod
    def of(cls, mask: Array, ignored: Collection[int]) -> Self:
        """Leaves out 0, NaN and the `ignored` labels. The mask is not empty."""
        flat, changes = mask.reshape(-1), np.ones(mask.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
        changes[:: mask.shape[-1]] = True
        edges = np.flatnonzero(changes)
        labels = flat[edges[:-1]].view(np.uint8 if mask.dtype == bool else mask.dtype)
        kept = labels == labels
        for label in (0, *ignored):
            kept &= labels != label
        return cls(mask.shape, edges[:-1][kept], edges[1:][kept], labels[kept])

    def regions(self) -> Array:
        """For each run, the first run of its region. Pixels of one label are joined at faces, edges and corners."""
        first, second = self._touching()
        roots = np.arange(len(self.starts))
        while len(first):
            np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
            while ((further := roots[roots]) != roots).any():
                roots = further
            apart = (first := roots[first]) != (second := roots[second])
            first, second = first[apart], second[apart]
        return roots

    def painted(self, chosen: Array) -> tuple[Box[int], Array]:
        """The bounds of the chosen runs on all axes but the first, and where they are within those."""
        starts = self.starts[chosen]
        lengths, (frame, *places) = self.ends[chosen] - starts, np.unravel_index(starts, self.shape)
        high = *(int(each.max()) + 1 for each in places[:-1]), int((places[-1] + lengths).max())
        window = Box(tuple([int(each.min()) for each in places]), high)
        shape = self.shape[0], *window.size
        starts = np.ravel_multi_index((frame, *map(np.subtract, places, window.low)), shape)
        spans = np.diff(np.stack([starts, starts + lengths], 1).ravel(), prepend=0, append=math.prod(shape))
        return window, np.repeat(np.arange(len(spans)) % 2 == 1, spans).reshape(shape)

    def _touching(self) -> tuple[Array, Array]:
        """The pairs of runs that have one label and touch."""
        *outer, width = self.shape
        rows, lefts = np.divmod(self.starts, width)
        lefts, rights = np.maximum(lefts - 1, 0), np.minimum(self.ends - rows * width + 1, width)
        places, pairs = np.array(np.unravel_index(rows, outer)), [np.empty((2, 0), np.intp)]
        for offset in product(*[(-1, 0, 1) if extent > 1 else (0,) for extent in outer]):
            if offset > (0,) * len(outer):  # The other half finds the same pairs.
                beside = places + np.array(offset)[:, None]
                inside = ((beside >= 0) & (beside < np.array(outer)[:, None])).all(0)
                row = np.ravel_multi_index(tuple(beside), outer, "clip") * width
                first = np.searchsorted(self.ends, row + lefts, "right")
                counts = (np.searchsorted(self.starts, row + rights) - first) * inside
                own = np.repeat(np.arange(len(counts)), counts)
                other = np.arange(len(own)) + (first - counts.cumsum() + counts)[own]
                pairs.append(np.stack([own, other])[:, self.labels[own] == self.labels[other]])
        first, second = np.concatenate(pairs, 1)
        return first, second
