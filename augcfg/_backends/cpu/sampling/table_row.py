"""A row of a table (`_backends/tables.py`) as kernel code sees it: a record, followed by `float64` parameters."""

from typing import Any

from llvmlite import ir
from numba import from_dtype, types

from augcfg._backends.tables import HEADER
from augcfg._jit.linking import builtin

_WORD = ir.IntType(64)


@builtin(lambda address: from_dtype(HEADER))
def header_at(context: Any, builder: Any, signature: Any, address: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(signature.return_type))


@builtin(lambda stage: types.CPointer(types.float64))
def parameters(context: Any, builder: Any, signature: Any, stage: Any) -> Any:
    after = builder.add(builder.ptrtoint(stage, _WORD), _WORD(HEADER.itemsize))
    return builder.inttoptr(after, context.get_value_type(signature.return_type))
