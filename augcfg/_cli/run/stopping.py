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
    """Raises the first signal as `KeyboardInterrupt`, and ignores later ones so that the clean-up can finish."""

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
    """Defers signals while child processes start, and blocks the terminal's signals in those children for good.

    Otherwise a Ctrl-C, during a child's start or after it, would make the child print a traceback.
    """
    deferred: list[int] = []
    try:
        with _handled_by(deferred.append), ExitStack() as stack:
            if hasattr(signal, "pthread_sigmask"):  # A child inherits the mask.
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if deferred:
            signal.raise_signal(deferred[0])


@contextmanager
def _handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    """Installs a handler for the stop signals. A signal that is being ignored, as under nohup, stays ignored."""
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda number, _: handler(number)) for number in heeded}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
