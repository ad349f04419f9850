"""An output video's pixel aspect ratio: the input's, inverted if the steps turn the picture on its side."""

from fractions import Fraction
from typing import Any

import numpy as np

from augcfg._cli.inputs import Input
from augcfg._cli.results import Result
from augcfg._config import Config
from augcfg._sources import SourceOptions, open_source
from augcfg._sources.encoded import Encoded
from augcfg._sources.images.exif import ORIENTATIONS
from augcfg._targets.keypoints import KeypointsOptions

_PROBE = "pixel_aspect_arrow"
"""An extra keypoints target: two points along a row, whose output shows which way the rows now run."""
PARTNERS_PROBE: dict[str, Any] = {_PROBE: ()}
"""A partner needs the sample's targets, but its pixels take the sample's shape."""


def with_direction_probe(config: Config) -> Config:
    return config.model_copy(update={"targets": config.targets | {_PROBE: KeypointsOptions()}})


def input_aspect(item: Input, reading: SourceOptions) -> tuple[Fraction, dict[str, Any]]:
    """The input's pixel aspect ratio when upright, and the extra targets that `output_aspect` needs."""
    if item.kind != "video" or item.path.suffix.lower() == ".npy":
        return Fraction(1), {}
    source = open_source(item.path, "video", reading, "video")
    from augcfg._sources.video.index import open_video  # After `open_source`, which reports a missing PyAV.

    with open_video(Encoded(item.path, "video")) as (_, stream):
        aspect = Fraction(stream.sample_aspect_ratio or 1)
    if aspect == 1:
        return aspect, {}
    y, x = np.divide(source.upright_size, 2)
    probe = np.tile([[x, y], [x + 1, y]], (source.frames or 1, 1, 1))
    return 1 / aspect if ORIENTATIONS[source.orientation][0] else aspect, {_PROBE: probe}


def output_aspect(aspect: Fraction, result: Result) -> Fraction:
    if _PROBE not in result.targets:
        return aspect
    across, down = np.abs(np.diff(result.targets[_PROBE], axis=-2)).reshape(-1, 2).sum(axis=0)
    return 1 / aspect if down > across else aspect
