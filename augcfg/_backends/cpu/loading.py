"""Loads the stages' kernels, and links them to the interpreter of pointwise programs, which is compiled only once."""

import ctypes
from functools import cache
from pathlib import Path

import numpy as np

from augcfg._backends.programs import require_every_opcode
from augcfg._jit.compiling import Kernel, as_callable, load_kernel, lock

_WITH_EPILOGUE = "byte_mean", "byte_median", "convolve", "copy", "levels", "median", "resize", "unsharp", "warp"
_DISPATCHERS = "program.py", "rare_instructions.py"
_REALS = np.float32, np.float64
_rare_instructions = ctypes.c_int64(), ctypes.c_int64()
"""For each precision, the address that the interpreter calls for them. It is 0 until a program needs it."""


@cache
def kernel_address(name: str, wide: bool) -> int:
    """The address of a kernel in `stages/`, which computes in `float64` if `wide` and otherwise in `float32`."""
    with lock:
        from augcfg._backends.cpu import entry

        if name in _WITH_EPILOGUE:
            _link_epilogue(wide)
        return int(load_kernel(f"{__package__}.stages.{name}", entry.each_row, _REALS[wide]).address)


@cache
def get_kernel(name: str, wide: bool) -> Kernel:
    return as_callable(kernel_address(name, wide))


@cache
def link_rare_instructions(wide: bool) -> None:
    with lock:
        from augcfg._backends.cpu import entry

        folder = Path(__file__).with_name("pointwise")
        require_every_opcode("".join((folder / name).read_text("utf-8") for name in _DISPATCHERS), "numpy")
        loaded = load_kernel(f"{__package__}.pointwise.rare_instructions", entry.one_instruction, _REALS[wide])
        _rare_instructions[wide].value = loaded.address


@cache
def _link_epilogue(wide: bool) -> None:
    from llvmlite.binding import add_symbol

    from augcfg._backends.cpu import entry

    real = _REALS[wide]
    add_symbol(f"augcfg_rare_instructions_{real.__name__}", ctypes.addressof(_rare_instructions[wide]))
    loaded = load_kernel(f"{__package__}.pointwise.epilogue", entry.one_run, real)
    add_symbol(f"augcfg_epilogue_{real.__name__}", loaded.address)
