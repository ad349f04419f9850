"""Runs prepared work on an engine, with a progress bar, the journal and a report."""

import os
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import PurePosixPath

import click
from tqdm import tqdm

from augcfg._backends import get_backend
from augcfg._cli.atomic import write_files
from augcfg._cli.input_warnings import warn
from augcfg._cli.messages import counted, describe_failure, note, one_line
from augcfg._cli.run.engines import Engine
from augcfg._cli.run.fingerprints import fingerprint, settings_fingerprint, users_code
from augcfg._cli.run.journal import Journal, claimed
from augcfg._cli.run.pixel_aspect import with_arrow
from augcfg._cli.run.preparation import Work
from augcfg._cli.run.stopping import stopping_once
from augcfg._cli.run.work import Outcome, Recipe
from augcfg._errors import Error
from augcfg._runtime.plan import compile

_RESUME = "The files written so far are whole, and the same command resumes the run."


def execute(work: Work, seed: int | None, backend: str, engine: Engine, workers: int) -> bool:
    """Returns whether every input was done."""
    backend = "numpy" if backend == "auto" else backend
    get_backend(backend)
    settings = settings_fingerprint(work.config, backend)
    with stopping_once(), claimed(work.output) as journal:
        seed = work.config.seed if seed is None else seed
        seed = journal.seed_for(settings) if seed is None else seed
        plan = compile(with_arrow(work.config), backend=backend, seed=seed)
        made_with, code = fingerprint(settings, seed), users_code(work.config)
        recipe = Recipe(plan, backend, work.config, made_with, code, work.output, work.image_folder)
        try:
            outcomes = _run_tasks(work, recipe, journal, engine, workers)
        except OSError as error:
            raise Error(f"cannot write to '{work.output}': {describe_failure(error)}. {_RESUME}") from None
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(_RESUME)
            raise
    return _report(work, outcomes, seed)


def _run_tasks(work: Work, recipe: Recipe, journal: Journal, engine: Engine, workers: int) -> dict[str, Outcome]:
    journal.rewrite()
    for carrier in work.carriers:
        for name in carrier.shared_files([]):
            (work.output / name).unlink(missing_ok=True)  # An earlier run's would not match the new images.
    tasks = [replace(task, earlier=journal.receipts.get(task.stem)) for task in work.tasks]
    outcomes = {}
    interval = 0.1 if os.isatty(2) else 30  # In a log the bar is a line now and then, and not ten a second.
    bar = tqdm(total=len(tasks), unit="file", dynamic_ncols=True, mininterval=interval, disable=sys.stderr is None)
    with bar, closing(engine(recipe, tasks, workers)) as finished:
        for outcome in finished:
            outcomes[outcome.stem] = outcome
            for message in outcome.warnings:
                warn(message)
            if outcome.receipt and not outcome.reused:
                journal.add(outcome.stem, outcome.receipt)
            bar.update()
    entries = [receipt.entry for task in tasks if (receipt := outcomes[task.stem].receipt)]
    for carrier in work.carriers:
        write_files(work.output, carrier.shared_files(entries))
    journal.rewrite()
    return outcomes


def _report(work: Work, outcomes: Mapping[str, Outcome], seed: int) -> bool:
    failed = {task.input.name: why for task in work.tasks if (why := outcomes[task.stem].failure)}
    failures = [*work.failures, *failed.values()]
    written = [each.receipt for each in outcomes.values() if each.receipt and not each.reused]
    suffixes = Counter(PurePosixPath(name).suffix for receipt in written for name in receipt.checksums)
    kinds = ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common())
    click.echo(
        f"Wrote {counted(suffixes.total(), 'file')}{f' ({kinds})' * bool(kinds)} to {work.output}, with seed {seed}."
    )
    if reused := sum(each.reused for each in outcomes.values()):
        click.echo(f"Kept {counted(reused, 'output')} that an earlier run made from the same input, config and seed.")
    if work.skipped:
        click.echo(f"Skipped {counted(work.skipped, 'file')} that held no image or video.")
    if failures:
        note("\n  ".join([f"{counted(len(failures), 'input')} failed:", *map(one_line, failures)]))
    return not failures
