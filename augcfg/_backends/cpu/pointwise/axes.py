"""The axes of a step's input, as they lie in the core's output once later steps have cropped and turned it."""

from augcfg._jit.linking import inlined
from augcfg._jit.simd import Pointer


@inlined
def index_on(axis: Pointer, z: int, y: int, x: int) -> tuple[int, int]:
    """A pixel's index on the axis, and how that changes from one pixel of a run to the next."""
    along, start, step = int(axis[0]), int(axis[1]), int(axis[2])
    return ((z, y, x)[along] - start) * step, step if along == 2 else 0


@inlined
def span_of(axis: Pointer, first: int, length: int) -> tuple[int, int]:
    """The core's coordinates that these indices of the axis cover."""
    start = int(axis[1])
    low = start + first if axis[2] > 0 else start - first - length + 1
    return low, low + length
