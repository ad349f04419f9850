"""`augcfg validate`."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

import click

from augcfg._cli import options
from augcfg._cli.files import file_id
from augcfg._cli.messages import counted, note, one_line
from augcfg._config import Problem, problems

# Characters that GitHub Actions needs escaped in a workflow command's message, and in its properties.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


@click.command()
@click.argument("configs", metavar="CONFIG...", nargs=-1, required=True)
@options.overrides
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    help="A line a problem, a JSON list of file, line and message, or GitHub Actions annotations.",
)
@click.option("--partial", is_flag=True, help="For Hydra fragments: allows what another fragment could complete.")
def validate(configs: tuple[str, ...], overrides: tuple[str, ...], form: str, partial: bool) -> None:
    """Checks configs, and lists every problem as file:line: message."""
    by_config = {config: problems(config, overrides=overrides, partial=partial) for config in configs}
    located = (replace(each, file=_normalized(each.file or name)) for name, own in by_config.items() for each in own)
    found = list(dict.fromkeys(located))  # Configs that extend one faulty file share its problems.
    if form == "json":
        click.echo(json.dumps([asdict(problem) for problem in found], indent=2))
    else:
        for problem in found:
            click.echo(_github_annotation(problem) if form == "github" else one_line(str(problem)))
    checked = counted(len(by_config), "config")
    if found:
        note(f"{counted(len(found), 'problem')} in {sum(map(bool, by_config.values()))} of {checked}")
        raise SystemExit(1)
    if form == "text":
        click.echo(f"No problems in {checked}")


def _normalized(file: str) -> str:
    """The path without the `..` that `extends` leaves, since GitHub shows an annotation only on a file's own path."""
    normal = os.path.normpath(file)
    return normal if file_id(Path(normal)) == file_id(Path(file)) else file


def _github_annotation(problem: Problem) -> bytes:
    """A workflow command, as bytes because the runner reads UTF-8 whatever the locale is."""
    line = "" if problem.line is None else f",line={problem.line}"
    file = str(problem.file).translate(_IN_PROPERTY)
    command = f"::error file={file}{line},title=augcfg::{problem.message.translate(_IN_MESSAGE)}"
    return one_line(command).encode(errors="backslashreplace")
