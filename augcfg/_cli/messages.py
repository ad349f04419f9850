"""The wording of the commands' reports."""

import re

import click

from augcfg._errors import Error, InputWarning

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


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
    """With control characters spelt out, so that a user's text can neither start a line nor steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def inert(text: str) -> str:
    """As `one_line`, for a text of several lines."""
    return "\n".join(map(one_line, text.split("\n")))
