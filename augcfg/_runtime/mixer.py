"""Gives one sample's mixing steps what they mix: the sample as it stands, and partners taken as far."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from augcfg._backends.base import Backend
from augcfg._errors import InputError
from augcfg._ir.primitives import Lowered
from augcfg._random.draws import Draws, StepNode
from augcfg._runtime.engine import CallDraws
from augcfg._runtime.pool import Pool
from augcfg._runtime.sample_keys import integer
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.mixed_pixels import SampleSoFar
from augcfg._targets.sample import Sample


@dataclass(slots=True)
class SampleMixer:
    pool: Pool
    backend: Backend
    sample: Sample
    names: tuple[str, ...]
    """Those of the sample's targets."""
    index: int | None
    position: int | None
    """Where the sample is in the pool, if that is known."""
    passed: list[StepNode] = field(default_factory=list)
    lowered: list[Lowered] = field(default_factory=list)
    partners: dict[str, dict[int, tuple[int, SampleSoFar]]] = field(default_factory=dict)
    """By step and number, each with its position. The steps are lowered again for each further image, and find it."""
    _own: dict[str, SampleSoFar] = field(default_factory=dict)

    def attach(self, draws: CallDraws) -> None:
        draws.mixer = self
        self.pool.contexts.append(draws)

    def own(self, draw: Draws) -> SampleSoFar:
        if (path := draw.node.path) not in self._own:
            pipeline, canvas = self.sample.pipeline.only(self.passed), draw.canvas.copy()
            steps = DrawnSteps(pipeline, draw.context, self.sample.start, self.lowered.copy(), canvas)
            own = self._snapshot(self.sample, steps, self.position)
            # A record holds each partner's draws up to the step, and this sample's draws will go on past it.
            # Under `only`, the steps may have been lowered for another image than the main one.
            if self.position is not None and not (draw.context.uses_record or draw.node.only):
                own = self.pool.snapshots.setdefault(self._key(self.position, self.names, self.passed), own)
            self._own[path] = own
        return self._own[path]

    def partner(self, draw: Draws, number: int) -> SampleSoFar:
        chosen, draws = self.partners.setdefault(draw.node.path, {}), cast(CallDraws, draw.context)
        if number not in chosen:
            position = draws.partner_position(draw, number, self.pool, self.index)
            nodes, names = draw.node.children.get("partner_steps", self.passed), self.names
            own_draws = draws.for_partner(draw.node, number, self.pool.item(position))
            try:
                if draw.node.model.only_adapts:
                    names = self.pool.shared_names(position, names, self.sample.start.kind)
                else:
                    self.pool.require_alike(position, names)
                if (key := self._key(position, names, nodes)) not in self.pool.snapshots:
                    self.pool.snapshots[key] = self._taken_through(position, names, nodes, own_draws)
            except InputError as error:
                raise InputError(f"partner {position}: {error}") from error.__cause__
            chosen[number] = position, self.pool.snapshots[key]
        return chosen[number][1]

    def _key(self, position: int, names: tuple[str, ...], nodes: Sequence[StepNode]) -> Hashable:
        return position, names, *[(node.path, node.salt) for node in nodes]

    def _taken_through(
        self, position: int, names: tuple[str, ...], nodes: Sequence[StepNode], draws: CallDraws
    ) -> SampleSoFar:
        sample = self.pool.opened(position, names, self.backend)
        draws.check_input(sample)
        sample = replace(sample, pipeline=sample.pipeline.only(nodes))
        index = self.pool.item(position).number
        SampleMixer(self.pool, self.backend, sample, names, index, position).attach(draws)
        return self._snapshot(sample, sample.draw(draws, self.backend), position)

    def _snapshot(self, sample: Sample, steps: DrawnSteps, position: int | None) -> SampleSoFar:
        label = "the sample" if position is None else f"partner {position}"
        return SampleSoFar(steps.end.size, steps.end.frames, label, sample, steps, self.backend)


def open_for_mixing(pool: Pool, backend: Backend, i: int, given: Mapping[str, Any], draws: CallDraws) -> Sample:
    """Opens the call's own sample `i`, and lets its draws mix."""
    names = tuple(given)
    if pool.batch:
        sample, position = pool.partner(i, names, backend), i
        index: int | None = pool.batch[i].number
    else:
        sample, position = pool.sharing_files(draws.open(pool.declared, given), given), None
        index = None if pool.indices is None else integer("index", pool.indices[i])
    SampleMixer(pool, backend, sample, names, index, position).attach(draws)
    return sample
