"""Reads the bytecode of a user's operator, to tell whether its `lower` is safe to trace.

A tape repeats what `lower` did once. A value from a global, a counter or `random` would silently be frozen. So only
code that uses nothing but its arguments, its draws and pure mathematics is traced.
"""

import builtins
import dis
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import numpy as np

from augcfg._model.base import Model, Operator
from augcfg._random.values import Form

_PURE_BUILTINS = "abs all any bool dict enumerate float int len list map max min pow range reversed round sorted"
_PURE = {id(value) for value in (math, np, super, tuple, zip, *map(vars(builtins).get, _PURE_BUILTINS.split()))}
_IMPURE_IN_NUMPY = {"random", "load", "loadtxt", "genfromtxt", "fromfile", "memmap", "isscalar", "datetime64"}
_IMPURE_STATEMENTS = {
    "IMPORT_NAME": "an import",
    "STORE_GLOBAL": "a global",
    "STORE_ATTR": "an assignment to an attribute",
    "PUSH_EXC_INFO": "a try or with block",  # It could swallow the signal that tracing has failed.
    "MATCH_CLASS": "a class pattern",  # A traced number is of no number's class.
}
_IMPLICITLY_CALLED = re.compile(r"__(call|getattr|getattribute|getitem|iter|len|bool|contains)__")


def hidden_state(model: Model) -> str:
    """The first thing that the operator's code uses and that could change between calls, or `""`."""
    if not model.model_config.get("frozen"):
        return "arguments that are not frozen"
    bases = type(model).__mro__
    users = [base for base in reversed(bases) if not _is_ours(base) and base not in Model.__mro__]
    members = [item for base in users for item in vars(base).items()]  # With those that `super()` reaches.
    inherited = {name for base in bases if _is_ours(base) for name in vars(base) if not name.startswith("__")}
    methods = [(name, value) for name, value in members if name in inherited or _IMPLICITLY_CALLED.fullmatch(name)]
    reached = [(repr(name), value) for name, value in methods if hasattr(value, "__get__")]
    # An argument can be reached without its name, as by `model_dump`, so one that can change counts even if unused.
    built_in = _built_in_arguments(bases)
    reached += [(repr(name), None) for name, value in model if name not in built_in and not _is_plain_data(value)]
    members += [(name, None) for name in (*model.__private_attributes__, *vars(model)) if name.startswith("_")]
    members += [(name, value) for name, value in vars(model).items() if not _is_plain_data(value)]
    functions = set()
    for name, value in reached:  # The list grows as further functions are found.
        if (function := _function_of(value)) is None:
            if not (id(value) in _PURE or _is_ours(value) or _is_error(value)):
                return name
        elif function not in functions:
            functions.add(function)
            # Ours are trusted, but not what they wrap, as `elementwise` wraps a user's function.
            reached += _cells(function) if _is_ours(function) else _uses(function, members)
    return ""


def _built_in_arguments(bases: tuple[type, ...]) -> set[str]:
    return {name for base in bases if _is_ours(base) and issubclass(base, Operator) for name in base.model_fields}


def _cells(function: FunctionType) -> list[tuple[str, object]]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return [(repr(name), cell.cell_contents) for name, cell in cells if name != "__class__"]


def _uses(function: FunctionType, members: list[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    """Each name through which the function reaches outside itself, with its value."""
    yield from _cells(function)
    defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    yield from (("a default value", value) for value in defaults if not _is_plain_data(value))
    yield from ((repr(name), None) for name in vars(function))
    steps = list(_instructions(function.__code__))
    for before, step in pairwise([steps[0], *steps]):
        name = step.argval
        if step.opname in _IMPURE_STATEMENTS:
            yield _IMPURE_STATEMENTS[step.opname], None
        elif step.opname == "IS_OP" and not (before.opname == "LOAD_CONST" and before.argval is None):
            yield "an identity test", None  # A traced bool is neither `True` nor `False`.
        elif step.opname == "LOAD_GLOBAL":
            yield repr(name), function.__globals__.get(name, vars(builtins).get(name))
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            yield from ((repr(name), value) for member, value in members if member == name)
            if name in _IMPURE_IN_NUMPY or name.startswith("__") or name == "context":  # It holds the epoch.
                yield repr(name), None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _function_of(value: object) -> FunctionType | None:
    """The function behind a static or class method, or a property. A bound method has none, as its object has state."""
    if isinstance(value, property):
        value = value.fget
    elif isinstance(value, staticmethod | classmethod):
        value = value.__func__
    return value if isinstance(value, FunctionType) else None


def _is_ours(value: object) -> bool:
    """Whether it is one of augcfg's or `math`'s modules, classes or functions."""
    match value:
        case FunctionType():
            module = value.__globals__.get("__name__")  # `functools.wraps` copies another function's `__module__`.
        case type() | BuiltinFunctionType():
            module = value.__module__
        case ModuleType():
            module = value.__name__
        case _:
            return False
    return str(module).partition(".")[0] in ("augcfg", "math")


def _is_error(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Exception)


def _is_plain_data(value: object) -> bool:
    """Whether it can neither change nor run a user's code, as the methods of a subclass of `str` or `tuple` could."""
    if type(value) is tuple:
        return all(map(_is_plain_data, value))
    is_model = isinstance(value, Model) and _is_ours(type(value))
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, Form) or is_model
