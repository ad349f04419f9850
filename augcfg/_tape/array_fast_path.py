"""Plays tapes directly, without a `Call`, for NumPy arrays with the shapes, strides and types of an earlier call.

Opening and checking a small image costs several times what its pixels do, and depends only on that layout.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy import empty, ndarray

from augcfg._ir.pixels import address_of
from augcfg._tape.cache import TapedJob
from augcfg._tape.opcodes import DESTINATION, KEY, KEY_OFFSET, STOPPED_AT
from augcfg._tape.requests import ADDRESS, SHAPE, Request
from augcfg._tape.tree import Output, play

_MOST_LAYOUTS = 1024


class ArrayFastPath:
    def __init__(self) -> None:
        self._known: dict[object, list[tuple[str, Mapping[int, Output], Request]]] = {}

    def run(self, targets: Mapping[str, Any], key: int) -> dict[str, Any] | None:
        """The results, or `None` if the call must go through `Call`, which also reports any error."""
        results = {}
        for name, outputs, template in self._known.get(_layout(targets), ()):
            request = template[:]
            request[KEY], request[ADDRESS] = key - KEY_OFFSET, address_of(targets[name])
            try:
                play(request)
                output = outputs[request[STOPPED_AT]]
                results[name] = out = empty(request[SHAPE : SHAPE + output.ndim].tolist(), output.canvas.dtype)
                request[DESTINATION] = address_of(out)
                play(request)
            except (KeyError, MemoryError, ValueError):
                return None
        return results or None

    def remember(self, targets: Mapping[str, Any], jobs: Sequence[object]) -> None:
        """Notes the layout of a call that went through `Call`, if tapes planned all its targets."""
        taped = {job.name: job for job in jobs if isinstance(job, TapedJob) and job.output.in_place}
        if len(taped) == len(targets) and (layout := _layout(targets)):
            if len(self._known) >= _MOST_LAYOUTS:
                self._known.clear()
            known: list[Any] = [(name, taped[name].tree.outputs, taped[name].request[:]) for name in targets]
            for _, _, template in known:
                template[DESTINATION] = 0
            self._known[layout] = known


def _layout(targets: Mapping[str, Any]) -> tuple[object, ...]:
    """The key of a call's layout. It is empty unless all the targets are plain NumPy arrays."""
    layout: tuple[object, ...] = ()
    for name, array in targets.items():
        if type(array) is not ndarray:
            return ()
        layout += name, array.shape, array.strides, array.dtype
    return layout
