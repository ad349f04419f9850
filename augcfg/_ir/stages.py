"""Stages: fused primitives, each one pass over the pixels."""

from dataclasses import dataclass, field
from typing import TypeAlias

from augcfg._ir.distortions import Distortion
from augcfg._ir.geometry import Border, Box, Interpolation, Move, Resize, Warp
from augcfg._ir.histograms import Histogram
from augcfg._ir.instructions import Instruction
from augcfg._ir.matrices import Matrix
from augcfg._ir.numbers import DType, Nums
from augcfg._ir.primitives import Convolve, Host, Median, Unsharp


@dataclass(slots=True)
class Link:
    """One of several merged warps: its matrix and distortion, and the size and border of its input."""

    matrix: Matrix
    size: Nums
    border: Border
    distortion: Distortion | None = None


@dataclass(slots=True)
class Warps:
    """Warps that sample once. A point goes through the links in order, so the last step comes first.

    Every link but the final one pads: it blends with its fill at its input's edge, and clamps the point to the
    centres of that input's outer pixels, so that nothing cropped away comes back. At most one link has a distortion.
    """

    links: list[Link]
    interpolation: Interpolation


Core: TypeAlias = Border | Resize | Warps | Convolve | Median | Unsharp | None
"""How a stage makes pixels. `None` copies them; a `Border` copies them, and repeats them outside the input."""


@dataclass(slots=True)
class Stage:
    """Reads a view of a buffer, applies its core and then its program, and writes the result through `place`.

    Crops, flips and quarter turns cost nothing: before the core they are part of `view`, after it part of `place`.
    """

    view: Move
    """From the core's input to the buffer."""
    place: Move
    """From the stage's output to the core's output."""
    channels: int
    dtype: DType
    core: Core = None
    valid: Box | None = None
    """The part of the core's output that exists, if padding follows. The rest is `margin`."""
    margin: Nums = ()
    program: list[tuple[Instruction, Move]] = field(default_factory=list)
    """Each instruction with `place` as it was at that step, which gives a pixel's position in the step's input."""
    skipped: Nums | None = None
    """Where `view` starts in the core's input, once it has been narrowed to what is needed."""
    measures: bool = False
    """Whether it sums its channels for the next stage, which reads the same buffer, instead of writing them."""
    histogram: Histogram | None = None
    """What a stage that measures takes in place of sums."""
    steps: list[str] = field(default_factory=list)

    @property
    def is_view(self) -> bool:
        return self.core is None and self.valid is None and not self.program


@dataclass(slots=True)
class HostStage:
    """Runs Python on the whole output of the stage before it."""

    work: Host | Warp
    """A function, or a warp that no kernel can do."""
    steps: list[str]
