"""What an operator may ask of a sample's other targets, as they stand at its step."""

from typing import Protocol

from augcfg._core.numbers import Array, Nums
from augcfg._core.primitives import Lowered


class Scene(Protocol):
    """Nothing is worked out until it is asked for."""

    primitives: list[Lowered]
    """Those of the main target, so far."""
    seen: dict[tuple[str, str], Nums]
    """What each step has observed, so that all of a sample's images get the same answer."""

    def boxes(self) -> Array:
        """The `boxes` that are left, of all frames, as `(N, 4)` `xyxy`."""

    def mask(self) -> Array | None:
        """`mask`, or else `masks`, as `(F, [D,] H, W, C)` with 0 for all padding; `None` if there is neither."""
