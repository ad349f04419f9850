"""`augcfg schema`, `ops` and `presets`, which list what a config may contain."""

import inspect
import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import click
import yaml
from pydantic.fields import FieldInfo

from augcfg._cli.accepted_values import accepted_values
from augcfg._config import Config, load, preset_names
from augcfg._model.base import Model, Operator, common_keys, is_step_key
from augcfg._model.forms import written
from augcfg._model.hints import hint
from augcfg._model.registry import operators


@click.command()
def schema() -> None:
    """Prints the JSON Schema of a config."""
    text = json.dumps(Config.model_json_schema(), indent=2, ensure_ascii=False)
    click.echo(text.encode())  # JSON is UTF-8 on any terminal.


@click.command()
def presets() -> None:
    """Lists the presets. A preset's name works wherever a config's path does."""
    _print_table([(name, load(name).description or "") for name in preset_names()])


@click.command()
@click.argument("name", required=False)
def ops(name: str | None) -> None:
    """Lists the operators, or describes the arguments of one."""
    known = operators()
    if name is None:
        _print_table([(op, (inspect.getdoc(model) or "").split("\n\n")[0]) for op, model in known.items()])
    elif name in known:
        click.echo("\n".join(_manual(name, known[name])))
    else:
        raise click.UsageError(f"there is no operator {name!r}; {hint(name, known, 'operators')}")


def _print_table(rows: Sequence[tuple[str, str]]) -> None:
    formatter = click.HelpFormatter(max_width=120)
    formatter.write_dl(rows)
    click.echo(formatter.getvalue(), nl=False)


def _manual(op: str, model: type[Operator]) -> Iterator[str]:
    yield f"{op}\n\n{inspect.getdoc(model)}\n"
    for name, takes, default, meaning in arguments_of(model):
        stated = default if default in ("required", "optional") else f"default {default}"
        yield f"  {name}: {takes}; {stated}"
        yield textwrap.fill(meaning, 120, initial_indent=" " * 6, subsequent_indent=" " * 6)
    yield f"\nEvery step also takes {', '.join(name for name in common_keys([model]) if name != 'op')}."
    if model.examples:
        yield "\nExamples:"
        yield from (f"  - {flow({'op': op} | example)}" for example in model.examples)


def arguments_of(model: type[Model], quote: str = "") -> Iterator[tuple[str, str, str, str]]:
    """The name, accepted values, default and description of each argument, except those that every step has."""
    takes = accepted_values(model, quote)
    # Its own come before those that it shares with other operators.
    own = inspect.get_annotations(model)
    for name, field in sorted(model.model_fields.items(), key=lambda entry: entry[0] not in own):
        if name != "op" and not is_step_key(model, name):
            yield name, takes[name], _default(field), field.description or ""


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "optional" if default is None else flow(written(default))


def flow(value: Any) -> str:
    """A value as one line of YAML."""
    plain = json.loads(json.dumps([value]))
    return yaml.safe_dump(plain, default_flow_style=True, sort_keys=False, width=10**6).strip()[1:-1]
