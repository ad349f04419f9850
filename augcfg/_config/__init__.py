"""The config language: reading, merging, validating, and the JSON Schema."""

from augcfg._config.files import preset_names
from augcfg._config.loading import ConfigLike, load, problems, with_keys
from augcfg._config.model import Config
from augcfg._config.tree import Problem

__all__ = ["Config", "ConfigLike", "Problem", "load", "preset_names", "problems", "with_keys"]
