"""Finds what a plan takes among the keys of a data set's row, so that the others can pass through."""

from collections.abc import Collection, Mapping
from typing import Any

from augcfg._core.errors import InputError
from augcfg._core.values import Arg
from augcfg._plan.nodes import walk
from augcfg._plan.plan import Plan
from augcfg._plan.planner import MAIN_TARGETS


class Columns:
    def __init__(self, plan: Plan) -> None:
        if not isinstance(plan, Plan):
            raise InputError(f"plan must be what augcfg.compile returns, not {plan!r:.80}")
        self.plan = plan
        self.names = {*plan._planner.targets, *MAIN_TARGETS, "labels"}
        values = (part for node in walk(plan._planner.nodes) for part in node.parts())
        self._args = {value.name for value in values if isinstance(value, Arg)}

    def targets(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if not any(name in row for name in MAIN_TARGETS):
            raise InputError(f"one key must be {' or '.join(MAIN_TARGETS)}, but the keys are {list(row)}; rename one")
        names = self.names if has_instances(row) else self.names - {"labels"}
        return {name: value for name, value in row.items() if name in names}

    def args(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {name: row[name] for name in self._args if name in row}


def has_instances(names: Collection[str]) -> bool:
    """Whether `labels` has an entry for each instance. Otherwise it is the class of the whole sample."""
    return "boxes" in names or "masks" in names or "keypoints" in names
