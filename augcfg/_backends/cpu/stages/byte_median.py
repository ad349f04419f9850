"""The median filter of an 8-bit image: by a sorting network, bit by bit, or from histograms, as the window grows."""

from typing import Any

from augcfg._backends.cpu.medians import bit_by_bit, five_by_five, histograms, three_by_three
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._jit.linking import compiled

_MOST_BIT_BY_BIT = 81
"""The pixels in the largest window for which histograms are no faster."""


@compiled
def kernel(stage: Any, real: Any) -> Any:
    down, across = int(parameters(stage)[2]), int(parameters(stage)[3])
    if down == across and 1 <= across <= 2:
        return three_by_three.of_uint8(stage, real) if across == 1 else five_by_five.of_uint8(stage, real)
    if (2 * down + 1) * (2 * across + 1) <= _MOST_BIT_BY_BIT:
        return bit_by_bit.run(stage, down, across, real)
    return histograms.run(stage, down, across, real)
