"""Python mappings, models and OmegaConf containers as nodes."""

import math
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sized
from itertools import islice
from typing import Any

from augcfg._config.interpolation import check_expansion, escaped
from augcfg._config.tree import MOST_NODES, Budget, Node, Place
from augcfg._model.base import Model
from augcfg._model.forms import plain, written
from augcfg._model.hints import shown
from augcfg._random.values import Form
from augcfg.ops._control.groups import Group

_NOWHERE = Place()
_CONTAINERS = dict, list, tuple
_PLAIN = frozenset((type(None), bool, int, float, str, *_CONTAINERS))
_ONLY_KEYS = re.compile(r"(?:[^$\\]|\$\{[\w.\[\]-]+\})*")


def _is_omegaconf(value: Any) -> bool:
    """Nobody can hold one of its containers without having imported it."""
    omegaconf = sys.modules.get("omegaconf")
    return omegaconf is not None and isinstance(value, omegaconf.Container)


def from_object(config: Any, budget: Budget) -> Node:
    return opened(_Converter(budget, config).node(config, 0, literal=False))


def opened(node: Node) -> Node:
    """A model as a mapping. Until something reaches into it, a model stays a leaf and keeps its class."""
    if isinstance(node.value, Model):
        return _Converter(Budget(), None).node(dict(node.value), 0, literal=True)
    return node


class _Converter:
    def __init__(self, budget: Budget, config: Any) -> None:
        self.budget, self.config = budget, config
        self.unchecked: Any = None
        """The caller's container being read, until it is sized up for OmegaConf, which is slow and has no limits."""
        self.seen: dict[int, tuple[Any, Node, int]] = {}
        """Each of its containers is read once, however many interpolations lead to it."""

    def node(self, value: Any, level: int, literal: bool) -> Node:
        """With `literal`, text has no interpolations left in it."""
        if type(value) not in _PLAIN:
            if _is_omegaconf(value):
                if not literal:
                    self.unchecked = value
                # In a whole DictConfig `${other.key}` can wait, as in a file, for `extends` and the overrides.
                return self._container(value, level + 1, waits=value is self.config and value._get_parent() is None)
            value = self._plain(value)
        if isinstance(value, str):
            self.budget.spend(_NOWHERE, nodes=1, size=len(value))
            return Node(escaped(value) if literal else value, _NOWHERE)
        if not isinstance(value, _CONTAINERS):
            self.budget.spend(_NOWHERE, nodes=1)
            return Node(value, _NOWHERE)
        self._enter(value, level + 1)
        if isinstance(value, dict):
            return Node({_key(key): self.node(part, level + 1, literal) for key, part in value.items()}, _NOWHERE)
        return Node([self.node(part, level + 1, literal) for part in value], _NOWHERE)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Model):
            self._count_steps(value)
        elif isinstance(shape := getattr(type(value), "shape", None) and value.shape, tuple):
            self.budget.foresee(_NOWHERE, math.prod(max(extent, 1) for extent in shape))
            return plain(value)
        elif isinstance(value, Form):
            return written(value)
        elif isinstance(value, os.PathLike):
            return os.fsdecode(value)
        elif isinstance(value, Mapping):
            self.budget.foresee(_NOWHERE, len(value))
            return dict(value)
        elif isinstance(value, range | Iterator):
            return list(islice(value, MOST_NODES))
        return value

    def _count_steps(self, model: Model) -> None:
        """A model stays a leaf, but the steps inside it are walked later."""
        if isinstance(model, Group):
            self.budget.spend(_NOWHERE, nodes=len(model.steps))
            for step in model.steps:
                self._count_steps(step)

    def _enter(self, container: Sized, level: int) -> None:
        self.budget.spend(_NOWHERE, nodes=1, level=level)
        self.budget.foresee(_NOWHERE, len(container))

    def _container(self, container: Any, level: int, waits: bool) -> Node:
        if id(container) in self.seen:
            _, node, count = self.seen[id(container)]
            self.budget.spend(_NOWHERE, nodes=count)
            return node
        spent, content = self.budget.nodes, container._value()
        if not isinstance(content, dict | list):  # The whole container is null, `???` or an interpolation.
            content = {} if isinstance(container, Mapping) else []
        self._enter(content, level)
        if isinstance(content, dict):
            node = Node({_key(key): self._child(container, key, level, waits) for key in content}, _NOWHERE)
        else:
            node = Node([self._child(container, i, level, waits) for i in range(len(content))], _NOWHERE)
        if not waits:
            self.seen[id(container)] = container, node, self.budget.nodes - spent
        return node

    def _child(self, container: Any, key: Any, level: int, waits: bool) -> Node:
        child = container._value()[key]
        stated = child._value()
        if isinstance(stated, dict | list) and _is_omegaconf(child):
            return self._container(child, level + 1, waits)
        if not isinstance(stated, str) or ("${" not in stated and stated != "???"):
            return self.node(stated, level, literal=True)
        if waits and "${" in stated and _ONLY_KEYS.fullmatch(stated):
            return self.node(stated, level, literal=False)
        if self.unchecked is not None:
            check_expansion(_trail(self.unchecked))
            self.unchecked = None
        return self.node(_resolved(container, key, stated), level, literal=True)


def _trail(container: Any) -> tuple[Node, ...]:
    """An OmegaConf container as it is written, after all those that hold it."""
    return () if container is None else (*_trail(container._get_parent()), _as_written(container))


def _as_written(part: Any) -> Node:
    stated = part._value()
    if isinstance(stated, dict | list) and _is_omegaconf(part):
        if isinstance(stated, list):
            return Node(list(map(_as_written, stated)), _NOWHERE)
        return Node({_key(key): _as_written(child) for key, child in stated.items()}, _NOWHERE)
    return Node(stated if isinstance(stated, str) else None, _NOWHERE)


def _resolved(container: Any, key: Any, stated: Any) -> Any:
    from omegaconf.errors import OmegaConfBaseException

    try:
        return container[key]
    except (OmegaConfBaseException, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise _NOWHERE.stop(f"{getattr(error, 'full_key', key)} is {shown(stated)}: {reason}") from None


def _key(key: Any) -> str:
    return key if isinstance(key, str) else shown(key)
