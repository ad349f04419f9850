"""Arithmetic that works on one sample's scalars and on a batch's arrays alike.

A `Num` is a Python scalar, or an array that broadcasts to `(samples, frames)`: `(F,)` if it changes from frame to
frame, `(B, 1)` from sample to sample, `(B, F)` if both. Lowering is written once on `Num`s. To branch on one, use
`ever`, `always` or `settled`: they give one answer for all the samples planned together, or raise `Split` to have
them planned separately. While a tape is traced, a `Symbolic` takes the place of the scalar.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache, reduce
from operator import add
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from augcfg._errors import InputError
from augcfg._ir.quantile import standard_quantile

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Num: TypeAlias = float | Array
Nums: TypeAlias = tuple[Num, ...]
Condition: TypeAlias = bool | Array
"""A `Num` that is true or false. Combine them with `&` and `|`, and ask with `ever`, `always` or `require`."""
T = TypeVar("T")
_SCALARS = frozenset((int, float, bool))


class Key(Protocol):
    """64 random bits for each sample or frame. Its arithmetic wraps, so it is not a `Num`."""

    def __add__(self, other: Any, /) -> "Key": ...
    def __mul__(self, other: Any, /) -> "Key": ...
    def __xor__(self, other: Any, /) -> "Key": ...
    def __and__(self, other: Any, /) -> "Key": ...
    def __rshift__(self, other: Any, /) -> "Key": ...


class Address(Protocol):
    """Where each sample's or frame's bytes start, in host or device memory. It can only be offset."""

    def __add__(self, offset: Any, /) -> "Address": ...
    def __sub__(self, offset: Any, /) -> "Address": ...


class Split(Exception):
    """The samples of a group need different plans: one for each value in `groups`, or if that is `None` one each."""

    def __init__(self, groups: Array | None = None) -> None:
        self.groups = groups


class Untraceable(Exception):
    """Planning needs something that a tape cannot do. The message says what, and `explain` prints it."""


class Symbolic:
    """A placeholder for any sample's scalar. Operations on it are written on a tape (`_tape/traced.py`)."""

    __slots__ = ()

    def settle(self) -> int:
        """The value for the sample being traced. The tape gets a check that later samples have the same."""
        raise NotImplementedError

    def select(self, yes: Num, no: Num) -> Num:
        raise NotImplementedError

    def skipping(self) -> AbstractContextManager[None]:
        """Around arithmetic that a tape need not play where this is true, as `select` will drop its results."""
        raise NotImplementedError

    def apply(self, function: Callable[[float], Num]) -> Num:
        raise NotImplementedError

    def scrambled(self) -> Key:
        """Of a key: SplitMix64's output for this state, as one instruction."""
        raise NotImplementedError


def concrete(value: object) -> Any:
    """Tells the type checker that here a `Num`, `Key` or `Address`, or a tuple of them, is known to be concrete."""
    return value


def settled(value: Num) -> Any:
    """A value as one Python scalar, for a choice that shapes the plan. Raises `Split` if a group's samples differ."""
    if not isinstance(value, ndarray):
        return value.settle() if isinstance(value, Symbolic) else value
    first = value.flat[0]
    if (value != first).any():
        raise Split(value.reshape(-1))
    return first.item()


def ever(condition: Num) -> bool:
    """Whether the condition holds in some frame."""
    if isinstance(condition, ndarray):
        return bool(settled(concrete(condition.any(-1))))
    return bool(condition)


def always(condition: Num) -> bool:
    """Whether the condition holds in every frame."""
    if isinstance(condition, ndarray):
        return bool(settled(concrete(condition.all(-1))))
    return bool(condition)


def maybe(condition: Num) -> bool:
    """`ever`, for work that is harmless where it is not needed. A tape always does it, and so need not branch."""
    return condition is True or isinstance(condition, Symbolic) or ever(condition)


def require(condition: Num, message: str, *values: object) -> None:
    """Raises an `InputError` unless the condition always holds; `message` is formatted with the offending values."""
    if not isinstance(condition, ndarray):
        if not condition:
            raise InputError(message.format(*values))
    elif not condition.all():
        if condition.ndim == 2:
            raise Split
        frame = int(condition.argmin())
        raise InputError(message.format(*at_frame(values, frame)) + f" (frame {frame})")


def map_arrays(item: T, function: Callable[[Array], Any]) -> T:
    """A copy of nested dataclasses, tuples and lists, with the function applied to every array in them."""
    kind: Any = type(item)
    result: Any = item
    if isinstance(item, ndarray):
        result = function(item)
    elif isinstance(item, (tuple, list)):
        result = kind([part if type(part) in _SCALARS else map_arrays(part, function) for part in item])
    elif names := _field_names(kind):
        result = kind(*[map_arrays(getattr(item, name), function) for name in names])
    return result  # type: ignore[no-any-return]


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple([field.name for field in dataclasses.fields(kind)]) if dataclasses.is_dataclass(kind) else ()


def at_frame(item: T, frame: int) -> T:
    """One sample's primitive, or other nested values, as they are in one frame."""
    return map_arrays(item, lambda values: values[frame].item())


def where(condition: Num, yes: Num, no: Num) -> Num:
    """`yes if condition else no`, which also works on values that differ from frame to frame."""
    if isinstance(condition, ndarray):
        return np.where(condition, yes, no)
    if isinstance(condition, Symbolic):
        return condition.select(yes, no)
    return yes if condition else no


absolute: Callable[[Num], Num] = abs  # type: ignore[assignment]


def minimum(a: Num, b: Num) -> Num:
    if isinstance(a, ndarray) or isinstance(b, ndarray):
        return np.minimum(a, b)
    less = a < b
    return a if less is True else b if less is False else where(less, a, b)


def maximum(a: Num, b: Num) -> Num:
    if isinstance(a, ndarray) or isinstance(b, ndarray):
        return np.maximum(a, b)
    more = a > b
    return a if more is True else b if more is False else where(more, a, b)


def clip(value: Num, low: Num, high: Num) -> Num:
    if type(value) in _SCALARS and type(low) in _SCALARS and type(high) in _SCALARS:  # Planning's commonest call.
        value = value if value > low else low
        return value if value < high else high
    return minimum(maximum(value, low), high)


def floor(value: Num) -> Num:
    """Rounds down to an integer."""
    return np.floor(value).astype(np.int64) if isinstance(value, ndarray) else math.floor(value)


def ceil(value: Num) -> Num:
    """Rounds up to an integer."""
    return np.ceil(value).astype(np.int64) if isinstance(value, ndarray) else math.ceil(value)


def rint(value: Num) -> Num:
    """Rounds to an integer, halves to even."""
    return np.rint(value).astype(np.int64) if isinstance(value, ndarray) else round(value)


def round_away(value: Num) -> Num:
    """Rounds to an integer, halves away from zero."""
    return where(value < 0, -1, 1) * floor(absolute(value) + 0.5)


def sqrt(value: Num) -> Num:
    if isinstance(value, ndarray):
        return np.sqrt(value)
    return value.apply(math.sqrt) if isinstance(value, Symbolic) else math.sqrt(value)


def total(values: Iterable[Num], start: Num = 0) -> Num:
    """A left-to-right sum. From Python 3.12 `sum` compensates for rounding on floats, and so differs from arrays."""
    return reduce(add, values, start)


def elementwise(function: Callable[[float], float]) -> Callable[[Num], Num]:
    """Makes a function such as `math.sin` work on per-frame values. With NumPy's, batches could round differently."""

    def apply(value: Num) -> Num:
        if isinstance(value, ndarray):
            return np.fromiter(map(function, value.ravel().tolist()), np.float64, value.size).reshape(value.shape)
        return value.apply(function) if isinstance(value, Symbolic) else function(value)

    return apply


exp = elementwise(math.exp)
log = elementwise(math.log)
cos = elementwise(math.cos)
sin = elementwise(math.sin)
tan = elementwise(math.tan)
normal_quantile = elementwise(standard_quantile)


def cos_sin(degrees: Num) -> tuple[Num, Num]:
    """The cosine and sine of an angle, exact at quarter turns."""
    radians, quarter = degrees % 360 * (math.pi / 180), degrees % 90 == 0
    c, s = cos(radians), sin(radians)
    # Always floats: integers multiply by other code on a tape, which could then not serve both kinds of angle.
    return where(quarter, rint(c) + 0.0, c), where(quarter, rint(s) + 0.0, s)


def _over_frames(combine: Callable[..., Array]) -> Callable[[Num], Num]:
    def apply(value: Num) -> Num:
        if not isinstance(value, ndarray):
            return value
        if not value.size:  # A clip with no frames left.
            return 0
        return combine(value, -1, keepdims=True) if value.ndim == 2 else combine(value).item()

    return apply


least_over_frames = _over_frames(np.min)
most_over_frames = _over_frames(np.max)
mean_over_frames = _over_frames(np.mean)


def largest(value: Num) -> Any:
    """The maximum over all frames and samples, as a Python scalar."""
    return value.max().item() if isinstance(value, ndarray) else value


def to_float32(value: Num) -> Num:
    """The nearest `float32`, held as a `float64`."""
    if isinstance(value, ndarray):
        return value.astype(np.float32).astype(np.float64)
    return value.apply(to_float32) if isinstance(value, Symbolic) else float(np.float32(value))
