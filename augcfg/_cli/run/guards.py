"""Keeps a run from writing over what it reads."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from augcfg._cli.encoding import FALLBACK_SUFFIXES
from augcfg._cli.paths import identity, walk
from augcfg._cli.run.journal import JOURNAL
from augcfg._cli.run.work import Task


def check_output_folder(output: Path, read: Iterable[Path]) -> None:
    """The output may lie inside a folder that is read only if nothing in it could be an input."""
    if not output.exists():
        return
    if not output.is_dir():
        raise click.UsageError(f"the output '{output}' is a file, but must be a folder")
    above = set(map(identity, output.resolve().parents))
    for folder in filter(os.path.isdir, read):
        if identity(folder) == identity(output):
            raise click.UsageError(f"the output folder '{output}' is also read from; choose another")
        if identity(folder) in above and not holds_outputs(output):
            raise click.UsageError(
                f"the output folder '{output}' is inside '{folder}' and holds files that no run wrote, "
                "which may be inputs; choose a new or empty folder"
            )


def holds_outputs(folder: Path) -> bool:
    """Whether a folder is empty or is an earlier run's."""
    return (folder / JOURNAL).exists() or all(path.name.startswith(".") for path in walk(folder, []))


def check_overwrites(output: Path, names: Iterable[str], read: Iterable[Path]) -> None:
    if not output.exists():
        return
    protected = {key: path for path in read if (key := identity(path))}
    for name in names:
        if (key := identity(output / name)) in protected:
            raise click.UsageError(
                f"writing '{output / name}' would replace the input '{protected[key]}'; choose another output folder"
            )


def possible_names(tasks: Sequence[Task], image_folder: str) -> Iterator[str]:
    """Every path that the tasks might write. Which suffix a file gets is not known until it is made."""
    for task in tasks:
        places = [
            (image_folder, task.input.path),
            *((each.folder, each.path) for each in task.annotations if each.path),
        ]
        for folder, source in places:
            for suffix in {source.suffix, *FALLBACK_SUFFIXES}:
                yield folder + task.stem + suffix
