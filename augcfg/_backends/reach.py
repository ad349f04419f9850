"""The kernels that surveyed steps may call: all that `launch` could choose, however their primitives are merged."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from augcfg._backends.families import FAMILIES, RARE, in_program
from augcfg._backends.stage_runner import KERNELS, rounds_in_between
from augcfg._backends.tables import is_wide
from augcfg._compiler.pipeline import Pipeline
from augcfg._compiler.survey import Found, Survey
from augcfg._ir import instructions as do
from augcfg._ir.geometry import Move, Resize, TakeFrames, Warp
from augcfg._ir.mixing import Stack
from augcfg._ir.numbers import DType
from augcfg._ir.primitives import Convolve, Extreme, Measure, Median, Pointwise, Statistics, Unsharp, Zooms

_ON_BYTES = "byte_mean", "byte_median", "byte_sums", "levels", "triples"
_ONLY_NARROW = "blank", "byte_mean", "byte_sums", "levels", "move", "pick", "tabulate", "triples", "vote", "yuv"
STAGE_KERNELS = frozenset([*KERNELS.values(), "statistics", *_ON_BYTES, *_ONLY_NARROW])
_GEOMETRY = "copy", "move", "pick", "resize", "warp"
_MOST_BLENDED = 8


@dataclass
class Reach:
    kernels: set[tuple[str, bool]] = field(default_factory=set)
    """Each one's name, and whether it is wide."""
    families: set[str] = field(default_factory=set)
    """Those of instructions that are compiled apart."""
    channels: int = 1
    """The most that a kernel is given."""

    def add(self, names: Iterable[str], precisions: Iterable[bool] = (False,)) -> None:
        self.kernels |= {(name, wide and name not in _ONLY_NARROW) for name in names for wide in precisions}

    def add_image(self, found: Survey, pipeline: Pipeline) -> None:
        """For a target that takes every step."""
        output = pipeline.output_dtype
        names = {name for item in found.primitives for name in _choices(item)}
        names |= {"move", "copy"} if found.mixes else set()
        if "move" in names or not (pipeline.fuse and found.starts_with_core):
            computes = any(isinstance(item.primitive, Pointwise) for item in found.primitives)
            names |= {"move", "copy"} if computes or pipeline.planar or output is not None else {"move"}
        else:  # Every program ends a stage that has a core.
            names -= {"levels", "triples"}
        names |= set(_GEOMETRY if found.observes else ())
        self._add_for_types(names, found.dtypes if output is None else found.dtypes | {output})
        for item in found.primitives:
            self.families |= in_program(getattr(item.primitive, "program", ()))
            if _needs_float64(item):
                self.add([KERNELS[type(item.primitive)]], [True])
        self._add_mixing(found, found.channels)
        if pipeline.reading.nodata is not None:  # The steps then work on floats, with a weight for each channel.
            self.add(names - set(_ON_BYTES) | {"move", "copy"}, {False, *map(is_wide, found.dtypes)})
            self.add([name for name in ("resize", "unsharp") if name in names], [True])
            self.families, self.channels = self.families | {RARE}, 2 * self.channels

    def add_heatmap(self, found: Survey, dtypes: set[DType], channels: int) -> None:
        """For a target that takes the geometry, with the steps' own filters."""
        moves = [item for item in found.primitives if isinstance(item.primitive, Resize | Warp)]
        names = {"copy", "move", *(_GEOMETRY if found.observes else ())}
        self._add_for_types(names.union(*map(_choices, moves)), dtypes)
        if any(_needs_float64(item._replace(dtype=dtype)) for item in moves for dtype in dtypes):
            self.add(["resize"], [True])
        self._add_mixing(found, channels)

    def add_mask(self, found: Survey, channels: int) -> None:
        primitives = [item.primitive for item in found.primitives]
        programs = [each.program for each in primitives if isinstance(each, Pointwise)]
        self.add(["move"])
        if found.observes or any(isinstance(each, Resize | Warp) for each in primitives):
            self.add(["pick"])
        fills = any(getattr(each, "mask_fill", None) is not None for program in programs for each in program)
        if fills or found.mixes:  # What covers an instance is blanked in its mask, and a stencil chooses labels.
            self.add(["blank", "copy", "warp"], [False, True])
            self.families.add(RARE)
        self.add(["copy"] if channels > 1 else [])  # It splits three channels into planes.
        self.channels = max(self.channels, channels)

    def add_own_resize(self, dtypes: set[DType], nearest: bool) -> None:
        """For a target's `stretch` or `stride`, or its own filter. A lopsided resize is wide on any type."""
        self.add(["pick", "warp"] if nearest else ["resize", "warp"], set(map(is_wide, dtypes)))
        self.add([] if nearest else ["resize"], [True])

    def add_everything(self, precisions: Iterable[bool]) -> None:
        self.add(STAGE_KERNELS, list(precisions))
        self.families.update(FAMILIES)

    def _add_mixing(self, found: Survey, channels: int) -> None:
        """A blend is an instruction on the channels of all its samples."""
        self.families |= {RARE} if found.mixes else set()
        self.channels = max(self.channels, channels * (_MOST_BLENDED if found.mixes else 1))

    def _add_for_types(self, names: set[str], dtypes: set[DType]) -> None:
        self.add(names if np.dtype(np.uint8) in dtypes else names - set(_ON_BYTES), set(map(is_wide, dtypes)))


def _choices(item: Found) -> Iterator[str]:
    """`move` stands for a primitive that may leave a stage with no core."""
    match item.primitive:
        case Move(border=None) | TakeFrames():
            pass
        case Resize(interpolation="nearest") | Warp(interpolation="nearest"):
            yield from ("warp", "pick", "move")
        case Resize(antialias=antialias, interpolation=interpolation):
            yield from ("resize", "warp") if interpolation == "linear" and not antialias else ("resize",)
        case Warp(size=size):
            yield from ("warp", "move") if len(size) == 3 else ("warp",)
        case Convolve(is_mean=is_mean):
            yield from ("convolve", "byte_mean") if is_mean else ("convolve",)
        case Median():
            yield from ("median", "byte_median")
        case Stack(interpolation=interpolation):
            yield from ("warp", "pick") if interpolation == "nearest" else ("resize",)
        case Unsharp() | Extreme() | Zooms():
            yield KERNELS[type(item.primitive)]
        case Measure(statistics=Statistics()):
            yield from ("move", "copy", "statistics")
        case Measure(histogram=histogram):
            yield from ("move", "copy", "byte_sums" if histogram is None else "tabulate")
        case Pointwise(program=program, dtype=dtype):
            if dtype is None or dtype == np.uint8:
                yield "levels"
            if any(isinstance(each, do.Mix | do.Select) for each in program):
                yield "triples"
            if any(isinstance(each, do.Dropout) for each in program):
                yield "blank"
        case _:
            yield "move"


def _needs_float64(item: Found) -> bool:
    """Whether it computes in `float64` even on narrow types."""
    if isinstance(resize := item.primitive, Resize):
        return rounds_in_between(resize, item.dtype) or len(resize.passes(item.size)) > 1
    return item.dtype.itemsize > 1 and isinstance(item.primitive, Unsharp)
