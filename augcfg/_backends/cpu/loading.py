"""Loads the stages' kernels, and links them to the interpreter of pointwise programs, which is compiled only once."""

import ctypes
from collections import deque
from collections.abc import Collection, Sequence
from functools import cache
from itertools import starmap
from pathlib import Path

from llvmlite.binding import add_symbol

from augcfg._backends.programs import require_every_opcode
from augcfg._jit.compiling import Kernel, as_callable, load_kernel, lock, request_kernel
from augcfg._jit.names import KernelName

_WITH_EPILOGUE = "byte_mean", "byte_median", "convolve", "copy", "levels", "median", "resize", "unsharp", "warp"
_DISPATCHERS = "program.py", "rare_instructions.py"
_rare_instructions = ctypes.c_int64(), ctypes.c_int64()
"""For each precision, the address that the interpreter calls for them. It is 0 until a program needs it."""


@cache
def kernel_address(name: str, wide: bool) -> int:
    """The address of a kernel in `stages/`, which computes in `float64` if `wide` and otherwise in `float32`."""
    if name in _WITH_EPILOGUE:
        _link_epilogue(wide)
    return load_kernel(_stage(name, wide))


@cache
def get_kernel(name: str, wide: bool) -> Kernel:
    return as_callable(kernel_address(name, wide))


@cache
def link_rare_instructions(wide: bool) -> None:
    folder = Path(__file__).with_name("pointwise")
    require_every_opcode("".join((folder / name).read_text("utf-8") for name in _DISPATCHERS), "numpy")
    _rare_instructions[wide].value = load_kernel(_rare(wide))


def names_of(stages: Collection[tuple[str, bool]], has_rare_instructions: bool) -> list[KernelName]:
    """These stages' kernels, and what they link to."""
    precisions = sorted({wide for name, wide in stages if name in _WITH_EPILOGUE})
    rare = map(_rare, precisions if has_rare_instructions else ())
    return [*map(_epilogue, precisions), *rare, *starmap(_stage, sorted(stages, reverse=True))]


def load_all(names: Sequence[KernelName]) -> None:
    """Loads any kernels, after compiling the missing ones on all cores."""
    from augcfg._jit.parallel import build_in_parallel

    deque(build_in_parallel(names), 0)
    for name in names:
        if name == _stage(short := name.module.rpartition(".")[2], name.wide):
            get_kernel(short, name.wide)
        elif name == _rare(name.wide):
            link_rare_instructions(name.wide)
        elif name == _epilogue(name.wide):
            _link_epilogue(name.wide)
        else:
            request_kernel(name.module)


@cache
def _link_epilogue(wide: bool) -> None:
    name = _epilogue(wide)
    with lock:
        add_symbol(f"augcfg_rare_slot_float{64 if wide else 32}", ctypes.addressof(_rare_instructions[wide]))
        add_symbol(name.symbol, load_kernel(name))


def _stage(name: str, wide: bool) -> KernelName:
    return _name(f"stages.{name}", "each_row", wide)


def _epilogue(wide: bool) -> KernelName:
    return _name("pointwise.epilogue", "one_run", wide)


def _rare(wide: bool) -> KernelName:
    return _name("pointwise.rare_instructions", "one_instruction", wide)


def _name(module: str, entry: str, wide: bool) -> KernelName:
    return KernelName(f"{__package__}.{module}", f"{__package__}.entry.{entry}", wide)
