"""Finds and reads config files and presets."""

import json
import os
from pathlib import Path

from augcfg._config.parsing import parse_json, parse_yaml
from augcfg._config.tree import MOST_BYTES, Budget, Node, Place, Problem
from augcfg._model.hints import hint

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the presets inside the package, and a checkout beside it.
_PRESETS = _PACKAGE / "_presets" if (_PACKAGE / "_presets").is_dir() else _PACKAGE.parent / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.yaml"))


def locate(name: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """The file of the preset with this name, or else the name as a path relative to `folder`."""
    if isinstance(name, str) and name in preset_names():
        return _PRESETS / f"{name}.yaml"
    return folder / os.path.expanduser(os.fsdecode(name))  # noqa: PTH111, as pathlib's raises for an unknown user


def read_file(path: Path, named_at: Place, budget: Budget, problems: list[Problem]) -> Node:
    """Parses a YAML or JSON file. If it cannot be opened, that is reported at `named_at`."""
    place = Place(str(path), 1)
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        advice = hint(path.stem, preset_names(), "presets")
        raise named_at.stop(f"there is no file {str(path)!r} and no preset of that name; {advice}") from None
    except (OSError, ValueError) as error:
        raise named_at.stop(f"cannot read {str(path)!r}: {getattr(error, 'strerror', error)}") from None
    budget.spend(place, size=len(data))
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        at = place._replace(line=data.count(b"\n", 0, error.start) + 1)
        raise at.stop(f"the byte {error.object[error.start]:#x} is not UTF-8 text; save the file as UTF-8") from None
    return (parse_json if path.suffix.lower() == ".json" else parse_yaml)(text, place, budget, problems)
