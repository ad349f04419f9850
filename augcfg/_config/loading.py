"""Turns a preset's name, a path or a mapping into a validated `Config`, or into the list of its problems."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from augcfg._config.albumentations import refuse_live, refuse_saved
from augcfg._config.files import locate, read_file
from augcfg._config.interpolation import expand
from augcfg._config.merging import merged, overridden, override_list
from augcfg._config.messages import to_problem
from augcfg._config.model import Config
from augcfg._config.objects import from_object
from augcfg._config.tree import MOST_LEVELS, Budget, Node, Place, Problem, Unreadable, too_large
from augcfg._errors import ConfigError
from augcfg._model.faults import MOST_FAULTS, faults_of
from augcfg._model.hints import short_repr

ConfigLike: TypeAlias = str | os.PathLike[str] | Mapping[Any, Any] | Config
_HYDRA_KEYS = "defaults", "_target_", "_partial_", "_recursive_", "_convert_"


def load(config: ConfigLike, *, overrides: Iterable[str] = ()) -> Config:
    """Validates a preset's name, a YAML or JSON path, a mapping, a `DictConfig` or a `Config`.

    `overrides` are dotted `key=value` strings. A `ConfigError` lists every problem, one a line.
    """
    loaded, found = _Loader(partial=False).check(config, overrides)
    if loaded is None or found:
        more = "\nThere may be more problems." if len(found) == MOST_FAULTS else ""
        raise ConfigError("\n".join(map(str, found)) + more)
    return loaded


def problems(config: ConfigLike, *, overrides: Iterable[str] = (), partial: bool = False) -> list[Problem]:
    """The problems that `load` would raise. With `partial`, only those that no other Hydra fragment could fix."""
    return _Loader(partial).check(config, overrides)[1]


def with_keys(config: ConfigLike | None, keys: dict[str, Any]) -> ConfigLike:
    """Combines `compile`'s config with config keys given as keywords, which is how Hydra's `instantiate` calls it."""
    if config is None and not keys:
        raise ConfigError("give a config: a preset's name, a path, a mapping or a Config")
    if config is None or not keys:
        return keys if config is None else config
    if not isinstance(config, str | os.PathLike) or "extends" in keys:
        raise ConfigError(f"{', '.join(keys)} cannot be given beside this config; put it in the config or in overrides")
    return {"extends": config, **keys}


class _Loader:
    """One load: reads the files, applies `extends` and overrides, expands interpolations and validates."""

    def __init__(self, partial: bool) -> None:
        self.partial = partial
        self.budget = Budget()
        self.problems: list[Problem] = []
        self.files: list[str] = []

    def check(self, config: Any, overrides: Any) -> tuple[Config | None, list[Problem]]:
        loaded = None
        try:
            overrides = override_list(overrides, self.budget)
            if isinstance(config, Config) and not overrides:
                return config, []
            loaded = self._validate(self._compose(config, overrides))
        except Unreadable as stop:
            self.problems.append(stop.args[0])
        found = list(dict.fromkeys(self.problems))[:MOST_FAULTS]
        return loaded, sorted(found, key=lambda problem: (problem.file or "", problem.line or 0))

    def _compose(self, config: Any, overrides: list[Any]) -> Node:
        if isinstance(config, str | os.PathLike):
            path = locate(config)
            root, folder = self._read(path, Place(str(path))), path.parent
        elif isinstance(config, Mapping | Config):
            root, folder = from_object(config, self.budget), Path()
        else:
            refuse_live(config)
            raise Place().stop(f"a config is a preset's name, a path, a mapping or a Config, not {short_repr(config)}")
        refuse_saved(root)
        if self.partial:
            root = _without_hydra(root)
        elif isinstance(config, Mapping) and isinstance(target := root.get("_target_"), str):
            root = root.without(*_HYDRA_KEYS) if target == "augcfg.compile" else root
        early = [text for text in overrides if _sets_extends(text)]  # Their paths are from the working directory.
        root = self._extend(overridden(root, early, self.budget, self.problems), Path() if early else folder)
        return overridden(root, [text for text in overrides if not _sets_extends(text)], self.budget, self.problems)

    def _read(self, path: Path, named_at: Place) -> Node:
        root = read_file(path, named_at, self.budget, self.problems)
        if (real := os.path.realpath(path)) in self.files:
            circle = " -> ".join(Path(file).name for file in (*self.files[self.files.index(real) :], real))
            raise named_at.stop(f"extends goes round in a cycle: {circle}")
        if len(self.files) == MOST_LEVELS:
            raise too_large(named_at, "has too deep a chain of extends")
        self.files.append(real)
        if root.value is None and self.partial:
            return Node({}, root.place)
        if not isinstance(root.value, dict):
            found = "is empty" if root.value is None else "is a list" if isinstance(root.value, list) else "has no keys"
            raise root.place.stop(f"the file {found}, but a config is a mapping with its steps under `steps:`")
        return root

    def _extend(self, root: Node, folder: Path) -> Node:
        name, own = root.get("extends"), root.without("extends")
        if name is None or (self.partial and isinstance(name, str) and ("${" in name or name == "???")):
            return own
        place = root.value["extends"].place
        if not isinstance(name, str):
            raise place.stop("extends must be one preset's name or one path")
        path = locate(name, folder)
        return merged(self._extend(self._read(path, place), path.parent), own)

    def _validate(self, root: Node) -> Config | None:
        data, unresolved = expand(root)
        if not self.partial:
            self.problems += unresolved
        try:
            return Config.model_validate(data)
        except ValidationError as error:
            faults = [fault for fault in faults_of(error) if not (self.partial and fault.kind == "absent")]
            self.problems += filter(None, (to_problem(fault, data, root) for fault in faults))
            return None


def _sets_extends(override: Any) -> bool:
    return isinstance(override, str) and override.startswith("extends=")


def _without_hydra(root: Node) -> Node:
    """Strips Hydra's keys and `compile`'s other arguments from a Hydra fragment, which leaves the config."""
    if root.get("_target_") is not None:
        root = root.without("backend", "overrides", "cache", "cache_limit")
        if isinstance(root.get("config"), dict):
            root = root.value["config"]
        elif root.get("config") is not None:
            root = Node({"extends": root.value["config"]} | root.without("config").value, root.place)
    return root.without(*_HYDRA_KEYS)
