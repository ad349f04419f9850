"""The operators that a config may name, and the type of a field that holds steps."""

import inspect
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from augcfg._errors import ConfigError
from augcfg._model.base import Operator
from augcfg._model.step_lists import read_steps

_OperatorClass = TypeVar("_OperatorClass", bound=type[Operator])
_built_in: dict[str, type[Operator]] = {}
_registered: dict[str, type[Operator]] = {}


def operators() -> dict[str, type[Operator]]:
    """Every operator by its `op`: those that `augcfg.ops` exports, then the registered ones."""
    return _built_in | _registered


def register(model: _OperatorClass) -> _OperatorClass:
    """Adds a user's own operator model, whose `op` has a dot in it. Works as a class decorator."""
    if not (isinstance(model, type) and issubclass(model, Operator)):
        raise ConfigError(f"register takes a subclass of augcfg.ops.Operator, not {model!r}")
    op = _op_of(model)
    if op is None or "." not in op.strip("."):
        raise ConfigError(
            f"{model.__name__} needs an op with a dot in it, so that no built-in can clash"
            f'{f" as {op!r} might" if op else ""}: `op: Literal["mylab.stain"] = "mylab.stain"`'
        )
    if inspect.isabstract(model):
        raise ConfigError(f"{model.__name__} must define {', '.join(sorted(model.__abstractmethods__))}")
    # Compared by name, since running a notebook cell again makes a new class.
    if _full_name(taken := _registered.get(op, model)) != _full_name(model):
        raise ConfigError(f"{op!r} is already registered, by {_full_name(taken)}; choose another op")
    _registered[op] = model
    return model


def add_built_in(exported: Iterable[type]) -> None:
    """Registers the operators among the classes that `augcfg.ops` exports."""
    models = (model for model in exported if issubclass(model, Operator))
    _built_in.update(sorted((op, model) for model in models if (op := _op_of(model))))


def _op_of(model: type[Operator]) -> str | None:
    default = model.model_fields["op"].default
    return default if isinstance(default, str) else None


def _full_name(model: type) -> str:
    return f"{model.__module__}.{model.__qualname__}"


def _dump(steps: tuple[Operator, ...], info: core_schema.SerializationInfo) -> list[dict[str, Any]]:
    options = {name: getattr(info, name) for name in ("mode", "exclude_none", "exclude_defaults", "exclude_unset")}
    return [{"op": step.op} | step.model_dump(**options, exclude={"before", "after"}) for step in steps]


def _steps_schema(source: Any, handler: Any) -> core_schema.CoreSchema:
    """Looks operators up as it validates, so that registering one needs no model to be rebuilt."""
    dump = core_schema.plain_serializer_function_ser_schema(_dump, info_arg=True)
    return core_schema.no_info_plain_validator_function(lambda raw: read_steps(raw, operators()), serialization=dump)


Steps = Annotated[tuple[Operator, ...], GetPydanticSchema(_steps_schema, lambda schema, handler: {"x-steps": True})]
