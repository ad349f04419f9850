"""The instructions that compare a pixel's channels."""

from augcfg._backends.cpu.kernels.functions import clamp
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import load, store
from augcfg._backends.cpu.kernels.planes import PITCH
from augcfg._backends.cpu.kernels.simd import LANES, Pointer, Vector, absolute, floor, fma, maximum, minimum, select


@inlined
def _load_hue(planes: Pointer, i: int) -> tuple[Vector, Vector, Vector]:
    """The hue in sixths of a turn, from -1 to 5, the largest channel, and its lead over the smallest."""
    r, g, b = load(planes, i), load(planes, PITCH + i), load(planes, 2 * PITCH + i)
    top = maximum(r, maximum(g, b))
    chroma = top - minimum(r, minimum(g, b))
    lead = select(r == top, g - b, select(g == top, fma(chroma, 2, b - r), fma(chroma, 4, r - g)))
    return lead / maximum(chroma, 1e-30), top, chroma


@inlined
def _from_hue(sixths: Vector, top: Vector, chroma: Vector) -> Vector:
    """A channel's value, given how far round the circle the hue is from that channel's own, from -3 to 9."""
    distance = minimum(absolute(sixths), absolute(sixths - 6))
    return top - chroma * clamp(distance - 1, 0, 1)


@inlined
def _store_hue(planes: Pointer, i: int, hue: Vector, top: Vector, chroma: Vector) -> None:
    sixths = fma(floor(hue * (1 / 6)), -6, hue)
    store(planes, i, _from_hue(sixths, top, chroma))
    store(planes, PITCH + i, _from_hue(sixths - 2, top, chroma))
    store(planes, 2 * PITCH + i, _from_hue(sixths + 2, top, chroma))


@compiled
def shift_hue(planes: Pointer, count: int, turns: float) -> None:
    for i in range(0, count, LANES):
        sixths, top, chroma = _load_hue(planes, i)
        _store_hue(planes, i, sixths + 6 * turns, top, chroma)


@compiled
def to_hsv(planes: Pointer, count: int) -> None:
    for i in range(0, count, LANES):
        sixths, top, chroma = _load_hue(planes, i)
        store(planes, i, select(sixths < 0, sixths + 6, sixths) * (1 / 6))
        store(planes, PITCH + i, select(top > 0, chroma / top, 0))
        store(planes, 2 * PITCH + i, top)


@compiled
def from_hsv(planes: Pointer, count: int, most: float) -> None:
    for i in range(0, count, LANES):
        top = clamp(load(planes, 2 * PITCH + i), 0, most)
        _store_hue(planes, i, load(planes, i) * 6, top, clamp(load(planes, PITCH + i), 0, 1) * top)


@compiled
def extremes(planes: Pointer, count: int, channels: int, among: int) -> None:
    for i in range(0, count, LANES):
        most = least = load(planes, i)
        for c in range(1, among):
            most, least = maximum(most, load(planes, c * PITCH + i)), minimum(least, load(planes, c * PITCH + i))
        store(planes, channels * PITCH + i, most)
        store(planes, (channels + 1) * PITCH + i, least)
