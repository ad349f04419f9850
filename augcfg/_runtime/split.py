"""`plan.split`: a config cut in two after a step. Which half applies each option, and the cuts that are refused."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from augcfg._compiler.steps import build_nodes, nodes_of_views, walk
from augcfg._compiler.survey import Found, Survey, survey
from augcfg._config import Config
from augcfg._config.model import OutputOptions
from augcfg._errors import ConfigError
from augcfg._ir.canvas import Canvas
from augcfg._ir.geometry import Move, Warp
from augcfg._model.hints import hint, short_repr
from augcfg._random.draws import StepNode

_ONLY_FIRST = {"colors": None, "relabel": None}
"""Options that say how a target is read, with the values that switch them off."""
_ONLY_SECOND = {
    "stride": 1,
    "output_format": None,
    "min_size": 0.0,
    "min_area": 0.0,
    "max_ratio": None,
    "smoothing": 0.0,
}
"""Those that apply to its result. Smoothing is linear, so it may as well come after mixing as before."""


@dataclass(frozen=True)
class Half:
    """One side of a cut."""

    whole: Config
    count: int
    """How many of the shared steps come before the cut."""
    is_first: bool

    @classmethod
    def both(cls, whole: Config, after: Any) -> tuple["Half", "Half"]:
        count = _place(whole, after) + 1
        first, second = cls(whole, count, True), cls(whole, count, False)
        for node in walk(second.all_nodes()):
            if getattr(node.model, "partner_steps", None) is not None:
                raise ConfigError(
                    f"{node.label} has partner_steps, which start from a partner's input, and the second plan does not "
                    "see that; split after it"
                )
        for name, options in whole.targets.items():
            if getattr(options, "min_visibility", 0) and first.cuts and second.cuts:
                raise ConfigError(
                    f"targets.{name}.min_visibility is a share of what was given, but {first.cuts} may cut some off "
                    f"before the split and {second.cuts} after it; split where all such steps are on one side"
                )
        return first, second

    def __reduce__(self) -> tuple[Any, ...]:
        return Half, (self.whole, self.count, self.is_first)

    @cached_property
    def other(self) -> "Half":
        return Half(self.whole, self.count, not self.is_first)

    @property
    def after(self) -> str | None:
        return self.whole.steps[self.count - 1].name

    def config(self) -> Config:
        whole = self.whole
        changes: dict[str, Any] = {"targets": {name: self._options(each) for name, each in whole.targets.items()}}
        if self.is_first:
            changes |= {"steps": whole.steps[: self.count], "views": {}, "output": OutputOptions()}
        else:
            changes |= {"steps": whole.steps[self.count :], "input": whole.input.model_copy(update={"layout": "HWC"})}
        return whole.model_copy(update=changes)

    def _options(self, options: Any) -> Any:
        off = _ONLY_SECOND if self.is_first else _ONLY_FIRST
        return options.model_copy(update={key: off[key] for key in off if key in type(options).model_fields})

    def nodes(self) -> list[StepNode]:
        """Its shared steps, with the paths and labels that they have in the whole config, so that they draw alike."""
        nodes, before = build_nodes(self.whole.steps), len(build_nodes(self.whole.steps[: self.count]))
        return nodes[:before] if self.is_first else nodes[before:]

    def all_nodes(self) -> list[StepNode]:
        return self.nodes() + ([] if self.is_first else nodes_of_views(self.whole))

    @cached_property
    def cuts(self) -> str | None:
        """The first step that may cut off part of an instance."""
        return next((node.label for node in self.all_nodes() if _may_cut(node)), None)

    @cached_property
    def warps(self) -> str | None:
        """The first step that may turn one."""
        found = ((node, _survey(node).primitives) for node in self.all_nodes())
        return next((node.label for node, each in found if any(map(_warps, each))), None)


def _place(config: Config, after: Any) -> int:
    names = [step.name for step in config.steps]
    if isinstance(after, str) and after in names:
        return names.index(after)
    inner: Sequence[StepNode] = list(walk(Half(config, 0, False).all_nodes()))
    if not (known := [name for name in names if name]):
        problem = "this config's steps have no names; give `steps` as a mapping, or give one a `name`"
    elif isinstance(after, str) and any(getattr(node.model, "name", None) == after for node in inner):
        problem = f"that one is inside a group or a view; choose one of {', '.join(known)}"
    else:
        problem = f"there is no such step; {hint(str(after), known, 'steps')}"
    raise ConfigError(f"cannot split after {short_repr(after)}, as {problem}")


def _survey(node: StepNode) -> Survey:
    return survey([node], [], Canvas((720, 1280), 3, 64, np.dtype(np.uint8), 0, 255))


def _may_cut(node: StepNode) -> bool:
    if any(getattr(each.model, "covers_instances", False) for each in walk([node])):
        return True
    found = _survey(node)
    return bool(found.observes or found.has_user_operator or found.refusals or any(map(_cuts, found.primitives)))


def _warps(found: Found) -> bool:
    return isinstance(found.primitive, Warp) and not found.primitive.appearance_only


def _cuts(found: Found) -> bool:
    if not isinstance(move := found.primitive, Move):
        return _warps(found)
    read = move.covered()
    return any(np.any((low > 0) | (high < end)) for low, high, end in zip(read.low, read.high, found.size, strict=True))
