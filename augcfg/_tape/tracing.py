"""Makes a tape, by planning and running one target of one sample on traced numbers."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from augcfg._compiler.job import Collage, Job
from augcfg._errors import InputError
from augcfg._ir.numbers import Num, Untraceable
from augcfg._ir.pixels import Pixels
from augcfg._random.draws import DrawContext
from augcfg._sources import Source
from augcfg._tape import opcodes, requests
from augcfg._tape.opcodes import Tape
from augcfg._tape.requests import TracedSource
from augcfg._tape.snapshots import SnapshotGroup, TracedMixer
from augcfg._tape.traced import Traced, TracedKey, register
from augcfg._tape.tree import Output, TapeTree
from augcfg._tape.writer import TapeWriter, row_words
from augcfg._targets.drawn_steps import DrawnSteps
from augcfg._targets.mixed_annotations import origins
from augcfg._targets.sample import Sample
from augcfg._targets.upright_boxes import LEG_WORDS, leg_words, stays_upright

if TYPE_CHECKING:
    from augcfg._tape.gpu_writer import GpuTapeWriter

Writer: TypeAlias = "TapeWriter | GpuTapeWriter"


@dataclass(slots=True)
class Trace:
    """A tape that has just been traced, and how the tracing ended."""

    writer: Writer
    output: Output | None = None
    """`None` if tracing failed part of the way."""
    reason: str = ""
    """Why it failed."""


def trace(sample: Sample, name: str, request: Sequence[int], epoch: int, tree: TapeTree) -> Trace:
    if tree.gpu_reduces is None:
        traced = Trace(TapeWriter())
    else:
        from augcfg._tape.gpu_writer import GpuTapeWriter  # The CUDA backend is imported only where it is used.

        traced = Trace(GpuTapeWriter(tree.gpu_reduces, tree.phase))
    try:
        steps, own, destination, pixels = _draw(sample, name, request, epoch, traced.writer)
        if tree.follows_boxes is None:
            traced.output = _run(own.pixel_targets[name].job(steps), destination, pixels, traced.writer)
        else:
            traced.output = _write_paths(steps, tree.follows_boxes, destination, traced.writer.tape)
    except (Untraceable, InputError) as error:  # Such samples are planned in Python, which raises any real error.
        traced.reason = f"in Python, as {error}"
    except Exception as error:
        traced.reason = f"in Python, as tracing raised {error!r}"
        warnings.warn(f"augcfg plans some samples {traced.reason}; please report this", RuntimeWarning, stacklevel=2)
    traced.writer.tape.emit(opcodes.STOP)
    return traced


def _draw(
    sample: Sample, name: str, request: Sequence[int], epoch: int, writer: Writer
) -> tuple[DrawnSteps, Sample, Traced, Pixels]:
    """The steps, the traced sample that they were drawn for, the destination, and the target's pixels."""
    tape, ndim, main = writer.tape, len(sample.start.size), sample.start.kind
    key, batch_key = (
        TracedKey(tape, tape.emit(opcodes.INPUT_KEY, c=word), value)
        for word, value in zip((opcodes.KEY, requests.BATCH_KEY), requests.keys_of(request), strict=True)
    )
    inputs: list[Any] = [
        Traced(tape, tape.emit(opcodes.INPUT, c=word), request[word])
        for word in (opcodes.DESTINATION, *range(requests.ADDRESS, len(request)))
    ]
    destination, address, *given = inputs
    strides, sizes = given[: ndim + 1], given[ndim + 1 :]
    size, main_size, rest = sizes[:ndim], sizes[ndim : 2 * ndim], sizes[2 * ndim :]
    real = sample.pixel_targets[name].source
    stored = real.kept.source if real.kept else real
    pixels, in_place = (
        Pixels(address, tuple(strides), stored.channels, stored.dtype, None),
        writer.in_place(real) is not None,
    )
    sources: dict[str, Source] = {main: TracedSource(sample.pixel_targets[main].source, main_size, None)}
    sources[name] = TracedSource(real, size, pixels if in_place else None)
    sources[name].kept = real.kept and replace(real.kept, source=TracedSource(stored, rest, None))
    traced, draws = sample.with_sources(sources), DrawContext(key, {}, epoch, batch_key)
    if isinstance(real, SnapshotGroup):
        traced.start, draws.mixer = replace(real.start, size=tuple(main_size)), TracedMixer(traced, name, rest, writer)
    return traced.draw(draws, writer), traced, destination, pixels


def _run(job: Job, destination: Traced, pixels: Pixels, writer: Writer) -> Output:
    tape, is_mixed = writer.tape, isinstance(job.source, Collage)
    in_place = is_mixed or writer.in_place(job.source) is not None
    writer.schedule([job])
    _write(tape, requests.SHAPE, job.shape)
    if read := job.input.request:
        _write(tape, requests.LOW, read.box.low)
        _write(tape, requests.HIGH, read.box.high)
        _write(tape, requests.REDUCTION, (read.reduction,))
    if math.prod(job.shape):
        job.input.pixels = None if is_mixed else pixels
        writer.submit(job, destination)
    writer.finish()
    return Output(replace(job.result, size=()), len(job.shape), job.planar, in_place)


def _write_paths(steps: DrawnSteps, follows_boxes: bool, destination: Traced, tape: Tape) -> Output:
    """Writes `(1 + legs, origins, LEG_WORDS)`: each origin's share of the result, and then the path of its boxes."""
    columns = []
    for origin in origins(cast(Any, None), steps):
        if follows_boxes and not stays_upright(origin.steps.path):
            raise Untraceable("boxes do not stay upright")
        legs = origin.steps.path.legs if follows_boxes else []
        columns.append([(origin.share,) * LEG_WORDS, *map(leg_words, legs)])
    rows = list(zip_longest(*columns, fillvalue=(0,) * LEG_WORDS))
    _write(tape, requests.SHAPE, (len(rows), len(columns)))
    words = row_words(tape, ([], [word for row in rows for leg in row for word in leg]))
    with tape.skipped_if((destination == 0).at):
        tape.store(words, destination.at)
    return Output(replace(steps.end, size=()), 2, False, True)


def _write(tape: Tape, first_word: int, values: Sequence[Num]) -> None:
    for word, value in enumerate(values, first_word):
        tape.emit(opcodes.OUTPUT, register(tape, value), c=word)
