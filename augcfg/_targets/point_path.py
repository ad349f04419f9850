"""The geometric primitives that boxes and keypoints move through, forwards or, for `invert`, backwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import cast

import numpy as np

from augcfg._errors import InputError
from augcfg._ir import coordinates
from augcfg._ir.geometry import Move, Resample
from augcfg._ir.numbers import Array, Nums, at_frame, map_arrays
from augcfg._ir.primitives import Lowered


@dataclass(slots=True)
class Leg:
    """One primitive of a path. `size` is that of the image that points are in after it."""

    primitive: Resample
    step: str
    size: Nums
    backwards: bool

    @property
    def drops_by_centre(self) -> bool:
        return isinstance(self.primitive, Move) and self.primitive.drops_by_centre and not self.backwards

    def move(self, *points: Array) -> tuple[Array, ...]:
        """`points` are `x, y(, z)`."""
        try:
            move = coordinates.to_input if self.backwards else coordinates.to_output
            return cast(tuple[Array, ...], move(self.primitive, points))
        except InputError as error:
            raise self._refusal(error) from None

    def axis_maps(self) -> tuple[bool, coordinates.AxisMap, coordinates.AxisMap]:
        try:
            return coordinates.axis_maps(self.primitive, self.backwards)
        except InputError as error:
            raise self._refusal(error) from None

    def cells(self) -> Array | None:
        """If it is a shuffle: each cell's left, top, right and bottom before it, and how far that goes in `x`, `y`."""
        if (shuffle := coordinates.shuffle_of(self.primitive)) is None:
            return None
        spans = product(pairwise(shuffle.edges(1)), pairwise(shuffle.edges(0)))
        boxes = [(left, top, right, bottom) for (top, bottom), (left, right) in spans]
        shifts = (shuffle if self.backwards else shuffle.inverse()).shifts()
        return np.array([(*box, *shift) for box, shift in zip(boxes, shifts, strict=True)], np.float64)

    def require_whole(self, shapes: str, instead: str) -> None:
        """For shapes that have no meaning once they are cut up."""
        if coordinates.shuffle_of(self.primitive) is not None:
            raise InputError(f"{self.step}: {shapes} cannot follow it, as it cuts them into pieces; use {instead}")

    def _refusal(self, error: InputError) -> InputError:
        return InputError(f"{self.step}: boxes, keypoints and polygons cannot follow it: {error}")


@dataclass(slots=True)
class PointPath:
    size: Nums
    """The size of the image that points start in."""
    legs: list[Leg]
    frames: Sequence[int] | None
    """For each frame at the end, the frame at the start that it shows; `None` for a still."""
    is_backwards: bool = False

    @staticmethod
    def through(size: Nums, items: list[Lowered], frames: Sequence[int] | None, backwards: bool = False) -> "PointPath":
        legs = []
        for item in reversed(items) if backwards else items:
            if coordinates.is_geometric(primitive := item.primitive):
                legs.append(Leg(primitive, item.step, item.size if backwards else primitive.size, backwards))
        return PointPath(size, legs, frames, backwards)

    @property
    def end(self) -> Nums:
        return self.legs[-1].size if self.legs else self.size

    @property
    def mirrors(self) -> bool:
        return sum([coordinates.mirrors(leg.primitive) for leg in self.legs]) % 2 == 1

    def of_frame(self, frame: int) -> "PointPath":
        """The path of one output frame, as that of a still."""
        return PointPath(self.size, at_frame(self.legs, frame), None, self.is_backwards)

    def parts(self) -> list[tuple[Array, "PointPath"]]:
        """A clip's path as paths of stills, each with its starting frames: one for all, or else one a frame."""
        frames, per_frame = np.array(self.frames, np.intp), list[Array]()
        map_arrays(self.legs, per_frame.append)
        if not per_frame or not len(frames):
            return [(frames, PointPath(self.size, [] if per_frame else self.legs, None, self.is_backwards))]
        return [(frames[i : i + 1], self.of_frame(i)) for i in range(len(frames))]
