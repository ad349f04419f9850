"""What the plan knows of an input before any pixel is decoded, and how it asks for pixels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from augcfg._errors import InputError, WarnOnce
from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Array, DType
from augcfg._ir.pixels import Pixels
from augcfg._sources.images.exif import ORIENTATIONS

Color = Literal["rgb", "bgr", "gray", "unchanged"]
Kind = Literal["image", "video", "volume", "mask"]
Rows = tuple[tuple[float, float, float, float], ...]
"""A conversion from YUV: for each output channel, the weights of Y, U and V and an offset."""


@dataclass(frozen=True, slots=True)
class SourceOptions:
    """The part of a config's `input` that decides how inputs are opened."""

    color: Color = "rgb"
    layout: Literal["HWC", "CHW", "CFHW"] = "HWC"
    """Only `invert` reads `CFHW`, as it is given arrays in the output's layout."""
    exif_orientation: bool = True
    max_pixels: int = 2**30
    truncated: Literal["error", "fill"] = field(default="error", kw_only=True)
    layout_is_stated: bool = field(default=False, kw_only=True)
    nodata: float | None = field(default=None, kw_only=True)
    """`input.nodata`."""
    flat: bool = field(default=False, kw_only=True)
    """`input.flat`."""
    spacing_is_given: bool = field(default=False, kw_only=True)
    """Whether a `Scan` replaces the file's spacing, which may then be missing."""
    colors: tuple[tuple[int, int, int], ...] | None = field(default=None, kw_only=True)
    """The colour of each label, if a colour-coded mask is being opened. Its file is then read as RGB."""
    warn: WarnOnce = field(default_factory=WarnOnce, compare=False, repr=False, kw_only=True)
    """Each plan has its own options, so a warning is given once per plan."""
    cached: "Callable[[Any, Kind, SourceOptions, str], Source | None] | None" = field(
        default=None, compare=False, repr=False, kw_only=True
    )
    """If the plan has a cache, it opens a file through that, or gives `None`."""

    def check_decoded_size(self, size: Sequence[int], label: str) -> None:
        if math.prod(size) > self.max_pixels:
            raise InputError(
                f"{label} needs {' × '.join(map(str, size))} pixels decoded, over input.max_pixels "
                f"({self.max_pixels}); raise that limit if the size is right"
            )


@dataclass(slots=True)
class Read:
    """The part of a source that a plan needs."""

    box: Box[int]
    """In pixels of the reduced image, in its stored orientation. It is never empty, and lies inside the image."""
    frames: Sequence[int] | None = None
    """In the order wanted, perhaps with repeats; `None` for all."""
    reduction: int = 1
    """The factor by which the decoder shrinks the image."""
    by_frame: Box | None = None
    """Each frame's own part of the box, where they differ. Nothing else of that frame will be read."""


@dataclass(slots=True)
class Yuv:
    """4:2:0 planes of bytes or words, for a backend to convert. Pixel `(r, c)` has the chroma at `(r // 2, c // 2)`."""

    y: Array
    """`(F, H, W)`. All three planes may have any strides."""
    u: Array
    v: Array
    box: Box[int]
    """The part of the planes that was asked for."""
    rows: Rows
    """Their results are rounded, clamped to `bits`, and of the planes' type."""

    @property
    def bits(self) -> int:
        return 8 if self.y.itemsize == 1 else 10


@dataclass(frozen=True, slots=True)
class Kept:
    """A source's pixels after the first steps, which the cache has done already. Equal ones share tapes."""

    primitives: int
    """How many those steps lower to."""
    step: str
    """The label of the last."""
    channels: int
    dtype: DType
    source: "Source" = field(compare=False)


class Source(ABC):
    """A lazy input: its header has been read, its pixels have not."""

    size: tuple[int, ...]
    """`[depth,] height, width`, as stored."""
    channels: int
    dtype: DType
    frames: int | None = None
    """`None` for a still."""
    max_value: float | None = None
    """The value of white, if the file states its bit depth."""
    stated_nodata: float | None = None
    """The value that a GeoTIFF gives for pixels that hold no data."""
    levels_keep_nodata: bool = False
    """Whether the config gives that same value, so that the file's levels were made without blending it in."""
    orientation: int = 1
    """The EXIF orientation that the plan has to undo."""
    reductions: tuple[int, ...] = (1,)
    """The factors by which it can shrink while decoding, ascending."""
    axis_names: str = "HWC"
    """The axes as the caller sees them, such as `HW`, `CHW` or `FHWC`."""
    follows_layout: bool = False
    """Whether `input.layout` chose those axes, as for an array, and not the file's format."""
    bgr: bool = False
    spacing: tuple[float, ...] | None = None
    """The size of a voxel or pixel in millimetres, as `x, y(, z)`, if that is known."""
    affine: Array | None = None
    """NIfTI's 4×4 matrix from a voxel's indices `x, y, z` to RAS millimetres, if its orientation is known too."""
    checks_own_limit: bool = False
    """Whether `read` itself enforces `max_pixels`, which lets the error name the file."""
    has_own_grid: bool = False
    """Whether it overrides `reduced_step`, `first_centre` or `reduced_size`."""
    has_jpeg_tiles: bool = False
    """Whether reading it needs the kernels that JPEG files do."""
    clip_label: str = ""
    """How messages about its frames name a video file."""
    description: str = ""
    """What `describe` says, unless that depends on the request."""
    kept: Kept | None = None
    cache_note: str = ""
    """Why the plan's cache does not keep this file."""

    @property
    def upright_size(self) -> tuple[int, ...]:
        return self.size[::-1] if ORIENTATIONS[self.orientation][0] else self.size

    def keep_nodata(self) -> None:
        """The config gives `stated_nodata` too, so only what was shrunk without blending that in may be read."""
        self.levels_keep_nodata = True

    def reduced_step(self, reduction: int) -> tuple[float, ...]:
        """On each axis, how far apart the reduced image's pixels lie in the full-size image."""
        return (reduction,) * len(self.size)

    def first_centre(self, reduction: int) -> tuple[float, ...]:
        """On each axis, where the centre of the reduced image's first pixel lies in the full-size image."""
        return tuple([step / 2 for step in self.reduced_step(reduction)])

    def reduced_size(self, reduction: int) -> tuple[int, ...]:
        return tuple((extent + (reduction - 1)) // reduction for extent in self.size)

    def in_place(self) -> Pixels | None:
        """The pixels, if they are in host memory in a form that kernels can read without a copy."""
        return None

    def on_device(self) -> Pixels | None:
        """The pixels, if they are already in GPU memory."""
        return None

    @abstractmethod
    def read(self, request: Read) -> Array | Yuv:
        """Exactly the box, as `(F, [D,] H, W, C)` in native byte order with any strides. A still has one frame."""

    def describe(self, request: Read) -> str:
        """For `explain`: the format, the decoder that will run, and each fallback with its reason."""
        return self.description


class Decoded(Source):
    """A source that a codec reads."""

    checks_own_limit = True
