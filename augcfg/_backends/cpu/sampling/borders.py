"""Border policies: which pixel an index outside the source reads."""

from typing import Any

from augcfg._backends.cpu.pointwise.planes import load_planes
from augcfg._backends.tables import EDGE, REFLECT, REFLECT_101, WRAP
from augcfg._jit.linking import inlined
from augcfg._jit.memory import ahead
from augcfg._jit.simd import Pointer, Vector, absolute, floor, fma, maximum, minimum

_ENDLESS = 2**40


@inlined
def fold_run(index: int, extent: int, policy: int) -> tuple[int, int, int]:
    """The pixel that an index reads, the step (-1, 0 or 1) to the next index's, and how many indices keep that step."""
    if 0 <= index < extent:
        return index, 1, extent - index
    if policy <= EDGE or extent == 1:
        return (0, 0, -index) if index < 0 else (extent - 1, 0, _ENDLESS)
    if policy == WRAP:
        return index % extent, 1, extent - index % extent
    skipped = int(policy == REFLECT_101)
    period = 2 * (extent - skipped)
    phase = index % period
    if phase < extent:
        return phase, 1, extent - phase
    return period - phase - 1 + skipped, -1, period - phase


@inlined
def fold(indices: Vector, extent: int, policy: int) -> Vector:
    """The pixel that each index reads, both as `float64`. Under `pad` it is the nearest one."""
    if policy > EDGE and extent > 1:
        period = extent if policy == WRAP else 2 * extent if policy == REFLECT else 2 * extent - 2
        indices = fma(floor((indices + 0.5) * (1 / period)), -period, indices)
        if policy != WRAP:
            turn = extent - 0.5 if policy == REFLECT else extent - 1.0
            indices = turn - absolute(indices - turn)
    return minimum(maximum(indices, 0), extent - 1)


@inlined
def source_row(stage: Any, z: int, y: int, policy: int) -> Any:
    """The address of the source row that a row of the core's input reads."""
    depth = fold_run(z - stage.skipped_z, stage.depth, policy)[0]
    row = fold_run(y - stage.skipped_y, stage.height, policy)[0]
    return stage.source + depth * stage.source_z + row * stage.source_y


@inlined
def load_run(stage: Any, planes: Pointer, count: int, z: int, y: int, x: int, policy: int) -> None:
    """Reads a run of pixels into planes. It may reach outside the source."""
    code, item, channels = stage.source_type, stage.source_item, stage.source_channels
    row, done = source_row(stage, z, y, policy), 0
    while done < count:
        column, direction, length = fold_run(x + done - stage.skipped_x, stage.width, policy)
        length, at = min(length, count - done), row + column * stage.source_x
        load_planes(ahead(planes, done), length, at, code, item, channels, direction * stage.source_x, stage.source_c)
        done += length
