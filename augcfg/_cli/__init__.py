"""The command line. Each command imports what is slow only once it runs."""

import gc
import io
import sys
from typing import Any

import click

from augcfg import __version__
from augcfg._cli.catalogue import ops, presets, schema
from augcfg._cli.doctor import doctor
from augcfg._cli.explain import explain
from augcfg._cli.extensions import import_operators
from augcfg._cli.importing import import_
from augcfg._cli.input_warnings import warnings_as_lines
from augcfg._cli.messages import describe_failure, inert
from augcfg._cli.preview import preview
from augcfg._cli.run import run
from augcfg._cli.validate import validate
from augcfg._errors import Error, InputWarning

INTERRUPTED = 130


class _Commands(click.Group):
    """Turns what a user can cause into a message and an exit status."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with warnings_as_lines():
                return super().invoke(context)
        except BrokenPipeError:
            raise  # Click ends quietly on it.
        except (Error, InputWarning, OSError, MemoryError) as error:
            raise click.ClickException(inert(describe_failure(error))) from None
        except KeyboardInterrupt as interrupt:
            click.echo(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]), err=True)
            context.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[run, preview, validate, explain, schema, ops, presets, doctor, import_],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="augcfg %(version)s")
@click.option("--import", "modules", multiple=True, metavar="MODULE", help="A module that registers operators.")
def commands(modules: tuple[str, ...]) -> None:
    """Augments images, video and volumes as a config says.

    CONFIG is a YAML or JSON file, or a preset's name. The exit status is 0 for success, 1 for a bad config or failed
    inputs, and 2 for bad usage.
    """
    import_operators(modules)


def main() -> None:
    gc.freeze()  # What the imports made lives to the end, and walking it would be a tenth of a short command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not fit the terminal's encoding.
    commands(prog_name="augcfg")
