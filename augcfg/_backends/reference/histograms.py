"""Makes lookup tables from a frame's histograms, and applies them."""

from itertools import product

import numpy as np

from augcfg._ir.histograms import MILLION, Histogram
from augcfg._ir.numbers import Array, concrete

_MATCHES = "match", "mean_std", "min_max"


def tables(v: Array, histogram: Histogram) -> Array:
    """Each bin's new position, indexed by tile row, tile column, channel and bin."""
    result = np.empty((*histogram.tiles, histogram.channels, histogram.bins))
    bins = np.rint(_positions(v, histogram)).astype(np.intp)
    overhang = [(0, padded - extent) for padded, extent in zip(histogram.padded(v.shape[:-1]), v.shape, strict=False)]
    bins = np.pad(bins, [*overhang, (0, 0)], "reflect")
    for i, band in enumerate(np.split(bins, histogram.tiles[0], -3)):
        for j, tile in enumerate(np.split(band, histogram.tiles[1], -2)):
            counts = [np.bincount(tile[..., c].ravel(), minlength=histogram.bins) for c in range(histogram.channels)]
            if histogram.rule in _MATCHES:
                half = histogram.channels // 2
                result[i, j, :half] = [_matched(counts[c], counts[half + c], histogram) for c in range(half)]
            else:
                result[i, j] = [_table(each, histogram) for each in counts]
    return result


def look_up(v: Array, tables: Array, histogram: Histogram, smooth: bool) -> Array:
    positions = _positions(v, histogram).astype(np.float64)
    height, width = histogram.tile or (1, 1)
    rows, columns, channels = np.ix_(*map(range, positions.shape[-3:]))
    neighbours = product(
        _either_side(rows / height - 0.5, histogram.tiles[0]),
        _either_side(columns / width - 0.5, histogram.tiles[1]),
        _either_side(positions if smooth else np.rint(positions), histogram.bins),
    )
    mapped = sum(a * b * c * tables[i, j, channels, k] for (i, a), (j, b), (k, c) in neighbours)
    return np.asarray(histogram.low + mapped / histogram.scale)


def _positions(v: Array, histogram: Histogram) -> Array:
    narrow = v[..., : histogram.channels].astype(np.float32)
    positions = (narrow - np.float32(histogram.low)) * np.float32(histogram.scale)
    return np.asarray(np.clip(np.nan_to_num(positions), 0, histogram.bins - 1))


def _either_side(position: Array, count: int) -> list[tuple[Array, Array]]:
    """The indices and weights of linear interpolation."""
    position = np.clip(position, 0, count - 1)
    below = position.astype(np.intp)
    return [(below, 1 - (position - below)), (np.minimum(below + 1, count - 1), position - below)]


def _table(counts: Array, histogram: Histogram) -> Array:
    bins = np.arange(histogram.bins)
    counted = bins != histogram.ignored
    share, whole = _shares(counts * counted, histogram)
    if whole <= 0:
        return bins
    moved = (bins[-1] * share + whole // 2) // whole if histogram.rule == "pillow" else bins[-1] * share / whole
    return np.where(counted, np.clip(moved, 0, bins[-1]), bins)


def _matched(counts: Array, reference: Array, histogram: Histogram) -> Array:
    bins = np.arange(histogram.bins)
    counted = bins != histogram.ignored
    counts, reference = counts * counted, reference * counted
    if not (counts.any() and reference.any()):
        return bins
    if histogram.rule == "match":
        used = np.flatnonzero(reference)
        moved = np.interp(np.cumsum(counts) / counts.sum(), np.cumsum(reference)[used] / reference.sum(), used)
    else:
        (start, spread), (goal, wanted) = (_start_and_spread(each, histogram) for each in (counts, reference))
        moved = goal + (bins - start) * (wanted / spread if spread else 1)
    return np.where(counted, bins + (np.clip(moved, 0, bins[-1]) - bins) * (histogram.limit / MILLION), bins)


def _start_and_spread(counts: Array, histogram: Histogram) -> tuple[float, float]:
    used = np.flatnonzero(counts)
    if histogram.rule == "min_max":
        return used[0], used[-1] - used[0]
    mean = np.average(used, weights=counts[used])
    return mean, np.sqrt(np.average((used - mean) ** 2, weights=counts[used]))


def _shares(counts: Array, histogram: Histogram) -> tuple[Array, int]:
    """How far up the range each bin goes, as numerators and a divisor."""
    total = int(counts.sum())
    if histogram.rule == "clahe":
        return np.cumsum(_clahe_clipped(counts, concrete(histogram.limit))), total
    upto, cut = np.cumsum(counts), total * histogram.limit // MILLION
    first, last = int(np.argmax(upto > cut)), int(np.argmax(upto >= total - cut))
    if histogram.rule == "linear":
        return np.arange(len(counts)) - first, last - first
    if histogram.rule == "cdf":
        return upto - upto[first], upto[last] - upto[first]
    return upto - counts, (upto[last] - counts[last]) // 255 * 255


def _clahe_clipped(counts: Array, limit: int) -> Array:
    kept = np.minimum(counts, limit)
    each, remainder = divmod(int((counts - kept).sum()), len(counts))
    if remainder:
        kept[:: len(counts) // remainder][:remainder] += 1
    return np.asarray(kept + each)
