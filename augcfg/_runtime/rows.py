"""Picks a plan's targets and `args` out of a data set's row, so that the other keys can pass through."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from augcfg._compiler.steps import walk
from augcfg._errors import InputError
from augcfg._random.draws import StepNode
from augcfg._random.schedules import in_epoch, is_within
from augcfg._random.values import Arg, parts
from augcfg._runtime.plan import Plan, engine_of
from augcfg._targets.kinds import MAIN_TARGETS, is_whole_label


class BatchNeeds(NamedTuple):
    """The labels of the first steps that need other rows, if any does."""

    mixes: str | None
    draws_per_batch: str | None


class RowReader:
    def __init__(self, plan: Plan) -> None:
        if not isinstance(plan, Plan):
            raise InputError(f"plan must be what augcfg.compile returns, not {plan!r:.80}")
        self.plan, self.declared = plan, engine_of(plan).declared
        self.views = tuple(engine_of(plan).config.views)
        values = (part for node in walk(self.declared.pipeline.nodes) for part in node.parts())
        self._args = {value.name for value in values if isinstance(value, Arg)}

    def __reduce__(self) -> tuple[Any, ...]:
        return RowReader, (self.plan,)

    def targets(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if not any(name in row for name in MAIN_TARGETS):
            raise InputError(f"one key must be {' or '.join(MAIN_TARGETS)}, but the keys are {list(row)}; rename one")
        return {name: row[name] for name in row if name in self.declared.kinds and not is_whole_label(name, row)}

    def with_views(self, row: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
        """The row with the views' results in place of its targets."""
        targets = self.targets(row)
        others = {name: value for name, value in row.items() if name not in targets}
        if taken := others.keys() & results:
            raise InputError(f"the key {min(taken)!r} would be replaced by a view's result; rename it, or the view")
        return others | dict(results)

    def args(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {name: row[name] for name in self._args if name in row}

    def needs(self, epoch: int | None = None) -> BatchNeeds:
        """In this epoch, or in any."""
        nodes = list(_may_run(self.declared.pipeline.nodes, epoch))
        mixing = (node.label for node in nodes if getattr(node.model, "mixes", False) and node.model.partners)
        drawing = (node.label for node in nodes if _draws_per_batch(node, epoch))
        return BatchNeeds(next(mixing, None), next(drawing, None))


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
