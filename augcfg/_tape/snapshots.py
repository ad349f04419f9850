"""A tape that starts at a mixing step. It reads snapshots: the samples as they stand there, made by earlier tapes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from augcfg._ir.canvas import Canvas
from augcfg._ir.mixing import Snapshot
from augcfg._ir.numbers import Nums, Untraceable
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Lowered
from augcfg._random.draws import Draws, StepNode
from augcfg._sources import Source
from augcfg._tape.requests import TracedSource
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.mixed_pixels import SampleSoFar
from augcfg._targets.sample import Sample
from augcfg._targets.target import JobRunner

FLAT_WORDS = 6
"""What a request holds of each partner: its address, three strides, its height and its width."""


class SnapshotGroup(TracedSource):
    """One target of some samples, and of each one's partners, in the GPU's memory. Its numbers are columns."""

    def __init__(self, like: Source, start: Canvas, words: Sequence[Any], are_staged: bool) -> None:
        """`words` has the `FLAT_WORDS` of the samples, and then those of each partner. `start` is the main target's."""
        address, *strides, height, width = words[:FLAT_WORDS]
        super().__init__(like, (height, width), Pixels(address, tuple(strides), like.channels, like.dtype, None))
        self.start, self.partner_words = start, words[FLAT_WORDS:]
        self.are_staged = are_staged
        """Whether the addresses count from the start of the call's workspace, which does not exist yet."""


@dataclass(slots=True)
class TracedMixer:
    """Gives a tape's first step its snapshots. Only the target `name` has pixels in them."""

    sample: Sample
    name: str
    partner_words: Sequence[Any]
    runner: JobRunner
    passed: list[StepNode] = field(default_factory=list)
    lowered: list[Lowered] = field(default_factory=list)

    def own(self, draw: Draws) -> Snapshot:
        if self.passed:
            raise Untraceable(f"{draw.node.label} mixes samples")
        return self._snapshot(self.sample, draw)

    def partner(self, draw: Draws, number: int) -> Snapshot:
        address, *strides, height, width = self.partner_words[FLAT_WORDS * number :][:FLAT_WORDS]
        sample, size = self.sample, cast(Nums, (height, width))
        sources: dict[str, Source] = {}
        for name, target in sample.pixel_targets.items():
            like = target.source
            pixels = Pixels(address, tuple(strides), like.channels, like.dtype, None) if name == self.name else None
            sources[name] = TracedSource(like, size, pixels)
        return self._snapshot(replace(sample.with_sources(sources), start=replace(sample.start, size=size)), draw)

    def _snapshot(self, sample: Sample, draw: Draws) -> SampleSoFar:
        steps = DrawnSteps(sample.pipeline.only([]), draw.context, sample.start, [], sample.start)
        return SampleSoFar(sample.start.size, None, "a sample", sample, steps, self.runner)
