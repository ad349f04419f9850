"""Stops a run cleanly on a signal."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

# Ctrl-C, a scheduler's request, and a terminal that closes.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def stopping_once() -> Iterator[None]:
    """The first signal is a `KeyboardInterrupt`, and a second one cannot cut short the clearing up."""
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # As under nohup.

    def stop(*_: object) -> NoReturn:
        for number in heeded:
            signal.signal(number, signal.SIG_IGN)
        if os.isatty(2):  # Not through sys.stderr, which the progress bar may be in the middle of writing to.
            os.write(2, b"\nStopping once the files in hand are done.\n")
        raise KeyboardInterrupt

    handlers = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
