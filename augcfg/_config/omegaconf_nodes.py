"""The one place that uses OmegaConf's private nodes.

Its public API cannot find a container's parent, nor read one without first resolving or copying it, past our limits.
"""

import sys
from typing import Any

from augcfg._errors import ConfigError

SUPPORTED = "omegaconf>=2.3,<2.5"
"""As in `pyproject.toml`."""


def is_omegaconf(value: Any) -> bool:
    """Avoids importing OmegaConf: if the caller has not imported it, this cannot be one of its containers."""
    omegaconf = sys.modules.get("omegaconf")
    return omegaconf is not None and isinstance(value, omegaconf.Container)


def stored_value(node: Any) -> Any:
    """What a node holds, unresolved. For a container, that is a dict or a list of nodes."""
    return _call(node, "_value")


def parent_of(node: Any) -> Any:
    return _call(node, "_get_parent")


def _call(node: Any, name: str) -> Any:
    if (method := getattr(type(node), name, None)) is None:
        raise ConfigError(
            f"augcfg cannot read the containers of OmegaConf {sys.modules['omegaconf'].__version__}; pass "
            f'OmegaConf.to_container(config, resolve=True) instead, or run: pip install "{SUPPORTED}"'
        )
    return method(node)
