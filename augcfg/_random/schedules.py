"""The value that a `{schedule: [...], at: [...]}` has in an epoch, and whether a step runs in it."""

from bisect import bisect_right
from typing import Any

from augcfg._errors import InputError
from augcfg._ir.numbers import clip, round_away
from augcfg._random.values import Ramp, Schedule


def in_epoch(value: Any, epoch: int) -> Any:
    """An argument's value, with each schedule in it replaced by the constant or draw that it gives in this epoch."""
    match value:
        case tuple():
            return tuple([in_epoch(part, epoch) for part in value])
        case Ramp(first, last):
            return Ramp(in_epoch(first, epoch), in_epoch(last, epoch))
        case Schedule(entries, at, linear):
            i = bisect_right(at, _checked(epoch)) - 1
            if not linear or i == len(at) - 1:
                return entries[i]
            return _between(entries[i], entries[i + 1], epoch - at[i], at[i + 1] - at[i])
    return value


def is_within(epoch: int, epochs: tuple[int, int | None] | None) -> bool:
    """Whether a step with these `epochs` runs in this one."""
    first, end = epochs or (0, None)
    return first <= _checked(epoch) and (end is None or epoch < end)


def _checked(epoch: int) -> int:
    if epoch < 0:
        raise InputError(f"this step depends on the epoch, which counts from 0, but epoch is {epoch}")
    return epoch


def _between(first: Any, last: Any, done: int, epochs: int) -> Any:
    """Interpolates constants. A number stands for each element of a vector, and integers stay integers."""
    if isinstance(first, tuple) or isinstance(last, tuple):
        length = len(first if isinstance(first, tuple) else last)
        ends = (end if isinstance(end, tuple) else (end,) * length for end in (first, last))
        return tuple([_between(a, b, done, epochs) for a, b in zip(*ends, strict=True)])
    value = clip(first + (last - first) * done / epochs, min(first, last), max(first, last))
    return round_away(value) if isinstance(first, int) else value
