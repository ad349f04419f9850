"""Tells concatenated MPEG streams, which are valid, from streams that lost packets. FFmpeg flags both as corrupt."""

from itertools import pairwise

import av

from augcfg._sources.encoded import Encoded

_FLAG_LEAD = 2
"""FFmpeg's corrupt flag may come up to this many frames before the break in a transport stream's counters."""
_SYNC, _HAS_PAYLOAD, _HAS_PADDING = 0x47, 0x10, 0x20
_SECOND = 90_000


class JoinDetector:
    """Watches a video's packets. `found` becomes true at a join, where one stream ends and another begins."""

    def __init__(self, file: Encoded, demuxer: str) -> None:
        self.found = False
        self._file, self._is_mpeg, self._is_transport = file, demuxer in ("mpeg", "mpegts"), demuxer == "mpegts"
        self._time: int | None = None
        self._position = 0
        self._flag: tuple[int, int] | None = None
        """The frame and the file position of a corrupt flag that no join has explained yet."""

    def check(self, packet: "av.Packet[av.VideoStream]", frame: int) -> None:
        """Takes every packet, with the empty one at the end, and the number of frames before it. Raises for damage."""
        previous, self._position = self._position, packet.pos or self._position
        gap = 0 if packet.dts is None or self._time is None else packet.dts - self._time
        self._time = self._time if packet.dts is None else packet.dts
        self.found |= self._is_mpeg and gap < 0
        if self._is_transport and frame == 1 and _breaks(self._counters(previous, packet)):
            self._flag = self._flag or (0, previous)  # FFmpeg never flags the first frame.
        if self._flag and packet.is_keyframe and _ends_in_join(self._counters(self._flag[1], packet), gap):
            self.found, self._flag = True, None
        if packet.is_corrupt:
            self._flag = self._flag or (frame, self._position)
        if self._flag and not (self._is_transport and packet.size and frame - self._flag[0] < _FLAG_LEAD):
            raise self._file.error(f"is cut off or corrupt after {self._flag[0]} frames")

    def _counters(self, start: int, packet: "av.Packet[av.VideoStream]") -> list[int]:
        """The header byte with the continuity counter, of each transport packet from `start` to this frame's first."""
        prefix = 0 if self._file.head[0] == self._file.head[188] == _SYNC else 4  # As Blu-ray and camcorders write.
        data = self._file.at(start, max(self._position - start, 0) + prefix + 4)
        headers = (data[at : at + 4] for at in range(prefix, len(data) - 3, prefix + 188))
        own = (each for each in headers if each[0] == _SYNC and int.from_bytes(each[1:3]) & 0x1FFF == packet.stream.id)
        return [each[3] for each in own if each[3] & _HAS_PAYLOAD]


def _breaks(counters: list[int]) -> bool:
    return any((after - before) % 16 != 1 for before, after in pairwise(counters))


def _ends_in_join(counters: list[int], gap: int) -> bool:
    """Whether the only break is at the last counter, and looks like a join: either that counter restarts from 0, or
    the frame before it is complete and the timestamps jump.
    """
    if _breaks(counters[:-1]) or not _breaks(counters):
        return False
    return counters[-1] % 16 == 0 or bool(counters[-2] & _HAS_PADDING and not 0 <= gap <= _SECOND)
