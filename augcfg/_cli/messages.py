"""Formats and prints the commands' notes, errors and warnings."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import click

from augcfg._errors import Error, InputWarning

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Warnings with the same cause differ only in file names and numbers.
_PARTICULARS = re.compile(r"file '.*'|link '.*'|[-\d.e+]*\d", re.DOTALL)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def note(text: str) -> None:
    click.echo(text, err=True)


def describe_failure(error: Exception) -> str:
    if isinstance(error, Error | InputWarning):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"'{error.filename}': {error.strerror}"
    return f"{type(error).__name__}: {error}"


def one_line(text: str) -> str:
    """Escapes control characters, so that a user's text can neither start a line nor send terminal commands."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def escaped_lines(text: str) -> str:
    """As `one_line`, but keeps line breaks."""
    return "\n".join(map(one_line, text.split("\n")))


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


@contextmanager
def warnings_sent_to(receive: Callable[[str], None]) -> Iterator[None]:
    """Sends each `InputWarning`, from any thread of the process, to `receive`. Other warnings show as usual."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **named: Any) -> None:
        if issubclass(category, InputWarning):
            receive(str(message))
        else:
            usual(message, category, *place, **named)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def warnings_as_lines() -> AbstractContextManager[None]:
    """Prints each `InputWarning` as a plain line, once for each cause, without breaking the progress bar."""
    first: dict[str, object] = {}

    def show(message: str) -> None:
        from tqdm import tqdm

        if first.setdefault(_PARTICULARS.sub("", message), claim := object()) is claim:  # Atomic, so one thread wins.
            with tqdm.external_write_mode(sys.stderr):
                note(f"Warning: {one_line(message)}")

    return warnings_sent_to(show)
