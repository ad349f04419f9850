"""Geometry on a grid of cells: moving their corners, and shuffling them. Each keeps the size."""

from itertools import product
from typing import Annotated, Literal, Self

from pydantic import model_validator

from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.distortions import Between, Mesh, Shuffle
from augcfg._ir.geometry import Border, Warp
from augcfg._ir.numbers import Num, Nums, clip, concrete, require, settled, total
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric
from augcfg._random.distributions import standard_normal
from augcfg._random.draws import Draws
from augcfg._random.values import Per, Value
from augcfg.ops._geometry.borders import WarpOperator

MOST_CELLS = 64
_Cells = Annotated[
    Value, Numeric(rank=1, lengths=(2,), integer=True, ge=1, le=MOST_CELLS, per_frame=False, shared_draw=True)
]
_DEFAULT_SCALE = 0.03
_MOST_RANKED = 64
"""The most cells that are put in order by comparing every pair, as a tape or a group must."""


class MeshDistortion(WarpOperator):
    """Lays a grid over the picture, moves its corners at random, and bends what lies between them to follow.

    It stands for three of Albumentations' transforms: `PiecewiseAffine` is `between: triangles` with `edges: inside`,
    `GridElasticDeform` is `between: bilinear` with `edges: fixed` and `noise: uniform`, and `ThinPlateSpline` is close
    to `between: spline`. A volume is warped slice by slice.
    """

    examples = (
        {"scale": 0.04},
        {
            "cells": [2, 5],
            "scale": {"uniform": [0.01, 0.05], "per": "frame"},
            "between": "triangles",
            "edges": "inside",
        },
        {"displacement": 3, "noise": "uniform", "between": "bilinear", "edges": "fixed", "field_per": "frame"},
    )

    op: Literal["mesh_distortion"] = "mesh_distortion"
    cells: _Cells = 3
    """The number of cells on each axis, up to 64: one value, or `[rows, columns]`."""
    scale: Annotated[Value, Numeric(ge=0, le=10)] | None = None
    """How far the corners move, in fractions of the width and the height. With no `displacement` either it is 0.03.
    The image starts to fold over at about a fifth of a cell."""
    displacement: Annotated[Value, Numeric(ge=0, le=1e6)] | None = None
    """In place of `scale`: how far they move, in pixels."""
    noise: Literal["gaussian", "uniform"] = "gaussian"
    """Whether that distance is the standard deviation of normal moves, or the greatest of uniform ones."""
    between: Between = "spline"
    """How the moves spread between the corners. `spline` is smooth, `bilinear` bends lines where they cross into
    another cell, and `triangles` cuts each cell into two that are each moved by a matrix."""
    edges: Literal["free", "inside", "fixed"] = "free"
    """`inside` lets no corner read from outside the input, and `fixed` leaves the outer corners where they are."""
    field_per: Per = "sample"
    """Whether a clip keeps one set of moves, or each frame gets a new one."""

    @model_validator(mode="after")
    def _one_strength(self) -> Self:
        if self.displacement is not None:
            self.require_one_of("scale", "displacement")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        size, cells = canvas.size[:-3:-1], tuple(map(settled, draw.vector("cells", 2)))[::-1]
        if self.displacement is None:
            scale = _DEFAULT_SCALE if self.scale is None else draw.value("scale")
            distances: Nums = scale * size[0], scale * size[1]
        else:
            distances = (draw.value("displacement"),) * 2

        def move(axis: int, *node: int) -> Num:
            if self.edges == "fixed" and not (0 < node[0] < cells[0] and 0 < node[1] < cells[1]):
                return 0.0
            unit = draw.unit(f"{'xy'[axis]} {node[0]} {node[1]}", self.field_per == "frame")
            moved = 2 * unit - 1 if self.noise == "uniform" else standard_normal(unit)
            if self.edges != "inside":
                return moved * distances[axis]
            share = node[axis] / cells[axis]
            return clip(moved * distances[axis], size[axis] * -share, size[axis] * (1 - share))

        moves = [[[move(axis, x, y) for x in range(cells[0] + 1)] for y in range(cells[1] + 1)] for axis in range(2)]
        mesh = Mesh.through(moves, size, self.between)
        yield self.warp(draw, canvas, matrices.identity(len(canvas.size)), canvas.size, mesh)


class GridShuffle(Operator):
    """Cuts the picture into a grid of cells, and shuffles them. Pixels are copied exactly.

    Where the size does not divide, the first cells are a pixel larger, and only cells of equal size change places, as
    in Albumentations' `RandomGridShuffle`. A keypoint goes with its cell, a polygon is cut into pieces, and a box
    encloses all of its pieces. Rotated boxes, and boxes in a volume, are an error. All the frames of a clip, and all
    the slices of a volume, are shuffled alike.
    """

    examples = ({"cells": 3}, {"cells": [{"uniform": [1, 2]}, 5]})

    op: Literal["grid_shuffle"] = "grid_shuffle"
    cells: _Cells = 3
    """The number of cells on each axis, up to 64: one value, or `[rows, columns]`."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        (height, width), (rows, columns) = canvas.size[-2:], map(settled, draw.vector("cells", 2))
        fits = (height >= rows) & (width >= columns)
        require(fits, "{}×{} cells do not fit in {}×{} pixels; ask for fewer", rows, columns, height, width)
        if rows * columns > _MOST_RANKED:
            draw.alone(f"shuffles over {_MOST_RANKED} cells")
        shown: dict[int, Num] = {}
        for down, across in product(_by_length(height, rows), _by_length(width, columns)):
            cells = [row * columns + column for row in down for column in across]
            for cell, rank in zip(cells, _ranks([draw.unit(f"cell {cell}") for cell in cells]), strict=True):
                shown[cell] = cells[0] + rank // len(across) * columns + rank % len(across)
        shuffle = Shuffle((width, height), (columns, rows), tuple([shown[cell] for cell in range(rows * columns)]))
        yield Warp(canvas.size, matrices.identity(len(canvas.size)), "nearest", Border("edge"), shuffle)


def _by_length(extent: Num, cells: int) -> list[range]:
    """An axis's larger cells, if it has any, and its smaller ones."""
    larger = settled(extent % cells)
    return [each for each in (range(larger), range(larger, cells)) if each]


def _ranks(keys: list[Num]) -> list[Num]:
    """The place that each would take in a stable sort."""
    if isinstance(keys[0], float):
        order = sorted(range(len(keys)), key=concrete(keys).__getitem__)
        return concrete(sorted(range(len(keys)), key=order.__getitem__))  # type: ignore[no-any-return]
    return [
        total([other <= key for other in keys[:i]] + [other < key for other in keys[i + 1 :]])
        for i, key in enumerate(keys)
    ]
