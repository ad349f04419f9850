"""Rotated boxes. They move as quadrilaterals, and become rectangles again only at the end."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from augcfg._errors import InputError
from augcfg._ir.numbers import Array, DType
from augcfg._model.base import Model
from augcfg._random.values import LARGEST
from augcfg._targets.arrays import VISIBLE, check_frames, like, read_numbers, require_flat
from augcfg._targets.boxes import Boxes, check_rows
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.point_path import PointPath
from augcfg._targets.shapes import quads, rectangles
from augcfg._targets.shapes.reading import warn_of_fractions
from augcfg._targets.target import Annotation, Cover, JobRunner, ReadContext

_COLUMNS = {"cxcywhr": 5, "corners": 8}
# What is kept of each box: its corners now and as they were given, the angle given, and the share that is left.
_NOW, _GIVEN, _ANGLE, _SHARE = slice(0, 8), slice(8, 16), 16, 17


class RotatedBoxesOptions(Model):
    """Rotated boxes, `(N, 5)` or `(N, 8)`. They are never clipped."""

    kind: Literal["rotated_boxes"] = "rotated_boxes"
    """What the target is."""
    format: Literal["cxcywhr", "corners"] | None = None
    """`cxcywhr` has degrees counter-clockwise on screen, as torchvision does. It is the default, but for 8 columns."""
    min_visibility: Annotated[float, Field(ge=0, le=1)] = 0.0
    """A box with a smaller share of its area left is dropped."""


@dataclass(slots=True)
class RotatedBoxes(Annotation):
    """The target called `rotated_boxes` goes with the instances. One of any other name only drops its own rows."""

    options_model = RotatedBoxesOptions
    built_in_names = ("rotated_boxes",)
    can_decide = True
    name: str
    given: Any
    options: RotatedBoxesOptions
    dtype: DType
    columns: int | None
    """`None` for an empty list, which has no format."""
    rows: Array
    """`([F,] N, 18)`."""

    @classmethod
    def read(cls, name: str, value: Any, options: RotatedBoxesOptions, context: ReadContext) -> Self:
        require_flat(name, context.main)
        (given, dtype), frames = read_numbers(value, name), context.main.frames
        leading, stated = () if frames is None else (frames,), _COLUMNS.get(options.format or "")
        if given.shape in ((0,), (*leading, 0)):
            return cls(name, value, options, dtype, stated, np.empty((*leading, 0, _SHARE + 1)))
        given = given.reshape(*leading, 0, given.shape[1]) if given.ndim == 2 and not len(given) else given
        if given.ndim != len(leading) + 2 or given.shape[-1] not in ((stated,) if stated else _COLUMNS.values()):
            lead = "F, " * len(leading)
            forms = [f"({lead}N, {count}) as {word}" for word, count in _COLUMNS.items() if stated in (None, count)]
            remedy = f"; set targets.{name}.format if it is in the other" if stated else ""
            raise InputError(f"{name} has shape {given.shape}, but must be {' or '.join(forms)}{remedy}")
        check_frames(name, given.shape, frames)
        check_rows(np.abs(given) <= LARGEST, given, name, "which is not finite")
        corners, angle = given, np.zeros(given.shape[:-1])
        if given.shape[-1] == _COLUMNS["cxcywhr"]:
            check_rows(given[..., 2:4] >= 0, given, name, "whose width or height is negative")
            corners, angle = rectangles.to_corners(given), given[..., 4]
            warn_of_fractions(given[..., :4], name, context)
        else:
            check_rows(~rectangles.sides_cross(given), given, name, "whose sides cross; give the corners in order")
            warn_of_fractions(given, name, context)
        rows = np.concatenate([corners, corners, angle[..., None], np.ones_like(angle)[..., None]], -1)
        return cls(name, value, options, dtype, given.shape[-1], rows)

    @classmethod
    def is_by_frame(cls, value: Any) -> bool:
        return Boxes.is_by_frame(value)

    @property
    def instances(self) -> int | None:
        return self.rows.shape[-2] if self.name in self.built_in_names else None

    def moved(self, path: PointPath) -> tuple[Array, Array]:
        rows, bounds = self._follow(path)
        return bounds, rows[..., _SHARE]

    def follow(self, steps: DrawnSteps) -> tuple[Self, Array | None]:
        """A box that is lost in some frames of a clip is all zeros there."""
        rows = self._follow(steps.path)[0]
        least = self.options.min_visibility - quads.ROUNDING if steps.applies_minimums else 0
        left = (rows[..., _SHARE] > 0) & (rows[..., _SHARE] >= least)
        if left.ndim > 1:
            rows[~left], left = 0, np.asarray(left.any(0))
        return replace(self, rows=rows), None if left.all() else np.flatnonzero(left)

    def covered(self, cover: Cover) -> Self:
        rows = self.rows.copy()
        rows[:, _SHARE] *= cover.left
        return replace(self, rows=rows)

    def take(self, kept: Array) -> Self:
        return replace(self, rows=self.rows.take(kept, -2))

    def join(self, other: Self) -> Self:
        if self.columns and other.columns and self.columns != other.columns:
            raise InputError(f"its {self.name} have {other.columns} columns, but the sample's {self.columns}")
        return replace(self, columns=self.columns or other.columns, rows=np.concatenate([self.rows, other.rows], -2))

    def write(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        flat = self.rows.reshape(-1, self.rows.shape[-1])
        now, given = flat[:, _NOW].reshape(-1, 4, 2), flat[:, _GIVEN].reshape(-1, 4, 2)
        if self.columns == _COLUMNS["corners"]:
            rows = rectangles.as_corners(now, given)
        else:
            rows = rectangles.as_centre_and_angle(now, given, flat[:, _ANGLE])
        results = {self.name + VISIBLE: self.rows[..., _SHARE] > 0} if self.rows.ndim > 2 else {}
        results[self.name] = rows.reshape(*self.rows.shape[:-1], rows.shape[-1]).astype(self.dtype)
        return {name: like(self.given, result, same_device=True) for name, result in results.items()}

    def _follow(self, path: PointPath) -> tuple[Array, Array]:
        """The rows at the path's end, and the upright bounds of the part of each that is in view."""
        if path.frames is None:
            return _followed(self.rows, path)
        shape = len(path.frames), self.rows.shape[1]
        parts = [_followed(self.rows[frames].reshape(-1, _SHARE + 1), part) for frames, part in path.parts()]
        rows, bounds = map(np.concatenate, zip(*parts, strict=True))
        return rows.reshape(*shape, _SHARE + 1), bounds.reshape(*shape, 4)


def _followed(rows: Array, path: PointPath) -> tuple[Array, Array]:
    if not len(rows := rows.copy()):
        return rows, np.empty((0, 4))
    x, y = rows[:, 0:8:2], rows[:, 1:8:2]
    bounds, share = quads.follow(*quads.cut(x, y, path.size), path, upright=False)
    for leg in path.legs:
        leg.require_whole("rotated boxes", "polygons or upright boxes")
        x, y = leg.move(x, y)
    found = np.isfinite(x + y).all(1, keepdims=True)  # A corner behind a projection's horizon leaves no rectangle.
    rows[:, _NOW] = np.where(found, np.stack([x, y], -1).reshape(-1, 8), 0)
    rows[:, _SHARE] *= share * found[:, 0]
    return rows, bounds
