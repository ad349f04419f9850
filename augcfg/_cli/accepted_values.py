"""Says in words what an argument accepts, from its model's JSON Schema."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from augcfg._random.values import LARGEST, Domain

Schema = Mapping[str, Any]
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class _Lenient(GenerateJsonSchema):
    """A user's operator may have an argument that JSON cannot express."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


def accepted_values(model: type[BaseModel], quote: str = "") -> dict[str, str]:
    """By argument. Values that are written as they stand go between two of `quote`."""
    whole = model.model_json_schema(by_alias=False, schema_generator=_Lenient)

    def resolved(part: Schema) -> Schema:
        return whole["$defs"][part["$ref"].rpartition("/")[2]] if "$ref" in part else part

    def words(part: Schema, plural: bool = False) -> str:
        def noun(name: str) -> str:
            return f"{name}s" if plural else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"

        match part := resolved(part):
            case {"x-domain": {"names": [_, *_] as names}}:
                return f"{words({'enum': names})}; may be drawn"
            case {"x-domain": domain}:
                return _drawable(Domain(**domain))
            case {"x-steps": _}:
                return "a list of steps, or a mapping of name to step"
            case {"discriminator": {"propertyName": "op"}}:
                return noun("transform")
            case {"anyOf": options} | {"oneOf": options}:
                return ", or ".join(words(option, plural) for option in options if option.get("type") != "null")
            case {"const": value}:
                return words({"enum": [value]})
            case {"enum": values}:
                return _either(
                    f"{quote}{str(each).lower() if isinstance(each, bool) else each}{quote}" for each in values
                )
            case {"type": "boolean"}:
                return words({"enum": [True, False]})
            case {"type": "integer" | "number" as kind}:
                limits = "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"
                return noun(kind) + _range(*map(part.get, limits))
            case {"type": "array", "prefixItems": [first, *others]} if any(other != first for other in others):
                return f"{noun('list')} of {', then '.join(map(words, part['prefixItems']))}"
            case {"type": "array"}:
                entry: Schema = part.get("items") or next(iter(part.get("prefixItems", ())), {})
                count = _count(part.get("minItems", 0), part.get("maxItems"))
                return f"{noun('list')} of {count}{'of ' * bool(count and 'enum' in entry)}{words(entry, True)}"
            case {"type": "string"}:
                return noun("string")
            case {"type": "object"}:
                return noun("mapping")
        return noun("value")

    return {name: words(resolved(whole)["properties"].get(name, {})) for name in model.model_fields}


def _drawable(domain: Domain) -> str:
    one = ("an integer" if domain.integer else "a number") + _range(domain.ge, domain.gt, domain.le, None)
    lengths = _either(map(str, domain.lengths)) if domain.lengths else "them"
    shape = (one, f"{one}, or a list of {lengths}", "a matrix")[domain.rank]
    per = [name for name, allowed in (("frame", domain.per_frame), ("channel", domain.per_channel)) if allowed]
    return f"{shape}; may be drawn" + (f", also per {_either(per)}" if per else "")


def _count(least: int, most: int | None) -> str:
    if most is None:
        return f"{least} or more " if least else ""
    return f"{most} " if least == most else f"{least} to {_number(most)} " if least else f"up to {_number(most)} "


def _range(ge: float | None, gt: float | None, le: float | None, lt: float | None) -> str:
    # Every number is within ±LARGEST, which the manual says once.
    ge, le = None if ge == -LARGEST else ge, None if le == LARGEST else le
    if ge is not None and le is not None:
        return f" from {_number(ge)} to {_number(le)}"
    limits = ("≥", ge), (">", gt), ("≤", le), ("<", lt)
    return " and".join(f" {sign} {_number(limit)}" for sign, limit in limits if limit is not None)


def _number(value: float) -> str:
    """Exact, with a very large or small power of 10 or 2 written as one."""
    sign, size = "−" * (value < 0), abs(value)
    if size >= 1e6 or 0 < size < 1e-4:
        for base in 10, 2:
            power = round(math.log(size, base))
            if size == (float(f"1e{power}") if base == 10 else 2**power):
                return f"{sign}{base}{str(power).translate(_SUPERSCRIPTS)}"
    return sign + (f"{int(size):,}" if size == int(size) else format(Decimal(str(size)), "f"))


def _either(options: Iterable[str]) -> str:
    *others, last = dict.fromkeys(options)
    return f"{', '.join(others)} or {last}" if others else last
