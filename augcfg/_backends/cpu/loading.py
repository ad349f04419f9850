"""Loads the stages' kernels, and links them to the interpreter of pointwise programs, which is compiled only once."""

import ctypes
from collections import deque
from collections.abc import Collection, Sequence
from functools import cache
from itertools import product, starmap
from pathlib import Path

from llvmlite.binding import add_symbol

from augcfg._backends.families import FAMILIES
from augcfg._backends.programs import require_every_opcode
from augcfg._backends.stage_runner import KERNELS
from augcfg._jit.compiling import Kernel, as_callable, load_kernel, lock, request_kernel
from augcfg._jit.names import KernelName

_WITH_EPILOGUE = frozenset([*KERNELS.values(), "byte_mean", "byte_median", "levels"])
_slots = [(ctypes.c_int64 * len(FAMILIES))() for _ in range(2)]
"""For each precision and family, the address that the interpreter calls. It is 0 until a program needs it."""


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
def link_family(family: str, wide: bool) -> None:
    folder = Path(__file__).with_name("pointwise")
    require_every_opcode(
        "".join((folder / f"{name}.py").read_text("utf-8") for name in ("program", *FAMILIES)), "numpy"
    )
    _slots[wide][FAMILIES.index(family)] = load_kernel(_family(family, wide))


def names_of(stages: Collection[tuple[str, bool]], families: Collection[str]) -> list[KernelName]:
    """These stages' kernels, and what they link to."""
    precisions = sorted({wide for name, wide in stages if name in _WITH_EPILOGUE})
    linked = starmap(_family, product(sorted(families), precisions))
    return [*map(_epilogue, precisions), *linked, *starmap(_stage, sorted(stages, reverse=True))]


def load_all(names: Sequence[KernelName]) -> None:
    """Loads any kernels, after compiling the missing ones on all cores."""
    from augcfg._jit.parallel import build_in_parallel

    deque(build_in_parallel(names), 0)
    for name in names:
        if name == _stage(short := name.module.rpartition(".")[2], name.wide):
            get_kernel(short, name.wide)
        elif short in FAMILIES:
            link_family(short, name.wide)
        elif name == _epilogue(name.wide):
            _link_epilogue(name.wide)
        else:
            request_kernel(name.module)


@cache
def _link_epilogue(wide: bool) -> None:
    name = _epilogue(wide)
    with lock:
        add_symbol(f"augcfg_slots_float{64 if wide else 32}", ctypes.addressof(_slots[wide]))
        add_symbol(name.symbol, load_kernel(name))


def _stage(name: str, wide: bool) -> KernelName:
    return _name(f"stages.{name}", "each_row", wide)


def _epilogue(wide: bool) -> KernelName:
    return _name("pointwise.epilogue", "one_run", wide)


def _family(family: str, wide: bool) -> KernelName:
    return _name(f"pointwise.{family}", "one_instruction", wide)


def _name(module: str, entry: str, wide: bool) -> KernelName:
    return KernelName(f"{__package__}.{module}", f"{__package__}.entry.{entry}", wide)
