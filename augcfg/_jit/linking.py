"""How kernel code is declared and linked.

Numba optimises and assembles every callee on its own, and again inside each caller. The functions declared here are
only lowered; LLVM sees each of them once, in the finished kernel, which compiles several times sooner.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import intrinsic

Function: TypeAlias = Callable[..., Any]


def _intrinsic(typer: Function, named: Function, like: Function) -> Function:
    """An intrinsic with the name of one function and the parameters of another, after Numba's typing context."""
    names = "typing_context", *inspect.signature(like).parameters
    typer = wraps(named, assigned=("__name__", "__doc__"))(typer)
    typer.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    )
    return intrinsic(typer)  # type: ignore[no-any-return]


def builtin(result: Function) -> Callable[[Function], Function]:
    """Makes `emit(context, builder, signature, *values)`, which writes LLVM IR, callable from kernels.

    `result` maps the types of the arguments to the return type. If that is `void`, `emit` returns nothing.
    """

    def decorate(emit: Function) -> Function:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(context, builder, signature, *values)
            return context.get_dummy_value() if value is None else value

        return _intrinsic(lambda typing_context, *kinds: (result(*kinds)(*kinds), generate), emit, result)

    return decorate


class _Fragment(JITCodeLibrary):  # type: ignore[misc]
    """One function's IR, which is neither optimised nor assembled until it is linked into a kernel."""

    unroll = True

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not self.unroll and not function.is_declaration:
                function.attributes.add("optsize")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _declare(function: Function, inline: bool, unroll: bool = True) -> Function:
    @cache
    def lower(*kinds: Any) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline
        context = cpu_target.target_context
        library = _Fragment(context.codegen(), function.__qualname__)
        library.unroll = unroll
        return compiler.compile_extra(cpu_target.typing_context, context, function, kinds, None, flags, {}, library)

    def typer(typing_context: Any, *kinds: Any) -> Any:
        lowered = lower(*map(types.unliteral, kinds))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([lowered.library])
            return context.call_internal_no_propagate(builder, lowered.fndesc, signature, values)[1]

        return lowered.signature, emit

    return _intrinsic(typer, function, function)


compiled: Callable[[Function], Function] = partial(_declare, inline=False)
"""Declares a function of kernel code. It takes no keywords, and cannot raise or make Python objects."""
with_short_loops: Callable[[Function], Function] = partial(_declare, inline=False, unroll=False)
"""`compiled`, for inner loops that run only a few times, where unrolling would cost more than it saves."""
inlined: Callable[[Function], Function] = partial(_declare, inline=True)
"""`compiled`, but inlined into each caller, where constant arguments fold away."""


def call_symbol(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emits a call to an LLVM intrinsic, or to a C function that the process has loaded."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)
