"""Load-time checks of what depends on the epoch: a step's `epochs`, and its arguments as each schedule sets them."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from augcfg._model.faults import error_of, faults_of
from augcfg._random.schedules import in_epoch
from augcfg._random.values import Schedule, parts

_MOST_WORK = 200_000
"""The most values that are validated again for one step. A fault in a later epoch is reported when that is planned."""


def _not_empty(epochs: tuple[int, int | None]) -> tuple[int, int | None]:
    first, end = epochs
    if end is not None and end <= first:
        raise ValueError(
            f"is [{first}, {end}], so the step would never run; it runs when first <= epoch < end, and end may be null"
        )
    return epochs


_Epoch = Annotated[int, Field(ge=0)]
EpochRange = Annotated[tuple[_Epoch, _Epoch | None], AfterValidator(_not_empty)]


def check_each_epoch(model: BaseModel, given: Mapping[str, Any]) -> None:
    """Validates the model again with each entry of its schedules, so that every rule on constants covers those too."""
    values = {name: value for name, value in vars(model).items() if name in given}
    schedules = {name: [part for part in parts(value) if isinstance(part, Schedule)] for name, value in values.items()}
    if not (epochs := sorted({epoch for found in schedules.values() for each in found for epoch in each.at})):
        return
    # Nested steps are passed as models, which are not validated again, or the work would multiply at each level.
    nested = {name: value for name, value in values.items() if _holds_models(value)}
    work = 0
    for epoch in epochs:
        now = {name: in_epoch(values[name], epoch) for name in values if schedules[name]}
        if (work := work + sum(1 for _ in parts(tuple((values | now).values())))) > _MOST_WORK:
            return
        try:
            type(model).model_validate({**given, **nested, **now})
        except ValidationError as error:
            when = f" (from epoch {epoch})" if epoch else ""
            faults = [fault._replace(message=fault.message + when) for fault in faults_of(error)]
            raise error_of(type(model).__name__, faults) from None


def _holds_models(value: Any) -> bool:
    return isinstance(value, tuple) and any(isinstance(item, BaseModel) for item in value)
