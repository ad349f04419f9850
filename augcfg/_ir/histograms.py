"""Histograms, and the rules by which a backend turns them into lookup tables without returning to Python."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from augcfg._ir.numbers import Num, Nums

Rule: TypeAlias = Literal["linear", "cdf", "pillow", "clahe", "match", "mean_std", "min_max"]
MILLION = 10**6


@dataclass(slots=True)
class Histogram:
    """Counts of each of the first `channels` channels, in each tile of a frame.

    A value lies at `clip((v - low) * scale, 0, bins - 1)`, worked out in `float32` with NaN as 0, and counts in the
    nearest bin, halves to even. A table gives each bin a new position `t`, which is the value `low + t / scale`.

    With `top = bins - 1`, `n` values counted, and `upto[i]` of them in the bins up to and including `i`, the rules are:

    - `linear`: `top * (i - first) / (last - first)`. `first` and `last` are the outermost bins with values left, once
      `n * limit // MILLION` are set aside at each end.
    - `cdf`: `top * (upto[i] - upto[first]) / (upto[last] - upto[first])`.
    - `pillow`: `(top * upto[i - 1] + d // 2) // d`, where `d` is `upto[last - 1]` rounded down to a multiple of 255.
    - `clahe`: `top * upto[i] / n`, once counts are cut to `limit` and the excess is shared out: equally, and then the
      remainder `r` one each to the first `r` of the bins at multiples of `bins // r`.

    Positions are clipped to `[0, top]`. A table whose divisor is not positive changes nothing.

    The other rules pair each of the first half of the channels with its like in the second half, the reference, and
    only the first half get tables. Each finds a position, clips it, and moves the bin `limit / MILLION` of the way:

    - `match`: where the reference's `upto / n` equals the bin's, by linear interpolation between its bins with values.
    - `mean_std`: by the line that gives the values the reference's mean and deviation.
    - `min_max`: by the line that gives them its `first` and `last`.

    The line through values that are all equal has a slope of 1. If either channel has no values, nothing changes.
    """

    channels: int
    bins: int
    low: float
    scale: float
    rule: Rule
    limit: Num = 0
    ignored: Num = -1
    """A bin that is not counted and keeps its position."""
    tiles: tuple[int, int] = (1, 1)
    """How many rows and columns of tiles there are. They go through any depth."""
    tile: Nums | None = None
    """A tile's height and width, or `None` for the whole frame. Tiles that overhang it read by `reflect_101`."""

    @property
    def entries(self) -> int:
        return self.channels * self.tiles[0] * self.tiles[1] * self.bins

    def padded(self, size: Nums) -> Nums:
        """The size that the tiles cover."""
        if self.tile is None:
            return size
        return (*size[:-2], self.tiles[0] * self.tile[0], self.tiles[1] * self.tile[1])
