"""The C function through which a kernel that takes plain `int64`s is called."""

from typing import Any

import numpy as np

from augcfg._jit.memory import pointer

kernel: Any = None
"""A placeholder: `load_kernel` binds it in a copy of the function below."""


def each_request(table: int, rows: int, row_bytes: int) -> int:
    row = 0
    while row < rows and kernel(pointer(table + row * row_bytes, np.int64)):
        row += 1
    return row == rows
