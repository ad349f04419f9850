"""The GPU's stage runner, on traced numbers: its tape writes the rows that Python would have."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from augcfg._backends import tables
from augcfg._backends.base import Backend
from augcfg._backends.cuda.launch_list import ENTRY_WORDS, KERNELS, Entry, GpuRunner
from augcfg._backends.cuda.workspace import aligned
from augcfg._compiler.job import Job
from augcfg._compiler.scheduling import schedule
from augcfg._ir.numbers import Address, Array, DType, Nums, Untraceable
from augcfg._ir.pixels import Pixels
from augcfg._ir.primitives import Host
from augcfg._sources.base import Source
from augcfg._tape import opcodes, requests
from augcfg._tape.opcodes import Tape
from augcfg._tape.traced import Traced, register
from augcfg._tape.writer import row_words


class GpuTapeWriter(Backend, GpuRunner):
    """Nothing here may branch on an address or a stride: a request is planned before those are known."""

    name = "cupy"

    def __init__(self, reduces: bool, phase: int) -> None:
        """`reduces` is whether the source is one that the CPU decodes. `phase` is as a `TapeTree` has it."""
        self.tape, self._reduces = Tape(), reduces
        self._first_place = phase * opcodes.MOST_INSTRUCTIONS * len(KERNELS)
        self._starts = [Traced(self.tape, self.tape.emit(opcodes.INPUT, c=word), 0) for word in requests.AREAS]
        self._taken: list[Any] = [0, 0]
        self._rows: list[tuple[Any, int]] = []
        self._entries: list[Any] = []
        self._table_bytes = 0

    def in_place(self, source: Source) -> Pixels | None:
        return source.on_device()

    def can_reduce(self, source: Source) -> bool:
        return self._reduces

    def schedule(self, jobs: Sequence[Job]) -> None:
        schedule(jobs, self)

    def submit(self, job: Job, destination: Address) -> None:
        self.execute(job, destination)

    def memory(self, shape: Nums, dtype: DType, zeroed: bool) -> tuple[object, Any]:
        address = self._starts[zeroed] + self._taken[zeroed]
        self._taken[zeroed] += aligned(math.prod(shape, start=dtype.itemsize))
        return None, address

    def add(self, row: tables.Row, dests: Address, entry: Entry) -> None:
        words, address = row_words(self.tape, row), self._starts[2] + self._table_bytes
        self._rows.append((words, address.at))
        self._entries += address, self._first_place + entry[0], *entry[1:]
        self._table_bytes += 8 * len(words)

    def call_host(self, host: Host, image: Pixels, shape: Nums) -> NoReturn:
        raise Untraceable("a stage runs on the host")

    def finish(self) -> None:
        """The rows come last, so that a request that only plans can skip them."""
        tape, entries = self.tape, row_words(self.tape, (self._entries, []))
        sizes = *self._taken, self._table_bytes, 8 * ENTRY_WORDS * len(self._rows)
        for word, size in zip(requests.AREAS, sizes, strict=True):
            tape.emit(opcodes.OUTPUT, register(tape, size), c=word)
        stores = [*self._rows, (entries, self._starts[3].at)] if self._rows else []
        only_plans = Traced(tape, tape.emit(opcodes.INPUT, c=opcodes.DESTINATION), 0) == 0
        with tape.skipped_if(only_plans.at):
            for words, address in stores:
                tape.store(words, address)

    def linked(self) -> Array:
        return np.array(self.tape.code, np.int64)
