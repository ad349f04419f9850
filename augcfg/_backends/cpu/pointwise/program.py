"""Runs a pointwise program on a run of pixels: one short vector loop for each instruction."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from augcfg._backends import programs
from augcfg._backends.cpu.pointwise import hues, noise
from augcfg._backends.cpu.pointwise.math import clamp, four_weights, three_rows
from augcfg._backends.cpu.pointwise.nonfinite import has_floats, looks_finite
from augcfg._backends.cpu.pointwise.planes import PITCH, fill_plane
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._jit.linking import builtin, compiled, inlined, with_short_loops
from augcfg._jit.memory import WORD, address_of, ahead, copy_bytes, item_size, load, pointer, store
from augcfg._jit.simd import LANES, Pointer, Vector, fma

_CLAMPING = 1 << programs.OP_LINEAR | 1 << programs.OP_BLEND_WITH_MEAN
_UNBOUNDED = -math.inf, math.inf
Bounds = tuple[float, float]


@compiled
def run_program(stage: Any, planes: Pointer, count: int, z: int, y: int, x: int, defer_linear: bool) -> int:
    """Runs the stage's program on `planes`. `z`, `y` and `x` are the first pixel's coordinates in the core's output.

    With `defer_linear`, a final linear instruction is left to the caller, with any clamp before it. Returns the index
    of what is left, or 0.
    """
    code, at, channels = parameters(stage), stage.program_at, stage.source_channels
    spare, bounds = ahead(planes, stage.most_channels * PITCH), _UNBOUNDED
    while at < stage.program_end:
        opcode, values = int(code[at]), ahead(code, at + 2)
        last = at + 4 if opcode == programs.OP_CLAMP and at + 4 < stage.program_end else at
        if defer_linear and code[last] == programs.OP_LINEAR and last + code[last + 1] == stage.program_end:
            return at  # type: ignore[no-any-return]
        at += int(code[at + 1])
        # These loops are limited by their stores, so a clamp that follows one is fused into it.
        clamps = _CLAMPING >> opcode & 1 != 0 or (opcode == programs.OP_MIX and channels == values[0] == 3)
        previous, bounds = bounds, _UNBOUNDED
        if at < stage.program_end and code[at] == programs.OP_CLAMP:
            wanted = code[at + 2], code[at + 3]
            # A hue shift stays within its input's bounds, so a second clamp to those is skipped.
            if clamps or (opcode == programs.OP_SHIFT_HUE and wanted == previous):
                bounds, at = wanted, at + 4
        if opcode == programs.OP_LINEAR:
            for c in range(channels):
                _linear(ahead(planes, c * PITCH), count, values[c], values[channels + c], bounds)
        elif opcode == programs.OP_CLAMP:
            for c in range(channels):
                _clamp(ahead(planes, c * PITCH), count, values[0], values[1])
        elif opcode == programs.OP_MIX:
            if not (has_floats(stage) and _mix_nonfinite(planes, spare, count, channels, values, bounds)):
                _mix(planes, spare, count, channels, values, bounds)
            channels = int(values[0])
        elif opcode == programs.OP_SELECT:
            _select(planes, spare, count, values)
            channels = int(values[0])
        elif opcode == programs.OP_BLEND_WITH_MEAN:
            _blend_with_mean(planes, count, channels, values, bounds)
        elif opcode == programs.OP_SHIFT_HUE:
            hues.shift_hue(planes, count, values[0], has_floats(stage))
        elif opcode == programs.OP_SALT_AND_PEPPER:
            noise.salt_and_pepper(planes, spare, count, channels, values, z, y, x)
        elif opcode == programs.OP_GAUSSIAN:
            noise.gaussian(planes, spare, count, channels, values, z, y, x)
        else:
            channels = _run_apart(int(opcode >= programs.FIRST_EFFECT), stage, values, planes, count, channels, z, y, x)
    return 0


@builtin(lambda family, stage, values, planes, count, channels, z, y, x: types.int64)
def _run_apart(context: Any, builder: Any, signature: Any, family: Any, *arguments: Any) -> Any:
    """Calls the `kernel` of one of `FAMILIES`, through a pointer that is set when a program first needs it."""
    words = [value if value.type == WORD else builder.ptrtoint(value, WORD) for value in arguments]
    slots = ir.GlobalVariable(builder.module, ir.ArrayType(WORD, 0), f"augcfg_slots_{signature.args[3].dtype}")
    slot = builder.gep(slots, [WORD(0), family])
    function = builder.inttoptr(builder.load(slot), ir.FunctionType(WORD, [WORD] * len(words)).as_pointer())
    return builder.call(function, words)


@inlined
def _linear(plane: Pointer, count: int, gain: float, bias: float, bounds: Bounds) -> None:
    for first in range(0, count, 4 * LANES):
        for i in range(4):
            at = first + i * LANES
            store(plane, at, clamp(fma(load(plane, at), gain, bias), bounds[0], bounds[1]))


@inlined
def _clamp(plane: Pointer, count: int, low: float, high: float) -> None:
    for i in range(0, count, LANES):
        store(plane, i, clamp(load(plane, i), low, high))


@inlined
def _copy_back(planes: Pointer, spare: Pointer, channels: int) -> None:
    copy_bytes(address_of(planes), address_of(spare), channels * PITCH * item_size(planes))


@inlined
def _weigh(weights: tuple[Vector, ...], r: Vector, g: Vector, b: Vector) -> Vector:
    return fma(b, weights[2], fma(g, weights[1], fma(r, weights[0], weights[3])))


@inlined
def _mix_in_place(planes: Pointer, count: int, rows: Pointer, bounds: Bounds) -> None:
    first, second, third = three_rows(rows, planes)
    for i in range(0, count, LANES):
        r, g, b = load(planes, i), load(planes, PITCH + i), load(planes, 2 * PITCH + i)
        store(planes, i, clamp(_weigh(first, r, g, b), bounds[0], bounds[1]))
        store(planes, PITCH + i, clamp(_weigh(second, r, g, b), bounds[0], bounds[1]))
        store(planes, 2 * PITCH + i, clamp(_weigh(third, r, g, b), bounds[0], bounds[1]))


@compiled
def _mix(planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, bounds: Bounds) -> None:
    outputs = int(values[0])
    if channels == outputs == 3:
        _mix_in_place(planes, count, ahead(values, 1), bounds)
        return
    if channels == outputs == 2:
        a, b, x, c, d, y = values[1], values[2], values[3], values[4], values[5], values[6]
        for i in range(0, count, LANES):
            first, second = load(planes, i), load(planes, PITCH + i)
            store(planes, i, fma(second, b, fma(first, a, x)))
            store(planes, PITCH + i, fma(second, d, fma(first, c, y)))
        return
    for o in range(outputs):
        row, out = ahead(values, 1 + o * (channels + 1)), ahead(spare, o * PITCH)
        if channels == 3:
            weights = four_weights(row, planes)
            for i in range(0, count, LANES):
                store(out, i, _weigh(weights, load(planes, i), load(planes, PITCH + i), load(planes, 2 * PITCH + i)))
        else:
            fill_plane(out, row[channels], count)
            for k in range(channels):
                weight = row[k]
                for i in range(0, count, LANES):
                    store(out, i, fma(load(planes, k * PITCH + i), weight, load(out, i)))
    _copy_back(planes, spare, outputs)


@with_short_loops
def _mix_nonfinite(planes: Pointer, spare: Pointer, count: int, channels: int, values: Pointer, bounds: Bounds) -> bool:
    """Mixes and returns true only if a weight of 0 may meet NaN or an infinity, which `_mix` would turn into NaN."""
    outputs, needed = int(values[0]), False
    for k in range(channels):
        for o in range(outputs):
            if values[1 + o * (channels + 1) + k] == 0:
                needed |= not looks_finite(ahead(planes, k * PITCH), count, LANES)
                break
    if not needed:
        return False
    for o in range(outputs):
        row, out = ahead(values, 1 + o * (channels + 1)), ahead(spare, o * PITCH)
        fill_plane(out, row[channels], count)
        for k in range(channels):
            for i in range(0, count if row[k] else 0, LANES):
                store(out, i, fma(load(planes, k * PITCH + i), row[k], load(out, i)))
        _clamp(out, count, bounds[0], bounds[1])
    _copy_back(planes, spare, outputs)
    return True


@compiled
def _select(planes: Pointer, spare: Pointer, count: int, values: Pointer) -> None:
    outputs = int(values[0])
    for o in range(outputs):
        index, out = int(values[1 + o]), ahead(spare, o * PITCH)
        if index < 0:
            fill_plane(out, values[1 + outputs + o], count)
        else:
            copy_bytes(address_of(out), address_of(ahead(planes, index * PITCH)), count * item_size(planes))
    _copy_back(planes, spare, outputs)


@compiled
def _blend_with_mean(planes: Pointer, count: int, channels: int, values: Pointer, bounds: Bounds) -> None:
    sums, mean = pointer(int(values[0]), np.float64), 0.0
    for c in range(channels):
        own = sums[2 * c] / max(sums[2 * c + 1], 1) if values[1 + 2 * channels] else sums[c]
        mean += own * values[1 + channels + c]
    for c in range(channels):
        _linear(ahead(planes, c * PITCH), count, values[1 + c], (1 - values[1 + c]) * mean, bounds)
