"""Python to LLVM IR, through Numba's type inference and lowering alone. No other module uses Numba's private API.

Numba's own pipeline runs some twenty passes that kernel code has no use for, and then optimises and assembles every
callee, and again inside each caller. Here a function is only lowered, and LLVM sees it once, in the finished kernel.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import types

from augcfg._errors import BackendError

NUMBA_VERSIONS = (0, 61), (0, 68)
"""The oldest and newest whose internals are known to fit. `pyproject.toml` has the same range."""

if not NUMBA_VERSIONS[0] <= numba.version_info.short <= NUMBA_VERSIONS[1]:
    _oldest, _newest = (".".join(map(str, version)) for version in NUMBA_VERSIONS)
    raise BackendError(
        f"augcfg compiles its kernels with Numba {_oldest} to {_newest}, but {numba.__version__} is installed; "
        f'run: pip install "numba>={_oldest},<={_newest}.*"'
    )

from numba.core import bytecode, compiler, cpu, datamodel, funcdesc, interpreter, lowering, typed_passes, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.rewrites.static_getitem import RewriteConstGetitems
from numba.core.targetconfig import ConfigStack
from numba.core.typing import templates

_WORD = ir.IntType(64)

Emit = Callable[[Any, Any, Any, Any], Any]
"""Writes a call's IR, given Numba's context, the builder, the signature and the values."""


@dataclass(frozen=True)
class KernelFunction:
    """What kernel code can call. `resolve` maps the arguments' types to the signature, and to what emits the call."""

    name: str
    resolve: Callable[..., tuple[Any, Emit]]

    def __call__(self, *values: Any) -> Any:
        raise TypeError(f"{self.name} can be called only from kernel code")


REPLACED: dict[object, KernelFunction] = {}
"""Functions of Python and NumPy, and what kernel code gets in their place."""


class _FunctionType(types.Dummy):  # type: ignore[misc]
    def __init__(self, function: KernelFunction) -> None:
        super().__init__(f"{function.name} at {id(function):x}")
        self.resolve = cache(function.resolve)


class StructType(types.Opaque):  # type: ignore[misc]
    """A pointer to `int64` fields, which kernel code reads and writes as attributes."""

    def __init__(self, name: str, fields: Sequence[str]) -> None:
        super().__init__(name)
        self.fields = fields

    def address(self, builder: Any, struct: Any, name: str) -> Any:
        return builder.gep(builder.bitcast(struct, _WORD.as_pointer()), [_WORD(self.fields.index(name))])


for _kind in _FunctionType, StructType:
    datamodel.register_default(_kind)(datamodel.models.OpaqueModel)
_type_of = cache(_FunctionType)


class _TypingContext(typing.Context):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._resolved: dict[Hashable, Any] = {}
        self._kept: dict[Any, Any] = {}

    def resolve_function_type(self, function: Any, kinds: Any, keywords: Any) -> Any:
        if isinstance(function, _FunctionType):
            return function.resolve(*map(types.unliteral, kinds))[0]
        # Numba would search every overload again for each `+`, in each round of type inference.
        if (key := (function, *kinds)) not in self._resolved:
            self._resolved[key] = super().resolve_function_type(function, kinds, keywords)
        return self._resolved[key]

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        if isinstance(kind, StructType):
            return types.int64 if name in kind.fields else None
        return super().resolve_getattr(kind, name)

    def resolve_setattr(self, struct: StructType, name: str, value: Any) -> Any:
        return types.void(struct, types.int64)

    def resolve_value_type(self, value: Any) -> Any:
        value = REPLACED.get(value, value) if callable(value) else value
        return _type_of(value) if isinstance(value, KernelFunction) else super().resolve_value_type(value)

    def load_additional_registries(self) -> None:
        from numba.core.typing import mathdecl

        self.install_registry(mathdecl.registry)

    def install_registry(self, registry: Any, *options: Any, **keywords: Any) -> None:
        """Leaves out what Numba writes in Python, which would go through its whole pipeline and load its library."""
        kept = self._kept.setdefault(registry, templates.Registry())
        kept.functions[:] = filter(_is_native, registry.functions)
        kept.attributes[:] = filter(_is_native, registry.attributes)
        kept.globals[:] = [pair for pair in registry.globals if all(map(_is_native, getattr(pair[1], "templates", ())))]
        super().install_registry(kept)


def _is_native(template: type) -> bool:
    return not hasattr(template, "_overload_func") and not hasattr(template, "_definition_func")


class _TargetContext(cpu.CPUContext):  # type: ignore[misc]
    def get_function(self, function: Any, signature: Any, *options: Any, **keywords: Any) -> Any:
        if not isinstance(function, _FunctionType):
            return super().get_function(function, signature, *options, **keywords)
        emit = function.resolve(*signature.args)[1]
        return lambda builder, values, place=None: emit(self, builder, signature, values)

    def get_getattr(self, kind: Any, name: str) -> Any:
        if not isinstance(kind, StructType):
            return super().get_getattr(kind, name)
        return lambda context, builder, kind, struct, name: builder.load(kind.address(builder, struct, name))

    def get_setattr(self, name: str, signature: Any) -> Any:
        return lambda builder, values: builder.store(values[1], signature.args[0].address(builder, values[0], name))

    def load_additional_registries(self) -> None:
        """Scalars, tuples and `range`. The rest of Numba's library takes longer to import than a kernel to compile."""
        from numba.cpython import builtins, iterators, mathimpl, numbers, rangeobj, tupleobj  # noqa: F401

        self.install_registry(mathimpl.registry)

    def post_lowering(self, module: Any, library: Any) -> None:
        """Kernels do not link Numba's runtime."""


@cache
def _context() -> Any:
    context = _TargetContext(_TypingContext(), "cpu")
    context.refresh()
    return context.subtarget(enable_nrt=False, error_model=compiler.callconv.create_error_model("numpy", context))


@dataclass(eq=False)
class Lowered:
    """One function's IR, for some types of arguments. To Numba it is the library that the function is lowered into."""

    attribute: str | None
    text: str = ""
    callees: list["Lowered"] = field(default_factory=list)
    signature: Any = None
    descriptor: Any = None

    def create_ir_module(self, name: str) -> ir.Module:
        return ir.Module(name)

    def add_ir_module(self, module: ir.Module) -> None:
        function = module.get_global(self.descriptor.mangled_name)
        if self.attribute:
            function.attributes.add(self.attribute)
        self.text = str(module)

    def add_linking_library(self, library: Any) -> None:
        """A few of Numba's own operations, such as `in`, come as libraries that it has compiled."""
        self.callees.append(library if isinstance(library, Lowered) else Lowered(None, library.get_llvm_str()))

    def call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.add_linking_libs([self])
        return context.call_internal_no_propagate(builder, self.descriptor, signature, values)[1]


class _Interpreter(interpreter.Interpreter):  # type: ignore[misc]
    def post_process(self, peepholes: Any, code: Any) -> Any:
        """Kernel code has no `with` and no dicts, and looking for them is slow."""
        unused = "peep_hole_delete_with_exit", "peep_hole_fuse_dict_add_updates"
        return super().post_process([each for each in peepholes if each.__name__ not in unused], code)


def _interpret(function: Callable[..., Any]) -> Any:
    """Numba's front end, without the analyses of lifetimes, which serve only objects that are counted or yielded."""
    identity = bytecode.FunctionIdentity.from_function(function)
    code = _Interpreter(identity).interpret(bytecode.ByteCode(identity))
    constant_indices = RewriteConstGetitems()  # A tuple of mixed types can be indexed only by those.
    for label, block in code.blocks.items():
        if constant_indices.match(code, block, None, None):
            code.blocks[label] = constant_indices.apply()
    return code


@global_compiler_lock  # type: ignore[untyped-decorator]
def lower(function: Callable[..., Any], kinds: tuple[Any, ...], attribute: str | None) -> Lowered:
    """`attribute` is LLVM's, such as `alwaysinline`."""
    context, flags, lowered = _context(), compiler.Flags(), Lowered(attribute)
    flags.nrt, flags.error_model = False, "numpy"
    with ConfigStack().enter(flags):
        code = _interpret(function)
        typemap, result, calls, _ = typed_passes.type_inference_stage(
            context.typing_context, context, code, kinds, None
        )
        lowered.signature = result(*kinds)
        lowered.descriptor = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            code, typemap, result, calls, mangler=context.mangler, inline=False, noalias=False, abi_tags=()
        )
        with context.push_code_library(lowered):
            lowering.Lower(context, lowered, lowered.descriptor, code, metadata={"flags": flags}).lower()
    return lowered


def c_function(function: Callable[..., Any], name: str) -> list[str]:
    """The IR modules of a C function on `int64`s, and of all that it calls."""
    count, context, module = function.__code__.co_argcount, _context(), ir.Module(name)
    lowered = lower(function, (types.int64,) * count, "alwaysinline")
    wrapper = ir.Function(module, ir.FunctionType(_WORD, [_WORD] * count), name)
    builder, found = ir.IRBuilder(wrapper.append_basic_block()), [lowered]
    _, result = context.call_internal_no_propagate(builder, lowered.descriptor, lowered.signature, wrapper.args)
    builder.ret(context.cast(builder, result, lowered.signature.return_type, types.int64))
    for each in found:
        found += [callee for callee in dict.fromkeys(each.callees) if callee not in found]
    return [str(module), *[each.text for each in found]]
