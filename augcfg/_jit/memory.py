"""Raw memory for kernels: pointers, scratch space, and vector loads and stores that assume no alignment."""

from typing import Any

from llvmlite import ir
from numba import types

from augcfg._jit.linking import Function, builtin, call_symbol, inlined, with_short_loops
from augcfg._jit.simd import LANES, VectorType, element_of, shuffle

WORD = ir.IntType(64)
_BYTES, _NOT_VOLATILE = ir.IntType(8).as_pointer(), ir.IntType(1)(0)
_CACHE_LINE, _LEAST_PREFETCHED = 64, 48


def load_from(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1, typ=kind)


def store_to(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=1)


def _load_vector(builder: Any, values: Any, index: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(values, [index]), kind.as_pointer()), align=1, typ=kind)


def _store_vector(builder: Any, values: Any, index: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(values, [index]), vector.type.as_pointer()), align=1)


def gather_from(builder: Any, addresses: Any, offset: Any, element: Any) -> Any:
    vector = ir.VectorType(element, LANES)(ir.Undefined)
    for lane in map(ir.IntType(32), range(LANES)):
        value = load_from(builder, builder.add(builder.extract_element(addresses, lane), offset), element)
        vector = builder.insert_element(vector, value, lane)
    return vector


@builtin(lambda address, like: types.CPointer(element_of(like)))
def pointer(context: Any, builder: Any, signature: Any, address: Any, like: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(signature.return_type))


@builtin(lambda values: types.int64)
def address_of(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.ptrtoint(values, WORD)


@builtin(lambda values, count: values)
def ahead(context: Any, builder: Any, signature: Any, values: Any, count: Any) -> Any:
    """The pointer `count` elements further on."""
    return builder.gep(values, [count])


@builtin(lambda like: types.int64)
def item_size(context: Any, builder: Any, signature: Any, like: Any) -> Any:
    return WORD(element_of(signature.args[0]).bitwidth // 8)


@builtin(lambda size: types.int64)
def allocate(context: Any, builder: Any, signature: Any, size: Any) -> Any:
    """`calloc`; 0 means out of memory. Stale bytes in unused lanes could be denormals, which are slow."""
    return builder.ptrtoint(call_symbol(builder, "calloc", _BYTES, size, WORD(1)), WORD)


@builtin(lambda size: types.int64)
def reserve(context: Any, builder: Any, signature: Any, size: Any) -> Any:
    """`malloc`, for bytes that are written before they are read."""
    return builder.ptrtoint(call_symbol(builder, "malloc", _BYTES, size), WORD)


@builtin(lambda address: types.void)
def release(context: Any, builder: Any, signature: Any, address: Any) -> None:
    call_symbol(builder, "free", ir.VoidType(), builder.inttoptr(address, _BYTES))


@builtin(lambda dest, source, size: types.void)
def copy_bytes(context: Any, builder: Any, signature: Any, dest: Any, source: Any, size: Any) -> None:
    ends = (builder.inttoptr(end, _BYTES) for end in (dest, source))
    call_symbol(builder, "llvm.memcpy.p0.p0.i64", ir.VoidType(), *ends, size, _NOT_VOLATILE)


@builtin(lambda dest, size: types.void)
def clear_bytes(context: Any, builder: Any, signature: Any, dest: Any, size: Any) -> None:
    start, zero = builder.inttoptr(dest, _BYTES), ir.IntType(8)(0)
    call_symbol(builder, "llvm.memset.p0.i64", ir.VoidType(), start, zero, size, _NOT_VOLATILE)


@builtin(lambda address: types.void)
def prefetch(context: Any, builder: Any, signature: Any, address: Any) -> None:
    """Asks for a cache line that will soon be needed. Any address is safe."""
    options = map(ir.IntType(32), (0, 3, 1))
    call_symbol(builder, "llvm.prefetch.p0", ir.VoidType(), builder.inttoptr(address, _BYTES), *options)


@inlined
def prefetch_run(address: int, step: int, gap: int, channels: int, count: int) -> None:
    """Prefetches pixels `step` bytes apart, with channels `gap` apart. Rows are too short for the hardware to do so."""
    if count >= _LEAST_PREFETCHED and abs(step) <= _CACHE_LINE:
        lowest = address + min(step, 0) * (count - 1)
        _prefetch_planes(lowest, abs(step) * count, gap, channels if abs(gap) > abs(step) else 1)


@with_short_loops
def _prefetch_planes(lowest: int, length: int, gap: int, planes: int) -> None:
    for c in range(planes):
        for at in range(lowest + c * gap, lowest + c * gap + length, _CACHE_LINE):
            prefetch(at)


@builtin(lambda values, index: VectorType(values.dtype))
def load(context: Any, builder: Any, signature: Any, values: Any, index: Any) -> Any:
    return _load_vector(builder, values, index, context.get_value_type(signature.return_type))


@builtin(lambda values, index, vector: types.void if vector.element == values.dtype else None)
def store(context: Any, builder: Any, signature: Any, values: Any, index: Any, vector: Any) -> None:
    _store_vector(builder, values, index, vector)


def bytes_loader(count: int) -> Function:
    """Makes a function that loads a vector of this many bytes from an address."""
    declare, kind = builtin(lambda address: VectorType(types.uint8, count)), ir.VectorType(ir.IntType(8), count)
    return declare(lambda context, builder, signature, address: load_from(builder, address, kind))


@builtin(lambda addresses, offset, like: VectorType(element_of(like)))
def gather(context: Any, builder: Any, signature: Any, addresses: Any, offset: Any, like: Any) -> Any:
    """The value at each address plus `offset`."""
    return gather_from(builder, addresses, offset, context.get_value_type(signature.return_type).element)


@builtin(lambda base, offsets, like: VectorType(element_of(like)))
def gather_at(context: Any, builder: Any, signature: Any, base: Any, offsets: Any, like: Any) -> Any:
    """The value at `base` plus each of eight offsets in memory. Loading an offset is cheaper than extracting a lane."""
    vector = context.get_value_type(signature.return_type)(ir.Undefined)
    for lane in map(ir.IntType(32), range(LANES)):
        address = builder.add(base, builder.sext(builder.load(builder.gep(offsets, [lane])), WORD))
        vector = builder.insert_element(vector, load_from(builder, address, vector.type.element), lane)
    return vector


@builtin(lambda source, dest, pitch: types.void)
def transpose(context: Any, builder: Any, signature: Any, source: Any, dest: Any, pitch: Any) -> None:
    """Transposes 8×8 adjacent values, and writes row `i` at `dest + i * pitch`. It can work in place."""
    kind = context.get_value_type(VectorType(signature.args[0].dtype, 4))

    def half(row: int, first: int) -> Any:
        return _load_vector(builder, source, WORD(8 * row + first), kind)

    columns = []
    for first in (0, 4):
        # Joining halves as they are loaded leaves only shuffles within 128 bits, which are the cheap ones.
        a, b, c, d = (shuffle(builder, half(row, first), half(row + 4, first), range(8)) for row in range(4))
        for pairs in (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15):
            upper, lower = shuffle(builder, a, b, pairs), shuffle(builder, c, d, pairs)
            for quads in (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15):
                columns.append(shuffle(builder, upper, lower, quads))
    for row, column in enumerate(columns):
        _store_vector(builder, dest, builder.mul(pitch, WORD(row)), column)
