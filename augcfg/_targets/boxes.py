"""Bounding boxes: their formats, and how they move through the geometry, as polygons."""

from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from augcfg._errors import InputError
from augcfg._ir.numbers import Array, DType, Nums
from augcfg._model.base import Model
from augcfg._model.hints import short_repr
from augcfg._random.values import LARGEST
from augcfg._sources.arrays.host import is_array
from augcfg._targets.arrays import VISIBLE, check_frames, like, read_numbers
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.point_path import PointPath
from augcfg._targets.shapes import cuboids, quads
from augcfg._targets.shapes.quads import ROUNDING
from augcfg._targets.shapes.reading import is_ragged
from augcfg._targets.target import Annotation, Cover, JobRunner, ReadContext
from augcfg._targets.upright_boxes import BOX_KERNEL, follow_upright, stays_upright

_Format = Literal["xyxy", "xywh", "cxcywh", "xyxy_normalized", "yolo", "pascal_voc", "coco"]
_Length = Annotated[float, Field(ge=0)]
_CORNERS, _SIZED, _CENTRED = range(3)
# For each format: what its columns are, and whether they are fractions of the image's size.
_FORMATS = {
    "xyxy": (_CORNERS, False),
    "pascal_voc": (_CORNERS, False),
    "xyxy_normalized": (_CORNERS, True),
    "xywh": (_SIZED, False),
    "coco": (_SIZED, False),
    "cxcywh": (_CENTRED, False),
    "yolo": (_CENTRED, True),
}


class BoxesOptions(Model):
    """Bounding boxes, `(N, 4)`, or in a volume `(N, 6)`."""

    kind: Literal["boxes"] = "boxes"
    """What the target is."""
    format: _Format = "xyxy"
    """How boxes are given. `pascal_voc` is `xyxy`, `coco` is `xywh`, and `yolo` is `cxcywh` in fractions."""
    output_format: _Format | None = None
    """How boxes are returned, and how `invert` takes them. By default as they are given."""
    min_size: _Length | tuple[_Length, _Length] | tuple[_Length, _Length, _Length] = 0.0
    """A box with a shorter side, in output pixels, is dropped. One length, or `[width, height(, depth)]`."""
    min_area: Annotated[float, Field(ge=0)] = 0.0
    """A box with fewer output pixels is dropped."""
    min_visibility: Annotated[float, Field(ge=0, le=1)] = 0.0
    """A box with a smaller share of its area left is dropped."""
    max_ratio: Annotated[float, Field(ge=1)] | None = None
    """A box whose longest side is more than this many times its shortest is dropped."""
    fit: Literal[False, True, "auto"] = False
    """Each box becomes the bounds of its instance's polygon or mask after the last step, and an instance with none
    left is dropped. With `auto`, an instance that was given neither keeps its box."""

    @property
    def returns_fractions(self) -> bool:
        return _FORMATS[self.output_format or self.format][1]

    @field_validator("min_size", mode="wrap")
    @classmethod
    def _one_fault(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(given)
        except ValidationError:  # It has a fault for each member of the union.
            raise ValueError(f"must be a length from 0 up, or [width, height], not {short_repr(given)}") from None


@dataclass(slots=True)
class Boxes(Annotation):
    """The target called `boxes` decides which instances are kept. One of any other name only drops its own rows."""

    options_model = BoxesOptions
    built_in_names = ("boxes",)
    kernels = (BOX_KERNEL,)
    can_decide = True
    name: str
    given: Any
    options: BoxesOptions
    dtype: DType
    corners: Array
    """`([F,] N, 4)`, `xyxy` in pixels; in a volume, `xyzxyz`."""
    share: Array | None = None
    """How much of each was left when they started again, at `copy_paste`."""

    @classmethod
    def read(cls, name: str, value: Any, options: BoxesOptions, context: ReadContext) -> Self:
        size, frames = context.main.size, context.main.frames
        given, dtype = read_numbers(value, name)
        leading, ndim = () if frames is None else (frames,), len(size)
        if given.shape in ((0,), (*leading, 0), (0, 2 * ndim)):
            given = given.reshape(*leading, 0, 2 * ndim)
        if given.ndim != len(leading) + 2 or given.shape[-1] != 2 * ndim:
            shape = f"({'F, ' * len(leading)}N, {2 * ndim})" + " on a volume" * (ndim > 2)
            extra = "; pass classes and scores as labels" if given.ndim > 1 and given.shape[-1] > 2 * ndim else ""
            raise InputError(f"{name} has shape {given.shape}, but must be {shape}{extra}")
        if isinstance(options.min_size, tuple) and len(options.min_size) != ndim:
            raise InputError(
                f"targets.{name}.min_size has {len(options.min_size)} lengths, but the input has {ndim} axes"
            )
        check_frames(name, given.shape, frames)
        check_rows(np.abs(given) <= LARGEST, given, name, "which is not finite")
        option = "output_format" if context.is_inverse and options.output_format else "format"
        format = getattr(options, option)
        corners = to_corners(given, format, size)
        problem = f"which is inside out in the format {format}; set targets.{name}.{option} if it is in another"
        check_rows(corners[..., ndim:] >= corners[..., :ndim], given, name, problem)
        return cls(name, value, options, dtype, corners)

    @classmethod
    def is_by_frame(cls, value: Any) -> bool:
        return is_ragged(value) or (isinstance(value, list | tuple) and any(map(is_array, value)))

    @property
    def instances(self) -> int | None:
        return self.corners.shape[-2] if self.name in self.built_in_names else None

    def moved(self, path: PointPath) -> tuple[Array, Array]:
        """The corners at the path's end, and the share of each box that is left."""
        if path.frames is None:
            return _follow(self.corners, path)
        parts = [_follow(self.corners[frames].reshape(-1, 2 * len(path.size)), part) for frames, part in path.parts()]
        corners, share = map(np.concatenate, zip(*parts, strict=True))
        shape = len(path.frames), self.corners.shape[1]
        return corners.reshape(*shape, 2 * len(path.size)), share.reshape(shape)

    def follow(self, steps: DrawnSteps) -> tuple[Self, Array | None]:
        return self._judged(*self.moved(steps.path), steps)

    def fitted(self, start: Array, end: Array, where: Array, steps: DrawnSteps) -> tuple[Self, Array | None]:
        """`follow`, for shapes whose bounds are `start` before the steps and `end` after, in the rows `where`."""
        corners, share = self._with(start, self.share).moved(steps.path)
        corners = np.where(where[..., None], end, corners)
        return self._judged(corners, share * (corners[..., 2:] > corners[..., :2]).all(-1), steps)

    def covered(self, cover: Cover) -> Self:
        assert self.share is not None
        return self._with(np.where(cover.left[:, None] < 1, cover.bounds, self.corners), self.share * cover.left)

    def take(self, kept: Array) -> Self:
        return self._with(self.corners.take(kept, -2), None if self.share is None else self.share[kept])

    def join(self, other: Self) -> Self:
        share = None if self.share is None or other.share is None else np.concatenate([self.share, other.share])
        return self._with(np.concatenate([self.corners, other.corners], -2), share)

    def write(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        format = self.options.format if steps.is_inverse else self.options.output_format or self.options.format
        rows = from_corners(self.corners, format, steps.path.end)
        results = {self.name + VISIBLE: self.corners.any(-1)} if rows.ndim > 2 else {}
        results[self.name] = rows.astype(self.dtype, order="C")
        return {name: like(self.given, result, same_device=True) for name, result in results.items()}

    def _judged(self, corners: Array, share: Array, steps: DrawnSteps) -> tuple[Self, Array | None]:
        """A box that is lost in some frames of a clip is all zeros there."""
        share = share if self.share is None else share * self.share
        left = are_left(corners, share, self.options) if steps.applies_minimums else share > 0
        if left.ndim > 1:
            corners[~left], left = 0, np.asarray(left.any(0))
        (kept,) = left.nonzero()
        return self._with(corners, share if steps.goes_on else None), None if len(kept) == len(left) else kept

    def _with(self, corners: Array, share: Array | None) -> Self:
        return type(self)(self.name, self.given, self.options, self.dtype, corners, share)


def are_left(corners: Array, share: Array, options: BoxesOptions) -> Array:
    """Whether anything is left of each box, and that meets the options' limits."""
    left: Array = share > 0
    if options.min_area or options.min_visibility or options.min_size or options.max_ratio:
        ndim = corners.shape[-1] // 2
        sides = [corners[..., ndim + axis] - corners[..., axis] for axis in range(ndim)]
        least = options.min_size if isinstance(options.min_size, tuple) else (options.min_size,) * ndim
        for side, length in zip(sides, least, strict=True):
            left &= side >= length * (1 - ROUNDING)
        if options.min_area:
            left &= reduce(mul, sides) >= options.min_area * (1 - ROUNDING)
        if options.max_ratio:
            left &= reduce(np.maximum, sides) <= reduce(np.minimum, sides) * (options.max_ratio * (1 + ROUNDING))
        left &= share >= options.min_visibility - ROUNDING
    return left


def check_rows(good: Array, given: Array, name: str, problem: str) -> None:
    if not good.all():
        *frame, row = place = np.argwhere(~good)[0, :-1].tolist()
        where = f"row {row}" + "".join(f" of frame {number}" for number in frame)
        raise InputError(f"{name}: {where} is {given[tuple(place)].tolist()}, {problem}")


def _halves(rows: Array) -> tuple[Array, Array]:
    ndim = rows.shape[-1] // 2
    return rows[..., :ndim], rows[..., ndim:]


def _per_column(size: Nums) -> Array:
    """What a fraction in each column is of. The extents may be `(N, 1)`, with one for each box."""
    return (
        np.hstack(np.broadcast_arrays(*size[::-1] * 2)) if np.ndarray in map(type, size) else np.array(size[::-1] * 2)
    )


def to_corners(given: Array, format: str, size: Nums) -> Array:
    columns, fractions = _FORMATS[format]
    if fractions:
        given = given * _per_column(size)
    if columns == _CORNERS:
        return given
    first, extent = _halves(given)
    edges = [first, first + extent] if columns == _SIZED else [first - extent / 2, first + extent / 2]
    return np.concatenate(edges, -1)


def from_corners(corners: Array, format: str, size: Nums) -> Array:
    columns, fractions = _FORMATS[format]
    if columns != _CORNERS:
        low, high = _halves(corners)
        corners = np.concatenate([low if columns == _SIZED else (low + high) / 2, high - low], -1)
    return corners / _per_column(size).clip(1) if fractions else corners


def _follow(corners: Array, path: PointPath) -> tuple[Array, Array]:
    """Moves boxes along the path. Returns the bounds of what stays in view, and that part's share of each area."""
    if not len(corners):
        return corners, np.empty(0)
    if len(path.size) > 2:
        return cuboids.follow(corners, path)
    if stays_upright(path):
        return follow_upright(corners, path)
    x, y = quads.clamped(corners[:, [0, 2, 2, 0]], corners[:, [1, 1, 3, 3]], path.size)
    return quads.follow(x, y, path, upright=True)
