"""Stages: fused primitives, each one pass over the pixels."""

from dataclasses import dataclass, field
from typing import TypeAlias

from augcfg._ir.distortions import Distortion
from augcfg._ir.geometry import Border, Box, Move, Resize, Sampling, Warp
from augcfg._ir.histograms import Histogram
from augcfg._ir.instructions import Instruction
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import DType, Nums
from augcfg._ir.primitives import Convolve, Extreme, Host, Median, Statistics, Unsharp, Zooms


@dataclass(slots=True)
class Link:
    """One of several merged warps: its matrix and distortion, and the size and border of its input."""

    matrix: Matrix
    size: Nums
    border: Border
    distortion: Distortion | None = None


@dataclass(slots=True)
class Warps:
    """A chain of warps that resamples only once. It maps output to input, so the last step is the first link.

    Every link but the final one pads: it blends with its fill at its input's edge, and clamps the point to the
    centres of that input's outer pixels, so that nothing cropped away comes back. At most one link has a distortion.
    """

    links: list[Link]
    interpolation: Sampling


Core: TypeAlias = Border | Resize | Warps | Convolve | Median | Extreme | Zooms | Unsharp | None
"""How a stage makes pixels. `None` copies them; a `Border` copies them and extends the input by its policy."""


@dataclass(slots=True)
class Stage:
    """Reads a view of a buffer, applies its core and then its program, and writes the result through `place`.

    Crops, flips and quarter turns cost nothing: before the core they are part of `view`, after it part of `place`.
    """

    view: Move
    """Maps the core's input to the buffer that is read."""
    place: Move
    """Maps the stage's output to the core's output."""
    channels: int
    dtype: DType
    core: Core = None
    valid: Box | None = None
    """If padding follows, the part of the core's output that has pixels. The rest is filled with `margin`."""
    margin: Nums = ()
    program: list[tuple[Instruction, Move]] = field(default_factory=list)
    """Each instruction with `place` as it was at that step, which gives a pixel's position in the step's input."""
    skipped: Nums | None = None
    """Where `view` starts in the core's input, once it has been narrowed to what is needed."""
    measures: bool = False
    """Whether it writes channel sums instead of pixels. The next stage then reads the same buffer."""
    histogram: Histogram | None = None
    """If set, a measuring stage counts this instead of sums."""
    statistics: Statistics | None = None
    """If set, a measuring stage finds these instead of sums."""
    steps: list[str] = field(default_factory=list)
    can_be_skipped: bool = False
    """Whether it is a view that the next stage can read where it lies."""

    @property
    def is_view(self) -> bool:
        return self.core is None and self.valid is None and not self.program


@dataclass(slots=True)
class HostStage:
    """Runs Python on the whole output of the stage before it."""

    work: Host | Warp
    """A function, or a warp that no kernel can do."""
    steps: list[str]


@dataclass(slots=True)
class ChannelStages:
    """Takes each channel of the whole output of the stage before it through one or two stages of its own."""

    chains: list[list[Stage]]
    steps: list[str]


AnyStage: TypeAlias = Stage | HostStage | ChannelStages
