"""A declarative augmentation engine for images, video and volumes."""

from augcfg import ops
from augcfg._config import Config, load
from augcfg._core.errors import BackendError, ConfigError, Error, InputError
from augcfg._plan.matrix import matrix
from augcfg._plan.plan import Plan, compile
from augcfg._sources import NV12
from augcfg.ops._registry import register

__version__ = "0.1.0"

__all__ = [
    "NV12",
    "BackendError",
    "Config",
    "ConfigError",
    "Error",
    "InputError",
    "Plan",
    "compile",
    "load",
    "matrix",
    "ops",
    "register",
]
