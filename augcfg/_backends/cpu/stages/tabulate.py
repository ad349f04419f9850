"""Turns a measuring stage's histograms into lookup tables, in place."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.histograms import entries_of
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.programs import BINS, IGNORED, LIMIT, RULE, RULE_CDF, RULE_CLAHE, RULE_LINEAR, RULE_PILLOW
from augcfg._backends.tables import COPIES, MOST_COPIED_ENTRIES
from augcfg._ir.histograms import MILLION
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, pointer
from augcfg._jit.simd import Pointer


@compiled
def kernel(stage: Any, real: Any) -> bool:
    histogram, counts = ahead(parameters(stage), stage.program_end), pointer(stage.dest, np.uint32)
    entries, bins = entries_of(histogram), int(histogram[BINS])
    rule, limit, ignored = int(histogram[RULE]), int(histogram[LIMIT]), int(histogram[IGNORED])
    for copy in range(1, COPIES if entries <= MOST_COPIED_ENTRIES else 1):
        for i in range(entries):
            counts[i] += counts[copy * entries + i]
    for first in range(0, entries, bins):
        own, has_ignored = ahead(counts, first), 0 <= ignored < bins
        if has_ignored:
            own[ignored] = 0
        if rule == RULE_CLAHE:
            _clip_counts(own, bins, limit)
        for i in range(1, bins):
            own[i] += own[i - 1]
        table = _table(own, bins, rule, limit)
        if has_ignored:
            table[ignored] = ignored
    return True


@inlined
def _clip_counts(counts: Pointer, bins: int, limit: int) -> None:
    """CLAHE's clipping: cuts each count to `limit`, and spreads the excess over all bins."""
    excess = 0
    for i in range(bins):
        excess += max(counts[i] - limit, 0)
    each, remainder = divmod(excess, bins)
    for i in range(bins):
        counts[i] = min(counts[i], limit) + each
    for i in range(remainder):
        counts[i * (bins // remainder)] += 1


@inlined
def _first_over(cumulative: Pointer, bins: int, count: int) -> int:
    """The first bin whose cumulative count exceeds `count`, or else the last."""
    low, high = 0, bins - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if cumulative[middle] > count else (middle + 1, high)
    return low


@inlined
def _below(cumulative: Pointer, i: int) -> int:
    return cumulative[i - 1] if i else 0


@inlined
def _table(cumulative: Pointer, bins: int, rule: int, limit: int) -> Pointer:
    """Overwrites cumulative counts with their table. Each rule but Pillow's is linear in the bin or in that count."""
    table, top, total = pointer(address_of(cumulative), np.float32), bins - 1, cumulative[bins - 1]
    start, end = 0, total
    if rule != RULE_CLAHE:
        cut = total * limit // MILLION
        start, end = _first_over(cumulative, bins, cut), _first_over(cumulative, bins, total - cut - 1)
    if rule == RULE_CDF:
        start, end = cumulative[start], cumulative[end]
    elif rule == RULE_PILLOW:
        start, end = 0, _below(cumulative, end) // 255 * 255
    if end <= start:
        rule, start, end = RULE_LINEAR, 0, top
    if rule == RULE_PILLOW:
        for i in range(top, -1, -1):
            table[i] = min((top * _below(cumulative, i) + end // 2) // end, top)
        return table
    gain = top / (end - start)
    for i in range(bins):
        share = i if rule == RULE_LINEAR else cumulative[i]
        table[i] = min(max((share - start) * gain, 0.0), top)
    return table
