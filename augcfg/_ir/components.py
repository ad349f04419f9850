"""The connected components of a label mask. They are found on its runs, which are far fewer than its pixels."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from augcfg._ir.numbers import Array


class Runs(NamedTuple):
    """Stretches of one label along a row, in reading order."""

    rows: Array
    starts: Array
    """The first column of each."""
    lengths: Array
    components: Array
    """Numbered from 0, in the order of their first pixels."""


def connected_runs(mask: Array, labels: Collection[int] | None = None) -> Runs:
    """The runs of these labels, or of all but 0, in an `(H, W)` mask. Equal labels join by their sides and corners."""
    width = mask.shape[1]
    begins = np.ones(mask.shape, bool)
    np.not_equal(mask[:, 1:], mask[:, :-1], out=begins[:, 1:])
    places = np.flatnonzero(begins)
    (rows, starts), lengths = np.divmod(places, max(width, 1)), np.diff(places, append=mask.size)
    values = mask[rows, starts]
    wanted = values != 0 if labels is None else np.isin(values, list(labels))
    rows, starts, lengths, values = rows[wanted], starts[wanted], lengths[wanted], values[wanted]
    below, above = _touching(rows * (width + 1) + starts, lengths, width + 1)
    same = values[below] == values[above]
    return Runs(rows, starts, lengths, _joined(len(rows), below[same], above[same]))


def _touching(places: Array, lengths: Array, pitch: int) -> tuple[Array, Array]:
    """Each pair of a run and one that it touches in the row above. `pitch` leaves a gap between rows."""
    first = np.searchsorted(places + lengths, places - pitch)
    counts = np.searchsorted(places, places + lengths - pitch, "right") - first
    below = np.repeat(np.arange(len(places)), counts)
    return below, np.arange(len(below)) + np.repeat(first + counts - counts.cumsum(), counts)


def _joined(count: int, first: Array, second: Array) -> Array:
    """The component of each of `count` things that are joined in these pairs: union-find, on all pairs at once."""
    roots = np.arange(count)
    while (apart := roots[first] != roots[second]).any():
        first, second = roots[first[apart]], roots[second[apart]]
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while ((higher := roots[roots]) != roots).any():
            roots = higher
    numbers: Array = (roots == np.arange(count)).cumsum()[roots] - 1
    return numbers
