"""What an operator knows about its input: size, channels, type and value range, but not the pixels."""

import math
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Literal

from augcfg._errors import InputError
from augcfg._ir import matrices
from augcfg._ir.dtypes import default_range, limits
from augcfg._ir.geometry import MAX_COORDINATE, Move, Resample, Resize, TakeFrames, Warp
from augcfg._ir.instructions import Clamp, channels_after
from augcfg._ir.mixing import Paste
from augcfg._ir.numbers import DType, Nums, absolute, require
from augcfg._ir.primitives import Convolve, Pointwise, Primitive
from augcfg._ir.voxel import Voxel

CanvasKind = Literal["image", "video", "volume", "points"]
_LUMA = 0.2989, 0.587, 0.114
_TOO_FAR = "coordinates reach {:g}; they must be finite and within ±2^30"


@dataclass(slots=True)
class Canvas:
    """A step's input, without its pixels."""

    size: Nums
    """`[depth,] height, width`. Points are a row of `N` pixels, with a channel for each coordinate."""
    channels: int
    frames: int | None
    """`None` for a still."""
    dtype: DType
    min_value: float
    max_value: float | None
    """Full scale, the value of white; `None` after `normalize`."""
    bgr: bool = False
    kind: CanvasKind = "image"
    axis_names: str = "HWC"
    """The axes of the array as it was passed."""
    clamps_floats: bool = True
    """`input.clamp`."""
    min_stated: bool = False
    """Whether `min_value` was set in the config, and is not just the default for the type."""
    rescaled: bool = False
    """Whether a step such as `to_float` has rescaled the values, so that they are no longer in the input's units."""
    voxel: Voxel | None = None
    """Set if the input states its spacing. It follows the geometry, so it stays true."""
    clip_label: str = field(default="", compare=False)
    """How messages name the video file that the frames come from, if they do."""
    unbounded: bool = False
    """Whether a step such as `z_score` has left floats that keep to no range, so that they are not clamped."""
    nodata: float | None = None
    """`input.nodata`. A step that fills with missing values gives NaN, whatever this is."""
    nodata_by_pixel: bool = False
    """Whether a pixel is missing only where all its channels are `nodata`, as in 8-bit colour, and not each value."""

    @property
    def unclamped(self) -> bool:
        return (self.unbounded or not self.clamps_floats) and self.dtype.kind == "f"

    @property
    def black(self) -> float:
        """The value of black, for curves and colour spaces: 0, unless `input.min_value` is negative."""
        return self.min_value if self.min_stated and self.min_value < 0 else 0.0

    @property
    def fits_float32(self) -> bool:
        """Whether thresholds may compare in `float32`, which 32-bit integers overflow."""
        return self.dtype.kind == "f" or self.dtype.itemsize < 4

    def copy(self) -> "Canvas":
        return Canvas(*_fields_of(self))  # Several times quicker than `dataclasses.replace`.

    @property
    def centre(self) -> Nums:
        """In `x, y, z` order."""
        return tuple([extent / 2 for extent in reversed(self.size)])

    @property
    def full_scale(self) -> float:
        """The value of white. It is an error to ask after `normalize`."""
        if self.max_value is None:
            raise InputError("this step needs a full scale, and normalised data has none; move it before normalize")
        return self.max_value

    @property
    def span(self) -> float:
        """The width of the value range: full scale minus `min_value`."""
        self._require_range()
        return self.full_scale - self.min_value

    def levels(self, most: int) -> int:
        """How many values the span holds, up to `most`."""
        return most if self.dtype.kind == "f" else min(max(math.floor(self.span) + 1, 2), most)

    def clamp(self) -> Clamp:
        """The clamp that ends a colour or noise step. It also stays within the type, as fused steps do not saturate."""
        if self.dtype.kind == "f" and (self.max_value is None or self.unclamped):
            return Clamp(-math.inf, math.inf)
        least, most = limits(self.dtype)
        if self.max_value is None:
            return Clamp(least, most)
        self._require_range()
        return Clamp(min(max(self.min_value, least), most), min(self.max_value, most))

    def within_type(self) -> tuple[Clamp, ...]:
        """For a step that never leaves the value range: a clamp to the type, only if the range is wider than that."""
        least, most = limits(self.dtype)
        return () if least <= self.min_value and (self.max_value or most) <= most else (Clamp(least, most),)

    def require_clamp(self, what: str, otherwise: str = "") -> None:
        if self.unclamped:
            raise InputError(
                f"{what} has a meaning only within a range, and input.clamp is false, or an earlier z_score or window "
                f"with `clip: false` left none; {otherwise}leave it out, move it before that step, or set "
                "input.min_value and input.max_value to the data's range in place of input.clamp"
            )

    def luma(self) -> tuple[float, ...]:
        """Each channel's weight in grey: Rec. 601 for colour, with a fourth channel as alpha, or else equal."""
        if self.channels not in (3, 4):
            return (1 / self.channels,) * self.channels
        return (_LUMA[::-1] if self.bgr else _LUMA) + (0.0,) * (self.channels - 3)

    def require_flat(self) -> None:
        """Refuses volumes."""
        if len(self.size) != 2:
            raise InputError("this step works on images and clips, not on volumes")

    def require_pixels(self) -> None:
        require(math.prod(self.size) > 0, "the input is empty (size {}), so there is nothing to sample", self.size)

    def advance(self, primitive: Primitive) -> None:
        """Checks that the primitive can run on this data, and updates the canvas to describe its output."""
        if isinstance(primitive, (Move, Resize, Warp)):
            if not isinstance(primitive, Move) or primitive.border is not None:
                self._check_reads(primitive)
            self.size = primitive.size
            if self.voxel is not None:
                self.voxel = self.voxel.after(primitive.matrix)
        elif isinstance(primitive, Pointwise):
            for instruction in primitive.program:
                self.channels = channels_after(instruction, self.channels)
            self._retype(primitive.dtype)
        elif isinstance(primitive, Convolve):
            self._retype(primitive.dtype)
        elif isinstance(primitive, TakeFrames):
            self.frames = len(primitive.index)
        elif isinstance(primitive, Paste):
            self._check_extents(primitive.size)
            self.size = primitive.size

    def _require_range(self) -> None:
        if self.full_scale <= self.min_value:
            raise InputError(f"full scale is {self.full_scale:g}, so input.min_value, {self.min_value:g}, must be less")

    def _check_reads(self, primitive: Resample) -> None:
        if not (isinstance(primitive, Move) and primitive.border and primitive.border.policy == "pad"):
            self.require_pixels()
        self._check_extents(primitive.size)
        if isinstance(primitive, Warp):
            bounds = tuple([tuple(map(absolute, row)) for row in primitive.matrix])
            for reach in matrices.apply(bounds, primitive.size[::-1]):
                require(reach <= MAX_COORDINATE, _TOO_FAR, reach)
        elif isinstance(primitive, Move):
            for start in primitive.start:
                require(absolute(start) <= MAX_COORDINATE, _TOO_FAR, start)

    def _check_extents(self, size: Nums) -> None:
        for extent in size:
            require(extent <= MAX_COORDINATE, "an extent of {} is over 2^30, whatever input.max_pixels is", extent)

    def _retype(self, dtype: DType | None) -> None:
        if dtype is None or dtype == self.dtype:
            return
        if dtype.kind != "f":
            # A cast does not rescale, so full scale is kept, unless it came from a float type or no longer fits.
            low, top = default_range(dtype)
            # `min_value` is reset too, unless it is in the data's own units and not a fraction of 1.
            fraction = self.max_value == 1.0 and (self.rescaled or abs(self.min_value) <= 1)
            if fraction or self.max_value is None or self.min_value == default_range(self.dtype)[0]:
                self.min_value, self.min_stated = low, False
            self.min_value = max(self.min_value, low)
            self.max_value = top if self.max_value in (None, 1.0) else min(self.max_value or top, top)
        self.dtype = dtype


_fields_of = attrgetter(*[each.name for each in fields(Canvas)])


def in_words(size: Nums, frames: int | None = None) -> str:
    """A size as text, such as `8 frames of 480×640`."""
    return ("" if frames is None else f"{frames} frames of ") + "×".join(map(str, size))
