"""What kernels do around a run, which is up to `RUN` pixels of one row: align scratch, prefetch, and finish it."""

from typing import Any

from numba import types

from augcfg._backends.cpu.pointwise.planes import PITCH, RUN, fill_plane
from augcfg._backends.cpu.sampling.table_row import dest_of, made_columns, parameters, source_at
from augcfg._jit.linking import builtin, call_symbol, compiled, inlined
from augcfg._jit.memory import WORD, ahead, prefetch_run
from augcfg._jit.simd import Pointer

SLACK = 64


@inlined
def aligned(address: int) -> int:
    """Rounds up to a cache line. Scratch is allocated with `SLACK` more bytes for this."""
    return (address + 63) & -64


@inlined
def prefetch_source(stage: Any, count: int, z: int, y: int, x: int) -> None:
    prefetch_run(source_at(stage, z, y, x), stage.source_x, stage.source_c, stage.source_channels, count)


@inlined
def prefetch_dest(stage: Any, count: int, z: int, y: int, x: int) -> None:
    if not stage.measures:
        prefetch_run(dest_of(stage, z, y, x), stage.dest_x, stage.dest_c, stage.dest_channels, count)


@builtin(lambda stage, planes, count, z, y, x: types.void)
def finish(context: Any, builder: Any, signature: Any, stage: Any, planes: Any, *numbers: Any) -> None:
    """Runs the program on a run and writes it, through `epilogue.kernel`. That is large, so all kernels share one."""
    addresses = (builder.ptrtoint(value, WORD) for value in (stage, planes))
    call_symbol(builder, f"augcfg_epilogue_{signature.args[1].dtype}", WORD, *addresses, *numbers)


@compiled
def finish_margin(stage: Any, planes: Pointer) -> None:
    """Finishes the padding around the core's output: the program runs on it too."""
    if stage.margin_at == stage.program_at:
        return
    margin = ahead(parameters(stage), stage.margin_at)
    for z in range(stage.low_z, stage.high_z):
        for y in range(stage.low_y, stage.high_y):
            made_from, made_to = made_columns(stage, z, y)
            for first, end in ((stage.low_x, made_from), (made_to, stage.high_x)):
                for x in range(first, end, RUN):
                    count = min(RUN, end - x)
                    for c in range(stage.source_channels):
                        fill_plane(ahead(planes, c * PITCH), margin[c], count)
                    finish(stage, planes, count, z, y, x)
