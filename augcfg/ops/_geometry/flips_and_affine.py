"""Flips, quarter turns, the transpose, and the affine warp by angle, scale and shear."""

import math
from dataclasses import replace
from itertools import combinations, permutations
from operator import mul
from typing import Annotated, Literal, Self

from pydantic import model_validator

from augcfg._errors import InputError
from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Border, Move, Warp
from augcfg._ir.numbers import (
    Num,
    Nums,
    absolute,
    always,
    ceil,
    clip,
    cos_sin,
    ever,
    floor,
    least_over_frames,
    maximum,
    most_over_frames,
    require,
    settled,
    tan,
    total,
    where,
)
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Number, Numeric, Size
from augcfg._random.draws import Draws
from augcfg._random.values import LARGEST_INTEGER, Value
from augcfg.ops._geometry.borders import WarpOperator
from augcfg.ops._geometry.resize_and_pad import spatial_size
from augcfg.ops._geometry.scans import in_voxels, untilted

_AXIS_FROM_END = {"horizontal": 1, "vertical": 2, "depth": 3}


class Flip(Operator):
    """Mirrors one axis."""

    examples = ({}, {"axis": "vertical", "p": 0.5})
    only_mirrors = True

    op: Literal["flip"] = "flip"
    axis: Literal["horizontal", "vertical", "depth"] = "horizontal"
    """`horizontal` swaps left and right; `depth` is for volumes."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        size = canvas.size
        ndim = len(size)
        axis = ndim - _AXIS_FROM_END[self.axis]
        if axis < 0:
            raise InputError(f"axis is depth, but the {canvas.kind} has none; pass a volume")
        start: list[Num] = [0] * ndim
        step = [1] * ndim
        start[axis], step[axis] = size[axis] - 1, -1
        yield Move(size, tuple(start), tuple(step), (0, 1, 2)[:ndim])


class Rotate90(Operator):
    """Quarter turns, counter-clockwise, as `numpy.rot90`. A volume turns about its depth axis."""

    examples = ({"k": 1}, {"k": {"uniform": [0, 3]}}, {"k": {"choice": [1, -1], "per": "frame"}})

    op: Literal["rotate90"] = "rotate90"
    k: Annotated[Value, Numeric(integer=True)] = 1
    """The number of turns."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        k = draw.value("k") % 4
        *depth, height, width = canvas.size
        odd, top_last, left_last = k % 2 == 1, k >= 2, (k == 1) | (k == 2)
        # Each is a `Move`'s input axis, extent, start and step.
        rows = len(depth), height, top_last * (height - 1), 1 - 2 * top_last
        columns = len(depth) + 1, width, left_last * (width - 1), 1 - 2 * left_last
        kept = [(0, extent, 0, 1) for extent in depth]
        if always(odd) or not ever(odd):
            axes, size, start, step = zip(*kept, *((columns, rows) if ever(odd) else (rows, columns)), strict=True)
            yield Move(size, start, step, axes)
            return
        message = "k is odd in some frames and even in others, which needs a square, not {}"
        require(height == width, message, canvas.size)
        c, s = cos_sin(k * 90.0)
        linear = ((c, -s, 0), (s, c, 0), (0, 0, 1)) if depth else ((c, -s), (s, c))
        yield Warp(canvas.size, matrices.about(linear, canvas.centre, canvas.centre), "nearest", Border("edge"))


class Transpose(Operator):
    """Swaps rows and columns, which mirrors the image about its main diagonal. A volume keeps its depth."""

    examples = ({},)

    op: Literal["transpose"] = "transpose"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        *depth, height, width = canvas.size
        yield replace(Move.whole((*depth, width, height)), axes=(0, 2, 1) if depth else (1, 0))


class Symmetry(Operator):
    """One of the 8 symmetries of a square, or for a volume of the 48 of a cube, each as likely. No pixel changes.

    These are Albumentations' `D4` and `CubicSymmetry`. Axes change places, so only a square or a cube keeps its size.
    """

    examples = ({}, {"mirror": False})

    op: Literal["symmetry"] = "symmetry"
    mirror: bool = True
    """False leaves out the mirror images, so that only the 4 or 24 turns are left."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        orders = list(permutations(range(len(canvas.size))))
        axes = orders[settled(draw.integer("axes", 0, len(orders) - 1))]
        flips = [draw.integer(name, 0, 1) for name in "zyx"[-len(axes) :]]
        if not self.mirror:  # A turn has an even number of flips and swaps.
            flips[0] = total(flips[1:], sum(a > b for a, b in combinations(axes, 2))) % 2
        size = tuple([canvas.size[axis] for axis in axes])
        start = tuple([flip * (extent - 1) for flip, extent in zip(flips, size, strict=True)])
        yield Move(size, start, tuple([1 - 2 * flip for flip in flips]), axes)


class Affine(WarpOperator):
    """Scales, shears and rotates about the centre, in that order, then translates. By default the size is kept.

    A volume is rotated and sheared about its depth axis, and then tilted. If the input has a spacing, that is done in
    millimetres, so that thick slices turn properly.
    """

    examples = (
        {"angle": {"uniform": [-30, 30]}, "scale": {"uniform": [0.8, 1.2]}},
        {"angle": {"uniform": [-30, 30], "per": "frame"}, "shear": [10, 0], "out_of_bounds_policy": "reflect_101"},
        {"translate": {"uniform": [-0.2, 0.2]}, "scale": [1.3, 0.7], "interpolation": "cubic", "fill_values": 1},
        {"angle": {"ramp": [10, 80]}, "interpolation": "nearest", "out_of_bounds_policy": "wrap"},
        {"angle": {"uniform": [20, 35], "per": "frame"}, "shear": [10, 5], "shear_last": True, "fit": "canvas"},
        {"angle": {"uniform": [10, 40]}, "offset": {"uniform": [-4, 4]}, "fit": "picture"},
        {"size": [24, 32], "scale": {"uniform": [0.5, 1.5]}, "translate": {"uniform": [-0.1, 0.1]}},
    )

    op: Literal["affine"] = "affine"
    angle: Number = 0.0
    """Degrees, counter-clockwise."""
    tilt: Annotated[Value, Numeric(rank=1, lengths=(2,))] | None = None
    """For a volume, degrees about `x` and then about `y`, after `angle`. One draw is made for each."""
    scale: Annotated[Value, Numeric(rank=1, lengths=(2, 3), gt=0, shared_draw=True)] = 1.0
    """One factor, or `[x, y(, z)]`. Over 1 enlarges."""
    shear: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=-89, le=89)] = 0.0
    """Degrees, `[x, y]`: first `x += tan(shear[0]) × y`, then `y += tan(shear[1]) × x`."""
    translate: Annotated[Value, Numeric(rank=1, lengths=(2, 3))] = 0.0
    """`[x, y(, z)]`, in fractions of the size. Positive is right and down."""
    offset: Annotated[Value, Numeric(rank=1, lengths=(2, 3))] | None = None
    """`[x, y(, z)]` in pixels, added to `translate`."""
    shear_last: bool = False
    """Whether both shears come at once and after the rotation, as in Albumentations 2."""
    fit: Literal["none", "canvas", "picture", "inside"] = "none"
    """Before any translation, `canvas` sizes the output to hold the whole input, and `picture` scales that on each axis
    to the input's size. `inside` crops to the largest rectangle that shows no border, within the input's size."""
    size: Size | None = None
    """The output's `[height, width]` or `[depth, height, width]`. The input's centre lands on its centre, and
    `translate` is in fractions of it."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.size is not None and self.fit != "none":
            raise ValueError(f"fit: {self.fit} sets the size itself; leave out either it or size")
        if self.fit == "inside" and self.tilt is not None:
            raise ValueError("fit: inside crops only the height and the width, so it cannot go with tilt; give size")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        ndim, centre = len(canvas.size), canvas.centre
        c, s = cos_sin(draw.value("angle"))
        x_shear, y_shear = (tan(degrees * (math.pi / 180)) for degrees in draw.vector("shear", 2))
        x_scale, y_scale, *z_scale = draw.vector("scale", ndim)
        # Each part is undone in turn, as the matrix maps the output to the input.
        if self.shear_last:
            area = 1 - x_shear * y_shear
            require(absolute(area) > 1e-6, "the shear flattens the picture to a line; use smaller angles")
            x_row = (c + s * y_shear) / area, (-s - c * x_shear) / area
            y_row = (s - c * y_shear) / area, (c - s * x_shear) / area
        else:
            y_row = s - y_shear * c, c + y_shear * s
            x_row = c - x_shear * y_row[0], -s - x_shear * y_row[1]
        linear = [[entry / x_scale for entry in x_row], [entry / y_scale for entry in y_row]]
        if z_scale:
            linear = [*([*row, 0.0] for row in linear), [0.0, 0.0, 1 / z_scale[0]]]
        if self.tilt is not None:
            if not z_scale:
                raise InputError(f"tilt is for volumes, and the {canvas.kind} is flat; give only angle")
            linear = untilted(linear, *draw.vector("tilt", 2))
        linear = in_voxels(linear, canvas)
        size = canvas.size if self.size is None else spatial_size(draw, canvas, "size")
        if self.fit == "inside":
            size = _inside(linear, size)
        elif self.fit != "none":
            linear, size = self._fitted(linear, size)
        middle = [extent / 2 for extent in reversed(size)]
        moved = [at * (1 + 2 * share) for at, share in zip(middle, draw.vector("translate", ndim), strict=True)]
        if self.offset is not None:
            moved = [at + pixels for at, pixels in zip(moved, draw.vector("offset", ndim), strict=True)]
        yield self.warp(draw, canvas, matrices.about(linear, moved, centre), size)

    def _fitted(self, linear: list[list[Num]], size: Nums) -> tuple[list[list[Num]], Nums]:
        """The linear part and the output size under `fit`."""
        extents = size[::-1]
        forward = matrices.invert(tuple([(*row, 0.0) for row in linear]))
        spans = [total(map(mul, map(absolute, row), extents)) for row in forward]
        if self.fit == "picture":
            gains = [span / maximum(extent, 1) for span, extent in zip(spans, extents, strict=True)]
            return [list(map(mul, row, gains)) for row in linear], size
        for span in spans:
            require(span <= LARGEST_INTEGER, "the canvas would be {:g} pixels across, over input.max_pixels", span)
        return linear, tuple([most_over_frames(ceil(span - 0.01)) for span in reversed(spans)])


def _inside(linear: list[list[Num]], size: Nums) -> Nums:
    """The size of the largest centred window whose corners this output-to-input map keeps inside the input."""
    *depth, height, width = size
    (a, b), (c, d) = ([maximum(absolute(entry), 1e-12) for entry in row[:2]] for row in linear[:2])
    # The window must keep `a x + b y <= width` and `c x + d y <= height`. Its area is greatest at the middle of one of
    # those lines if the other allows that, and otherwise where they cross.
    cross = where(a * d == b * c, 1.0, a * d - b * c)
    x, y = (width * d - height * b) / cross, (height * a - width * c) / cross
    for limit, across, down in (width, a, b), (height, c, d):
        own_x, own_y = limit / (2 * across), limit / (2 * down)
        fits = (a * own_x + b * own_y <= width + 1e-6) & (c * own_x + d * own_y <= height + 1e-6)
        x, y = where(fits, own_x, x), where(fits, own_y, y)
    spans = *[extent / linear[2][2] for extent in depth], y, x
    return tuple([least_over_frames(floor(clip(span + 1e-6, 1, most))) for span, most in zip(spans, size, strict=True)])
