"""DALI's affine transforms, in 2-D and 3-D: the entries of a `transforms` list and of `augcfg.matrix`.

The warps share their `matrix` and `axis` arguments.
"""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from augcfg._errors import InputError
from augcfg._ir import matrices
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import Nums, absolute, maximum, minimum, require, tan, total
from augcfg._model.base import Model
from augcfg._model.load_checks import checked_at_load
from augcfg._model.numeric import Number, Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import LARGEST, Form, Frames, Value, shape_of

_Point = Annotated[Value, Numeric(rank=1, lengths=(2, 3))]
_Bound = Annotated[Value, Numeric(rank=1, lengths=(1, 2, 3))]
_Reader: TypeAlias = Callable[[str], Any]
Axis = Annotated[Value, Numeric(rank=1, lengths=(3,))]
_AFFINE_SHAPES: dict[tuple[int, ...], int] = {(2, 3): 2, (6,): 2, (3, 4): 3, (12,): 3}


def affine_ndim(value: Any) -> int | None:
    """2 or 3 for a value with the shape of an affine matrix, nested or flat, or else `None`."""
    return _AFFINE_SHAPES.get(shape_of(value))


def _check_affine_shape(value: Any) -> Any:
    """Refuses a wrong shape at load. A draw or a call's argument has no shape yet, and is checked later."""
    shape = shape_of(value)
    if not affine_ndim(value) and (shape or not isinstance(value, Form) or isinstance(value, Frames)):
        given = f"of the shape {shape}" if shape else "one number"
        raise ValueError(f"must be 2 rows of 3 numbers, or in 3-D 3 rows of 4, nested or flat, not {given}")
    return value


AffineMatrix = Annotated[Value, Numeric(rank=2), AfterValidator(_check_affine_shape)]


def affine_matrix(draw: Draws, ndim: int) -> Matrix:
    """The `matrix` argument as rows."""
    value = draw.value("matrix", ndim * (ndim + 1))
    if affine_ndim(value) != ndim:
        needed = f"{ndim} rows of {ndim + 1} numbers, nested or flat"
        raise InputError(f"matrix has the shape {shape_of(value)}, but in {ndim}-D it must be {needed}")
    return matrices.in_rows(value, ndim + 1)


def rotation_axis(draw: Draws, ndim: int) -> Nums | None:
    """The `axis` argument, which 3-D needs and 2-D refuses."""
    if draw.node.model.axis is None:
        if ndim != 2:
            raise InputError("the input is 3-D, so the rotation needs an axis, such as [0, 0, 1]")
        return None
    if ndim == 2:
        raise InputError("axis makes the rotation 3-D, but the input is 2-D; leave it out")
    axis = draw.vector("axis", 3)
    require(total(map(absolute, axis)) >= 1 / LARGEST, "axis is {}, which has no direction; it must not be all 0", axis)
    return axis


class Transform(Model):
    """An affine map of points in `x, y(, z)` order."""

    vectors: ClassVar[tuple[str, ...]] = ()
    """The arguments whose length differs between 2-D and 3-D."""

    op: str
    reverse_order: bool = False
    """Whether it is applied before all the entries that precede it, and not after them."""

    @abstractmethod
    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        """The transform's matrix. Raises an `InputError` if the arguments do not fit `ndim`."""

    def dimensions(self, read: _Reader) -> Iterator[tuple[str, int]]:
        """`(reason, ndim)` for each argument that makes the transform 2-D or 3-D. `read` gives its value."""
        for name in self.vectors:
            if (shape := shape_of(read(name))) > (1,):
                yield f"its {name}", min(shape[0], 3)  # A 3-D shear has six values.

    @model_validator(mode="after")
    def _can_be_evaluated(self) -> Self:
        with checked_at_load(self) as draw:
            self.evaluate(draw, stated_ndim([self]) or 2)
        return self


class _AboutCenter(Transform):
    center: _Point = 0.0
    """The point that stays where it is."""

    def _about(self, draw: Draws, linear: tuple[Nums, ...]) -> Matrix:
        center = draw.vector("center", len(linear))
        return matrices.about(linear, center, center)


class Rotation(_AboutCenter):
    """In 2-D `[[cos, −sin], [sin, cos]]`, which is clockwise on screen; in 3-D right-handed about `axis`."""

    vectors = ("center",)

    op: Literal["rotation"] = "rotation"
    angle: Number
    """Degrees."""
    axis: Axis | None = None
    """`[x, y, z]`, of any length but 0. It makes the rotation 3-D."""

    def dimensions(self, read: _Reader) -> Iterator[tuple[str, int]]:
        yield ("having no axis", 2) if self.axis is None else ("its axis", 3)
        yield from super().dimensions(read)

    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        axis = rotation_axis(draw, ndim)
        return self._about(draw, matrices.rotation(draw.value("angle"), axis))


class Scale(_AboutCenter):
    """Multiplies each coordinate's distance from the centre."""

    vectors = ("scale", "center")

    op: Literal["scale"] = "scale"
    scale: Annotated[Value, Numeric(rank=1, lengths=(1, 2, 3), shared_draw=True)]
    """One factor, or `[x, y(, z)]`."""
    ndim: Annotated[int, Field(ge=2, le=3)] | None = None
    """2 or 3, where no other value shows it."""

    def dimensions(self, read: _Reader) -> Iterator[tuple[str, int]]:
        if self.ndim is not None:
            yield "its ndim", self.ndim
        yield from super().dimensions(read)

    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        if self.ndim not in (None, ndim):
            raise InputError(f"ndim is {self.ndim}, but the input is {ndim}-D")
        rows = matrices.diagonal(draw.vector("scale", ndim), (0.0,) * ndim)
        return self._about(draw, tuple([row[:-1] for row in rows]))


class Shear(_AboutCenter):
    """Two values, or six in 3-D, fill the matrix's off-diagonal row by row."""

    vectors = ("shear", "angles", "center")

    op: Literal["shear"] = "shear"
    shear: Annotated[Value, Numeric(rank=1, lengths=(2, 6))] | None = None
    """`[xy, yx]` or `[xy, xz, yx, yz, zx, zy]`: how far the first coordinate moves for each unit of the second."""
    angles: Annotated[Value, Numeric(rank=1, lengths=(2, 6), ge=-90, le=90)] | None = None
    """Degrees, whose tangents are `shear`."""

    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        self.require_one_of("shear", "angles")
        values = iter(draw.vector("angles" if self.shear is None else "shear", ndim * (ndim - 1), "pair of axes"))
        if self.shear is None:
            values = (tan(degrees * (math.pi / 180)) for degrees in values)
        axes = range(ndim)
        return self._about(draw, tuple([tuple([1.0 if i == j else next(values) for j in axes]) for i in axes]))


class Translation(Transform):
    """Adds an offset."""

    vectors = ("offset",)

    op: Literal["translation"] = "translation"
    offset: _Point
    """`[x, y(, z)]`."""

    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        return matrices.translation(draw.vector("offset", ndim))


class CropTransform(Transform):
    """Maps one box onto another: `from_start` to `to_start`, and `from_end` to `to_end`."""

    vectors = ("from_start", "from_end", "to_start", "to_end")

    op: Literal["crop"] = "crop"
    from_start: _Bound = 0.0
    """A corner of the first box."""
    from_end: _Bound = 1.0
    """Its opposite corner."""
    to_start: _Bound = 0.0
    """A corner of the second box."""
    to_end: _Bound = 1.0
    """Its opposite corner."""
    absolute: bool = False
    """Whether a start and its end are swapped where the start is the greater, so that nothing is mirrored."""

    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        scales, offsets = [], []
        corners = (draw.vector(name, ndim) for name in self.vectors)
        for start, end, to_start, to_end in zip(*corners, strict=True):
            message = "from_start and from_end are {:g} and {:g} on one axis, but must differ"
            require(absolute(end - start) >= 1 / LARGEST, message, start, end)
            if self.absolute:
                start, end = minimum(start, end), maximum(start, end)
                to_start, to_end = minimum(to_start, to_end), maximum(to_start, to_end)
            scales.append((to_end - to_start) / (end - start))
            offsets.append(to_start - scales[-1] * start)
        return matrices.diagonal(scales, offsets)


class MatrixTransform(Transform):
    """A matrix of given values."""

    op: Literal["matrix"] = "matrix"
    matrix: AffineMatrix
    """`d` rows of `d + 1` numbers, nested or flat."""

    def dimensions(self, read: _Reader) -> Iterator[tuple[str, int]]:
        if ndim := affine_ndim(read("matrix")):
            yield "its shape", ndim

    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        return affine_matrix(draw, ndim)


class Combine(Transform):
    """A list of transforms as one entry."""

    op: Literal["combine"] = "combine"
    transforms: "Transforms"
    """The first is applied to a point first."""
    reverse_order: bool = False
    """Whether the inner list is applied last to first. The entry itself keeps its place."""

    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        return combined(draw, ndim, self.reverse_order)


def combined(draw: Draws, ndim: int, last_to_first: bool = False) -> Matrix:
    """The product of the matrices in a model's `transforms` list."""
    in_order: deque[Matrix] = deque()
    for position, entry in enumerate(draw.nested("transforms"), 1):
        model = entry.node.model
        try:
            matrix = model.evaluate(entry, ndim)
        except InputError as error:
            raise InputError(f"transform {position} ({model.op}): {error}") from None
        goes_first = last_to_first or (model.reverse_order and not isinstance(model, Combine))
        (in_order.appendleft if goes_first else in_order.append)(matrix)
    product = matrices.identity(ndim)
    for position, matrix in enumerate(in_order):
        product = matrices.compose(matrix, product) if position else matrix
        # Checked at each product, so that none can overflow.
        size = total([absolute(number) for row in product for number in row])
        require(size <= 12 * LARGEST, "the transforms give the matrix {}, whose entries are over 1e30", product)
    return product


def _ndim_reasons(transforms: Iterable[Transform]) -> Iterator[tuple[str, int]]:
    for model in transforms:
        if isinstance(model, Combine):
            yield from _ndim_reasons(model.transforms)
        for reason, ndim in model.dimensions(partial(getattr, model)):
            yield f"{model.op} is {ndim}-D by {reason}", ndim


def stated_ndim(transforms: Iterable[Transform]) -> int | None:
    """2 or 3 if the config shows which the transforms are, or else `None`. Raises a `ValueError` if they disagree."""
    reasons = {ndim: reason for reason, ndim in _ndim_reasons(transforms)}
    if len(reasons) > 1:
        raise ValueError(f"{reasons[2]}, but {reasons[3]}; make them all one or the other")
    return next(iter(reasons), None)


def _same_ndim(transforms: tuple[Transform, ...]) -> tuple[Transform, ...]:
    stated_ndim(transforms)
    return transforms


_AnyTransform = Rotation | Scale | Shear | Translation | CropTransform | MatrixTransform | Combine
Transforms = Annotated[tuple[Annotated[_AnyTransform, Field(discriminator="op")], ...], AfterValidator(_same_ndim)]
