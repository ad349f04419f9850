"""`Model`, the Pydantic base of every part of a config, and `Operator`, the base of every step."""

import ast
import inspect
import re
import sys
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import chain, pairwise
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, ModelWrapValidatorHandler, model_validator
from pydantic_core import CoreSchema, ValidationError

from augcfg._ir.canvas import Canvas
from augcfg._ir.primitives import Primitive
from augcfg._model.epochs import EpochRange, check_each_epoch
from augcfg._model.faults import Absent, error_of, faults_of
from augcfg._model.forms import plain
from augcfg._model.numeric import Numeric
from augcfg._random.draws import Draws
from augcfg._random.values import Value

Lowering: TypeAlias = Iterator[Primitive | Draws]
_LATER_KEYS = "decide_per", "epochs", "only"
"""Step keys added since the first release. A user's operator that has an argument of such a name keeps it."""
_FUNCTION = re.compile(r"^( *)(?:@.*\n\1)*def .*\n(?:\1[ )].*\n|\n)*", re.MULTILINE)
"""A function, in source that is formatted as augcfg's is. They would take most of the time to parse."""


def _make_scalars_strict(schema: Any) -> None:
    """Refuses "3" and true as numbers. Pydantic's own strict mode would also refuse a list for a tuple."""
    if isinstance(schema, dict):
        if schema.get("type") in ("bool", "int", "float", "str"):
            schema["strict"] = True
        fields = schema["fields"].values() if schema.get("type") == "model-fields" else ()
        schema = [*fields, *(part for key, part in schema.items() if key.endswith(("schema", "choices")))]
    for part in schema if isinstance(schema, list | tuple) else ():
        _make_scalars_strict(part)


def _field_docstrings(model: type) -> Iterator[tuple[str, str]]:
    """Parses each module once. Pydantic's own option tokenises each class anew, which is a quarter of start-up."""
    module = _module_ast(model.__module__)
    classes = (node for node in chain(module.body, ast.walk(module)) if isinstance(node, ast.ClassDef))
    body = next((node.body for node in classes if node.name == model.__name__), [])
    for pair in pairwise(body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)


@lru_cache(1)
def _module_ast(module: str) -> ast.Module:
    try:
        source = inspect.getsource(sys.modules[module])
        return ast.parse(_FUNCTION.sub("", source) if module.startswith("augcfg.") else source)
    except (KeyError, OSError, TypeError, SyntaxError):  # Such as a class typed at a prompt.
        return ast.Module([], [])


class Model(BaseModel):
    """A strict, immutable part of a config. A field's docstring is its description in the schema and the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for name, text in _field_docstrings(cls):
            if name in cls.model_fields and cls.model_fields[name].description is None:
                cls.model_fields[name].description = text

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _make_scalars_strict(schema)
        return schema

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Treats a null key as left out, turns arrays into lists, and rewords Pydantic's errors."""
        if isinstance(given, Mapping):
            given = {key: plain(value) for key, value in given.items() if value is not None}
        try:
            model = validate(given)
        except ValidationError as error:
            raise error_of(cls.__name__, faults_of(error, cls.model_fields)) from None
        if isinstance(given, Mapping):
            check_each_epoch(model, given)
        return model

    def require_one_of(self, *names: str) -> None:
        """For validators: exactly one of these optional arguments must be given."""
        given = [name for name in names if getattr(self, name) is not None]
        if not given:
            raise Absent(f"give exactly one of {', '.join(names)}")
        if len(given) > 1:
            raise ValueError(f"give exactly one of {', '.join(names)}, not {' and '.join(given)}")


class Operator(Model):
    """A step of a pipeline: its arguments, and one method that turns their drawn values into primitives."""

    examples: ClassVar[tuple[dict[str, Any], ...]] = ()
    """Typical arguments. The manual shows the first, and the contract test runs them all."""
    takes_points: ClassVar[bool] = False
    needs_frames: ClassVar[bool] = False
    """Whether it works only on video, so that its examples need a clip."""
    needs_scan: ClassVar[bool] = False
    """Whether it works only on input that has a spacing."""
    ends_full_scale: ClassVar[bool] = False
    """Whether its output has no known full scale (the value of white), as after `normalize`."""
    only_mirrors: ClassVar[bool] = False
    """Whether it lowers to a `Move` that keeps the size and the axes, so that `p` need not split a batch's plan."""
    mixes: ClassVar[bool] = False
    """Whether it lowers to a `Blend`, a `Paste` or a `Stack`."""
    partners: ClassVar[int] = 0
    """How many other samples it mixes in."""
    only_adapts: ClassVar[bool] = False
    """Whether its partner only lends the images a look, so that all other targets stay the sample's own."""
    covers_instances: ClassVar[bool] = False
    """Whether what it mixes in may hide part of an instance, or cut it off."""
    valid_on_arrays: ClassVar[bool] = False
    """Whether a user's own `lower` may be given a whole batch's values at once, as every built-in one is."""

    op: str
    p: Annotated[Value, Numeric(ge=0, le=1, per_frame=False)] = 1.0
    """The chance that the step runs, drawn once a sample."""
    decide_per: Literal["sample", "batch"] = "sample"
    """With `batch`, whether the step runs, and which steps a group picks, is drawn once for a whole batch."""
    epochs: EpochRange | None = None
    """`[first, end]`: the step runs when `first <= epoch < end`. `end` may be null."""
    only: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The image targets that a colour, noise, filter or dropout step changes. By default, all of them."""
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
        """Yields primitives, or a nested step's draws to run that step. `canvas` is updated after each yield."""

    def needs_full_scale(self) -> bool:
        """Whether the step needs the image's full scale, and so cannot come after `normalize`."""
        return False


def is_step_key(model: type, name: str) -> bool:
    """Whether this is one of the keys that every step has, and not an argument of this model's own."""
    if name not in Operator.model_fields or not issubclass(model, Operator):
        return False
    users = (base for base in model.__mro__ if not base.__module__.startswith("augcfg."))
    return name not in _LATER_KEYS or not any(name in inspect.get_annotations(base) for base in users)


def epochs_of(model: Any) -> tuple[int, int | None] | None:
    """The step key `epochs`, or `None` if the step runs in all of them."""
    return model.epochs if is_step_key(type(model), "epochs") and model.epochs != (0, None) else None


def only_of(model: Any) -> tuple[str, ...] | None:
    """The step key `only`, or `None` if the step changes every image."""
    return model.only if getattr(model, "only", None) is not None and is_step_key(type(model), "only") else None


def common_keys(models: Collection[type[Operator]]) -> list[str]:
    """The step keys that mean the same on all these operators."""
    return [name for name in Operator.model_fields if all(is_step_key(model, name) for model in models)]
