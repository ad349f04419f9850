"""The perspective warp."""

from functools import reduce
from typing import Annotated, Literal, Self

from pydantic import model_validator

from augcfg._ir import matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.distortions import Projection
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import Num, Nums, floor, maximum, minimum, most_over_frames, normal_quantile, require, sqrt
from augcfg._model.base import Lowering
from augcfg._model.load_checks import checked_at_load
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value
from augcfg.ops._geometry.borders import WarpOperator

_SQUARE = (0, 0), (1, 0), (1, 1), (0, 1)
_MIDDLE = 0.5, 0.5
_INSETS = tuple(f"inset {i}" for i in range(8))
_DEFAULT_SCALE = 0.075
_LARGEST_INSET = 0.32  # Any four corners within this are convex.
_MOST_ENLARGED = 8  # Under `fit`, this bounds the view where a corner nears the horizon.


class Perspective(WarpOperator):
    """Moves the four corners inward to a quadrilateral, and warps between that and the whole frame.

    `scale` draws corners as Albumentations' `Perspective` does. Its 2.0.8 release is `mode: stretch_and_crop`, or with
    `fit_output` `mode: fit`; it puts the corners on pixel centres, half a pixel from ours. torchvision's
    `RandomPerspective` is `mode: squeeze` with `corners: {uniform: [0, distortion_scale / 2]}`.
    A volume is warped slice by slice.
    """

    examples = (
        {"corners": {"uniform": [0, 0.25]}, "mode": "squeeze"},
        {"scale": {"uniform": [0.05, 0.1]}},
        {"scale": {"ramp": [0.02, 0.2]}, "mode": "fit", "out_of_bounds_policy": "reflect_101"},
        {"scale": 0.1, "mode": "stretch_and_crop", "interpolation": "cubic"},
    )

    op: Literal["perspective"] = "perspective"
    scale: Annotated[Value, Numeric(ge=0)] | None = None
    """Draws each number of `corners` as `abs(normal(0, scale)) mod 0.32`. With neither given it is 0.075."""
    corners: Annotated[Value, Numeric(rank=1, lengths=(8,), ge=-1, le=1)] | None = None
    """How far each corner moves inward, in fractions of the size: `x, y` for the top left, top right, bottom right and
    bottom left."""
    mode: Literal["stretch", "stretch_and_crop", "fit", "squeeze"] = "stretch"
    """`stretch` fills the frame with the quadrilateral. `stretch_and_crop` then keeps a top left part as large as the
    quadrilateral was, and `fit` widens the view until all the input is in it. `squeeze` is the inverse of `stretch`: it
    puts the whole input into the quadrilateral."""
    keep_size: bool = True
    """Whether to scale the result to the input's size. Otherwise it has the size of the quadrilateral's longer sides,
    or under `fit` that of the widened view. `squeeze` always keeps the size."""

    @model_validator(mode="after")
    def _one_way_to_the_corners(self) -> Self:
        if self.corners is not None:
            self.require_one_of("scale", "corners")
            with checked_at_load(self) as draw:
                self._quadrilateral(draw)
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        canvas.require_pixels()
        *depth, height, width = canvas.size
        quad = self._quadrilateral(draw)
        linear, centre, tilt = _homography(quad)
        inverse = matrices.invert(matrices.about(linear, _MIDDLE, centre))
        backward = Projection(_MIDDLE, (-tilt[0], -tilt[1]))
        start: Nums = 0.0, 0.0
        view: Nums = width, height
        if self.mode == "squeeze":
            matrix, distortion = inverse, backward
        else:
            (a, b, _), (c, d, _) = inverse
            matrix = matrices.about(linear, _MIDDLE, centre)
            distortion = Projection(centre, (tilt[0] * a + tilt[1] * c, tilt[0] * b + tilt[1] * d))
            if self.mode == "fit":
                start, view = _whole_view(inverse, backward, width, height)
            elif self.mode == "stretch_and_crop" or not self.keep_size:
                view = _longer_sides(quad, width, height)
        columns, rows = (width, height) if self.keep_size else map(most_over_frames, view)
        shown = (width, height) if self.mode == "stretch" else view
        to_unit = matrices.diagonal((shown[0] / (width * columns), shown[1] / (height * rows)), start)
        x_row, y_row = matrices.compose(matrix, to_unit)
        matrix = tuple([entry * width for entry in x_row]), tuple([entry * height for entry in y_row])
        if depth:
            matrix = (*[(x, y, 0.0, offset) for x, y, offset in matrix], (0.0, 0.0, 1.0, 0.0))
        (x, y), (x_tilt, y_tilt) = distortion.centre, distortion.tilt
        distortion = Projection((x * width, y * height), (x_tilt / width, y_tilt / height))
        yield self.warp(draw, canvas, matrix, (*depth, rows, columns), distortion)

    def _quadrilateral(self, draw: Draws) -> list[Nums]:
        """The four moved corners as `(x, y)` in fractions of the size, clockwise from the top left."""
        if self.corners is None:
            scale = _DEFAULT_SCALE if self.scale is None else draw.value("scale")
            half_normals = [-normal_quantile((1 - draw.unit(name)) / 2) for name in _INSETS]
            insets = tuple([value * scale % _LARGEST_INSET for value in half_normals])
        else:
            insets = draw.vector("corners", 8)
        quad: list[Nums] = [
            (x + (1 - 2 * x) * dx, y + (1 - 2 * y) * dy)
            for (x, y), dx, dy in zip(_SQUARE, insets[::2], insets[1::2], strict=True)
        ]
        for i, (x, y) in enumerate(quad):
            (x0, y0), (x1, y1) = quad[i - 2], quad[i - 1]
            turn = (x1 - x0) * (y - y1) - (y1 - y0) * (x - x1)
            require(turn > 1e-6, "corners {} make no convex quadrilateral; up to 0.32 they always do", insets)
        return quad


def _homography(quad: list[Nums]) -> tuple[Matrix, Nums, Nums]:
    """The homography from the unit square to `quad`: `centre + linear · d / (1 + tilt · d)`, `d = point − 0.5`."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad
    x_skew, y_skew = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
    g, h = (x_skew * (y3 - y2) - y_skew * (x3 - x2)) / area, (y_skew * (x1 - x2) - x_skew * (y1 - y2)) / area
    divisor = 1 + (g + h) / 2
    linear, centre = [], []
    for origin, right, below in ((x0, x1, x3), (y0, y1, y3)):
        across, down = right * (1 + g) - origin, below * (1 + h) - origin
        middle = (origin + (across + down) / 2) / divisor
        linear.append(((across - middle * g) / divisor, (down - middle * h) / divisor))
        centre.append(middle)
    return tuple(linear), tuple(centre), (g / divisor, h / divisor)


def _longer_sides(quad: list[Nums], width: Num, height: Num) -> Nums:
    """The quadrilateral's width and height in pixels: the longer of each pair of opposite sides."""
    sides = []
    for i, (x, y) in enumerate(quad):
        dx, dy = (x - quad[i - 1][0]) * width, (y - quad[i - 1][1]) * height
        sides.append(floor(sqrt(dx * dx + dy * dy) + 1e-9))
    left, top, right, bottom = sides
    return maximum(maximum(top, bottom), 1), maximum(maximum(left, right), 1)


def _whole_view(inverse: Matrix, backward: Projection, width: Num, height: Num) -> tuple[Nums, Nums]:
    """The warped input's bounding box: its top left in fractions of the size, and its width and height in pixels."""
    points = [matrices.apply(inverse, corner) for corner in _SQUARE]
    divisors = [maximum(backward.divisor(point), 1 / _MOST_ENLARGED) for point in points]
    start, view = [], []
    for axis, extent in enumerate((width, height)):
        edges = [0.5 + (point[axis] - 0.5) / divisor for point, divisor in zip(points, divisors, strict=True)]
        start.append(reduce(minimum, edges))
        view.append(maximum(floor((reduce(maximum, edges) - start[-1]) * extent + 0.5), 1))
    return tuple(start), tuple(view)
