"""Stops a run cleanly on a signal."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

# Ctrl-C, a scheduler's request, and a terminal that closes.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def stopping_once() -> Iterator[None]:
    """The first signal is a `KeyboardInterrupt`, and a second one cannot cut short the clearing up."""

    def stop(_: int) -> NoReturn:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        if os.isatty(2):  # Not through sys.stderr, which the progress bar may be in the middle of writing to.
            os.write(2, b"\nStopping once the files in hand are done.\n")
        raise KeyboardInterrupt

    with _handled_by(stop):
        yield


@contextmanager
def starting_processes() -> Iterator[None]:
    """A process that starts in here never gets the terminal's signals, and none cuts its start short.

    Either would make it print a traceback.
    """
    put_off: list[int] = []
    try:
        with _handled_by(put_off.append), ExitStack() as stack:
            if hasattr(signal, "pthread_sigmask"):  # A child inherits the mask.
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if put_off:
            signal.raise_signal(put_off[0])


@contextmanager
def _handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    """A signal that is being ignored, as under nohup, stays so."""
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda number, _: handler(number)) for number in heeded}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
