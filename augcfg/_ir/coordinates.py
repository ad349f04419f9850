"""Where a geometric primitive takes points. Boxes, keypoints and inversion know geometry only through this module.

A primitive here is that of one frame of one sample, so its numbers are scalars. `points` are continuous `x, y(, z)`:
arrays of any one shape. A point that has no counterpart on the other side becomes NaN.
"""

from dataclasses import replace
from typing import TypeGuard

from augcfg._ir import matrices
from augcfg._ir.distortions import Distortion, Projection, Shuffle, Stretch, Undone
from augcfg._ir.geometry import Border, Move, Resample, Resize, Warp
from augcfg._ir.numbers import Num, Nums
from augcfg._ir.primitives import Primitive

AxisMap = tuple[Num, Num, Num, Num]
"""Takes `x` to `(x - first) / second * third + fourth`, a form in which each primitive rounds as it does elsewhere."""


def is_geometric(primitive: Primitive) -> TypeGuard[Resample]:
    return isinstance(primitive, Move) or (isinstance(primitive, (Resize, Warp)) and not primitive.appearance_only)


def distortion_of(primitive: Resample) -> Distortion | None:
    return primitive.bend if isinstance(primitive, Warp) else None


def shuffle_of(primitive: Resample) -> Shuffle | None:
    """The one distortion that tears shapes apart."""
    return primitive.bend if isinstance(primitive, Warp) and isinstance(primitive.bend, Shuffle) else None


def to_input(primitive: Resample, points: Nums) -> Nums:
    """Where points of the output lie in the input."""
    points, distortion = matrices.apply(primitive.matrix, points), distortion_of(primitive)
    return points if distortion is None else distortion.apply(points)


def to_output(primitive: Resample, points: Nums) -> Nums:
    """Where points of the input land in the output."""
    if isinstance(primitive, Resize):
        axes = zip(points, primitive.scale[::-1], primitive.offset[::-1], strict=True)
        return tuple([(x - offset) / scale for x, scale, offset in axes])
    if isinstance(primitive, Move):
        moves = zip([points[-1 - axis] for axis in primitive.axes], primitive.start, primitive.step, strict=True)
        return tuple([x - first if step > 0 else first + 1 - x for x, first, step in moves])[::-1]
    points = points if primitive.bend is None else primitive.bend.undo(points)
    return matrices.apply(matrices.invert(primitive.matrix), points)


def keeps_lines(primitive: Resample) -> bool:
    """Whether straight lines stay straight, so that a polygon's corners are enough to follow it."""
    return distortion_of(primitive) is None


def keeps_axes(primitive: Resample) -> bool:
    """Whether upright rectangles stay upright rectangles."""
    if not isinstance(primitive, Warp):
        return isinstance(primitive, Resize) or primitive.hidden is None
    return primitive.bend is None and bool(primitive.matrix[0][1] == primitive.matrix[1][0] == 0)


def axis_maps(primitive: Resample, backwards: bool) -> tuple[bool, AxisMap, AxisMap]:
    """`to_input` or `to_output` of a flat primitive that keeps the axes: whether it swaps them, then `x` and `y`."""
    if isinstance(primitive, Resize) and not backwards:
        (y_scale, x_scale), (y_offset, x_offset) = primitive.scale, primitive.offset
        return False, (x_offset, x_scale, 1, 0), (y_offset, y_scale, 1, 0)
    if isinstance(primitive, Move) and not backwards:
        (top, left), (down, across) = primitive.start, primitive.step
        x, y = (0, 1, across, -left if across > 0 else left + 1), (0, 1, down, -top if down > 0 else top + 1)
        return primitive.axes[0] == 1, x, y
    (a, b, x_shift), (c, d, y_shift) = primitive.matrix if backwards else matrices.invert(primitive.matrix)
    return bool(b), (0, 1, a + b, x_shift), (0, 1, c + d, y_shift)


def mirrors(primitive: Resample) -> bool:
    """Whether it reflects the image, so that left and right keypoints swap."""
    return bool(matrices.determinant(primitive.matrix) < 0)


def inverse(primitive: Resample, size: Nums) -> Resample:
    """The primitive that maps the output back to an input of this size, with padding where the output shows nothing.

    Unlike the rest of this module it takes per-frame numbers. Raises an `InputError` if there is no inverse.
    """
    if isinstance(primitive, Resize):
        scale = tuple([1 / scale for scale in primitive.scale])
        offset = tuple([-offset * scale for offset, scale in zip(primitive.offset, scale, strict=True)])
        return Resize(size, scale, offset, primitive.interpolation, primitive.antialias)
    if isinstance(primitive, Move):
        axes = tuple([primitive.axes.index(axis) for axis in range(len(size))])
        step = tuple([primitive.step[own] for own in axes])
        start = tuple([-primitive.step[own] * primitive.start[own] for own in axes])
        return Move(size, start, step, axes, Border("pad"))
    matrix, distortion = matrices.invert(primitive.matrix), primitive.bend
    if isinstance(distortion, Projection):
        (a, b, *_), (c, d, *_), *_ = primitive.matrix
        (x, y), centre = distortion.tilt, matrices.apply(matrix, (*distortion.centre, 0.0)[: len(size)])
        distortion = Projection(centre[:2], (-a * x - c * y, -b * x - d * y))
    elif isinstance(distortion, Shuffle):
        return replace(primitive, bend=distortion.inverse())
    elif distortion is not None:
        # Operators give these distortions no matrix, so the order of the two does not matter.
        distortion = distortion.inverse() if isinstance(distortion, Stretch) else Undone(distortion)
    return Warp(size, matrix, primitive.interpolation, Border("pad"), distortion)
