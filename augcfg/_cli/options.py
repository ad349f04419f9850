"""The arguments that several commands share, and the wording of their reports."""

from pathlib import Path

import click

from augcfg._backends import NAMES
from augcfg._core.errors import Error

PATH = click.Path(path_type=Path, readable=False)

config = click.argument("config")
overrides = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Overrides a value, as in steps.mirror.p=0.2. Repeatable.",
)
backend = click.option("--backend", type=click.Choice(NAMES), default="auto", help="What runs the steps.")
seed = click.option("--seed", type=click.IntRange(0), metavar="S", help="Replaces the config's seed.")
npy = click.option(
    "--npy",
    type=click.Choice(["image", "video", "volume"]),
    help="What .npy inputs hold. By default an image, or with more than three axes a volume.",
)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def note(text: str) -> None:
    click.echo(text, err=True)


def describe_failure(error: Exception) -> str:
    if isinstance(error, Error):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"'{error.filename}': {error.strerror}"
    return f"{type(error).__name__}: {error}"
