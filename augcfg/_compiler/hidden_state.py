"""Reads the bytecode of a user's operator, to tell whether its `lower` is safe to trace.

A tape repeats what `lower` did once. A value from a global, a counter or `random` would silently be frozen. So only
code that uses nothing but its arguments, its draws and pure mathematics is traced.
"""

import builtins
import dis
import math
from collections.abc import Iterator
from types import CodeType, FunctionType

import numpy as np

from augcfg._model.base import Model
from augcfg._random.values import Form

_PURE_BUILTINS = "abs all any bool dict enumerate float int len list map max min pow range reversed round sorted"
_PURE = {id(value) for value in (math, np, super, tuple, zip, *map(vars(builtins).get, _PURE_BUILTINS.split()))}
_IMPURE_IN_NUMPY = {"random", "load", "loadtxt", "genfromtxt", "fromfile", "memmap", "isscalar"}
_IMPURE_STATEMENTS = {
    "IMPORT_NAME": "an import",
    "STORE_GLOBAL": "a global",
    "STORE_ATTR": "an assignment to an attribute",
    "PUSH_EXC_INFO": "a try or with block",  # It could swallow the signal that tracing has failed.
}


def hidden_state(model: Model) -> str:
    """The first thing that the operator's code uses and that could change between calls, or `""`."""
    bases = type(model).__mro__
    users = [base for base in reversed(bases) if not _is_ours(base) and base not in Model.__mro__]
    members = [item for base in users for item in vars(base).items()]  # With those that `super()` reaches.
    inherited = {name for base in bases if _is_ours(base) for name in vars(base) if not name.startswith("__")}
    overrides = [value for name, value in members if name in inherited]
    members += [(name, None) for name in model.__private_attributes__]
    members += [(name, value) for name, value in vars(model).items() if not _is_plain_data(value)]
    functions = list(filter(None, map(_function_of, overrides)))
    for function in functions:  # The list grows as further functions are found.
        for name, value in _uses(function, members):
            if (called := _function_of(value)) and not _is_ours(value):
                if called not in functions:
                    functions.append(called)
            elif not (id(value) in _PURE or _is_ours(value) or _is_error(value)):
                return name
    return ""


def _uses(function: FunctionType, members: list[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    """Each name through which the function reaches outside itself, with its value."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    yield from ((repr(name), cell.cell_contents) for name, cell in cells if name != "__class__")
    defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    yield from (("a default value", value) for value in defaults if not _is_plain_data(value))
    yield from ((repr(name), None) for name in vars(function))
    for step in _instructions(function.__code__):
        name = step.argval
        if step.opname in _IMPURE_STATEMENTS:
            yield _IMPURE_STATEMENTS[step.opname], None
        elif step.opname == "LOAD_GLOBAL":
            yield repr(name), function.__globals__.get(name, vars(builtins).get(name))
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            yield from ((repr(name), value) for member, value in members if member == name)
            if name in _IMPURE_IN_NUMPY or name == "__dict__":
                yield repr(name), None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _function_of(value: object) -> FunctionType | None:
    """The plain function behind a function, a static or class method, or a property."""
    value = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
    return value if isinstance(value, FunctionType) else None


def _is_ours(value: object) -> bool:
    """Whether it is one of augcfg's or `math`'s modules, classes or functions."""
    module = getattr(value, "__module__", None) if callable(value) else getattr(value, "__name__", None)
    return str(module).partition(".")[0] in ("augcfg", "math")


def _is_error(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Exception)


def _is_plain_data(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain_data, value))
    return value is None or isinstance(value, int | float | str | Form) or _is_ours(type(value))
