"""Lets the command line see users' own operators. What is imported never depends on a config."""

import importlib
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path

import click

from augcfg._cli.messages import describe_failure, note

GROUP = "augcfg.operators"


def import_operators(modules: Sequence[str]) -> None:
    """Imports the modules that installed packages list under `GROUP`, and then these."""
    for entry in entry_points(group=GROUP):
        try:
            entry.load()
        except Exception as error:  # One broken package must not stop configs that do not use it.
            note(f"Warning: cannot import {entry.value}, listed under {GROUP}: {describe_failure(error)}")
    if modules:
        sys.path.append(str(Path.cwd()))
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            reason = f"cannot import {module!r}: {describe_failure(error)}"
            raise click.BadParameter(f"{reason}; give a module's name, without .py", param_hint="--import") from None
