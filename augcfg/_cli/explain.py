"""`augcfg explain`."""

from pathlib import Path

import click

from augcfg._cli import options
from augcfg._cli.inputs import find_inputs
from augcfg._cli.messages import escaped_lines
from augcfg._config import Config, load
from augcfg._errors import InputError
from augcfg._runtime.plan import Plan, compile
from augcfg._sources import Kind
from augcfg._targets.kinds import MAIN_TARGETS


@click.command()
@options.config
@click.argument("file", metavar="[INPUT]", type=options.PATH, required=False)
@options.overrides
@options.seed
@options.epoch
@options.backend
@options.npy
def explain(
    config: str,
    file: Path | None,
    overrides: tuple[str, ...],
    seed: int | None,
    epoch: int,
    backend: str,
    npy: Kind | None,
) -> None:
    """Shows the plan of one draw: what is decoded, the stages, and what was fused.

    With no INPUT it plans for a 720×1280 RGB array, or for the test chart of `preview` if the steps need another form.
    """
    loaded = load(config, overrides=overrides)
    plan = compile(loaded, backend=backend, seed=seed)
    if file is None:
        text = _without_input(plan, loaded, epoch)
    else:
        item = find_inputs([file], npy).inputs[0]
        text = plan.explain(index=item.index, epoch=epoch, **item.targets)
    click.echo(escaped_lines(text))


def _without_input(plan: Plan, config: Config, epoch: int) -> str:
    try:
        return plan.explain(epoch=epoch)
    except InputError:
        from augcfg._cli.preview.chart_targets import chart_targets

        pixels = {name: value for name, value in chart_targets(config).items() if name in MAIN_TARGETS}
        text = plan.explain(epoch=epoch, **pixels)
        return f"The steps do not fit a 720×1280 RGB image, so this is for the test chart.\n{text}"
