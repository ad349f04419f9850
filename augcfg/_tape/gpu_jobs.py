"""A call's taped jobs on the GPU. Their requests are played as one array, and write all their tables at once."""

from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from augcfg._backends.base import Backend
from augcfg._backends.cuda.launch_list import ENTRY_WORDS
from augcfg._backends.cuda.taped import Taped
from augcfg._compiler.job import Input, Job
from augcfg._ir.geometry import Box
from augcfg._ir.numbers import Address
from augcfg._sources.base import Read, Source
from augcfg._tape import requests
from augcfg._tape.file_groups import FileGroup
from augcfg._tape.opcodes import DESTINATION, STOPPED_AT
from augcfg._tape.requests import ADDRESS, HIGH, LOW, REDUCTION, STRIDES
from augcfg._tape.snapshots import FLAT_WORDS, SnapshotGroup
from augcfg._tape.tree import play_in_lanes

_AREAS = slice(requests.AREAS.start, requests.AREAS.stop)


@dataclass(slots=True)
class _File:
    """One of a `FileGroup`, as a `Reader`."""

    source: Source
    input: Any


class GpuJobs(Taped):
    def __init__(self, jobs: list[Any]) -> None:
        """They are `TapedJob`s, whose requests hold their destinations."""
        self._jobs = [job for job in jobs if not isinstance(job.source, FileGroup)]
        self._groups = [(job, _files(job)) for job in jobs if isinstance(job.source, FileGroup)]
        self.readers = [job for job in jobs if job.input] + [file for _, files in self._groups for file in files]

    def give_up(self, sources: Collection[Source], backend: Backend) -> list[tuple[Job, Address]]:
        jobs = self._jobs + [job for group in self._groups for job in _apart(*group)]
        self._jobs, self._groups = [job for job in jobs if job.source not in sources], []
        self.readers = [job for job in self._jobs if job.input]
        return [(job.in_python(backend), job.request[DESTINATION]) for job in jobs if job.source in sources]

    def ready(self) -> None:
        for job in self._jobs:
            if job.input:
                requests.set_pixels(job.request, job.input.pixels)
        for job, files in self._groups:
            found = [file.input.pixels for file in files]
            job.request[:, ADDRESS : STRIDES + 3] = [(pixels.address, *pixels.strides) for pixels in found]
        if jobs := self._jobs + [job for job, _ in self._groups]:
            self._requests = requests.stacked([job.request for job in jobs])
            self._ends, self._staged = self._requests[:, _AREAS].cumsum(0), sum([job.staged_bytes for job in jobs])
            plain, zeroed, tables, entries = self._ends[-1].tolist()
            self.sizes = self._staged + plain, zeroed, tables, entries // (8 * ENTRY_WORDS)

    def write(self, plain: int, zeroed: int, tables: int, entries: int) -> None:
        rows = self._requests
        if self._staged:
            self._place_snapshots(plain)
        stops, rows[0, _AREAS] = rows[:, STOPPED_AT].tobytes(), (plain + self._staged, zeroed, tables, entries)
        np.add(self._ends[:-1], rows[0, _AREAS], out=rows[1:, _AREAS])
        play_in_lanes(rows)
        assert rows[:, STOPPED_AT].tobytes() == stops, "a tape went another way once it had addresses"

    def _place_snapshots(self, address: int) -> None:
        """Adds it to the addresses that count from the workspace's start. Only groups on the device have any."""
        end = 0
        for job in self._jobs:
            rows = self._requests[end : (end := end + len(job.request)), : job.request.shape[1]]
            if job.staged_bytes:
                rows[:, DESTINATION] += address
            if isinstance(source := job.source, SnapshotGroup) and source.are_staged:
                rows[:, ADDRESS] += address
                rows[:, rows.shape[1] - len(source.partner_words) :: FLAT_WORDS] += address


def _files(job: Any) -> list[_File]:
    reads = job.request[:, [LOW, LOW + 1, HIGH, HIGH + 1, REDUCTION]].tolist()
    return [
        _File(source, Input(None, Read(Box((top, left), (bottom, right)), None, reduction)))
        for source, (top, left, bottom, right, reduction) in zip(job.source.sources, reads, strict=True)
    ]


def _apart(job: Any, files: list[_File]) -> Iterator[Any]:
    """A job for each file of a group."""
    for i, (row, file) in enumerate(zip(job.request.tolist(), files, strict=True)):
        sources = {name: target.source.sources[i] for name, target in job.sample.pixel_targets.items()}
        yield replace(job, request=array("q", row), sample=job.sample.with_sources(sources), input=file.input)
