"""The tapes of one target on one kind of source, in memory where the tape kernel can play them."""

from array import array
from bisect import bisect
from collections import Counter
from dataclasses import dataclass, field, fields

import numpy as np

from augcfg._ir.canvas import Canvas
from augcfg._ir.numbers import Array, Symbolic
from augcfg._ir.pixels import address_of
from augcfg._jit.compiling import NO_MEMORY, request_kernel
from augcfg._tape import opcodes
from augcfg._tape.opcodes import FIRST_TAPE, STOPPED_AT
from augcfg._tape.requests import Request

PLAYER, GROUP_PLAYER = f"{__package__}.player", f"{__package__}.group_player"
_INSTRUCTION_BYTES = 8 * opcodes.INSTRUCTION_WORDS


@dataclass(slots=True)
class Output:
    """What is the same for all the results of one complete tape. The tape writes each one's shape into its request."""

    canvas: Canvas
    ndim: int
    planar: bool
    in_place: bool
    """Whether the source needs no decoding."""
    form: object = field(init=False)
    """All of the canvas, to compare with another's; `None` if a draw has a part in it."""

    def __post_init__(self) -> None:
        self.form = form_of(self.canvas)


def form_of(canvas: Canvas) -> object:
    values = tuple([getattr(canvas, each.name) for each in fields(canvas) if each.name != "size"])
    return None if any(isinstance(value, Symbolic) for value in values) else values


@dataclass(slots=True)
class _Branch:
    """A tape from the instruction at which it takes over. What comes before that is never played, so it is not kept."""

    code: Array
    fork: int
    """The address of the `EXPECT` that leads here, or 0 for the first tape."""


class TapeTree:
    """Tapes that branch: each later one starts like an earlier one, and takes over where an `EXPECT` fails in that.

    The dicts are keyed by the address of the instruction at which a request stops, which is 0 while there is no tape.
    """

    def __init__(self, gpu_reduces: bool | None = None, phase: int = 0, follows_boxes: bool | None = None) -> None:
        self.gpu_reduces = gpu_reduces
        """`None` for the CPU. For the GPU, whether the source's decoder can shrink it."""
        self.phase = phase
        """On the GPU, its kernels run after all those of earlier phases, whose results they read."""
        self.follows_boxes = follows_boxes
        """Set if its tapes write how annotations are mixed and, if true, how boxes move. They then make no pixels."""
        self.outputs: dict[int, Output] = {}
        self.dead_ends: dict[int, str] = {}
        """Where tracing could go no further, and why."""
        self.misses = Counter[int]()
        self.instructions = 0
        """How many are kept."""
        self._first = 0
        self._branches: dict[int, _Branch] = {}
        self._starts: list[int] = []

    def plan(self, request: Request) -> Output | None:
        """Plays the request. Returns `None` if no tape takes it to the end."""
        if first := self._first:
            request[FIRST_TAPE] = first
            play(request)
        return self.outputs.get(request[STOPPED_AT])

    def plan_all(self, group: Array) -> dict[int, Output | None]:
        """Plays a request in each row, and returns the output for each place where some stopped."""
        if first := self._first:
            group[:, FIRST_TAPE] = first
            play_all(group) if self.gpu_reduces is None else play_in_lanes(group)
        return {stop: self.outputs.get(stop) for stop in set(group[:, STOPPED_AT].tolist())}

    def branches_at(self, stop: int) -> bool:
        """Whether a new tape can be attached here: at the root, or at an `EXPECT` that has none yet."""
        if not stop:
            return not self._first
        branch, i = self._find(stop)
        return bool(branch.code[i, 0] == opcodes.EXPECT and not branch.code[i, 3])

    def add(self, stop: int, tape: Array, output: Output | None, reason: str) -> bool:
        """Attaches a tape at `stop`. Returns false if it differs from the earlier tape before that point."""
        before = self._played_before(stop)
        code = tape[len(before) :].copy()
        if stop:
            parent, i = self._find(stop)
            same_check = np.array_equal(parent.code[i : i + 1, :2], code[:1, :2])
            if not (np.array_equal(before, tape[: len(before)]) and same_check):
                return False
        start, end = address_of(code), address_of(code[-1])
        self._branches[start] = _Branch(code, stop)
        self._starts = sorted([*self._starts, start])  # A new list, as another thread may be searching the old.
        self.instructions += len(code)
        if output is None:
            self.dead_ends[end] = reason
        else:
            self.outputs[end] = output
        if stop:
            parent.code[i, 3] = start - len(before) * _INSTRUCTION_BYTES  # Where the whole tape would begin.
        else:
            self._first = start
        return True

    def _played_before(self, stop: int) -> Array:
        """The instructions that lead to `stop`, as they were traced: with no branch attached."""
        code = np.empty((0, opcodes.INSTRUCTION_WORDS), np.int64)
        while stop:
            branch, i = self._find(stop)
            code, stop = np.concatenate((branch.code[:i], code)), branch.fork
        code[code[:, 0] == opcodes.EXPECT, 3] = 0
        return code

    def _find(self, address: int) -> tuple[_Branch, int]:
        starts = self._starts
        start = starts[bisect(starts, address) - 1]
        return self._branches[start], (address - start) // _INSTRUCTION_BYTES


def play(request: Request) -> None:
    if not request_kernel(PLAYER)(request.buffer_info()[0], 1, 0):
        raise MemoryError(NO_MEMORY)


def play_all(group: Array) -> None:
    if not request_kernel(PLAYER)(address_of(group), len(group), group.strides[0]):
        raise MemoryError(NO_MEMORY)


def play_in_lanes(group: Array) -> None:
    """`play_all` for a GPU's tapes, which run no kernels."""
    request = array("q", (address_of(group), len(group), group.strides[0]))
    if not request_kernel(GROUP_PLAYER)(request.buffer_info()[0], 1, 0):
        raise MemoryError(NO_MEMORY)
