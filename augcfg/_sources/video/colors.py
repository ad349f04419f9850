"""What a video's colour tags mean. The numbers are those of ITU-T H.273, which FFmpeg uses too."""

from augcfg._errors import WarnOnce
from augcfg._sources.video.yuv import MATRICES, Matrix

FULL_RANGE = 2
_FROM_PRIMARIES = 12

_BT601, _BT709, _BT2020, _SMPTE_240 = MATRICES["bt601"], MATRICES["bt709"], MATRICES["bt2020"], (0.212, 0.087)
_BY_TAG: dict[int, Matrix] = {
    **dict.fromkeys((2, 3, 5, 6), _BT601),  # 2 is unspecified and 3 is reserved.
    1: _BT709,
    4: (0.30, 0.11),
    7: _SMPTE_240,
    8: "ycgco",
    9: _BT2020,
}
_BY_PRIMARIES = {
    1: _BT709,
    4: (0.2990, 0.1146),
    5: (0.2220, 0.0713),
    9: _BT2020,
    11: (0.2095, 0.0689),
    12: (0.2290, 0.0793),
    **dict.fromkeys((6, 7), (0.2124, 0.0866)),
}
_NOT_CONVERTED = {
    0: "RGB",  # Real RGB decodes to an RGB pixel format, so on YUV planes this is mostly a tag left at zero.
    10: "BT.2020 with constant luminance",
    11: "SMPTE ST 2085",
    _FROM_PRIMARIES: "derived from primaries that are not known",
    13: "derived from its primaries, with constant luminance",
    14: "ICtCp",
    15: "IPT-C2",
    16: "YCgCo-Re",
    17: "YCgCo-Ro",
}


def matrix_for(tag: int, primaries: int, label: str, warn: WarnOnce) -> Matrix:
    """The colour matrix that a frame's tag names. For one that is not supported, it warns and returns a stand-in."""
    if matrix := _BY_PRIMARIES.get(primaries) if tag == _FROM_PRIMARIES else _BY_TAG.get(tag):
        return matrix
    name, matrix = ("BT.2020", _BT2020) if tag == 10 else ("BT.601", _BT601)
    warn(
        f"video matrix {tag}",
        f"{label} has a colour matrix that augcfg cannot convert ({_NOT_CONVERTED.get(tag, f'number {tag}')}), and is "
        f"read as {name}, so its colours may be wrong; convert it to BT.709, or mend the tag if that is wrong",
    )
    return matrix
