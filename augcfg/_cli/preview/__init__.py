"""`augcfg preview`."""

import io
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import click

from augcfg._cli import options
from augcfg._cli.annotations import AnnotationOptions, annotation_options
from augcfg._cli.annotations.base import annotated_targets, reading_options
from augcfg._cli.atomic import write_files
from augcfg._cli.inputs import find_inputs
from augcfg._cli.paths import identity
from augcfg._config import Config, load
from augcfg._sources import Kind

if TYPE_CHECKING:
    from augcfg._cli.preview.sheet import Sample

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
    from augcfg._cli.preview.sheet import contact_sheet

    if output.suffix.lower() not in _FORMATS:
        raise click.UsageError(f"the sheet '{output}' must end in one of {', '.join(_FORMATS)}")
    if annotations.paths and file is None:
        raise click.UsageError("annotation files need the INPUT that they describe")
    loaded = load(config, overrides=overrides)
    loaded, sample = (loaded, _chart(loaded)) if file is None else _from_file(loaded, file, npy, annotations, output)
    seed = loaded.seed if seed is None else seed
    sheet = contact_sheet(
        loaded, sample, Path(config).name, copies, secrets.randbits(32) if seed is None else seed, backend
    )
    stream, (form, longest) = io.BytesIO(), _FORMATS[output.suffix.lower()]
    if max(sheet.size) > longest:
        raise click.UsageError(f"the sheet is over {form}'s {longest} pixels a side; write a .png, or fewer --copies")
    sheet.save(stream, form, quality=95)
    write_files(output.parent, {output.name: stream.getvalue()})
    click.echo(f"Wrote {output}")


def _chart(config: Config) -> "Sample":
    from augcfg._cli.preview.chart import CLASSES
    from augcfg._cli.preview.sheet import Sample
    from augcfg._cli.preview.stand_in import chart_targets

    return Sample("test chart", chart_targets(config), CLASSES[1:])


def _from_file(
    config: Config, file: Path, npy: Kind | None, annotations: AnnotationOptions, output: Path
) -> tuple[Config, "Sample"]:
    from augcfg._cli.preview.sheet import Sample

    annotations.check_apart_from([file])
    inputs = find_inputs([file], npy, [*filter(None, [annotations.masks])]).inputs
    carriers, item = annotations.carriers(inputs), inputs[0]
    read = [*(each.path for each in inputs), *(path for carrier in carriers for path in carrier.files_read)]
    if output.exists() and identity(output) in map(identity, read):
        raise click.UsageError(f"the sheet '{output}' would replace an input; choose another name")
    for carrier in carriers:
        config = carrier.adapt(config)
    own = [carrier.annotation_of(item) for carrier in carriers]
    captions = [caption for annotation in own for caption in annotation.captions()]
    return config, Sample(item.name, annotated_targets(item, own, reading_options(config)), captions, item.index)
