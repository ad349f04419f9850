"""Records: everything that one call drew, as JSON, and the draws that write and read it.

Later releases must open version 1, so nothing that it holds may change its meaning.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from augcfg._core.canvas import Canvas, in_words
from augcfg._core.draws import Draws, Node, Samples
from augcfg._core.errors import InputError
from augcfg._core.given import array_of
from augcfg._core.numbers import Num, Nums
from augcfg._core.primitives import Lowered
from augcfg._core.scene import Scene
from augcfg._core.values import LARGEST, Arg, Domain, parts
from augcfg._plan import record_format
from augcfg._plan.record_format import VERSION, damaged, fingerprints, read_like, written

T = TypeVar("T")
_UNIT = Domain(ge=0, le=1 - 2.0**-53)
_ANY = Domain(ge=-LARGEST)


@dataclass(slots=True)
class Recording(Samples):
    draws: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """By step, section and name."""
    used_args: dict[str, Any] = field(default_factory=dict)

    def written(self, nodes: Sequence[Node], start: Canvas, primitives: Sequence[Lowered]) -> dict[str, Any]:
        return {
            "version": VERSION,
            "steps": fingerprints(nodes),
            "input": record_format.written_input(start),
            "taken": [step for step in dict.fromkeys(item.step for item in primitives) if step != "output"],
            "args": self.used_args,
            "draws": self.draws,
        }


class RecordingDraws(Draws):
    __slots__ = ()
    samples: Recording

    def value(self, name: str, length: int | None = None) -> Any:
        value = super().value(name, length)
        if name not in self.node.constants:
            self._keep("values", _value_name(name, value), written(value))
            for part in parts(getattr(self.node.model, name)):
                if isinstance(part, Arg):
                    self.samples.used_args[part.name] = array_of(self.samples.args[part.name]).tolist()
        return value

    def unit(self, name: str, per_frame: bool = False) -> Num:
        unit = super().unit(name, per_frame)
        self._keep("units", name, written(unit))
        return unit

    def noise_key(self, name: str = "noise", per_frame: bool = True) -> Num:
        key = super().noise_key(name, per_frame)
        self._keep("keys", name, [f"{each:016x}" for each in np.atleast_1d(np.uint64(key)).tolist()])
        return key

    def observe(self, name: str, length: int, look: Callable[[Scene], Nums]) -> Nums:
        seen = super().observe(name, length, look)
        self._keep("observed", name, written(seen))
        return seen

    def _keep(self, section: str, name: str, value: Any) -> None:
        self.samples.draws.setdefault(self.node.path, {}).setdefault(section, {})[name] = value


@dataclass(slots=True, kw_only=True)
class Replay(Samples):
    start: Canvas
    draws: Mapping[str, Mapping[Any, Mapping[str, Any]]]

    @staticmethod
    def read(record: Any, nodes: Sequence[Node]) -> "Replay":
        checked = record_format.read(record, nodes)
        return Replay(0, checked.args, start=checked.input.canvas(), draws=checked.draws)

    def check_input(self, given: Canvas) -> None:
        start = self.start
        if (given.kind, given.size, given.frames) != (start.kind, start.size, start.frames):
            raise InputError(f"the record is of {_described(start)}, but this is {_described(given)}; pass the same")


class ReplayDraws(Draws):
    """Gives what the record holds. A fresh draw shows the form that it must have, so damage never reaches a kernel."""

    __slots__ = ()
    samples: Replay

    def value(self, name: str, length: int | None = None) -> Any:
        fresh = super().value(name, length)
        if name in self.node.constants:
            return fresh
        return self._kept(
            "values", _value_name(name, fresh), lambda kept: read_like(kept, fresh, self.node.domains[name])
        )

    def unit(self, name: str, per_frame: bool = False) -> Num:
        fresh = super().unit(name, per_frame)
        return self._kept("units", name, lambda kept: read_like(kept, fresh, _UNIT))

    def noise_key(self, name: str = "noise", per_frame: bool = True) -> Num:
        fresh = super().noise_key(name, per_frame)
        return self._kept("keys", name, lambda kept: record_format.read_keys(kept, fresh))

    def observe(self, name: str, length: int, look: Callable[[Scene], Nums]) -> Nums:
        return self._kept("observed", name, lambda kept: () if kept == [] else read_like(kept, (0.0,) * length, _ANY))

    def _kept(self, section: str, name: str, read: Callable[[Any], T]) -> T:
        place = f"draws[{self.node.path!r}].{section}[{name!r}]"
        kept = self.samples.draws.get(self.node.path, {}).get(section, {})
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
