"""`augcfg import`."""

from pathlib import Path

import click

from augcfg._cli import options


@click.command("import")
@click.argument("file", type=options.PATH)
def import_(file: Path) -> None:
    """Prints an Albumentations pipeline as a config.

    FILE is the JSON or YAML that Albumentations' `save` wrote. A comment marks each approximation, and whatever cannot
    be carried over is an error.
    """
    from augcfg._importer import import_file

    click.echo(import_file(file).encode(), nl=False)  # A config is UTF-8 on any terminal.
