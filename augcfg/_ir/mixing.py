"""The primitives that make one sample of several."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from augcfg._ir.geometry import Border, Box, Interpolation
from augcfg._ir.numbers import Array, Key, Nums

if TYPE_CHECKING:
    from augcfg._ir.primitives import Primitive


class Objects(NamedTuple):
    """A random choice among the objects that a sample's masks show."""

    kind: Literal["regions", "classes", "instances"]
    how_many: int
    key: Key
    ignored: tuple[int, ...]
    """Labels that count as background."""
    step: str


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

    def without(self, objects: Objects, fill: Border) -> "Paste | None":
        """The sample with the fill in place of these objects, or `None` if it has none."""
        return None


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
    """If set, the last sample shows only where this is true. It has its window's size, after any frames."""


@dataclass(slots=True)
class Stack:
    """Puts the channels of a partner's image after the image's own. No other target changes.

    The partner is first resized to the sample's size, and its frames are spread over the sample's. The step's later
    primitives must leave only the first half of the channels.
    """

    samples: tuple[Snapshot, Snapshot]
    interpolation: Interpolation


Mixing: TypeAlias = Blend | Paste | Stack
"""No backend sees these: a target's job starts after the last of them, from a `Collage` of the samples' own jobs."""
