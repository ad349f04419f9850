"""Records: everything that one call drew, as JSON, and the draws that write and read it.

Later releases must open version 1, so nothing that it holds may change its meaning.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas, in_words
from augcfg._ir.numbers import Key, Num, Nums, plain
from augcfg._ir.target_view import TargetView
from augcfg._random.call_args import array_of
from augcfg._random.draws import Draws, StepNode
from augcfg._random.values import LARGEST, Arg, Domain, parts
from augcfg._runtime import record_format
from augcfg._runtime.engine import CallDraws
from augcfg._runtime.record_format import VERSION, damaged, fingerprints, read_like, written
from augcfg._targets.declared import DeclaredTargets
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.sample import Sample

T = TypeVar("T")
_UNIT = Domain(ge=0, le=1 - 2.0**-53)
_ANY = Domain(ge=-LARGEST)


@dataclass(slots=True)
class Recording(CallDraws):
    uses_record = True
    kept: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """By step, section and name."""
    used_args: dict[str, Any] = field(default_factory=dict)

    def draws(self, node: StepNode, canvas: Canvas) -> Draws:
        return RecordingDraws(node, self, canvas)

    def added_results(self, steps: DrawnSteps) -> dict[str, Any]:
        record = {
            "version": VERSION,
            "steps": fingerprints(steps.pipeline.nodes),
            "input": record_format.written_input(steps.start),
            "taken": list(dict.fromkeys(item.step for item in steps.primitives)),
            "args": self.used_args,
            "draws": self.kept,
        }
        return {"record": record}


class RecordingDraws(Draws):
    __slots__ = ()
    context: Recording

    def value(self, name: str, length: int | None = None) -> Any:
        value = super().value(name, length)
        if name not in self.node.constants:
            self._keep("values", _value_name(name, value), written(value))
            for part in parts(getattr(self.node.model, name)):
                if isinstance(part, Arg):
                    self.context.used_args[part.name] = array_of(self.context.args[part.name]).tolist()
        return value

    def unit(self, name: str, per_frame: bool = False) -> Num:
        unit = super().unit(name, per_frame)
        self._keep("units", name, written(unit))
        return unit

    def noise_key(self, name: str = "noise", per_frame: bool = True) -> Key:
        key = super().noise_key(name, per_frame)
        self._keep("keys", name, [f"{each:016x}" for each in np.atleast_1d(np.uint64(plain(key))).tolist()])
        return key

    def observe(self, name: str, length: int, look: Callable[[TargetView], Nums]) -> Nums:
        seen = super().observe(name, length, look)
        self._keep("observed", name, written(seen))
        return seen

    def _keep(self, section: str, name: str, value: Any) -> None:
        self.context.kept.setdefault(self.node.path, {}).setdefault(section, {})[name] = value


@dataclass(slots=True, kw_only=True)
class Replay(CallDraws):
    uses_record = True
    start: Canvas
    """The input of the recorded call."""
    kept: Mapping[str, Mapping[Any, Mapping[str, Any]]]

    @classmethod
    def read(cls, record: Any, nodes: Sequence[StepNode]) -> Self:
        checked = record_format.read(record, nodes)
        return cls(0, checked.args, start=checked.input.canvas(), kept=checked.draws)

    def draws(self, node: StepNode, canvas: Canvas) -> Draws:
        return ReplayDraws(node, self, canvas)

    def open(self, declared: DeclaredTargets, given: Mapping[str, Any]) -> Sample:
        sample = declared.open(given, self.args)
        recorded, found = self.start, sample.start
        if (found.kind, found.size, found.frames) != (recorded.kind, recorded.size, recorded.frames):
            raise InputError(f"the record is of {_described(recorded)}, but this is {_described(found)}; pass the same")
        return sample


class ReplayDraws(Draws):
    """Gives what the record holds. A fresh draw shows the form that it must have, so damage never reaches a kernel."""

    __slots__ = ()
    context: Replay

    def value(self, name: str, length: int | None = None) -> Any:
        fresh = super().value(name, length)
        if name in self.node.constants:
            return fresh
        return self._kept(
            "values", _value_name(name, fresh), lambda kept: read_like(kept, fresh, self.node.domains[name])
        )

    def unit(self, name: str, per_frame: bool = False) -> Num:
        fresh = super().unit(name, per_frame)
        return cast(Num, self._kept("units", name, lambda kept: read_like(kept, fresh, _UNIT)))

    def noise_key(self, name: str = "noise", per_frame: bool = True) -> Key:
        fresh = super().noise_key(name, per_frame)
        return self._kept("keys", name, lambda kept: record_format.read_keys(kept, fresh))

    def observe(self, name: str, length: int, look: Callable[[TargetView], Nums]) -> Nums:
        return self._kept("observed", name, lambda kept: () if kept == [] else read_like(kept, (0.0,) * length, _ANY))

    def _kept(self, section: str, name: str, read: Callable[[Any], T]) -> T:
        place = f"draws[{self.node.path!r}].{section}[{name!r}]"
        kept = self.context.kept.get(self.node.path, {}).get(section, {})
        if name not in kept:
            raise InputError(f"the record has no {place}; it is damaged, or was made for targets with other channels")
        try:
            return read(kept[name])
        except ValueError as error:
            raise damaged(f"{place} {error}") from None


def _value_name(name: str, value: Any) -> str:
    """Images with different numbers of channels draw vectors of different lengths for one argument."""
    return f"{name}[{len(value)}]" if isinstance(value, tuple) else name


def _described(canvas: Canvas) -> str:
    return f"{in_words(canvas.size, canvas.frames)} ({canvas.kind})"
