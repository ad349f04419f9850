"""Arguments that are fractions of full scale, unless the step says `units: value`."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from augcfg._ir.canvas import Canvas
from augcfg._model.base import Operator
from augcfg._random.values import Domain, literal_numbers, shape_of


class HasStrengths(Operator):
    """An operator with arguments in pixel values, such as a noise's deviation, and a `units` key for them."""

    strengths: ClassVar[tuple[str, ...]]
    """The arguments that `units` applies to."""

    units: Literal["fraction", "value"] = "fraction"
    """Whether strengths are fractions of full scale, or in the image's own units."""

    @model_validator(mode="after")
    def _fractions_are_small(self) -> Self:
        for name in self.strengths if self.units == "fraction" else ():
            size = max(literal_numbers(getattr(self, name)), key=abs, default=0)
            if abs(size) > 1:
                raise ValueError(
                    f"{name} is a fraction of full scale, so {size:g} is too large; "
                    "divide it by the full scale (255 for 8 bits), or add `units: value`"
                )
        return self

    @model_validator(mode="after")
    def _one_channel_count(self) -> Self:
        counts = {name: shape[0] for name in self.strengths if (shape := shape_of(getattr(self, name))) > (1,)}
        if len(set(counts.values())) > 1:
            said = " and ".join(f"{name} has {count} values" for name, count in counts.items())
            raise ValueError(f"{said}, but each needs one, or one for each channel")
        return self

    def narrowed(self, name: str, domain: Domain) -> Domain:
        """An argument's domain, cut to [-1, 1] if it is a fraction. It bounds call-time values and `normal` draws."""
        if self.units == "value" or name not in self.strengths:
            return domain
        low, high = domain.bounds
        return replace(domain, ge=max(low, -1), le=min(high, 1))

    def needs_full_scale(self) -> bool:
        return self.units == "fraction"

    def unit_size(self, canvas: Canvas) -> float:
        """What a strength of 1 is in the image's own units."""
        return canvas.full_scale if self.units == "fraction" else 1.0


class NeedsFullScale(Operator):
    """A step that is defined on the range up to full scale, whatever its arguments."""

    def needs_full_scale(self) -> bool:
        return True
