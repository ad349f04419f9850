"""Warps that bend straight lines, or space them unevenly. Each keeps the size."""

import math
from typing import Annotated, Literal, Self, cast

from pydantic import model_validator

from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.distortions import Radial, Ripple, Stretch
from augcfg._ir.numbers import Key, Num, Nums, log, maximum, settled, sqrt, total
from augcfg._model.base import Lowering
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Per, Uniform, Value, shape_of
from augcfg.ops._geometry.borders import WarpOperator

_SPLINE_ENERGY = 151 / 315  # The integral of the squared cubic B-spline.
_GAUSSIAN_WIDTH = 2 * math.sqrt(math.pi)  # One over the integral of the squared unit Gaussian.
_UNIFORM_STD = 1 / math.sqrt(3)
_DEFAULT_DISPLACEMENT = 2.0
_LEAST_SLOPE = 1e-6


class Elastic(WarpOperator):
    """Moves pixels by a smooth random field, in 2-D or 3-D.

    The field imitates white noise blurred by a Gaussian, with the same strength and correlation length, but it is a
    spline through a hashed lattice, so it costs the same for any `sigma`. It is equally strong everywhere; that of
    Albumentations' `ElasticTransform` is several times stronger within `sigma` of an edge, as its blur repeats the
    outer noise. torchvision's `ElasticTransform` is half its `alpha`, with `noise: uniform`.
    """

    examples = (
        {"displacement": 3, "sigma": 8},
        {"alpha": {"uniform": [20, 60]}, "sigma": 5, "noise": "uniform", "out_of_bounds_policy": "reflect_101"},
        {"displacement": {"ramp": [1, 4]}, "sigma": 6, "field_per": "frame", "same_on_all_axes": True},
    )

    op: Literal["elastic"] = "elastic"
    displacement: Annotated[Value, Numeric(rank=1, lengths=(2, 3), ge=0, le=1e6, shared_draw=True)] | None = None
    """The standard deviation of the moves, in pixels: one value, or `[x, y(, z)]`. With no `alpha` either it is 2.
    The image starts to fold over at about a third of `sigma`."""
    alpha: Annotated[Value, Numeric(ge=0, le=1e6)] | None = None
    """In place of `displacement`: the factor on the blurred noise, as in Albumentations."""
    noise: Literal["gaussian", "uniform"] = "gaussian"
    """The noise that `alpha` refers to: normal and divided by its largest value, or uniform from -1 to 1."""
    sigma: Annotated[Value, Numeric(rank=1, lengths=(2, 3), ge=0.5, shared_draw=True)] = 20.0
    """The smoothness, in pixels: one value, or `[x, y(, z)]`."""
    same_on_all_axes: bool = False
    """Whether one field serves every axis, so that all moves are diagonal."""
    field_per: Per = "sample"
    """Whether a clip keeps one field, or each frame gets a new one."""

    @model_validator(mode="after")
    def _one_strength(self) -> Self:
        if self.alpha is not None:
            self.require_one_of("displacement", "alpha")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        ndim, per_frame = len(canvas.size), self.field_per == "frame"
        sigmas = draw.vector("sigma", ndim)
        unit_std = _UNIFORM_STD * _SPLINE_ENERGY ** (ndim / 2)
        ripple = Ripple(
            cast(Key, draw.integer("field", 0, 2**32 - 1, per_frame)),
            tuple([1 / (sigma * _GAUSSIAN_WIDTH * _SPLINE_ENERGY) for sigma in sigmas]),
            tuple([draw.unit(axis, per_frame) for axis in "xyz"[:ndim]]),
            tuple([std / unit_std for std in self._displacement(draw, canvas, sigmas)]),
            self.same_on_all_axes,
        )
        yield self.warp(draw, canvas, matrices.identity(ndim), canvas.size, ripple)

    def _displacement(self, draw: Draws, canvas: Canvas, sigmas: Nums) -> Nums:
        """The field's standard deviation on each axis, in pixels."""
        ndim = len(sigmas)
        if self.alpha is None:
            return (_DEFAULT_DISPLACEMENT,) * ndim if self.displacement is None else draw.vector("displacement", ndim)
        count = math.prod(canvas.size) * (1 if self.same_on_all_axes else ndim)
        std = _UNIFORM_STD if self.noise == "uniform" else 1 / _largest_normal(count)
        return (draw.value("alpha") * std / sqrt(math.prod([_GAUSSIAN_WIDTH * sigma for sigma in sigmas])),) * ndim


def _largest_normal(count: Num) -> Num:
    """The expected largest magnitude among `count` standard normal values, by Gumbel's approximation."""
    twice_log = 2 * log(2.0 * count)
    return sqrt(twice_log) - (log(2 * math.pi * twice_log) / 2 - 0.5772) / sqrt(twice_log)


class GridDistortion(WarpOperator):
    """Cuts each axis into equal cells, and stretches or squeezes what each one shows.

    As Albumentations' `GridDistortion`, which differs by a pixel or so: it repeats a pixel at the end of every cell,
    and rounds the cells down to whole pixels with a short one after them. Here a distortion of 0 changes nothing.
    """

    examples = (
        {"distortion": {"uniform": [-0.5, 0.5]}},
        {"cells": 3, "distortion": {"uniform": [-0.3, 0.3], "per": "frame"}, "normalized": False, "fill_values": 1},
    )

    op: Literal["grid_distortion"] = "grid_distortion"
    cells: Annotated[Value, Numeric(integer=True, ge=1, le=64, per_frame=False)] = 5
    """The number of cells on each axis."""
    distortion: Annotated[Value, Numeric(rank=1, ge=-1, le=100)] = Uniform(-0.3, 0.3)
    """A cell shows `1 + distortion` times its own length of the input. A draw is made for each cell; a list has the
    cells of `x`, then those of `y` and `z`."""
    normalized: bool = True
    """Whether the lengths are scaled so that the output shows exactly the whole input."""

    @model_validator(mode="after")
    def _a_value_for_each_cell(self) -> Self:
        (given,), cells = shape_of(self.distortion) or (1,), self.cells
        if isinstance(cells, int) and given not in (1, 2 * cells, 3 * cells):
            raise ValueError(
                f"distortion has {given} values, but needs one for each cell of each axis: {2 * cells}, or {3 * cells} "
                "for a volume; to draw them, write {uniform: [low, high]}"
            )
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        ndim, cells = len(canvas.size), settled(draw.value("cells"))
        drawn = draw.vector("distortion", ndim * cells, "cell of each axis")
        axes = []
        for first in range(0, len(drawn), cells):
            slopes = [maximum(1 + value, _LEAST_SLOPE) for value in drawn[first : first + cells]]
            mean = total(slopes) / cells if self.normalized else 1.0
            axes.append(tuple([slope / mean for slope in slopes]))
        knots = [tuple([extent * i / cells for i in range(1, cells)]) for extent in reversed(canvas.size)]
        yield self.warp(draw, canvas, matrices.identity(ndim), canvas.size, Stretch(tuple(knots), tuple(axes)))


class LensDistortion(WarpOperator):
    """Barrel or pincushion distortion: the pixel at an offset `d` from the centre shows the input at `d × gain`.

    As Albumentations' `OpticalDistortion`, whose centre is half a pixel off the image's. A volume is warped slice by
    slice.
    """

    examples = (
        {"strength": 0.4, "model": "fisheye"},
        {"strength": {"uniform": [-0.5, 0.5], "per": "frame"}, "center": [0.4, 0.6], "out_of_bounds_policy": "edge"},
    )

    op: Literal["lens_distortion"] = "lens_distortion"
    strength: Annotated[Value, Numeric(ge=-100, le=100)] = Uniform(-0.05, 0.05)
    """`k`: positive is barrel distortion, and negative is pincushion."""
    model: Literal["camera", "fisheye"] = "camera"
    """`camera`: `gain = 1 + k r² + k r⁴`, with `r` in widths and heights. `fisheye`: `gain = 1 + k r²`, with `r` in
    half diagonals."""
    center: Annotated[Value, Numeric(rank=1, lengths=(2,), ge=0, le=1)] = 0.5
    """`[x, y]`, in fractions of the size."""

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        height, width = canvas.size[-2:]
        k, (x, y) = draw.value("strength"), draw.vector("center", 2)
        if self.model == "camera":
            radial = Radial((x * width, y * height), (1 / width, 1 / height), k, k)
        else:
            radial = Radial((x * width, y * height), (2 / sqrt(width * width + height * height),) * 2, k, 0.0)
        yield self.warp(draw, canvas, matrices.identity(len(canvas.size)), canvas.size, radial)
