"""What an operator may see of a sample's other targets, such as a crop that must keep the boxes."""

from collections.abc import Collection
from typing import Any, Protocol

from augcfg._ir.numbers import Array


class TargetView(Protocol):
    """The targets as they are just before the current step. Each is computed only on request.

    The `N` instances are those whose boxes still have some area. A clip's are listed frame after frame.
    """

    def boxes(self) -> Array:
        """`(N, 4)`, as `xyxy` in pixels. Without `boxes`, the bounds of any `rotated_boxes` or `polygons`."""

    def labels(self, name: str = ...) -> list[Any] | None:
        """The entry of `labels`, or of another target of that kind, for each instance."""

    def keypoints(self) -> Array | None:
        """`(N, K, 3)`: continuous `x` and `y`, and 1 if the point is visible. Points of no instance are one row."""

    def masks(self) -> Array | None:
        """`(N, [D,] H, W)`."""

    def mask(self) -> Array | None:
        """`(F, [D,] H, W, C)`, where a still has one frame."""

    def foreground(self) -> Array | None:
        """As `mask`, but with 0 for all padding. Without a `mask`, it is where any of `masks` is."""

    def has_coarse_mask(self) -> bool:
        """Whether `mask` has one channel and is stretched, so that all of it may be too large to make."""

    def labelled_point(self, key: int, ignored: Collection[int] = (), evenly: bool = True) -> tuple[float, ...]:
        """The `x, y(, z)` of a random labelled voxel of `foreground`, or `()`. `key` is the draw.

        With `evenly` every class is as likely, and otherwise every voxel.
        """
