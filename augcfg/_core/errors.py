"""The exceptions that augcfg raises on purpose."""


class Error(Exception):
    """The base of every augcfg error."""

    __module__ = "augcfg"


class ConfigError(Error):
    """A mistake that the config alone shows."""

    __module__ = "augcfg"


class InputError(Error):
    """A mistake that needs the data to show."""

    __module__ = "augcfg"


class BackendError(Error):
    """A backend that is unknown, or cannot run here."""

    __module__ = "augcfg"
