"""The C functions through which kernels are called. Each takes and returns `int64`s."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.sampling.table_row import header_at
from augcfg._jit.memory import pointer

# Placeholders: `load_kernel` binds them in a copy of each function below.
kernel: Any = None
real: Any = None


def each_row(table: int, rows: int, row_bytes: int) -> int:
    row = 0
    while row < rows and kernel(header_at(table + row * row_bytes), real(0)):
        row += 1
    return row == rows


def one_run(stage: int, planes: int, count: int, z: int, y: int, x: int) -> int:
    kernel(header_at(stage), pointer(planes, real), count, z, y, x)
    return 0


def one_instruction(stage: int, values: int, planes: int, count: int, channels: int, z: int, y: int, x: int) -> Any:
    return kernel(header_at(stage), pointer(values, np.float64), pointer(planes, real), count, channels, z, y, x)
