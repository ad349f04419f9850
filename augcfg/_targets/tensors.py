"""Torch in gives Torch out, without ever importing Torch."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from augcfg._errors import InputError
from augcfg._sources.arrays.host import host_array


def like(given: Any, result: Any, same_device: bool = False) -> Any:
    """The result as a tensor if what was given is one, or a list of them."""
    if type(given) is np.ndarray:
        return result
    while isinstance(given, list | tuple) and given:
        given = given[0]
    if not is_tensor(given) or is_tensor(result):
        return result
    tensor = sys.modules["torch"].from_dlpack(result)
    return tensor.to(given.device) if same_device else tensor


def host_column(values: Any) -> Sequence[Any]:
    """A batch's tensors in host memory as NumPy views, so that they can be grouped. Anything else is left as it is."""
    try:
        if is_tensor(values):
            return host_array(values, "")  # type: ignore[return-value]
        if is_tensor(values[0]):
            return [host_array(value, "") if is_tensor(value) else value for value in values]
    except InputError:
        pass  # It is reported with its name when its sample is opened.
    return values  # type: ignore[no-any-return]


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)
