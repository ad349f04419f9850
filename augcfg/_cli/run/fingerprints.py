"""Digests of what decides a run's outputs. Journals hold them, so they must stay the same from release to release."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from augcfg._config import Config

_FIRST_RELEASE = "0.1.0"


def fingerprint(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def settings_fingerprint(config: Config, backend: str) -> str:
    """A digest of the config, without its seed. An option added since 0.1.0 counts only where it is not its default."""
    dump = config.model_dump(mode="json", exclude={"seed", "description"})
    return fingerprint(_FIRST_RELEASE, backend, _without_later_defaults(config, dump))


def user_code_digests(config: Config) -> list[str]:
    """A digest of each module outside augcfg that defines one of the config's operators, or a base of one."""
    modules = {cls.__module__ for model in _models_in(config) for cls in _user_classes(model)}
    paths = (getattr(sys.modules.get(name), "__file__", None) for name in sorted(modules))
    return [fingerprint(Path(path).read_bytes()) for path in paths if path and Path(path).is_file()]


def _without_later_defaults(value: Any, dump: Any) -> Any:
    """The `dump` of `value`, without the options added since the first release that are at their defaults."""
    if isinstance(value, BaseModel) and isinstance(dump, dict):
        first = _first_options(value, dump)
        later = sorted(name for name in dump if name not in first and not _is_default(value, name))
        return {name: _without_later_defaults(getattr(value, name, None), dump[name]) for name in (*first, *later)}
    if isinstance(value, dict) and isinstance(dump, dict):
        return {key: _without_later_defaults(value.get(key), part) for key, part in dump.items()}
    if isinstance(value, list | tuple) and isinstance(dump, list) and len(value) == len(dump):
        return list(map(_without_later_defaults, value, dump))
    return dump


def _first_options(model: BaseModel, dump: dict[str, Any]) -> list[str]:
    """The options that count even at their defaults: the first release's, and all that a user's operator adds."""
    table, users = _table(), _user_classes(model)
    known = next((table[cls.__name__] for cls in type(model).__mro__ if cls not in users and cls.__name__ in table), [])
    if not users:
        return [name for name in known if name in dump]
    # In the order of the first release, which a later key of the same name as a user's argument would change.
    declared = ((cls, name) for cls in reversed(type(model).__mro__) for name in inspect.get_annotations(cls))
    return list(dict.fromkeys(name for cls, name in declared if name in dump and (cls in users or name in known)))


def _is_default(model: BaseModel, name: str) -> bool:
    field = type(model).model_fields.get(name)
    if field is None:
        return False
    return name not in model.model_fields_set or getattr(model, name) == field.get_default(call_default_factory=True)


def _user_classes(model: BaseModel) -> list[type]:
    models = (cls for cls in type(model).__mro__ if issubclass(cls, BaseModel))
    return [cls for cls in models if cls.__module__.partition(".")[0] not in ("augcfg", "pydantic")]


def _models_in(value: Any) -> Iterator[BaseModel]:
    if isinstance(value, BaseModel):
        yield value
        value = vars(value)
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from _models_in(part)


@cache
def _table() -> dict[str, list[str]]:
    """The options that each model had in the first release."""
    lines = files(__package__).joinpath("first_options.txt").read_text().splitlines()
    return {model: options for model, *options in map(str.split, lines) if model != "#"}
