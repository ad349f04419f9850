"""Arrays in host memory as sources."""

from augcfg._core.numbers import Array
from augcfg._sources.base import Read, Source


class ArraySource(Source):
    """A view of the caller's array. Nothing is copied, so a memory map is read only where it is needed."""

    def __init__(self, pixels: Array, frames: int | None, axis_names: str) -> None:
        """`pixels` is `(F, [D,] H, W, C)`; `axis_names` are the axes of the array as it was passed."""
        self.pixels = pixels
        shape = pixels.shape
        self.size, self.channels, self.frames = shape[1:-1], shape[-1], frames
        self.dtype = pixels.dtype.newbyteorder("=") if not pixels.dtype.isnative else pixels.dtype
        self.axis_names = axis_names

    def read(self, request: Read) -> Array:
        pixels = self.pixels[:, *map(slice, request.box.low, request.box.high)]
        frames = request.frames
        if isinstance(frames, range):
            pixels = pixels[frames.start : frames.stop if frames.stop >= 0 else None : frames.step]
        elif frames is not None:
            pixels = pixels[list(frames)]
        return pixels.astype(self.dtype, copy=False)

    def describe(self, request: Read) -> str:
        return "array"
