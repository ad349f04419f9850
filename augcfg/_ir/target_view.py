"""What an operator may see of a sample's other targets, such as a crop that must keep the boxes."""

from typing import Protocol

from augcfg._ir.numbers import Array


class TargetView(Protocol):
    """The targets as they are just before the current step. Each is computed only on request."""

    def boxes(self) -> Array:
        """The `boxes` that are left, of all frames, as `(N, 4)` `xyxy`."""

    def mask(self) -> Array | None:
        """`mask`, or else `masks`, as `(F, [D,] H, W, C)` with 0 for all padding; `None` if there is neither."""
