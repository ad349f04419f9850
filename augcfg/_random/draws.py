"""Turns a step's argument values into numbers for the samples being planned."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas
from augcfg._ir.mixing import Snapshot
from augcfg._ir.numbers import Array, Key, Num, Nums, Split, Symbolic, Untraceable, clip, ever, floor, round_away
from augcfg._ir.primitives import Lowered
from augcfg._ir.target_view import TargetView
from augcfg._random import keys
from augcfg._random.call_args import checked, unpack
from augcfg._random.distributions import drawn, weighted
from augcfg._random.schedules import in_epoch
from augcfg._random.values import LARGEST, Arg, Beta, Domain, Frames, Ramp, Schedule, parts, shape_of

Look = Callable[[TargetView], Sequence[Num] | Array]


@dataclass(slots=True)
class StepNode:
    """A step, or a model nested in one, prepared once when the config is compiled."""

    model: Any
    path: str
    """Such as `/mirror`, and unique in its config. It is hashed into the step's draws."""
    label: str
    """How messages name the step."""
    domains: dict[str, Domain]
    constants: dict[str, Any]
    """The arguments that need no draw."""
    children: dict[str, list["StepNode"]]
    is_user_operator: bool = False
    """Whether the model is a user's own, and not built in."""
    epochs: tuple[int, int | None] | None = None
    """The first epoch in which the step runs, and the first in which it no longer does. `None` is all of them."""
    decides_per_batch: bool = False
    salt: int = 0
    """Mixed into the sample's key, though not into the batch's, so that each copy of a view has its own draws."""
    only: tuple[str, ...] | None = None
    """The images that it changes, by its own `only` or that of a group around it. `None` is all of them."""
    repeats: dict[int, "StepNode"] = field(default_factory=dict, init=False, repr=False, compare=False)
    """What `Draws.again` has made of it."""

    def parts(self) -> Iterator[Any]:
        """The value of each numeric argument, and every value nested in one."""
        return (part for name in self.domains for part in parts(getattr(self.model, name)))


class Mixer(Protocol):
    """Gives the samples that a step mixes, while one sample is lowered."""

    passed: list[StepNode]
    """The steps that the sample has come through, which a partner must too. Lowering keeps this and the next."""
    lowered: list[Lowered]

    def own(self, draw: "Draws") -> Snapshot: ...

    def partner(self, draw: "Draws", number: int) -> Snapshot: ...


@dataclass(slots=True)
class DrawContext:
    """Where the draws of one sample, or of a group planned together, come from: its key and the call's `args`.

    Subclasses write the draws into a record, or read them back from one.
    """

    uses_record: ClassVar[bool] = False
    key: Key
    args: Mapping[str, Any]
    """For a group, each entry has one value a sample."""
    epoch: int = 0
    batch_key: Key | None = None
    """The key of the batch's first sample, which `per: batch` draws come from. `None` stands for `key`."""
    targets: TargetView | None = None
    """Set while the main target is lowered, if the sample has other targets."""
    observed: dict[tuple[str, str], Nums] = field(default_factory=dict)
    """What each step found in `targets`, so that all of a sample's images get the same answer."""
    mixer: Mixer | None = None
    """Set if a step may mix, and the sample's pixels are at hand."""

    @property
    def is_group(self) -> bool:
        return isinstance(self.key, np.ndarray)

    def draws(self, node: StepNode, canvas: Canvas) -> "Draws":
        return Draws(node, self, canvas)

    def alone(self, step: str, why: str) -> None:
        """Leaves any group or trace, so that the sample is planned again by itself on plain Python numbers."""
        if self.is_group:
            raise Split
        if isinstance(self.key, Symbolic):
            raise Untraceable(f"{step} {why}")


class Draws:
    """An operator's access to its argument values and to random numbers.

    Each number is a plain one, or an array where it differs from frame to frame or within a batch.
    """

    __slots__ = ("_root", "canvas", "channel", "context", "node")

    def __init__(self, node: StepNode, context: DrawContext, canvas: Canvas, root: Key | None = None) -> None:
        self.node = node
        self.context = context
        self.canvas = canvas
        self.channel: int | None = None
        self._root = root if root is not None else context.key ^ node.salt if node.salt else context.key

    def value(self, name: str, length: int | None = None) -> Any:
        """The argument as a number or nested tuples of numbers. A draw for a whole vector is made `length` times."""
        node = self.node
        if name in node.constants:
            return node.constants[name]
        return self._resolve(getattr(node.model, name), name, (), length)

    def vector(self, name: str, length: int, one_for: str = "axis") -> Nums:
        """The argument as exactly `length` numbers. A single number stands for all of them."""
        value = self.value(name, length)
        if not isinstance(value, tuple):
            return (value,) * length
        if len(value) == length:
            return value
        if len(value) == 1:
            return value * length
        planar = one_for == "channel" and ever(self.canvas.size[0] == len(value))
        hint = "; if the array has its channels first, set input.layout to CHW" if planar else ""
        raise InputError(f"{name} has {len(value)} values, but needs one, or one for each {one_for} ({length}){hint}")

    def per_channel(self, name: str) -> Nums:
        """The argument as one number for each channel. A single number stands for all of them."""
        return self.vector(name, self.canvas.channels, "channel")

    def unit(self, name: str, per_frame: bool = False) -> Num:
        """A random number in `[0, 1)`. Each name gives another."""
        return keys.to_unit(self._key(name, (), per_frame))

    def units(self, names: Sequence[str]) -> Num:
        """For groups only: the `unit` of each name, as the columns of one array."""
        streams = np.array([keys.name_key(self.node.path, name) for name in names], np.uint64)
        return keys.to_unit(keys.branch(self._root ^ streams, 0))

    def integer(self, name: str, low: Num, high: Num, per_frame: bool = False) -> Num:
        """A random integer from `low` to `high`, both included."""
        return low + floor(self.unit(name, per_frame) * (high - low + 1))

    def happens(self, name: str, chance: Num) -> Num:
        """True with the probability `chance`."""
        return self.unit(name) < chance

    def pick(self, name: str, weights: Sequence[float]) -> Num:
        """A random index, in proportion to its weight."""
        return weighted(self.unit(name), weights)

    def noise_key(self, name: str = "noise", per_frame: bool = True) -> Key:
        """A 64-bit key for each frame, or for the sample, to hash pixels with."""
        return self._key(name, (), per_frame)

    def observe(self, name: str, length: int, look: Look) -> Nums:
        """The `length` floats that `look` finds in the other targets, or `()`. They go into a record, as draws do."""
        context, place = self.context, (self.node.path, name)
        if context.targets is not None and place not in context.observed:
            self.alone()
            context.observed[place] = _observation(name, length, look(context.targets))
        return context.observed.get(place, ())

    def own_sample(self) -> Snapshot:
        """The sample as it stands, for a `Blend` or a `Paste`."""
        if self.context.mixer is None:
            self.alone("mixes samples")
            return Snapshot(self.canvas.size, self.canvas.frames, "the sample")
        return self.context.mixer.own(self)

    def partner(self, number: int = 0) -> Snapshot:
        """Another sample, drawn from the pool, as it stands at this step. Each number draws another."""
        if self.context.mixer is None:
            self.alone("mixes samples")
            raise InputError("it mixes several samples, so it cannot be inverted")
        return self.context.mixer.partner(self, number)

    def nested(self, field: str) -> list[Self]:
        """The draws of each model in a field that lists steps or transforms."""
        return [type(self)(child, self.context, self.canvas) for child in self.node.children[field]]

    def again(self, number: int) -> Self:
        """The same arguments with draws of their own, for a step that does something several times."""
        node = self.node
        if number not in node.repeats:
            node.repeats[number] = replace(node, path=f"{node.path}*{number}")
        return type(self)(node.repeats[number], self.context, self.canvas)

    def for_batch(self) -> Self:
        """The same step with the draws of the batch's first sample, for what all the samples must share."""
        return type(self)(self.node, self.context, self.canvas, self.context.batch_key)

    def for_channel(self, channel: int) -> Self:
        """The same step with one channel's `per: channel` draws, for an argument whose vector is by axis."""
        own = type(self)(self.node, self.context, self.canvas)
        own.channel = channel
        return own

    def alone(self, why: str = "needs Python") -> None:
        """Leaves any group or trace, so that the sample is planned again by itself on plain Python numbers."""
        self.context.alone(self.node.label, why)

    def _key(self, name: str, element: tuple[int, ...], per_frame: bool) -> Key:
        frames = self.canvas.frames if per_frame else None
        stream = self._root ^ keys.name_key(self.node.path, name, *element)
        return keys.branch(stream, 0 if frames is None else np.arange(frames or 1, dtype=np.uint64))

    def _resolve(self, value: Any, name: str, element: tuple[int, ...], length: int | None) -> Any:
        """Draws any form of value. `element` is its position within the argument, which is part of its key."""
        if isinstance(value, (int, float, str)):
            return value
        if isinstance(value, tuple):
            return tuple([self._resolve(part, name, (*element, i), None) for i, part in enumerate(value)])
        if isinstance(value, Frames):
            return self._by_frame(np.array(value.values), name, 0)
        if isinstance(value, Arg):
            # Negative positions are a ramp's ends, which may be vectors. Any other is one number of a vector.
            return self._from_call(value, name, whole=max(element, default=-1) < 0)
        if isinstance(value, Schedule):
            return self._resolve(in_epoch(value, self.context.epoch), name, element, length)
        if isinstance(value, Ramp):
            first = self._resolve(value.first, name, (*element, -1), length)
            return self._ramp(first, self._resolve(value.last, name, (*element, -2), length), name)
        domain = self.node.domains[name]
        if value.per == "channel":
            if self.channel is None:
                return self._resolve(
                    (replace(value, per="sample"),) * (length or self.canvas.channels), name, element, None
                )
            element = *element, self.channel
        elif length is not None and not (domain.shared_draw or shape_of(value)):
            return self._resolve((value,) * length, name, element, None)
        key = Draws._key(self.for_batch() if value.per == "batch" else self, name, element, value.per == "frame")
        if value.per == "batch" and type(key) is int and isinstance(value, Beta):
            return _drawn_once(value, key, domain)
        return drawn(value, key, domain)

    def _ramp(self, first: Any, last: Any, name: str) -> Any:
        if isinstance(first, tuple) or isinstance(last, tuple):
            shapes = shape_of(first), shape_of(last)
            if all(shapes) and shapes[0] != shapes[1]:
                raise InputError("{} is a ramp between the shapes {} and {}, which must be equal".format(name, *shapes))
            length = len(first if isinstance(first, tuple) else last)
            ends = (end if isinstance(end, tuple) else (end,) * length for end in (first, last))
            return tuple([self._ramp(a, b, name) for a, b in zip(*ends, strict=True)])
        frames = self.canvas.frames or 1
        if frames == 1:
            return first
        share = np.arange(frames) / (frames - 1)
        value = clip(first + (last - first) * share, *self.node.domains[name].bounds)
        return round_away(value) if self.node.domains[name].integer else value

    def _by_frame(self, values: Array, name: str, axis: int) -> Any:
        """Unpacks values whose frames lie along `axis`, after any samples."""
        given, frames = values.shape[axis], self.canvas.frames
        if given != (1 if frames is None else frames):
            raise InputError(f"{name} has values for {given} frames, but {_frame_count(self.canvas)}")
        if frames is None and axis == 0:
            return unpack(values[0], 0)
        return unpack(values, axis + 1)

    def _from_call(self, arg: Arg, name: str, whole: bool) -> Any:
        domain, is_group, per_frame = self.node.domains[name], self.context.is_group, arg.per == "frame"
        if not whole:
            domain = replace(domain, rank=0)
        if arg.name not in self.context.args:
            given = ", ".join(map(repr, self.context.args)) or "nothing"
            raise InputError(f"{name} is taken from args[{arg.name!r}], but the call's args have {given}")
        try:
            values = checked(self.context.args[arg.name], domain, is_group + per_frame)
        except ValueError as error:
            self.alone()
            raise InputError(f"{name} is taken from args[{arg.name!r}], which {error}") from None
        if per_frame:
            return self._by_frame(values, name, int(is_group))
        return unpack(values[:, None], 2) if is_group else unpack(values, 0)


_drawn_once = lru_cache(16)(drawn)
"""For a dear draw that all the samples of a batch make."""


def _observation(name: str, length: int, found: Any) -> Nums:
    """What a step saw in the targets, as the plain floats that a record can hold."""
    try:
        values = tuple(map(float, found))
        if len(values) in (0, length) and all(abs(value) <= LARGEST for value in values):
            return values
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"the function that observes {name!r} must return {length} finite numbers or none, not {found!r:.80}"
    )


def _frame_count(canvas: Canvas) -> str:
    if canvas.frames is None:
        return "a still has 1; pass a clip as video="
    if canvas.kind == "points" and "F" not in canvas.axis_names:
        return f"the first per-frame argument has {canvas.frames}"
    return f"the {'sequence of points' if canvas.kind == 'points' else canvas.kind} has {canvas.frames}"
