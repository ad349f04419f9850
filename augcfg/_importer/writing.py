"""Writes the config as YAML. Text from the file reaches it only as a quoted key, or escaped in a comment."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from augcfg._importer.saved import Arguments, Pipeline
from augcfg._importer.steps import Step, tidy

_WIDTH = 120
_PLAIN = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z_]\w*", re.ASCII | re.IGNORECASE)
_GENERAL = (
    "Draws follow the same distributions. Values may differ by rounding, and a resized mask's edges by a pixel; "
    "a comment marks every other difference."
)


def config_text(steps: tuple[Step, ...], pipeline: Pipeline) -> str:
    keys, release = pipeline.keys, ".".join(map(str, pipeline.version))
    lines = [*_comments([f"Imported from Albumentations {release}. {_GENERAL}"], ""), "version: 1"]
    if "seed" in keys:
        lines.append(f"seed: {_flow(keys['seed'])}")
    if "targets" in keys:
        lines += *_comments(pipeline.notes["targets"], ""), "targets:"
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
        yield from _step(step, step.name + f"_{seen[step.name]}" * (seen[step.name] > 1), indent + "  ")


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
