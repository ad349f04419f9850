"""Lowers a user's own operator. Kernels trust what built-in operators yield, so all that this one yields is checked."""

import traceback
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

import numpy as np

from augcfg._compiler.hidden_state import hidden_state
from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.dtypes import DTypeName, representable
from augcfg._ir.geometry import Border, Interpolation, Move, Policy, Resize, Warp
from augcfg._ir.instructions import Clamp, Instruction, Linear, Mix, channels_after
from augcfg._ir.numbers import Array, Num, Nums, Split, Symbolic, Untraceable, concrete, floor, map_arrays, require
from augcfg._ir.primitives import Convolve, Host, Pointwise, Primitive
from augcfg._model.base import Lowering
from augcfg._random.draws import Draws
from augcfg._random.values import LARGEST

_RESIZE_OUTSIDE = (
    "a Resize to {} at the scale {} and offset {} is empty, or leaves its input of size {}; "
    "make it with Resize.between(canvas.size, ...)"
)


def lower_user_operator(draw: Draws, canvas: Canvas) -> Lowering:
    context, model = draw.context, draw.node.model
    traces = isinstance(context.key, Symbolic)
    if context.is_group and not model.valid_on_arrays:
        raise Split
    if traces and (state := hidden_state(model)):
        raise Untraceable(f"{draw.node.label} uses {state}, so it may depend on more than its arguments and draws")
    check = _Checker(canvas, len(concrete(context.key)) if context.is_group else None)
    try:
        items = model.lower(draw, canvas)
        if not isinstance(items, Iterable):
            raise InputError(f"lower must yield its primitives, but it returned {items!r:.80}")
        for item in items:
            yield item if isinstance(item, Draws) else check.primitive(item)
    except Exception as error:
        if traces:  # A real error is raised again when the sample is planned in Python.
            raise Untraceable(f"{draw.node.label} cannot be traced: {error}") from None
        # Using an array as a scalar has no exception class of its own, so the message is all there is to go by.
        misread = isinstance(error, TypeError | ValueError) and "array" in str(error)
        if not misread or not (context.is_group or canvas.frames):
            raise
        draw.alone()
        place = traceback.extract_tb(error.__traceback__)[:2][-1]
        raise InputError(
            f"{place.filename}:{place.lineno} needs one number, but has a value that changes from frame to frame; use "
            "where, ever, always or elementwise from augcfg.lowering, or declare it with Numeric(per_frame=False)"
        ) from None


class _Checker:
    """Validates a user's primitives, and returns them with tuples in place of lists."""

    def __init__(self, canvas: Canvas, samples: int | None) -> None:
        self.canvas, self.samples = canvas, samples

    def primitive(self, item: Any) -> Primitive:
        match item:
            case Pointwise(program, dtype):
                return replace(item, program=self._program(program), dtype=_dtype(dtype))
            case Convolve(terms, dtype):
                return Convolve(tuple(map(self._term, _listed("Convolve's terms", terms))), _dtype(dtype))
            case Move():
                return self._move(item)
            case Resize():
                return self._resize(item)
            case Warp(size, matrix, interpolation, border):
                ndim = len(self.canvas.size)
                _one_of("Warp's interpolation", interpolation, Interpolation)
                rows = self._rows("Warp's matrix", _listed("Warp's matrix", matrix, ndim), ndim + 1)
                return replace(item, size=self._size("Warp", size), matrix=rows, border=self._border(border))
            case Host(function, arguments):
                advice = "bind other arrays to the function with functools.partial"
                arguments = _listed("Host's arguments", arguments, empty=True)
                arguments = map_arrays(arguments, lambda part: self._varying("Host's argument", part, advice))
                return Host(function, arguments)
        if isinstance(item, Primitive):  # From a built-in operator that this one extends.
            return item
        advice = "put it in Pointwise([...])" if isinstance(item, Instruction) else "see augcfg.lowering"
        raise InputError(f"lower yielded a {type(item).__name__}, which is not a primitive; {advice}")

    def _program(self, given: Any) -> tuple[Instruction, ...]:
        program, channels = [], self.canvas.channels
        for item in _listed("Pointwise's program", given, empty=True):
            match item:
                case Linear(gain, bias):
                    item = Linear(*self._rows("Linear's gain and bias, one a channel,", (gain, bias), channels))
                case Mix(rows):
                    what = "each row of Mix, a weight a channel and then an offset,"
                    item = Mix(self._rows(what, _listed("Mix's rows", rows), channels + 1))
                case Clamp(low, high) if not (np.all(low == -np.inf) and np.all(high == np.inf)):
                    item = Clamp(*self._numbers("Clamp", (low, high), 2))
                case _ if not isinstance(item, Instruction):
                    raise InputError(f"Pointwise takes instructions such as Linear, not a {type(item).__name__}")
            program.append(item)
            channels = channels_after(item, channels)
        return tuple(program)

    def _term(self, term: Any) -> tuple[Nums, ...]:
        given = _listed("a term of Convolve, a window an axis,", term, len(self.canvas.size))
        windows = tuple([self._numbers("a window of Convolve", window) for window in given])
        for window in windows:
            require(len(window) % 2 == 1, "a window of Convolve must have an odd length, not {}", len(window))
        return windows

    def _move(self, move: Move) -> Move:
        size, ndim = self.canvas.size, len(self.canvas.size)
        step, axes = self._integers("Move's step", move.step), tuple(move.axes)
        if sorted(axes) != list(range(ndim)):
            raise InputError(f"Move's axes must be {tuple(range(ndim))} in some order, not {axes}")
        for direction in step:
            require(abs(direction) == 1, "each of Move's steps must be 1 or -1, not {}", direction)
        start = self._integers("Move's start", move.start)
        move = replace(move, size=self._size("Move", move.size), start=start, step=step, axes=axes)
        if move.border is not None:
            return replace(move, border=self._border(move.border))
        box, message = move.covered(), "Move reads from {} to {} of an input of size {}, so it needs a Border"
        for low, high, extent in zip(box.low, box.high, size, strict=True):
            require((low >= 0) & (high <= extent), message, box.low, box.high, size)
        return move

    def _resize(self, resize: Resize) -> Resize:
        _one_of("Resize's interpolation", resize.interpolation, Interpolation)
        size, limits = self._size("Resize", resize.size), self.canvas.size
        scale, offset = self._rows("Resize's scale and offset", (resize.scale, resize.offset), len(size))
        for extent, step, first, limit in zip(size, scale, offset, limits, strict=True):
            self._same_in_all_frames("Resize's scale and offset", step + first)
            fits = (extent > 0) & (step > 0) & (first >= 0) & (first + extent * step <= limit * (1 + 1e-9))
            require(fits, _RESIZE_OUTSIDE, size, scale, offset, limits)
        return replace(resize, size=size, scale=scale, offset=offset, antialias=bool(resize.antialias))

    def _same_in_all_frames(self, what: str, value: Num) -> None:
        if isinstance(value, np.ndarray) and value.shape != (self.samples, 1):
            raise InputError(f"{what} cannot change from frame to frame; use Numeric(per_frame=False)")

    def _border(self, border: Any) -> Border:
        if not isinstance(border, Border):
            raise InputError(f"a border must be a Border, such as Border('edge'), not {border!r:.80}")
        _one_of("Border's policy", border.policy, Policy)
        if border.policy != "pad":
            return Border(border.policy)
        fill = self._numbers("Border's fill, one a channel,", border.fill, self.canvas.channels)
        return replace(border, fill=tuple([representable(value, self.canvas.dtype) for value in fill]))

    def _size(self, owner: str, given: Any) -> Nums:
        size = self._integers(f"{owner}'s size", given)
        for extent in size:
            self._same_in_all_frames(f"{owner}'s size", extent)
            require(extent >= 0, owner + "'s size cannot be negative, as {} is", size)
        return size

    def _integers(self, what: str, given: Any) -> Nums:
        values = self._numbers(what, given, len(self.canvas.size))
        for value in values:
            require(value % 1 == 0, what + " must be whole pixels, not {}", value)
        return tuple(map(floor, values))

    def _rows(self, what: str, rows: Iterable[Any], length: int) -> tuple[Nums, ...]:
        return tuple([self._numbers(what, row, length) for row in rows])

    def _numbers(self, what: str, given: Any, length: int | None = None) -> Nums:
        return tuple([self._number(what, value) for value in _listed(what, given, length)])

    def _number(self, what: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim:
            value = self._varying(what, value, "give a vector as a list")
        elif isinstance(value, np.ndarray | np.generic):
            value = value.item()
        elif not isinstance(value, Real | Symbolic):
            raise InputError(f"{what} must hold numbers, not {value!r:.80}")
        require(abs(value) <= LARGEST, what + " must be finite and within ±1e30, not {}", value)
        return value

    def _varying(self, what: str, values: Array, advice: str) -> Num:
        frames = self.canvas.frames
        if values.shape not in ((frames,), (self.samples, 1), (self.samples, frames)):
            raise InputError(f"an array in {what} means a value a frame, but has the shape {values.shape}; {advice}")
        return values


def _listed(what: str, given: Any, length: int | None = None, empty: bool = False) -> tuple[Any, ...]:
    if not isinstance(given, tuple | list):
        advice = "; an array means a value a frame, so call .tolist() on it" if isinstance(given, np.ndarray) else ""
        raise InputError(f"{what} must be a list or a tuple, not a {type(given).__name__}{advice}")
    if length not in (None, len(given)) or not (given or empty):
        raise InputError(f"{what} must have {length or 'some'} entries, not {len(given)}")
    return tuple(given)


def _one_of(what: str, given: Any, choices: Any) -> None:
    if given not in get_args(choices):
        raise InputError(f"{what} must be one of {', '.join(get_args(choices))}, not {given!r:.80}")


def _dtype(given: Any) -> Any:
    if given is None:
        return None
    _one_of("dtype", np.dtype(given).name, DTypeName)
    return np.dtype(np.dtype(given).name)
