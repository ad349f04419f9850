"""Argument values that come as arrays: those of a call's `args`, and those listed in a config."""

from typing import Any

import numpy as np

from augcfg._ir.numbers import Array
from augcfg._random.values import Domain


def array_of(given: Any) -> Array:
    """A NumPy array of nested values. Tensors go through `tolist`, which takes any device, type or gradient."""
    return np.asarray(_tensors_to_lists(given))


def _tensors_to_lists(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return [part if type(part) is float else _tensors_to_lists(part) for part in given]
    return given.tolist() if hasattr(given, "tolist") and not isinstance(given, np.ndarray | np.generic) else given


def checked(given: Any, domain: Domain, leading: int) -> Array:
    """An entry of `args` as an array with `leading` sample and frame axes. The caller prefixes any `ValueError`."""
    try:
        values = array_of(given).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"is not a number or a regular array of numbers: {given!r:.80}") from None
    if not leading <= values.ndim <= leading + domain.rank or 0 in values.shape[leading:]:
        shape = ("a number", "a number or a vector", "a number, a vector or a matrix")[domain.rank]
        raise ValueError(f"has the shape {values.shape}, but must be {shape}{' for each frame' if leading else ''}")
    if domain.lengths and values.ndim == leading + 1 and values.shape[-1] not in domain.lengths:
        lengths = " or ".join(map(str, domain.lengths))
        raise ValueError(f"has the shape {values.shape}, but must be a number or {lengths} of them")
    low, high = domain.bounds
    bad = ~((values >= low) & (values <= high) & ((values == np.floor(values)) | (not domain.integer)))
    if bad.any():
        kind = "an integer" if domain.integer else "a finite number"
        raise ValueError(f"holds {values[bad][0]:g}, but must be {kind} from {low:g} to {high:g}")
    return values.astype(np.int64) if domain.integer else values


def unpack(values: Array, leading: int) -> Any:
    """Turns the axes after the `leading` ones into nested tuples."""
    if values.ndim > leading:
        return tuple([unpack(part, leading) for part in np.moveaxis(values, leading, 0)])
    return values if leading else values.item()
