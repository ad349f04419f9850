"""The exceptions that augcfg raises on purpose, and its warning."""

import inspect
import warnings


class Error(Exception):
    """The base of every augcfg error."""

    __module__ = "augcfg"


class ConfigError(Error):
    """A mistake in the config, found without looking at any data."""

    __module__ = "augcfg"


class InputError(Error):
    """A mistake in a call's data or arguments, or a step that cannot run on that data."""

    __module__ = "augcfg"


class OutOfMemory(InputError, MemoryError):
    """An output that is within `input.max_pixels`, but more than this machine can allocate."""


class BackendError(Error):
    """A backend that is unknown, or cannot run here."""

    __module__ = "augcfg"


class InputWarning(UserWarning):
    """Input that is legal, but is probably a mistake. It comes once for each plan and cause."""

    __module__ = "augcfg"


class WarnOnce:
    """Gives one plan's `InputWarning`s, and remembers their causes so that none comes twice."""

    def __init__(self) -> None:
        self.causes: dict[str, object] = {}

    def __call__(self, cause: str, message: str) -> None:
        """`cause` is a short key, the same for every input with this problem. `message` says how to fix it."""
        claim = object()
        if self.causes.setdefault(cause, claim) is not claim:  # Atomic, so only one thread of a batch warns.
            return
        try:
            warnings.warn(message, InputWarning, stacklevel=_caller_depth())
        except InputWarning:  # Where warnings are errors, every such input must fail, not just the first.
            del self.causes[cause]
            raise


def _caller_depth() -> int:
    """The `stacklevel` of the nearest frame outside this package, so that a warning points at the user's call."""
    frame, depth = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "augcfg":
        frame, depth = frame.f_back, depth + 1
    return depth
