"""`augcfg preview`."""

import io
import secrets
from contextlib import nullcontext
from pathlib import Path

import click

from augcfg._cli import options
from augcfg._cli.annotations import AnnotationOptions, annotation_options
from augcfg._cli.files import write_files
from augcfg._cli.pool import Partners
from augcfg._config import load
from augcfg._sources import Kind

# For each suffix: Pillow's format, and its longest side.
_FORMATS = {".png": ("PNG", 2**31), ".jpg": ("JPEG", 65500), ".jpeg": ("JPEG", 65500), ".webp": ("WEBP", 2**14 - 1)}


@click.command()
@options.config
@click.argument("files", metavar="[INPUT]...", type=options.PATH, nargs=-1)
@click.option("-o", "--output", type=options.PATH, metavar="FILE", default="sheet.png", help="By default sheet.png.")
@click.option("--copies", type=click.IntRange(1, 255), metavar="N", help="Variations: 11 of an image, 4 of a clip.")
@options.seed
@options.epoch
@options.overrides
@options.backend
@options.npy
@annotation_options
def preview(
    config: str,
    files: tuple[Path, ...],
    output: Path,
    copies: int | None,
    seed: int | None,
    epoch: int,
    overrides: tuple[str, ...],
    backend: str,
    npy: Kind | None,
    annotations: AnnotationOptions,
) -> None:
    """Draws a contact sheet of variations, with their annotations, and normalisation undone.

    It shows the first INPUT, or a folder's first file, and mixing steps take their partners from all of them. With
    none it uses a generated test chart.
    """
    from augcfg._cli.preview.samples import chart_sample, sample_of_files
    from augcfg._cli.preview.sheet import contact_sheet

    if output.suffix.lower() not in _FORMATS:
        raise click.UsageError(f"the sheet '{output}' must end in one of {', '.join(_FORMATS)}")
    if annotations.paths and not files:
        raise click.UsageError("annotation files need the INPUT that they describe")
    loaded = load(config, overrides=overrides)
    if files:
        loaded, sample = sample_of_files(loaded, epoch, files, npy, annotations, output)
    else:
        loaded, sample = chart_sample(loaded, epoch)
    if seed is None:
        seed = secrets.randbits(32) if loaded.seed is None else loaded.seed
    with sample.partners.named_in_errors() if isinstance(sample.partners, Partners) else nullcontext():
        sheet = contact_sheet(loaded, sample, Path(config).name, copies, seed, epoch, backend)
    stream, (form, longest) = io.BytesIO(), _FORMATS[output.suffix.lower()]
    if max(sheet.size) > longest:
        raise click.UsageError(f"the sheet is over {form}'s {longest} pixels a side; write a .png, or fewer --copies")
    sheet.save(stream, form, quality=95)
    write_files(output.parent, {output.name: stream.getvalue()})
    click.echo(f"Wrote {output}")
