"""The C functions through which kernels are called. Each takes and returns `int64`s."""

import importlib
from types import FunctionType
from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels.linking import Function
from augcfg._backends.cpu.kernels.memory import header_at, pointer

# Each entry point has its own copy of these. They are not in a closure, as Numba's cache would key on its pickle.
kernel: Any = None
real: Any = None


def _each_row(table: int, rows: int, row_bytes: int) -> int:
    row = 0
    while row < rows and kernel(header_at(table + row * row_bytes), real(0)):
        row += 1
    return row == rows


def _one_run(job: int, planes: int, count: int, z: int, y: int, x: int) -> int:
    kernel(header_at(job), pointer(planes, real), count, z, y, x)
    return 0


def _one_instruction(job: int, values: int, planes: int, count: int, channels: int, z: int, y: int, x: int) -> Any:
    return kernel(header_at(job), pointer(values, np.float64), pointer(planes, real), count, channels, z, y, x)


_ENTRIES: dict[str, Function] = {"epilogue": _one_run, "extras": _one_instruction}


def entry_point(module: str, float_type: Any) -> Function:
    own = {"kernel": importlib.import_module(f"{__package__}.{module}").kernel, "real": float_type}
    return FunctionType(_ENTRIES.get(module, _each_row).__code__, globals() | own)
