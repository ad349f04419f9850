"""`augcfg explain`."""

from pathlib import Path

import click

from augcfg._cli import options
from augcfg._cli.inputs import find_inputs
from augcfg._plan.plan import compile
from augcfg._sources import Kind


@click.command()
@options.config
@click.argument("file", metavar="[INPUT]", type=options.PATH, required=False)
@options.overrides
@options.seed
@options.backend
@options.npy
def explain(
    config: str, file: Path | None, overrides: tuple[str, ...], seed: int | None, backend: str, npy: Kind | None
) -> None:
    """Shows the plan of one draw: what is decoded, the stages, and what was fused.

    With no INPUT it plans for a 720×1280 RGB array.
    """
    plan = compile(config, overrides=overrides, backend=backend, seed=seed)
    if file is None:
        click.echo(plan.explain())
    else:
        item = find_inputs([file], npy).inputs[0]
        click.echo(plan.explain(index=item.index, **item.targets))
