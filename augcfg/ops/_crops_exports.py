"""Models that `augcfg.ops` exports."""

from augcfg.ops._geometry.crop_and_pad import CropAndPad
from augcfg.ops._geometry.crops_at_a_box import BoxAwareCrop, NearBoxCrop
from augcfg.ops._geometry.flips_and_affine import Symmetry
from augcfg.ops._noise.constrained_dropout import ConstrainedDropout

__all__ = ["BoxAwareCrop", "ConstrainedDropout", "CropAndPad", "NearBoxCrop", "Symmetry"]
