"""The imported steps, and how they are written as YAML. Text from the file is only ever quoted or put in a comment."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from augcfg._importer.saved import Arguments, Pipeline
from augcfg._model.forms import written
from augcfg._model.registry import operators

_WIDTH = 120
_PLAIN = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z_]\w*", re.ASCII | re.IGNORECASE)
_GENERAL = (
    "Draws follow the same distributions. Values may differ by rounding, and a resized mask's edges by a pixel; "
    "a comment marks every other difference."
)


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
    """A step from a converter's arguments, with numbers rounded and defaults left out."""
    op, fields = given["op"], operators()[given["op"]].model_fields
    own = {key: tidy(value) for key, value in given.items() if key not in ("op", "p", "steps") and value is not None}
    arguments = {key: value for key, value in own.items() if value != tidy(written(fields[key].default))}
    steps = tuple(map(step_of, given["steps"])) if "steps" in given else None
    return Step(name or op, op, arguments, steps, given.get("p", 1.0))


def tidy(value: Any) -> Any:
    """Rounds away floating-point error, and turns whole numbers into integers."""
    if isinstance(value, dict):
        return {key: tidy(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [tidy(part) for part in value]
    if not isinstance(value, float):
        return value
    rounded = float(f"{value:.10g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded


def sequence_of(name: str, steps: list[Step], p: float = 1.0) -> Step:
    """A `sequence` step. Nested sequences that always run are flattened, and their notes go to their first step."""
    flat: list[Step] = []
    for step in steps:
        if step.op == "sequence" and step.p == 1 and step.steps:
            first, *rest = step.steps
            flat += replace(first, notes=step.notes + first.notes), *rest
        else:
            flat.append(step)
    return Step(name, "sequence", steps=tuple(flat), p=p)


def config_text(steps: tuple[Step, ...], pipeline: Pipeline) -> str:
    keys, release = pipeline.keys, ".".join(map(str, pipeline.version))
    lines = [*_comments([f"Imported from Albumentations {release}. {_GENERAL}"], ""), "version: 1"]
    if "seed" in keys:
        lines.append(f"seed: {_flow(keys['seed'])}")
    if pipeline.uses_depth:
        lines.append("input: {flat: true} # Warns of a volume, which these steps would not treat slice by slice.")
    if "targets" in keys:
        lines += *_comments(pipeline.notes.get("targets", []), ""), "targets:"
        lines += [f"  {_flow(name)}: {_flow(options)}" for name, options in keys["targets"].items()]
    lines += _steps(steps, "")
    if "output" in keys:
        lines += *_comments(pipeline.notes["output"], ""), f"output: {_flow(keys['output'])}"
    return "\n".join(lines) + "\n"


def _steps(steps: tuple[Step, ...], indent: str) -> Iterator[str]:
    yield f"{indent}steps:{'' if steps else ' []'}"
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.name] += 1
        yield from _step(step, step.name if seen[step.name] == 1 else f"{step.name}_{seen[step.name]}", indent + "  ")


def _step(step: Step, name: str, indent: str) -> Iterator[str]:
    yield from _comments(step.notes, indent)
    keys: Arguments = {"op": step.op} | step.arguments | ({} if step.p == 1 else {"p": tidy(step.p)})
    line = f"{indent}{name}: {_flow(keys if step.steps is None else keys | {'steps': []})}"
    if not step.steps and len(line) <= _WIDTH:
        yield line
        return
    yield f"{indent}{name}:"
    yield from (f"{indent}  {key}: {_flow(value)}" for key, value in keys.items())
    if step.steps is not None:
        yield from _steps(step.steps, indent + "  ")


def _comments(notes: Iterable[str], indent: str) -> Iterator[str]:
    for note in dict.fromkeys(notes):
        yield from textwrap.wrap(note, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)
