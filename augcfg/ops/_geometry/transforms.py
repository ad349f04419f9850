"""DALI's affine transforms, in 2-D and 3-D: the entries of a `transforms` list and of `augcfg.matrix`."""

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
from augcfg._random.values import LARGEST, Value, shape_of
from augcfg.ops._geometry.matrix_arguments import AffineMatrix, Axis, affine_matrix, affine_ndim, rotation_axis

Point = Annotated[Value, Numeric(rank=1, lengths=(2, 3))]
_Bound = Annotated[Value, Numeric(rank=1, lengths=(1, 2, 3))]
_Reader: TypeAlias = Callable[[str], Any]


class Transform(Model):
    """An affine map of points in `x, y(, z)` order."""

    vectors: ClassVar[tuple[str, ...]] = ()
    """The arguments whose length depends on the dimensions."""

    op: str
    reverse_order: bool = False
    """Whether it is applied before all the entries that precede it, and not after them."""

    @abstractmethod
    def evaluate(self, draw: Draws, ndim: int) -> Matrix:
        """The matrix, or an `InputError` if the arguments are not of this many dimensions."""

    def dimensions(self, read: _Reader) -> Iterator[tuple[str, int]]:
        """Each thing that shows whether the transform is 2-D or 3-D, and which. `read` gives an argument's value."""
        for name in self.vectors:
            if (shape := shape_of(read(name))) > (1,):
                yield f"its {name}", min(shape[0], 3)  # A 3-D shear has six values.

    @model_validator(mode="after")
    def _can_be_evaluated(self) -> Self:
        with checked_at_load(self) as draw:
            self.evaluate(draw, stated_ndim([self]) or 2)
        return self


class _AboutCenter(Transform):
    center: Point = 0.0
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
    offset: Point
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
        corners = (draw.vector(name, ndim) for name in ("from_start", "from_end", "to_start", "to_end"))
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
    """The one matrix of a model's `transforms`."""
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


def _shown_dimensions(transforms: Iterable[Transform]) -> Iterator[tuple[str, int]]:
    for model in transforms:
        if isinstance(model, Combine):
            yield from _shown_dimensions(model.transforms)
        for cause, ndim in model.dimensions(partial(getattr, model)):
            yield f"{model.op} is {ndim}-D by {cause}", ndim


def stated_ndim(transforms: Iterable[Transform]) -> int | None:
    """Whether the transforms, as written, are 2-D or 3-D. A `ValueError` says so if they are both."""
    causes = {ndim: cause for cause, ndim in _shown_dimensions(transforms)}
    if len(causes) > 1:
        raise ValueError(f"{causes[2]}, but {causes[3]}; make them all one or the other")
    return next(iter(causes), None)


def _of_one_ndim(transforms: tuple[Transform, ...]) -> tuple[Transform, ...]:
    stated_ndim(transforms)
    return transforms


_AnyTransform = Rotation | Scale | Shear | Translation | CropTransform | MatrixTransform | Combine
Transforms = Annotated[tuple[Annotated[_AnyTransform, Field(discriminator="op")], ...], AfterValidator(_of_one_ndim)]
