"""Plays tapes directly, without a `Call`, for NumPy arrays with the shapes, strides and types of an earlier call.

Opening and checking a small image costs several times what its pixels do, and depends only on that layout.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy import empty, ndarray

from augcfg._compiler.timeline import Timeline
from augcfg._ir.pixels import address_of
from augcfg._tape.cache import TapedJob
from augcfg._tape.opcodes import DESTINATION, KEY, KEY_OFFSET, STOPPED_AT
from augcfg._tape.requests import ADDRESS, BATCH_KEY, SHAPE, Request
from augcfg._tape.tree import TapeTree, play

_MOST_LAYOUTS = 1024


class ArrayFastPath:
    def __init__(self, timeline: Timeline | None) -> None:
        self._timeline, self._last_period = timeline, 0
        self._known: dict[object, list[tuple[str, TapeTree, Request]]] = {}

    def run(self, targets: Mapping[str, Any], key: int, epoch: int) -> dict[str, Any] | None:
        """The results, or `None` if the call must go through `Call`, which also reports any error."""
        results, period = {}, 0 if self._timeline is None else self._timeline.period(epoch)
        for name, tree, template in self._known.get(_layout(targets, period), ()):
            request = template[:]
            request[KEY] = request[BATCH_KEY] = key - KEY_OFFSET
            request[ADDRESS] = address_of(targets[name])
            try:
                play(request)
                output = tree.outputs[request[STOPPED_AT]]
                results[name] = out = empty(request[SHAPE : SHAPE + output.ndim].tolist(), output.canvas.dtype)
                request[DESTINATION] = address_of(out)
                play(request)
            except (KeyError, MemoryError, ValueError):
                return None
        return results or None

    def remember(self, targets: Mapping[str, Any], jobs: Sequence[object], epoch: int) -> None:
        """Notes the layout of a call that went through `Call`, if tapes planned all its targets."""
        taped = {job.name: job for job in jobs if isinstance(job, TapedJob) and job.output.in_place}
        period = 0 if self._timeline is None else self._timeline.period(epoch)
        if len(taped) == len(targets) and (layout := _layout(targets, period)):
            if len(self._known) >= _MOST_LAYOUTS or period != self._last_period:  # Lets go of past periods' tapes.
                self._known.clear()
            self._last_period = period
            known: list[Any] = [(name, taped[name].tree, taped[name].request[:]) for name in targets]
            for _, _, template in known:
                template[DESTINATION] = 0
            self._known[layout] = known


def _layout(targets: Mapping[str, Any], period: int) -> tuple[object, ...]:
    """The key of a call's layout. It is empty unless all the targets are plain NumPy arrays."""
    layout: tuple[object, ...] = (period,)
    for name, array in targets.items():
        if type(array) is not ndarray:
            return ()
        layout += name, array.shape, array.strides, array.dtype
    return layout
