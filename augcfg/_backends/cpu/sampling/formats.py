"""Reads and writes vectors of pixel values of any dtype. That is a code in the table, so one kernel serves them all.

Writing rounds halves to even and saturates; NaN becomes 0 in an integer type.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types

from augcfg._backends.tables import FIRST_WIDE_TYPE, TYPE_CODES
from augcfg._ir.dtypes import limits
from augcfg._ir.numbers import DType
from augcfg._jit.linking import builtin
from augcfg._jit.memory import gather_from, load_from, store_to
from augcfg._jit.simd import LANES, VectorType, call_llvm, constant, convert_lanes, element_of

_STORED = {code: dtype for dtype, code in reversed(TYPE_CODES.items())}
_INT, _FLOAT = ir.IntType(32), ir.FloatType()
_INTS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(_FLOAT, LANES)


def _every(element: Any, value: float) -> Any:
    return constant(element, [value] * LANES)


def _for_each_type(context: Any, builder: Any, code: Any, real: Any, emit: Callable[[DType, Any], Any]) -> Any:
    """Emits a switch on the type code, with `emit(dtype, LLVM type)` for each case. A constant code leaves only one."""
    cases = {c: dtype for c, dtype in _STORED.items() if c < FIRST_WIDE_TYPE or real.bitwidth == 64}
    blocks = {c: builder.append_basic_block() for c in cases}
    after, switch = builder.append_basic_block(), builder.switch(code, blocks[0])
    results = []
    for c, dtype in cases.items():
        switch.add_case(code.type(c), blocks[c])
        builder.position_at_end(blocks[c])
        element = ir.IntType(16) if dtype == np.float16 else context.get_value_type(from_dtype(dtype))
        results.append((emit(dtype, element), builder.block))
        builder.branch(after)
    builder.position_at_end(after)
    if results[0][0] is None:
        return None
    merged = builder.phi(results[0][0].type)
    for value, block in results:
        merged.add_incoming(value, block)
    return merged


def _from_half(builder: Any, halves: Any) -> Any:
    """Widens `float16` by integer arithmetic, as LLVM's conversion needs a processor feature or a runtime library."""
    bits = builder.zext(halves, _INTS)
    size = builder.shl(builder.and_(bits, _every(_INT, 0x7FFF)), _every(_INT, 13))
    special = builder.icmp_signed(">=", size, _every(_INT, 0x7C00 << 13))
    normal = builder.add(size, builder.select(special, _every(_INT, 224 << 23), _every(_INT, 112 << 23)))
    tiny = builder.fsub(builder.bitcast(builder.add(size, _every(_INT, 113 << 23)), _FLOATS), _every(_FLOAT, 2.0**-14))
    value = builder.select(builder.icmp_signed("<", size, _every(_INT, 1 << 23)), builder.bitcast(tiny, _INTS), normal)
    sign = builder.shl(builder.lshr(bits, _every(_INT, 15)), _every(_INT, 31))
    return builder.bitcast(builder.or_(value, sign), _FLOATS)


def _to_half(builder: Any, values: Any) -> Any:
    bits = builder.bitcast(values, _INTS)
    size = builder.and_(bits, _every(_INT, 0x7FFFFFFF))
    odd = builder.and_(builder.lshr(size, _every(_INT, 13)), _every(_INT, 1))
    normal = builder.lshr(builder.add(builder.add(size, _every(_INT, 0xFFF - (112 << 23))), odd), _every(_INT, 13))
    tiny = builder.bitcast(builder.fadd(builder.bitcast(size, _FLOATS), _every(_FLOAT, 0.5)), _INTS)
    half = builder.select(builder.icmp_signed("<", size, _every(_INT, 113 << 23)), tiny, normal)
    for least, result in (0x477FE000, 0x7BFF), (0x7F800000, 0x7C00), (0x7F800001, 0x7E00):
        half = builder.select(builder.icmp_signed(">=", size, _every(_INT, least)), _every(_INT, result), half)
    sign = builder.shl(builder.lshr(bits, _every(_INT, 31)), _every(_INT, 15))
    return builder.trunc(builder.or_(half, sign), ir.VectorType(ir.IntType(16), LANES))


def _decode(builder: Any, stored: Any, dtype: DType, real: Any) -> Any:
    if dtype == np.float16:
        return convert_lanes(builder, _from_half(builder, stored), types.float32, real)
    return convert_lanes(builder, stored, from_dtype(dtype), real)


def _encode(builder: Any, values: Any, dtype: DType, real: Any) -> Any:
    element = values.type.element
    if dtype == np.float16:
        return _to_half(builder, convert_lanes(builder, values, real, types.float32))
    if dtype.kind == "f":
        return convert_lanes(builder, values, real, from_dtype(dtype))
    low, high = (_every(element, float(min(limit, 2**63 - 1024))) for limit in limits(dtype))
    if dtype.kind == "i":
        values = builder.select(builder.fcmp_ordered("ord", values, values), values, _every(element, 0.0))
    values = builder.select(builder.fcmp_ordered(">", values, low), values, low)
    values = builder.select(builder.fcmp_ordered("<", values, high), values, high)
    wide = types.int32 if dtype.itemsize < 4 else types.int64
    whole = convert_lanes(builder, call_llvm(builder, "rint", values), real, wide)
    return convert_lanes(builder, whole, wide, from_dtype(dtype))


@builtin(lambda address, code, like: VectorType(element_of(like)))
def read(context: Any, builder: Any, signature: Any, address: Any, code: Any, like: Any) -> Any:
    """Reads a vector of adjacent values, and converts it to the element type of `like`."""
    real = signature.return_type.element

    def emit(dtype: DType, element: Any) -> Any:
        return _decode(builder, load_from(builder, address, ir.VectorType(element, LANES)), dtype, real)

    return _for_each_type(context, builder, code, real, emit)


@builtin(lambda addresses, offset, code, like: VectorType(element_of(like)))
def read_each(context: Any, builder: Any, signature: Any, addresses: Any, offset: Any, code: Any, like: Any) -> Any:
    """Gathers the value at each address plus `offset`."""
    real = signature.return_type.element

    def emit(dtype: DType, element: Any) -> Any:
        return _decode(builder, gather_from(builder, addresses, offset, element), dtype, real)

    return _for_each_type(context, builder, code, real, emit)


@builtin(lambda address, code, values: types.void)
def write(context: Any, builder: Any, signature: Any, address: Any, code: Any, values: Any) -> Any:
    real = signature.args[2].element

    def emit(dtype: DType, element: Any) -> None:
        store_to(builder, address, _encode(builder, values, dtype, real))

    return _for_each_type(context, builder, code, real, emit)


@builtin(lambda addresses, code, values: types.void)
def write_each(context: Any, builder: Any, signature: Any, addresses: Any, code: Any, values: Any) -> Any:
    """Scatters each lane to its address. Where lanes share an address, the first of them wins."""
    real = signature.args[2].element

    def emit(dtype: DType, element: Any) -> None:
        stored = _encode(builder, values, dtype, real)
        for lane in map(_INT, reversed(range(LANES))):
            store_to(builder, builder.extract_element(addresses, lane), builder.extract_element(stored, lane))

    return _for_each_type(context, builder, code, real, emit)
