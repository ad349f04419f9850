"""The config language: reading, merging, validating, and the JSON Schema."""

from augcfg._config.loading import load
from augcfg._config.model import Config

__all__ = ["Config", "load"]
