"""The primitives that make one sample of several."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from augcfg._ir.geometry import Border, Box
from augcfg._ir.numbers import Array, Key, Nums

if TYPE_CHECKING:
    from augcfg._ir.primitives import Primitive


@dataclass(slots=True, eq=False)
class Snapshot:
    """A sample, or a partner of it, as it stands just before a mixing step."""

    size: Nums
    frames: int | None
    label: str
    """How messages name it."""

    def located_targets(self) -> list[str]:
        """The names of its targets, other than images, that must follow any geometry."""
        return []

    def with_instances_of(self, partner: "Snapshot", key: Key, share: float) -> "Paste":
        """The sample under some of the partner's instances. `key` draws each with the chance `share`."""
        raise NotImplementedError


@dataclass(slots=True)
class Blend:
    """A weighted sum of samples of one size. The first is the step's own."""

    samples: tuple[Snapshot, ...]
    weights: tuple[float, ...]
    chains: "tuple[tuple[Primitive, ...], ...] | None" = None
    """If set, every sample is the step's own, and goes through one of these first. Only images are then changed."""

    @property
    def size(self) -> Nums:
        return self.samples[0].size


@dataclass(slots=True)
class Paste:
    """Samples placed on one canvas, unscaled, later ones on top. The first is the step's own."""

    size: Nums
    samples: tuple[Snapshot, ...]
    origins: tuple[tuple[int, ...], ...]
    """Where each sample's first pixel would lie."""
    windows: tuple[Box[int], ...]
    """The part of the canvas that each gets. Together they cover it."""
    border: Border | None = None
    """What fills a window where its sample does not."""
    stencil: Array | None = None
    """If set, the last sample shows only where this, of its window's size, is true."""


Mixing: TypeAlias = Blend | Paste
"""No backend sees these: a target's job starts after the last of them, from a `Collage` of the samples' own jobs."""
