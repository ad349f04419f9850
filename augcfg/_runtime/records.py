"""Records: everything that one call drew, as JSON, and the draws that write and read it.

Later releases must open version 1, so nothing that it holds may change its meaning.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

import numpy as np

from augcfg._errors import InputError
from augcfg._ir.canvas import Canvas, in_words
from augcfg._ir.numbers import Key, Num, Nums, concrete
from augcfg._random.call_args import array_of
from augcfg._random.draws import Draws, Look, StepNode
from augcfg._random.schedules import in_epoch
from augcfg._random.values import LARGEST, Arg, Domain, parts
from augcfg._runtime import record_format
from augcfg._runtime.engine import CallDraws
from augcfg._runtime.mixer import SampleMixer
from augcfg._runtime.pool import Item, Pool
from augcfg._runtime.record_format import VERSION, damaged, fingerprints, from_json, to_json
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.sample import Sample

T = TypeVar("T")
_UNIT = Domain(ge=0, le=1 - 2.0**-53)
_ANY = Domain(ge=-LARGEST)


@dataclass(slots=True)
class Recording(CallDraws):
    """Fresh draws, which are also kept for `out["record"]`."""

    uses_record = True
    kept: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """The draws as JSON, by step, section and name."""
    used_args: dict[str, Any] = field(default_factory=dict)

    def draws(self, node: StepNode, canvas: Canvas) -> Draws:
        return RecordingDraws(node, self, canvas)

    def added_results(self, steps: DrawnSteps) -> dict[str, Any]:
        record = {"version": VERSION, "steps": fingerprints(steps.pipeline.nodes), **self.of_sample(steps)}
        return {"record": record | ({"epoch": self.epoch} if steps.pipeline.timeline else {})}

    def of_sample(self, steps: DrawnSteps) -> dict[str, Any]:
        """What a record says of its sample, and in the same form of each partner."""
        kept = {
            "input": record_format.input_to_json(steps.start),
            "taken": list(dict.fromkeys(item.step for item in steps.primitives)),
            "args": self.used_args,
            "draws": self.kept,
        }
        partners = {
            path: [
                {"position": position} | cast(Recording, partner.steps.context).of_sample(partner.steps)
                for position, partner in chosen.values()
            ]
            for path, chosen in (self.mixer.partners if isinstance(self.mixer, SampleMixer) else {}).items()
        }
        return kept | ({"partners": partners} if partners else {})


class RecordingDraws(Draws):
    """Draws as usual, and writes each value into the record."""

    __slots__ = ()
    context: Recording

    def value(self, name: str, length: int | None = None) -> Any:
        value = super().value(name, length)
        if name not in self.node.constants:
            self._keep("values", _value_name(name, value, self.channel), to_json(value))
            for part in parts(in_epoch(getattr(self.node.model, name), self.context.epoch)):
                if isinstance(part, Arg):
                    self.context.used_args[part.name] = array_of(self.context.args[part.name]).tolist()
        return value

    def unit(self, name: str, per_frame: bool = False) -> Num:
        unit = super().unit(name, per_frame)
        self._keep("units", name, to_json(unit))
        return unit

    def noise_key(self, name: str = "noise", per_frame: bool = True) -> Key:
        key = super().noise_key(name, per_frame)
        self._keep("keys", name, [f"{each:016x}" for each in np.atleast_1d(np.uint64(concrete(key))).tolist()])
        return key

    def observe(self, name: str, length: int, look: Look) -> Nums:
        seen = super().observe(name, length, look)
        self._keep("observed", name, to_json(seen))
        return seen

    def _keep(self, section: str, name: str, value: Any) -> None:
        self.context.kept.setdefault(self.node.path, {}).setdefault(section, {})[name] = value


@dataclass(slots=True, kw_only=True)
class Replay(CallDraws):
    """Draws that are read from a record."""

    uses_record = True
    looks_at_targets = False
    start: Canvas
    """The input of the recorded call."""
    kept: Mapping[str, Mapping[Any, Mapping[str, Any]]]
    partners: Mapping[str, Sequence[record_format.Partner]]

    @classmethod
    def read(cls, record: Any, nodes: Sequence[StepNode]) -> Self:
        checked = record_format.read(record, nodes)
        return cls.of(checked, checked.epoch or 0)

    @classmethod
    def of(cls, sample: record_format.RecordedSample, epoch: int) -> Self:
        return cls(0, sample.args, epoch, start=sample.input.canvas(), kept=sample.draws, partners=sample.partners)

    def draws(self, node: StepNode, canvas: Canvas) -> Draws:
        return ReplayDraws(node, self, canvas)

    def check_input(self, sample: Sample) -> None:
        recorded, found = self.start, sample.start
        if (found.kind, found.size, found.frames) != (recorded.kind, recorded.size, recorded.frames):
            raise InputError(f"the record is of {_described(recorded)}, but this is {_described(found)}; pass the same")
        for target in sample.pixel_targets.values() if found.voxel != recorded.voxel else ():
            target.source.kept = None
        found.voxel = recorded.voxel  # The steps turned and resampled by it, whatever this input states.

    def partner_position(self, draw: Draws, number: int, pool: Pool, own_index: int | None) -> int:
        if (position := self._partner(draw.node, number).position) >= pool.size():
            raise InputError(f"the record has partner {position}, but mix has only {pool.size()} items; pass the same")
        return position

    def for_partner(self, step: StepNode, number: int, item: Item) -> Self:
        return self.of(self._partner(step, number), self.epoch)

    def _partner(self, step: StepNode, number: int) -> record_format.Partner:
        if number >= len(partners := self.partners.get(step.path, ())):
            raise damaged(f"partners[{step.path!r}] is missing, or too short")
        return partners[number]


class ReplayDraws(Draws):
    """Reads each value from the record, and checks it against a fresh draw's shape, so no damage reaches a kernel."""

    __slots__ = ()
    context: Replay

    def value(self, name: str, length: int | None = None) -> Any:
        fresh = super().value(name, length)
        if name in self.node.constants:
            return fresh
        domain, label = self.node.domains[name], _value_name(name, fresh, self.channel)
        return self._kept("values", label, lambda kept: from_json(kept, fresh, domain))

    def unit(self, name: str, per_frame: bool = False) -> Num:
        fresh = super().unit(name, per_frame)
        return cast(Num, self._kept("units", name, lambda kept: from_json(kept, fresh, _UNIT)))

    def noise_key(self, name: str = "noise", per_frame: bool = True) -> Key:
        fresh = super().noise_key(name, per_frame)
        return self._kept("keys", name, lambda kept: record_format.read_keys(kept, fresh))

    def observe(self, name: str, length: int, look: Look) -> Nums:
        return self._kept("observed", name, lambda kept: () if kept == [] else from_json(kept, (0.0,) * length, _ANY))

    def _kept(self, section: str, name: str, read: Callable[[Any], T]) -> T:
        place = f"draws[{self.node.path!r}].{section}[{name!r}]"
        kept = self.context.kept.get(self.node.path, {}).get(section, {})
        if name not in kept:
            raise InputError(f"the record has no {place}; it is damaged, or was made for other targets or channels")
        try:
            return read(kept[name])
        except ValueError as error:
            raise damaged(f"{place} {error}") from None


def _value_name(name: str, value: Any, channel: int | None) -> str:
    """A vector's name includes its length, as images with different channel counts draw the same argument."""
    name = f"{name}[{len(value)}]" if isinstance(value, tuple) else name
    return name if channel is None else f"{name} of channel {channel}"


def _described(canvas: Canvas) -> str:
    return f"{in_words(canvas.size, canvas.frames)} ({canvas.kind})"
