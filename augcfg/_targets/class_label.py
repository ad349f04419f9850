"""The class of a whole sample, as a vector of shares that mixing steps can weigh."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from augcfg._errors import InputError
from augcfg._ir.numbers import Array
from augcfg._model.base import Model
from augcfg._targets.arrays import like, read_numbers
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.target import Annotation, JobRunner, ReadContext


class ClassOptions(Model):
    """The class of the whole sample: an integer, or a vector of shares. It comes back as a `float32` vector."""

    kind: Literal["class"] = "class"
    """What the target is."""
    classes: Annotated[int, Field(ge=1, le=2**24)]
    """How many classes there are."""
    smoothing: Annotated[float, Field(ge=0, le=1)] = 0.0
    """This share is spread evenly over all the classes, before any mixing."""


@dataclass(slots=True)
class ClassLabel(Annotation):
    options_model = ClassOptions
    is_per_sample = True
    has_location = False
    name: str
    given: Any
    shares: Array

    @classmethod
    def read(cls, name: str, value: Any, options: ClassOptions, context: ReadContext) -> Self:
        shares, classes = read_numbers(value, name)[0], options.classes
        if shares.shape == ():
            number, shares = shares.item(), np.zeros(classes)
            if not (0 <= number < classes and number.is_integer()):
                raise InputError(f"{name} is {number:.15g}, but with {classes} classes must be from 0 to {classes - 1}")
            shares[int(number)] = 1
        elif shares.shape != (classes,):
            raise InputError(f"{name} has shape {shares.shape}, but must be one integer, or {classes} shares")
        elif not context.is_inverse and not (fits := (shares >= 0) & (shares <= 1)).all():
            raise InputError(f"{name} holds {shares[~fits][0]:g}, but a class's share must be from 0 to 1")
        smoothing = 0 if context.is_inverse else options.smoothing
        return cls(name, value, shares * (1 - smoothing) + smoothing / classes if smoothing else shares)

    @property
    def instances(self) -> None:
        return None

    def take(self, kept: Array) -> Self:
        return self

    def weighted(self, share: float) -> Self:
        return type(self)(self.name, self.given, self.shares * share)

    def join(self, other: Self) -> Self:
        return type(self)(self.name, self.given, self.shares + other.shares)

    def write(self, steps: DrawnSteps, runner: JobRunner) -> dict[str, Any]:
        return {self.name: like(self.given, self.shares.astype(np.float32), same_device=True)}
