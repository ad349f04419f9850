"""Turns any spelling of a config into a validated `Config`."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from augcfg._config.model import Config
from augcfg._core.errors import ConfigError
from augcfg.ops._faults import faults_of


def load(config: Any, *, overrides: Sequence[str] = ()) -> Config:
    """Validates a config."""
    try:
        return Config.model_validate(config)
    except ValidationError as error:
        lines = (f"{'.'.join(map(str, fault.location))}: {fault.message}" for fault in faults_of(error))
        raise ConfigError("\n".join(lines)) from None
