"""The command line. To start quickly, each command imports its slow dependencies only when it runs."""

import gc
import importlib
import io
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import click

from augcfg import __version__
from augcfg._cli.catalogue import ops, presets, schema
from augcfg._cli.doctor import doctor
from augcfg._cli.explain import explain
from augcfg._cli.importing import import_
from augcfg._cli.messages import describe_failure, escaped_lines, note, warnings_as_lines
from augcfg._cli.preview import preview
from augcfg._cli.run import run
from augcfg._cli.validate import validate
from augcfg._cli.warm import warm
from augcfg._errors import Error, InputWarning

INTERRUPTED = 130
_PLUGINS = "augcfg.operators"


class _Commands(click.Group):
    """Turns the errors that a user can cause into a message and an exit status, with no traceback."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with warnings_as_lines():
                return super().invoke(context)
        except BrokenPipeError:
            raise  # Click ends quietly on it.
        except (Error, InputWarning, OSError, MemoryError) as error:
            raise click.ClickException(escaped_lines(describe_failure(error))) from None
        except KeyboardInterrupt as interrupt:
            click.echo(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]), err=True)
            context.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[run, preview, validate, explain, schema, ops, presets, doctor, warm, import_],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="augcfg %(version)s")
@click.option("--import", "modules", multiple=True, metavar="MODULE", help="A module that registers operators.")
def commands(modules: tuple[str, ...]) -> None:
    """Augments images, video and volumes as a config says.

    CONFIG is a YAML or JSON file, or a preset's name. The exit status is 0 for success, 1 for a bad config or failed
    inputs, and 2 for bad usage.
    """
    _import_operators(modules)


def main() -> None:
    gc.freeze()  # Collecting the objects that imports made would take a tenth of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not fit the terminal's encoding.
    commands(prog_name="augcfg")


def _import_operators(modules: tuple[str, ...]) -> None:
    """Imports users' operators: installed packages' entry points, then `modules`. A config can never add to these."""
    for entry in entry_points(group=_PLUGINS):
        try:
            entry.load()
        except Exception as error:  # One broken package must not stop configs that do not use it.
            note(f"Warning: cannot import {entry.value}, listed under {_PLUGINS}: {describe_failure(error)}")
    if modules:
        sys.path.append(str(Path.cwd()))
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            reason = f"cannot import {module!r}: {describe_failure(error)}"
            raise click.BadParameter(f"{reason}; give a module's name, without .py", param_hint="--import") from None
