"""Makes one augmented copy of one file. Everything here pickles, so an engine may run it in any process."""

import errno
import stat
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from augcfg._cli.annotations.base import Annotation, annotated_targets, reading_options
from augcfg._cli.annotations.masks import Mask
from augcfg._cli.encoding import encode_result
from augcfg._cli.files import write_files
from augcfg._cli.inputs import Input
from augcfg._cli.messages import describe_failure, warn, warnings_sent_to
from augcfg._cli.results import apply
from augcfg._cli.run.fingerprints import fingerprint
from augcfg._cli.run.old_outputs import is_still_right
from augcfg._cli.run.pixel_aspect import input_aspect, output_aspect
from augcfg._config import Config
from augcfg._errors import BackendError
from augcfg._runtime.plan import Plan

_ENDS_THE_RUN = errno.ENOSPC, errno.EDQUOT, errno.EROFS
_LARGEST_CHECKSUMMED = 2**24


class Receipt(NamedTuple):
    """What a task wrote, as the journal stores it. A later run uses it to skip the task."""

    made_from: str
    """A fingerprint of the task's inputs and settings."""
    checksums: dict[str, int]
    """Each file's CRC-32, by its path in the output folder."""
    entry: Any = None
    """The task's part of an annotation file that all the outputs share, as JSON values."""


@dataclass(frozen=True, slots=True)
class Run:
    """What all the tasks of a run share."""

    plan: Plan
    backend: str
    config: Config
    fingerprint: str
    """A digest of the config, the backend and the seed."""
    user_code_digests: list[str]
    output: Path
    image_folder: str
    """The start of each image's path in the output folder: empty, or ending with a slash."""


@dataclass(frozen=True, slots=True)
class Task:
    input: Input
    copy: int
    stem: str
    """The output's relative path, without its suffix. No other task has it."""
    annotations: tuple[Annotation, ...] = ()
    earlier: Receipt | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    stem: str
    receipt: Receipt | None = None
    """`None` for a failure."""
    reused: bool = False
    failure: str = ""
    warnings: tuple[str, ...] = ()
    """Warnings from a worker process, for the main process to print."""


def augment(run: Run, task: Task) -> Outcome:
    """Writes a task's files, unless they are there already. It is safe to repeat.

    It raises only what would make every other task fail too, such as a full disk.
    """
    try:
        old, made_from = _fingerprints(run, task)
        if earlier := task.earlier:
            current = earlier.made_from == made_from or (earlier.made_from == old and _old_receipt_holds(run, task))
            if current and _intact(run.output, earlier.checksums):
                return Outcome(task.stem, earlier, reused=True)
        files, entry = _make_files(run, task)
        write_files(run.output, files)
        return Outcome(task.stem, Receipt(made_from, {name: zlib.crc32(data) for name, data in files.items()}, entry))
    except Exception as error:
        if isinstance(error, BackendError) or (isinstance(error, OSError) and error.errno in _ENDS_THE_RUN):
            raise
        reason, path = describe_failure(error), task.input.path
        return Outcome(task.stem, failure=reason if f"'{path}'" in reason else f"{path}: {reason}")


def augment_remotely(run: Run, task: Task) -> Outcome:
    """`augment` for a worker process, which has no terminal and so returns its warnings in the outcome."""
    messages: list[str] = []
    with warnings_sent_to(messages.append):
        return replace(augment(run, task), warnings=tuple(messages))


def _make_files(run: Run, task: Task) -> tuple[dict[str, bytes], Any]:
    reading = reading_options(run.config)
    aspect, probe = input_aspect(task.input, reading)
    targets = annotated_targets(task.input, task.annotations, reading) | probe
    result = apply(run.plan, targets, task.input.index, task.copy)
    suffix, data = encode_result(result, task.input, output_aspect(aspect, result))
    if suffix == ".npy" != task.input.path.suffix and not all(isinstance(each, Mask) for each in task.annotations):
        warn(
            "the images are written as .npy, which YOLO and COCO tools do not read as pictures; "
            "leave out the step that normalises them or changes their type, as with --set steps.norm=null"
        )
    files: dict[str, bytes] = {}
    entry = None
    for annotation in task.annotations:
        files |= annotation.files(result, task.stem)
        entry = entry or annotation.entry(result, task.stem + suffix)
    # `write_files` goes in order, so with the image last it is never seen without its annotations.
    return files | {run.image_folder + task.stem + suffix: data}, entry


def _fingerprints(run: Run, task: Task) -> tuple[str, str]:
    """The task's fingerprint as release 0.1.0 computed it, and as it is now, which covers more."""
    paths = [task.input.path, *(annotation.path for annotation in task.annotations if annotation.path)]
    contents = [annotation.identity() for annotation in task.annotations]
    old = fingerprint(run.fingerprint, task.input.name, task.copy, list(map(_state, paths)), contents)
    return old, fingerprint(old, task.input.kind, [path.suffix for path in paths], run.user_code_digests)


def _old_receipt_holds(run: Run, task: Task) -> bool:
    masks = [annotation.path for annotation in task.annotations if isinstance(annotation, Mask)]
    return not run.user_code_digests and is_still_right(run.config, task.input, masks)


def _state(path: Path) -> object:
    """A file's size and checksum, so that a run on a copy of the inputs resumes too.

    A large file has its timestamps instead, since the plan may read only a part of it.
    """
    status = path.stat()
    if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_CHECKSUMMED:
        return status.st_size, zlib.crc32(path.read_bytes())
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _intact(folder: Path, checksums: Mapping[str, int]) -> bool:
    try:
        return all(zlib.crc32((folder / name).read_bytes()) == checksum for name, checksum in checksums.items())
    except OSError:
        return False
