"""Records a tape, by planning and running one target of one sample on traced numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from augcfg._backends.base import Job
from augcfg._config.targets import ImageOptions
from augcfg._core import tapes
from augcfg._core.canvas import Canvas
from augcfg._core.draws import Samples
from augcfg._core.numbers import Array, Num, Nums
from augcfg._core.pixels import Pixels
from augcfg._core.primitives import Lowered
from augcfg._core.tapes import Tape
from augcfg._core.traced import Traced, TracedKey, register
from augcfg._plan import requests
from augcfg._plan.planner import Planner
from augcfg._plan.requests import StandIn
from augcfg._sources import Read

if TYPE_CHECKING:
    from augcfg._backends.cpu import CpuBackend
    from augcfg._backends.cpu.recording import Recorder


class Case(NamedTuple):
    """What the samples that share a tree of tapes have in common."""

    name: str
    kind: tuple[Any, ...]
    in_place: bool
    main_name: str
    main_kind: tuple[Any, ...] | None
    """`None` if the main target is the only one."""


@dataclass(slots=True)
class Recorded:
    recorder: "Recorder"
    result: Canvas | None = None
    """`None` if the tape stops short."""
    ndim: int = 0
    """Of the output array."""
    reason: str = ""
    """Why it stops short."""


@dataclass(slots=True)
class _Unseen:
    """Says that there are other targets. A step that asks to look at them stops the tape first."""

    primitives: list[Lowered] = field(default_factory=list)
    seen: dict[tuple[str, str], Nums] = field(default_factory=dict)

    def boxes(self) -> Array:
        raise NotImplementedError

    mask = boxes


def record(planner: Planner, case: Case, request: Sequence[int], backend: "CpuBackend") -> Recorded:
    recorded = Recorded(backend.recorder())
    try:
        job = _trace(planner, case, request, recorded.recorder)
        recorded.result, recorded.ndim = replace(job.result, size=()), len(job.shape)
    except Exception as error:  # Python then plans this sample, and reports any fault.
        recorded.reason = str(error)
    recorded.recorder.tape.emit(tapes.STOP)
    return recorded


def _trace(planner: Planner, case: Case, request: Sequence[int], recorder: "Recorder") -> Job:
    tape, ndim = recorder.tape, (len(request) - requests.STRIDES - 1) // 3
    key = TracedKey(tape, tape.emit(tapes.INPUT_KEY, c=tapes.KEY), requests.key_of(request))
    target, address, *given = (
        Traced(tape, tape.emit(tapes.INPUT, c=word), request[word])
        for word in (tapes.TARGET, *range(requests.ADDRESS, len(request)))
    )
    strides, size, main_size = given[: ndim + 1], given[ndim + 1 : -ndim], given[-ndim:]
    source = StandIn(case.kind, size)
    pixels = Pixels(address, tuple(strides), source.channels, source.dtype, None)
    source.pixels = pixels if case.in_place else None
    samples = Samples(key, {}, None if case.main_kind is None else _Unseen())
    if case.name == case.main_name or isinstance(planner.targets[case.name], ImageOptions):
        job = planner.image_job(source, case.main_name, samples, recorder)
    else:
        primitives = planner.primitives(StandIn(case.main_kind or (), main_size), case.main_name, samples)
        job = planner.layer_job(case.name, source, primitives, recorder)
    _write(tape, requests.SHAPE, job.shape)
    if isinstance(job.input, Read):
        _write(tape, requests.LOW, job.input.box.low)
        _write(tape, requests.HIGH, job.input.box.high)
        _write(tape, requests.REDUCTION, (job.input.reduction,))
    if math.prod(job.shape):
        job.input = pixels
        recorder.execute(job, target)
    return job


def _write(tape: Tape, first_word: int, values: Sequence[Num]) -> None:
    for word, value in enumerate(values, first_word):
        tape.emit(tapes.OUTPUT, register(tape, value), c=word)
