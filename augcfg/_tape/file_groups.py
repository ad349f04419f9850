"""A batch's files as groups, for a GPU. It decodes them together, so their tapes may as well be played together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augcfg._compiler.scheduling import Reader
from augcfg._ir.numbers import Array
from augcfg._sources import Source
from augcfg._sources.arrays.groups import columns
from augcfg._sources.images.stills import Still
from augcfg._tape.requests import TracedSource, kind_of
from augcfg._targets.target import PixelTarget


class FileGroup(TracedSource):
    """Files of one kind, with their sizes as columns. Only tapes can plan it."""

    def __init__(self, sources: Sequence[Source]) -> None:
        super().__init__(sources[0], columns([source.size for source in sources]), None)
        self.sources = sources


@dataclass(slots=True)
class Files:
    """One target's sources, by sample."""

    samples: Sequence[Mapping[str, PixelTarget]]
    name: str

    def take(self, members: Array) -> FileGroup:
        return FileGroup([self.samples[i][self.name].source for i in members.tolist()])


def is_plain_file(source: Source) -> bool:
    return isinstance(source, Still) and not (source.has_own_grid or source.kept or source.spacing)


def by_kind(samples: Sequence[Mapping[str, PixelTarget]], targets: int, reader: Reader) -> list[Array]:
    """The positions of the samples that can share a group. One that lacks any of the `targets` is by itself."""
    parts: dict[Any, list[int]] = defaultdict(list)
    for i, sample in enumerate(samples):
        kinds: tuple[Any, ...] = ()
        for target in sample.values():
            if is_plain_file(source := target.source):
                kinds += ((kind_of(source), reader.can_reduce(source)),)
        parts[kinds if len(kinds) == targets else i] += (i,)
    return list(map(np.array, parts.values()))
