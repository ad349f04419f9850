"""Turns a pipeline that Albumentations saved into the text of a config."""

from pathlib import Path

from augcfg._config import problems
from augcfg._config.files import read_file
from augcfg._config.interpolation import expand
from augcfg._config.parsing import parse_yaml
from augcfg._config.tree import Budget, Place, Problem, Unreadable
from augcfg._errors import ConfigError
from augcfg._importer.groups import root_steps
from augcfg._importer.saved import Pipeline
from augcfg._importer.steps import config_text
from augcfg._model.faults import MOST_FAULTS


def import_file(path: Path) -> str:
    """The config as YAML that is known to load. Raises a `ConfigError` that lists all that cannot be converted."""
    pipeline, place = Pipeline(), Place(str(path))
    try:
        if not path.exists():
            raise place.stop("there is no such file")
        root = read_file(path, place, Budget(), pipeline.problems)
        text = config_text(root_steps(root, pipeline), pipeline)
    except Unreadable as stop:
        pipeline.problems.append(stop.args[0])
    else:
        if not pipeline.problems:
            pipeline.problems += [place.problem(f"in the imported config, {each.message}") for each in _faults(text)]
    if found := sorted(dict.fromkeys(pipeline.problems), key=lambda problem: problem.line or 0):
        more = [f"There are {len(found) - MOST_FAULTS} more problems."] if len(found) > MOST_FAULTS else []
        raise ConfigError("\n".join([*map(str, found[:MOST_FAULTS]), *more]))
    return text


def _faults(text: str) -> list[Problem]:
    """Problems that only the whole config shows, such as a colour step after `normalize`, or too great a size."""
    budget, found = Budget(), list[Problem]()
    try:
        budget.spend(Place(), size=len(text.encode()))
        return problems(expand(parse_yaml(text, Place(), budget, found))[0]) + found
    except Unreadable as stop:
        return [stop.args[0]]
