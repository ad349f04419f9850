"""What the adapters for data sets need of a plan: the `args` in a row, the plan to run it on, and what goes stale."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from augcfg._compiler.steps import walk
from augcfg._errors import InputError
from augcfg._random.draws import StepNode
from augcfg._random.schedules import in_epoch, is_within
from augcfg._random.values import Arg, parts
from augcfg._runtime.plan import Plan, engine_of, plan_on
from augcfg._runtime.warming import may_move_pixels
from augcfg._targets.items.row import Row
from augcfg._targets.labels import Labels
from augcfg._targets.stale_keys import unmoved_keys

_ROWS_CHECKED = 32


class BatchNeeds(NamedTuple):
    """The labels of the first steps that need other rows, if any does."""

    mixes: str | None
    draws_per_batch: str | None
    mixes_targets: str | None
    """As `mixes`, but not a step whose partners only lend the images a look."""


class RowReader:
    def __init__(self, plan: Plan) -> None:
        if not isinstance(plan, Plan):
            raise InputError(f"plan must be what augcfg.compile returns, not {plan!r:.80}")
        self.plan, self.declared = plan, engine_of(plan).declared
        self.views = tuple(engine_of(plan).config.views)
        values = (part for node in walk(self.declared.pipeline.nodes) for part in node.parts())
        self._args = {value.name for value in values if isinstance(value, Arg)}
        self._checked = Counter[int]()

    def __reduce__(self) -> tuple[Any, ...]:
        return RowReader, (self.plan,)

    def plan_for(self, rows: Iterable[Row]) -> Plan:
        """The plan, with what these rows need declared."""
        changes = {name: options for row in rows for name, options in row.changes.items()}
        return plan_on(self.plan, engine_of(self.plan).variant(changes)) if changes else self.plan

    def of_copies(self, row: Row, out: Mapping[str, Any]) -> Mapping[str, Any]:
        """`Row.finished`, for a view's results."""
        if not row.needs_finishing:
            return out
        copies = [row.finished(dict(zip(out, each, strict=True))) for each in zip(*out.values(), strict=True)]
        stacks = {name: each for name, each in out.items() if not isinstance(each, list)}
        return {name: stacks[name] if name in stacks else [each[name] for each in copies] for name in copies[0]}

    def with_views(self, row: Mapping[str, Any], used: Collection[str], results: Mapping[str, Any]) -> dict[str, Any]:
        """The row with the views' results in place of the keys that they `used`."""
        others = {name: value for name, value in row.items() if name not in used}
        if taken := others.keys() & results:
            raise InputError(f"the key {min(taken)!r} would be replaced by a view's result; rename it, or the view")
        return others | dict(results)

    def unmoved(self, row: Row, others: Mapping[str, Any]) -> dict[str, dict[str, str]]:
        """For each of `others` that would not fit the picture after the steps: its dotted keys, and their targets."""
        size = cache(row.size_of_main)
        counts = {key: None if key in row.carried else row.count for key in others if key not in self._args}
        found = {key: own for key in counts if (own := dict(unmoved_keys(str(key), others[key], size, counts[key])))}
        (labels,) = Labels.built_in_names
        if labels in row.targets:  # That name is taken.
            found = {key: own | {key: "column"} if own.get(key) == labels else own for key, own in found.items()}
        return found if found and self._moves_pixels else {}

    def still_checks(self, row: Row) -> bool:
        """Whether to look for `unmoved` keys in it. The first rows with so many keys stand for the rest."""
        self._checked[len(row.others)] += 1
        return self._checked[len(row.others)] <= _ROWS_CHECKED

    @cached_property
    def _moves_pixels(self) -> bool:
        return may_move_pixels(engine_of(self.plan))

    def args(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {name: row[name] for name in self._args if name in row} if self._args else {}

    def needs(self, epoch: int | None = None) -> BatchNeeds:
        """In this epoch, or in any."""
        nodes = list(_may_run(self.declared.pipeline.nodes, epoch))
        mixing = [node for node in nodes if getattr(node.model, "mixes", False) and node.model.partners]
        joining = (node.label for node in mixing if not node.model.only_adapts)
        drawing = (node.label for node in nodes if _draws_per_batch(node, epoch))
        return BatchNeeds(mixing[0].label if mixing else None, next(drawing, None), next(joining, None))


def _may_run(nodes: Sequence[StepNode], epoch: int | None) -> Iterator[StepNode]:
    for node in nodes:
        is_on = epoch is None or not node.epochs or is_within(epoch, node.epochs)
        if is_on and ("p" not in node.domains or _value(node, "p", epoch) != 0):
            yield node
            for children in node.children.values():
                yield from _may_run(children, epoch)


def _draws_per_batch(node: StepNode, epoch: int | None) -> bool:
    values = (part for name in node.domains for part in parts(_value(node, name, epoch)))
    return node.decides_per_batch or any(getattr(part, "per", None) == "batch" for part in values)


def _value(node: StepNode, name: str, epoch: int | None) -> Any:
    value = getattr(node.model, name)
    return value if epoch is None else in_epoch(value, epoch)
