"""Turns the arguments of `run` into tasks. Before anything is written, it refuses a run that would harm its inputs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import click

from augcfg._annotation_files.packed import Packed
from augcfg._cli.annotations import AnnotationOptions
from augcfg._cli.annotations.base import Dataset
from augcfg._cli.annotations.folders import class_folders
from augcfg._cli.annotations.strays import refuse_strays
from augcfg._cli.encoding import FALLBACK_SUFFIXES
from augcfg._cli.files import file_id, suffix_of, walk
from augcfg._cli.inputs import find_inputs, output_stems
from augcfg._cli.messages import note, one_line
from augcfg._cli.modalities import channel_stem
from augcfg._cli.pool import Member, mixes_targets, takes_partners
from augcfg._cli.run.journal import JOURNAL
from augcfg._cli.run.tasks import Task
from augcfg._config import Config
from augcfg._sources import Kind


@dataclass(slots=True)
class Workload:
    config: Config
    output: Path
    image_folder: str
    datasets: list[Dataset]
    tasks: list[Task]
    skipped: int
    """The number of files that are neither pictures, videos nor annotations."""
    failures: list[str]
    epoch: int
    pools: dict[Kind, Packed[Member]]
    """The inputs of each kind, or nothing if no step takes partners."""


def prepare(
    config: Config,
    given: Sequence[Path],
    output: Path,
    copies: int,
    epoch: int,
    npy: Kind | None,
    annotations: AnnotationOptions,
    drop_stale: bool,
) -> Workload:
    _check_output_folder(output, [*given, *annotations.paths])
    annotations.check_apart_from(given)
    earlier_outputs = [output] if output.is_dir() and _holds_outputs(output) else []
    found = find_inputs(given, npy, earlier_outputs, annotations.masks)
    datasets = annotations.datasets(found.inputs)
    annotation_files = [path for dataset in datasets for path in dataset.files_read]
    used = set(map(file_id, annotation_files))
    others = [path for path in found.others if file_id(path) not in used]
    image_folder, mixes = "images/" if datasets else "", mixes_targets(config, epoch)
    if mixes and not datasets:
        datasets = class_folders(found.inputs, config)
    for dataset in datasets:
        dataset.refuse_stale(drop_stale)
        config = dataset.adapt(config)
    if not drop_stale:
        refuse_strays(found.inputs, others)
    for dataset in datasets if mixes else ():
        dataset.prepare_to_mix()
    members = [Member.of(item, datasets) for item in found.inputs]
    tasks, digits = [], len(str(copies - 1))
    for member, stem in zip(members, output_stems(found.inputs), strict=True):
        tasks += [Task(member, copy, stem if copies == 1 else f"{stem}_{copy:0{digits}}") for copy in range(copies)]
    if config.views:
        tasks = [each for task in tasks for each in _for_each_view(task, config)]
    names = chain(_possible_names(tasks, image_folder), *(dataset.shared_files([]) for dataset in datasets))
    _check_overwrites(output, names, chain(*(item.paths for item in found.inputs), annotation_files))
    pools = _pools(members) if takes_partners(config, epoch) else {}
    return Workload(config, output, image_folder, datasets, tasks, len(others), found.failures, epoch, pools)


def _pools(members: Sequence[Member]) -> dict[Kind, Packed[Member]]:
    pools = {}
    for kind in dict.fromkeys(member.input.kind for member in members):
        pools[kind] = pool = Packed(member for member in members if member.input.kind == kind)
        if len(pool) == 1:
            note(f"Warning: '{one_line(str(pool[0].input.path))}' is mixed with itself, for want of another {kind}.")
    return pools


def _for_each_view(task: Task, config: Config) -> Iterator[Task]:
    """A view has a folder of its own, and its copies are numbered if it has several."""
    for name, view in config.views.items():
        for number in range(view.count):
            ending = f"_{number:0{len(str(view.count - 1))}}" if view.count > 1 else ""
            yield replace(task, stem=f"{name}/{task.stem}{ending}", of_view=(name, number))


def _check_output_folder(output: Path, read: Iterable[Path]) -> None:
    """Refuses an output folder that is read from, or that lies inside one and may hold inputs."""
    if not output.exists():
        return
    if not output.is_dir():
        raise click.UsageError(f"the output '{output}' is a file, but must be a folder")
    above = set(map(file_id, output.resolve().parents))
    for folder in filter(os.path.isdir, read):
        if file_id(folder) == file_id(output):
            raise click.UsageError(f"the output folder '{output}' is also read from; choose another")
        if file_id(folder) in above and not _holds_outputs(output):
            raise click.UsageError(
                f"the output folder '{output}' is inside '{folder}' and holds files that no run wrote, "
                "which may be inputs; choose a new or empty folder"
            )


def _holds_outputs(folder: Path) -> bool:
    """Whether a folder is empty or is an earlier run's."""
    return (folder / JOURNAL).exists() or all(path.name.startswith(".") for path in walk(folder, []))


def _check_overwrites(output: Path, names: Iterable[str], read: Iterable[Path]) -> None:
    """Refuses a run if any of the output `names` is one of the files `read`, by any path or link."""
    if not output.exists():
        return
    protected = {key: path for path in read if (key := file_id(path))}
    for name in names:
        if (key := file_id(output / name)) in protected:
            harm = f"writing '{output / name}' would replace the input '{protected[key]}'"
            raise click.UsageError(f"{harm}; choose another output folder")


def _possible_names(tasks: Sequence[Task], image_folder: str) -> Iterator[str]:
    """Every path that the tasks might write. Which suffix a file gets is not known until it is made."""
    for task in tasks:
        annotation_files = [(each.folder, each.path) for each in task.member.annotations if each.path]
        for folder, source in (image_folder, task.input.path), *annotation_files:
            for suffix in {suffix_of(source), suffix_of(task.input.path), *FALLBACK_SUFFIXES}:
                yield folder + task.stem + suffix
        for number in range(len(task.input.channels)):
            yield image_folder + channel_stem(task.stem, number) + suffix_of(task.input.path)
