"""The shape of an output video's pixels: the input's, turned if the steps turn the picture on its side."""

from fractions import Fraction
from typing import Any

import numpy as np

from augcfg._cli.inputs import Input
from augcfg._cli.results import Result
from augcfg._config import Config
from augcfg._sources import SourceOptions, open_source
from augcfg._sources.encoded import Encoded
from augcfg._sources.images.exif import TURNS
from augcfg._targets.keypoints import KeypointsOptions

_ARROW = "pixel_aspect_arrow"
"""A target of two points along a row, which show where the steps take the rows."""


def with_arrow(config: Config) -> Config:
    return config.model_copy(update={"targets": config.targets | {_ARROW: KeypointsOptions()}})


def input_aspect(item: Input, reading: SourceOptions) -> tuple[Fraction, dict[str, Any]]:
    """An upright pixel's width over its height, and the targets that `output_aspect` needs the plan to be given."""
    if item.kind != "video" or item.path.suffix.lower() == ".npy":
        return Fraction(1), {}
    source = open_source(item.path, "video", reading, "video")
    from augcfg._sources.video.index import open_video  # Only now, as opening the source names a missing PyAV.

    with open_video(Encoded(item.path, "video")) as (_, stream):
        aspect = Fraction(stream.sample_aspect_ratio or 1)
    if aspect == 1:
        return aspect, {}
    y, x = np.divide(source.upright_size, 2)
    arrow = np.tile([[x, y], [x + 1, y]], (source.frames or 1, 1, 1))
    return 1 / aspect if TURNS[source.orientation][0] else aspect, {_ARROW: arrow}


def output_aspect(aspect: Fraction, result: Result) -> Fraction:
    if _ARROW not in result.targets:
        return aspect
    across, down = np.abs(np.diff(result.targets[_ARROW], axis=-2)).reshape(-1, 2).sum(axis=0)
    return 1 / aspect if down > across else aspect
