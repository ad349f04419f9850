"""Turns a measuring stage's histograms into lookup tables, in place."""

import math
from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.histograms import entries_of
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.programs import (
    BINS,
    IGNORED,
    LIMIT,
    RULE,
    RULE_CDF,
    RULE_CLAHE,
    RULE_LINEAR,
    RULE_MATCH,
    RULE_MIN_MAX,
    RULE_PILLOW,
)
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
        own = ahead(counts, first)
        if 0 <= ignored < bins:
            own[ignored] = 0
        if rule == RULE_CLAHE:
            _clip_counts(own, bins, limit)
        for i in range(1, bins):
            own[i] += own[i - 1]
    end = entries // 2 if rule >= RULE_MATCH else entries
    for first in range(0, end, bins):
        own = ahead(counts, first)
        table = _matched(own, ahead(own, end), bins, rule, limit) if end < entries else _table(own, bins, rule, limit)
        if 0 <= ignored < bins:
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


@compiled
def _start_and_spread(cumulative: Pointer, bins: int, rule: int) -> tuple[float, float]:
    """The first bin with values and the distance to the last, or else their mean and deviation."""
    total = np.int64(cumulative[bins - 1])
    first, last = _first_over(cumulative, bins, 0), _first_over(cumulative, bins, total - 1)
    if rule == RULE_MIN_MAX:
        return float(first), float(last - first)
    sums = squares = 0.0
    for i in range(first, last + 1):
        sums += float(i) * (cumulative[i] - _below(cumulative, i))
    mean = sums / total
    for i in range(first, last + 1):
        squares += (i - mean) * (i - mean) * (cumulative[i] - _below(cumulative, i))
    return mean, math.sqrt(squares / total)


@inlined
def _matched(cumulative: Pointer, reference: Pointer, bins: int, rule: int, limit: int) -> Pointer:
    """As `_table`, for the rules that have the cumulative counts of a reference."""
    table, top, amount = pointer(address_of(cumulative), np.float32), bins - 1, limit / MILLION
    total, theirs = float(cumulative[top]), float(reference[top])
    if total == 0 or theirs == 0:
        for i in range(bins):
            table[i] = i
    elif rule == RULE_MATCH:
        lower = upper = _first_over(reference, bins, 0)  # The reference's bins with values on each side of the goal.
        for i in range(bins):
            goal = min(cumulative[i] * theirs / total, theirs)
            while reference[upper] < goal:
                lower, upper = upper, upper + 1
                while reference[upper] == reference[lower]:
                    upper += 1
            share = (reference[upper] - goal) / max(float(reference[upper] - reference[lower]), 1.0)
            table[i] = i + (upper - (upper - lower) * share - i) * amount
    else:
        start, spread = _start_and_spread(cumulative, bins, rule)
        goal, wanted = _start_and_spread(reference, bins, rule)
        gain = wanted / spread if spread else 1.0
        for i in range(bins):
            table[i] = i + (min(max(goal + (i - start) * gain, 0.0), top) - i) * amount
    return table
