"""Pydantic's validation errors, reworded for someone who is writing a config."""

import re
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from augcfg._model.hints import hint, short_repr

Location: TypeAlias = tuple[str | int, ...]
MOST_FAULTS = 200
"""Validation stops looking once it has found this many."""

_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "finite_number": "a finite number",
    "float_type": "a number",
    "int_type": "an integer",
    "list_type": "a list",
    "model_attributes_type": "a mapping",
    "model_type": "a mapping",
    "string_type": "text (put it in quotes)",
    "tuple_type": "a list",
}


class Absent(ValueError):
    """For a validator to raise when an argument is left out, which `validate --partial` allows."""


class Fault(NamedTuple):
    """One validation error, before it is given a file and line as a `Problem`."""

    location: Location
    """As Pydantic gives it: a model chosen by its `op` has that `op` before its own keys."""
    message: str
    kind: Literal["invalid", "unknown", "absent"] = "invalid"
    """A bad value, a key that does not exist, or the lack of a key that another fragment could add."""

    def under(self, *outer: str | int) -> "Fault":
        return self._replace(location=(*outer, *self.location))


def error_of(title: str, faults: Iterable[Fault]) -> ValidationError:
    """The error for a validator to raise so that Pydantic reports each fault at its own location."""
    details: list[InitErrorDetails] = []
    for location, message, kind in faults:
        context = {"message": message.encode(errors="backslashreplace").decode()}
        details.append({"type": PydanticCustomError(kind, "{message}", context), "loc": location, "input": None})
    return ValidationError.from_exception_data(title, details, hide_input=True)


def faults_of(error: ValidationError, keys: Collection[str] = ()) -> list[Fault]:
    """The faults in a Pydantic error. `keys` are the model's fields, to suggest in place of an unknown key."""
    details = error.errors(include_url=False)[:MOST_FAULTS]
    return [_reworded(detail, keys) for detail in details if not _is_secondary(detail)]


def _is_secondary(detail: ErrorDetails) -> bool:
    """Whether another error caused this one, as when a list is too short only because its bad values were dropped."""
    if detail["type"] == "too_short":
        return bool(len(detail["input"]) >= detail["ctx"]["min_length"])
    return detail["type"] == "default_factory_not_called"


def _reworded(detail: ErrorDetails, keys: Collection[str]) -> Fault:
    kind, location, given = detail["type"], detail["loc"], detail["input"]
    context: dict[str, Any] = detail.get("ctx", {})
    match kind:
        case "invalid" | "unknown" | "absent":
            return Fault(location, detail["msg"], kind)
        case "value_error" | "assertion_error":
            cause = context["error"]
            return Fault(location, str(cause), "absent" if isinstance(cause, Absent) else "invalid")
        case "missing" if location and isinstance(location[-1], int):
            return Fault(location[:-1], f"{short_repr(given)} has too few values")
        case "missing":
            return Fault(location, "is required", "absent")
        case "union_tag_not_found":
            return Fault((*location, "op"), "is required", "absent")
        case "extra_forbidden" | "invalid_key":
            return Fault(location, f"unknown key; {hint(location[-1], keys, 'keys')}", "unknown")
        case "union_tag_invalid":
            return Fault((*location, "op"), not_one_of(context["tag"], _quoted(context["expected_tags"])))
        case "literal_error" if choices := _quoted(context["expected"]):
            return Fault(location, not_one_of(given, choices))
        case "too_short":
            return Fault(location, f"{short_repr(given)} has too few values; the least is {context['min_length']}")
        case "too_long":
            return Fault(location, f"{short_repr(given)} has too many values; the most is {context['max_length']}")
    if kind in _EXPECTED:
        return Fault(location, f"must be {_EXPECTED[kind]}, not {short_repr(given)}")
    return Fault(location, f"{detail['msg'].replace('Input should', 'must')}, not {short_repr(given)}")


def not_one_of(given: object, choices: Collection[str]) -> str:
    if (ending := hint(given, choices)).endswith("?"):
        return f"{short_repr(given)} is not one of {', '.join(choices)}; {ending}"
    return f"{short_repr(given)} is unknown; {ending}"


def _quoted(listing: str) -> list[str]:
    return re.findall(r"'([^']*)'", listing)
