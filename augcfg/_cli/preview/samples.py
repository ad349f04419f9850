"""What a sheet shows: a file or the test chart, and the pool that its partners come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from augcfg._cli.annotations import AnnotationOptions
from augcfg._cli.annotations.base import annotated_targets, reading_options
from augcfg._cli.files import file_id
from augcfg._cli.inputs import sample_and_inputs
from augcfg._cli.pool import Partners, mixes_targets, pool_for, takes_partners
from augcfg._cli.preview.chart_targets import VARIATIONS, chart_targets
from augcfg._config import Config
from augcfg._sources import Kind
from augcfg._targets.class_label import ClassOptions

OWN_SHARE = "own_share"
"""An extra class target, 0 for the sample and 1 for its partners, which shows how a config's own is mixed."""


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    targets: dict[str, Any]
    """As `Annotation.targets` gives them: `xyxy` boxes with labels, and keypoints with a visibility column."""
    caption: Callable[[Any], str] = str
    """Gives the class name for a box's label."""
    index: int = 0
    partners: Partners | Sequence[dict[str, Any]] = ()
    """The pool, if a step takes partners."""
    note: str = ""
    """Says what the pool is."""


def chart_sample(config: Config, epoch: int) -> tuple[Config, Sample]:
    if not takes_partners(config, epoch):
        return config, Sample("test chart", chart_targets(config))
    config, own, theirs = _with_own_share(config)
    pool = [chart_targets(config, number) | (theirs if number else own) for number in range(VARIATIONS)]
    return config, Sample("test chart", pool[0], partners=pool, note="partners: the chart shifted and recoloured")


def sample_of_files(
    config: Config, epoch: int, files: Sequence[Path], npy: Kind | None, annotations: AnnotationOptions, output: Path
) -> tuple[Config, Sample]:
    """The config adapted to the annotations' format, and the first input."""
    annotations.check_apart_from(files)
    item, inputs = sample_and_inputs(files, npy, annotations.masks)
    datasets, mixes = annotations.datasets(inputs), takes_partners(config, epoch)
    read = [*(each.path for each in inputs), *(path for dataset in datasets for path in dataset.files_read)]
    if output.exists() and file_id(output) in map(file_id, read):
        raise click.UsageError(f"the sheet '{output}' would replace an input; choose another name")
    for dataset in datasets:
        config = dataset.adapt(config)
        if mixes_targets(config, epoch):
            dataset.prepare_to_mix()
    reading = reading_options(config)
    targets = annotated_targets(item, [dataset.annotation_of(item) for dataset in datasets], reading)

    def caption(label: Any) -> str:
        return "".join(dataset.caption(label) for dataset in datasets)

    if not mixes:
        return config, Sample(item.name, targets, caption, item.index)
    config, own, theirs = _with_own_share(config)
    partners = Partners(pool_for(item, inputs, datasets), reading, theirs)
    note = f"partners from {len(partners)} files" if len(partners) > 1 else "mixed with itself; give more files"
    return config, Sample(item.name, targets | own, caption, item.index, partners, note)


def _with_own_share(config: Config) -> tuple[Config, dict[str, Any], dict[str, Any]]:
    """The config, and the extra targets of the sample and of its partners. There are none unless it has a class."""
    if not any(isinstance(options, ClassOptions) for options in config.targets.values()):
        return config, {}, {}
    targets = config.targets | {OWN_SHARE: ClassOptions(classes=2)}
    return config.model_copy(update={"targets": targets}), {OWN_SHARE: 0}, {OWN_SHARE: 1}
