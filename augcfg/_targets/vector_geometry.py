"""What geometry does to the values of flow and disparity, which are distances between two images' pixels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from augcfg._errors import InputError
from augcfg._ir import coordinates, matrices
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import FLOAT32
from augcfg._ir.geometry import NEAREST_BIAS, Move, Resample, Resize, TakeFrames
from augcfg._ir.instructions import Mix, WeighValid
from augcfg._ir.matrices import Matrix
from augcfg._ir.mixing import Blend
from augcfg._ir.numbers import Array, Condition, DType, Nums, absolute, always, map_arrays
from augcfg._ir.primitives import Host, Lowered, Pointwise
from augcfg._ir.regions import reach
from augcfg._random.draws import DrawContext
from augcfg._targets.heatmap import ValueGeometry
from augcfg._targets.mixed_pixels import Start

_NO_TURN = 1e-9
_FOUND = 0.01
"""How close, in pixels, a numerical inverse must come."""


@dataclass(kw_only=True)
class VectorGeometry(ValueGeometry):
    """Vectors commute with sampling, so the matrices of a run of affine steps are applied once, after them."""

    context: DrawContext

    def check(self, item: Lowered) -> None:
        """Refuses a primitive that would leave the values with no meaning."""
        raise NotImplementedError

    def _mixed(self, item: Lowered) -> Start:
        if isinstance(item.primitive, Blend):
            raise self._refusal(item, "a blend of two samples has two motions at each pixel; use cutmix or mosaic")
        return super()._mixed(item)

    def _finished(self, derived: list[Lowered], dtype: DType, result: Canvas) -> list[Lowered]:
        moved, linear, step = list[Lowered](), None, ""
        for item in derived:
            self.check(item)
            moved.append(item)
            if not coordinates.is_geometric(primitive := item.primitive):
                continue
            if _depends_on_place(primitive, item.size, self.source.channels):
                self.context.alone(item.step, f"needs Python for {self.name}")
                host = Host(_followed, (primitive, item.size, linear, self.missing))
                moved.append(Lowered(host, item.step, primitive.size))
                linear = None
            elif not _only_shifts(primitive):
                own, step = self._linear_part(primitive, item), item.step
                linear = own if linear is None else matrices.compose(own, linear)
        if linear is not None:
            rows = linear if self.source.channels == 2 else ((linear[0][0], 0.0),)
            moved.append(Lowered(Pointwise((Mix(rows),)), step, result.size))
        result.dtype = held_in(dtype)
        to_floats = Lowered(Pointwise((), result.dtype), "the cast to floats", moved[0].size if moved else result.size)
        return [to_floats] * (dtype != result.dtype) + super()._finished(moved, result.dtype, result)

    def _linear_part(self, primitive: Resample, item: Lowered) -> Matrix:
        """The matrix that takes a vector of the input to one of the output."""
        try:
            return matrices.invert(tuple([(*row[:-1], 0.0) for row in primitive.matrix]))
        except InputError as error:
            raise self._refusal(item, str(error)) from None

    def _refusal(self, item: Lowered, reason: str) -> InputError:
        return InputError(f"{item.step}: {self.name} cannot follow it: {reason}")


class FlowGeometry(VectorGeometry):
    """On a clip, a frame's flow may lead to the next frame or to another target's. Steps must be right for both."""

    def check(self, item: Lowered) -> None:
        primitive, per_frame = item.primitive, list[Array]()
        if isinstance(primitive, TakeFrames) and any(b != a + 1 for a, b in pairwise(primitive.index)):
            raise self._refusal(item, "the frames would no longer follow each other; take a run of them, in order")
        if self.source.frames and coordinates.is_geometric(primitive):
            map_arrays((primitive.matrix, coordinates.distortion_of(primitive)), per_frame.append)
            if any((values != values[..., :1]).any() for values in per_frame):
                raise self._refusal(item, "it moves each frame differently; give it values that hold over the clip")


class DisparityGeometry(VectorGeometry):
    def check(self, item: Lowered) -> None:
        if not coordinates.is_geometric(primitive := item.primitive) or isinstance(primitive, Resize):
            return
        (x_by_x, x_by_y, _), (y_by_x, _, _) = primitive.matrix
        is_level = coordinates.keeps_lines(primitive) and always(absolute(x_by_y) + absolute(y_by_x) <= _NO_TURN)
        if not (is_level and always(x_by_x > 0)):
            raise self._refusal(
                item,
                f"it {'mirrors' if is_level else 'turns, shears or bends'} the rows of a stereo pair; disparity takes "
                "crops, padding, scaling and vertical flips, and a target of kind flow takes any geometry",
            )
        if _reflects(primitive, item.size, axes=1):
            raise self._refusal(item, "its border mirrors the rows of a stereo pair; use pad, edge or wrap")


def held_in(dtype: DType) -> DType:
    """The type of the result. Scaled integers would be rounded, and could overflow."""
    return dtype if dtype.kind == "f" else FLOAT32


def _depends_on_place(primitive: Resample, size: Nums, axes: int) -> bool:
    """Whether what it does to a vector depends on where that is."""
    return not coordinates.keeps_lines(primitive) or _reflects(primitive, size, axes)


def _only_shifts(primitive: Resample) -> bool:
    """It compares no drawn values, which would split a group or a tape."""
    return isinstance(primitive, Move) and primitive.axes == (0, 1) and all(_is_one(step) for step in primitive.step)


def _is_one(step: object) -> bool:
    return type(step) is int and step == 1


def _policy_of(primitive: Resample) -> str:
    return "edge" if isinstance(primitive, Resize) or primitive.border is None else primitive.border.policy


def _reflects(primitive: Resample, size: Nums, axes: int) -> bool:
    """Whether the output shows a mirrored copy of the input, on the first `axes` of `x, y`."""
    if not _policy_of(primitive).startswith("reflect"):
        return False
    read = reach(primitive.matrix, (0, 0), primitive.size)
    inside: Condition = True
    for axis in range(-axes, 0):
        inside = inside & (read.low[axis] >= -NEAREST_BIAS) & (read.high[axis] <= size[axis] + NEAREST_BIAS)
    return not always(inside)


def _followed(flow: Array, primitive: Resample, size: Nums, linear: Matrix | None, missing: WeighValid | None) -> Array:
    """Flow that the primitive has sampled, with each vector made to join where its two ends have gone.

    `linear` is what earlier steps have left to do. A vector whose end the distortion takes nowhere becomes missing.
    """
    with np.errstate(all="ignore"):
        known = np.isfinite(flow).all(-1) if missing is None else missing.valid(flow).all(-1)
        rows, columns = np.nonzero(known & flow.any(-1))  # A vector of zeros stays so, even where the warp folds.
        centres, vectors = np.array([columns, rows]) + 0.5, flow[rows, columns].T.astype(np.float64)
        vectors = vectors if linear is None else np.array(linear)[:, :2] @ vectors
        starts, policy = np.array(coordinates.to_input(primitive, tuple(centres))), _policy_of(primitive)
        if policy.startswith("reflect"):
            vectors = np.where(_is_mirrored(starts, np.array(size)[::-1, None], policy), -vectors, vectors)
        landed = np.array(coordinates.to_output(primitive, tuple(starts + vectors)))
        found = (np.abs(np.array(coordinates.to_input(primitive, tuple(landed))) - starts - vectors) < _FOUND).all(0)
        nothing = np.nan if missing is None else missing.nodata
        flow[~known] = nothing
        flow[rows, columns] = np.where(found, landed - centres, nothing).T
    return flow


def _is_mirrored(points: Array, extents: Array, policy: str) -> Array:
    """Whether each coordinate lies in a copy of the input that is mirrored on its axis."""
    copy = np.floor(points / extents if policy == "reflect" else (points - 0.5) / np.maximum(extents - 1, 1))
    return np.asarray((copy % 2 == 1) & ((points < 0) | (points > extents)))
