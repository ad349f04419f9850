"""The frame that every kernel works in: its box, its margin, and handing over a finished run of pixels."""

from typing import Any

from numba import types

from augcfg._backends.cpu.pointwise.planes import PITCH, RUN, fill_plane
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._jit.linking import builtin, call_symbol, compiled, inlined
from augcfg._jit.memory import ahead, prefetch_run
from augcfg._jit.simd import Pointer


@inlined
def aligned(address: int) -> int:
    """The next cache line. Scratch has `SLACK` bytes to spare for this."""
    return (address + 63) & -64


SLACK = 64


@inlined
def dest_of(stage: Any, z: int, y: int, x: int) -> int:
    return stage.dest + z * stage.dest_z + y * stage.dest_y + x * stage.dest_x  # type: ignore[no-any-return]


@inlined
def source_at(stage: Any, z: int, y: int, x: int) -> Any:
    """With no border, so only for prefetching."""
    row = stage.source + (z - stage.skipped_z) * stage.source_z + (y - stage.skipped_y) * stage.source_y
    return row + (x - stage.skipped_x) * stage.source_x


@inlined
def prefetch_source(stage: Any, count: int, z: int, y: int, x: int) -> None:
    prefetch_run(source_at(stage, z, y, x), stage.source_x, stage.source_c, stage.source_channels, count)


@inlined
def prefetch_dest(stage: Any, count: int, z: int, y: int, x: int) -> None:
    if not stage.measures:
        prefetch_run(dest_of(stage, z, y, x), stage.dest_x, stage.dest_c, stage.dest_channels, count)


@inlined
def makes_pixels(stage: Any) -> bool:
    """Whether the core has anything to do."""
    flat = stage.valid_low_y < stage.valid_high_y and stage.valid_low_x < stage.valid_high_x
    return flat and stage.valid_low_z < stage.valid_high_z  # type: ignore[no-any-return]


@inlined
def made_columns(stage: Any, z: int, y: int) -> tuple[int, int]:
    """The columns of a row that the core makes. Those before and after are margin."""
    if stage.valid_low_z <= z < stage.valid_high_z and stage.valid_low_y <= y < stage.valid_high_y:
        return stage.valid_low_x, stage.valid_high_x
    return stage.high_x, stage.high_x


@builtin(lambda stage, planes, count, z, y, x: types.void)
def finish(context: Any, builder: Any, signature: Any, stage: Any, planes: Any, *numbers: Any) -> Any:
    """Calls `epilogue.kernel`. It is large, so it is compiled once and shared, not linked into every kernel."""
    addresses = (builder.ptrtoint(value, numbers[0].type) for value in (stage, planes))
    call_symbol(builder, f"augcfg_epilogue_{signature.args[1].dtype}", numbers[0].type, *addresses, *numbers)
    return context.get_dummy_value()


@compiled
def finish_margin(stage: Any, planes: Pointer) -> None:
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
