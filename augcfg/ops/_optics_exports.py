"""Models that `augcfg.ops` exports."""

from augcfg.ops._filters.lens import ChromaticAberration, GlassBlur, ZoomBlur
from augcfg.ops._filters.morphology import Morphology
from augcfg.ops._filters.point_spread import GeneralizedBlur, Ringing
from augcfg.ops._geometry.meshes import GridShuffle, MeshDistortion

__all__ = [
    "ChromaticAberration",
    "GeneralizedBlur",
    "GlassBlur",
    "GridShuffle",
    "MeshDistortion",
    "Morphology",
    "Ringing",
    "ZoomBlur",
]
