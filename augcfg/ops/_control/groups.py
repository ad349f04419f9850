"""Steps that run other steps."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Num, ever, settled
from augcfg._model.base import Lowering, Operator
from augcfg._model.numeric import Numeric
from augcfg._model.registry import Steps
from augcfg._random.draws import Draws
from augcfg._random.values import Value, literal_numbers

_EXAMPLE_STEPS = [{"op": "flip"}, {"op": "affine", "angle": 20}, {"op": "salt_and_pepper", "prob": 0.2}]


class Group(Operator):
    """An operator that holds other steps."""

    takes_points = True

    steps: Steps
    """A list of steps, or a mapping of name to step."""


class Sequence(Group):
    """Runs its steps in order, under one `p`."""

    examples = ({"steps": _EXAMPLE_STEPS, "p": 0.7},)

    op: Literal["sequence"] = "sequence"

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        yield from draw.nested("steps")


class OneOf(Group):
    """Runs one of its enabled steps. That step's own `p` and `epochs` still apply."""

    examples = ({"steps": _EXAMPLE_STEPS, "weights": [1, 2, 1]},)

    op: Literal["one_of"] = "one_of"
    weights: tuple[Annotated[float, Field(ge=0, le=1e30)], ...] | None = None
    """Each step's relative chance; equal by default."""

    @model_validator(mode="after")
    def _a_weight_for_each_step(self) -> Self:
        if self.weights is not None and (len(self.weights) != len(self.steps) or not any(self.weights)):
            weights = list(self.weights)
            raise ValueError(f"weights is {weights}, but needs one for each of {len(self.steps)} steps, not all 0")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        stated = self.weights or (1.0,) * len(self.steps)
        weights = [weight for weight, step in zip(stated, self.steps, strict=True) if step.enabled]
        if any(weights):
            decide = draw.for_batch() if draw.node.decides_per_batch else draw
            yield draw.nested("steps")[settled(decide.pick("choice", weights))]


class SomeOf(Group):
    """Runs `n` of its enabled steps, each at most once."""

    examples = ({"steps": _EXAMPLE_STEPS, "n": 2}, {"steps": _EXAMPLE_STEPS, "n": {"uniform": [0, 3]}, "shuffle": True})

    op: Literal["some_of"] = "some_of"
    n: Annotated[Value, Numeric(integer=True, ge=0, per_frame=False)]
    """How many to run."""
    shuffle: bool = False
    """Whether to run them in a drawn order instead of the listed one."""

    @model_validator(mode="after")
    def _enough_steps(self) -> Self:
        if (most := max(literal_numbers(self.n), default=0)) > len(self.steps):
            raise ValueError(f"n may be {most:g}, but there are only {len(self.steps)} steps")
        return self

    def lower(self, draw: Draws, canvas: Canvas) -> Lowering:
        decide = draw.for_batch() if draw.node.decides_per_batch else draw
        steps, count = draw.nested("steps"), decide.value("n")
        units = [decide.unit(f"order of {step.node.path}") for step in steps]
        ranks: list[Num] = [sum([other < unit for other in units], 0) for unit in units]
        chosen = [(rank, step) for rank, step in zip(ranks, steps, strict=True) if ever(rank < count)]
        if self.shuffle:
            chosen.sort(key=lambda pair: settled(pair[0]))
        for _, step in chosen:
            yield step
