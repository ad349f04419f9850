"""The frame that every kernel works in: its box, its margin, and handing over a finished run of pixels."""

from typing import Any

from numba import types

from augcfg._backends.cpu.kernels.linking import builtin, call_symbol, compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, parameters, prefetch_run
from augcfg._backends.cpu.kernels.planes import PITCH, RUN, fill_plane
from augcfg._backends.cpu.kernels.simd import Pointer


@inlined
def aligned(address: int) -> int:
    """The next cache line. Scratch has `SLACK` bytes to spare for this."""
    return (address + 63) & -64


SLACK = 64


@inlined
def target_of(job: Any, z: int, y: int, x: int) -> int:
    return job.target + z * job.target_z + y * job.target_y + x * job.target_x  # type: ignore[no-any-return]


@inlined
def source_at(job: Any, z: int, y: int, x: int) -> Any:
    """With no border, so only for prefetching."""
    row = job.source + (z - job.skipped_z) * job.source_z + (y - job.skipped_y) * job.source_y
    return row + (x - job.skipped_x) * job.source_x


@inlined
def prefetch_source(job: Any, count: int, z: int, y: int, x: int) -> None:
    prefetch_run(source_at(job, z, y, x), job.source_x, job.source_c, job.source_channels, count)


@inlined
def prefetch_target(job: Any, count: int, z: int, y: int, x: int) -> None:
    if not job.measures:
        prefetch_run(target_of(job, z, y, x), job.target_x, job.target_c, job.target_channels, count)


@inlined
def makes_pixels(job: Any) -> bool:
    """Whether the core has anything to do."""
    flat = job.valid_low_y < job.valid_high_y and job.valid_low_x < job.valid_high_x
    return flat and job.valid_low_z < job.valid_high_z  # type: ignore[no-any-return]


@inlined
def made_columns(job: Any, z: int, y: int) -> tuple[int, int]:
    """The columns of a row that the core makes. Those before and after are margin."""
    if job.valid_low_z <= z < job.valid_high_z and job.valid_low_y <= y < job.valid_high_y:
        return job.valid_low_x, job.valid_high_x
    return job.high_x, job.high_x


@builtin(lambda job, planes, count, z, y, x: types.void)
def finish(context: Any, builder: Any, signature: Any, job: Any, planes: Any, *numbers: Any) -> Any:
    """Calls `epilogue.kernel`. It is large, so it is compiled once and shared, not linked into every kernel."""
    addresses = (builder.ptrtoint(value, numbers[0].type) for value in (job, planes))
    call_symbol(builder, f"augcfg_epilogue_{signature.args[1].dtype}", numbers[0].type, *addresses, *numbers)
    return context.get_dummy_value()


@compiled
def finish_margin(job: Any, planes: Pointer) -> None:
    if job.margin_at == job.program_at:
        return
    margin = ahead(parameters(job), job.margin_at)
    for z in range(job.low_z, job.high_z):
        for y in range(job.low_y, job.high_y):
            made_from, made_to = made_columns(job, z, y)
            for first, end in ((job.low_x, made_from), (made_to, job.high_x)):
                for x in range(first, end, RUN):
                    count = min(RUN, end - x)
                    for c in range(job.source_channels):
                        fill_plane(ahead(planes, c * PITCH), margin[c], count)
                    finish(job, planes, count, z, y, x)
