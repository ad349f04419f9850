"""Turns a run's arguments into tasks, and refuses the run before anything is written if it would do harm."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from augcfg._cli.annotations import AnnotationOptions
from augcfg._cli.annotations.base import Carrier
from augcfg._cli.annotations.strays import refuse_strays
from augcfg._cli.inputs import find_inputs, output_stems
from augcfg._cli.paths import identity
from augcfg._cli.run import guards
from augcfg._cli.run.work import Task
from augcfg._config import Config
from augcfg._errors import InputError
from augcfg._sources import Kind


@dataclass(slots=True)
class Work:
    config: Config
    output: Path
    image_folder: str
    carriers: list[Carrier]
    tasks: list[Task]
    skipped: int
    """The number of files that are neither pictures, videos nor annotations."""
    failures: list[str]


def prepare(
    config: Config,
    given: Sequence[Path],
    output: Path,
    copies: int,
    npy: Kind | None,
    annotations: AnnotationOptions,
    drop_stale: bool,
) -> Work:
    guards.check_output_folder(output, [*given, *annotations.paths])
    annotations.check_apart_from(given)
    earlier_outputs = [output] if output.is_dir() and guards.holds_outputs(output) else []
    found = find_inputs(given, npy, [*earlier_outputs, *filter(None, [annotations.masks])])
    carriers = annotations.carriers(found.inputs)
    annotation_files = [path for carrier in carriers for path in carrier.files_read]
    used = set(map(identity, annotation_files))
    others = [path for path in found.others if identity(path) not in used]
    for carrier in carriers:
        carrier.refuse_stale(drop_stale)
        config = carrier.adapt(config)
    if not drop_stale:
        refuse_strays(found.inputs, others)
    tasks, digits = [], len(str(copies - 1))
    for item, stem in zip(found.inputs, output_stems(found.inputs), strict=True):
        try:
            own = tuple([carrier.annotation_of(item) for carrier in carriers])
        except InputError as error:
            found.failures.append(f"{item.path}: {error}")
            continue
        tasks += [Task(item, copy, stem if copies == 1 else f"{stem}_{copy:0{digits}}", own) for copy in range(copies)]
    image_folder = "images/" if carriers else ""
    names = chain(guards.possible_names(tasks, image_folder), *(carrier.shared_files([]) for carrier in carriers))
    guards.check_overwrites(output, names, chain((item.path for item in found.inputs), annotation_files))
    return Work(config, output, image_folder, carriers, tasks, len(others), found.failures)
