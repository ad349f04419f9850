"""The `matrix` and `axis` arguments, which the warps and the transforms both take."""

from typing import Annotated, Any

from pydantic import AfterValidator

from augcfg._errors import InputError
from augcfg._ir import matrices
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import Nums, absolute, require, total
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import LARGEST, Form, Frames, Value, shape_of

Axis = Annotated[Value, Numeric(rank=1, lengths=(3,))]
_AFFINE_SHAPES: dict[tuple[int, ...], int] = {(2, 3): 2, (6,): 2, (3, 4): 3, (12,): 3}


def affine_ndim(value: Any) -> int | None:
    """The dimensions of an affine matrix, nested or flat, or `None` if the value does not have the shape of one."""
    return _AFFINE_SHAPES.get(shape_of(value))


def _affine_shape(value: Any) -> Any:
    shape = shape_of(value)
    if not affine_ndim(value) and (shape or not isinstance(value, Form) or isinstance(value, Frames)):
        given = f"of the shape {shape}" if shape else "one number"
        raise ValueError(f"must be 2 rows of 3 numbers, or in 3-D 3 rows of 4, nested or flat, not {given}")
    return value


AffineMatrix = Annotated[Value, Numeric(rank=2), AfterValidator(_affine_shape)]


def affine_matrix(draw: Draws, ndim: int) -> Matrix:
    """The `matrix` argument as rows."""
    value = draw.value("matrix", ndim * (ndim + 1))
    if affine_ndim(value) != ndim:
        needed = f"{ndim} rows of {ndim + 1} numbers, nested or flat"
        raise InputError(f"matrix has the shape {shape_of(value)}, but in {ndim}-D it must be {needed}")
    return matrices.in_rows(value, ndim + 1)


def rotation_axis(draw: Draws, ndim: int) -> Nums | None:
    """The `axis` argument, which 3-D needs and 2-D refuses."""
    if (draw.node.model.axis is None) != (ndim == 2):
        raise InputError(
            "axis makes the rotation 3-D, but the input is 2-D; leave it out"
            if ndim == 2
            else "the input is 3-D, so the rotation needs an axis, such as [0, 0, 1]"
        )
    if ndim == 2:
        return None
    axis = draw.vector("axis", 3)
    require(total(map(absolute, axis)) >= 1 / LARGEST, "axis is {}, which has no direction; it must not be all 0", axis)
    return axis
