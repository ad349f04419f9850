"""`augcfg explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from augcfg._cli import options
from augcfg._cli.annotations.base import reading_options
from augcfg._cli.inputs import sample_and_inputs
from augcfg._cli.messages import escaped_lines
from augcfg._cli.pool import Partners, pool_for
from augcfg._config import Config, load
from augcfg._errors import InputError
from augcfg._runtime.plan import Plan, compile
from augcfg._sources import Kind
from augcfg._targets.kinds import MAIN_TARGETS


@click.command()
@options.config
@click.argument("files", metavar="[INPUT]...", type=options.PATH, nargs=-1)
@options.overrides
@options.seed
@options.epoch
@options.backend
@options.npy
def explain(
    config: str,
    files: tuple[Path, ...],
    overrides: tuple[str, ...],
    seed: int | None,
    epoch: int,
    backend: str,
    npy: Kind | None,
) -> None:
    """Shows the plan of one draw: what is decoded, the stages, and what was fused.

    It is of the first INPUT, with partners from all of them, as in `run`. With none it plans for a 720×1280 RGB array,
    or for the test chart of `preview` if the steps need another form.
    """
    loaded = load(config, overrides=overrides)
    plan = compile(loaded, backend=backend, seed=seed)
    text = _of_files(plan, loaded, epoch, files, npy) if files else _without_input(plan, loaded, epoch)
    click.echo(escaped_lines(text))


def _of_files(plan: Plan, config: Config, epoch: int, files: Sequence[Path], npy: Kind | None) -> str:
    item, inputs = sample_and_inputs(files, npy)
    partners = Partners(pool_for(item, inputs, ()), reading_options(config))
    mix: Any = partners if len(partners) > 1 else None
    with partners.named_in_errors():
        text = plan.explain(index=item.index, epoch=epoch, mix=mix, **item.targets)
    names = [other.name for position in partners.drawn if (other := partners.members[position].input) != item]
    return f"{item.name} draws the partners {', '.join(names)}\n{text}" if names else text


def _without_input(plan: Plan, config: Config, epoch: int) -> str:
    try:
        return plan.explain(epoch=epoch)
    except InputError:
        from augcfg._cli.preview.chart_targets import chart_targets

        pixels = {name: value for name, value in chart_targets(config).items() if name in MAIN_TARGETS}
        text = plan.explain(epoch=epoch, **pixels)
        return f"The steps do not fit a 720×1280 RGB image, so this is for the test chart.\n{text}"
