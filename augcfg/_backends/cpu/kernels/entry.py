"""The C functions through which kernels are called. Each takes and returns `int64`s."""

import importlib
from types import FunctionType
from typing import Any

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


def entry_point(module: str, float_type: Any) -> Function:
    own = {"kernel": importlib.import_module(f"{__package__}.{module}").kernel, "real": float_type}
    return FunctionType((_one_run if module == "epilogue" else _each_row).__code__, globals() | own)
