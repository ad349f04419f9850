"""Turns an Albumentations pipeline, saved or live, into a config."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from augcfg._config import Config, load, problems
from augcfg._config.files import read_file
from augcfg._config.interpolation import expand
from augcfg._config.parsing import parse_yaml
from augcfg._config.tree import Budget, Node, Place, Problem, Unreadable
from augcfg._errors import ConfigError, WarnOnce
from augcfg._importer.groups import root_steps
from augcfg._importer.live import live_root
from augcfg._importer.saved import Pipeline
from augcfg._importer.steps import config_text
from augcfg._model.faults import MOST_FAULTS


def from_albumentations(pipeline: Any) -> Config:
    """A config that does what an Albumentations `Compose`, a single transform, or the dict from `A.to_dict` does.

    One `InputWarning` lists each approximation, and what to change in the call. A `ConfigError` lists all that cannot
    be converted, such as a `Lambda` or a subclass of your own. A `Compose` passes on its `seed`; its dict has none.
    """
    state = Pipeline()
    text = _converted(lambda: live_root(pipeline, Budget()), state, Place())
    config = load(_read(text, []))
    if notes := list(dict.fromkeys(_notes(state))):
        listed = "\n- ".join(["the config differs from the Albumentations pipeline in these ways:", *notes])
        WarnOnce()("notes", f"{listed}\nTo accept them, filter this warning, or keep a config from `augcfg import`.")
    return config


def import_file(path: Path) -> str:
    """The config as YAML that is known to load. Raises a `ConfigError` that lists all that cannot be converted."""
    pipeline, place = Pipeline(), Place(str(path))

    def read() -> Node:
        if not path.exists():
            raise place.stop("there is no such file")
        return read_file(path, place, Budget(), pipeline.problems)

    return _converted(read, pipeline, place)


def _converted(read: Callable[[], Node], pipeline: Pipeline, place: Place) -> str:
    try:
        text = config_text(root_steps(read(), pipeline), pipeline)
    except Unreadable as stop:
        pipeline.problems.append(stop.args[0])
    else:
        if not pipeline.problems:
            pipeline.problems += [place.problem(f"in the imported config, {each.message}") for each in _faults(text)]
    if found := sorted(dict.fromkeys(pipeline.problems), key=lambda problem: problem.line or 0):
        more = [f"There are {len(found) - MOST_FAULTS} more problems."] if len(found) > MOST_FAULTS else []
        raise ConfigError("\n".join([*map(str, found[:MOST_FAULTS]), *more]))
    return text


def _read(text: str, found: list[Problem]) -> Any:
    budget = Budget()
    budget.spend(Place(), size=len(text.encode()))
    return expand(parse_yaml(text, Place(), budget, found))[0]


def _faults(text: str) -> list[Problem]:
    """Problems that only the whole config shows, such as a colour step after `normalize`, or too great a size."""
    found: list[Problem] = []
    try:
        return problems(_read(text, found)) + found
    except Unreadable as stop:
        return [stop.args[0]]


def _notes(pipeline: Pipeline) -> Iterator[str]:
    yield from pipeline.step_notes
    for notes in pipeline.notes.values():
        yield from notes
