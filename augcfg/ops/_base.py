"""The base of every operator."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict

from augcfg._core.canvas import Canvas
from augcfg._core.draws import Draws
from augcfg._core.primitives import Primitive
from augcfg._core.values import Value
from augcfg.ops._arguments import Numeric

Lowering: TypeAlias = Iterator[Primitive | Draws]


class Model(BaseModel):
    """A strict, immutable part of a config. A field's docstring is its description in the schema and the manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, use_attribute_docstrings=True, defer_build=True
    )

    def require_one_of(self, *names: str) -> None:
        """For validators: exactly one of these optional arguments must be given."""
        given = [name for name in names if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError(
                f"give exactly one of {', '.join(names)}" + (f", not {' and '.join(given)}" if given else "")
            )


class Operator(Model):
    """A step of a pipeline: its arguments, and one method that turns their drawn values into primitives."""

    examples: ClassVar[tuple[dict[str, Any], ...]] = ()
    """Typical arguments. The manual shows the first, and the contract test runs them all."""
    takes_points: ClassVar[bool] = False
    ends_full_scale: ClassVar[bool] = False

    op: str
    p: Annotated[Value, Numeric(ge=0, le=1, per_frame=False)] = 1.0
    """The chance that the step runs, drawn once a sample."""
    name: str | None = None
    """Names the step for overrides and messages, and keeps its draws the same when other steps are added."""
    enabled: bool = True
    """False leaves the step out."""
    before: str | None = None
    """The name of a step to put this one before."""
    after: str | None = None
    """The name of a step to put this one after."""

    @abstractmethod
    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        """Yields primitives, or a nested step's draws to run that step. The canvas moves on with each."""

    def needs_full_scale(self) -> bool:
        """Whether the step has no meaning after `normalize`."""
        return False
