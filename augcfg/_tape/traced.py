"""Scalars that write each operation on them to a tape. Planning a sample on these traces that tape.

Each also holds its value for that sample. Wherever Python needs the value itself, as in an `if`, the tape gets an
`EXPECT`, so it serves only the samples that would have gone the same way.
"""

import math
import operator
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NoReturn

import numpy as np

from augcfg._ir.numbers import Symbolic, Untraceable, to_float32
from augcfg._ir.quantile import standard_quantile
from augcfg._random.keys import branch
from augcfg._tape import opcodes
from augcfg._tape.opcodes import Tape

Method = Callable[..., Any]
_FUNCTIONS: dict[Method, int] = {
    math.sqrt: opcodes.SQRT,
    math.exp: opcodes.EXP,
    math.log: opcodes.LOG,
    math.cos: opcodes.COS,
    math.sin: opcodes.SIN,
    math.tan: opcodes.TAN,
    to_float32: opcodes.TO_FLOAT32,
    standard_quantile: opcodes.NORMAL_QUANTILE,
}


def _binary(opcode: int, function: Method) -> tuple[Method, Method]:
    """An operator, and its reflected form."""

    def apply(tape: Tape, a: Any, b: Any) -> "Traced":
        if any(isinstance(each, np.number) and each.itemsize < 8 for each in (a, b)):
            raise Untraceable("a step computes in a type narrower than float64")
        at, value = tape.once(opcode, register(tape, a), register(tape, b)), function(value_of(a), value_of(b))
        if isinstance(value, int) and opcode in (opcodes.MULTIPLY, opcodes.FLOOR_DIVIDE, opcodes.MODULO):
            at = tape.once(opcodes.ADD, at, register(tape, 0))  # Integers have no negative zero.
        return Traced(tape, at, value)

    return lambda self, other: apply(self.tape, self, other), lambda self, other: apply(self.tape, other, self)


def _unary(opcode: int, function: Method) -> Method:
    return lambda self: Traced(self.tape, self.tape.once(opcode, self.at), function(self.value))


class _Register(Symbolic):
    """The tape's register `at`, and the value that it has for the sample being traced."""

    __slots__ = ("at", "tape", "value")
    __array_ufunc__ = None

    def __init__(self, tape: Tape, at: int, value: Any) -> None:
        self.tape, self.at, self.value = tape, at, value

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("a step makes an array of its drawn values")

    def __float__(self) -> NoReturn:
        raise Untraceable("a step does its own mathematics")

    def __repr__(self) -> NoReturn:
        raise Untraceable("a step makes text of a drawn value")

    def __format__(self, form: str) -> NoReturn:
        self.__repr__()


class Traced(_Register):
    """An `int`, a `float` or a `bool`."""

    __slots__ = ()
    __add__, __radd__ = _binary(opcodes.ADD, operator.add)
    __sub__, __rsub__ = _binary(opcodes.SUBTRACT, operator.sub)
    __mul__, __rmul__ = _binary(opcodes.MULTIPLY, operator.mul)
    __truediv__, __rtruediv__ = _binary(opcodes.DIVIDE, operator.truediv)
    __floordiv__, __rfloordiv__ = _binary(opcodes.FLOOR_DIVIDE, operator.floordiv)
    __mod__, __rmod__ = _binary(opcodes.MODULO, operator.mod)
    __pow__, __rpow__ = _binary(opcodes.POWER, operator.pow)
    __lt__, __gt__ = _binary(opcodes.LESS, operator.lt)
    __le__, __ge__ = _binary(opcodes.AT_MOST, operator.le)
    __eq__ = _binary(opcodes.EQUAL, operator.eq)[0]
    __abs__ = _unary(opcodes.ABSOLUTE, abs)
    __floor__ = _unary(opcodes.FLOOR, math.floor)
    __ceil__ = _unary(opcodes.CEIL, math.ceil)
    __round__ = _unary(opcodes.RINT, round)

    def __neg__(self) -> Any:
        return self * -1

    def __ne__(self, other: object) -> Any:
        return operator.eq(self, other) == 0

    def __and__(self, other: Any) -> Any:
        return self.select(_require_bool(self, other), False)

    def __or__(self, other: Any) -> Any:
        return self.select(True, _require_bool(self, other))

    __rand__, __ror__ = __and__, __or__

    def __bool__(self) -> bool:
        return bool((self if isinstance(self.value, bool) else self != 0).settle())

    def __index__(self) -> int:
        return int(self.settle())

    def settle(self) -> int:
        """The concrete value. The tape gets a check that later samples have the same."""
        if not isinstance(self.value, int):
            raise Untraceable("the shape of the plan depends on a continuous value")
        self.tape.once(opcodes.EXPECT, self.at, int(self.value))
        return self.value

    def select(self, yes: Any, no: Any) -> Any:
        tape = self.tape
        at = tape.once(opcodes.SELECT, self.at, register(tape, yes), register(tape, no))
        return Traced(tape, at, value_of(yes if self.value else no))

    def skipping(self) -> AbstractContextManager[None]:
        return self.tape.skipped_if(self.at)

    def apply(self, function: Method) -> Any:
        if (opcode := _FUNCTIONS.get(function)) is None:
            raise Untraceable("a step does its own mathematics")
        return Traced(self.tape, self.tape.once(opcode, self.at), function(self.value))


def _with_constant(opcode: int, function: Method) -> Method:
    def apply(self: "TracedKey", constant: Any) -> Any:
        if isinstance(constant, float):
            return function(Traced(self.tape, register(self.tape, self), self.value), constant)
        if not isinstance(constant, int):
            raise Untraceable("a step mixes a key with a drawn value")
        at = self.tape.once(opcode, self.at, 0, _signed(constant))
        return TracedKey(self.tape, at, function(self.value, constant) % 2**64)

    return apply


class TracedKey(_Register):
    """A 64-bit key. Its arithmetic wraps, as that of a batch's `uint64` keys does."""

    __slots__ = ()
    __add__ = _with_constant(opcodes.KEY_ADD, operator.add)
    __mul__ = _with_constant(opcodes.KEY_MULTIPLY, operator.mul)
    __rshift__ = _with_constant(opcodes.KEY_SHIFT, operator.rshift)
    _masked = _with_constant(opcodes.KEY_AND, operator.and_)

    def __bool__(self) -> NoReturn:
        raise Untraceable("a step branches on a key")

    def __eq__(self, other: object) -> NoReturn:
        self.__bool__()

    def scrambled(self) -> "TracedKey":
        return TracedKey(self.tape, self.tape.once(opcodes.KEY_SCRAMBLE, self.at), branch(self.value, -1))

    def __and__(self, mask: int) -> Any:
        return self if mask == 2**64 - 1 else self._masked(mask)

    def __xor__(self, other: "TracedKey | int") -> "TracedKey":
        tape = self.tape
        at = other.at if isinstance(other, TracedKey) else tape.once(opcodes.CONSTANT, c=_signed(other))
        return TracedKey(tape, tape.once(opcodes.KEY_XOR, self.at, at), self.value ^ value_of(other))


def register(tape: Tape, number: Any) -> int:
    """The register that holds a number. A plain number becomes a constant."""
    if isinstance(number, _Register):
        return number.at if isinstance(number, Traced) else tape.once(opcodes.FROM_KEY, number.at)
    if not isinstance(number, int | float | np.number | np.bool_):
        raise Untraceable("a step mixes drawn values with arrays")
    return tape.once(opcodes.CONSTANT, c=opcodes.bits_of(float(number)))


def value_of(number: Any) -> Any:
    if isinstance(number, _Register):
        return number.value
    return number.item() if isinstance(number, np.generic) else number


def _require_bool(first: Traced, second: Any) -> Any:
    if not (isinstance(first.value, bool) and isinstance(value_of(second), bool)):
        raise Untraceable("a step works on the bits of a drawn value")
    return second


def _signed(bits: int) -> int:
    return (bits + 2**63) % 2**64 - 2**63
