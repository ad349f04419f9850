"""The arguments that several commands share."""

from pathlib import Path
from typing import Any

import click

from augcfg._backends import NAMES


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # Such as an unset shell variable. It would be taken for the working directory.
            self.fail("the path is empty; write . for the working directory", param, ctx)
        return super().convert(value, param, ctx)


PATH = _Path(path_type=Path, readable=False)
EXISTING_PATH = _Path(path_type=Path, exists=True)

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
epoch = click.option(
    "--epoch", type=click.IntRange(0), default=0, metavar="E", help="The epoch to draw for. 0 by default."
)
npy = click.option(
    "--npy",
    type=click.Choice(["image", "video", "volume"]),
    help="What .npy inputs hold. By default an image, or with more than three axes a volume.",
)
