"""A declarative augmentation engine for images, video and volumes."""

from importlib import import_module
from typing import TYPE_CHECKING

from augcfg._garbage import collection_paused

with collection_paused(all_survive=True):  # Collections would take a tenth of the time.
    from augcfg import ops
    from augcfg._config import Config, load
    from augcfg._errors import BackendError, ConfigError, Error, InputError, InputWarning
    from augcfg._model.registry import register

# Loading and validating a config need none of the engine, so these are imported on first use.
_ENGINE = {
    "Bands": "_sources",
    "NV12": "_sources",
    "P010": "_sources",
    "Scan": "_sources",
    "Plan": "_runtime.plan",
    "compile": "_runtime.plan",
    "from_albumentations": "_importer",
    "matrix": "_runtime.matrix",
}
if TYPE_CHECKING:
    from augcfg import datasets
    from augcfg._importer import from_albumentations
    from augcfg._runtime.matrix import matrix
    from augcfg._runtime.plan import Plan, compile
    from augcfg._sources import NV12, P010, Bands, Scan
else:

    def __getattr__(name: str) -> object:
        if name == "datasets":
            return import_module("augcfg.datasets")
        if name not in _ENGINE:
            raise AttributeError(f"module 'augcfg' has no attribute {name!r}")
        with collection_paused(all_survive=True):
            globals()[name] = getattr(import_module(f"augcfg.{_ENGINE[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_ENGINE, "datasets"} - {"TYPE_CHECKING", "collection_paused", "import_module"})


__version__ = "0.1.0"

__all__ = [
    "NV12",
    "P010",
    "BackendError",
    "Bands",
    "Config",
    "ConfigError",
    "Error",
    "InputError",
    "InputWarning",
    "Plan",
    "Scan",
    "compile",
    "datasets",
    "from_albumentations",
    "load",
    "matrix",
    "ops",
    "register",
]
