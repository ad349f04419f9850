"""A stage as kernel code sees it: a row of a table (`_backends/tables.py`), which is a header and then parameters."""

from typing import Any

from numba import types

from augcfg._backends.tables import HEADER
from augcfg._jit.linking import builtin, inlined
from augcfg._jit.memory import WORD
from augcfg._jit.numba_internals import StructType

_STAGE = StructType("Stage", HEADER.names or ())


@builtin(lambda address: _STAGE)
def header_at(context: Any, builder: Any, signature: Any, address: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(signature.return_type))


@builtin(lambda stage: types.CPointer(types.float64))
def parameters(context: Any, builder: Any, signature: Any, stage: Any) -> Any:
    after = builder.add(builder.ptrtoint(stage, WORD), WORD(HEADER.itemsize))
    return builder.inttoptr(after, context.get_value_type(signature.return_type))


@inlined
def dest_of(stage: Any, z: int, y: int, x: int) -> Any:
    return stage.dest + z * stage.dest_z + y * stage.dest_y + x * stage.dest_x


@inlined
def source_at(stage: Any, z: int, y: int, x: int) -> Any:
    """The address of a source pixel, with no border policy. It may lie outside, where it can only be prefetched."""
    row = stage.source + (z - stage.skipped_z) * stage.source_z + (y - stage.skipped_y) * stage.source_y
    return row + (x - stage.skipped_x) * stage.source_x


@inlined
def makes_pixels(stage: Any) -> Any:
    """Whether any of the output comes from the core, and is not margin."""
    flat = stage.valid_low_y < stage.valid_high_y and stage.valid_low_x < stage.valid_high_x
    return flat and stage.valid_low_z < stage.valid_high_z


@inlined
def made_columns(stage: Any, z: int, y: int) -> tuple[int, int]:
    """The columns of a row that the core makes. Those before and after are margin."""
    if stage.valid_low_z <= z < stage.valid_high_z and stage.valid_low_y <= y < stage.valid_high_y:
        return stage.valid_low_x, stage.valid_high_x
    return stage.high_x, stage.high_x
