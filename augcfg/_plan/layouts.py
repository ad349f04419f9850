"""The short way to the tapes, for NumPy arrays of shapes, strides and types that have been opened and checked before.

On a small image, opening it costs several times what its pixels do.
"""

from collections.abc import Mapping
from typing import Any

from numpy import empty, ndarray

from augcfg._backends.base import Job
from augcfg._core.pixels import address_of
from augcfg._core.tapes import KEY, KEY_OFFSET, STOPPED_AT, TARGET
from augcfg._plan.requests import ADDRESS, SHAPE, Request
from augcfg._plan.taped import Paths, Playback

_MOST_LAYOUTS = 1024


class KnownLayouts:
    def __init__(self) -> None:
        self._known: dict[Any, list[tuple[str, Paths, Request]]] = {}

    def run(self, targets: Mapping[str, Any], key: int) -> dict[str, Any] | None:
        """The results, or `None` if the call has to go the long way."""
        results = {}
        for name, paths, template in self._known.get(_layout(targets), ()):
            request, play = template[:], paths.player.play
            request[KEY], request[ADDRESS] = key - KEY_OFFSET, address_of(targets[name])
            play(request)
            if (end := paths.ends.get(request[STOPPED_AT])) is None:
                return None
            results[name] = out = empty(request[SHAPE : SHAPE + end[1]].tolist(), end[0].dtype)
            request[TARGET] = address_of(out)
            play(request)
        return results or None

    def remember(self, targets: Mapping[str, Any], jobs: Mapping[str, Job]) -> None:
        """Takes a sample's jobs before they run."""
        plays = [jobs[name].play if name in jobs else None for name in targets]
        taped = [play for play in plays if isinstance(play, Playback) and play.paths.case.in_place]
        if len(taped) == len(targets) and (layout := _layout(targets)):
            if len(self._known) >= _MOST_LAYOUTS:
                self._known.clear()
            self._known[layout] = [(play.paths.case.name, play.paths, play.request[:]) for play in taped]


def _layout(targets: Mapping[str, Any]) -> tuple[Any, ...]:
    """Empty unless all are plain arrays."""
    layout: tuple[Any, ...] = ()
    for name, array in targets.items():
        if type(array) is not ndarray:
            return ()
        layout += name, array.shape, array.strides, array.dtype
    return layout
