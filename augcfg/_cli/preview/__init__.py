"""`augcfg preview`."""

import io
import secrets
from pathlib import Path

import click

from augcfg._cli import options
from augcfg._cli.annotations import AnnotationOptions, annotation_options
from augcfg._cli.annotations.base import Annotation, annotated_targets, reading_options
from augcfg._cli.files import file_id, write_files
from augcfg._cli.inputs import Input, find_inputs
from augcfg._config import Config, load
from augcfg._sources import Kind

# For each suffix: Pillow's format, and its longest side.
_FORMATS = {".png": ("PNG", 2**31), ".jpg": ("JPEG", 65500), ".jpeg": ("JPEG", 65500), ".webp": ("WEBP", 2**14 - 1)}


@click.command()
@options.config
@click.argument("file", metavar="[INPUT]", type=options.PATH, required=False)
@click.option("-o", "--output", type=options.PATH, metavar="FILE", default="sheet.png", help="By default sheet.png.")
@click.option("--copies", type=click.IntRange(1, 255), metavar="N", help="Variations: 11 of an image, 4 of a clip.")
@options.seed
@options.overrides
@options.backend
@options.npy
@annotation_options
def preview(
    config: str,
    file: Path | None,
    output: Path,
    copies: int | None,
    seed: int | None,
    overrides: tuple[str, ...],
    backend: str,
    npy: Kind | None,
    annotations: AnnotationOptions,
) -> None:
    """Draws a contact sheet of variations, with their annotations, and normalisation undone.

    With no INPUT it uses a generated test chart, and of a folder the first file.
    """
    from augcfg._cli.preview.chart import CLASSES
    from augcfg._cli.preview.chart_targets import chart_targets
    from augcfg._cli.preview.sheet import Sample, contact_sheet

    if output.suffix.lower() not in _FORMATS:
        raise click.UsageError(f"the sheet '{output}' must end in one of {', '.join(_FORMATS)}")
    if annotations.paths and file is None:
        raise click.UsageError("annotation files need the INPUT that they describe")
    loaded = load(config, overrides=overrides)
    if file is None:
        sample = Sample("test chart", chart_targets(loaded), CLASSES[1:])
    else:
        loaded, item, own = _open(loaded, file, npy, annotations, output)
        captions = [caption for annotation in own for caption in annotation.captions()]
        sample = Sample(item.name, annotated_targets(item, own, reading_options(loaded)), captions, item.index)
    if seed is None:
        seed = secrets.randbits(32) if loaded.seed is None else loaded.seed
    sheet = contact_sheet(loaded, sample, Path(config).name, copies, seed, backend)
    stream, (form, longest) = io.BytesIO(), _FORMATS[output.suffix.lower()]
    if max(sheet.size) > longest:
        raise click.UsageError(f"the sheet is over {form}'s {longest} pixels a side; write a .png, or fewer --copies")
    sheet.save(stream, form, quality=95)
    write_files(output.parent, {output.name: stream.getvalue()})
    click.echo(f"Wrote {output}")


def _open(
    config: Config, file: Path, npy: Kind | None, annotations: AnnotationOptions, output: Path
) -> tuple[Config, Input, list[Annotation]]:
    """The config adapted to the annotations' format, the first input, and that input's annotations."""
    annotations.check_apart_from([file])
    inputs = find_inputs([file], npy, [*filter(None, [annotations.masks])]).inputs
    datasets, item = annotations.datasets(inputs), inputs[0]
    read = [*(each.path for each in inputs), *(path for dataset in datasets for path in dataset.files_read)]
    if output.exists() and file_id(output) in map(file_id, read):
        raise click.UsageError(f"the sheet '{output}' would replace an input; choose another name")
    for dataset in datasets:
        config = dataset.adapt(config)
    return config, item, [dataset.annotation_of(item) for dataset in datasets]
