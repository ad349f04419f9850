"""The steps of the config being written."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from augcfg._importer.saved import Arguments
from augcfg._model.forms import written
from augcfg._model.registry import operators


@dataclass(frozen=True)
class Step:
    name: str
    op: str
    arguments: Arguments = field(default_factory=dict)
    steps: tuple["Step", ...] | None = None
    """`None` for all but groups."""
    p: float = 1.0
    notes: tuple[str, ...] = ()
    always: bool = False
    """Whether it was saved with `always_apply`."""

    def walk(self) -> Iterator["Step"]:
        yield self
        for step in self.steps or ():
            yield from step.walk()


def step_of(given: Arguments, name: str = "") -> Step:
    """From what a converter gives, with its numbers tidied and the defaults left out."""
    op, fields = given["op"], operators()[given["op"]].model_fields
    own = {key: tidy(value) for key, value in given.items() if key not in ("op", "p", "steps") and value is not None}
    arguments = {key: value for key, value in own.items() if value != tidy(written(fields[key].default))}
    steps = tuple(map(step_of, given["steps"])) if "steps" in given else None
    return Step(name or op, op, arguments, steps, given.get("p", 1.0))


def tidy(value: Any) -> Any:
    """Without the dust of binary arithmetic, and whole numbers as integers."""
    if isinstance(value, dict):
        return {key: tidy(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [tidy(part) for part in value]
    if not isinstance(value, float):
        return value
    rounded = float(f"{value:.10g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded


def in_turn(name: str, steps: list[Step], p: float = 1.0) -> Step:
    """A sequence. Those inside it that always run are opened up, and their notes go to their first step."""
    flat: list[Step] = []
    for step in steps:
        if step.op == "sequence" and step.p == 1 and step.steps:
            first, *rest = step.steps
            flat += replace(first, notes=step.notes + first.notes), *rest
        else:
            flat.append(step)
    return Step(name, "sequence", steps=tuple(flat), p=p)
