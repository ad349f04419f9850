"""Models that `augcfg.ops` exports."""

from augcfg.ops._mixing.adaptation import FourierAdaptation, MatchHistogram, MatchStatistics
from augcfg.ops._mixing.grid_mosaic import GridMosaic
from augcfg.ops._noise.mask_dropout import MaskDropout

__all__ = ["FourierAdaptation", "GridMosaic", "MaskDropout", "MatchHistogram", "MatchStatistics"]
