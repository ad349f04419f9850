"""How kernel code is declared: functions written in Python, and built-ins written as LLVM IR."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types

from augcfg._jit.numba_internals import REPLACED, Emit, KernelFunction, lower

Function: TypeAlias = Callable[..., Any]


def builtin(result: Function) -> Callable[[Function], KernelFunction]:
    """Makes `emit(context, builder, signature, *values)`, which writes LLVM IR, callable from kernels.

    `result` maps the types of the arguments to the return type. If that is `void`, `emit` returns nothing.
    """

    def decorate(emit: Function) -> KernelFunction:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(context, builder, signature, *values)
            return context.get_dummy_value() if value is None else value

        return KernelFunction(emit.__name__, lambda *kinds: (result(*kinds)(*kinds), generate))

    return decorate


def _declare(function: Function, attribute: str | None) -> Function:
    def resolve(*kinds: Any) -> tuple[Any, Emit]:
        callee = lower(function, kinds, attribute)
        return callee.signature, callee.call

    return KernelFunction(function.__qualname__, resolve)


compiled: Callable[[Function], Function] = partial(_declare, attribute=None)
"""Declares a function of kernel code. It takes no keywords, and cannot raise or make Python objects."""
with_short_loops: Callable[[Function], Function] = partial(_declare, attribute="optsize")
"""`compiled`, for inner loops that run only a few times, where unrolling would cost more than it saves."""
inlined: Callable[[Function], Function] = partial(_declare, attribute="alwaysinline")
"""`compiled`, but inlined into each caller, where constant arguments fold away."""


def call_symbol(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emits a call to an LLVM intrinsic, or to a C function that the process has loaded."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, signature, name), values)


def _extreme(symbol: str) -> KernelFunction:
    @builtin(lambda *kinds: getattr(types, np.result_type(*map(str, kinds)).name))
    def extreme(context: Any, builder: Any, signature: Any, *values: Any) -> Any:
        result = signature.return_type
        best, *others = map(partial(context.cast, builder, toty=result), values, signature.args)
        whole = builder.icmp_signed if getattr(result, "signed", True) else builder.icmp_unsigned
        compare = builder.fcmp_ordered if isinstance(result, types.Float) else whole
        for other in others:
            best = builder.select(compare(symbol, other, best), other, best)
        return best

    return extreme


def _rounding(name: str) -> KernelFunction:
    @builtin(lambda value: value)
    def rounded(context: Any, builder: Any, signature: Any, value: Any) -> Any:
        return call_symbol(builder, f"llvm.{name}.{value.type.intrinsic_name}", value.type, value)

    return rounded


@builtin(lambda value: types.int64 if isinstance(value, types.Float | types.Boolean) else value)
def _integer(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    return context.cast(builder, value, *signature.args, signature.return_type)


# Numba's own versions are written in Python or in its NumPy library, and either would cost tenths of a second.
REPLACED.update({min: _extreme("<"), max: _extreme(">"), int: _integer})
REPLACED.update({getattr(np, name): _rounding(name) for name in ("floor", "ceil", "rint")})
