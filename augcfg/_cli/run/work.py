"""The work on one copy of one file. Everything here pickles, so an engine may run it in any process."""

import errno
import stat
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from augcfg._cli.annotations.base import Annotation, annotated_targets, reading_options
from augcfg._cli.annotations.masks import Mask
from augcfg._cli.atomic import write_files
from augcfg._cli.encoding import encode_result
from augcfg._cli.input_warnings import warn, warnings_sent_to
from augcfg._cli.inputs import Input
from augcfg._cli.messages import describe_failure
from augcfg._cli.results import apply
from augcfg._cli.run.fingerprints import fingerprint
from augcfg._cli.run.old_outputs import is_still_right
from augcfg._cli.run.pixel_aspect import input_aspect, output_aspect
from augcfg._config import Config
from augcfg._errors import BackendError
from augcfg._runtime.plan import Plan

_ENDS_THE_RUN = errno.ENOSPC, errno.EDQUOT, errno.EROFS
_LARGEST_CHECKSUMMED = 2**24


@dataclass(frozen=True, slots=True)
class Receipt:
    """What was written for a task, and from what."""

    made_from: str
    checksums: dict[str, int]
    """By each file's path in the output folder."""
    entry: Any = None
    """The task's part of an annotation file that all the outputs share, as JSON values."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """What all the tasks of a run share."""

    plan: Plan
    backend: str
    config: Config
    fingerprint: str
    """Of the config, the backend and the seed."""
    users_code: list[str]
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
    """Those that a worker in another process leaves for the command to show."""


def augment(recipe: Recipe, task: Task) -> Outcome:
    """Writes a task's files, unless they are there already. It is safe to repeat.

    It raises only what would make every other task fail too, such as a full disk.
    """
    try:
        basis = _basis(recipe, task)
        suffixes = [path.suffix for path in _paths(task)]
        made_from = fingerprint(basis, task.input.kind, suffixes, recipe.users_code)
        if (earlier := task.earlier) and (
            (earlier.made_from == made_from or (earlier.made_from == basis and _old_receipt_holds(recipe, task)))
            and _intact(recipe.output, earlier.checksums)
        ):
            return Outcome(task.stem, earlier, reused=True)
        files, entry = _make_files(recipe, task)
        write_files(recipe.output, files)
        return Outcome(task.stem, Receipt(made_from, {name: zlib.crc32(data) for name, data in files.items()}, entry))
    except Exception as error:
        if isinstance(error, BackendError) or (isinstance(error, OSError) and error.errno in _ENDS_THE_RUN):
            raise
        reason = describe_failure(error)
        return Outcome(
            task.stem, failure=reason if f"'{task.input.path}'" in reason else f"{task.input.path}: {reason}"
        )


def augment_remotely(recipe: Recipe, task: Task) -> Outcome:
    """`augment`, for a process that does one task at a time and has no terminal of its own."""
    messages: list[str] = []
    with warnings_sent_to(messages.append):
        return replace(augment(recipe, task), warnings=tuple(messages))


def _make_files(recipe: Recipe, task: Task) -> tuple[dict[str, bytes], Any]:
    reading = reading_options(recipe.config)
    aspect, arrow = input_aspect(task.input, reading)
    targets = annotated_targets(task.input, task.annotations, reading) | arrow
    result = apply(recipe.plan, targets, task.input.index, task.copy)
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
    # The image is renamed last, so that it is never seen without its annotations.
    return files | {recipe.image_folder + task.stem + suffix: data}, entry


def _paths(task: Task) -> list[Path]:
    return [task.input.path, *(annotation.path for annotation in task.annotations if annotation.path)]


def _basis(recipe: Recipe, task: Task) -> str:
    """All that the receipts of release 0.1.0 cover."""
    contents = [annotation.identity() for annotation in task.annotations]
    return fingerprint(recipe.fingerprint, task.input.name, task.copy, list(map(_state, _paths(task))), contents)


def _old_receipt_holds(recipe: Recipe, task: Task) -> bool:
    masks = [annotation.path for annotation in task.annotations if isinstance(annotation, Mask)]
    return not recipe.users_code and is_still_right(recipe.config, task.input, masks)


def _state(path: Path) -> object:
    """By content, so that a copy of the inputs resumes too. A large file may be read only in part, so by its times."""
    status = path.stat()
    if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_CHECKSUMMED:
        return status.st_size, zlib.crc32(path.read_bytes())
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _intact(folder: Path, checksums: Mapping[str, int]) -> bool:
    try:
        return all(zlib.crc32((folder / name).read_bytes()) == checksum for name, checksum in checksums.items())
    except OSError:
        return False
