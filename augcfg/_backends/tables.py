"""Stages as tables that kernels read: one row for each frame of each sample.

A row is `HEADER`, all `int64`, and then `float64` parameters: the core's, the margin's values, and the program.
Every row has three spatial axes; an image has a depth of 1.
"""

import math
import struct
from collections.abc import Callable
from itertools import chain
from operator import sub
from typing import Any

import numpy as np

from augcfg._core.bends import Bend, Projection, Radial, Ripple, Stretch
from augcfg._core.geometry import Border, Move, Resize
from augcfg._core.instructions import (
    BlendWithMean,
    Clamp,
    GaussianNoise,
    Linear,
    Mix,
    SaltAndPepper,
    Select,
    ShiftHue,
    channels_after,
)
from augcfg._core.numbers import Array, DType, Num, Nums, clip
from augcfg._core.pixels import Pixels
from augcfg._core.primitives import Convolve, Median, Unsharp
from augcfg._core.stages import Stage, Warps

HEADER = np.dtype(
    [
        (name, np.int64)
        for names in (
            # The core's input: the address of its first value, its strides in bytes, and its extents.
            "source source_type source_item source_channels source_z source_y source_x source_c depth height width",
            # Where that input starts in the coordinates that the core's parameters use.
            "skipped_z skipped_y skipped_x",
            # Where the core's output pixel (0, 0, 0) would be written, whether or not it is, and the strides.
            "target target_type target_item target_channels target_z target_y target_x target_c",
            # The box of the core's output to write, and the part of it that the core makes. The rest is margin.
            "low_z low_y low_x high_z high_y high_x",
            "valid_low_z valid_low_y valid_low_x valid_high_z valid_high_y valid_high_x",
            # The most channels at any point, the number of spatial axes, and whether `target` takes channel sums.
            "most_channels ndim measures",
            # Indices into the parameters.
            "margin_at program_at program_end",
        )
        for name in names.split()
    ]
)

U8, I8, U16, I16, F16, F32, I32, U32, I64, F64 = range(10)
TYPE_CODES: dict[DType, int] = {
    np.dtype(name): code for code, name in enumerate(("u1", "i1", "u2", "i2", "f2", "f4", "i4", "u4", "i8", "f8"))
} | {np.dtype(bool): U8, np.dtype("u8"): I64}
FIRST_WIDE_TYPE = I32
"""From this code on, `float32` cannot hold every value."""

PAD, EDGE, REFLECT, REFLECT_101, WRAP = range(5)
POLICY_CODES = {"pad": PAD, "edge": EDGE, "reflect": REFLECT, "reflect_101": REFLECT_101, "wrap": WRAP}
NEAREST, LINEAR, CUBIC = 1, 2, 4
TAPS = {"nearest": NEAREST, "linear": LINEAR, "cubic": CUBIC}

# An instruction is its opcode, its length with these two, and its parameters.
OP_LINEAR, OP_MIX, OP_SELECT, OP_CLAMP, OP_BLEND_WITH_MEAN, OP_SHIFT_HUE, OP_SALT_AND_PEPPER, OP_GAUSSIAN = range(8)

# A warp's link: a 3×4 matrix in x, y, z order, its input's width, height and depth, its policy, and a fill a channel.
LINK_SIZE, LINK_POLICY, LINK_FILL = 12, 15, 16
# After the last link comes the one bend: its kind, the index of its link or -1, and the values that `_bend` lists.
NO_BEND, PROJECTION, RADIAL, STRETCH, RIPPLE = range(5)
BEND_LINK, BEND_VALUES = 1, 2
UNSHARP_WINDOW = 4

Row = tuple[list[Num], list[Num]]
"""The header and the parameters, for every frame and sample at once."""


def describe(stage: Stage, source: Pixels, target: Pixels, sums: Num) -> Row:
    """`sums` is the address of the channel sums that the latest measuring stage wrote."""
    view, place = stage.view, stage.place
    flat = len(view.size) == 2
    first, strides = source.address, source.strides
    source_strides = [0, 0, 0]
    for own, axis in enumerate(view.axes):
        first = first + view.start[own] * strides[axis]
        source_strides[own + flat] = view.step[own] * strides[axis]
    origin, low, high, target_strides = target.address, [0, 0, 0], [1, 1, 1], [0, 0, 0]
    for axis, start, step, extent, stride in zip(
        place.axes, place.start, place.step, place.size, target.strides, strict=False
    ):
        axis += flat
        target_strides[axis] = step * stride
        origin = origin - start * target_strides[axis]
        low[axis] = start - (step < 0) * (extent - 1)
        high[axis] = low[axis] + extent
    if stage.valid is None:
        valid = low + high
    else:
        edges = (0,) * flat + stage.valid.low + (1,) * flat + stage.valid.high
        valid = list(map(clip, edges, low * 2, high * 2))

    channels = most_channels = source.channels
    parameters: list[Num] = [EDGE] if stage.core is None else _CORES[type(stage.core)](stage.core, channels)
    margin_at = len(parameters)
    parameters += stage.margin
    program_at = len(parameters)
    for instruction, position in stage.program:
        opcode, pack = _INSTRUCTIONS[type(instruction)]
        values = pack(instruction, position, sums)
        parameters += (opcode, len(values) + 2, *values)
        channels = channels_after(instruction, channels)
        most_channels = max(most_channels, channels)

    skipped = (0, 0, 0) if stage.skipped is None else (0,) * flat + stage.skipped
    header = [
        *(first, TYPE_CODES[source.dtype], source.dtype.itemsize, source.channels, *source_strides, strides[-1]),
        *(1,) * flat,
        *view.size,
        *skipped,
        *(origin, TYPE_CODES[target.dtype], target.dtype.itemsize, channels, *target_strides, target.strides[-1]),
        *low,
        *high,
        *valid,
        *(most_channels, 3 - flat, stage.measures, margin_at, program_at, len(parameters)),
    ]
    return header, parameters


def pack_one(row: Row) -> bytes:
    """The table of a single frame."""
    header, parameters = row
    return struct.pack(f"{len(header)}q{len(parameters)}d", *header, *parameters)


def pack_many(row: Row, shape: tuple[int, ...]) -> Array:
    """The table of as many frames and samples as `shape` says, as `(rows, row length)` 64-bit words."""
    header, parameters = row
    values, split = header + parameters, len(header)
    varying = [i for i, value in enumerate(values) if isinstance(value, np.ndarray)]
    fixed = values.copy()
    for i in varying:
        fixed[i] = 0
    words = np.empty((*shape, len(values)), np.int64)
    words[...] = np.frombuffer(pack_one((fixed[:split], fixed[split:])), np.int64)
    reals = words.view(np.float64)
    for i in varying:
        (words if i < split else reals)[..., i] = values[i]
    return words.reshape(-1, len(values))


def _resize(resize: Resize, channels: int) -> list[Num]:
    """The taps at scale 1, whether to antialias, and the scale and offset of z, y and x."""
    flat = len(resize.size) == 2
    return [TAPS[resize.interpolation], resize.antialias, *(1.0,) * flat, *resize.scale, *(0.0,) * flat, *resize.offset]


def _warps(warps: Warps, channels: int) -> list[Num]:
    """The taps, the number of links, the links, and the bend."""
    values: list[Num] = [TAPS[warps.interpolation], len(warps.links)]
    bend: Nums = NO_BEND, -1
    for index, link in enumerate(warps.links):
        if link.bend is not None:
            kind, *rest = _bend(link.bend)
            bend = kind, index, *rest
        if len(link.size) == 2:
            (a, b, x), (c, d, y) = link.matrix
            values += (a, b, 0, x, c, d, 0, y, 0, 0, 1, 0, *link.size[::-1], 1)
        else:
            values += (*link.matrix[0], *link.matrix[1], *link.matrix[2], *link.size[::-1])
        values += (POLICY_CODES[link.border.policy], *(link.border.fill or (0,) * channels))
    values += bend
    return values


def _bend(bend: Bend) -> list[Num]:
    """Its kind, and its values. Axes run `x, y(, z)`."""
    match bend:
        case Projection(centre, tilt):
            return [PROJECTION, *centre, *tilt]
        case Radial(centre, scale, k1, k2):
            return [RADIAL, *centre, *scale, k1, k2]
        case Stretch(knots, slopes):
            # The number of knots; then for each axis the first slope, and each knot with what it adds to the slope.
            values = [STRETCH, len(knots[0])]
            for places, axis in zip(knots, slopes, strict=True):
                values += (axis[0], *chain(*zip(places, map(sub, axis[1:], axis), strict=True)))
            return values
        case Ripple(key, frequency, phase, amplitude, shared):
            return [RIPPLE, key, shared, *chain(*zip(frequency, phase, amplitude, strict=True))]
    raise NotImplementedError(bend)


def _convolve(convolve: Convolve, channels: int) -> list[Num]:
    """The number of terms, the greatest radius in z, y and x, and for each term's z, y and x a radius and a window."""
    flat = len(convolve.radius) == 2
    values: list[Num] = [len(convolve.terms), *(0,) * flat, *convolve.radius]
    for windows in convolve.terms:
        for window in ((1.0,),) * flat + tuple(windows):
            values += (len(window) // 2, *window)
    return values


_CORES: dict[type, Callable[[Any, int], list[Num]]] = {
    Border: lambda border, _: [POLICY_CODES[border.policy]],
    Resize: _resize,
    Warps: _warps,
    Convolve: _convolve,
    Median: lambda median, _: [EDGE, *(0,) * (3 - len(median.radius)), *median.radius],
    Unsharp: lambda core, _: [core.amount, core.threshold, core.low, core.high, len(core.window) // 2, *core.window],
}


def _noise(noise: SaltAndPepper | GaussianNoise, position: Move) -> Nums:
    """The key's halves, `per_channel`, and a pixel's place in the step's input as `base + (z, y, x) · steps`."""
    base, steps, stride = 0, [0, 0, 0], 1
    for own in reversed(range(len(position.size))):
        step = position.step[own] * stride
        steps[position.axes[own] - len(position.size)] = step % 2**32
        base, stride = (base - position.start[own] * step) % 2**32, stride * position.size[own] % 2**32
    return noise.key & 0xFFFFFFFF, noise.key >> 32, noise.per_channel, base, *steps


def _blend_with_mean(blend: BlendWithMean, position: Move, sums: Num) -> Nums:
    count = clip(math.prod(position.size), 1, math.inf)
    return sums, *blend.factor, *[weight / count for weight in blend.weights]


_INSTRUCTIONS: dict[type, tuple[int, Callable[[Any, Move, Num], Nums]]] = {
    Linear: (OP_LINEAR, lambda op, *_: op.gain + op.bias),
    Mix: (OP_MIX, lambda op, *_: (len(op.rows), *[entry for row in op.rows for entry in row])),
    Select: (OP_SELECT, lambda op, *_: (len(op.index), *op.index, *op.fill)),
    Clamp: (OP_CLAMP, lambda op, *_: (op.low, op.high)),
    BlendWithMean: (OP_BLEND_WITH_MEAN, _blend_with_mean),
    ShiftHue: (OP_SHIFT_HUE, lambda op, *_: (op.turns,)),
    SaltAndPepper: (
        OP_SALT_AND_PEPPER,
        lambda op, position, _: (*_noise(op, position), op.salt_below, op.hit_below, *op.salt, *op.pepper),
    ),
    GaussianNoise: (OP_GAUSSIAN, lambda op, position, _: (*_noise(op, position), *op.mean, *op.std)),
}
NOISE_LENGTH = 7
"""How many parameters a noise instruction has before its own."""
