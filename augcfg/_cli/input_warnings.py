"""Shows each `InputWarning` as a plain line, once for a cause, whichever worker gave it."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from augcfg._cli.messages import note, one_line
from augcfg._errors import InputWarning

# Warnings of one cause differ only in their files' names and in numbers.
_PARTICULARS = re.compile(r"file '.*'|link '.*'|[-\d.e+]*\d", re.DOTALL)


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


@contextmanager
def warnings_sent_to(receive: Callable[[str], None]) -> Iterator[None]:
    """It holds for all the threads of the process. Other kinds of warning are shown as usual."""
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
    first: dict[str, object] = {}

    def show(message: str) -> None:
        from tqdm import tqdm

        if first.setdefault(_PARTICULARS.sub("", message), claim := object()) is claim:  # Atomic, so one thread wins.
            with tqdm.external_write_mode(sys.stderr):
                note(f"Warning: {one_line(message)}")

    return warnings_sent_to(show)
