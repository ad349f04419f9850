"""Python mappings, models and OmegaConf containers as nodes."""

import math
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from augcfg._config.interpolation import escaped
from augcfg._config.tree import Budget, Node, Place
from augcfg._core.values import Form
from augcfg.ops._base import Model
from augcfg.ops._forms import plain, written
from augcfg.ops._hints import shown

_NOWHERE = Place()
_ONLY_KEYS = re.compile(r"(?:[^$\\]|\$\{[\w.\[\]-]+\})*")


def _is_omegaconf(value: Any) -> bool:
    """Nobody can hold one of its containers without having imported it."""
    omegaconf = sys.modules.get("omegaconf")
    return omegaconf is not None and isinstance(value, omegaconf.DictConfig | omegaconf.ListConfig)


def from_object(config: Any, budget: Budget) -> Node:
    # In a whole DictConfig `${other.key}` can wait, as in a file, for `extends` and the overrides.
    is_root = _is_omegaconf(config) and config._get_parent() is None
    return opened(_Converter(budget, config if is_root else None).node(config, 0, literal=False))


def opened(node: Node) -> Node:
    """A model as a mapping. Until something reaches into it, a model stays a leaf and keeps its class."""
    if isinstance(node.value, Model):
        return _Converter(Budget(), None).node(dict(node.value), 0, literal=True)
    return node


class _Converter:
    def __init__(self, budget: Budget, root: Any) -> None:
        self.budget, self.root = budget, root
        self.seen: dict[int, tuple[Any, Node, int]] = {}
        """OmegaConf is slow, so each of its containers is read once however many interpolations lead to it."""

    def node(self, value: Any, level: int, literal: bool) -> Node:
        """With `literal`, text has no interpolations left in it."""
        if type(value) in (int, float):  # The bulk of any config that is near the limits.
            self.budget.spend(_NOWHERE, nodes=1)
            return Node(value, _NOWHERE)
        if isinstance(value, Form):
            value = written(value)
        elif isinstance(value, os.PathLike):
            value = os.fsdecode(value)
        elif isinstance(shape := getattr(type(value), "shape", None) and value.shape, tuple):
            Budget().spend(_NOWHERE, nodes=math.prod(max(extent, 1) for extent in shape))
            value = plain(value)
        self.budget.spend(_NOWHERE, nodes=1, size=len(value) if isinstance(value, str) else 0)
        if isinstance(value, str):
            return Node(escaped(value) if literal else value, _NOWHERE)
        if _is_omegaconf(value):
            return self._container(value, level + 1, waits=value is self.root)
        if not isinstance(value, Mapping | list | tuple | range):
            return Node(value, _NOWHERE)
        self.budget.spend(_NOWHERE, level=level + 1)
        if isinstance(value, Mapping):
            return Node({_key(key): self.node(part, level + 1, literal) for key, part in value.items()}, _NOWHERE)
        return Node([self.node(part, level + 1, literal) for part in value], _NOWHERE)

    def _container(self, container: Any, level: int, waits: bool) -> Node:
        if id(container) in self.seen:
            _, node, count = self.seen[id(container)]
            self.budget.spend(_NOWHERE, nodes=count)
            return node
        self.budget.spend(_NOWHERE, level=level)
        spent = self.budget.nodes
        if isinstance(container, Mapping):
            node = Node({_key(key): self._child(container, key, level, waits) for key in container}, _NOWHERE)
        else:
            node = Node([self._child(container, i, level, waits) for i in range(len(container))], _NOWHERE)
        if not waits:
            self.seen[id(container)] = container, node, self.budget.nodes - spent
        return node

    def _child(self, container: Any, key: Any, level: int, waits: bool) -> Node:
        stated = container._get_node(key)._value()
        if isinstance(stated, int | float):
            return self.node(stated, level, literal=True)
        if waits and isinstance(stated, str) and "${" in stated and _ONLY_KEYS.fullmatch(stated):
            return self.node(stated, level, literal=False)
        value = _resolved(container, key, stated)
        if _is_omegaconf(value) and not isinstance(stated, str):
            self.budget.spend(_NOWHERE, nodes=1)
            return self._container(value, level + 1, waits)
        return self.node(value, level, literal=True)


def _resolved(container: Any, key: Any, stated: Any) -> Any:
    from omegaconf.errors import OmegaConfBaseException

    try:
        return container[key]
    except (OmegaConfBaseException, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise _NOWHERE.stop(f"{getattr(error, 'full_key', key)} is {shown(stated)}: {reason}") from None


def _key(key: Any) -> str:
    return key if isinstance(key, str) else shown(key)
