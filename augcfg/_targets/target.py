"""The protocol of a target. A new kind subclasses `PixelTarget` or `Annotation`, and is listed in `kinds.py`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from augcfg._compiler.job import Job
from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array, DType, Nums
from augcfg._model.base import Model
from augcfg._sources import Source, SourceOptions
from augcfg._targets.drawn_steps import DrawnSteps


@dataclass(slots=True)
class ReadContext:
    """What a target is checked against as it is read."""

    main: Canvas
    """The image, video or volume whose size and frames it must match."""
    reading: SourceOptions
    instances: int | None = None
    """How many instances the targets that were read before it have."""
    is_inverse: bool = False
    """Whether it is given to `invert`, and so has the form of an output."""


class JobRunner(Protocol):
    """The methods of `Backend` that targets use. This layer cannot import that class."""

    def run(self, job: Job) -> object: ...

    def evaluate(self, job: Job) -> Array: ...

    def empty(self, shape: Nums, dtype: DType) -> tuple[object, int]: ...


class Target(ABC):
    __slots__ = ()
    options_model: ClassVar[type[Model] | None] = None
    """The model of its options, under `targets` in a config."""
    built_in_names: ClassVar[tuple[str, ...]] = ()
    """The names that mean this kind without being declared."""
    has_pixels: ClassVar[bool] = False
    """Whether a backend works on it, so that its device decides where the call runs."""
    can_be_inverted: ClassVar[bool] = True
    kernels: ClassVar[tuple[str, ...]] = ()
    """The modules of any kernels that it runs itself, on the host, for `warm` to load."""

    @classmethod
    @abstractmethod
    def read(cls, name: str, value: Any, options: Any, context: ReadContext) -> Self:
        """Checks what the caller passed. Of a file it reads only the header, where that is enough."""


@dataclass(slots=True)
class PixelTarget(Target):
    """One array a sample. It follows the steps as a job, so it can be fused, taped, grouped and stacked."""

    has_pixels = True
    name: str
    source: Source
    options: Any = None

    def on(self, source: Source) -> Self:
        return type(self)(self.name, source, self.options)

    @abstractmethod
    def job(self, steps: DrawnSteps) -> Job: ...


class Annotation(Target):
    """Rows of instances or points. They follow the steps one sample at a time, and a batch gives them as lists."""

    __slots__ = ()
    is_per_sample: ClassVar[bool] = False
    """Whether it is one array that describes the whole sample. No geometry changes it, and a batch stacks it."""
    has_location: ClassVar[bool] = True
    """Whether it refers to places in the image, and so would be wrong if it did not follow a step's geometry."""

    @property
    @abstractmethod
    def instances(self) -> int | None:
        """How many instances it has, or `None` if its rows are not the sample's instances."""

    def follow(self, steps: DrawnSteps) -> tuple[Self, Array | None]:
        """The target after the steps, and the indices of the rows to keep, or `None` for all. By default, unchanged."""
        return self, None

    @abstractmethod
    def take(self, kept: Array) -> Self:
        """Only these rows."""

    def weighted(self, share: float) -> Self:
        """What it gives to a mixture of which its sample is this share. By default, all its rows."""
        return self

    @abstractmethod
    def join(self, other: Self) -> Self:
        """Its rows, and then a partner's. Both have followed their steps. An `InputError` says how they differ."""

    @abstractmethod
    def write(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        """What the call returns for a target that has followed the steps, in the form that the caller gave."""
