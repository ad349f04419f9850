"""Stages as tables that kernels read: one row for each frame of each sample.

A row is `HEADER`, all `int64`, then `float64` parameters: the core's, the margin's, the program and what is measured.
Every row has three spatial axes; an image has a depth of 1.
"""

import struct
from collections.abc import Callable
from itertools import chain
from operator import sub
from typing import Any, get_args

import numpy as np

from augcfg._backends.programs import Entries, Entry, pack_histogram, pack_instruction, pack_statistics
from augcfg._ir.distortions import Between, Distortion, Mesh, Projection, Radial, Ripple, Shuffle, Stretch
from augcfg._ir.geometry import Border, Resize
from augcfg._ir.instructions import KeepMissing, channels_after
from augcfg._ir.numbers import Address, Array, DType, Num, clip, concrete
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Convolve, Extreme, Median, Unsharp, Zooms
from augcfg._ir.stages import Stage, Warps

HEADER = np.dtype(
    [
        (name, np.int64)
        for names in (
            # The core's input: the address of its first value, its strides in bytes, and its extents.
            "source source_type source_item source_channels source_z source_y source_x source_c depth height width",
            # Where that input starts in the coordinates that the core's parameters use.
            "skipped_z skipped_y skipped_x",
            # Where the core's output pixel (0, 0, 0) would be written, whether or not it is, and the strides.
            "dest dest_type dest_item dest_channels dest_z dest_y dest_x dest_c",
            # The box of the core's output to write, and the part of it that the core makes. The rest is margin.
            "low_z low_y low_x high_z high_y high_x",
            "valid_low_z valid_low_y valid_low_x valid_high_z valid_high_y valid_high_x",
            # The most channels at any point, the number of spatial axes, and `PIXELS`, `SUMS` or `COUNTS`.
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
FLOAT_TYPES = 1 << F16 | 1 << F32 | 1 << F64
"""A bit for each type that holds NaN and infinities."""

PAD, EDGE, REFLECT, REFLECT_101, WRAP = range(5)
POLICY_CODES = {"pad": PAD, "edge": EDGE, "reflect": REFLECT, "reflect_101": REFLECT_101, "wrap": WRAP}
NEAREST, LINEAR, CUBIC = 1, 2, 4
TAPS = {"nearest": NEAREST, "linear": LINEAR, "cubic": CUBIC, "majority": LINEAR}

# What a stage writes: pixels, the sum of each channel, or the counts of the histogram that follows the program.
PIXELS, SUMS, COUNTS = range(3)
COPIES, MOST_COPIED_ENTRIES = 4, 2**12
"""A small histogram is counted in several copies, so that a run of one value does not wait on one counter."""

# A warp's link: a 3×4 matrix in x, y, z order, its input's width, height and depth, its policy, and a fill a channel.
LINK_SIZE, LINK_POLICY, LINK_FILL = 12, 15, 16
# The one distortion follows the last link: its kind, its link's index or -1, and what `_distortion` lists.
NO_DISTORTION, PROJECTION, RADIAL, STRETCH, SHUFFLE, RIPPLE, MESH = range(7)
TRIANGLES, BILINEAR, SPLINE = range(3)  # In the order of `Between`.
# Where a mesh's moves, a shuffle's shifts and an extreme's runs start.
MESH_MOVES, SHUFFLE_SHIFTS, EXTREME_RUNS = 5, 6, 4
DISTORTION_LINK, DISTORTION_VALUES = 1, 2
UNSHARP_WINDOW = 4

Row = tuple[list[Entry], list[Entry]]
"""The header and the parameters, for every frame and sample at once."""


def is_wide(dtype: DType) -> bool:
    return TYPE_CODES[dtype] >= FIRST_WIDE_TYPE


def stage_row(stage: Stage, source: Pixels, dest: Pixels, measured: Address | None) -> Row:
    """A stage's row. `measured` is the address of the latest sums, lookup tables or statistics."""
    view, place = stage.view, stage.place
    flat = len(view.size) == 2
    first, strides = source.address, source.strides
    source_strides: list[Num] = [0, 0, 0]
    for own, axis in enumerate(view.axes):
        first = first + view.start[own] * strides[axis]
        source_strides[own + flat] = view.step[own] * strides[axis]
    low: list[Num] = [0, 0, 0]
    high: list[Num] = [1, 1, 1]
    dest_strides: list[Num] = [0, 0, 0]
    origin, axes = dest.address, zip(place.axes, place.start, place.step, place.size, dest.strides, strict=False)
    for axis, start, step, extent, stride in axes:
        axis += flat
        dest_strides[axis] = step * stride
        origin = origin - start * dest_strides[axis]
        low[axis] = start - (step < 0) * (extent - 1)
        high[axis] = low[axis] + extent
    if stage.valid is None:
        valid = low + high
    else:
        edges = (0,) * flat + stage.valid.low + (1,) * flat + stage.valid.high
        valid = list(map(clip, edges, low * 2, high * 2))

    channels = most_channels = source.channels
    parameters: list[Entry] = [EDGE] if stage.core is None else _CORES[type(stage.core)](stage.core, channels)
    margin_at = len(parameters)
    parameters += stage.margin
    program_at = len(parameters)
    for instruction, position in stage.program:
        parameters += pack_instruction(instruction, position, measured)
        channels = channels_after(instruction, channels)
        most_channels = max(most_channels, 2 * channels if type(instruction) is KeepMissing else channels)
    program_end, writes = len(parameters), SUMS if stage.measures else PIXELS
    if stage.histogram is not None:
        parameters += pack_histogram(stage.histogram)
        writes = COUNTS
    elif stage.statistics is not None:
        parameters += pack_statistics(stage.statistics, concrete(measured))

    skipped = (0, 0, 0) if stage.skipped is None else (0,) * flat + stage.skipped
    header: list[Entry] = [
        *(first, TYPE_CODES[source.dtype], source.dtype.itemsize, source.channels, *source_strides, strides[-1]),
        *(1,) * flat,
        *view.size,
        *skipped,
        *(origin, TYPE_CODES[dest.dtype], dest.dtype.itemsize, channels, *dest_strides, dest.strides[-1]),
        *low,
        *high,
        *valid,
        *(most_channels, 3 - flat, writes, margin_at, program_at, program_end),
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
        (words if i < split else reals)[..., i] = concrete(values[i])
    return words.reshape(-1, len(values))


def _resize(resize: Resize, channels: int) -> list[Entry]:
    """The taps at scale 1, whether to antialias, and the scale and offset of z, y and x."""
    flat = len(resize.size) == 2
    return [TAPS[resize.interpolation], resize.antialias, *(1.0,) * flat, *resize.scale, *(0.0,) * flat, *resize.offset]


def _warps(warps: Warps, channels: int) -> list[Entry]:
    """The taps, the number of links, the links, and the distortion."""
    values: list[Entry] = [TAPS[warps.interpolation], len(warps.links)]
    distortion: Entries = NO_DISTORTION, -1
    for index, link in enumerate(warps.links):
        if link.distortion is not None:
            kind, *rest = _distortion(link.distortion)
            distortion = kind, index, *rest
        if len(link.size) == 2:
            (a, b, x), (c, d, y) = link.matrix
            values += (a, b, 0, x, c, d, 0, y, 0, 0, 1, 0, *link.size[::-1], 1)
        else:
            values += (*link.matrix[0], *link.matrix[1], *link.matrix[2], *link.size[::-1])
        values += (POLICY_CODES[link.border.policy], *(link.border.fill or (0,) * channels))
    values += distortion
    return values


def _distortion(distortion: Distortion) -> list[Entry]:
    """Its kind, and its values. Axes run `x, y(, z)`."""
    match distortion:
        case Projection(centre, tilt):
            return [PROJECTION, *centre, *tilt]
        case Radial(centre, scale, k1, k2):
            return [RADIAL, *centre, *scale, k1, k2]
        case Stretch(knots, slopes):
            # The number of knots; then for each axis the first slope, and each knot with what it adds to the slope.
            values: list[Entry] = [STRETCH, len(knots[0])]
            for places, axis in zip(knots, slopes, strict=True):
                values += (axis[0], *chain(*zip(places, map(sub, axis[1:], axis), strict=True)))
            return values
        case Ripple(key, frequency, phase, amplitude, shared):
            return [RIPPLE, key, shared, *chain(*zip(frequency, phase, amplitude, strict=True))]
        case Mesh(cells, frequency, between, moves):
            return [MESH, *cells, *frequency, get_args(Between).index(between), *chain(*zip(*moves, strict=True))]
        case Shuffle(size, cells):
            # For each axis the number of cells, the smaller ones' length, and how many are larger.
            axes = [(count, extent // count, extent % count) for count, extent in zip(cells, size, strict=True)]
            return [SHUFFLE, *chain(*axes), *chain(*distortion.shifts())]
    raise NotImplementedError(distortion)


def _convolve(convolve: Convolve, channels: int) -> list[Entry]:
    """The number of terms, the greatest radius in z, y and x, and for each term's z, y and x a radius and a window."""
    flat = len(convolve.radius) == 2
    values: list[Entry] = [len(convolve.terms), *(0,) * flat, *convolve.radius]
    for windows in convolve.terms:
        for window in ((1.0,),) * flat + tuple(windows):
            values += (len(window) // 2, *window)
    return values


_CORES: dict[type, Callable[[Any, int], list[Entry]]] = {
    Border: lambda border, _: [POLICY_CODES[border.policy]],
    Resize: _resize,
    Warps: _warps,
    Convolve: _convolve,
    Median: lambda median, _: [EDGE, *(0,) * (3 - len(median.radius)), *median.radius],
    Extreme: lambda core, _: [core.greatest, *core.radius[-2:], len(core.runs), *chain(*core.runs)],
    Zooms: lambda core, _: [*core.centre, core.step, core.copies],
    Unsharp: lambda core, _: [core.amount, core.threshold, core.low, core.high, len(core.window) // 2, *core.window],
}
